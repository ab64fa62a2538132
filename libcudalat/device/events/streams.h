/* Each stream's work that has no times yet, and what stamps, polls and waits have shown of it. */
#ifndef EVENTS_STREAMS_H
#define EVENTS_STREAMS_H

#include "queue.h"
#include "record/ring.h"

/* One thread at a time may call these: ours, or before that the one that starts it. */

/* Operations go into `ring`. False without memory. */
bool event_streams_prepare(struct ring *ring);

void event_streams_take(const struct action *action, uint32_t correlation);

/*
 * Reads the stamps, asks the silent streams, and gives out the work whose end is known. With
 * `last`, the rest goes out without times. Returns whether any work is left.
 */
bool event_streams_advance(bool last);

/* When any stream may have gone unseen: none is asked again until it is used again. */
void event_streams_forget(void);

#endif
