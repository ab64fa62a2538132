/* Measures the phases of each call, and opens a scene for each that takes too long. */
#include "job.h"

/* The usual delay and wake. Never the trace's own median: a neighbour delays every launch. */
#define FLOOR_NS (3 * US)
/* A call or gap must also take this many times the usual. */
#define SEVERAL 3
/* After this long without work, caches and clocks are cold and a call is slower as a rule. */
#define COLD_NS (2 * MS)
/* GPUs give each context slices of a few milliseconds. */
#define SHORTEST_SLICE_NS (500 * US)
#define LONGEST_SLICES_NS (20 * MS)

/* The program has settled after this many launches for each kernel known, with no new one. */
#define QUIET_LAUNCHES_PER_KERNEL 8
#define MIN_QUIET_LAUNCHES 20
/*
 * A model's first pass repeats its layers too. So those launches must also span this many waits
 * for results, or last as long as the warm-up did, or this long.
 */
#define QUIET_WAITS 10
#define QUIET_NS (100 * MS)

bool phases_exceeds(const struct job *job, int64_t ns, int64_t usual_ns)
{
	return ns - usual_ns > job->analysis.threshold_ns && ns / SEVERAL >= usual_ns;
}

static uint64_t mix(uint64_t a, uint64_t b)
{
	a = (a ^ b) * 0x9e3779b97f4a7c15u;
	return a ^ a >> 29;
}

/* Calls of one kind take about as long: one api, and one graph or one order of size. */
static uint64_t kind_of_call(const struct call *call)
{
	const uint32_t sized = CLASS_BIT(COPY) | CLASS_BIT(ALLOC) | CLASS_BIT(PIN);
	uint64_t detail = 0;

	if (call_is(call, CLASS_BIT(GRAPH_LAUNCH)))
		detail = call->value;
	else if (call_is(call, sized))
		detail = (64 - __builtin_clzll(call->value | 0xffff)) / 2;
	return mix((uint64_t)call->api->id << 48 | 1, detail << 1);
}

static void measure(struct tracee *tracee, const struct launch *launch, enum measure which,
		    int64_t ns)
{
	if (!launch->tallied || !tracee->trust.tallied[which])
		histogram_add(&tracee->measures[which], ns);
	series_add(launch->point, which, ns);
}

static void describe_call(struct scene *scene, const struct launch *launch)
{
	struct outlier *outlier = &scene->outlier;
	const struct call *call = launch->call;
	const struct work *work = launch->work;
	int64_t wall_offset = outlier->process->wall_offset_ns;

	outlier->wall_ns = wall_offset == UNKNOWN_NS ? UNKNOWN_NS : outlier->start_ns + wall_offset;
	outlier->tid = call->tid;
	outlier->api = call->api->name;
	outlier->correlation = call->correlation;
	outlier->device = scene->gpu->device.ordinal;
	outlier->stream = work && work_is_on_gpu(work) ? (int64_t)work->stream
			  : launch->stream	       ? launch->stream->number
						       : -1;
	outlier->enter_ns = call->enter_ns;
	outlier->call_ns = call->exit_ns - call->enter_ns;
	outlier->queue_ns = work ? work->start_ns - call->exit_ns : UNKNOWN_NS;
	outlier->delay_ns = work && launch->ready_ns != UNKNOWN_NS
				    ? MAX(work->start_ns - launch->ready_ns, 0)
				    : UNKNOWN_NS;
}

/* The parts follow each other from the first one's start to the last one's end. */
static void split_parts(struct scene *scene)
{
	struct outlier *outlier = &scene->outlier;
	int64_t *parts = outlier->parts_ns;

	for (int phase = 0; phase < PHASE_COUNT; phase++)
		parts[phase] = UNKNOWN_NS;
	if (outlier->phase == PHASE_WAKE) {
		parts[PHASE_WAKE] = length(scene->phase);
		parts[PHASE_WAIT] = outlier->call_ns - parts[PHASE_WAKE];
	} else {
		parts[PHASE_CALL] = outlier->call_ns;
		if (outlier->phase == PHASE_GAP)
			parts[PHASE_GAP] = pieces_length(&scene->stalled);
		if (outlier->delay_ns != UNKNOWN_NS) {
			parts[PHASE_DELAY] = outlier->delay_ns;
			parts[PHASE_WAIT] = MAX(outlier->queue_ns, 0) - outlier->delay_ns;
		}
	}
	for (int phase = 0; phase < PHASE_COUNT; phase++)
		if (parts[phase] != UNKNOWN_NS)
			outlier->total_ns += parts[phase];
}

