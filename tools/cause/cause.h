/* The causes. Only its own rule names one: all else asks for its traits. */
#ifndef CAUSE_CAUSE_H
#define CAUSE_CAUSE_H

#include <stdbool.h>

/* In the order in which reports list them. */
enum cause {
	CAUSE_GPU_BUSY,
	CAUSE_COPY_ENGINE_BUSY,
	CAUSE_SHARED_CHANNEL,
	CAUSE_OTHER_PROCESS,
	CAUSE_LAZY_LOADING,
	CAUSE_QUEUE_FULL,
	CAUSE_DRIVER_LOCK,
	CAUSE_IMPLICIT_SYNC,
	CAUSE_PAGEABLE_COPY,
	CAUSE_LARGE_PARAMS,
	CAUSE_CPU_PREEMPTED,
	CAUSE_CPU_THROTTLED,
	CAUSE_PAGE_FAULTS,
	CAUSE_PYTHON_GC,
	CAUSE_JIT,
	CAUSE_COLD_START,
	CAUSE_BLOCKING_SYNC,
	CAUSE_SLOW_KERNEL,
	CAUSE_HOST_FUNCTION,
	CAUSE_DEFAULT_STREAM,
	CAUSE_SERIAL_COPY,
	CAUSE_ALLOCATION,
	CAUSE_GRAPH_BUILD,
	CAUSE_SLOW_CALL,
	CAUSE_LAUNCH_BOUND,
	CAUSE_DATA_LOADER,
	CAUSE_IO,
	CAUSE_PYTHON_GIL,
	CAUSE_LOCK,
	CAUSE_OS_KERNEL,
	CAUSE_STOPPED,
	CAUSE_HOST_CODE,
	CAUSE_TRACER,
	CAUSE_UNEXPLAINED, /* no rule holds */
	CAUSE_COUNT
};

enum trait {
	/* It lies in other work or other threads, so a first use does not excuse it. */
	TRAIT_HELD_BY_OTHERS = 1 << 0,
	/* It is the program's own slowness, which is expected in a first pass. */
	TRAIT_PROGRAMS_OWN = 1 << 1,
	/* It is what remains when nothing else holds, so every other cause comes first. */
	TRAIT_REMAINDER = 1 << 2,
	/* It often coincides with a stall by chance: unless measured, any real suspect comes first.
	 */
	TRAIT_OFTEN_COINCIDES = 1 << 3,
	TRAIT_DRAINS_GPU = 1 << 4, /* the call waited for all work on the GPU */
	TRAIT_LOADS_CODE = 1 << 5,
	TRAIT_SHARES_GPU = 1 << 6, /* the GPU may have been busy with work that we do not see */
	TRAIT_TRACING = 1 << 7,	   /* the stall would not have been there untraced */
	/* A call or kernel took its time. That is always so: what held it up comes first. */
	TRAIT_TOOK_ITS_TIME = 1 << 8,
	/* One occurrence is spread over several calls and lines, which belong in one finding. */
	TRAIT_SPANS_PLACES = 1 << 9,
	/* Healthy jobs have some of it, so it is a finding only as a large share of the run. */
	TRAIT_OFTEN_NEEDED = 1 << 10,
};

bool cause_has(enum cause cause, enum trait trait);

/* Such as "gpu-busy". */
const char *cause_name(enum cause cause);

/* That of all gaps under the threshold together. */
enum cause cause_of_short_gaps(void);

/* What to try where no single stall says better, as for `launch-bound`. */
const char *cause_advice(enum cause cause);

#endif
