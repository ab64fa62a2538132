#include "compare.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Standard deviations. Wide, since hundreds of figures are compared at once. */
#define DEVIATIONS 3.0
#define LEAST_SHARE 0.1
/* Under this, clocks and runs differ by themselves. */
#define LEAST_CHANGE_NS 500
#define LEAST_STEPS 10
#define GONE_SHARE 0.1
/* A finding that has only moved keeps its share to within this factor. */
#define MOVED_FACTOR 2

struct range {
	double low, high;
};

/* The values between which a quantile surely lies, from its order statistics; false if open. */
static bool quantile_range(const struct histogram *histogram, double share, struct range *range)
{
	double margin = DEVIATIONS * sqrt(share * (1 - share) / (double)histogram->count);

	if (share + margin >= 1 || share - margin <= 0)
		return false;
	range->low = (double)histogram_quantile(histogram, share - margin);
	range->high = (double)histogram_quantile(histogram, share + margin);
	return true;
}

static struct percentile_change compare_percentile(const struct histogram *const sides[2],
						   const char *name, double share)
{
	struct percentile_change change = { .name = name, .verdict = VERDICT_SAME };
	struct range before, after;
	double least;

	for (int side = 0; side < 2; side++)
		change.ns[side] =
			sides[side]->count ? histogram_quantile(sides[side], share) : UNKNOWN_NS;
	if (!sides[0]->count || !sides[1]->count) {
		change.verdict = sides[0]->count ? VERDICT_ONLY_BEFORE : VERDICT_ONLY_AFTER;
		return change;
	}
	if (!quantile_range(sides[0], share, &before) || !quantile_range(sides[1], share, &after)) {
		change.verdict = VERDICT_TOO_FEW;
		return change;
	}
	least = MAX(LEAST_SHARE * fabs((double)change.ns[0]), LEAST_CHANGE_NS);
	if (fabs((double)change.ns[1] - (double)change.ns[0]) < least)
		return change;
	/* The figures differ, but chance could have done that. */
	change.verdict = after.low > before.high   ? VERDICT_MORE
			 : after.high < before.low ? VERDICT_LESS
						   : VERDICT_TOO_FEW;
	return change;
}

/* A distribution on both sides. */
struct pair {
	enum subject subject;
	const char *name, *measure;
	const struct histogram *sides[2];
};

static struct distribution_change compare_pair(const struct pair *pair)
{
	static const char *const names[COMPARED_PERCENTILES] = { "p50", "p99", "p99.9" };
	static const double shares[COMPARED_PERCENTILES] = { 0.5, 0.99, 0.999 };
	struct distribution_change change = {
		.subject = pair->subject,
		.name = pair->name,
		.measure = pair->measure,
		.counts = { pair->sides[0]->count, pair->sides[1]->count },
	};

	for (int i = 0; i < COMPARED_PERCENTILES; i++) {
		struct percentile_change *percentile = &change.percentiles[i];

		*percentile = compare_percentile(pair->sides, names[i], shares[i]);
		if (percentile->verdict == VERDICT_MORE || percentile->verdict == VERDICT_LESS)
			change.weight_ns +=
				fabs((double)percentile->ns[1] - (double)percentile->ns[0]) *
				(1 - shares[i]) * (double)change.counts[1];
	}
	if (!change.counts[0] || !change.counts[1])
		change.weight_ns = fabs(pair->sides[0]->sum + pair->sides[1]->sum);
	return change;
}

static void enter(GHashTable *pairs, int side, enum subject subject, const char *name,
		  const char *measure, const struct histogram *histogram)
{
	static const struct histogram empty;
	g_autofree char *key = g_strdup_printf("%d %s %s", subject, measure, name ? name : "");
	struct pair *pair = g_hash_table_lookup(pairs, key);

	if (!histogram->count)
		return;
	if (!pair) {
		pair = g_new(struct pair, 1);
		*pair = (struct pair){ subject, name, measure, { &empty, &empty } };
		g_hash_table_insert(pairs, g_steal_pointer(&key), pair);
	}
	pair->sides[side] = histogram;
}

