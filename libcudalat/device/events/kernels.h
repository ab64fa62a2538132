/* What has been learnt of each kernel: how long it runs, and whether a stamp may follow it. */
#ifndef EVENTS_KERNELS_H
#define EVENTS_KERNELS_H

#include <stdbool.h>
#include <stdint.h>

/* These two are for the job's threads. */

/* True once it has been followed often, and never by a kernel that may overlap it. */
bool kernel_can_be_stamped(uintptr_t kernel);

/* True the first few times that it is asked, so that a new kernel is soon timed. */
bool kernel_claim_early_timing(uintptr_t kernel);

/* The rest are for one thread. */

void kernel_note_follower(uintptr_t kernel, bool may_overlap);
void kernel_note_run(uintptr_t kernel, int64_t ns);

/* Its mean run, or 0 if it has not been timed. */
int64_t kernel_usual_ns(uintptr_t kernel);

#endif
