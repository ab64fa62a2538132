/* Reads all sources in step, always going on with the one that is furthest behind. */
#include <stdlib.h>

#include "job.h"

/* All processes share this many full windows. */
#define WINDOWS 8
#define MAX_USUALS 8192

static struct tracee *new_tracee(struct job *job, const struct sources *sources, size_t index)
{
	struct tracee *tracee = g_new0(struct tracee, 1);

	tracee->process = (struct process){
		.index = index,
		.path = names_text(&job->names, sources->items[index]->path),
		.rank = -1,
		.mode = "",
		.program = "",
		.host = "",
		.container = "",
		.version = "",
		.first_ns = END_OF_TIME,
		.wall_offset_ns = UNKNOWN_NS,
		.start_up_ns = UNKNOWN_NS,
	};
	tracee->job = job;
	tracee->first_launch_ns = END_OF_TIME;
	catalog_init(&tracee->catalog, &job->names);
	trust_init(&tracee->trust);
	pending_init(&tracee->pending, CLAMP(WINDOWS * ANALYSIS_MAX_WINDOW / sources->count,
					     ANALYSIS_MAX_WINDOW / 4, ANALYSIS_MAX_WINDOW));
	order_init(&tracee->order);
	history_init(&tracee->history);
	evidence_init(&tracee->evidence);
	marks_init(&tracee->marks, job->steps);
	table_init(&tracee->usuals, sizeof(struct usual), MAX_USUALS, g_free);
	return tracee;
}

static void free_tracee(struct tracee *tracee)
{
	catalog_clear(&tracee->catalog);
	trust_clear(&tracee->trust);
	pending_clear(&tracee->pending);
	order_clear(&tracee->order);
	history_clear(&tracee->history);
	evidence_clear(&tracee->evidence);
	marks_clear(&tracee->marks);
	table_clear(&tracee->usuals);
	coverage_clear(&tracee->claimed);
	coverage_clear(&tracee->long_calls);
	coverage_clear(&tracee->lost);
	for (int i = 0; i < MEASURE_COUNT; i++)
		histogram_clear(&tracee->measures[i]);
	g_clear_pointer(&tracee->collectives, g_array_unref);
	g_clear_pointer(&tracee->collective_notes, g_array_unref);
	g_free(tracee);
}

static bool is_done(const struct tracee *tracee)
{
	return tracee->settled_ns == END_OF_TIME;
}

static struct tracee *furthest_behind(const struct job *job)
{
	struct tracee *last = NULL;
	int64_t last_ns = END_OF_TIME;

	for (size_t i = 0; i < job->tracee_count; i++) {
		struct tracee *tracee = job->tracees[i];

		if (!is_done(tracee) && job_time(tracee, tracee->settled_ns) < last_ns) {
			last = tracee;
			last_ns = job_time(tracee, tracee->settled_ns);
		}
	}
	return last;
}

static void report_progress(const struct job *job)
{
	double done = 0;

	for (size_t i = 0; i < job->tracee_count; i++)
		done += job->tracees[i]->feed.done;
	job->options.on_progress(done / (double)job->tracee_count, job->options.context);
}

static void read_all(struct job *job, const struct sources *sources)
{
	struct feeder *feeder = feeder_new(sources->count);
	struct tracee *tracee;

	for (size_t i = 0; i < job->tracee_count; i++)
		feed_open(&job->tracees[i]->feed, feeder, sources->items[i]);
	/* Each must have told its clock before any can be called behind. */
	for (size_t i = 0; i < job->tracee_count; i++) {
		tracee = job->tracees[i];
		intake(tracee);
		tracee->feed.offset_ns = tracee->process.job_offset_ns;
	}
	feeder_start(feeder);
	for (unsigned int round = 0; (tracee = furthest_behind(job)); round++) {
		judge_advance(job, job_time(tracee, tracee->settled_ns));
		history_trim(&tracee->history, tracee->settled_ns - 2 * SURROUNDINGS_NS);
		evidence_trim(&tracee->evidence, tracee->settled_ns - EVIDENCE_DELAY_NS - SECOND);
		if (!settle(tracee))
			intake(tracee);
		if (is_done(tracee)) {
			pending_clear(&tracee->pending);
			marks_advance(&tracee->marks, END_OF_TIME);
		}
		if (job->options.on_progress && round % job->tracee_count == 0)
			report_progress(job);
	}
	feeder_free(feeder);
	judge_advance(job, END_OF_TIME);
}

