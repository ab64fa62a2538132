#include "answer.h"

#include "hang.h"
#include "ledger.h"
#include "ranks.h"
#include "trust.h"
#include "verdict.h"
#include "words.h"

#define SCREEN_LINES 24
#define TALL_SCREEN_LINES 40
#define INDENT 2
/* On one screen, time that is nobody's fault is listed only from this share of the span. */
#define HARMLESS_PERCENT 2
/* A finding that accuses is listed only from one part in this many of the first. */
#define DWARFED_PARTS 100
#define LISTED_IN_FULL 5

/* How much to show. */
struct layout {
	size_t screen_lines;
	size_t accusing,
		in_full;   /* findings that accuse, and how many of them with their reasons */
	size_t harmless;   /* other findings, each the largest of its account */
	size_t text_lines; /* for one text; 0 for no limit */
};

/* The first that fits is used, or else the last. */
static const struct layout layouts[] = {
	{ SCREEN_LINES, 6, 3, 2, 3 },	   { SCREEN_LINES, 4, 2, 2, 3 },
	{ SCREEN_LINES, 4, 1, 2, 3 },	   { SCREEN_LINES, 3, 1, 1, 3 },
	{ SCREEN_LINES, 3, 1, 0, 3 },	   { SCREEN_LINES, 2, 1, 0, 3 },
	{ SCREEN_LINES, 1, 1, 0, 3 },	   { TALL_SCREEN_LINES, 3, 1, 1, 4 },
	{ TALL_SCREEN_LINES, 2, 1, 0, 4 }, { TALL_SCREEN_LINES, 1, 1, 0, 4 },
	{ TALL_SCREEN_LINES, 1, 1, 0, 2 }, { TALL_SCREEN_LINES, 1, 0, 0, 2 },
	{ TALL_SCREEN_LINES, 1, 0, 0, 1 },
};

static void add_if_any(GPtrArray *items, char *text)
{
	if (text)
		g_ptr_array_add(items, text);
}

static void print_ledger(struct terminal *terminal, const struct analysis *analysis)
{
	g_autoptr(GPtrArray) accounts = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) steps = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *stragglers = straggler_summary(&analysis->stragglers);

	if (analysis->ledger.span_ns)
		g_ptr_array_add(
			accounts,
			g_strdup_printf("of %s:", format_duration(analysis->ledger.span_ns).text));
	for (enum account account = 0; account < ACCOUNT_COUNT; account++)
		if (analysis->ledger.ns[account])
			g_ptr_array_add(accounts, account_share(&analysis->ledger, account));
	add_if_any(steps, loop_summary(analysis));
	add_if_any(steps, slowest_step(analysis));
	if (accounts->len || steps->len || stragglers)
		print_blank_line(terminal);
	print_items(terminal, INDENT, "   ", accounts);
	print_items(terminal, INDENT, "; ", steps);
	if (stragglers)
		print_text(terminal, INDENT, TONE_PLAIN, stragglers);
}

static void print_opening(struct terminal *terminal, const struct analysis *analysis,
			  size_t text_lines)
{
	g_autoptr(GPtrArray) trace = trace_items(analysis);
	g_autofree char *verdict = verdict_sentence(analysis);

	terminal->max_lines = text_lines;
	print_items(terminal, 0, "; ", trace);
	print_blank_line(terminal);
	terminal->max_lines = 0;
	print_text(terminal, 0, TONE_STRONG, verdict);
	terminal->max_lines = text_lines;
}

static struct table *chosen_findings(const struct analysis *analysis, const struct layout *layout)
{
	struct table *table = finding_table();
	size_t accusing = accusing_count(analysis), harmless = 0;
	/* A healthy job needs no advice. */
	size_t in_full = verdict_accuses(analysis) ? layout->in_full : 0;
	bool shown[ACCOUNT_COUNT] = { false };

	for (size_t i = 0; i < MIN(accusing, layout->accusing); i++)
		if (analysis->findings[i].cost_ns >= analysis->findings[0].cost_ns / DWARFED_PARTS)
			add_finding(table, analysis, &analysis->findings[i], i < in_full);
	for (size_t i = accusing; i < analysis->finding_count && harmless < layout->harmless; i++) {
		const struct finding *finding = &analysis->findings[i];

		if (shown[finding->kind] ||
		    finding->cost_ns < analysis->ledger.span_ns / 100 * HARMLESS_PERCENT)
			continue;
		add_finding(table, analysis, finding, false);
		shown[finding->kind] = true;
		harmless++;
	}
	return table;
}

static void print_next(struct terminal *terminal, const struct report *report, size_t listed)
{
	const struct analysis *analysis = report->analysis;
	size_t accusing = accusing_count(analysis), first = 0;

	/* Short gaps have no instance to explain. */
	while (first < accusing && analysis->findings[first].kind == ACCOUNT_LAUNCH_BOUND)
		first++;
	if (listed < analysis->finding_count) {
		g_autofree char *text = g_strconcat(
			"--details has ",
			counted(analysis->finding_count - listed, "more finding").text, NULL);

		print_text(terminal, INDENT, TONE_QUIET, text);
	}
	if (first < accusing && analysis->findings[first].worst)
		print_heading(terminal, "Next", "cudalat explain %u %s",
			      analysis->findings[first].worst->id, report->arguments);
	else
		print_heading(terminal, "Next", "cudalat report --details %s", report->arguments);
}

static void print_screen(struct terminal *terminal, const struct report *report,
			 const struct layout *layout)
{
	struct table *findings = chosen_findings(report->analysis, layout);
	size_t listed = table_rows(findings);

	print_opening(terminal, report->analysis, layout->text_lines);
	print_table(terminal, hang_facts(report->analysis, layout->accusing));
	print_table(terminal, doubt_facts(report->analysis));
	print_ledger(terminal, report->analysis);
	print_table_apart(terminal, findings);
	/* A command that is cut cannot be pasted. */
	terminal->max_lines = layout->text_lines > 1 ? 0 : 1;
	print_next(terminal, report, listed);
}

static bool fits(struct terminal trial, const struct report *report, const struct layout *layout)
{
	trial.file = NULL;
	print_screen(&trial, report, layout);
	return trial.lines <= layout->screen_lines;
}

void text_report(FILE *file, const struct report *report)
{
	struct terminal terminal = terminal_for(file);
	size_t i = 0;

	while (i + 1 < G_N_ELEMENTS(layouts) && !fits(terminal, report, &layouts[i]))
		i++;
	print_screen(&terminal, report, &layouts[i]);
}

static void print_top_findings(struct terminal *terminal, const struct report *report)
{
	const struct analysis *analysis = report->analysis;
	struct table *table = finding_table();

	print_ledger(terminal, analysis);
	for (size_t i = 0; i < MIN(analysis->finding_count, report->top); i++)
		add_finding(table, analysis, &analysis->findings[i], i < LISTED_IN_FULL);
	print_table_apart(terminal, table);
}

void print_answer(struct terminal *terminal, const struct report *report)
{
	print_opening(terminal, report->analysis, 0);
	print_table(terminal, hang_facts(report->analysis, report->top));
	print_top_findings(terminal, report);
}

void text_findings(FILE *file, const struct report *report)
{
	struct terminal terminal = terminal_for(file);

	print_opening(&terminal, report->analysis, 0);
	print_table(&terminal, hang_facts(report->analysis, report->top));
	print_table(&terminal, doubt_facts(report->analysis));
	print_top_findings(&terminal, report);
	print_next(&terminal, report, report->top);
}
