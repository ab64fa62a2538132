#include "explanation.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "stacks.h"
#include "words.h"

#define MAX_REPEATS_LISTED 8
#define MAX_FRAMES_LISTED 16
#define BRIEF_STEP_BYTES 40

const struct process *culprit_process(const struct outlier *outlier)
{
	return outlier->culprit_process ? outlier->culprit_process : outlier->process;
}

static void add_cause(struct table *facts, const struct outlier *outlier)
{
	if (outlier->cause == CAUSE_UNEXPLAINED)
		add_fact(facts, TONE_PLAIN, "cause", "unexplained: %s", outlier->evidence);
	else
		add_fact(facts, TONE_PLAIN, "cause", "%s (%s): %s", cause_name(outlier->cause),
			 confidence_name(outlier->confidence), outlier->evidence);
}

static void add_culprit(struct table *facts, const struct report *report,
			const struct outlier *outlier, bool even_if_said)
{
	g_autofree char *site = outlier->culprit_stack == outlier->stack
					? NULL
					: stack_site(report->symbols, culprit_process(outlier),
						     outlier->culprit_stack);
	g_autofree char *name = NULL;
	g_autoptr(GString) text = NULL;
	bool said;

	if (!outlier->culprit)
		return;
	name = subject_name(outlier);
	said = strstr(outlier->evidence, outlier->culprit) || strcmp(outlier->culprit, name) == 0;
	text = g_string_new(outlier->culprit);
	if (site && !strstr(outlier->culprit, site))
		append_item(text, "%s %s",
			    outlier->culprit_stack_of_first_launch ? "first launched at" : "from",
			    site);
	if (site || even_if_said || !said)
		add_abridged(facts, "culprit", text->str);
}

static void add_pattern(struct table *facts, const struct group *group)
{
	g_autoptr(GString) text = g_string_new(NULL);

	if (group && group->period_ns)
		append_item(text, "periodic, every %s", format_duration(group->period_ns).text);
	if (group && group->late_excess_ns)
		append_item(text, "growing with run time, from %s to %s",
			    format_duration(group->early_excess_ns).text,
			    format_duration(group->late_excess_ns).text);
	if (text->len)
		add_fact(facts, TONE_STRONG, "pattern", "%s", text->str);
}

static void add_advice(struct table *facts, const struct outlier *outlier, bool wanted)
{
	if (outlier->within_tracing_cost)
		add_fact(facts, TONE_WARNING, "beware",
			 "tracing itself can account for half of it or more");
	/* The advice for an unexplained one is to read its explanation. */
	if (wanted && outlier->advice && outlier->cause != CAUSE_UNEXPLAINED)
		add_fact(facts, TONE_PLAIN, "try", "%s", outlier->advice);
}

static void append_stream(GString *text, const struct outlier *outlier)
{
	if (outlier->device >= 0)
		append_item(text, "GPU %d", outlier->device);
	if (outlier->stream >= 0)
		append_item(text, "stream %" PRId64, outlier->stream);
}

static void append_site(GString *text, const struct report *report, const struct outlier *outlier)
{
	g_autofree char *site = stack_site(report->symbols, outlier->process, outlier->stack);

	if (site)
		append_item(text, "%s%s", site,
			    outlier->stack_of_first_launch ? " (at its first launch)" : "");
}

/* Of ranges that nest, such as "train > forward > attention", only the innermost. */
static void append_step(GString *text, const char *step)
{
	const char *inner = g_strrstr(step, " > ");

	append_item(text, "in %s",
		    inner && strlen(step) > BRIEF_STEP_BYTES ? inner + strlen(" > ") : step);
}

struct table *brief_facts(const struct report *report, const struct outlier *outlier,
			  bool with_advice)
{
	g_autoptr(GString) place = g_string_new(NULL);
	struct table *facts = facts_new();

	add_fact(facts, TONE_PLAIN, evidence_label(outlier->cause, outlier->confidence), "%s",
		 outlier->evidence);
	add_culprit(facts, report, outlier, false);
	append_site(place, report, outlier);
	if (report->analysis->process_count > 1)
		append_item(place, "%s", process_label(outlier->process).text);
	append_stream(place, outlier);
	if (outlier->queue_ns != UNKNOWN_NS)
		append_item(place, "queue %s", format_duration(outlier->queue_ns).text);
	if (outlier->step)
		append_step(place, outlier->step);
	if (place->len)
		add_abridged(facts, "at", place->str);
	add_pattern(facts, outlier->group);
	add_advice(facts, outlier, with_advice);
	return facts;
}

