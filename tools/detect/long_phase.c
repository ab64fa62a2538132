#include "long_phase.h"

#include "model/stretches.h"

/* An action has two places for each phase, and then those behind copies. */
#define COPY_PLACES (2 * PHASE_COUNT + 1)

struct long_phase whole_phase(enum phase phase, struct interval during, int64_t usual_ns)
{
	struct long_phase whole = { phase, during, .usual_ns = usual_ns, .is_outlier = true };

	pieces_add(&whole.stalled, during.start, during.end);
	whole.exposed = whole.stalled;
	return whole;
}

static uint64_t step_count(const struct detector *detector)
{
	const struct marks *marks = &detector->order->marks;

	return marks->main_series ? marks->step : detector->loop.step;
}

static struct candidate *add_candidate(struct detector *detector, const struct launch *launch,
				       const struct long_phase *phase, const struct place *place,
				       struct repeats *repeats)
{
	struct interval during = phase->during;
	const struct action *anchor = launch->thinned ? NULL : detector->loop.choice.anchor;
	struct order *order = detector->order;
	const struct context *context = launch_context(order, launch);
	const struct gpu *gpu = launch->gpu ? launch->gpu : order_gpu(order, CUDALAT_NO_DEVICE);
	int64_t wall_offset = order->model->process.wall_offset_ns;
	struct candidate candidate = {
		.phase = phase->phase,
		.during = during,
		.stalled = phase->stalled,
		.exposed = phase->exposed,
		.wall_ns = wall_offset == UNKNOWN_NS ? UNKNOWN_NS : during.start + wall_offset,
		.usual_ns = phase->usual_ns,
		.place = place,
		.repeats = repeats,
		.step_count = step_count(detector),
		.inferred_step = anchor ? loop_step_number(anchor, detector->action) : 0,
		.anchor = anchor,
		.kept = phase->kept,
		.is_usual = !phase->is_outlier,
		.is_marked_idle = phase->is_marked_idle,
		.is_pause = launch->thread->has_waited,
		.number = order->settled_calls,
		.call = *launch->call,
		.gpu = gpu,
		.stream = launch->stream ? launch->stream->number : -1,
		.turn_ns = launch->turn.ns,
		.ready_ns = launch->ready_ns,
		.idle_ns = detector->idle_ns,
		.thread_stream = launch->thread->work_stream,
		.thread_end_ns = launch->thread->work_end_ns,
		.launcher_before = detector->last_launcher,
		.last_action_ns = detector->last_action_ns,
		.timed = launch->timed,
		.launcher = launch->gpu,
		.first_use = launch->first_launch,
		.scheduling = context ? context->scheduling : CUDALAT_SCHEDULING_UNKNOWN,
		.slice_delays = detector->slice_delays[(uint8_t)gpu->device->ordinal].count,
		.affinity = catalog_thread(&order->model->catalog, launch->call->tid)->affinity,
		.step = marks_label(&order->marks, launch->call->tid),
	};

	if (phase->baseline && phase->is_outlier) {
		candidate.before = baseline_fit(phase->baseline);
		candidate.first_use |= !phase->baseline->count && !detector->has_evicted;
		candidate.after = follow_up_new(phase->baseline);
	}
	if (launch->work)
		candidate.work = *launch->work;
	if (launch->on_gpu)
		candidate.stream = candidate.work.stream;
	g_array_append_val(detector->found, candidate);
	return &g_array_index(detector->found, struct candidate, detector->found->len - 1);
}

/* Waits for a CPU vary as widely as those for requests, but the job did not choose them. */
static int64_t pause_of(const struct detector *detector, const struct launch *launch,
			const struct long_phase *phase, int64_t idle_ns)
{
	return idle_ns - evidence_wanting_ns(&detector->order->model->evidence, launch->call->tid,
					     phase->during);
}

static struct place *place_of(struct detector *detector, const struct launch *launch,
			      const struct long_phase *phase, int64_t idle_ns)
{
	uint64_t id = hash_pair(action_id(launch), (phase->phase << 1 | phase->is_marked_idle) + 1);
	struct place *place = places_get(&detector->places, id);

	if (phase->phase == PHASE_GAP && !phase->is_marked_idle) {
		if (!phase->kept)
			place_note_wake(place, idle_ns, phase->during.end);
		if (launch->thread->has_waited)
			place_note_pause(place, pause_of(detector, launch, phase, idle_ns),
					 weight_of_stall(phase->kept),
					 detector->action ? detector->action->count : 0);
	}
	return place;
}

