/* What `top` shows, as safe lines of text: a row for each GPU of each process, and the stalls. */
#ifndef RENDER_BOARD_H
#define RENDER_BOARD_H

#include "events.h"
#include "live/observer.h"

#define BOARD_HEADINGS                                                                       \
	"PROCESS     GPU STATE   BUSY STALL RECUR LAUNCH WAIT WARM UNKN     STEP    QUEUE  " \
	"PROGRAM, MAIN CAUSE"
/* Those that name the process and the GPU. */
#define BOARD_NAME_COLUMNS 16

struct board {
	int64_t least_ns;	 /* smaller stalls are not listed */
	struct symbols *symbols; /* those that came with the latest event */
	GTree *processes;
	GQueue ended;  /* their numbers, the latest first */
	GQueue events; /* of struct live_event: stalls and hangs, the latest first */
	char *warning; /* the latest, or NULL */
};

void board_init(struct board *board, int64_t least_ns);
void board_clear(struct board *board);
struct observer board_observer(struct board *board);

/* Such as "4 running, 1 hung". For g_free(). */
char *board_summary(const struct board *board);
/* Those that hang come first, and those that have ended last. The texts last until an update. */
GPtrArray *board_rows(const struct board *board);

#endif
