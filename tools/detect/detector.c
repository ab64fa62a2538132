#include "detector.h"

#include "long_phase.h"

/* The usual delay and wake. Never the trace's own median: a neighbour delays every launch. */
#define FLOOR_NS (3 * US)
/* After this long without work, caches and clocks are cold and a call is slower as a rule. */
#define COLD_NS (2 * MS)
/* GPUs give each context slices of a few milliseconds. */
#define SHORTEST_SLICE_NS (500 * US)
#define LONGEST_SLICES_NS (20 * MS)
/* A series of such delays ends once there was none for this many launches and this long. */
#define SLICE_SERIES_LAUNCHES 16
#define SLICE_SERIES_NS (50 * MS)
#define MAX_BASELINES 8192

void detector_init(struct detector *detector, struct order *order, struct series *series,
		   int64_t threshold_ns)
{
	detector->order = order;
	detector->series = series;
	detector->threshold_ns = threshold_ns;
	detector->found = g_array_new(FALSE, FALSE, sizeof(struct candidate));
	id_table_init(&detector->baselines, sizeof(struct baseline), MAX_BASELINES, g_free);
	idle_init(&detector->idle, order, threshold_ns);
	loop_init(&detector->loop, &detector->idle);
	places_init(&detector->places);
}

void detector_clear(struct detector *detector)
{
	g_array_unref(detector->found);
	id_table_clear(&detector->baselines);
	late_clear(&detector->late);
	idle_clear(&detector->idle);
	loop_clear(&detector->loop);
	places_clear(&detector->places);
	histogram_clear(&detector->calls);
	histogram_clear(&detector->queues);
	coverage_clear(&detector->claimed);
	coverage_clear(&detector->long_calls);
	histogram_clear(&detector->delays);
	histogram_clear(&detector->gaps);
	histogram_clear(&detector->wakes);
}

/* Start-up is one line of the report, and has no outliers. */
static bool is_started(const struct detector *detector, int64_t ns)
{
	return detector->order->model->process.attached || detector->order->first_launch_ns < ns;
}

/* The median of the first of these that has enough samples. */
static int64_t usual_of(struct baseline *const baselines[], size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (baselines[i]->count >= BASELINE_MIN_SAMPLES)
			return baseline_fit(baselines[i]).median_ns;
	return FLOOR_NS;
}

static gboolean gives_way(G_GNUC_UNUSED void *id, void *record, void *least_count)
{
	struct baseline *baseline = record;

	if (baseline->count >= GPOINTER_TO_SIZE(least_count))
		return FALSE;
	while (baseline->follow_ups)
		follow_up_end(baseline->follow_ups);
	return TRUE;
}

/* Drops the baselines that say nothing yet, or all if those are few. */
static struct baseline *evict_for(struct detector *detector, uint64_t id)
{
	struct id_table *table = &detector->baselines;

	if (id_table_remove_if(table, gives_way, GSIZE_TO_POINTER(BASELINE_MIN_SAMPLES)) <
	    MAX_BASELINES / 4)
		id_table_remove_if(table, gives_way, GSIZE_TO_POINTER(SIZE_MAX));
	detector->has_evicted = true;
	return id_table_get(table, id);
}

static inline struct baseline *baseline_for(struct detector *detector, uint64_t id)
{
	struct baseline *baseline = id_table_get(&detector->baselines, id);

	return baseline ? baseline : evict_for(detector, id);
}

/* Reports a call or a wake, which then is no part of the gap around it. */
static void report_call(struct detector *detector, const struct launch *launch,
			struct long_phase *phase)
{
	static const struct pieces none;

	report_phase(detector, launch, phase, launch->gpu ? &phase->exposed : &none);
	if (launch->gpu && launch->timed && (phase->is_outlier || phase->was_idle))
		coverage_add(&detector->claimed, phase->during.start, phase->during.end);
}

/* A call that starts no work holds up no stream in particular, so it is exposed while the whole GPU
 * is idle. */
static struct pieces exposed_to_gpu(const struct detector *detector, const struct launch *launch,
				    struct interval during)
{
	static const struct coverage never_busy;

	if (has_unknown_work(detector->order, launch))
		return (struct pieces){ 0 };
	return coverage_holes(launch->gpu ? &launch->gpu->busy : &never_busy, during);
}

