/* The report as one page, with no script and nothing to fetch. */
#include "charts.h"
#include "explanation.h"
#include "findings.h"
#include "flame.h"
#include "hang.h"
#include "ledger.h"
#include "markup.h"
#include "ranks.h"
#include "samples.h"
#include "trust.h"
#include "usage.h"
#include "verdict.h"
#include "words.h"

/*
 * No outlier begins past this. With the limits on rows and text, one outlier takes under 0.5 MB and
 * all the other sections under 2.4 MB, so a page stays under 5 MB.
 */
#define OUTLIERS_FULL_BYTES 2000000
#define UNFOLDED_OUTLIERS 10
#define UNFOLDED_FINDINGS 3
#define MAX_FINDINGS 20
#define MAX_RANK_ROWS 128
#define MAX_OTHER_ROWS 20

__asm__(".pushsection .rodata\n"
	".globl page_style\n" /* link-time optimization may put its user in another object */
	".hidden page_style\n"
	"page_style: .incbin \"tools/render/page.css\"\n"
	".byte 0\n"
	".popsection");
extern const char page_style[] __attribute__((visibility("hidden")));

/* Frees `summary`. */
static void open_section(GString *page, const char *title, char *summary)
{
	markup(page, "<section><h2>%s</h2>", title);
	element(page, "p class=quiet", "%s", summary);
	g_free(summary);
}

static void write_verdict(GString *page, const struct analysis *analysis)
{
	g_autoptr(GPtrArray) items = trace_items(analysis);
	g_autofree char *verdict = verdict_sentence(analysis);
	g_autofree char *trace = NULL;

	g_ptr_array_add(items, NULL);
	trace = g_strjoinv("; ", (char **)items->pdata);
	element(page, "p class=quiet", "%s", trace);
	element(page, "h1", "%s", verdict);
	markup_table(page, hang_facts(analysis, MAX_RANK_ROWS), NULL, NULL);
	markup_table(page, doubt_facts(analysis), NULL, NULL);
}

static void write_ledger(GString *page, const struct analysis *analysis)
{
	g_autofree char *loop = loop_summary(analysis);

	if (!analysis->ledger.span_ns)
		return;
	open_section(page, "Where the GPU's time went",
		     g_strconcat(format_duration(analysis->ledger.span_ns).text, " in all",
				 loop ? "; " : "", loop, NULL));
	chart_ledger(page, &analysis->ledger);
	chart_usage(page, analysis);
	markup(page, "</section>\n");
}

static void write_finding(GString *page, const struct analysis *analysis,
			  const struct finding *finding, GHashTable *explained)
{
	g_autoptr(Table) table = finding_table();

	add_finding(table, analysis, finding, finding->accuses);
	markup(page, "<div class='finding %s'><p>", account_name(finding->kind));
	for (size_t column = 0; column < table->columns; column++)
		element(page, column + 1 < table->columns ? "b" : "span", "%s ",
			table_cell(table, 0, column)->text);
	if (g_hash_table_contains(explained, finding->worst))
		markup(page, "<a href='#o%u'>explain</a>", finding->worst->id);
	markup(page, "</p>");
	markup_rows(page, table_cell(table, 0, table->columns - 1)->details, NULL, NULL);
	markup(page, "</div>\n");
}

static void write_findings(GString *page, const struct report *report, GHashTable *explained)
{
	const struct analysis *analysis = report->analysis;
	size_t count = MIN(analysis->finding_count, MIN(report->top, MAX_FINDINGS));

	if (!count)
		return;
	open_section(page, "Findings",
		     g_strdup("Idle time and late work by cause and place. Waiting and warm-up "
			      "come last."));
	for (size_t i = 0; i < count; i++) {
		if (i == UNFOLDED_FINDINGS)
			markup(page, "<details class=more><summary>%s</summary>",
			       counted(count - i, "more finding").text);
		write_finding(page, analysis, &analysis->findings[i], explained);
	}
	if (count < analysis->finding_count)
		element(page, "p class=quiet", "`cudalat report --details %s` has all %zu.",
			report->arguments, analysis->finding_count);
	markup(page, "%s</section>\n", count > UNFOLDED_FINDINGS ? "</details>" : "");

	open_section(page, "Idle time by place",
		     g_strdup("From the top: the account, the calls from the outermost in, and the "
			      "cause. Point at a box for its name."));
	chart_flame(page, analysis);
	markup(page, "</section>\n");
}

