/* Takes each scene through its waits to a verdict, and adds up the time lost. */
#include "cause/rule.h"
#include "job.h"

/* Past these, the oldest scene goes on with what is known. */
#define MAX_AWAITING 16384
/* Scenes wait for the samples that follow them, which may show them to be the new usual. */
#define MAX_AWAITING_VERDICT 2048
/* Without thread times, a shorter gap is never taken for a wait for requests. */
#define SHORTEST_UNSEEN_WAIT_NS MS
/* Calls that take this long before the first launch are CUDA starting up. */
#define SHORTEST_START_UP_NS (100 * MS)

static void free_scene(void *pointer)
{
	struct scene *scene = pointer;

	watch_end(&scene->watch);
	g_free((char *)scene->outlier.step);
	g_free((char *)scene->outlier.culprit);
	g_free((char *)scene->outlier.evidence);
	g_free((struct timeline *)scene->outlier.timeline);
	g_free(scene);
}

void judge_init(struct job *job)
{
	job->awaiting_surroundings = g_sequence_new(NULL);
	job->awaiting_evidence = g_sequence_new(NULL);
	job->kept = g_ptr_array_new_with_free_func(free_scene);
	job->drawn = g_ptr_array_new();
}

void judge_clear(struct job *job)
{
	g_sequence_free(job->awaiting_surroundings);
	g_sequence_free(job->awaiting_evidence);
	g_ptr_array_unref(job->kept);
	g_ptr_array_unref(job->drawn);
}

static int64_t end_of(const struct scene *scene)
{
	return job_time(scene->tracee, scene->phase.end);
}

static int compare_times(const void *a, const void *b, G_GNUC_UNUSED void *unused)
{
	const struct scene *left = a, *right = b;

	if (end_of(left) != end_of(right))
		return COMPARE(end_of(left), end_of(right));
	if (left->tracee != right->tracee)
		return COMPARE(left->tracee->process.index, right->tracee->process.index);
	if (left->call.enter_ns != right->call.enter_ns)
		return COMPARE(left->call.enter_ns, right->call.enter_ns);
	if (left->call.tid != right->call.tid)
		return COMPARE(left->call.tid, right->call.tid);
	return COMPARE(left->outlier.phase, right->outlier.phase);
}

/* The worst first. */
static int compare_badness(const void *a, const void *b)
{
	const struct outlier *left = *(struct outlier *const *)a;
	const struct outlier *right = *(struct outlier *const *)b;

	if (left->lost_ns != right->lost_ns)
		return COMPARE(right->lost_ns, left->lost_ns);
	if (left->excess_ns != right->excess_ns)
		return COMPARE(right->excess_ns, left->excess_ns);
	return compare_times(left, right, NULL);
}

void judge_open(struct job *job, struct scene *scene)
{
	g_sequence_insert_sorted(job->awaiting_surroundings, scene, compare_times, NULL);
}

/* Whether records that came after the stall was found show it to be none, or cast doubt on it. */
static bool is_refuted(const struct scene *scene)
{
	const struct tracee *tracee = scene->tracee;
	int64_t ns = pieces_length(&scene->stalled);

	if (scene->outlier.phase == PHASE_CALL)
		return false;
	if (coverage_within(&tracee->trust.records_lost, scene->phase))
		return true;
	if (scene->outlier.phase != PHASE_GAP)
		return false;
	return (scene->timed ? scene->busy_ns
			     : coverage_within(&tracee->long_calls, scene->phase)) > ns / 10;
}

/* A server asleep until its next request is not stalled. */
static bool is_waiting_for_requests(const struct scene *scene)
{
	const struct outlier *outlier = &scene->outlier;
	const struct thread_facts *thread = &scene->thread;

	if (outlier->phase != PHASE_GAP ||
	    (!scene->habit.recurring && !scene->watch.habit.recurring))
		return false;
	if (outlier->cause != CAUSE_HOST_CODE && outlier->cause != CAUSE_UNEXPLAINED)
		return false;
	return thread->covered_ns ? thread->asleep.most > thread->covered_ns / 2
				  : outlier->excess_ns >= SHORTEST_UNSEEN_WAIT_NS;
}

