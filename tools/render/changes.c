#include "changes.h"

#include "cost.h"
#include "json_writer.h"
#include "report.h"
#include "terminal.h"
#include "trust.h"
#include "verdict.h"
#include "warnings.h"

#define LISTED_FINDINGS 6
/* Of the span. Smaller findings come and go by themselves. */
#define LEAST_LISTED_SHARE 0.002

static const char *const verdicts[] = {
	[VERDICT_SAME] = "same",
	[VERDICT_MORE] = "more",
	[VERDICT_LESS] = "less",
	[VERDICT_TOO_FEW] = "too few to tell",
	[VERDICT_ONLY_BEFORE] = "only in A",
	[VERDICT_ONLY_AFTER] = "only in B",
};

static bool is_change(enum verdict verdict)
{
	return verdict != VERDICT_SAME && verdict != VERDICT_TOO_FEW;
}

static enum tone tone_of(enum verdict verdict)
{
	return verdict == VERDICT_MORE	 ? TONE_WARNING
	       : verdict == VERDICT_LESS ? TONE_GOOD
	       : is_change(verdict)	 ? TONE_PLAIN
					 : TONE_QUIET;
}

static void add_percentile(struct table *table, const struct percentile_change *change)
{
	double before = (double)change->ns[0], after = (double)change->ns[1];
	enum tone tone = tone_of(change->verdict);
	bool more = change->verdict == VERDICT_MORE;

	add_text(table, change->name);
	add_duration(table, change->ns[0]);
	add_duration(table, change->ns[1]);
	if (!more && change->verdict != VERDICT_LESS)
		add_cell(table, tone, "%s", verdicts[change->verdict]);
	else if (before > 0 && after > 0)
		add_cell(table, tone, "%.1fx %s", more ? after / before : before / after,
			 more ? "slower" : "faster");
	else
		add_cell(table, tone, "%s", more ? "slower" : "faster");
}

static void print_sides(struct terminal *terminal, const struct comparison *comparison)
{
	for (int side = 0; side < 2; side++) {
		g_autofree char *job = job_summary(comparison->sides[side]);
		g_autofree char *line = g_strconcat(side ? "B  " : "A  ", job, NULL);

		print_text(terminal, 0, TONE_PLAIN, line);
		print_table(terminal, warning_facts(comparison->sides[side]));
	}
}

static char *step_sentence(const struct comparison *comparison)
{
	const struct step_change *change = &comparison->steps;
	const struct loop *a = &comparison->sides[0]->loop, *b = &comparison->sides[1]->loop;
	double before = (double)MAX(change->mean_ns[0], 1),
	       after = (double)MAX(change->mean_ns[1], 1);
	g_autofree char *times = NULL;

	if (!a->steps || !b->steps)
		return g_strdup_printf("Steps cannot be compared: no loop was found in %s.",
				       a->steps	  ? "B"
				       : b->steps ? "A"
						  : "either trace");
	times = g_strdup_printf("%s against %s in A%s", format_duration(change->mean_ns[1]).text,
				format_duration(change->mean_ns[0]).text,
				g_strcmp0(a->series, b->series) || a->inferred != b->inferred
					? ", though the two may count different things as a step"
					: "");
	if (change->verdict == VERDICT_TOO_FEW)
		return g_strdup_printf("There are too few steps to tell: B's take %s.", times);
	if (change->verdict == VERDICT_SAME)
		return g_strdup_printf("B's steps take about as long: %s.", times);
	return g_strdup_printf("B's steps are %.1fx %s: %s.", MAX(after / before, before / after),
			       after > before ? "slower" : "faster", times);
}

static double steps_per_second(int64_t mean_ns)
{
	return mean_ns > 0 ? 1e9 / (double)mean_ns : -1;
}

static struct table *step_time_table(const struct comparison *comparison)
{
	struct table *table = table_new("|>steps|>mean|>median|>steps a second");

