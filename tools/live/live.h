/* Follows growing traces, and the folders in which new ones appear, for as long as need be. */
#ifndef LIVE_LIVE_H
#define LIVE_LIVE_H

#include "observer.h"
#include "util/error.h"

#define LIVE_DEFAULT_HANG_NS (30 * SECOND)
/* How long to wait after live_poll() has caught up. */
#define LIVE_POLL_MS 200

/* The paths are as for sources_follow(). NULL on failure. */
struct live *live_open(char *const paths[], size_t count, const struct live_options *options,
		       struct error *error);
void live_close(struct live *live);

/* Reads on for a short while, and tells the observer. True if it has read all that there is. */
bool live_poll(struct live *live);
/* Before stopping: announces the stalls that still wait for their evidence. */
void live_flush(struct live *live);

#endif
