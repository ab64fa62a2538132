/* What was recorded, and how far to trust it. Each `char *` is for g_free(). */
#ifndef RENDER_TRUST_H
#define RENDER_TRUST_H

#include "analyze/analysis.h"
#include "table.h"

struct tracing_cost {
	int64_t call_ns;	/* in the dearest process; 0 if it was not recorded */
	int64_t slow_paths_ns;	/* on the job's threads, in all */
	bool plus_cupti;	/* whose own cost a trace cannot measure */
	uint64_t stalls_within; /* no larger than what tracing added there */
	uint32_t worst_within;	/* the id of the worst of those */
};

struct tracing_cost tracing_cost(const struct analysis *analysis);

/* The program, its processes and GPUs, how long it was recorded and when. */
char *job_summary(const struct analysis *analysis);
/* The counts of what was recorded, paired and lost. */
char *trust_summary(const struct analysis *analysis);

/* Facts on all that is missing from the trace or unfinished in it. With none, nothing is. */
struct table *trust_warnings(const struct analysis *analysis);
/* The warnings, then the evidence that the trace lacks and what tracing cost. */
struct table *trust_facts(const struct analysis *analysis);
void add_tracing_cost(struct table *facts, const struct analysis *analysis);
void add_doubtful_stalls(struct table *facts, const struct analysis *analysis);

#endif