	for (int side = 0; side < 2; side++) {
		const struct loop *loop = &comparison->sides[side]->loop;
		double rate = steps_per_second(comparison->steps.mean_ns[side]);

		if (rate < 0)
			continue;
		add_cell(table, TONE_STRONG, "%s%s", side ? "B" : "A",
			 loop->inferred ? " (inferred)" : "");
		add_count(table, loop->steps);
		add_duration(table, comparison->steps.mean_ns[side]);
		add_duration(table, loop->usual_ns);
		add_cell(table, TONE_PLAIN, rate < 1000 ? "%.3g" : "%.0f", rate);
	}
	return table;
}

static void print_ledgers(struct terminal *terminal, const struct comparison *comparison)
{
	const struct ledger *sides[2] = { &comparison->sides[0]->ledger,
					  &comparison->sides[1]->ledger };
	struct table *table = table_new("|>A|>share|>B|>share");

	for (enum account account = 0; account < ACCOUNT_COUNT; account++) {
		if (!sides[0]->ns[account] && !sides[1]->ns[account])
			continue;
		add_text(table, account_name(account));
		for (int side = 0; side < 2; side++) {
			add_duration(table, sides[side]->ns[account]);
			add_text(table,
				 format_share(sides[side]->ns[account], sides[side]->span_ns).text);
		}
	}
	print_heading(terminal, "Ledger", "%s in A, %s in B",
		      format_duration(sides[0]->span_ns).text,
		      format_duration(sides[1]->span_ns).text);
	print_table(terminal, table);
}

static const struct finding *larger_side(const struct finding_change *change)
{
	return change->sides[!change->sides[0] || change->shares[1] > change->shares[0]];
}

static const char *fate_of(const struct finding_change *change)
{
	return change->verdict == VERDICT_ONLY_BEFORE  ? "gone"
	       : change->verdict == VERDICT_ONLY_AFTER ? "new"
						       : verdicts[change->verdict];
}

static void add_finding_change(struct table *table, const struct comparison *comparison,
			       const struct finding_change *change)
{
	const struct finding *finding = larger_side(change);
	g_autofree char *place = abridge(finding->place, NAME_CHARACTERS);

	add_cell(table,
		 change->verdict == VERDICT_SAME	 ? TONE_QUIET
		 : change->shares[1] > change->shares[0] ? TONE_WARNING
							 : TONE_GOOD,
		 "%s", fate_of(change));
	for (int side = 0; side < 2; side++) {
		add_duration(table, change->cost_ns[side]);
		add_text(table, format_share(change->cost_ns[side],
					     comparison->sides[side]->ledger.span_ns)
					.text);
	}
	add_cell(table, TONE_PLAIN, "%s in %s, at %s", cause_name(finding->cause),
		 how_often(finding).text, place);
}

static void print_findings(struct terminal *terminal, const struct comparison *comparison,
			   size_t top)
{
	struct table *table = table_new("|>A|>share|>B|>share|finding");
	size_t count = comparison->findings->len, listed = 0;

	table->prose = true;
	for (size_t i = 0; i < count; i++) {
		const struct finding_change *change =
			&g_array_index(comparison->findings, struct finding_change, i);
		bool is_large = MAX(change->shares[0], change->shares[1]) >= LEAST_LISTED_SHARE;

		if (top == SIZE_MAX || !i || (is_large && listed < MIN(top, LISTED_FINDINGS))) {
			add_finding_change(table, comparison, change);
			listed++;
		}
	}
	if (listed < count)
		print_heading(terminal, "Findings",
			      "the %zu of %zu that changed most (--top 0 lists all)", listed,
			      count);
	else
		print_heading(terminal, "Findings", "%s", count ? "" : "neither trace has a loss");
	print_table(terminal, table);
}

static void print_side(struct terminal *terminal, const char *title,
		       const struct analysis *analysis)
{
	g_autofree char *verdict = verdict_sentence(analysis);
	g_autofree char *trust = trust_summary(analysis);
	struct table *facts = facts_new();

	print_heading(terminal, title, "%s", verdict);
	add_fact(facts, TONE_PLAIN, "recorded", "%s", trust);
	add_tracing_cost(facts, analysis);
	add_doubtful_findings(facts, analysis);
	print_table(terminal, facts);
}

