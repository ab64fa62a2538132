/*
 * The last stage: gives each candidate its verdict, and adds all stages up into snapshots.
 *
 * A verdict is provisional for as long as its candidate is in the backlog: each snapshot judges
 * those anew, on a copy of the accounts. It becomes final when the candidate leaves.
 */
#ifndef SUMMARY_SUMMARY_H
#define SUMMARY_SUMMARY_H

#include "accounts.h"
#include "cause/backlog.h"
#include "ranks/collectives.h"

/* A stall is in a snapshot once the trace has gone on for this long. Most evidence is in by then.
 */
#define VERDICT_DELAY_NS (1250 * MS)

struct process_summary {
	struct detector *detector;
	/* As of the verdict or snapshot that is being made. */
	struct steady steady;
	const struct action *anchor;		  /* or NULL */
	const struct step_series *inferred_steps; /* or NULL */
	struct step_series *replayed;		  /* holds them, if the finder does not */
	uint64_t steady_as_of; /* the finder's count, plus 1; 0 after a snapshot */
};

struct summary {
	/* The earlier stages, which the caller sets. */
	struct job_model *model;
	struct job_order *order;
	struct series *series;
	struct backlog *backlog;
	struct collectives *collectives;
	int64_t threshold_ns;
	stall_function *on_stall; /* if it is set, the analysis is live */
	bool lists_suspects;	  /* of the stalls that it gets */
	void *context;

	GPtrArray *processes; /* of struct process_summary */
	struct accounts accounts;
	struct accounts early; /* for first verdicts, which count for nothing */
};

void summary_init(struct summary *summary, size_t timelines);
void summary_clear(struct summary *summary);
/* Processes are added in the order of their indexes. */
void summary_add_process(struct summary *summary, struct detector *detector);

/*
 * Adds a launch's work to the distributions of its kernels, for comparisons by name. With a
 * window it adds the call too, which otherwise the model does.
 */
void summary_count_by_name(const struct launch *launch, bool has_window);

/* Makes the oldest verdicts final, so that the backlog stays bounded. */
void summary_advance(struct summary *summary, int64_t job_ns);

/* How far the trace has come, in job time. The furthest process sets it, so none holds it back. */
int64_t summary_trace_time(const struct summary *summary);
/* Hands the stalls that ended by `due_ns` to `on_stall`, without the cost of a snapshot. */
void summary_announce(struct summary *summary, int64_t due_ns);

/* `is_final` says that all input has ended. Release the result with analysis_free(). */
struct analysis *summary_snapshot(struct summary *summary, bool is_final);

#endif
