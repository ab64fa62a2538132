#include "findings.h"

#include <math.h>

#include "words.h"

#define DISTRIBUTION_HEADINGS ">count|>p50|>p99|>p99.9|>max"

static void add_distribution(struct table *table, const struct histogram *histogram)
{
	static const double shares[] = { 0.5, 0.99, 0.999 };

	add_count(table, histogram->count);
	for (size_t i = 0; i < G_N_ELEMENTS(shares); i++)
		add_duration(table, histogram->count ? histogram_quantile(histogram, shares[i])
						     : UNKNOWN_NS);
	add_duration(table, histogram->count ? histogram->max : UNKNOWN_NS);
}

void histogram_heights(const struct histogram *histogram, int per_decade, double heights[])
{
	int bins = HISTOGRAM_BINS(per_decade);
	uint64_t below = 0;
	double most = 1;

	for (int bin = 0; bin < bins; bin++) {
		int64_t limit = llround(1000 * pow(10, (double)bin / per_decade));
		uint64_t total =
			bin < bins - 1 ? histogram_below(histogram, limit) : histogram->count;

		heights[bin] = total > below ? log((double)(total - below)) : -1;
		most = MAX(most, heights[bin]);
		below = total;
	}
	for (int bin = 0; bin < bins; bin++)
		heights[bin] /= most;
}

struct table *distribution_table(const struct analysis *analysis, const char *axis,
				 char *(*draw)(const struct histogram *histogram))
{
	g_autofree char *headings = g_strconcat("|" DISTRIBUTION_HEADINGS "|", axis, NULL);
	struct table *table = table_new(headings);

	for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
		const struct distribution *distribution = &analysis->distributions[measure];

		add_cell(table, TONE_STRONG, "%s%s", measure_name(measure),
			 distribution->kept_chunks_only ? "*" : "");
		add_distribution(table, &distribution->histogram);
		add_owned(table, draw ? draw(&distribution->histogram) : g_strdup(""));
	}
	return table;
}

int cause_hue(const struct analysis *analysis, enum cause cause)
{
	int hue = 0;

	if (cause == CAUSE_UNEXPLAINED)
		return LAST_HUE;
	while (hue < LAST_HUE && analysis->causes[hue].cause != cause)
		hue++;
	return hue;
}

struct table *cause_table(const struct analysis *analysis)
{
	struct table *table = table_new("cause|>stalls|>lost|>share|");

	for (size_t i = 0; i < analysis->cause_count; i++) {
		const struct cause_summary *cause = &analysis->causes[i];

		if (!cause->stalls)
			continue;
		add_text(table, cause_name(cause->cause));
		add_count(table, cause->stalls);
		add_duration(table, cause->lost_ns);
		add_text(table, format_share(cause->lost_ns, analysis->lost_ns).text);
		add_bar(table, cause->lost_ns, analysis->lost_ns,
			cause_hue(analysis, cause->cause));
	}
	return table;
}

struct table *step_table(const struct analysis *analysis, size_t most)
{
	struct table *table = table_new("step or range|" DISTRIBUTION_HEADINGS);

	for (size_t i = 0; i < analysis->step_count && table_rows(table) <= most; i++) {
		/* One range is no distribution. */
		if (analysis->steps[i].duration.count < 2)
			continue;
		add_text(table, analysis->steps[i].name);
		add_distribution(table, &analysis->steps[i].duration);
	}
	return table;
}

/* A process knows only whether its own work ran. */
static bool is_gpu_shared(const struct analysis *analysis)
{
	for (size_t i = 0; i < analysis->cause_count; i++)
		if (cause_has(analysis->causes[i].cause, TRAIT_SHARES_GPU) &&
		    analysis->causes[i].stalls)
			return true;
	return false;
}

static void say_lost(GString *text, const struct analysis *analysis)
{
	const char *idle = is_gpu_shared(analysis) ? "idle or in other hands" : "idle";

	g_string_printf(text, "%s of %s (%s)", format_duration(analysis->lost_ns).text,
			format_duration(analysis->wall_ns).text,
			format_share(analysis->lost_ns, analysis->wall_ns).text);
	if (analysis->lost_idle_ns == analysis->lost_ns)
		append_item(text, "with the GPU %s throughout", idle);
	else if (analysis->lost_idle_ns == 0)
		append_item(text, "with the GPU busy throughout");
	else if (analysis->lost_idle_ns != UNKNOWN_NS)
		append_item(text, "with the GPU %s for %s of that", idle,
			    format_share(analysis->lost_idle_ns, analysis->lost_ns).text);
	/* Its causes may then add up to less than their outliers. */
	if (analysis->process_count > 1)
		g_string_append(text, "; overlaps count once");
}

char *lost_summary(const struct analysis *analysis)
{
	GString *text = g_string_new(NULL);

	if (analysis->lost_ns)
		say_lost(text, analysis);
	else
		g_string_printf(text, "none seen in %s", format_duration(analysis->wall_ns).text);
	/* The findings have these, but outliers do not. */
	if (analysis->silence.process)
		g_string_append(text, "; the hang is not counted");
	else if (analysis->ledger.ns[ACCOUNT_RECURRING])
		g_string_append(text, "; gaps of their usual length are not counted");
	return g_string_free(text, FALSE);
}

