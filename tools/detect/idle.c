#include "idle.h"

/* A wake, a gap, a call and a delay lie between two operations. */
#define PHASES_IN_A_GAP 4

void idle_init(struct idle *idle, struct order *order, int64_t threshold_ns)
{
	idle->order = order;
	idle->threshold_ns = threshold_ns;
	idle->untimed.busy = &idle->untimed.busy_in_window;
}

void idle_clear(struct idle *idle)
{
	for (size_t i = 0; i < G_N_ELEMENTS(idle->gpus); i++) {
		if (!idle->gpus[i])
			continue;
		coverage_clear(&idle->gpus[i]->charged);
		coverage_clear(&idle->gpus[i]->busy_in_window);
		g_free(idle->gpus[i]);
	}
	coverage_clear(&idle->untimed.charged);
}

const struct gpu_time *idle_gpu_time(const struct idle *idle, const struct gpu *gpu, bool timed)
{
	if (!timed)
		return &idle->untimed;
	return gpu ? idle->gpus[(uint8_t)gpu->device->ordinal] : NULL;
}

static struct interval in_window(const struct idle *idle, int64_t start_ns, int64_t end_ns)
{
	start_ns = MAX(start_ns, idle->order->window.start);
	return (struct interval){ start_ns, MAX(MIN(end_ns, idle->order->window.end), start_ns) };
}

static int64_t uncharged(const struct gpu_time *time, struct interval interval)
{
	if (time->charged_until_ns <= interval.start)
		return length(interval);
	return length(interval) - coverage_within(&time->charged, interval);
}

struct charge idle_charge(struct idle *idle, const struct launch *launch,
			  const struct pieces *pieces, int64_t least_ns)
{
	struct gpu_time *time = (struct gpu_time *)idle_gpu_time(idle, launch->gpu, launch->timed);
	int64_t since_ns = idle->synchronized_ns;
	struct charge charge = { 0 };

	if (launch->timed)
		since_ns = time && launch->gpu->drained_ns ? launch->gpu->active.end : 0;
	if (!since_ns)
		return charge;
	for (size_t i = 0; i < pieces->count; i++) {
		struct interval piece = { MAX(pieces->items[i].start, since_ns),
					  MAX(pieces->items[i].end, since_ns) };

		charge.ns += uncharged(time, piece);
		charge.in_window_ns += uncharged(time, in_window(idle, piece.start, piece.end));
	}
	if (charge.ns <= least_ns)
		return (struct charge){ 0 };
	for (size_t i = 0; i < pieces->count; i++) {
		coverage_add(&time->charged, MAX(pieces->items[i].start, since_ns),
			     pieces->items[i].end);
		time->charged_until_ns = MAX(time->charged_until_ns, pieces->items[i].end);
	}
	return charge;
}

static void spread(const struct idle *idle, struct usage *usage, struct interval during,
		   struct usage_point amounts)
{
	const struct process *process = &idle->order->model->process;

	usage_spread(
		usage,
		(struct interval){ job_time(process, during.start), job_time(process, during.end) },
		amounts);
}

static void note_unknown(struct idle *idle, struct interval during, int64_t ns)
{
	if (!idle->is_in_excerpt)
		spread(idle, &idle->usage, during, (struct usage_point){ .unknown_ns = ns });
}

static void spread_lump(const struct idle *idle, const struct gpu_time *time, struct usage *usage)
{
	struct interval during = in_window(idle, time->lump_start_ns, time->span.end);

	/* Work of another stream may have filled an earlier gap. */
	if (!length(during))
		during = in_window(idle, time->span.start, time->span.end);
	spread(idle, usage, during,
	       (struct usage_point){ .busy_ns = time->busy->total - time->lumped_ns });
}

static void begin_lump(struct idle *idle, struct gpu_time *time, int64_t ns)
{
	spread_lump(idle, time, &idle->usage);
	time->lumped_ns = time->busy->total;
	time->lump_start_ns = ns;
	time->lump_due_ns = ns + idle->usage.step_ns / 4;
}

struct interval idle_finish_usage(const struct idle *idle, const struct gpu_time *time,
				  struct usage *usage)
{
	struct interval span = in_window(idle, time->span.start, time->span.end);

