/*
 * Keeps our thread away from a stream or context that the job is about to destroy or to capture in.
 * The job waits only for a question about its own GPU, whose driver lock it would wait for anyway.
 */
#ifndef EVENTS_ACCESS_H
#define EVENTS_ACCESS_H

#include <cudalat/events.h>

#include "queue.h"

#define ANY_DEVICE CUDALAT_NO_DEVICE

/* Around one question of our thread's, with `context` made current. False if it must not ask. */
bool access_begin(unsigned device, uintptr_t context);
void access_end(void);

/* Our thread has taken an action that access_ban() queued. */
void access_note_ending(void);

/* True, once, if such an action found the queue full: then any handle may be gone. */
bool access_take_lost_ending(void);

/* While the job's calls go unseen, and so ban nothing, our thread must not ask at all. */
void access_set_closed(bool closed);

/* Around the job's call. `ending` tells our thread what goes, or is NULL. */
void access_ban(unsigned device, const struct action *ending);
void access_allow(void);

#endif
