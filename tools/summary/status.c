/* Divides the job's closed ledger among its GPUs, so that the parts agree with a report. */
#include "parts.h"

void shares_add(GArray **shares, struct gpu_share share)
{
	if (!*shares)
		*shares = g_array_new(FALSE, FALSE, sizeof(share));
	for (size_t i = 0; i < (*shares)->len; i++) {
		struct gpu_share *known = &g_array_index(*shares, struct gpu_share, i);

		if (known->process == share.process && known->ordinal == share.ordinal) {
			accumulate(&known->ns, share.ns);
			return;
		}
	}
	g_array_append_val(*shares, share);
}

void shares_merge(GArray **shares, const GArray *more)
{
	for (size_t i = 0; more && i < more->len; i++)
		shares_add(shares, g_array_index(more, struct gpu_share, i));
}

void status_clear(struct process_status *status)
{
	g_array_unref(status->gpus);
	histogram_clear(&status->queues);
	histogram_clear(&status->steps);
}

static struct gpu_status *gpu_at(const struct process_status *status, size_t index)
{
	return &g_array_index(status->gpus, struct gpu_status, index);
}

/* What is on no known GPU goes to the first. NULL if the process has launched nothing. */
static struct gpu_status *find_gpu(const struct process_status *status, int ordinal)
{
	for (size_t i = 0; i < status->gpus->len; i++)
		if (gpu_at(status, i)->ordinal == ordinal)
			return gpu_at(status, i);
	return status->gpus->len ? gpu_at(status, 0) : NULL;
}

static void add_span(struct gpu_status *gpu, int64_t ns)
{
	gpu->ledger.span_ns += ns;
	gpu->ledger.ns[ACCOUNT_UNKNOWN] += ns;
}

/* With its span up to `end_ns`, of which all but the busy time is still unknown. */
static void add_gpu(struct process_status *status, int ordinal, const struct gpu_time *time,
		    int64_t end_ns)
{
	if (!time || !time->span.end)
		return;
	if (ordinal >= 0 || !status->gpus->len)
		g_array_append_vals(status->gpus, &(struct gpu_status){ .ordinal = ordinal }, 1);

	struct gpu_status *gpu = find_gpu(status, ordinal);

	add_span(gpu, MAX(time->span.end, end_ns) - time->span.start);
	gpu->ledger.ns[ACCOUNT_BUSY] += time->busy->total;
	gpu->ledger.ns[ACCOUNT_UNKNOWN] -= time->busy->total;
}

static bool counts_silence(const struct process_status *status)
{
	return status->has_ended || (status->silence && status->silence->kind == ACCOUNT_WAITING);
}

static void describe(struct process_status *status, const struct process *process,
		     const struct process_summary *summary, const struct accounts *accounts)
{
	const struct detector *detector = summary->detector;
	const struct order *order = detector->order;
	const struct step_series *steps = steps_of_loop(summary, accounts);
	int64_t end_ns = silence_end(detector, process);

	status->has_ended = order->model->pending.settled_ns == END_OF_TIME;
	status->heard_ns = MAX(end_ns, process->last_ns);
	status->worked_ns = MAX(order->progress.end_ns, order->last_launch_ns);
	status->silent_ns = status->worked_ns ? MAX(end_ns - status->worked_ns, 0) : 0;
	histogram_merge(&status->queues, &order->model->queues);
	if (steps)
		histogram_merge(&status->steps, &steps->duration);
	if (!counts_silence(status))
		end_ns = 0;
	status->gpus = g_array_new(FALSE, FALSE, sizeof(struct gpu_status));
	for (int i = 0; i <= CUDALAT_NO_DEVICE; i++)
		add_gpu(status, i == CUDALAT_NO_DEVICE ? -1 : i, detector->idle.gpus[i], end_ns);
	add_gpu(status, -1, &detector->idle.untimed, order->progress.operations ? 0 : end_ns);
}

/* Takes the part of `*whole` that `weight` is of `*weights`. The parts add up exactly. */
static int64_t take_part(int64_t *whole, int64_t *weights, int64_t weight)
{
	int64_t part = *weights > 0 ? scale_by(*whole, weight, *weights) : 0;

	*whole -= part;
	*weights -= weight;
	return part;
}