char *outlier_headline(const struct outlier *outlier)
{
	static const char *const places[PHASE_COUNT] = {
		[PHASE_GAP] = "the gap before", [PHASE_CALL] = "the call of",
		[PHASE_WAIT] = "the wait of",	[PHASE_DELAY] = "the delay of",
		[PHASE_RUN] = "the run of",	[PHASE_WAKE] = "the wake-up from",
	};
	bool launches = outlier->phase == PHASE_CALL && outlier->name && *outlier->name;
	const char *place = launches ? "the call that launched" : places[outlier->phase];
	g_autofree char *name = subject_name(outlier);

	if (outlier->role == ROLE_STALL)
		return g_strdup_printf("%s lost in %s %s", format_duration(outlier->lost_ns).text,
				       place, name);
	return g_strdup_printf("%s of excess in %s %s: %s, which loses no time",
			       format_duration(outlier->excess_ns).text, place, name,
			       role_name(outlier->role));
}

static void add_repeats(struct table *facts, const struct analysis *analysis,
			const struct outlier *outlier)
{
	g_autoptr(GString) ids = g_string_new(NULL);
	const struct group *group = outlier->group;
	size_t listed = 0;

	if (!group || group->count < 2)
		return;
	for (size_t i = 0; i < analysis->outlier_count && listed < MAX_REPEATS_LISTED; i++) {
		if (analysis->outliers[i]->group == group && analysis->outliers[i] != outlier) {
			g_string_append_printf(ids, " #%u", analysis->outliers[i]->id);
			listed++;
		}
	}
	add_fact(facts, TONE_PLAIN, "repeats", "%s, %s in all; also%s%s",
		 counted(group->count, "time").text,
		 format_duration(outlier->role == ROLE_STALL ? group->lost_ns : group->excess_ns)
			 .text,
		 ids->str, listed + 1 < group->count ? " and more" : "");
}

struct table *cause_facts(const struct report *report, const struct outlier *outlier)
{
	g_autoptr(GString) site = g_string_new(NULL);
	struct table *facts = facts_new();

	add_cause(facts, outlier);
	add_culprit(facts, report, outlier, true);
	append_site(site, report, outlier);
	if (site->len)
		add_abridged(facts, "at", site->str);
	if (outlier->step)
		add_abridged(facts, "in", outlier->step);
	add_repeats(facts, report->analysis, outlier);
	add_pattern(facts, outlier->group);
	add_advice(facts, outlier, true);
	return facts;
}

struct table *place_facts(const struct outlier *outlier)
{
	g_autofree char *process = process_description(outlier->process);
	g_autoptr(GString) call = g_string_new(outlier->api);
	struct table *facts = facts_new();

	if (outlier->wall_ns != UNKNOWN_NS)
		add_fact(facts, TONE_PLAIN, "when", "%s", date_and_time(outlier->wall_ns).text);
	add_fact(facts, TONE_PLAIN, "process", "%s", process);
	append_item(call, "thread %d", outlier->tid);
	append_stream(call, outlier);
	if (outlier->correlation)
		append_item(call, "correlation %" PRIu64, outlier->correlation);
	if (outlier->queue_ns != UNKNOWN_NS)
		append_item(call, "queue %s", format_duration(outlier->queue_ns).text);
	add_fact(facts, TONE_PLAIN, "call", "%s", call->str);
	if (outlier->name)
		add_abridged(facts, "work", outlier->name);
	return facts;
}

static void add_microseconds(struct table *table, enum tone tone, int64_t ns)
{
	uint64_t tenths = ((uint64_t)llabs(ns) + 50) / 100;

	add_cell(table, tone, "%s%s.%u", ns < 0 ? "-" : "", format_count(tenths / 10).text,
		 (unsigned int)(tenths % 10));
}

struct table *part_table(const struct outlier *outlier)
{
	static const char *const meanings[PHASE_COUNT] = {
		[PHASE_GAP] = "the GPU had run out of work, and no launch had begun",
		[PHASE_CALL] = "inside the CUDA call",
		[PHASE_WAIT] = "behind work that it was told to wait for",
		[PHASE_DELAY] = "ready to run, but not started",
		[PHASE_RUN] = "running on the GPU",
		[PHASE_WAKE] = "the work was done, but the call had not returned",
	};
	struct table *table = table_new("part|>us|>share|");
	double sum_ns = 0;
	long shown = 0;

