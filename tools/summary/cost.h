/* What tracing cost, and the outliers that it could account for. */
#ifndef SUMMARY_COST_H
#define SUMMARY_COST_H

#include <stdbool.h>
#include <stdint.h>

struct process;

/* The host time that tracing took from the threads of one process, over all that was recorded. */
struct cost_estimate {
	const struct process *process; /* NULL if there is no estimate, as for an import */
	int64_t calls_ns, slow_paths_ns, cupti_ns;
	int64_t host_ns; /* their sum */
	int64_t span_ns;
};

struct tracing_cost {
	struct cost_estimate estimate; /* of the process from which it took most */
	int64_t call_ns;	       /* in the dearest process; 0 if it was not recorded */
	int64_t slow_paths_ns;	       /* on the job's threads, in all */
	bool slow_paths_partial; /* the trace lost events, which may have timed more of them */
	bool plus_cupti;	 /* whose own cost a trace cannot measure */
	uint64_t stalls_within;	 /* those of which tracing can account for half or more */
	uint32_t worst_within;	 /* the id of the worst of those */
	int64_t short_wait_ns;	 /* how long the GPU often waits for a launch; or UNKNOWN_NS */
};

struct analysis;

struct tracing_cost tracing_cost_find(const struct analysis *analysis);

#endif