static struct pieces exposed_in_call(const struct detector *detector, const struct launch *launch,
				     struct interval during)
{
	int64_t free_ns = MAX(during.start, launch->turn.ns);
	struct pieces exposed = { 0 };

	if (!launch->work)
		return exposed_to_gpu(detector, launch, during);

	struct interval before = { free_ns, MIN(during.end, launch->work->start_ns) };

	/* An unrecorded wait may last while the GPU is busy, and a copy may block for all of it. */
	if (!launch->turn.unsure)
		pieces_add(&exposed, before.start, before.end);
	else if (!work_is_copy(launch->work))
		exposed = exposed_to_gpu(detector, launch, before);
	pieces_add(&exposed, MAX(free_ns, launch->work_end_ns), during.end);
	return exposed;
}

/* A blocking copy's overhead: the time before its work could start or after it ended, whichever is
 * longer. */
static struct interval own_part_of_copy(const struct launch *launch)
{
	const struct call *call = launch->call;
	struct interval before = { MAX(call->enter_ns, launch->turn.ns),
				   MIN(launch->work->start_ns, call->exit_ns) };
	struct interval after = { CLAMP(launch->work_end_ns, call->enter_ns, call->exit_ns),
				  call->exit_ns };

	return !launch->turn.unsure && length(before) > length(after) ? before : after;
}

static inline void measure(struct detector *detector, enum measure measure,
			   struct histogram *histogram, int64_t ns)
{
	/* Excerpts are no fair sample of a distribution, but they hold its largest value. */
	if (!detector->in_window || (detector->is_in_excerpt && histogram && ns <= histogram->max))
		return;
	series_add(detector->point, measure, ns);
	if (histogram)
		histogram_add(histogram, ns);
}

/* A run of slow steps must not become usual, nor the stalls that excerpts were chosen for. */
static bool spoils_baseline(const struct long_phase *phase)
{
	return phase->kept || (phase->is_outlier && phase->was_idle &&
			       phase->baseline->count >= BASELINE_MIN_SAMPLES);
}

static void measure_call(struct detector *detector, const struct launch *launch)
{
	const struct call *call = launch->call;
	const struct order *order = detector->order;
	struct interval during = { call->enter_ns, call->exit_ns };

	if (call_waits(call) && !launch->work)
		return;
	if (call_waits(call))
		during = own_part_of_copy(launch);
	else if (call->exit_ns >= order->first_launch_ns || order->model->process.attached)
		measure(detector, MEASURE_CALL, order->has_window ? &detector->calls : NULL,
			length(during));

	int64_t ns = length(during);
	bool cold = detector->idle_ns >= COLD_NS && call_is(call, LAUNCH_CLASSES);
	struct baseline *const baselines[] = { baseline_for(detector, launch->kind + cold),
					       &detector->class_baselines[call->api->call_class],
					       &detector->any_call };

	if (ns > detector->threshold_ns && is_started(detector, call->enter_ns)) {
		struct long_phase phase = whole_phase(PHASE_CALL, during,
						      usual_of(baselines, G_N_ELEMENTS(baselines)));

		phase.is_outlier = exceeds_usual(ns, phase.usual_ns, detector->threshold_ns);
		phase.baseline = baselines[0];
		if (launch->timed)
			phase.exposed = exposed_in_call(detector, launch, during);
		if (phase.is_outlier || !launch->launches || !is_launch_overhead(detector, ns))
			report_call(detector, launch, &phase);
		if (spoils_baseline(&phase))
			return;
	}
	baseline_add(baselines[0], ns);
	baseline_add(baselines[1], ns);
	baseline_add(baselines[2], ns);
}

static void report_marked_idle(struct detector *detector, const struct launch *launch,
			       struct interval gap)
{
	struct long_phase phase = { PHASE_GAP, gap, .is_marked_idle = true };

	phase.stalled = phase.exposed = marks_idle_within(&detector->order->marks, gap);
	report_phase(detector, launch, &phase, &phase.stalled);
	for (size_t i = 0; i < phase.stalled.count; i++)
		coverage_add(&detector->claimed, phase.stalled.items[i].start,
			     phase.stalled.items[i].end);
}

