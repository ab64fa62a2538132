/*
 * Finds work that is late although nothing waits for the host: a kernel or graph that runs far
 * longer than usual, a stream that is held by a host function or by the legacy default stream, and
 * in mode light a kernel that waits to be loaded.
 */
#ifndef DETECT_LATE_H
#define DETECT_LATE_H

#include "order/order.h"
#include "phase.h"

#define LATE_STREAMS 64
#define LATE_HOST_FUNCTIONS 8

/* What held a stream, other than the kernels that the program put before. */
struct hold {
	enum {
		HOLD_NONE,
		HOLD_HOST_FUNCTION,
		HOLD_HOST_FUNCTION_AHEAD, /* its own was quick, but had to wait for another */
		HOLD_CALLBACK_THREAD,	  /* its own was quick, but was started late */
		HOLD_HANDOVER, /* nothing was slow: it is the usual way to the host and back */
		HOLD_LEGACY_STREAM,
		HOLD_COPY, /* see copies.h */
	} kind;
	int64_t stream;	  /* of the host function or copy, as users see it; -1 if unknown */
	int64_t ns;	  /* how long that ran, or was late */
	int64_t start_ns; /* of the host function that ran long, or of the copy's call; or 0 */
	/* Of a copy. */
	uint64_t bytes;
	int32_t tid;
	bool to_host, pageable;
};

struct lateness {
	enum phase phase; /* PHASE_WAIT or PHASE_RUN; for estimated work, PHASE_DELAY */
	struct interval during;
	int64_t usual_ns;
	struct hold hold;
	bool has_small_grid; /* and `usual_ns` is that of the kernel's large grids */
};

/* All zeros is a new one. */
struct late {
	struct run_time *run_times;    /* a cache, by kernel, size and the launches before it */
	uint64_t recent[LATE_STREAMS]; /* a hash of the latest launches, by stream */
	uint64_t run_key;	       /* of the launch that is being measured */
	uint32_t waits, new_graphs, evictions;

	/* The latest slow host functions. Each is blamed for the first thing that waited for it. */
	struct slow_function {
		struct interval holding;
		struct hold hold;
		bool is_blamed;
	} functions[LATE_HOST_FUNCTIONS];
	uint64_t function_count;
	int64_t functions_end_ns;
	int64_t function_ends_ns[LATE_STREAMS]; /* of each stream's latest, slow or not */
	int32_t last_tid[CUDALAT_STREAM_NON_BLOCKING + 1]; /* to launch into each kind of stream */
};

void late_clear(struct late *late);

/* Work on the GPU needs this well before late_measure(): its usual time is seldom in the cache. */
void late_begin(struct late *late, const struct launch *launch);

/* Call it for each measurable launch. Returns how many it found: a wait, a run, both or none. */
size_t late_measure(struct late *late, const struct launch *launch, int64_t threshold_ns,
		    struct lateness found[2]);

/* HOLD_HANDOVER if the work waited in its stream for a host function to end; else HOLD_NONE. */
struct hold late_handover(const struct late *late, const struct launch *launch);

#endif