static void enter_side(GHashTable *pairs, int side, const struct analysis *analysis)
{
	for (size_t i = 0; i < analysis->step_count; i++)
		enter(pairs, side, SUBJECT_STEP, analysis->steps[i].name, "duration",
		      &analysis->steps[i].duration);
	for (size_t i = 0; i < analysis->api_count; i++)
		enter(pairs, side, SUBJECT_API, analysis->apis[i].api, "call",
		      &analysis->apis[i].call);
	for (size_t i = 0; i < analysis->kernel_count; i++) {
		const struct kernel_summary *kernel = &analysis->kernels[i];

		enter(pairs, side, SUBJECT_KERNEL, kernel->name, "run", &kernel->run);
		enter(pairs, side, SUBJECT_KERNEL, kernel->name, "delay", &kernel->delay);
	}
}

static int by_weight(const void *a, const void *b)
{
	const struct distribution_change *left = a, *right = b;
	int order = (left->weight_ns < right->weight_ns) - (left->weight_ns > right->weight_ns);

	order = order ? order : strcmp(left->name, right->name);
	return order ? order : strcmp(left->measure, right->measure);
}

static void compare_distributions(struct comparison *comparison)
{
	g_autoptr(GHashTable) pairs =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	struct distribution_change *changes, *named;
	GHashTableIter iterator;
	size_t count = 0;
	void *found;

	for (int side = 0; side < 2; side++)
		enter_side(pairs, side, comparison->sides[side]);
	changes = g_new(struct distribution_change, MEASURE_COUNT + g_hash_table_size(pairs));
	for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
		struct pair pair = { SUBJECT_JOB,
				     NULL,
				     measure_name(measure),
				     { &comparison->sides[0]->distributions[measure].histogram,
				       &comparison->sides[1]->distributions[measure].histogram } };

		if (pair.sides[0]->count || pair.sides[1]->count)
			changes[count++] = compare_pair(&pair);
	}
	named = changes + count;
	g_hash_table_iter_init(&iterator, pairs);
	while (g_hash_table_iter_next(&iterator, NULL, &found))
		changes[count++] = compare_pair(found);
	qsort(named, g_hash_table_size(pairs), sizeof(*named), by_weight);
	comparison->distributions = changes;
	comparison->distribution_count = count;
}

/* If nothing changed, the stalls divide between the traces as their calls do. */
static enum verdict compare_rates(const uint64_t stalls[2], const struct analysis *const sides[2])
{
	double calls[2] = { (double)MAX(sides[0]->totals.calls, 1),
			    (double)MAX(sides[1]->totals.calls, 1) };
	double share = calls[1] / (calls[0] + calls[1]), all = (double)(stalls[0] + stalls[1]);
	double before = (double)stalls[0] / calls[0], after = (double)stalls[1] / calls[1];
	double surplus = (double)stalls[1] - all * share;

	/* The normal approximation wants several expected on each side. */
	if (all * MIN(share, 1 - share) < 5)
		return VERDICT_TOO_FEW;
	if (fabs(after - before) < LEAST_SHARE * before)
		return VERDICT_SAME;
	if (fabs(surplus) < DEVIATIONS * sqrt(all * share * (1 - share)))
		return VERDICT_TOO_FEW;
	return surplus > 0 ? VERDICT_MORE : VERDICT_LESS;
}

static int by_change_in_lost(const void *a, const void *b)
{
	const struct cause_change *left = a, *right = b;
	double first = fabs(left->shares[1] - left->shares[0]);
	double second = fabs(right->shares[1] - right->shares[0]);

	return first != second ? (first < second) - (first > second)
			       : (int)left->cause - (int)right->cause;
}

