/* On the drain thread: gathers events into packets and packets into chunks, for the writer. */
#ifndef SINK_CHUNKS_H
#define SINK_CHUNKS_H

#include "packet.h"

void chunks_forget(void);

/* Events are stamped with the latest time that was given here. */
void chunks_advance(int64_t ns);

void chunks_put(enum cudalat_event_type type, const void *fields);

/* True if the chunk is full or has a hole, or a store has yet to get its first. */
bool chunks_want_new(void);

/* Returns whether earlier chunks of this recording exist. */
bool chunks_begin_new(void);

/* Hands the packet to the writer if that is idle, or `at_once`. */
void chunks_submit(bool at_once);

/* Before the last events: gives a store that has been failing one more chunk, to say so. */
void chunks_prepare_end(void);

#endif
