/* The events of a live view, for people and for programs. docs/live.md lists the keys. */
#ifndef RENDER_EVENTS_H
#define RENDER_EVENTS_H

#include "live/event.h"
#include "read/symbols.h"
#include "terminal.h"

/* Names addresses for as long as a view runs, in bounded memory. All zeros is an empty one. */
struct event_printer {
	struct symbols *symbols;
	unsigned int ended; /* processes, since the symbols were last dropped */
};

void event_printer_clear(struct event_printer *printer);
/* Give it every event, whether or not that is printed. */
void event_printer_note(struct event_printer *printer, const struct live_event *event);

/* One safe line, without its newline. For g_free(). */
char *event_line(struct event_printer *printer, const struct live_event *event);
void event_json(struct event_printer *printer, FILE *file, const struct live_event *event);
/* A stall or a hang in full. */
void event_details(struct event_printer *printer, struct terminal *terminal,
		   const struct live_event *event);

#endif