/* A place in the loop is a call together with what came `before`. */
static void measure_gap(struct detector *detector, const struct launch *launch, int64_t since_ns,
			uint64_t before)
{
	uint64_t place = hash_pair(launch->signature, before << 1);
	const struct marks *marks = &detector->order->marks;
	struct interval gap = { since_ns, launch->call->enter_ns };
	int64_t ns = MAX(length(gap), 0);
	struct baseline *const baselines[] = { baseline_for(detector, place), &detector->any_gap };

	if (ns)
		measure(detector, MEASURE_GAP, &detector->gaps, ns);
	if (ns && (marks->idle.count || marks->idle_since_ns))
		report_marked_idle(detector, launch, gap);
	if (ns > detector->threshold_ns) {
		struct long_phase phase =
			whole_phase(PHASE_GAP, gap, usual_of(baselines, G_N_ELEMENTS(baselines)));
		const struct pieces whole = phase.stalled;
		const struct pieces unclaimed = coverage_holes(&detector->claimed, gap);

		ns = pieces_length(&unclaimed);
		/* What a call claimed on one GPU is still a gap on the process's others. */
		if (ns > detector->threshold_ns)
			phase.stalled = phase.exposed = unclaimed;
		phase.is_outlier = exceeds_usual(ns, phase.usual_ns, detector->threshold_ns);
		phase.baseline = baselines[0];
		report_phase(detector, launch, &phase, &whole);
		if (spoils_baseline(&phase))
			return;
	}
	baseline_add(baselines[0], ns);
	baseline_add(baselines[1], ns);
}

static void measure_delay(struct detector *detector, const struct launch *launch)
{
	const struct work *work = launch->work;
	struct interval delay = { MIN(launch->ready_ns, work->start_ns), work->start_ns };
	int64_t ns = length(delay);
	struct slice_delays *slices = &detector->slice_delays[work->device];

	measure(detector, MEASURE_DELAY, &detector->delays, ns);
	if (slices->count && ++slices->launches_since > SLICE_SERIES_LAUNCHES &&
	    delay.start - slices->last_ns > SLICE_SERIES_NS)
		slices->count = 0;
	if (ns >= SHORTEST_SLICE_NS && ns <= LONGEST_SLICES_NS && !launch->first_launch &&
	    !coverage_within(&launch->gpu->busy, delay))
		*slices = (struct slice_delays){ slices->count + 1, 0, delay.end };
	if (ns - FLOOR_NS > detector->threshold_ns &&
	    is_started(detector, launch->call->enter_ns)) {
		struct long_phase phase = whole_phase(PHASE_DELAY, delay, FLOOR_NS);

		report_phase(detector, launch, &phase, &phase.exposed);
	}
}

static void measure_wake(struct detector *detector, const struct launch *launch)
{
	const struct call *call = launch->call;

	/* Work that outlasts the synchronize was another thread's, launched meanwhile. */
	if (launch->turn.unsure || launch->turn.ns > call->exit_ns + CLOCK_SLACK_NS)
		return;

	struct interval wake = { CLAMP(launch->turn.ns, call->enter_ns, call->exit_ns),
				 call->exit_ns };

	measure(detector, MEASURE_WAKE, &detector->wakes, length(wake));
	if (length(wake) - FLOOR_NS <= detector->threshold_ns ||
	    !is_started(detector, call->enter_ns))
		return;

	struct long_phase phase = whole_phase(PHASE_WAKE, wake, FLOOR_NS);

	if (call_is(call, CLASS_BIT(EVENT_SYNC)))
		phase.exposed = exposed_to_gpu(detector, launch, wake);
	report_call(detector, launch, &phase);
}

static void measure_lateness(struct detector *detector, const struct launch *launch)
{
	static const struct pieces none;
	struct lateness found[2];
	size_t count = late_measure(&detector->late, launch, detector->threshold_ns, found);

	for (size_t i = 0; i < count; i++) {
		struct long_phase phase =
			whole_phase(found[i].phase, found[i].during, found[i].usual_ns);
		struct candidate *candidate =
			report_phase(detector, launch, &phase,
				     phase.phase == PHASE_RUN ? &none : &phase.exposed);

		if (!candidate)
			continue;
		candidate->hold = found[i].hold;
		candidate->has_small_grid = found[i].has_small_grid;
	}
}