/* `stalled` is NULL if the whole phase is. The stream had nothing else to run, until told so. */
static struct scene *open_scene(struct tracee *tracee, const struct launch *launch,
				enum phase phase, struct interval interval,
				const struct pieces *stalled, int64_t usual_ns)
{
	struct scene *scene = g_new0(struct scene, 1);

	scene->outlier = (struct outlier){
		.phase = phase,
		.process = &tracee->process,
		.start_ns = interval.start,
		.end_ns = interval.end,
		.usual_ns = usual_ns,
		.step = marks_label(&tracee->marks, launch->call->tid),
	};
	scene->tracee = tracee;
	scene->gpu = launch->gpu ? launch->gpu : catalog_gpu(&tracee->catalog, CUDALAT_NO_DEVICE);
	scene->phase = interval;
	if (stalled)
		scene->stalled = *stalled;
	else
		pieces_add(&scene->stalled, interval.start, interval.end);
	scene->exposed = scene->stalled;
	scene->call = *launch->call;
	if (launch->work)
		scene->work = *launch->work;
	scene->turn_ns = launch->turn.ns;
	scene->thread_stream = launch->thread->work_stream;
	scene->thread_end_ns = launch->thread->work_end_ns;
	scene->idle_ns = launch->idle_ns;
	scene->timed = launch->timed;
	scene->launcher = launch->gpu;
	scene->first_use = launch->first_launch;
	scene->unsettled = !tracee->settling.settled;
	scene->slice_delays = __builtin_popcount(scene->gpu->slice_delays);
	scene->affinity = launch->thread->affinity;

	const struct context *context =
		launch->stream ? launch->stream->context : tracee->order.only_context;

	scene->scheduling = context ? context->scheduling : CUDALAT_SCHEDULING_UNKNOWN;
	describe_call(scene, launch);
	split_parts(scene);
	judge_open(tracee->job, scene);
	return scene;
}

/* Start-up is one line of the report, and has no outliers. */
static bool is_started(const struct tracee *tracee, int64_t ns)
{
	return tracee->process.attached || tracee->first_launch_ns < ns;
}

/* The median of the first of these that has enough samples. */
static int64_t usual_of(struct usual *const usuals[], size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (usuals[i] && usuals[i]->count >= USUAL_MIN_SAMPLES)
			return usual_habit(usuals[i], 0).median_ns;
	return FLOOR_NS;
}

static void watch_habit(struct scene *scene, struct usual *usual, int64_t ns)
{
	if (!usual)
		return;
	scene->habit = usual_habit(usual, ns);
	scene->first_use |= !usual->count;
	watch_begin(&scene->watch, usual, ns);
}

static void claim(struct tracee *tracee, const struct scene *scene)
{
	if (scene->launcher && scene->timed)
		coverage_add(&tracee->claimed, scene->phase.start, scene->phase.end);
}

static bool has_unknown_work(const struct tracee *tracee, const struct launch *launch)
{
	const struct context *context =
		launch->stream ? launch->stream->context : tracee->order.only_context;

	return context && context->with_unknown_work;
}

/* A call that starts no work holds up no stream in particular, so it answers to the whole GPU. */
static void expose_to_gpu(struct scene *scene, const struct launch *launch)
{
	if (has_unknown_work(scene->tracee, launch))
		scene->exposed.count = 0;
	else
		scene->exposed = coverage_holes(&scene->gpu->busy, scene->phase);
}

static void expose_call(struct scene *scene, const struct launch *launch)
{
	struct interval phase = scene->phase;
	int64_t free_ns = MAX(phase.start, launch->turn.ns);

	if (!launch->timed)
		return;
	if (!launch->work) {
		expose_to_gpu(scene, launch);
		return;
	}

	struct interval before = { free_ns, MIN(phase.end, launch->work->start_ns) };

	scene->exposed.count = 0;
	/* An unrecorded wait may last while the GPU is busy, and a copy may block for all of it. */
	if (!launch->turn.unsure)
		pieces_add(&scene->exposed, before.start, before.end);
	else if (!work_is_copy(launch->work) && !has_unknown_work(scene->tracee, launch))
		scene->exposed = coverage_holes(&scene->gpu->busy, before);
	pieces_add(&scene->exposed, MAX(free_ns, launch->work_end_ns), phase.end);
}

