#include "merge.h"

#include <stdlib.h>
#include <string.h>

#include "estimates.h"
#include "parts.h"
#include "ranks/waits.h"

/* So many outliers beyond those that are kept are dropped together, since that takes a sort. */
#define SPARE_OUTLIERS 2048

/* The first comes first, so that these sort as outliers do. */
struct listed {
	struct outlier *outlier, *original;
};

struct job_merger {
	struct analysis *analysis;
	struct part_sums sums;
	int64_t lost_by_parts_ns; /* an instant that several lost counts for each */
	size_t parts;
	struct usage loop_usage;

	GArray *findings;
	GHashTable *numbers; /* from a finding's kind and key to its index, plus 1 */
	GArray *outliers;    /* of struct listed */
	size_t most_timelines, timelines;
};

struct job_merger *merger_new(size_t processes, size_t timelines)
{
	struct job_merger *merger = g_new0(struct job_merger, 1);
	struct analysis *analysis = merger->analysis = g_new0(struct analysis, 1);

	analysis->process_count = processes;
	analysis->processes = g_new0(struct process *, processes);
	analysis->silences = g_new0(struct silence, processes);
	analysis->own_texts = g_string_chunk_new(4096);
	analysis->part_texts = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref);
	analysis->part_own_texts =
		g_ptr_array_new_with_free_func((GDestroyNotify)g_string_chunk_free);
	accounts_init(&merger->sums.accounts, 0);
	accounts_keep_all(&merger->sums.accounts);
	merger->findings = g_array_new(FALSE, FALSE, sizeof(struct finding));
	merger->numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	merger->outliers = g_array_new(FALSE, FALSE, sizeof(struct listed));
	merger->most_timelines = timelines;
	return merger;
}

static void add_accounts(struct job_merger *merger, const struct accounts *from,
			 const size_t *indexes)
{
	struct accounts *into = &merger->sums.accounts;

	accumulate(&merger->lost_by_parts_ns, from->lost.total);
	accumulate(&into->lost_idle_ns, from->lost_idle_ns);
	/* Only the repeats, since the coverage has the rest. */
	accumulate(&into->waiting_ns, from->waiting_ns - from->waiting.total);
	coverage_unite(&into->lost, &from->lost);
	coverage_unite(&into->waiting, &from->waiting);
	for (int role = 0; role < ROLE_COUNT; role++) {
		coverage_unite(&into->role_excess[role], &from->role_excess[role]);
		into->role_counts[role] += from->role_counts[role];
		for (int cause = 0; cause < CAUSE_COUNT; cause++)
			accumulate(&into->role_cause_excess[role][cause],
				   from->role_cause_excess[role][cause]);
	}
	for (int cause = 0; cause < CAUSE_COUNT; cause++) {
		into->causes[cause].count += from->causes[cause].count;
		into->causes[cause].stalls += from->causes[cause].stalls;
		accumulate(&into->causes[cause].lost_ns, from->causes[cause].lost_ns);
	}
	for (size_t i = 0; i < from->rank_stalls->len; i++) {
		struct rank_stall stall = g_array_index(from->rank_stalls, struct rank_stall, i);

		stall.stall.process = merger->analysis->processes[indexes[stall.process]];
		stall.part = merger->parts;
		g_array_append_val(into->rank_stalls, stall);
	}
}

static void add_sums(struct job_merger *merger, const struct analysis *part)
{
	struct analysis *job = merger->analysis;

	job->threshold_ns = part->threshold_ns;
	job->has_window |= part->has_window;
	totals_add(&job->totals, &part->totals);
	/* No part's accounts exceed its span, so theirs cannot overflow if that does not. */
	if (part->ledger.span_ns < END_OF_TIME - job->ledger.span_ns) {
		job->ledger.span_ns += part->ledger.span_ns;
		job->ledger.thinned_ns += part->ledger.thinned_ns;
		for (int account = 0; account < ACCOUNT_COUNT; account++) {
			job->ledger.ns[account] += part->ledger.ns[account];
			errors_add(&job->ledger.error_ns[account], part->ledger.error_ns[account]);
		}
	}
	if (part->removed > job->removed) {
		job->removed = part->removed;
		job->removed_bytes = part->removed_bytes;
	}
	job->legacy_waits += part->legacy_waits;
	coverage_unite(&merger->sums.legacy_wait, &part->sums->legacy_wait);
	coverage_unite(&merger->sums.wall, &part->sums->wall);
	merger->sums.use.wall_ns += part->sums->use.wall_ns;
	merger->sums.use.busy_ns += part->sums->use.busy_ns;
	series_merge(&job->series, &part->series);
	for (int i = 0; i < MEASURE_COUNT; i++) {
		histogram_merge(&job->distributions[i].histogram,
				&part->distributions[i].histogram);
		job->distributions[i].kept_chunks_only |= part->distributions[i].kept_chunks_only;
	}
	for (size_t i = 0; i < part->untraced_count && job->untraced_count < ANALYSIS_MAX_UNTRACED;
	     i++) {
		job->untraced = g_renew(struct untraced, job->untraced, job->untraced_count + 1);
		job->untraced[job->untraced_count++] = part->untraced[i];
	}
}