/* The library knows a stall by its launch, or by the time in which the GPU or a stream was idle. */
static const struct kept_stall *find_kept(struct detector *detector, const struct launch *launch,
					  const struct long_phase *phase)
{
	const struct pieces *exposed = phase->exposed.count ? &phase->exposed : &phase->stalled;
	const unsigned idle = 1 << CUDALAT_STALL_IDLE, run = 1 << CUDALAT_STALL_RUN;
	const unsigned wait = 1 << CUDALAT_STALL_WAIT | 1 << CUDALAT_STALL_SHARED_WAIT;
	struct stall_query query = {
		.correlation = launch->call->correlation,
		.device = launch->gpu ? (uint8_t)launch->gpu->device->ordinal : CUDALAT_NO_DEVICE,
		.by_launch = phase->phase == PHASE_RUN ? run : wait,
		.by_time = idle,
	};

	if (!launch->launches)
		query.by_time = idle | wait;
	else if (launch->timed && !phase->was_idle)
		query.by_time = 0;
	for (size_t i = 0; i < exposed->count; i++)
		if (length(exposed->items[i]) > length(query.during))
			query.during = exposed->items[i];
	return length(query.during) ? thinned_find(&detector->order->model->thinned, query) : NULL;
}

struct candidate *report_phase(struct detector *detector, const struct launch *launch,
			       struct long_phase *phase, const struct pieces *idle)
{
	int64_t threshold_ns = detector->threshold_ns;
	struct charge charge = idle_charge(&detector->idle, launch, idle,
					   phase->is_marked_idle ? 0 : threshold_ns);
	int64_t ns = charge.in_window_ns;
	struct interval window = detector->order->window;
	struct repeats *repeats = NULL;

	phase->was_idle = charge.ns > 0;
	if (detector->action && !launch->thinned)
		loop_note_slow(&detector->loop, detector->action, launch->call);
	if (launch->thinned && !(phase->kept = find_kept(detector, launch, phase)))
		return NULL;

	/* A place learns from gaps outside the window too, which may be too short for a pattern. */
	struct place *place = charge.ns ? place_of(detector, launch, phase, charge.ns) : NULL;

	if (ns) {
		struct gap gap = { ns, launch->call->exit_ns, step_count(detector),
				   phase->kept ? phase->kept->weight : 0,
				   phase->phase == PHASE_GAP &&
					   has_early_sample(detector->order->model,
							    phase->during) };

		if (phase->is_outlier && phase->usual_ns > threshold_ns &&
		    ns > 2 * phase->usual_ns && place_count_usual(place, gap, phase->usual_ns))
			gap.ns = ns -= phase->usual_ns;
		repeats = place_count(place, gap, phase->is_outlier);
	}
	if (ns ? !repeats : !phase->is_outlier || !overlap(phase->during, window.start, window.end))
		return NULL;

	struct candidate *candidate =
		add_candidate(detector, launch, phase, ns ? place : NULL, repeats);

	candidate->charged_ns = ns;
	return candidate;
}

void report_wait_for_copy(struct detector *detector, const struct launch *launch,
			  const struct lateness *found)
{
	struct interval window = detector->order->window;
	struct interval wait = { MAX(found->during.start, window.start),
				 MIN(found->during.end, window.end) };

	if (length(wait) <= 0 || launch->thinned)
		return;

	struct long_phase phase = whole_phase(PHASE_WAIT, wait, 0);
	struct place *place = places_get(
		&detector->places, hash_pair(action_id(launch), COPY_PLACES + found->hold.to_host));
	struct gap gap = { length(wait), launch->call->exit_ns, .step = step_count(detector) };
	struct repeats *repeats = place_count(place, gap, false);

	phase.is_outlier = false;
	if (repeats)
		add_candidate(detector, launch, &phase, place, repeats)->hold = found->hold;
}