struct analysis *analyze(const struct sources *sources, const struct analysis_options *options)
{
	struct job *job = g_new0(struct job, 1);
	struct analysis *analysis = &job->analysis;

	job->options = *options;
	analysis->threshold_ns =
		options->threshold_ns > 0 ? options->threshold_ns : ANALYSIS_DEFAULT_THRESHOLD_NS;
	names_init(&job->names);
	job->steps = steps_new();
	judge_init(job);
	job->tracees = g_new(struct tracee *, sources->count);
	analysis->processes = g_new(struct process *, sources->count);
	job->tracee_count = analysis->process_count = sources->count;
	for (size_t i = 0; i < sources->count; i++) {
		job->tracees[i] = new_tracee(job, sources, i);
		analysis->processes[i] = &job->tracees[i]->process;
	}

	read_all(job, sources);
	judge_conclude(job);
	groups_form(analysis);
	summarize(job);
	stragglers_find(job);
	return analysis;
}

void analysis_free(struct analysis *analysis)
{
	struct job *job = (struct job *)analysis;

	if (!analysis)
		return;
	summary_clear(analysis);
	judge_clear(job);
	for (size_t i = 0; i < job->tracee_count; i++)
		free_tracee(job->tracees[i]);
	coverage_clear(&job->lost);
	coverage_clear(&job->waiting);
	coverage_clear(&job->legacy_wait);
	for (int role = 0; role < ROLE_COUNT; role++)
		coverage_clear(&job->role_excess[role]);
	g_hash_table_destroy(job->steps);
	names_clear(&job->names);
	g_free(analysis->stragglers.rows);
	g_free(analysis->stragglers.late);
	g_free(analysis->groups);
	g_free(analysis->processes);
	g_free(job->tracees);
	g_free(job);
}

static int compare_ranks(const void *a, const void *b, void *ranking)
{
	const struct outlier *left = *(struct outlier *const *)a;
	const struct outlier *right = *(struct outlier *const *)b;
	int order = 0;

	if (*(enum ranking *)ranking == RANK_BY_QUEUE)
		order = COMPARE(right->queue_ns, left->queue_ns);
	else if (*(enum ranking *)ranking == RANK_BY_CALL)
		order = COMPARE(right->call_ns, left->call_ns);
	return order ? order : COMPARE(left->id, right->id);
}

void analysis_rank(struct analysis *analysis, enum ranking ranking)
{
	if (analysis->outlier_count)
		qsort_r(analysis->outliers, analysis->outlier_count, sizeof(void *), compare_ranks,
			&ranking);
}

const struct outlier *analysis_outlier(const struct analysis *analysis, uint64_t id)
{
	for (size_t i = 0; i < analysis->outlier_count; i++)
		if (analysis->outliers[i]->id == id)
			return analysis->outliers[i];
	return NULL;
}

const char *measure_name(enum measure measure)
{
	static const char *const names[] = { "call", "queue", "delay", "gap", "wake" };

	return names[measure];
}

const char *phase_name(enum phase phase)
{
	static const char *const names[] = { "gap", "call", "wait", "delay", "wake" };

	return names[phase];
}

const char *role_name(enum role role)
{
	static const char *const names[] = { "stall", "back-pressure", "warm-up", "harmless",
					     "waited" };

	return names[role];
}
