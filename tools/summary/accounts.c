#include "accounts.h"

#include "ranks/waits.h"

/* So many timelines beyond those wanted are dropped together, since that takes a sort. */
#define SPARE_TIMELINES 2048
/* A live view hands each stall on, and its snapshots are frequent. */
#define MAX_LIVE_OUTLIERS 256
/* Far more than there are slow steps to explain. */
#define MAX_USUAL_GAPS 256

void accounts_init(struct accounts *accounts, size_t most_timelines)
{
	accounts->gpus = g_array_new(FALSE, FALSE, sizeof(struct gpu_account));
	accounts->last_stalls = g_array_new(FALSE, TRUE, sizeof(struct past_stall));
	accounts->usual_gaps = g_array_new(FALSE, FALSE, sizeof(struct usual_gap));
	accounts->kept = g_ptr_array_new_with_free_func((GDestroyNotify)outlier_unref);
	accounts->sums = sums_new();
	accounts->most_timelines = most_timelines;
}

static void each_coverage(struct accounts *accounts, void (*visit)(struct coverage *coverage))
{
	visit(&accounts->lost);
	visit(&accounts->waiting);
	for (int role = 0; role < ROLE_COUNT; role++)
		visit(&accounts->role_excess[role]);
	for (size_t i = 0; i < accounts->gpus->len; i++)
		visit(&g_array_index(accounts->gpus, struct gpu_account, i).lost);
}

static void keep_all(struct coverage *coverage)
{
	coverage->keeps_all = true;
}

void accounts_keep_all(struct accounts *accounts)
{
	each_coverage(accounts, keep_all);
	accounts->rank_stalls = g_array_new(FALSE, FALSE, sizeof(struct rank_stall));
}

void accounts_clear(struct accounts *accounts)
{
	each_coverage(accounts, coverage_clear);
	g_array_unref(accounts->gpus);
	g_array_unref(accounts->last_stalls);
	g_array_unref(accounts->usual_gaps);
	g_clear_pointer(&accounts->rank_stalls, g_array_unref);
	g_ptr_array_unref(accounts->kept);
	g_hash_table_unref(accounts->sums);
}

static void replace_with_copy(struct coverage *coverage)
{
	*coverage = coverage_copy(coverage);
}

static void *share_outlier(const void *outlier, G_GNUC_UNUSED void *unused)
{
	return outlier_ref((struct outlier *)outlier);
}

struct accounts accounts_copy(const struct accounts *accounts)
{
	struct accounts copy = *accounts;

	copy.is_copy = true;
	copy.gpus = g_array_copy(accounts->gpus);
	copy.last_stalls = g_array_copy(accounts->last_stalls);
	copy.usual_gaps = g_array_copy(accounts->usual_gaps);
	copy.rank_stalls = accounts->rank_stalls ? g_array_copy(accounts->rank_stalls) : NULL;
	copy.kept = g_ptr_array_copy(accounts->kept, share_outlier, NULL);
	copy.sums = sums_copy(accounts->sums);
	each_coverage(&copy, replace_with_copy);
	return copy;
}

struct gpu_account *accounts_gpu(struct accounts *accounts, size_t process, int ordinal)
{
	const struct gpu_account empty = { process, ordinal, .span = { END_OF_TIME, 0 } };
	struct gpu_account *all = (struct gpu_account *)accounts->gpus->data;

	for (size_t i = 0; i < accounts->gpus->len; i++)
		if (all[i].process == process && all[i].ordinal == ordinal)
			return &all[i];
	g_array_append_val(accounts->gpus, empty);
	return &g_array_index(accounts->gpus, struct gpu_account, accounts->gpus->len - 1);
}

static int compare_sizes(int64_t lost_ns, int64_t excess_ns, const struct outlier *other)
{
	return lost_ns != other->lost_ns ? COMPARE(other->lost_ns, lost_ns)
					 : COMPARE(other->excess_ns, excess_ns);
}

int outliers_compare(const void *a, const void *b)
{
	const struct outlier *left = *(struct outlier *const *)a;
	const struct outlier *right = *(struct outlier *const *)b;
	int order = compare_sizes(left->lost_ns, left->excess_ns, right);

	if (!order)
		order = COMPARE(job_time(left->process, left->end_ns),
				job_time(right->process, right->end_ns));
	return order ? order : COMPARE(left->process->index, right->process->index);
}

static size_t most_outliers(const struct accounts *accounts)
{
	return accounts->is_live ? MAX_LIVE_OUTLIERS : ANALYSIS_MAX_OUTLIERS;
}

