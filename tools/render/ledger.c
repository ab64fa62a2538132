#include "ledger.h"

#include <inttypes.h>
#include <string.h>

#include "cost.h"
#include "words.h"

#define STEP_CHARACTERS 48
/* An error under one part in this many of the span is lost in rounding. */
#define LEAST_ERROR_PARTS 1000

char *account_share(const struct ledger *ledger, enum account account)
{
	bool has_error = ledger->error_ns[account] > ledger->span_ns / LEAST_ERROR_PARTS;

	return g_strdup_printf(
		"%s %s%s%s", account == ACCOUNT_STALL ? "stalls" : account_name(account),
		format_share(ledger->ns[account], ledger->span_ns).text, has_error ? " +-" : "",
		has_error ? format_share(ledger->error_ns[account], ledger->span_ns).text : "");
}

size_t accusing_count(const struct analysis *analysis)
{
	size_t count = 0;

	while (count < analysis->finding_count && analysis->findings[count].accuses)
		count++;
	return count;
}

struct table *finding_table(void)
{
	struct table *table = table_bare(3);

	table->prose = true;
	table->numeric = 1 << 0 | 1 << 1;
	return table;
}

static void append_worst(GString *text, const struct analysis *analysis,
			 const struct finding *finding)
{
	if (finding->count > 1)
		g_string_append_printf(text, "; worst %s", format_duration(finding->worst_ns).text);
	if (analysis->process_count > 1 && finding->process)
		g_string_append_printf(text, " on %s", process_label(finding->process).text);
	if (finding->worst_step) {
		g_autofree char *step = abridge(finding->worst_step, STEP_CHARACTERS);

		g_string_append_printf(text, " in %s", step);
	}
	if (finding->worst)
		g_string_append_printf(text, " (#%u)", finding->worst->id);
}

/* "python-gc, 5 stalls; worst 25.10 ms in frame 812 (#3)" */
static char *finding_headline(const struct analysis *analysis, const struct finding *finding)
{
	const char *kind = account_name(finding->kind), *cause = cause_name(finding->cause);
	GString *text = g_string_new(NULL);

	/* That a waiting job was in its own code, or on a lock, says less than its place. */
	if (finding->kind == ACCOUNT_WAITING &&
	    (cause_has(finding->cause, TRAIT_REMAINDER) || finding->samples))
		cause = kind;
	if (finding->kind != ACCOUNT_STALL && strcmp(kind, cause) != 0)
		g_string_printf(text, "%s: ", kind);
	g_string_append_printf(text, "%s, %s%s", cause,
			       finding->kind == ACCOUNT_RECURRING ? "in " : "",
			       how_often(finding).text);
	/* Of short gaps only the mean is known. */
	if (finding->kind != ACCOUNT_LAUNCH_BOUND && finding->cause != cause_of_short_gaps())
		append_worst(text, analysis, finding);
	return g_string_free(text, FALSE);
}

static void add_reasons(struct table *facts, const struct analysis *analysis,
			const struct finding *finding)
{
	if (finding->culprit && !strstr(finding->evidence, finding->culprit) &&
	    !strstr(finding->place, finding->culprit))
		add_abridged(facts, "culprit", finding->culprit);
	add_fact(facts, TONE_PLAIN, evidence_label(finding->cause, finding->confidence), "%s%s%s",
		 finding->evidence, finding->samples ? "; " : "",
		 finding->samples ? counted(finding->samples, "sample").text : "");
	if (finding->advice)
		add_fact(facts, TONE_PLAIN, "try", "%s", finding->advice);
	if (finding->kind == ACCOUNT_LAUNCH_BOUND)
		add_short_waits(facts, analysis);
}

void add_finding(struct table *table, const struct analysis *analysis,
		 const struct finding *finding, bool in_full)
{
	g_autofree char *headline = finding_headline(analysis, finding);
	enum tone tone = finding->accuses ? TONE_STRONG : TONE_PLAIN;
	struct table *facts = facts_new();

	add_cell(table, tone, "%s%s%s", format_duration(finding->cost_ns).text,
		 finding->error_ns ? " +-" : "",
		 finding->error_ns ? format_share(finding->error_ns, finding->cost_ns).text : "");
	add_cell(table, tone, "%s", format_share(finding->cost_ns, analysis->ledger.span_ns).text);
	add_cell(table, tone, "%s", headline);
	add_abridged(facts, "at", finding->place);
	if (in_full)
		add_reasons(facts, analysis, finding);
	if (finding->accuses && finding->worst && finding->worst->within_tracing_cost)
		add_fact(facts, TONE_WARNING, "beware",
			 "tracing itself can account for half of the worst or more");
	add_details(table, facts);
}

char *loop_summary(const struct analysis *analysis)
{
	const struct loop *loop = &analysis->loop;
	g_autofree char *series = NULL;
	GString *text;

	if (!loop->series || !loop->steps)
		return NULL;
	series = abridge(loop->series, STEP_CHARACTERS);
	text = g_string_new(counted(loop->steps, loop->inferred ? "inferred step" : "step").text);
	if (strcmp(series, "step") != 0)
		g_string_append_printf(text, " of %s", series);
	append_item(text, "usually %s", format_duration(loop->usual_ns).text);
	return g_string_free(text, FALSE);
}

static char *step_name(const struct analysis *analysis, const struct slow_step *step)
{
	g_autofree char *series = abridge(step->series, STEP_CHARACTERS);
	bool several = analysis->process_count > 1 && step->process;

	return g_strdup_printf("%s %" PRIu64 "%s%s", series, step->number, several ? " on " : "",
			       several ? process_label(step->process).text : "");
}

char *slowest_step(const struct analysis *analysis)
{
	const struct slow_step *step = analysis->slow_steps;
	g_autofree char *name = analysis->slow_step_count ? step_name(analysis, step) : NULL;
	GString *text;

	if (!name)
		return NULL;
	text = g_string_new(NULL);
	g_string_printf(text, "slowest%s: %s, %s", analysis->ledger.thinned_ns ? "*" : "", name,
			format_duration(step->duration_ns).text);
	if (step->part_count)
		g_string_append_printf(text, " (%s %s)", step->parts[0].cause,
				       format_duration(step->parts[0].ns).text);
	return g_string_free(text, FALSE);
}

static char *step_parts(const struct slow_step *step)
{
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < step->part_count; i++) {
		const struct step_part *part = &step->parts[i];
		g_autofree char *culprit =
			part->culprit ? abridge(part->culprit, 2 * (size_t)STEP_CHARACTERS) : NULL;

		append_item(text, "%s %s", part->cause, format_duration(part->ns).text);
		if (culprit)
			g_string_append_printf(text, " (%s)", culprit);
	}
	return g_string_free(text, FALSE);
}

struct table *slow_step_table(const struct analysis *analysis)
{
	struct table *table = table_new("step|>took|>usual|excess");

	table->prose = true;
	for (size_t i = 0; i < analysis->slow_step_count; i++) {
		const struct slow_step *step = &analysis->slow_steps[i];

		add_owned(table, step_name(analysis, step));
		add_duration(table, step->duration_ns);
		add_duration(table, step->usual_ns);
		add_owned(table, step_parts(step));
	}
	return table;
}