static void print_modes(struct terminal *terminal, const struct comparison *comparison)
{
	const char *before = comparison->sides[0]->processes[0]->mode;
	const char *after = comparison->sides[1]->processes[0]->mode;

	if (g_strcmp0(before, after) != 0)
		print_heading(
			terminal, "Beware",
			"A is a %s trace and B a %s trace, so a change may be the tracer's own",
			before, after);
}

static void print_job(struct terminal *terminal, const struct comparison *comparison)
{
	struct table *table = table_new("||>A|>B|B is");

	print_heading(terminal, "Distributions",
		      "a change is one of 10%% or more that chance cannot explain");
	for (size_t i = 0; i < comparison->distribution_count; i++) {
		const struct distribution_change *change = &comparison->distributions[i];

		for (int j = 0; change->subject == SUBJECT_JOB && j < COMPARED_PERCENTILES; j++) {
			add_cell(table, TONE_STRONG, "%s", j ? "" : change->measure);
			add_percentile(table, &change->percentiles[j]);
		}
	}
	print_table(terminal, table);
}

static void print_causes(struct terminal *terminal, const struct comparison *comparison)
{
	struct table *table =
		table_new("cause|>stalls A|>stalls B|>lost A|>lost B|per call, B stalls");

	print_heading(terminal, "Causes", "%s",
		      comparison->cause_count ? "" : "neither trace shows a stall");
	for (size_t i = 0; i < comparison->cause_count; i++) {
		const struct cause_change *change = &comparison->causes[i];

		add_text(table, cause_name(change->cause));
		add_count(table, change->stalls[0]);
		add_count(table, change->stalls[1]);
		add_duration(table, change->lost_ns[0]);
		add_duration(table, change->lost_ns[1]);
		add_cell(table, tone_of(change->verdict), "%s",
			 change->verdict == VERDICT_SAME ? "as often" : verdicts[change->verdict]);
	}
	print_table(terminal, table);
}

/* The lowest percentile that changed; or else the median. */
static const struct percentile_change *first_change(const struct distribution_change *change)
{
	for (int i = 0; i < COMPARED_PERCENTILES; i++)
		if (is_change(change->percentiles[i].verdict))
			return &change->percentiles[i];
	return &change->percentiles[0];
}

static void print_named(struct terminal *terminal, const struct comparison *comparison, size_t top)
{
	struct table *table = table_new("time||>A|>B|B is|>events|kernel, call or step");
	size_t changed = 0, same = 0, too_few = 0;

	for (size_t i = 0; i < comparison->distribution_count; i++) {
		const struct distribution_change *change = &comparison->distributions[i];
		const struct percentile_change *percentile = first_change(change);

		if (change->subject == SUBJECT_JOB)
			continue;
		same += percentile->verdict == VERDICT_SAME;
		too_few += percentile->verdict == VERDICT_TOO_FEW;
		if (!is_change(percentile->verdict) || changed++ >= top)
			continue;
		add_text(table, change->measure);
		add_percentile(table, percentile);
		add_count(table, change->counts[0] + change->counts[1]);
		add_owned(table, list_name(change->name));
	}
	print_heading(terminal, "By name",
		      "%zu changed%s, %zu the same, %zu with too few events to tell", changed,
		      changed > top ? " (--top 0 lists all)" : "", same, too_few);
	print_table(terminal, table);
}