static bool is_spent_setting_up(const struct scene *scene)
{
	return covers_half(scene, scene->in_calls_ns) && scene->longest_call.api &&
	       api_is(scene->longest_call.api, HEAVY_CLASSES);
}

/* The program's own slowness while it still met new kernels, before a loop that did follow. */
static bool is_in_first_pass(const struct scene *scene)
{
	const struct settling *settling = &scene->tracee->settling;
	enum cause cause = scene->outlier.cause;

	if (!settling->settled || scene->call.exit_ns > settling->last_new_ns)
		return false;
	return cause == CAUSE_HOST_CODE || cause == CAUSE_PAGE_FAULTS ||
	       cause == CAUSE_UNEXPLAINED ||
	       (cause == CAUSE_IMPLICIT_SYNC && scene->call.flags & CUDALAT_CALL_FIRST_LAUNCH);
}

static bool is_warm_up(const struct scene *scene)
{
	const struct process *process = &scene->tracee->process;
	enum cause cause = scene->outlier.cause;
	/* An import may be a few steps from the middle of a run, in which all seems new. */
	bool from_start = !process->attached || process->start_up_calls_ns >= SHORTEST_START_UP_NS;

	if (!scene->unsettled || (process->attached && !process->imported))
		return false;
	if (from_start && is_in_first_pass(scene))
		return true;
	switch (scene->outlier.phase) {
	case PHASE_GAP:
		return from_start &&
		       (scene->first_use || scene->load.api || is_spent_setting_up(scene));
	case PHASE_CALL:
		if (!from_start)
			return scene->first_use && call_is(&scene->call, HEAVY_CLASSES);
		return call_is(&scene->call, HEAVY_CLASSES) ||
		       (scene->first_use && !is_held_by_others(cause));
	case PHASE_DELAY:
		return scene->first_use && from_start &&
		       (cause == CAUSE_LAZY_LOADING ? scene->tracee->settling.settled
						    : !is_held_by_others(cause));
	default:
		return false;
	}
}

static enum role find_role(const struct scene *scene, int64_t exposed_ns)
{
	const struct outlier *outlier = &scene->outlier;
	int64_t threshold = scene->tracee->job->analysis.threshold_ns;
	bool after_last_launch = scene->tracee->last_launch_ns <= scene->phase.start;

	if (is_warm_up(scene))
		return ROLE_WARM_UP;
	if (scene->awaited.process && outlier->cause == CAUSE_HOST_CODE)
		return ROLE_WAITED;
	if (!scene->launcher && outlier->phase != PHASE_GAP)
		return ROLE_HARMLESS;
	if (exposed_ns < MIN(threshold, outlier->excess_ns / 2))
		return ROLE_BACK_PRESSURE;
	if (after_last_launch && (outlier->phase == PHASE_GAP || outlier->phase == PHASE_CALL))
		return ROLE_HARMLESS;
	return ROLE_STALL;
}

int64_t cover_in_job_time(struct coverage *coverage, const struct tracee *tracee,
			  const struct pieces *pieces)
{
	int64_t fresh = 0;

	for (size_t i = 0; i < pieces->count; i++)
		fresh += coverage_add(coverage, job_time(tracee, pieces->items[i].start),
				      job_time(tracee, pieces->items[i].end));
	return fresh;
}

