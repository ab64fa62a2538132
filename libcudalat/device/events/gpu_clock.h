/*
 * Puts stamps on the host's clock. CUDA gives only the time between two events. But the GPU reaches
 * a stamp after it was recorded and before it is seen to be done, and each stamp so narrows the
 * bounds on the offset between the two clocks.
 */
#ifndef EVENTS_GPU_CLOCK_H
#define EVENTS_GPU_CLOCK_H

#include "stamps.h"

enum reading {
	READING_PENDING,
	READING_DONE,
	READING_LOST,
};

/*
 * With access to its context, unless it is lost. `at_ns` is the earliest that the GPU can have
 * reached it. `done_ns` is a time by which it is known to have, or 0. Unless it is pending, the
 * stamp is spent.
 */
enum reading gpu_clock_read(struct stamp *stamp, int64_t done_ns, int64_t *at_ns);

/* Records how early the times may be, if that has changed. */
void gpu_clocks_record_error(void);

#endif
