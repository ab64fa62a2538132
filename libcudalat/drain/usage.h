/*
 * Divides each GPU's time exactly: the busy time and the short gaps go into `usage` events, and
 * each long gap is a `stall` event, as is work that is late on a busy GPU. Retention keeps the
 * sums of the first and a sample of the second.
 */
#ifndef DRAIN_USAGE_H
#define DRAIN_USAGE_H

#include "launches.h"

/* How many launches before a stall are kept with it. */
#define CONTEXT_LAUNCHES 10
/* More than the driver lets a job queue in a few streams. */
#define MAX_QUEUED 8192
#define USUAL_RUNS 4096

struct usage {
	struct emitter *emitter;
	struct launches *launches;
	struct strata strata;

	/* Work is counted in order of its start, so it waits in a heap until none can precede it.
	 */
	struct queued {
		int64_t start_ns;
		uint64_t number;
	} queued[MAX_QUEUED];
	unsigned queued_count;

	uint64_t counted, emitted;	   /* launches */
	int64_t entries[CONTEXT_LAUNCHES]; /* of the calls of the latest that were counted */
	int64_t start_ns, end_ns;	   /* of the next `usage` events */
	struct device_usage {
		int64_t busy_until_ns;
		uint32_t last_kernel;		    /* the one that ended then */
		int64_t late_start_ns, late_end_ns; /* the last stall while it was busy */
		struct cudalat_usage sums;
	} devices[CUDALAT_NO_DEVICE + 1];
	struct usual_run {
		uint32_t key;
		float ns;
	} usual_runs[USUAL_RUNS];

	/* Without device times: the last launch, which awaits its stack, and what came before. */
	struct launch untimed;
	bool is_untimed_due;
	int64_t silent_since_ns, synchronized_ns, untimed_since_ns, untimed_idle_ns;
};

/* Takes every call, after launches_add(). */
void usage_note_call(struct usage *usage, const struct cudalat_call *call, unsigned call_class);
/* Takes each operation on a GPU whose times are good. */
void usage_note_work(struct launch *launch, const struct cudalat_operation *operation);
/* Takes the launches in order, each once no more of its records are expected. */
void usage_note_complete(struct usage *usage, uint64_t number);
/* Before each `progress` event. */
void usage_advance(struct usage *usage, const struct cudalat_progress *progress);

#endif