void accounts_rank(struct accounts *accounts)
{
	GPtrArray *kept = accounts->kept;

	/* It is stable, so those that tie stay in the backlog's order. */
	g_ptr_array_sort(kept, outliers_compare);
	if (kept->len > most_outliers(accounts)) {
		g_ptr_array_set_size(kept, (int)most_outliers(accounts));
		accounts->mildest = kept->pdata[kept->len - 1];
	}
	/* A copy shares its outliers with the original, which may still want their timelines. */
	for (size_t i = accounts->most_timelines; !accounts->is_copy && i < kept->len; i++)
		g_clear_pointer(&((struct outlier *)kept->pdata[i])->timeline, timeline_unref);
	accounts->timelines = 0;
}

static struct outlier *keep(struct accounts *accounts, const struct stall_context *context,
			    enum cause cause, enum role role, int64_t lost_idle_ns)
{
	if (accounts->kept->len == most_outliers(accounts) * 3 / 2 ||
	    accounts->timelines == SPARE_TIMELINES)
		accounts_rank(accounts);
	/* Formatting is slow, so skip it for an outlier that is sure to be dropped. */
	if (accounts->mildest && compare_sizes(pieces_length(&context->stall.exposed),
					       context->excess_ns, accounts->mildest) > 0)
		return NULL;

	struct outlier *outlier = outlier_new(context, cause, role, lost_idle_ns);

	if (!accounts->omits_suspects)
		outlier_list_suspects(outlier, context);
	accounts->timelines += outlier->timeline != NULL;
	g_ptr_array_add(accounts->kept, outlier);
	return outlier;
}

static void count_outlier(struct accounts *accounts, const struct stall_context *context,
			  enum cause cause, enum role role)
{
	const struct kept_stall *kept = context->stall.kept;
	int64_t rest_ns = rest_of(kept, context->excess_ns);
	struct pieces excess = context->stall.stalled;

	pieces_keep_last(&excess, context->excess_ns);
	cover_in_job_time(&accounts->role_excess[role], context->process, &excess);
	accumulate(&accounts->role_excess[role].total, rest_ns);
	accumulate(&accounts->role_cause_excess[role][cause], context->excess_ns + rest_ns);
	accounts->role_counts[role] += weight_of_stall(kept);
	accounts->causes[cause].count += weight_of_stall(kept);
}

/*
 * Adds the time that a kept stall stands for, and returns how much of it is new to the job. When it
 * was lost is unknown, so processes are taken to have lost it together, as ranks do.
 */
static int64_t count_estimated(struct accounts *accounts, size_t process, int64_t ns)
{
	struct gpu_account *all = accounts_gpu(accounts, process, ALL_GPUS);

	accumulate(&all->lost.total, ns);
	accumulate(&all->estimated_ns, ns);
	ns = MAX(all->estimated_ns - accounts->estimated_ns, 0);
	accumulate(&accounts->estimated_ns, ns);
	accumulate(&accounts->lost.total, ns);
	return ns;
}

/* Returns how much of the stall no earlier one on its GPU had lost already. */
static int64_t count_lost(struct accounts *accounts, const struct stall_context *context,
			  enum cause cause, int64_t lost_idle_ns, struct series *series)
{
	const struct process *process = context->process;
	const struct pieces *lost = &context->stall.exposed;
	double idle = (double)MAX(lost_idle_ns, 0) / (double)pieces_length(lost);
	const struct kept_stall *kept = context->stall.kept;
	int64_t fresh_in_process = cover_in_job_time(
		&accounts_gpu(accounts, process->index, ALL_GPUS)->lost, process, lost);
	int64_t fresh = cover_in_job_time(&accounts->lost, process, lost) +
			count_estimated(accounts, process->index, rest_of(kept, fresh_in_process));
	struct gpu_account *gpu =
		accounts_gpu(accounts, process->index, context->stall.gpu->device->ordinal);
	int64_t fresh_on_gpu = cover_in_job_time(&gpu->lost, process, lost);
	int64_t rest_ns = rest_of(kept, fresh_on_gpu);

	accumulate(&gpu->lost.total, rest_ns);
	accumulate(&gpu->lost_idle_ns, (int64_t)((double)rest_ns * MIN(idle, 1)));
	accounts->lost_idle_ns += MIN((int64_t)((double)fresh * idle), fresh);
	gpu->lost_idle_ns += MIN((int64_t)((double)fresh_on_gpu * idle), fresh_on_gpu);
	gpu->stalls[cause] += weight_of_stall(kept);
	gpu->span.start = MIN(gpu->span.start, lost->items[0].start);
	gpu->span.end = MAX(gpu->span.end, context->stall.during.end);
	accounts->causes[cause].stalls += weight_of_stall(kept);
	accounts->causes[cause].lost_ns += fresh;
	if (series)
		series_point(series, job_time(process, context->stall.during.end))->lost_ns +=
			fresh;
	return fresh_on_gpu;
}

