/*
 * A snapshot of an analysis: all that reports show. It stands alone, and needs neither the sources
 * nor the analyzer that made it.
 */
#ifndef SUMMARY_ANALYSIS_H
#define SUMMARY_ANALYSIS_H

#include "cost.h"
#include "detect/series.h"
#include "ledger.h"
#include "order/steps.h"
#include "ranks/stragglers.h"
#include "silence.h"
#include "status.h"
#include "warnings.h"

/* Only the worst are kept. Counts and time lost cover all. */
#define ANALYSIS_MAX_OUTLIERS 20000
#define ANALYSIS_MAX_UNTRACED 1024

struct distribution {
	struct histogram histogram;
	bool kept_chunks_only; /* old chunks were overwritten, and no tally stands in for them */
};

struct api_summary {
	const char *api;
	uint64_t count;
	struct histogram call; /* with options.by_name */
};

/* A process of the job that ran without the library. */
struct untraced {
	int32_t pid;
	bool used_gpu; /* otherwise it is only known to have loaded CUDA's driver */
	const char *program;
	const struct process *seen_by; /* one on the same host */
};

/* A kernel, or a kind of copy. */
struct kernel_summary {
	const char *name;
	struct histogram queue, delay, run;
};

struct cause_summary {
	enum cause cause;
	uint64_t count;	 /* outliers of every role */
	uint64_t stalls; /* those of them that lost time */
	int64_t lost_ns;
};

struct role_summary {
	uint64_t count;
	int64_t excess_ns; /* an instant that several share counts once */
	enum cause cause;  /* with the most excess */
};

/* Outliers of one role, cause and culprit; where there is no culprit, of one phase and call. */
struct group {
	const struct outlier *worst;
	uint64_t count;
	int64_t lost_ns, excess_ns; /* an instant that several share counts once */
	int64_t period_ns;	    /* 0 unless they come at regular intervals */
	/* Both 0, unless they grow with run time: the median excess of the first and last third. */
	int64_t early_excess_ns, late_excess_ns;
};

struct analysis {
	int64_t threshold_ns;
	bool has_window;
	struct process **processes; /* in the order of the sources */
	size_t process_count;
	struct totals totals; /* no calls and no operations: the trace holds no CUDA activity */

	struct ledger ledger;
	/* Those that accuse come first, and then the others; each part by cost. */
	struct finding *findings;
	size_t finding_count;
	struct loop loop;
	struct slow_step slow_steps[MAX_SLOW_STEPS]; /* the slowest first */
	size_t slow_step_count;
	struct usage usage;
	struct silence *silences;	/* for each process */
	struct silence silence;		/* a copy of the hang that tells most, if there is one */
	const struct silence *starting; /* the first that `is_starting`, or NULL */
	struct missed_collective missed_collective;
	struct process_status *statuses; /* for each process; NULL unless the analysis is live */

	/*
	 * wall_ns is the time in which some process was between its first launch and its last call
	 * or operation. An instant lost on several streams or devices counts once, for one cause:
	 * the causes add up to lost_ns, which never exceeds wall_ns.
	 */
	int64_t wall_ns, lost_ns;
	int64_t lost_idle_ns;	/* the part with the stalled GPU idle for us, or UNKNOWN_NS */
	double gpu_idle_share;	/* of the devices' wall time; negative if unknown */
	int64_t waiting_ns;	/* long gaps asleep where the program often sleeps: no stalls */
	int64_t legacy_wait_ns; /* `wait` due only to the legacy default stream, as a union */
	uint64_t legacy_waits;

	struct distribution distributions[MEASURE_COUNT];
	struct series series;
	struct role_summary roles[ROLE_COUNT];
	struct cause_summary causes[CAUSE_COUNT]; /* those that occur, by lost time */
	size_t cause_count;

	struct api_summary *apis; /* the most called first */
	size_t api_count;
	struct kernel_summary *kernels; /* the longest running in all first */
	size_t kernel_count;
	struct step_summary *steps; /* the longest in all first */
	size_t step_count;
	struct failure *failures; /* the most frequent first */
	size_t failure_count;
	struct untraced *untraced;
	size_t untraced_count;
	uint64_t removed, removed_bytes; /* recordings that gave way to the folder's bound */

	struct outlier **outliers; /* by id, until analysis_rank() */
	size_t outlier_count;
	uint64_t outliers_found; /* may exceed ANALYSIS_MAX_OUTLIERS */
	struct group *groups;	 /* of the kept outliers, by lost time and then excess */
	size_t group_count;

	struct stragglers stragglers;
	GArray *warnings; /* of struct warning; with none, the trace lacks nothing that matters */
	struct tracing_cost tracing_cost;

	/* What the pointers above lead into. */
	GHashTable *texts;
	GStringChunk *own_texts;
	GPtrArray *originals;
	GPtrArray *part_texts, *part_own_texts; /* those of its parts, if it was merged */

	/* Of a part of a job, which has no groups, stragglers, warnings or cost; or else NULL. */
	struct part_sums *sums;
};

/* `texts` holds the strings of the outlier's stacks and processes. Take references to keep them. */
typedef void stall_function(struct outlier *outlier, GHashTable *texts, void *context);

enum ranking {
	RANK_BY_LOST,
	RANK_BY_QUEUE,
	RANK_BY_CALL,
};

void analysis_free(struct analysis *analysis);

/* For a child that process `seen_by` has no note of. The texts are those of a NOTE_UNTRACED. */
void analysis_add_untraced(struct analysis *analysis, size_t seen_by, const char *pid,
			   const char *value);

/* Reorders analysis->outliers. */
void analysis_rank(struct analysis *analysis, enum ranking ranking);

/* NULL if there is none with this id. */
const struct outlier *analysis_outlier(const struct analysis *analysis, uint64_t id);

#endif