/* The GPU can be idle while work waits for its turn, as behind another GPU's work. */
static void measure_wait(struct detector *detector, const struct launch *launch)
{
	struct interval wait = { MAX(launch->call->exit_ns, launch->gpu->active.end),
				 launch->ready_ns };

	if (length(wait) <= detector->threshold_ns)
		return;

	struct long_phase phase = whole_phase(PHASE_WAIT, wait, 0);

	phase.is_outlier = false;

	struct candidate *candidate = report_phase(detector, launch, &phase, &phase.exposed);

	if (candidate)
		candidate->hold = late_handover(&detector->late, launch);
}

static void measure_phases(struct detector *detector, const struct launch *launch)
{
	const struct order *order = detector->order;
	const struct call *call = launch->call;
	const struct gpu *gpu = launch->gpu;
	const struct thread_state *thread = launch->thread;
	bool is_measured = launch->on_gpu && !work_is_estimated(launch->work);
	struct lateness wait;

	if (launch->timed && launch->on_gpu)
		late_begin(&detector->late, launch);
	detector->in_window = order_covers(order, call->exit_ns);
	if (detector->in_window)
		detector->point = series_point(detector->series,
					       job_time(&order->model->process, call->exit_ns));
	detector->idle_ns = 0;
	if (is_measured)
		measure(detector, MEASURE_QUEUE, order->has_window ? &detector->queues : NULL,
			launch->work->start_ns - call->exit_ns);
	if (!launch->timed) {
		detector->idle_ns = order->last_exit_ns ? call->enter_ns - order->last_exit_ns : 0;
		if (order->last_exit_ns && is_started(detector, order->last_exit_ns))
			measure_gap(detector, launch, order->last_exit_ns, thread->last_signature);
		if (call->exit_ns - call->enter_ns > detector->threshold_ns)
			coverage_add(&detector->long_calls, call->enter_ns, call->exit_ns);
	} else if (gpu && gpu->drained_ns && !has_unknown_work(order, launch)) {
		detector->idle_ns = call->enter_ns - gpu->drained_ns;
		if (launch->work)
			measure_gap(detector, launch, gpu->drained_ns,
				    gpu->last_signature + thread->has_waited);
	}
	measure_call(detector, launch);
	if (is_measured && launch->ready_ns != UNKNOWN_NS)
		measure_delay(detector, launch);
	if (launch->timed && call_is(call, SYNC_CLASSES))
		measure_wake(detector, launch);
	if (launch->timed)
		measure_lateness(detector, launch);
	if (launch->timed &&
	    copies_measure(&detector->copies, launch, detector->threshold_ns, &wait))
		report_wait_for_copy(detector, launch, &wait);
	if (launch->on_gpu && launch->ready_ns != UNKNOWN_NS)
		measure_wait(detector, launch);
	detector->last_api = call->api;
	detector->last_tid = call->tid;
	if (launch->launches)
		detector->last_launcher = call->tid;
	if (launch->launches || call_waits(call))
		detector->last_action_ns = call->exit_ns;
}

static void measure_excerpt(struct detector *detector, const struct launch *launch)
{
	/* A call with no baseline may have been made before, in a hole. */
	detector->has_evicted = detector->is_in_excerpt = true;
	detector->action = NULL;
	if (launch->measurable)
		measure_phases(detector, launch);
	detector->is_in_excerpt = false;
	idle_count_excerpt(&detector->idle, launch);
	loop_pass_excerpt(&detector->loop, launch);
}

void detector_measure(struct detector *detector, const struct launch *launch)
{
	if (G_UNLIKELY(detector->order->model->thinned.usages)) {
		idle_pass_thinned(&detector->idle, launch);
		if (launch->thinned) {
			measure_excerpt(detector, launch);
			return;
		}
	}

	bool is_action = launch->measurable && (launch->launches || call_waits(launch->call));
	struct action *action = is_action ? loop_begin(&detector->loop, launch) : NULL;

	detector->action = action;
	if (launch->measurable)
		measure_phases(detector, launch);

	int64_t short_gaps_ns = idle_count(&detector->idle, launch);

	if (action)
		loop_finish(&detector->loop, action, launch, short_gaps_ns);
}