static void enter(struct gpu_status *gpu, const struct finding *finding, int64_t ns)
{
	if (!gpu)
		return;
	gpu->ledger.ns[ACCOUNT_UNKNOWN] -= ns;
	gpu->ledger.ns[finding->kind] += ns;
	gpu->cause_ns[finding->kind][finding->cause] += ns;
}

static int64_t unknown_on(const struct gpu_status *gpu)
{
	return MAX(gpu->ledger.ns[ACCOUNT_UNKNOWN], 0);
}

/* What is known only of a whole process goes to its GPUs by the time that they have left. */
static void enter_on_all(struct process_status *status, const struct finding *finding, int64_t ns)
{
	int64_t weights = 0;

	for (size_t i = 0; i < status->gpus->len; i++)
		accumulate(&weights, unknown_on(gpu_at(status, i)));
	for (size_t i = 0; i < status->gpus->len; i++)
		enter(gpu_at(status, i), finding,
		      take_part(&ns, &weights, unknown_on(gpu_at(status, i))));
}

/* `whole_processes` picks the shares of ALL_GPUS, or else the others. */
static void divide(struct analysis *analysis, const struct finding *finding, bool whole_processes)
{
	int64_t left_ns = finding->idle_ns, weights = 0;

	for (size_t i = 0; finding->shares && i < finding->shares->len; i++)
		accumulate(&weights, g_array_index(finding->shares, struct gpu_share, i).ns);
	for (size_t i = 0; finding->shares && i < finding->shares->len; i++) {
		struct gpu_share share = g_array_index(finding->shares, struct gpu_share, i);
		struct process_status *status = &analysis->statuses[share.process];
		int64_t ns = take_part(&left_ns, &weights, share.ns);

		if (whole_processes && share.ordinal == ALL_GPUS)
			enter_on_all(status, finding, ns);
		else if (!whole_processes && share.ordinal != ALL_GPUS)
			enter(find_gpu(status, share.ordinal), finding, ns);
	}
}

static void leave_out_unjudged(struct analysis *analysis, const struct backlog *backlog,
			       int64_t due_ns)
{
	for (size_t i = backlog_count_before(backlog, due_ns + 1); i < backlog->entries->len; i++) {
		const struct stall_context *context = backlog_entry(backlog, i)->context;
		const struct candidate *stall = &context->stall;
		const struct process_status *status = &analysis->statuses[context->process->index];
		struct gpu_status *gpu = find_gpu(status, stall->gpu->device->ordinal);

		if (gpu && stall->place && !status->has_ended)
			add_span(gpu,
				 -MIN(stall->charged_ns + stall->repeats->ns, unknown_on(gpu)));
	}
}

static void count_stalls(struct analysis *analysis, const struct accounts *accounts)
{
	for (size_t i = 0; i < accounts->gpus->len; i++) {
		const struct gpu_account *account =
			&g_array_index(accounts->gpus, struct gpu_account, i);
		struct gpu_status *gpu =
			find_gpu(&analysis->statuses[account->process], account->ordinal);

		for (int cause = 0; gpu && cause < CAUSE_COUNT; cause++)
			gpu->stalls[cause] += account->stalls[cause];
	}
}

void statuses_summarize(struct analysis *analysis, const struct summary *summary,
			const struct accounts *accounts, int64_t due_ns)
{
	const struct finding *findings = analysis->findings;

	analysis->statuses = g_new0(struct process_status, analysis->process_count);
	for (size_t i = 0; i < analysis->finding_count; i++)
		if (findings[i].is_silence)
			analysis->statuses[findings[i].process->index].silence = &findings[i];
	for (size_t i = 0; i < analysis->process_count; i++)
		describe(&analysis->statuses[i], analysis->processes[i],
			 summary->processes->pdata[i], accounts);
	for (size_t i = 0; i < analysis->finding_count; i++)
		divide(analysis, &findings[i], false);
	leave_out_unjudged(analysis, summary->backlog, due_ns);
	for (size_t i = 0; i < analysis->process_count; i++) {
		struct process_status *status = &analysis->statuses[i];

		if (status->silence && counts_silence(status))
			enter_on_all(status, status->silence, status->silence->idle_ns);
	}
	for (size_t i = 0; i < analysis->finding_count; i++)
		divide(analysis, &findings[i], true);
	count_stalls(analysis, accounts);
}