static void write_slow_steps(GString *page, const struct analysis *analysis)
{
	if (!analysis->slow_step_count)
		return;
	open_section(page, "Slow steps", g_strdup(SLOW_STEP_KEY));
	markup_table(page, slow_step_table(analysis), NULL, NULL);
	markup(page, "</section>\n");
}

static void draw_histogram(GString *page, size_t row, const void *context)
{
	const struct analysis *analysis = context;

	chart_histogram(page, row ? &analysis->distributions[row - 1].histogram : NULL);
}

static void write_overview(GString *page, const struct analysis *analysis, GHashTable *explained)
{
	g_autofree char *job = job_summary(analysis);
	g_autofree char *trust = trust_summary(analysis);

	open_section(page, "Trust", g_strconcat(job, "; ", trust, NULL));
	markup_table(page, trust_facts(analysis), NULL, NULL);
	markup(page, "</section>\n");

	open_section(
		page, "Latency over time",
		g_strdup_printf("Stalls have the colour of their cause, as below. A dot is the "
				"mean over %s and its line reaches the worst, on a log scale.",
				format_duration(analysis->series.step_ns).text));
	chart_over_time(page, analysis, explained);
	markup(page, "</section>\n");

	open_section(page, "Time lost", lost_summary(analysis));
	markup_table(page, cause_table(analysis), NULL, NULL);
	markup(page, "</section>\n");
}

static void write_not_lost(GString *page, const struct analysis *analysis)
{
	g_autoptr(Table) facts = not_lost_facts(analysis);

	if (table_is_empty(facts))
		return;
	markup(page, "<section><h2>Not counted as lost</h2>");
	markup_table(page, g_steal_pointer(&facts), NULL, NULL);
	markup(page, "</section>\n");
}

static void write_distributions(GString *page, const struct analysis *analysis)
{
	open_section(page, "Distributions", g_strdup(MEASURE_KEY ". Heights are logarithmic."));
	markup_table(page, distribution_table(analysis, "", NULL), draw_histogram, analysis);
	markup(page, "<h3>Tails</h3>");
	chart_tails(page, analysis);
	markup_table(page, step_table(analysis, MAX_OTHER_ROWS), NULL, NULL);
	markup(page, "</section>\n");
}

static void write_ranks(GString *page, const struct analysis *analysis)
{
	g_autoptr(Table) devices = device_table(analysis, MAX_RANK_ROWS);
	char *stragglers = straggler_summary(&analysis->stragglers);

	if (!table_is_empty(devices)) {
		open_section(page, "Ranks", device_summary(analysis, MAX_RANK_ROWS));
		markup_table(page, g_steal_pointer(&devices), NULL, NULL);
		markup(page, "</section>\n");
	}
	if (stragglers) {
		open_section(page, "Stragglers", stragglers);
		markup_table(page, straggler_table(&analysis->stragglers, MAX_RANK_ROWS), NULL,
			     NULL);
		markup_table(page, late_arrival_table(&analysis->stragglers, MAX_OTHER_ROWS), NULL,
			     NULL);
		markup(page, "</section>\n");
	}
}