void text_changes(FILE *file, const struct comparison *comparison, size_t top)
{
	struct terminal terminal = terminal_for(file);
	g_autofree char *sentence = step_sentence(comparison);

	terminal.max_lines = MAX_TEXT_COLUMNS / terminal.width;
	print_sides(&terminal, comparison);
	print_modes(&terminal, comparison);
	print_blank_line(&terminal);
	print_text(&terminal, 0, TONE_STRONG, sentence);
	print_table_apart(&terminal, step_time_table(comparison));
	print_ledgers(&terminal, comparison);
	print_findings(&terminal, comparison, top);
	print_job(&terminal, comparison);
	print_causes(&terminal, comparison);
	print_named(&terminal, comparison, top);
	print_side(&terminal, "A", comparison->sides[0]);
	print_side(&terminal, "B", comparison->sides[1]);
}

static void write_distribution(yajl_gen json, const struct distribution_change *change)
{
	static const char *const subjects[] = {
		[SUBJECT_JOB] = "job",
		[SUBJECT_STEP] = "step",
		[SUBJECT_API] = "api",
		[SUBJECT_KERNEL] = "kernel",
	};

	json_object(json, NULL);
	json_text(json, "of", subjects[change->subject]);
	json_text(json, "name", change->name);
	json_text(json, "measure", change->measure);
	json_count(json, "a_count", change->counts[0]);
	json_count(json, "b_count", change->counts[1]);
	for (int i = 0; i < COMPARED_PERCENTILES; i++) {
		json_object(json, change->percentiles[i].name);
		json_ns(json, "a_ns", change->percentiles[i].ns[0]);
		json_ns(json, "b_ns", change->percentiles[i].ns[1]);
		json_text(json, "verdict", verdicts[change->percentiles[i].verdict]);
		json_end_object(json);
	}
	json_end_object(json);
}

static void write_steps(yajl_gen json, const struct step_change *change)
{
	json_object(json, "step_time");
	json_ns(json, "a_ns", change->mean_ns[0]);
	json_ns(json, "b_ns", change->mean_ns[1]);
	json_text(json, "verdict", verdicts[change->verdict]);
	json_end_object(json);
}

static void write_findings(yajl_gen json, const GArray *changes)
{
	json_array(json, "findings");
	for (size_t i = 0; i < changes->len; i++) {
		const struct finding_change *change =
			&g_array_index(changes, struct finding_change, i);
		const struct finding *finding = larger_side(change);

		json_object(json, NULL);
		json_text(json, "kind", account_name(finding->kind));
		json_text(json, "cause", cause_name(finding->cause));
		json_text(json, "place", finding->place);
		json_ns(json, "a_cost_ns", change->cost_ns[0]);
		json_ns(json, "b_cost_ns", change->cost_ns[1]);
		json_share(json, "a_share", change->shares[0]);
		json_share(json, "b_share", change->shares[1]);
		json_text(json, "verdict", fate_of(change));
		json_end_object(json);
	}
	json_end_array(json);
}

void json_changes(FILE *file, const struct comparison *comparison)
{
	yajl_gen json = json_begin(file, true);

	json_count(json, "schema", JSON_SCHEMA);
	for (int side = 0; side < 2; side++) {
		json_object(json, side ? "b" : "a");
		json_overview(json, comparison->sides[side]);
		json_end_object(json);
	}
	write_steps(json, &comparison->steps);
	write_findings(json, comparison->findings);
	json_array(json, "distributions");
	for (size_t i = 0; i < comparison->distribution_count; i++)
		write_distribution(json, &comparison->distributions[i]);
	json_end_array(json);
	json_array(json, "causes");
	for (size_t i = 0; i < comparison->cause_count; i++) {
		const struct cause_change *change = &comparison->causes[i];

		json_object(json, NULL);
		json_text(json, "cause", cause_name(change->cause));
		json_count(json, "a_stalls", change->stalls[0]);
		json_count(json, "b_stalls", change->stalls[1]);
		json_ns(json, "a_lost_ns", change->lost_ns[0]);
		json_ns(json, "b_lost_ns", change->lost_ns[1]);
		json_share(json, "a_share", change->shares[0]);
		json_share(json, "b_share", change->shares[1]);
		json_text(json, "verdict", verdicts[change->verdict]);
		json_end_object(json);
	}
	json_end_array(json);
	json_finish(json);
}
