/* The report in detail, and the explanation of one outlier, for a terminal or a forum. */
#include "answer.h"
#include "cost.h"
#include "explanation.h"
#include "findings.h"
#include "ledger.h"
#include "ranks.h"
#include "samples.h"
#include "terminal.h"
#include "trust.h"
#include "words.h"

#define DETAILED_ENTRIES 3
#define SHORT_LIST 3
#define LONG_LIST 8

#define AXIS " 1us   10us  100us 1ms   10ms  100ms 1s"
#define BINS_PER_DECADE 6
#define HISTOGRAM_WIDTH 100 /* with the figures beside it */

static char *draw_histogram(const struct histogram *histogram)
{
	double heights[HISTOGRAM_BINS(BINS_PER_DECADE)];
	GString *line = g_string_new(NULL);

	histogram_heights(histogram, BINS_PER_DECADE, heights);
	for (size_t bin = 0; bin < G_N_ELEMENTS(heights); bin++)
		g_string_append(line, terminal_block(heights[bin]));
	return g_string_free(line, FALSE);
}

static void print_outliers(struct terminal *terminal, const struct report *report)
{
	g_autoptr(GArray) entries = report_entries(report);
	g_autofree char *summary = outlier_summary(report, entries->len);
	struct table *table =
		table_new(report->ranking == RANK_BY_LOST
				  ? "id|>lost|>times|>worst|phase|cause|when|kernel or call"
				  : "id|>lost|>call|>queue|phase|cause|when|kernel or call");
	const char *advice = NULL;

	print_heading(terminal, "Outliers", "%s", summary);
	for (size_t i = 0; i < entries->len; i++) {
		const struct entry *entry = &g_array_index(entries, struct entry, i);
		const struct outlier *outlier = entry->outlier;
		g_autofree char *name = subject_name(outlier);

		add_cell(table, TONE_STRONG, "#%u", outlier->id);
		add_cell(table, TONE_STRONG, "%s",
			 format_duration(entry->group ? entry->group->lost_ns : outlier->lost_ns)
				 .text);
		if (entry->group) {
			add_count(table, entry->group->count);
			add_duration(table, outlier->lost_ns);
		} else {
			add_duration(table, outlier->call_ns);
			add_duration(table, outlier->queue_ns);
		}
		add_text(table, phase_name(outlier->phase));
		add_cell(table, TONE_STRONG, "%s", cause_name(outlier->cause));
		add_text(table, time_of_day(outlier->wall_ns).text);
		add_text(table, name);
		if (entry->group && i < DETAILED_ENTRIES)
			add_details(table, brief_facts(report, outlier,
						       g_strcmp0(advice, outlier->advice) != 0));
		advice = outlier->advice;
	}
	print_table(terminal, table);
}

static void print_ranks(struct terminal *terminal, const struct report *report)
{
	const struct stragglers *stragglers = &report->analysis->stragglers;
	size_t most = report->top == SIZE_MAX ? SIZE_MAX : LONG_LIST;
	struct table *devices = device_table(report->analysis, most);
	g_autofree char *listed = device_summary(report->analysis, most);
	g_autofree char *summary = straggler_summary(stragglers);

	if (!table_is_empty(devices))
		print_heading(terminal, "Ranks", "%s", listed);
	print_table(terminal, devices);
	if (!summary)
		return;
	print_heading(terminal, "Stragglers", "%s", summary);
	print_table(terminal, straggler_table(stragglers, most));
	print_table_apart(terminal,
			  late_arrival_table(stragglers, most == SIZE_MAX ? most : SHORT_LIST));
}

static void print_trust(struct terminal *terminal, const struct analysis *analysis)
{
	g_autofree char *job = job_summary(analysis);
	g_autofree char *trust = trust_summary(analysis);

	print_heading(terminal, "Trace", "%s", job);
	print_heading(terminal, "Trust", "%s", trust);
	print_table(terminal, trust_facts(analysis));
}

static void print_slow_steps(struct terminal *terminal, const struct analysis *analysis)
{
	if (analysis->slow_step_count)
		print_heading(terminal, "Slow steps", "%s", SLOW_STEP_KEY);
	print_table(terminal, slow_step_table(analysis));
}

void text_details(FILE *file, const struct report *report)
{
	const struct analysis *analysis = report->analysis;
	g_autofree char *lost = lost_summary(analysis);
	struct table *not_lost = not_lost_facts(analysis);
	struct terminal terminal = terminal_for(file);
	bool is_wide = terminal.width >= HISTOGRAM_WIDTH;

	print_answer(&terminal, report);
	terminal.max_lines = MAX_TEXT_COLUMNS / terminal.width;
	print_slow_steps(&terminal, analysis);
	print_trust(&terminal, analysis);
	print_heading(&terminal, "Latency", "%s", MEASURE_KEY);
	print_table(&terminal, distribution_table(analysis, is_wide ? AXIS : "",
						  is_wide ? draw_histogram : NULL));
	print_table_apart(&terminal, step_table(analysis, report->top));
	print_heading(&terminal, "Time lost", "%s", lost);
	print_table(&terminal, cause_table(analysis));
	print_outliers(&terminal, report);
	print_ranks(&terminal, report);
	if (!table_is_empty(not_lost))
		print_heading(&terminal, "Not counted as lost", "%s", "");
	print_table(&terminal, not_lost);
	terminal.max_lines = 0;
	if (analysis->outlier_count)
		print_heading(&terminal, "Next", "cudalat explain %u %s", analysis->outliers[0]->id,
			      report->arguments);
	else
		print_heading(&terminal, "Next", "cudalat report --html report.html %s",
			      report->arguments);
}

void text_explanation(FILE *file, const struct report *report, const struct outlier *outlier)
{
	g_autofree char *id = g_strdup_printf("#%u", outlier->id);
	g_autofree char *headline = outlier_headline(outlier);
	struct table *place = place_facts(outlier);
	struct terminal terminal = terminal_for(file);

	add_tracing_cost(place, report->analysis);
	print_heading(&terminal, id, "%s", headline);
	print_table(&terminal, cause_facts(report, outlier));
	print_table_apart(&terminal, sample_table(report, outlier));
	print_table_apart(&terminal, part_table(outlier));
	print_table_apart(&terminal, suspect_table(outlier));
	print_table_apart(&terminal, place);
	print_table_apart(&terminal, stack_facts(report, outlier));
}