static void count(struct job *job, const struct scene *scene)
{
	const struct outlier *outlier = &scene->outlier;
	struct analysis *analysis = &job->analysis;
	struct cause_summary *cause = &job->causes[outlier->cause];
	struct pieces excess = scene->stalled;

	pieces_keep_last(&excess, outlier->excess_ns);
	cover_in_job_time(&job->role_excess[outlier->role], scene->tracee, &excess);
	accumulate(&job->role_cause_excess[outlier->role][outlier->cause], outlier->excess_ns);
	analysis->roles[outlier->role].count++;
	analysis->outliers_found++;
	cause->count++;
	if (!outlier->lost_ns)
		return;

	struct gpu *gpu = scene->gpu;
	int64_t fresh = cover_in_job_time(&job->lost, scene->tracee, &scene->exposed);
	int64_t fresh_on_gpu = cover_in_job_time(&gpu->lost, scene->tracee, &scene->exposed);
	double idle = scene->timed ? (double)outlier->lost_idle_ns / (double)outlier->lost_ns : 0;

	cover_in_job_time(&scene->tracee->lost, scene->tracee, &scene->exposed);
	cause->stalls++;
	cause->lost_ns += fresh;
	series_point(scene->tracee, scene->phase.end)->lost_ns += fresh;
	analysis->lost_idle_ns += MIN((int64_t)((double)fresh * idle), fresh);
	gpu->device.lost_idle_ns += MIN((int64_t)((double)fresh_on_gpu * idle), fresh_on_gpu);
	gpu->active.start = MIN(gpu->active.start, scene->exposed.items[0].start);
	gpu->active.end = MAX(gpu->active.end, scene->phase.end);
}

static void drop_the_mildest(struct job *job)
{
	g_ptr_array_sort(job->kept, compare_badness);
	if (job->kept->len > ANALYSIS_MAX_OUTLIERS)
		g_ptr_array_set_size(job->kept, ANALYSIS_MAX_OUTLIERS);
}

/* Only the worst few keep their timelines. */
static void keep(struct job *job, struct scene *scene)
{
	GPtrArray *drawn = job->drawn;

	if (scene->outlier.timeline) {
		size_t at = drawn->len;

		while (at && compare_badness(&scene, &drawn->pdata[at - 1]) < 0)
			at--;
		g_ptr_array_insert(drawn, (int)at, scene);
	}
	if (drawn->len > MIN(job->options.timelines, ANALYSIS_MAX_OUTLIERS)) {
		struct outlier *mildest = g_ptr_array_remove_index(drawn, drawn->len - 1);

		g_free((struct timeline *)mildest->timeline);
		mildest->timeline = NULL;
	}
	g_ptr_array_add(job->kept, scene);
	if (job->kept->len == ANALYSIS_MAX_OUTLIERS + ANALYSIS_MAX_OUTLIERS / 2)
		drop_the_mildest(job);
}

/* A free that waits for another stream's work leaves the thread's own stream empty meanwhile. */
static void expose_own_stream(struct scene *scene)
{
	if (scene->outlier.cause != CAUSE_IMPLICIT_SYNC || call_is(&scene->call, LAUNCH_CLASSES) ||
	    !scene->thread_end_ns || scene->drained.stream == scene->thread_stream)
		return;
	scene->exposed.count = 0;
	pieces_add(&scene->exposed, MAX(scene->phase.start, scene->thread_end_ns),
		   scene->phase.end);
}

/* Returns false if the scene turns out to be no outlier. */
static bool reach_verdict(struct job *job, struct scene *scene)
{
	struct outlier *outlier = &scene->outlier;
	int64_t ns = pieces_length(&scene->stalled);

	watch_end(&scene->watch);
	if (scene->habit.samples < USUAL_MIN_SAMPLES &&
	    scene->watch.habit.samples >= USUAL_MIN_SAMPLES) {
		outlier->usual_ns = scene->watch.habit.median_ns;
		if (!phases_exceeds(job, ns, outlier->usual_ns))
			return false;
	}
	outlier->excess_ns = ns - outlier->usual_ns;
	waits_find(scene);
	outlier->cause = name_cause(scene, NULL);
	if (is_waiting_for_requests(scene)) {
		cover_in_job_time(&job->waiting, scene->tracee, &scene->stalled);
		return false;
	}

	expose_own_stream(scene);

	int64_t busy_ns = MAX(pieces_length(&scene->exposed) - outlier->lost_idle_ns, 0);

	pieces_keep_last(&scene->exposed, outlier->excess_ns);
	outlier->role = find_role(scene, pieces_length(&scene->exposed));
	if (outlier->role != ROLE_STALL)
		scene->exposed.count = 0;
	outlier->lost_ns = pieces_length(&scene->exposed);
	outlier->lost_idle_ns = scene->timed ? MAX(outlier->lost_ns - busy_ns, 0) : UNKNOWN_NS;
	waits_note(scene);
	return true;
}

