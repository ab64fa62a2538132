#include "parts.h"

#include <stdlib.h>

/*
 * What follows a stall can change its role: a loop may begin, or such pauses become common. So the
 * latest verdicts stay open to revision, up to this many and for this long.
 */
#define MAX_REVISABLE 8192
#define REVISION_NS (3600 * SECOND)
/* In a storm of candidates, the oldest are judged without waiting for all their evidence. */
#define MAX_BACKLOG (MAX_REVISABLE + 16384)

static void free_process(void *pointer)
{
	step_series_free(((struct process_summary *)pointer)->replayed);
	g_free(pointer);
}

void summary_init(struct summary *summary, size_t timelines)
{
	summary->processes = g_ptr_array_new_with_free_func(free_process);
	accounts_init(&summary->accounts, timelines);
	accounts_init(&summary->early, 0);
	summary->accounts.is_live = summary->accounts.omits_suspects = summary->on_stall;
	summary->early.omits_suspects = !summary->lists_suspects;
}

void summary_clear(struct summary *summary)
{
	g_ptr_array_unref(summary->processes);
	accounts_clear(&summary->accounts);
	accounts_clear(&summary->early);
}

void summary_add_process(struct summary *summary, struct detector *detector)
{
	struct process_summary *process = g_new0(struct process_summary, 1);

	process->detector = detector;
	g_ptr_array_add(summary->processes, process);
}

/* A final verdict makes do with the finder's latest choice, since choosing takes a sort. */
static void update_steady(struct process_summary *process, bool chooses_anew)
{
	const struct loop_finder *finder = &process->detector->loop;

	if (!chooses_anew && process->steady_as_of == finder->count + 1)
		return;

	struct loop_choice choice = chooses_anew ? loop_choose(finder) : finder->choice;

	g_clear_pointer(&process->replayed, step_series_free);
	if (loop_needs_replay(finder, choice.anchor))
		process->replayed = loop_replay(finder, choice.anchor);
	process->anchor = choice.anchor;
	process->inferred_steps = process->replayed ? process->replayed : finder->steps;
	process->steady = find_steady(process->detector, choice, process->inferred_steps);
	process->steady_as_of = chooses_anew ? 0 : finder->count + 1;
}

static void judge_slice(const struct summary *summary, struct stall_context *context,
			struct accounts *accounts, struct series *series, bool *is_announced)
{
	const struct process_summary *process = summary->processes->pdata[context->process->index];
	struct outlier *outlier = accounts_enter(accounts, context, &process->steady, series);

	if (!outlier)
		return;
	if (summary->on_stall && outlier->role == ROLE_STALL && !*is_announced) {
		*is_announced = true;
		summary->on_stall(outlier, summary->model->names.texts, summary->context);
	}
	outlier->provisional = accounts->is_provisional;
}

static void judge(const struct summary *summary, size_t index, struct accounts *accounts,
		  struct series *series)
{
	struct stall_context whole = backlog_peek(summary->backlog, index);
	struct backlog_entry *entry = backlog_entry(summary->backlog, index);
	bool was_announced = entry->is_announced;

	whole.stall.is_usual = whole.stall.is_usual || !revise_usual(&whole);
	if (!whole.slices)
		judge_slice(summary, &whole, accounts, series, &entry->is_announced);
	for (size_t i = 0; whole.slices && i < whole.slices->len; i++) {
		struct repeats repeats;
		struct stall_context slice = slice_at(&whole, i, &repeats);
		bool is_announced = was_announced;

		judge_slice(summary, &slice, accounts, series, &is_announced);
		entry->is_announced |= is_announced;
	}
	backlog_release(summary->backlog, index, &whole);
}

/* The other accounts keep only the worst outliers, and so cannot announce every stall. */
static void give_first_verdict(struct summary *summary, size_t index)
{
	struct backlog_entry *entry = backlog_entry(summary->backlog, index);

	if (!summary->on_stall || entry->had_first_verdict)
		return;
	entry->had_first_verdict = true;
	if (entry->context->stall.is_usual)
		return;
	update_steady(summary->processes->pdata[entry->context->process->index], false);
	judge(summary, index, &summary->early, NULL);
	g_ptr_array_set_size(summary->early.kept, 0);
	g_hash_table_remove_all(summary->early.sums);
}

static bool is_due(const struct backlog_entry *entry, int64_t due_ns)
{
	return entry->end_ns <= due_ns || entry->context->model->pending.settled_ns == END_OF_TIME;
}

void summary_announce(struct summary *summary, int64_t due_ns)
{
	for (size_t i = 0; i < summary->backlog->entries->len; i++)
		if (is_due(backlog_entry(summary->backlog, i), due_ns))
			give_first_verdict(summary, i);
}

void summary_advance(struct summary *summary, int64_t job_ns)
{
	struct backlog *backlog = summary->backlog;
	size_t count = backlog_count_before(backlog, job_ns - REVISION_NS);

	if (backlog->entries->len > MAX_REVISABLE)
		count = MAX(count + MAX_REVISABLE,
			    backlog_count_before(backlog, job_ns - EVIDENCE_DELAY_NS)) -
			MAX_REVISABLE;
	count = MAX(count + MAX_BACKLOG, backlog->entries->len) - MAX_BACKLOG;
	for (size_t i = 0; i < count; i++) {
		size_t process = backlog_entry(backlog, i)->context->process->index;

		give_first_verdict(summary, i);
		update_steady(summary->processes->pdata[process], false);
		judge(summary, i, &summary->accounts, summary->series);
	}
	backlog_drop_first(backlog, count);
}