/* What a blocking copy spent on neither waiting for its turn nor running: its longer end. */
static struct interval own_part_of_copy(const struct launch *launch)
{
	const struct call *call = launch->call;
	struct interval before = { MAX(call->enter_ns, launch->turn.ns),
				   MIN(launch->work->start_ns, call->exit_ns) };
	struct interval after = { CLAMP(launch->work_end_ns, call->enter_ns, call->exit_ns),
				  call->exit_ns };

	return !launch->turn.unsure && length(before) > length(after) ? before : after;
}

static void measure_call(struct tracee *tracee, const struct launch *launch, uint64_t kind)
{
	const struct call *call = launch->call;
	struct interval phase = { call->enter_ns, call->exit_ns };

	if (call_waits(call) && !launch->work)
		return;
	if (call_waits(call))
		phase = own_part_of_copy(launch);
	else if (call->exit_ns >= tracee->first_launch_ns || tracee->process.attached)
		series_add(launch->point, MEASURE_CALL, length(phase));

	int64_t ns = length(phase);
	bool cold = launch->idle_ns >= COLD_NS && call_is(call, LAUNCH_CLASSES);
	struct usual *const usuals[] = { table_get(&tracee->usuals, kind + cold),
					 &tracee->class_usuals[call->api->call_class],
					 &tracee->any_call };

	if (ns > tracee->job->analysis.threshold_ns && is_started(tracee, call->enter_ns)) {
		int64_t usual_ns = usual_of(usuals, G_N_ELEMENTS(usuals));

		if (phases_exceeds(tracee->job, ns, usual_ns)) {
			struct scene *scene =
				open_scene(tracee, launch, PHASE_CALL, phase, NULL, usual_ns);

			watch_habit(scene, usuals[0], ns);
			expose_call(scene, launch);
			claim(tracee, scene);
		}
	}
	if (usuals[0])
		usual_add(usuals[0], ns);
	usual_add(usuals[1], ns);
	usual_add(usuals[2], ns);
}

static void measure_gap(struct tracee *tracee, const struct launch *launch, int64_t since_ns,
			uint64_t place)
{
	struct interval gap = { since_ns, launch->call->enter_ns };
	int64_t ns = MAX(length(gap), 0), threshold = tracee->job->analysis.threshold_ns;
	struct usual *const usuals[] = { table_get(&tracee->usuals, place), &tracee->any_gap };

	if (ns)
		measure(tracee, launch, MEASURE_GAP, ns);
	if (ns > threshold) {
		const struct pieces stalled = coverage_holes(&tracee->claimed, gap);
		int64_t usual_ns = usual_of(usuals, G_N_ELEMENTS(usuals));

		ns = pieces_length(&stalled);

		if (phases_exceeds(tracee->job, ns, usual_ns))
			watch_habit(open_scene(tracee, launch, PHASE_GAP, gap, &stalled, usual_ns),
				    usuals[0], ns);
	}
	if (usuals[0])
		usual_add(usuals[0], ns);
	usual_add(usuals[1], ns);
}

static void measure_delay(struct tracee *tracee, const struct launch *launch)
{
	const struct work *work = launch->work;
	struct interval delay = { MIN(launch->ready_ns, work->start_ns), work->start_ns };
	int64_t ns = length(delay);

	measure(tracee, launch, MEASURE_DELAY, ns);
	if (tracee->job->options.by_name)
		histogram_add(&work->name->delay, ns);
	launch->gpu->slice_delays = launch->gpu->slice_delays << 1 |
				    (ns >= SHORTEST_SLICE_NS && ns <= LONGEST_SLICES_NS &&
				     !coverage_within(&launch->gpu->busy, delay));
	if (ns - FLOOR_NS > tracee->job->analysis.threshold_ns &&
	    is_started(tracee, launch->call->enter_ns))
		open_scene(tracee, launch, PHASE_DELAY, delay, NULL, FLOOR_NS);
}

static void measure_wake(struct tracee *tracee, const struct launch *launch)
{
	const struct call *call = launch->call;

	/* Work that outlasts the synchronize was another thread's, launched meanwhile. */
	if (launch->turn.unsure || launch->turn.ns > call->exit_ns + CLOCK_SLACK_NS)
		return;

	struct interval wake = { CLAMP(launch->turn.ns, call->enter_ns, call->exit_ns),
				 call->exit_ns };

	measure(tracee, launch, MEASURE_WAKE, length(wake));
	if (length(wake) - FLOOR_NS <= tracee->job->analysis.threshold_ns ||
	    !is_started(tracee, call->enter_ns))
		return;

	struct scene *scene = open_scene(tracee, launch, PHASE_WAKE, wake, NULL, FLOOR_NS);

	if (call_is(call, CLASS_BIT(EVENT_SYNC)))
		expose_to_gpu(scene, launch);
	claim(tracee, scene);
}