/* The first scene, if it ended before `job_ns` or too many wait. */
static struct scene *take_due(GSequence *scenes, int64_t job_ns)
{
	GSequenceIter *first = g_sequence_get_begin_iter(scenes);

	if (g_sequence_iter_is_end(first))
		return NULL;

	struct scene *scene = g_sequence_get(first);

	if (end_of(scene) >= job_ns && g_sequence_get_length(scenes) <= MAX_AWAITING)
		return NULL;
	g_sequence_remove(first);
	return scene;
}

void judge_advance(struct job *job, int64_t job_ns)
{
	bool last = job_ns == END_OF_TIME;
	struct scene *scene;

	while ((scene = take_due(job->awaiting_surroundings,
				 last ? job_ns : job_ns - SURROUNDINGS_NS))) {
		surroundings_gather(scene);
		if (job->options.timelines)
			scene->outlier.timeline = timeline_draw(scene);
		g_sequence_insert_sorted(job->awaiting_evidence, scene, compare_times, NULL);
	}
	while ((scene = take_due(job->awaiting_evidence,
				 last ? job_ns : job_ns - EVIDENCE_DELAY_NS))) {
		if (is_refuted(scene)) {
			free_scene(scene);
			continue;
		}
		evidence_gather(&scene->tracee->evidence, scene);
		g_queue_push_tail(&job->awaiting_verdict, scene);
	}
	while (job->awaiting_verdict.length > (last ? 0 : MAX_AWAITING_VERDICT)) {
		scene = g_queue_pop_head(&job->awaiting_verdict);
		if (reach_verdict(job, scene)) {
			count(job, scene);
			keep(job, scene);
		} else {
			free_scene(scene);
		}
	}
}

/* Recording a call costs its thread this much, and the tracer's slow path what its spans say. */
static bool is_within_tracing_cost(const struct scene *scene)
{
	int64_t cost = (int64_t)scene->tracee->process.call_cost_ns * (1 + scene->calls);
	int64_t slow_ns = scene->spans[CUDALAT_SPAN_TRACER].own_ns;

	if (scene->outlier.cause == CAUSE_TRACER)
		return true;
	/* As for that cause: the thread's work holds up no GPU, and a lost CPU is not work. */
	if (scene->outlier.phase == PHASE_DELAY)
		return false;
	accumulate(&slow_ns, scene->spans[CUDALAT_SPAN_CUPTI].own_ns);
	accumulate(&cost, MAX(slow_ns - scene->thread.runnable.most, 0));
	return scene->outlier.excess_ns <= cost;
}

void judge_conclude(struct job *job)
{
	drop_the_mildest(job);
	for (size_t i = 0; i < job->kept->len; i++) {
		struct scene *scene = job->kept->pdata[i];
		struct outlier *outlier = &scene->outlier;
		struct name *name = scene->work.name;

		if (!name && scene->call.kernel)
			name = scene->call.kernel->name;
		outlier->id = i + 1;
		outlier->name = name_full(name);
		name_cause(scene, outlier);
		outlier->within_tracing_cost = is_within_tracing_cost(scene);
	}
	job->analysis.outliers = (struct outlier **)job->kept->pdata;
	job->analysis.outlier_count = job->kept->len;
}
