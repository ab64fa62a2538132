/*
 * What has been learnt of each kernel: how long it runs, and whether a stamp may follow it. One
 * kernel may serve problems of many sizes, so its times are also kept by their shape.
 */
#ifndef EVENTS_KERNELS_H
#define EVENTS_KERNELS_H

#include <stdbool.h>
#include <stdint.h>

/* These three are for the job's threads. */

/* False unless a shape lacked timings a moment ago. The other two cost a miss of the cache. */
bool kernels_want_timing(int64_t now);

/* True once it has been followed often, and never by a kernel that may overlap it. */
bool kernel_can_be_stamped(uintptr_t kernel);

/* True the first few times that a shape comes again, so that it is soon timed. */
bool shape_claim_early_timing(uint64_t shape);

/* The rest are for one thread. */

void kernel_note_launch(uintptr_t kernel, uint64_t shape, int64_t at_ns);
void kernel_note_follower(uintptr_t kernel, bool may_overlap);
void kernel_note_run(uintptr_t kernel, uint64_t shape, int64_t ns);

/* The usual run of that shape, or else of the kernel; 0 if it has not been timed. */
int64_t kernel_usual_ns(uintptr_t kernel, uint64_t shape);

#endif