/* A free that waits for another stream's work leaves the thread's own stream empty meanwhile. */
static void expose_own_stream(struct stall_context *context)
{
	struct candidate *stall = &context->stall;

	if (call_is(&stall->call, LAUNCH_CLASSES) || !stall->thread_end_ns ||
	    context->drained.stream == stall->thread_stream)
		return;
	stall->exposed.count = 0;
	pieces_add(&stall->exposed, MAX(stall->during.start, stall->thread_end_ns),
		   stall->during.end);
}

static void enter_waiting(struct accounts *accounts, const struct stall_context *context,
			  struct verdict_entry entry)
{
	const struct candidate *stall = &context->stall;
	int64_t ns = cover_in_job_time(&accounts->waiting, context->process, &stall->stalled);

	accumulate(&accounts->waiting.total, rest_of(stall->kept, ns));
	accumulate(&accounts->waiting_ns, ns + rest_of(stall->kept, ns));
	accumulate(&accounts->waiting_ns, stall->repeats->ns);
	entry.kind = ACCOUNT_WAITING;
	sums_add(accounts->sums, context, entry);
}

/* Fills in the entry's lateness and its outlier. */
static void enter_outlier(struct accounts *accounts, struct stall_context *context, enum role role,
			  int64_t busy_ns, struct series *series, struct verdict_entry *entry)
{
	struct candidate *stall = &context->stall;
	struct interval window = context->detector->order->window;

	/* A slice of a gap that reaches into the window may lie outside it. */
	if (!overlap(stall->during, window.start, window.end))
		return;
	stall->exposed = pieces_within(&stall->exposed, window);
	if (role == ROLE_STALL)
		waits_note(accounts->last_stalls, accounts->rank_stalls, context, entry->cause);
	else
		stall->exposed.count = 0;

	int64_t lost_idle_ns =
		stall->timed ? MAX(pieces_length(&stall->exposed) - busy_ns, 0) : UNKNOWN_NS;

	count_outlier(accounts, context, entry->cause, role);
	if (pieces_length(&stall->exposed))
		entry->late_ns = count_lost(accounts, context, entry->cause, lost_idle_ns, series);
	entry->outlier = keep(accounts, context, entry->cause, role, lost_idle_ns);
}

static void keep_usual_gap(GArray *gaps, const struct stall_context *context, enum cause cause)
{
	const struct usual_gap gap = { context->process->index, context->stall.during,
				       context->stall.charged_ns, cause };
	size_t at = gaps->len;

	while (at && g_array_index(gaps, struct usual_gap, at - 1).ns < gap.ns)
		at--;
	g_array_insert_val(gaps, at, gap);
	g_array_set_size(gaps, MIN(gaps->len, MAX_USUAL_GAPS));
}

/* A call that is always slow, but that the loop seldom makes, is a stall each time. */
static bool is_rare_chore(const struct candidate *stall, enum account kind,
			  const struct steady *steady)
{
	return kind == ACCOUNT_STALL && stall->phase == PHASE_CALL && steady->steps > 1 &&
	       chore_of(stall->call.api, stall->call.flags) == CHORE_OTHER;
}

struct outlier *accounts_enter(struct accounts *accounts, struct stall_context *context,
			       const struct steady *steady, struct series *series)
{
	struct candidate *stall = &context->stall;

	if (context->refuted || (stall->is_usual && !stall->place))
		return NULL;
	/* All of a usual gap needs its cause. */
	if (stall->is_usual)
		stall->usual_ns = 0;
	context->excess_ns = pieces_length(&stall->stalled) - stall->usual_ns;
	g_array_set_size(accounts->last_stalls,
			 MAX(accounts->last_stalls->len, context->process->index + 1));
	waits_find(accounts->last_stalls, accounts->elsewhere, context);

	struct verdict_entry entry = { .cause = find_cause(context), .by_gpu = accounts->is_live };

	entry.waiting = find_waiting(context, entry.cause, steady);
	if (entry.waiting) {
		enter_waiting(accounts, context, entry);
		return NULL;
	}
	if (cause_has(entry.cause, TRAIT_DRAINS_GPU))
		expose_own_stream(context);

	int64_t busy_ns = MAX(pieces_length(&stall->exposed) - context->exposed_idle_ns, 0);

	pieces_keep_last(&stall->exposed, context->excess_ns);

	enum role role = find_role(context, entry.cause, steady);

	if (is_behind_copy(stall) && role != ROLE_STALL)
		return NULL;
	if (is_behind_copy(stall))
		entry.late_ns = context->excess_ns;
	entry.kind = find_account(context, role, steady);
	if (!stall->is_usual || is_rare_chore(stall, entry.kind, steady))
		enter_outlier(accounts, context, role, busy_ns, series, &entry);
	else if (entry.kind == ACCOUNT_STALL || entry.kind == ACCOUNT_RECURRING)
		keep_usual_gap(accounts->usual_gaps, context, entry.cause);
	sums_add(accounts->sums, context, entry);
	return entry.outlier;
}