static void add_start_up(struct table *facts, const struct analysis *analysis)
{
	const struct process *slowest = NULL;

	for (size_t i = 0; i < analysis->process_count; i++)
		if (analysis->processes[i]->start_up_ns > (slowest ? slowest->start_up_ns : 0))
			slowest = analysis->processes[i];
	if (slowest)
		add_fact(facts, TONE_PLAIN, "start-up",
			 "%s%s to the first GPU work, %s in CUDA calls",
			 analysis->process_count > 1 ? "up to " : "",
			 format_duration(slowest->start_up_ns).text,
			 format_duration(slowest->start_up_calls_ns).text);
}

static void add_role(struct table *facts, const struct analysis *analysis, enum role role,
		     const char *noun, const char *remark)
{
	const struct role_summary *summary = &analysis->roles[role];
	const struct outlier *worst = NULL;
	char example[32] = "";

	if (!summary->count)
		return;
	for (size_t i = 0; i < analysis->outlier_count; i++) {
		const struct outlier *outlier = analysis->outliers[i];

		if (outlier->role == role && (!worst || outlier->id < worst->id))
			worst = outlier;
	}
	if (worst)
		g_snprintf(example, sizeof(example), " (#%u)", worst->id);
	add_fact(facts, TONE_PLAIN, role_name(role), "%s in %s%s, %s%s%s",
		 format_duration(summary->excess_ns).text, counted(summary->count, noun).text,
		 remark, summary->count > 1 ? "mostly " : "", cause_name(summary->cause), example);
}

struct table *not_lost_facts(const struct analysis *analysis)
{
	struct table *facts = facts_new();

	add_start_up(facts, analysis);
	add_role(facts, analysis, ROLE_WARM_UP, "first-use cost", "");
	add_role(facts, analysis, ROLE_BACK_PRESSURE, "call", " behind own running work");
	add_role(facts, analysis, ROLE_HARMLESS, "outlier",
		 " on threads that launch nothing, or at exit");
	add_role(facts, analysis, ROLE_WAITED, "gap", " of ranks asleep through another's stall");
	if (analysis->legacy_wait_ns > 0)
		add_fact(facts, TONE_PLAIN, "default stream",
			 "%s waited %s only for the legacy default stream, which is often an "
			 "accident: try non-blocking streams",
			 counted(analysis->legacy_waits, "operation").text,
			 format_duration(analysis->legacy_wait_ns).text);
	return facts;
}

GArray *report_entries(const struct report *report)
{
	const struct analysis *analysis = report->analysis;
	GArray *entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
	bool grouped = report->ranking == RANK_BY_LOST;
	size_t count = grouped ? analysis->group_count : analysis->outlier_count;

	for (size_t i = 0; i < count && entries->len < report->top; i++) {
		struct entry entry = {
			.outlier = grouped ? analysis->groups[i].worst : analysis->outliers[i],
			.group = grouped ? &analysis->groups[i] : NULL,
		};

		if (!grouped || entry.outlier->role == ROLE_STALL)
			g_array_append_val(entries, entry);
	}
	return entries;
}

static char *none_listed(const struct analysis *analysis)
{
	struct figure threshold = format_duration(analysis->threshold_ns);

	if (analysis->silence.process)
		return g_strdup_printf("no stall over %s was seen before the hang", threshold.text);
	if (analysis->warnings->len)
		return g_strdup_printf("no stall over %s was seen, but this trace cannot rule one "
				       "out: see Trust",
				       threshold.text);
	if (analysis->outliers_found)
		return g_strdup_printf("none over %s that lost time", threshold.text);
	return g_strdup_printf("no outliers: nothing took %s longer than usual", threshold.text);
}

char *outlier_summary(const struct report *report, size_t listed)
{
	const struct analysis *analysis = report->analysis;
	GString *text;
	size_t groups = 0;

	if (listed == 0)
		return none_listed(analysis);
	text = g_string_new(NULL);
	if (report->ranking != RANK_BY_LOST) {
		g_string_printf(text, "%s over %s; the %zu with the longest %s",
				format_count(analysis->outliers_found).text,
				format_duration(analysis->threshold_ns).text, listed,
				report->ranking == RANK_BY_QUEUE ? "queue" : "call");
	} else {
		for (size_t i = 0; i < analysis->group_count; i++)
			groups += analysis->groups[i].worst->role == ROLE_STALL;
		g_string_printf(text, "%s over %s",
				counted(analysis->roles[ROLE_STALL].count, "stall").text,
				format_duration(analysis->threshold_ns).text);
		if (groups < analysis->roles[ROLE_STALL].count)
			append_item(text, "in %s by cause and culprit",
				    counted(groups, "group").text);
		if (listed < groups)
			g_string_append_printf(text, "; %zu shown (--top 0: all)", listed);
	}
	if (analysis->outliers_found > analysis->outlier_count)
		g_string_append_printf(text, "; only the worst %s outliers were kept",
				       format_count(analysis->outlier_count).text);
	return g_string_free(text, FALSE);
}