	spread_lump(idle, time, usage);
	spread(idle, usage, span, (struct usage_point){ .span_ns = length(span) });
	return span;
}

static struct gpu_time *add_gpu(struct idle *idle, uint8_t device, int64_t start_ns)
{
	struct gpu_time *time = idle->gpus[device] = g_new0(struct gpu_time, 1);

	time->span = (struct interval){ start_ns, start_ns };
	time->busy = idle->order->has_window ? &time->busy_in_window
					     : &order_gpu(idle->order, device)->busy;
	return time;
}

/* Until when work that left no record may have run. */
static int64_t unseen_until(const struct idle *idle, const struct launch *launch,
			    const struct gpu_time *time, const struct work *work)
{
	int64_t drained_ns = idle->order->gpus[work->device]->drained_ns;

	if (!drained_ns || has_unknown_work(idle->order, launch))
		return work->start_ns;
	return drained_ns > time->host_function_end_ns ? MIN(drained_ns, work->start_ns) : 0;
}

/* Returns the idle time before the work, if that was a short gap. */
static int64_t count_gap(struct idle *idle, const struct launch *launch, struct gpu_time *time,
			 const struct work *work)
{
	int64_t known_ns = MAX(time->span.end, unseen_until(idle, launch, time, work));
	struct interval gap = in_window(idle, known_ns, work->start_ns);
	int64_t ns = uncharged(time, gap);
	/* Within a graph, or before work whose call was not seen, no phase is measured. */
	bool has_phases = work == launch->work && launch->measurable;

	if (known_ns > time->span.end) {
		struct interval unseen = in_window(idle, time->span.end, known_ns);

		note_unknown(idle, unseen, uncharged(time, unseen));
	}
	if ((has_phases ? ns / PHASES_IN_A_GAP : ns) <= idle->threshold_ns)
		return ns;
	note_unknown(idle, gap, ns);
	return 0;
}

static int64_t count_work(struct idle *idle, const struct launch *launch, const struct work *work)
{
	struct gpu_time *time = idle->gpus[work->device];
	int64_t end_ns = lacks_nodes(idle->order, launch) ? launch->work_end_ns : work->end_ns;
	int64_t short_ns = 0;

	if (!time)
		time = add_gpu(idle, work->device, work->start_ns);
	if (work->start_ns > time->span.end)
		short_ns = count_gap(idle, launch, time, work);
	if (work == launch->work && work->start_ns >= time->lump_due_ns &&
	    work->start_ns >= time->span.end)
		begin_lump(idle, time, work->start_ns);
	time->span.start = MIN(time->span.start, work->start_ns);
	time->span.end = MAX(time->span.end, end_ns);
	if (idle->order->has_window && !launch->thinned) {
		struct interval busy = in_window(idle, work->start_ns, end_ns);

		coverage_add(&time->busy_in_window, busy.start, busy.end);
	}
	return short_ns;
}

static int64_t count_untimed(struct idle *idle, const struct launch *launch)
{
	const struct call *call = launch->call;
	struct gpu_time *time = &idle->untimed;
	int64_t known_ns = time->span.end, short_ns = 0;

	if (!launch->launches && (!call_waits(call) || !time->span.end || idle->synchronized_ns))
		return 0;
	if (!time->span.end)
		known_ns = time->span.start = call->enter_ns;
	if (idle->synchronized_ns) {
		known_ns = MAX(known_ns, call_waits(call) ? call->enter_ns : call->exit_ns);
		short_ns = uncharged(time, in_window(idle, idle->synchronized_ns, known_ns));
	}

	struct interval unknown = in_window(idle, known_ns, call->exit_ns);

	note_unknown(idle, unknown, length(unknown));
	time->span.end = MAX(time->span.end, call->exit_ns);
	idle->synchronized_ns = call_waits(call) ? time->span.end : 0;
	return short_ns;
}

/* Its work has no record, or none yet. */
static void count_unseen(struct idle *idle, const struct launch *launch)
{
	struct gpu_time *time = (struct gpu_time *)idle_gpu_time(idle, launch->gpu, true);

	if (!time || launch->call->exit_ns <= time->span.end)
		return;

	struct interval unknown = in_window(idle, time->span.end, launch->call->exit_ns);

	note_unknown(idle, unknown, uncharged(time, unknown));
	time->span.end = launch->call->exit_ns;
}