static void compare_causes(struct comparison *comparison)
{
	struct cause_change all[CAUSE_COUNT] = { 0 };

	for (int side = 0; side < 2; side++) {
		for (size_t i = 0; i < comparison->sides[side]->cause_count; i++) {
			const struct cause_summary *summary = &comparison->sides[side]->causes[i];

			all[summary->cause].stalls[side] = summary->stalls;
			all[summary->cause].lost_ns[side] = summary->lost_ns;
			all[summary->cause].shares[side] =
				(double)summary->lost_ns /
				(double)MAX(comparison->sides[side]->wall_ns, 1);
		}
	}
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
		all[cause].cause = cause;
		all[cause].verdict = compare_rates(all[cause].stalls, comparison->sides);
		if (all[cause].stalls[0] || all[cause].stalls[1])
			comparison->causes[comparison->cause_count++] = all[cause];
	}
	qsort(comparison->causes, comparison->cause_count, sizeof(all[0]), by_change_in_lost);
}

static uint64_t counted_steps(const struct loop *loop)
{
	return loop->steady_steps ? loop->steady_steps : loop->steps;
}

static enum verdict compare_sizes(double before, double after)
{
	if (fabs(after - before) < LEAST_SHARE * before)
		return VERDICT_SAME;
	return after > before ? VERDICT_MORE : VERDICT_LESS;
}

/* By the mean, which gives the throughput: a median hides a stall in every third step. */
static struct step_change compare_steps(const struct loop *before, const struct loop *after)
{
	uint64_t counts[2] = { counted_steps(before), counted_steps(after) };
	struct step_change change = {
		.mean_ns = { counts[0] ? before->total_ns / (int64_t)counts[0] : UNKNOWN_NS,
			     counts[1] ? after->total_ns / (int64_t)counts[1] : UNKNOWN_NS },
	};

	if (!counts[0] != !counts[1])
		change.verdict = counts[0] ? VERDICT_ONLY_BEFORE : VERDICT_ONLY_AFTER;
	else if (MIN(counts[0], counts[1]) < LEAST_STEPS)
		change.verdict = VERDICT_TOO_FEW;
	else
		change.verdict =
			compare_sizes((double)change.mean_ns[0], (double)change.mean_ns[1]);
	return change;
}

static void enter_findings(struct comparison *comparison, GHashTable *indices, int side)
{
	const struct analysis *analysis = comparison->sides[side];
	GArray *changes = comparison->findings;

	for (size_t i = 0; i < analysis->finding_count; i++) {
		const struct finding *finding = &analysis->findings[i];
		/* A job has one such finding, which may accuse on only one side. */
		bool is_short_gaps = finding->kind == ACCOUNT_LAUNCH_BOUND &&
				     finding->cause == cause_of_short_gaps();

		if (!finding->accuses && !is_short_gaps)
			continue;

		char *key = g_strdup_printf("%d %s", finding->cause,
					    is_short_gaps ? "" : finding->place);
		size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(indices, key));
		struct finding_change *change;

		if (!number)
			number = g_array_set_size(changes, changes->len + 1)->len;
		g_hash_table_insert(indices, key, GSIZE_TO_POINTER(number));
		change = &g_array_index(changes, struct finding_change, number - 1);
		if (!change->sides[side])
			change->sides[side] = finding;
		change->cost_ns[side] += finding->cost_ns;
		change->error +=
			(double)finding->error_ns / (double)MAX(analysis->ledger.span_ns, 1);
		change->shares[side] =
			(double)change->cost_ns[side] / (double)MAX(analysis->ledger.span_ns, 1);
	}
}

/* For g_free(). */
static char *key_without_lines(const struct finding *finding)
{
	g_autoptr(GRegex) line = g_regex_new(":[0-9]+", G_REGEX_RAW, 0, NULL);
	g_autofree char *place = g_regex_replace_literal(line, finding->place, -1, 0, "", 0, NULL);

	return g_strdup_printf("%d %s", finding->cause, place);
}

static bool is_like(double share, double other)
{
	return share < MOVED_FACTOR * other && other < MOVED_FACTOR * share;
}