int64_t summary_trace_time(const struct summary *summary)
{
	const struct job_model *job = summary->model;
	int64_t furthest_ns = 0;

	for (size_t i = 0; i < job->models->len; i++) {
		const struct model *model = job->models->pdata[i];
		int64_t ns = model->pending.settled_ns;

		if (ns == END_OF_TIME)
			ns = model->process.last_ns;
		furthest_ns = MAX(furthest_ns, job_time(&model->process, ns));
	}
	return furthest_ns;
}

static void judge_backlog(const struct summary *summary, struct accounts *accounts,
			  struct series *series, int64_t due_ns, bool is_final)
{
	accounts->is_provisional = !is_final;
	for (size_t i = 0; i < summary->backlog->entries->len; i++)
		if (is_due(backlog_entry(summary->backlog, i), due_ns))
			judge(summary, i, accounts, series);
}

/* Ids, groups and processes differ from one snapshot to the next, so each has shallow copies. */
static void list_outliers(struct analysis *analysis, struct accounts *accounts)
{
	accounts_rank(accounts);
	analysis->originals = g_ptr_array_ref(accounts->kept);
	analysis->outlier_count = accounts->kept->len;
	analysis->outliers = g_new(struct outlier *, analysis->outlier_count);
	for (size_t i = 0; i < analysis->outlier_count; i++) {
		struct outlier *outlier = g_memdup2(accounts->kept->pdata[i], sizeof(*outlier));

		outlier->id = i + 1;
		outlier->process = analysis->processes[outlier->process->index];
		/* One of another part of the job is left to the merge. */
		if (outlier->culprit_process &&
		    outlier->culprit_process->index < analysis->process_count)
			outlier->culprit_process =
				analysis->processes[outlier->culprit_process->index];
		outlier->timeline =
			i < accounts->most_timelines ? timeline_ref(outlier->timeline) : NULL;
		analysis->outliers[i] = outlier;
	}
}

static int compare_causes(const void *a, const void *b)
{
	const struct cause_summary *left = a, *right = b;

	if (left->lost_ns != right->lost_ns)
		return COMPARE(right->lost_ns, left->lost_ns);
	if (left->count != right->count)
		return COMPARE(right->count, left->count);
	return COMPARE(left->cause, right->cause);
}

void causes_summarize(struct analysis *analysis, struct accounts *accounts)
{
	for (int cause = 0; cause < CAUSE_COUNT; cause++) {
		accounts->causes[cause].cause = cause;
		if (accounts->causes[cause].count)
			analysis->causes[analysis->cause_count++] = accounts->causes[cause];
	}
	qsort(analysis->causes, analysis->cause_count, sizeof(*analysis->causes), compare_causes);
	for (int role = 0; role < ROLE_COUNT; role++) {
		struct role_summary *summary = &analysis->roles[role];
		const int64_t *excess = accounts->role_cause_excess[role];

		summary->count = accounts->role_counts[role];
		analysis->outliers_found += summary->count;
		summary->excess_ns = accounts->role_excess[role].total;
		summary->cause = CAUSE_UNEXPLAINED;
		for (int cause = 0; cause < CAUSE_COUNT; cause++)
			if (excess[cause] > excess[summary->cause])
				summary->cause = cause;
	}
}

struct analysis *summary_snapshot(struct summary *summary, bool is_final)
{
	struct analysis *analysis = g_new0(struct analysis, 1);
	struct accounts accounts = accounts_copy(&summary->accounts);
	int64_t due_ns = summary_trace_time(summary) - VERDICT_DELAY_NS;

	analysis->threshold_ns = summary->threshold_ns;
	analysis->texts = g_hash_table_ref(summary->model->names.texts);
	analysis->own_texts = g_string_chunk_new(4096);
	analysis->sums = accounts.rank_stalls ? g_new0(struct part_sums, 1) : NULL;
	analysis->series = *summary->series;
	for (size_t i = 0; i < summary->processes->len; i++) {
		struct process_summary *process = summary->processes->pdata[i];

		update_steady(process, true);
		analysis->has_window |= process->detector->order->has_window;
	}
	judge_backlog(summary, &accounts, &analysis->series, due_ns, is_final);

	analysis->lost_ns = accounts.lost.total;
	analysis->lost_idle_ns = accounts.lost_idle_ns;
	analysis->waiting_ns = accounts.waiting_ns;
	analysis->legacy_wait_ns = summary->order->legacy_wait.total;
	analysis->legacy_waits = summary->order->legacy_waits;
	processes_summarize(analysis, summary, &accounts);
	/* The stalls that kept ones stand for may have overlapped, which nothing shows. */
	if (accounts.estimated_ns) {
		analysis->lost_ns = MIN(analysis->lost_ns, analysis->wall_ns);
		analysis->lost_idle_ns = MIN(analysis->lost_idle_ns, analysis->lost_ns);
	}
	lists_summarize(analysis, summary);
	causes_summarize(analysis, &accounts);
	list_outliers(analysis, &accounts);
	steps_summarize(analysis, summary, &accounts);
	ledger_close(analysis, summary, &accounts);
	if (summary->on_stall)
		statuses_summarize(analysis, summary, &accounts, due_ns);
	if (analysis->sums) {
		analysis->sums->accounts = accounts;
		analysis->sums->legacy_wait = coverage_copy(&summary->order->legacy_wait);
	} else {
		accounts_clear(&accounts);
		analysis_conclude(analysis, summary->collectives);
	}
	return analysis;
}

void analysis_conclude(struct analysis *analysis, const struct collectives *collectives)
{
	silence_choose(analysis);
	groups_form(analysis);
	analysis->stragglers = stragglers_find(collectives, analysis->processes, analysis->outliers,
					       analysis->outlier_count, analysis->threshold_ns);
	analysis->warnings = warnings_find(analysis);
	analysis->tracing_cost = tracing_cost_find(analysis);
}