	table->prose = true;
	for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
		enum tone tone = phase == outlier->phase ? TONE_STRONG : TONE_PLAIN;
		long reached;

		if (outlier->parts_ns[phase] == UNKNOWN_NS)
			continue;
		/* Rounding the running sum keeps the total at exactly 100. */
		sum_ns += (double)outlier->parts_ns[phase];
		reached = lround(1000 * sum_ns / (double)MAX(outlier->total_ns, 1));
		add_cell(table, tone, "%s", phase_name(phase));
		add_microseconds(table, tone, outlier->parts_ns[phase]);
		add_cell(table, tone, "%.1f%%", (double)(reached - shown) / 10);
		if (phase == outlier->phase)
			add_cell(table, TONE_PLAIN, "%s; usually %s", meanings[phase],
				 format_duration(outlier->usual_ns).text);
		else
			add_cell(table, TONE_QUIET, "%s", meanings[phase]);
		shown = reached;
	}
	return table;
}

/* Lists the causes that were not tried, so that nobody takes them for ruled out. */
static void add_other_phases(struct table *table, enum phase phase, const struct suspect *suspects,
			     size_t count)
{
	g_autoptr(GString) names = g_string_new(NULL);
	bool tried[CAUSE_COUNT] = { false };

	for (size_t i = 0; i < count; i++)
		tried[suspects[i].cause] = true;
	for (enum cause cause = 0; cause < CAUSE_UNEXPLAINED; cause++)
		if (!tried[cause])
			append_item(names, "%s", cause_name(cause));
	add_text(table, "the rest");
	add_cell(table, TONE_QUIET, "untried");
	add_cell(table, TONE_QUIET, "these are looked for only outside the %s: %s",
		 phase_name(phase), names->str);
}

struct table *suspect_table(const struct outlier *outlier)
{
	static const enum answer order[] = { ANSWER_YES, ANSWER_NO, ANSWER_CANNOT_SEE };
	static const enum tone tones[] = {
		[ANSWER_YES] = TONE_STRONG,
		[ANSWER_NO] = TONE_PLAIN,
		[ANSWER_CANNOT_SEE] = TONE_WARNING,
	};
	struct table *table = table_new("suspect|answer|evidence");
	const struct suspect *suspects = outlier->suspects;
	size_t count = outlier->suspect_count;

	table->prose = true;
	for (size_t pass = 0; pass < G_N_ELEMENTS(order); pass++) {
		for (size_t i = 0; i < count; i++) {
			if (suspects[i].answer != order[pass])
				continue;
			add_text(table, cause_name(suspects[i].cause));
			add_cell(table, tones[order[pass]], "%s", answer_name(order[pass]));
			add_text(table, suspects[i].evidence);
		}
	}
	add_other_phases(table, outlier->phase, suspects, count);
	return table;
}

static void add_stack(struct table *facts, const char *label, GPtrArray *lines)
{
	for (size_t i = 0; i < MIN(lines->len, MAX_FRAMES_LISTED); i++)
		add_abridged(facts, i ? "" : label, lines->pdata[i]);
	if (lines->len > MAX_FRAMES_LISTED)
		add_fact(facts, TONE_QUIET, "", "and %u more, which `explain --json` lists",
			 lines->len - MAX_FRAMES_LISTED);
	g_ptr_array_unref(lines);
}

struct table *stack_facts(const struct report *report, const struct outlier *outlier)
{
	const char *nameless =
		stack_nameless_module(report->symbols, outlier->process, outlier->stack);
	struct table *facts = facts_new();

	add_stack(facts, outlier->stack_of_first_launch ? "first launch" : "stack",
		  stack_lines(report->symbols, outlier->process, outlier->stack));
	add_stack(facts,
		  outlier->culprit_stack_of_first_launch ? "culprit's first launch" : "culprit's",
		  stack_lines(report->symbols, culprit_process(outlier), outlier->culprit_stack));
	if (nameless)
		add_fact(facts, TONE_QUIET, "no names",
			 "they need the same build of %s, with symbols", nameless);
	return facts;
}