static void note_launch(struct tracee *tracee, const struct launch *launch)
{
	struct settling *settling = &tracee->settling;
	const struct call *call = launch->call;

	if (tracee->first_launch_ns == END_OF_TIME && !tracee->process.attached)
		tracee->process.start_up_ns =
			(launch->work ? launch->work->start_ns : call->exit_ns) -
			MIN(tracee->began_ns ? tracee->began_ns : END_OF_TIME,
			    tracee->process.first_ns);
	tracee->first_launch_ns = MIN(tracee->first_launch_ns, call->enter_ns);
	tracee->last_launch_ns = MAX(tracee->last_launch_ns, call->exit_ns);
	if (call->kernel)
		call->kernel->launched = true;
	if (settling->settled)
		return;
	if (launch->first_launch || !settling->last_new_ns) {
		settling->kernels++;
		settling->quiet_launches = settling->quiet_waits = 0;
		settling->last_new_ns = call->exit_ns;
	} else if (++settling->quiet_launches >=
		   MAX(MIN_QUIET_LAUNCHES, QUIET_LAUNCHES_PER_KERNEL * settling->kernels)) {
		settling->settled =
			settling->quiet_waits >= QUIET_WAITS ||
			call->exit_ns - settling->last_new_ns >=
				MIN(settling->last_new_ns - tracee->first_launch_ns, QUIET_NS);
	}
}

void phases_measure(struct tracee *tracee, struct launch *launch)
{
	const struct call *call = launch->call;
	struct thread *thread = launch->thread;
	struct gpu *gpu = launch->gpu;

	/* Its time is part of the call around it. */
	if (call->flags & CUDALAT_CALL_NESTED && !launch->work)
		return;

	bool on_gpu = launch->work && work_is_on_gpu(launch->work);
	bool launches = on_gpu || (call_is(call, LAUNCH_CLASSES) && call_took_effect(call));
	uint64_t kind = kind_of_call(call);
	uint64_t signature = mix(kind, (uintptr_t)call->kernel);
	uint64_t place = mix(signature, thread->last_signature << 1);

	launch->point = series_point(tracee, call->exit_ns);
	if (on_gpu)
		series_add(launch->point, MEASURE_QUEUE, launch->work->start_ns - call->exit_ns);
	launch->first_launch = launches && (call->flags & CUDALAT_CALL_FIRST_LAUNCH ||
					    (call->kernel && !call->kernel->launched));
	if (!launch->timed) {
		launch->idle_ns = tracee->last_exit_ns ? call->enter_ns - tracee->last_exit_ns : 0;
		if (tracee->last_exit_ns && is_started(tracee, tracee->last_exit_ns))
			measure_gap(tracee, launch, tracee->last_exit_ns, place);
		if (call->exit_ns - call->enter_ns > tracee->job->analysis.threshold_ns)
			coverage_add(&tracee->long_calls, call->enter_ns, call->exit_ns);
	} else if (gpu && gpu->drained_ns && !has_unknown_work(tracee, launch)) {
		launch->idle_ns = call->enter_ns - gpu->drained_ns;
		if (on_gpu)
			measure_gap(tracee, launch, gpu->drained_ns,
				    mix(place, gpu->last_signature));
	}
	measure_call(tracee, launch, kind);
	if (on_gpu && launch->ready_ns != UNKNOWN_NS)
		measure_delay(tracee, launch);
	if (launch->timed && call_is(call, SYNC_CLASSES))
		measure_wake(tracee, launch);

	if (tracee->first_launch_ns == END_OF_TIME && !call_waits(call))
		accumulate(&tracee->process.start_up_calls_ns, call->exit_ns - call->enter_ns);
	if (launches) {
		note_launch(tracee, launch);
		gpu->last_signature = signature;
	}
	tracee->settling.quiet_waits += call_waits(call);
	if (call_is(call, HEAVY_CLASSES))
		tracee->last_heavy_exit_ns = call->exit_ns;
	thread->last_api = call->api;
	thread->last_signature = signature;
	thread->last_exit_ns = call->exit_ns;
	tracee->last_exit_ns = MAX(tracee->last_exit_ns, call->exit_ns);
}
