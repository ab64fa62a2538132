/* The events of a live view, for people and for programs. docs/live.md lists the keys. */
#ifndef RENDER_EVENTS_H
#define RENDER_EVENTS_H

#include "live/event.h"
#include "read/symbols.h"
#include "terminal.h"

/* One safe line, without its newline. For g_free(). */
char *event_line(struct symbols *symbols, const struct live_event *event);
void event_json(struct symbols *symbols, FILE *file, const struct live_event *event);
/* A stall or a hang in full. */
void event_details(struct symbols *symbols, struct terminal *terminal,
		   const struct live_event *event);

#endif