/* The steps in the usage are those of the job's one loop, and its other amounts are sums. */
static void add_loop(struct job_merger *merger, struct analysis *part)
{
	struct analysis *job = merger->analysis;
	bool has_loop =
		part->loop.series && (!job->loop.series || part->loop.steps > job->loop.steps);

	if (has_loop) {
		job->loop = part->loop;
		merger->loop_usage = part->usage;
	}
	for (size_t i = 0; i < part->usage.count; i++) {
		struct usage_point *point = &part->usage.points[i],
				   *of_loop = &merger->loop_usage.points[i];

		point->steps = point->steps_ns = point->longest_step_ns = 0;
		if (has_loop)
			of_loop->span_ns = of_loop->busy_ns = of_loop->unknown_ns = 0;
	}
	usage_merge(&job->usage, &part->usage);
	for (size_t i = 0; i < part->slow_step_count; i++)
		slow_steps_add(job, &part->slow_steps[i]);
}

static char *full_key(enum account kind, const struct finding *finding)
{
	return g_strdup_printf("%d %s", kind, finding->key);
}

static struct finding *find_finding(const struct job_merger *merger, enum account kind,
				    const struct finding *like)
{
	g_autofree char *key = like->key ? full_key(kind, like) : NULL;
	size_t number = key ? GPOINTER_TO_SIZE(g_hash_table_lookup(merger->numbers, key)) : 0;

	return number ? &g_array_index(merger->findings, struct finding, number - 1) : NULL;
}

/* The one with the worse instance gives the words. `other` is left empty. */
static void combine(struct finding *into, struct finding *other)
{
	uint64_t steps = MAX(into->steps, other->steps);

	if (other->worst_ns > into->worst_ns) {
		const struct finding first = *into;

		*into = *other;
		into->kind = first.kind;
		*other = first;
	}
	into->by_thread_place &= other->by_thread_place;
	finding_absorb(into, other);
	/* All ranks make the same steps. */
	into->steps = steps;
}

static void add_findings(struct job_merger *merger, struct analysis *part)
{
	for (size_t i = 0; i < part->finding_count; i++) {
		struct finding *finding = &part->findings[i];
		struct finding *known = find_finding(merger, finding->kind, finding);

		if (known) {
			combine(known, finding);
			continue;
		}
		g_array_append_vals(merger->findings, finding, 1);
		if (finding->key)
			g_hash_table_insert(merger->numbers, full_key(finding->kind, finding),
					    GSIZE_TO_POINTER(merger->findings->len));
	}
	part->finding_count = 0;
}

static void rank_outliers(struct job_merger *merger)
{
	GArray *outliers = merger->outliers;
	struct listed *all = (struct listed *)outliers->data;

	g_array_sort(outliers, outliers_compare);
	for (size_t i = 0; i < outliers->len; i++) {
		all[i].outlier->id = i + 1;
		if (i >= merger->most_timelines)
			g_clear_pointer(&all[i].outlier->timeline, timeline_unref);
	}
	for (size_t i = 0; i < merger->findings->len; i++) {
		struct finding *finding = &g_array_index(merger->findings, struct finding, i);

		if (finding->worst && finding->worst->id > ANALYSIS_MAX_OUTLIERS)
			finding->worst = NULL;
	}
	for (size_t i = ANALYSIS_MAX_OUTLIERS; i < outliers->len; i++) {
		timeline_unref(all[i].outlier->timeline);
		g_free(all[i].outlier);
		outlier_unref(all[i].original);
	}
	g_array_set_size(outliers, MIN(outliers->len, ANALYSIS_MAX_OUTLIERS));
	merger->timelines = 0;
}

static void add_outliers(struct job_merger *merger, struct analysis *part)
{
	for (size_t i = 0; i < part->outlier_count; i++) {
		const struct listed listed = { part->outliers[i],
					       outlier_ref(part->originals->pdata[i]) };

		g_clear_pointer(&listed.original->timeline, timeline_unref);
		merger->timelines += listed.outlier->timeline != NULL;
		g_array_append_val(merger->outliers, listed);
	}
	part->outlier_count = 0;
	if (merger->outliers->len > ANALYSIS_MAX_OUTLIERS + SPARE_OUTLIERS ||
	    merger->timelines > SPARE_OUTLIERS)
		rank_outliers(merger);
}

void merger_add(struct job_merger *merger, struct analysis *part, const size_t *indexes)
{
	struct analysis *job = merger->analysis;

	for (size_t i = 0; i < part->process_count; i++) {
		job->processes[indexes[i]] = part->processes[i];
		job->silences[indexes[i]] = part->silences[i];
		part->processes[i]->index = indexes[i];
	}
	part->process_count = 0;
	add_accounts(merger, &part->sums->accounts, indexes);
	add_sums(merger, part);
	add_loop(merger, part);
	lists_merge(job, part);
	add_findings(merger, part);
	add_outliers(merger, part);
	g_ptr_array_add(job->part_texts, g_steal_pointer(&part->texts));
	g_ptr_array_add(job->part_own_texts, g_steal_pointer(&part->own_texts));
	analysis_free(part);
	merger->parts++;
}

