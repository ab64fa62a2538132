/* The parts of a snapshot that have files of their own. */
#ifndef SUMMARY_PARTS_H
#define SUMMARY_PARTS_H

#include "summary.h"

struct gpu_use {
	double wall_ns, busy_ns;
};

/* What it takes, besides its snapshot, to merge a part of a job with the others. */
struct part_sums {
	struct accounts accounts;
	struct coverage wall, legacy_wait;
	struct gpu_use use;
};

void part_sums_clear(struct part_sums *sums);

/* These serve both a snapshot and a merge. */
void totals_add(struct totals *sum, const struct totals *part);
void processes_conclude(struct analysis *analysis, const struct coverage *wall, struct gpu_use use);
void causes_summarize(struct analysis *analysis, struct accounts *accounts);
/* Takes over the calls, kernels, steps and failures of `part`. */
void lists_merge(struct analysis *analysis, struct analysis *part);
/* Keeps it if it is among the slowest. */
void slow_steps_add(struct analysis *analysis, const struct slow_step *step);
/* Whether a stall is only the rare, long instances of what recurs with the same key. */
bool finding_is_part_of(const struct finding *stall, const struct finding *recurring);
/* Adds the amounts of `gone`, and releases it. Its `frames` are then NULL. */
void finding_absorb(struct finding *kept, struct finding *gone);
/* Takes the array, and puts the findings in order. The ledger and the loop must be complete. */
void ledger_list_findings(struct analysis *analysis, GArray *findings);
/* Adds all that follows from the rest: groups, stragglers, warnings and the cost of tracing. */
void analysis_conclude(struct analysis *analysis, const struct collectives *collectives);

/* Fills in the processes, and all that is summed over them. */
void processes_summarize(struct analysis *analysis, const struct summary *summary,
			 struct accounts *accounts);
/* Fills in a process's settings and omissions, and adds its untraced children. */
void notes_summarize(struct analysis *analysis, struct process *process, const struct order *order);
/* Fills in the calls, kernels, steps and failures. */
void lists_summarize(struct analysis *analysis, const struct summary *summary);
void groups_form(struct analysis *analysis);

/* These two need the processes and the outliers, and the second the first. */
void steps_summarize(struct analysis *analysis, const struct summary *summary,
		     const struct accounts *accounts);
void ledger_close(struct analysis *analysis, const struct summary *summary,
		  const struct accounts *accounts);

/* The steps of a process's main loop, or NULL. */
const struct step_series *steps_of_loop(const struct process_summary *process,
					const struct accounts *accounts);
/* Needs the closed ledger. Candidates that end after `due_ns` have had no verdict. */
void statuses_summarize(struct analysis *analysis, const struct summary *summary,
			const struct accounts *accounts, int64_t due_ns);

/* An array of struct finding. */
GArray *findings_merge(struct analysis *analysis, const struct summary *summary,
		       const struct accounts *accounts);
/* The finding's process must be set. `stack` may be NULL. */
void finding_set_place(struct analysis *analysis, const struct summary *summary,
		       struct finding *finding, const struct stack *stack, const char *otherwise);
/* Takes a text, or NULL, and returns a copy that lasts as long as the analysis. */
const char *keep_text(struct analysis *analysis, char *text);

/* Up to when the span of a process with no good end reaches; otherwise 0. */
int64_t silence_end(const struct detector *detector, const struct process *process);
/*
 * Adds a finding for the time after a process's last work, if it is long or the job was waiting.
 * `idle_ns` is that time on all its GPUs. Returns whether they are known to have been idle.
 */
bool silence_find(struct analysis *analysis, const struct summary *summary, GArray *findings,
		  const struct detector *detector, int64_t idle_ns);
/* Fills in the hang that tells most, once each process has its silence. */
void silence_choose(struct analysis *analysis);

/* Parts of those. */
bool has_work_outstanding(const struct process *process);
void silence_list_threads(struct analysis *analysis, const struct detector *detector,
			  struct silence *silence);
struct missed_collective missed_collective_find(const struct analysis *analysis);

#endif