int64_t idle_count_any(struct idle *idle, const struct launch *launch)
{
	const struct entry *entry = launch->entry;
	int64_t short_ns = 0;

	for (uint32_t i = 0; i < entry->work_count; i++) {
		const struct work *work = &entry_work(entry)[i];
		const struct gpu_time *time;

		if (!work_is_timed(work))
			continue;
		if (work_is_on_gpu(work))
			accumulate(&short_ns, count_work(idle, launch, work));
		else if ((time = idle_gpu_time(idle, launch->gpu, true)))
			((struct gpu_time *)time)->host_function_end_ns = work->end_ns;
	}
	if (launch->work)
		idle->synchronized_ns = 0;
	else if (launch->measurable && !launch->timed && !idle->order->progress.operations)
		short_ns = count_untimed(idle, launch);
	else if (launch->launches && (!launch->timed || has_unknown_work(idle->order, launch)))
		count_unseen(idle, launch);
	accumulate(&idle->short_gaps.ns, short_ns);
	idle->short_gaps.count += short_ns > 0;
	return short_ns;
}

static void pass_usage(struct idle *idle, const struct cudalat_usage *usage)
{
	struct order *order = idle->order;
	struct interval during = in_window(idle, usage->start_ns, usage->end_ns);
	double share = (double)length(during) / (double)MAX(usage->end_ns - usage->start_ns, 1);
	int64_t busy_ns = (int64_t)((double)usage->busy_ns * share);
	struct gpu_time *time = idle->gpus[usage->device];

	order->passed.launches += (uint64_t)((double)usage->launches * share);
	order->passed.ns =
		length(in_window(idle, order->model->thinned.during.start, usage->end_ns));
	if (usage->device != CUDALAT_NO_DEVICE || !order->progress.operations) {
		accumulate(&idle->short_gaps.ns, (int64_t)((double)usage->short_gaps_ns * share));
		idle->short_gaps.count += (uint64_t)((double)usage->short_gaps * share);
	}
	if (usage->device == CUDALAT_NO_DEVICE) {
		spread(idle, &idle->usage, during,
		       (struct usage_point){ .unknown_ns = length(during) });
		return;
	}
	if (!time)
		time = add_gpu(idle, usage->device, usage->start_ns);
	if (!time->busy->total)
		time->span.start = MIN(time->span.start, usage->start_ns);
	accumulate(&order_gpu(order, usage->device)->busy.total, usage->busy_ns);
	accumulate(&time->busy_in_window.total, busy_ns);
	accumulate(&time->lumped_ns, order->has_window ? busy_ns : usage->busy_ns);
	spread(idle, &idle->usage, during, (struct usage_point){ .busy_ns = busy_ns });
}

void idle_pass_thinned(struct idle *idle, const struct launch *launch)
{
	const GArray *usages = idle->order->model->thinned.usages;

	for (; idle->passed_usages < usages->len; idle->passed_usages++) {
		const struct cudalat_usage *usage =
			&g_array_index(usages, struct cudalat_usage, idle->passed_usages);

		if (usage->end_ns > launch_time(launch) + 1)
			break;
		pass_usage(idle, usage);
	}
}

/*
 * In a thinned stretch, the library's sums already count the short gaps, except for those inside a
 * stall. So this adds a launch's short gaps only if it ends a kept stall, scaled by that one's
 * weight.
 */
void idle_count_excerpt(struct idle *idle, const struct launch *launch)
{
	const struct short_gaps before = idle->short_gaps;
	int64_t end_ns = launch_time(launch), ns;
	const struct kept_stall *stall =
		thinned_find(&idle->order->model->thinned,
			     (struct stall_query){ { end_ns - 1, end_ns },
						   .device = launch->work ? launch->work->device
									  : CUDALAT_NO_DEVICE,
						   .by_time = 1 << CUDALAT_STALL_IDLE });

	idle->is_in_excerpt = true;
	ns = idle_count_any(idle, launch);
	idle->is_in_excerpt = false;
	idle->short_gaps = before;
	if (!ns || !stall || stall->during.end != end_ns)
		return;
	ns = MIN(ns, length(stall->during));
	accumulate(&idle->short_gaps.ns, ns + rest_of(stall, ns));
	idle->short_gaps.count += stall->weight;
}