static void write_entry(GString *page, const struct report *report, struct entry entry, bool open)
{
	const struct outlier *outlier = entry.outlier;
	g_autofree char *headline = outlier_headline(outlier);
	g_autofree char *name = subject_name(outlier);
	g_autofree char *cause = g_strdup_printf("span class='cause hue%d'",
						 cause_hue(report->analysis, outlier->cause));
	bool stall = outlier->role == ROLE_STALL;
	int64_t lost_ns = entry.group ? entry.group->lost_ns : outlier->lost_ns;

	markup(page, "<details%s><summary>", open ? " open" : "");
	element(page, "span class=quiet", "#%u", outlier->id);
	element(page, stall ? "span class=strong" : "span", "%s",
		format_duration(stall ? lost_ns : outlier->excess_ns).text);
	element(page, "span class=quiet", "%s",
		entry.group ? counted(entry.group->count, "time").text : role_name(outlier->role));
	element(page, "span", "%s", phase_name(outlier->phase));
	element(page, cause, "%s", cause_name(outlier->cause));
	element(page, "span class=quiet", "%s", time_of_day(outlier->wall_ns).text);
	element(page, "span", "%s", name);
	/* A link to something inside opens the details. */
	markup(page, "</summary><div id=o%u>", outlier->id);
	element(page, "p class=strong", "%s", headline);
	markup_table(page, cause_facts(report, outlier), NULL, NULL);
	if (outlier->timeline && outlier->timeline->count) {
		chart_timeline(page, outlier);
		element(page, "p class=caption",
			"The %s is shaded; this call and its work are red. Point at a box for its "
			"name.",
			phase_name(outlier->phase));
	}
	markup_table(page, sample_table(report, outlier), NULL, NULL);
	markup_table(page, part_table(outlier), NULL, NULL);
	markup_table(page, suspect_table(outlier), NULL, NULL);
	markup_table(page, place_facts(outlier), NULL, NULL);
	markup_table(page, stack_facts(report, outlier), NULL, NULL);
	markup(page, "</div></details>\n");
}

/* The worst of each group first, then the others while there is room. Adds each to `written`. */
static void write_outliers(GString *page, const struct report *report, GHashTable *written)
{
	const struct analysis *analysis = report->analysis;
	g_autoptr(GArray) entries = report_entries(report);
	size_t leading = entries->len, unfolded = MIN(leading, UNFOLDED_OUTLIERS), count = 0;

	open_section(page, "Outliers", outlier_summary(report, leading));
	for (size_t i = 0; i < analysis->outlier_count; i++)
		g_array_append_vals(entries, &(struct entry){ .outlier = analysis->outliers[i] },
				    1);
	for (size_t i = 0;
	     i < entries->len && count < report->top && page->len < OUTLIERS_FULL_BYTES; i++) {
		struct entry entry = g_array_index(entries, struct entry, i);

		if (!g_hash_table_add(written, (void *)entry.outlier))
			continue;
		if (count++ == unfolded)
			markup(page, "<details class=more><summary>%s</summary>",
			       leading > unfolded ? "Smaller ones"
						  : "Repeats, and outliers that lost no time");
		write_entry(page, report, entry, i == 0 && leading > 0);
	}
	if (count > unfolded)
		markup(page, "</details>");
	if (count < analysis->outlier_count)
		element(page, "p class=quiet",
			"This page leaves out %s; `cudalat explain ID %s` shows any.",
			counted(analysis->outlier_count - count, "outlier").text,
			report->arguments);
	markup(page, "</section>\n");
}

void html_report(FILE *file, const struct report *report)
{
	const struct analysis *analysis = report->analysis;
	g_autofree char *job = job_summary(analysis);
	g_autoptr(GString) page = g_string_new(NULL);
	g_autoptr(GString) outliers = g_string_new(NULL);
	g_autoptr(GHashTable) explained = g_hash_table_new(NULL, NULL);

	/* First, so that what is above them knows which ones it can link to. */
	write_outliers(outliers, report, explained);
	markup(page, "<!DOCTYPE html>\n<html lang=en><meta charset=utf-8>\n"
		     "<meta name=viewport content='width=device-width'>\n"
		     "<meta http-equiv=Content-Security-Policy "
		     "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n");
	element(page, "title", "cudalat: %s", job);
	markup(page, "\n<style>\n%s</style>\n", page_style);
	write_verdict(page, analysis);
	write_ledger(page, analysis);
	write_findings(page, report, explained);
	write_slow_steps(page, analysis);
	write_overview(page, analysis, explained);
	g_string_append(page, outliers->str);
	write_distributions(page, analysis);
	write_ranks(page, analysis);
	write_not_lost(page, analysis);
	markup(page, "</html>\n");
	fwrite(page->str, 1, page->len, file);
}