/* An edit moves the lines below it. What went and what came are one if only their lines differ. */
static void pair_moved_findings(GArray *changes)
{
	struct finding_change *all = (struct finding_change *)changes->data;
	g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);

	for (size_t i = 0; i < changes->len; i++)
		g_ptr_array_add(keys, key_without_lines(all[i].sides[0] ?: all[i].sides[1]));
	for (size_t gone = 0; gone < changes->len; gone++) {
		for (size_t came = gone + 1;
		     all[gone].sides[0] && !all[gone].sides[1] && came < changes->len; came++) {
			if (all[came].sides[0] ||
			    !is_like(all[gone].shares[0], all[came].shares[1]) ||
			    strcmp(keys->pdata[gone], keys->pdata[came]) != 0)
				continue;
			all[gone].sides[1] = all[came].sides[1];
			all[gone].cost_ns[1] = all[came].cost_ns[1];
			all[gone].shares[1] = all[came].shares[1];
			all[gone].error += all[came].error;
			all[came] = (struct finding_change){ 0 };
		}
	}
}

static bool accuses(const struct finding *finding)
{
	return finding && finding->accuses;
}

/* VERDICT_TOO_FEW unless both runs have steps enough. */
static enum verdict compare_step_costs(const struct comparison *comparison,
				       const struct finding_change *change)
{
	double ns[2];

	for (int side = 0; side < 2; side++) {
		uint64_t steps = counted_steps(&comparison->sides[side]->loop);

		if (steps < LEAST_STEPS)
			return VERDICT_TOO_FEW;
		ns[side] = (double)change->cost_ns[side] / (double)steps;
	}
	return compare_sizes(ns[0], ns[1]);
}

static enum verdict judge_finding(const struct comparison *comparison,
				  const struct finding_change *change)
{
	enum verdict by_share = compare_sizes(change->shares[0], change->shares[1]);
	enum verdict by_step = compare_step_costs(comparison, change);

	/* Mending one loss shortens the run, and so raises the share of every other. */
	if (by_share != VERDICT_SAME && by_step != VERDICT_TOO_FEW && by_step != by_share)
		return by_step;
	if (change->shares[1] < GONE_SHARE * change->shares[0])
		return VERDICT_ONLY_BEFORE;
	if (change->shares[0] < GONE_SHARE * change->shares[1])
		return VERDICT_ONLY_AFTER;
	return fabs(change->shares[1] - change->shares[0]) < change->error ? VERDICT_SAME
									   : by_share;
}

static int by_change_in_share(const void *a, const void *b)
{
	const struct finding_change *left = a, *right = b;
	double first = fabs(left->shares[1] - left->shares[0]);
	double second = fabs(right->shares[1] - right->shares[0]);

	return (first < second) - (first > second);
}

static void compare_findings(struct comparison *comparison)
{
	g_autoptr(GHashTable) indices =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	comparison->findings = g_array_new(FALSE, TRUE, sizeof(struct finding_change));
	for (int side = 0; side < 2; side++)
		enter_findings(comparison, indices, side);
	pair_moved_findings(comparison->findings);
	for (size_t i = comparison->findings->len; i--;) {
		struct finding_change *change =
			&g_array_index(comparison->findings, struct finding_change, i);

		if (accuses(change->sides[0]) || accuses(change->sides[1]))
			change->verdict = judge_finding(comparison, change);
		else
			g_array_remove_index(comparison->findings, i);
	}
	g_array_sort(comparison->findings, by_change_in_share);
}

struct comparison *compare(const struct analysis *before, const struct analysis *after)
{
	struct comparison *comparison = g_new0(struct comparison, 1);

	comparison->sides[0] = before;
	comparison->sides[1] = after;
	comparison->steps = compare_steps(&before->loop, &after->loop);
	compare_findings(comparison);
	compare_distributions(comparison);
	compare_causes(comparison);
	return comparison;
}

void comparison_free(struct comparison *comparison)
{
	g_array_unref(comparison->findings);
	g_free(comparison->distributions);
	g_free(comparison);
}
