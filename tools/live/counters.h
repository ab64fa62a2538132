/*
 * Figures that never fall, made from snapshots whose verdicts may be revised. A counter takes a
 * value once a few snapshots in a row have reached it. If a later one has less, the counter waits.
 */
#ifndef LIVE_COUNTERS_H
#define LIVE_COUNTERS_H

#include "summary/status.h"

/* In place of a cause, for the accounts that have none. */
#define NO_CAUSE CAUSE_COUNT
/* Bounds go 1, 2, 5, 10 and so on, over six decades. One more bucket holds the rest. */
#define BUCKET_BOUNDS 19
#define FIRST_QUEUE_BOUND_NS US
#define FIRST_STEP_BOUND_NS (100 * US)
#define SETTLING_SNAPSHOTS 3

struct buckets {
	int64_t counts[BUCKET_BOUNDS + 1]; /* each without those before it */
	int64_t sum_ns;
};

/* Of int64_t alone. A GPU has the first two, and a process the rest. */
struct figures {
	int64_t gpu_ns[ACCOUNT_COUNT][NO_CAUSE + 1];
	int64_t stalls[CAUSE_COUNT];
	struct buckets queues, steps;
	int64_t operations, dropped;
};

/* The sum over some GPUs and processes. All zeros is an empty one, as it is of the next. */
struct counters {
	struct figures total;
	struct figures revised; /* the part of it that the latest snapshots have taken back */
};

/* One GPU's or process's part in some counters. */
struct contribution {
	struct figures recent[SETTLING_SNAPSHOTS];
	uint64_t snapshots;
	struct counters counted;
};

bool account_has_causes(enum account account);
struct figures figures_of_gpu(const struct gpu_status *gpu);
struct figures figures_of_process(const struct process *process,
				  const struct process_status *status);
int64_t bucket_bound(int64_t first_ns, int index);

/* Takes the figures of a new snapshot. Final ones count at once. */
void counters_raise(struct counters *counters, struct contribution *contribution,
		    const struct figures *latest, bool is_final);

#endif
