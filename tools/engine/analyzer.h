/*
 * Feeds sources through the stages of the analysis, in one pass and bounded memory. Step it as
 * input comes, and ask for a snapshot at any time; a report is the snapshot after all input has
 * ended. Nothing here prints or fails: what is wrong with a trace is a finding.
 */
#ifndef ENGINE_ANALYZER_H
#define ENGINE_ANALYZER_H

#include "read/source.h"
#include "rows.h"
#include "summary/analysis.h"

#define ANALYSIS_DEFAULT_THRESHOLD_NS 100000
/* So many calls of one process wait for their operations; in a job of many, at least a quarter. */
#define ANALYSIS_MAX_WINDOW 262144

/* All zeros gives the defaults. */
struct analysis_options {
	int64_t threshold_ns; /* 0: ANALYSIS_DEFAULT_THRESHOLD_NS */
	/* A window, counted from the job's first GPU work. 0 leaves that side open. */
	int64_t from_ns, to_ns;
	size_t timelines; /* how many of the worst outliers get one */
	size_t threads;	  /* for analyze(); 0: one for each core. It changes no result */
	bool by_name;	  /* fill in the distributions of each api, and the kernels */
	/* Sources may say "not yet", and more may be appended. They are then read on this thread.
	 */
	bool following;

	/*
	 * Each may be NULL. A row is valid during the callback; its process and strings last as
	 * long as the analyzer. So names are not evicted with these, nor with `by_name`. A call
	 * comes just before its operations, and a process's calls come in order of exit.
	 */
	void (*on_call)(const struct call_row *row, void *context);
	void (*on_operation)(const struct operation_row *row, void *context);
	void (*on_progress)(double done, void *context); /* often; from 0 to 1 */
	/*
	 * Makes the analysis live, as for a job that runs for weeks. Each stall comes here once,
	 * as first judged. Snapshots then have `statuses`, few outliers and no stragglers.
	 */
	stall_function *on_stall;
	bool lists_suspects; /* of those stalls */
	void *context;
};

enum step {
	STEP_MORE,    /* step again */
	STEP_WAITING, /* every source has ended or says "not yet": step again later */
	STEP_ENDED,   /* every source so far has ended */
};

/* `sources` must outlive it. */
struct analyzer *analyzer_new(const struct sources *sources,
			      const struct analysis_options *options);
/* Unless it is following, only after STEP_ENDED. */
void analyzer_free(struct analyzer *analyzer);

/* Takes on any new sources, and moves the process that is furthest behind on by one batch. */
enum step analyzer_step(struct analyzer *analyzer);

/* How far the furthest process has been analysed, in job time. */
int64_t analyzer_time(const struct analyzer *analyzer);
/* When the latest input was written. The analysis lags it by the work that has no records yet. */
int64_t analyzer_written_time(const struct analyzer *analyzer);
/*
 * Call it often in a live analysis. It gives `on_stall` the stalls whose evidence is in by the time
 * `job_ns`, if the analysis has passed them or `is_stuck`. It also frees what ended processes no
 * longer need. Steps and snapshots may announce stalls too.
 */
void analyzer_announce(struct analyzer *analyzer, int64_t job_ns, bool is_stuck);

/* Those that it names addresses with. Sharing them saves reading each library twice. */
struct symbols *analyzer_symbols(const struct analyzer *analyzer);

/* Taking one changes no later one. Release it with analysis_free(). */
struct analysis *analyzer_snapshot(struct analyzer *analyzer);

/* Reads each source to its end, host by host, and returns the final snapshot of the whole job. */
struct analysis *analyze(const struct sources *sources, const struct analysis_options *options);

#endif