GArray *merger_find_awaited(struct job_merger *merger)
{
	return waits_across(merger->sums.accounts.rank_stalls, merger->analysis->processes,
			    merger->analysis->process_count);
}

static void finish_outliers(struct job_merger *merger)
{
	struct analysis *job = merger->analysis;

	rank_outliers(merger);
	job->outlier_count = merger->outliers->len;
	job->outliers = g_new(struct outlier *, job->outlier_count);
	job->originals = g_ptr_array_new_with_free_func((GDestroyNotify)outlier_unref);
	for (size_t i = 0; i < job->outlier_count; i++) {
		struct listed listed = g_array_index(merger->outliers, struct listed, i);
		const struct process **culprit = &listed.outlier->culprit_process;

		/* See waits_across(). */
		if (*culprit && (*culprit)->index >= job->process_count)
			*culprit = job->processes[(*culprit)->index - job->process_count];
		job->outliers[i] = listed.outlier;
		g_ptr_array_add(job->originals, listed.original);
	}
	g_array_unref(merger->outliers);
}

/* What recurs on most hosts may have been rare on some. */
static void finish_findings(struct job_merger *merger)
{
	struct ledger *ledger = &merger->analysis->ledger;
	struct finding *all = (struct finding *)merger->findings->data;
	size_t count = 0;

	for (size_t i = 0; i < merger->findings->len; i++) {
		struct finding *recurring =
			all[i].kind == ACCOUNT_STALL
				? find_finding(merger, ACCOUNT_RECURRING, &all[i])
				: NULL;

		if (!recurring || !finding_is_part_of(&all[i], recurring))
			continue;

		int64_t ns = MIN(all[i].idle_ns, ledger->ns[ACCOUNT_STALL]);

		ledger->ns[ACCOUNT_STALL] -= ns;
		ledger->ns[ACCOUNT_RECURRING] += ns;
		errors_add(&ledger->error_ns[ACCOUNT_RECURRING], all[i].error_ns);
		combine(recurring, &all[i]);
	}
	for (size_t i = 0; i < merger->findings->len; i++)
		if (all[i].frames)
			all[count++] = all[i];
	g_hash_table_unref(merger->numbers);
	ledger_list_findings(merger->analysis, g_array_set_size(merger->findings, count));
}

/* Of an amount that the parts lost, the share that is left when each instant counts once. */
static int64_t share_of(const struct job_merger *merger, int64_t ns)
{
	if (merger->analysis->lost_ns == merger->lost_by_parts_ns)
		return ns;
	return (int64_t)((double)ns * (double)merger->analysis->lost_ns /
			 (double)merger->lost_by_parts_ns);
}

/* Makes the lost time of its points add up to `lost_ns`, with no error from rounding. */
static void scale_series(struct series *series, int64_t lost_ns)
{
	__int128 left_ns = 0;

	for (size_t i = 0; i < series->count; i++)
		left_ns += series->points[i].lost_ns;
	for (struct series_point *point = series->points; left_ns; point++) {
		int64_t ns = (int64_t)((__int128)lost_ns * point->lost_ns / left_ns);

		left_ns -= point->lost_ns;
		lost_ns -= point->lost_ns = ns;
	}
}

static void finish_sums(struct job_merger *merger)
{
	struct analysis *job = merger->analysis;
	struct accounts *accounts = &merger->sums.accounts;
	struct cause_summary *largest = accounts->causes;
	int64_t left_ns = job->lost_ns = accounts->lost.total;

	for (int cause = 0; cause < CAUSE_COUNT; cause++) {
		struct cause_summary *summary = &accounts->causes[cause];

		left_ns -= summary->lost_ns = share_of(merger, summary->lost_ns);
		largest = summary->lost_ns > largest->lost_ns ? summary : largest;
	}
	largest->lost_ns += left_ns;
	scale_series(&job->series, job->lost_ns);
	job->lost_idle_ns = MIN(share_of(merger, accounts->lost_idle_ns), job->lost_ns);
	job->waiting_ns = clamp_time(accounts->waiting_ns + accounts->waiting.total);
	job->legacy_wait_ns = merger->sums.legacy_wait.total;
	processes_conclude(job, &merger->sums.wall, merger->sums.use);
	causes_summarize(job, accounts);
	usage_merge(&job->usage, &merger->loop_usage);
}

struct analysis *merger_finish(struct job_merger *merger, const struct collectives *collectives)
{
	struct analysis *job = merger->analysis;

	finish_sums(merger);
	part_sums_clear(&merger->sums);
	finish_outliers(merger);
	finish_findings(merger);
	if (collectives)
		analysis_conclude(job, collectives);
	g_free(merger);
	return job;
}
