/*
 * Keeps all recordings in the trace folder under one bound, together with those in the dated
 * folders beside it if it is one. Recordings that had ended before this one began are removed, the
 * oldest first. Under a bound that the user has set, running processes thin their traces to equal
 * shares.
 *
 * No process is in charge. Each surveys the folder at random, with a chance in proportion to how
 * much it grows, so the surveys are as many for a thousand processes as for one. For the writer
 * thread.
 */
#ifndef SINK_FOLDER_BOUND_H
#define SINK_FOLDER_BOUND_H

#include <stdint.h>

/* `folder` is this process's own. */
void folder_bound_begin(const char *folder);

/* Before its chunks grow to `bytes`. Returns the bound that it must keep to from now on. */
uint64_t folder_bound_follow(uint64_t bytes);

void folder_bound_end(uint64_t bytes);

/* Says once that recordings were removed. For a thread that has the job's standard error. */
void folder_bound_announce(void);

#endif
