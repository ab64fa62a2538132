#include "doctor.h"

#include <math.h>

#include "terminal.h"
#include "trust.h"
#include "words.h"

static void print_checks(struct terminal *terminal, const struct diagnosis *diagnosis)
{
	static const struct {
		const char *word;
		enum tone tone;
	} verdicts[] = {
		[VERDICT_OK] = { "ok", TONE_GOOD },
		[VERDICT_NOTE] = { "note", TONE_PLAIN },
		[VERDICT_PROBLEM] = { "PROBLEM", TONE_WARNING },
		[VERDICT_UNKNOWN] = { "unknown", TONE_QUIET },
	};
	struct table *table = table_new("check|result|finding");
	unsigned int problems = 0;

	table->prose = true;
	for (unsigned int i = 0; i < diagnosis->checks->len; i++) {
		const struct check *check = &g_array_index(diagnosis->checks, struct check, i);

		problems += check->verdict == VERDICT_PROBLEM;
		add_text(table, check->subject);
		add_cell(table, verdicts[check->verdict].tone, "%s", verdicts[check->verdict].word);
		add_text(table, check->finding);
		if (check->remedy) {
			add_text(table, "");
			add_cell(table, TONE_QUIET, "try");
			add_text(table, check->remedy);
		}
	}
	if (!diagnosis->has_gpu)
		print_heading(
			terminal, "Checks",
			"no GPU could be used, so there are no measurements. report, explain, "
			"export and diff need none, and read traces from other machines");
	else
		print_heading(terminal, "Checks", "%s",
			      problems ? counted(problems, "problem").text : "tracing works here");
	print_table(terminal, table);
}

static void add_microseconds(struct table *table, struct estimate ns, bool is_difference)
{
	if (is_difference && !is_clear(ns))
		add_cell(table, TONE_QUIET, "(%+.2f +-%.2f)", ns.mean / 1e3, ns.spread / 1e3);
	else
		add_cell(table, TONE_PLAIN, is_difference ? "%+.2f +-%.2f" : "%.2f +-%.2f",
			 ns.mean / 1e3, ns.spread / 1e3);
}

static void print_floor(struct terminal *terminal, const struct diagnosis *diagnosis)
{
	const struct launch_floor *floor = &diagnosis->floor;
	struct table *table = table_new("us|>launch call|>launch and sync|>node of a graph");
	struct table *facts = facts_new();

	for (int mode = 0; mode < TRACING_COUNT; mode++) {
		g_autofree char *label =
			g_strconcat(tracing_names[mode], mode == UNTRACED ? "" : " adds", NULL);

		add_text(table, label);
		for (int measure = 0; measure < FLOOR_COUNT; measure++) {
			if (floor->measured[mode])
				add_microseconds(table, floor->ns[mode][measure], mode != UNTRACED);
			else
				add_text(table, "-");
		}
	}
	add_fact(facts, TONE_PLAIN, "spread",
		 "+- is a 95%% confidence interval, which more --rounds narrow. A figure in "
		 "parentheses lies inside its own, and shows no difference");
	if (diagnosis->call_cost_ns)
		add_fact(facts, TONE_PLAIN, "hook",
			 "timed alone and with warm caches, recording a call takes %s",
			 format_duration(diagnosis->call_cost_ns).text);
	print_heading(terminal, "Launch floor",
		      "empty kernels, in %s of a new process for each mode",
		      counted(floor->rounds, "round").text);
	print_table(terminal, table);
	print_table_apart(terminal, facts);
}

void print_diagnosis(FILE *file, const struct diagnosis *diagnosis)
{
	struct terminal terminal = terminal_for(file);

	print_checks(&terminal, diagnosis);
	if (diagnosis->floor.measured[UNTRACED])
		print_floor(&terminal, diagnosis);
}

static void add_time(struct table *table, struct estimate ns, const char *plus)
{
	add_cell(table, TONE_PLAIN, "%s%s +-%s", ns.mean > 0 ? plus : "",
		 format_duration(llround(ns.mean)).text, format_duration(llround(ns.spread)).text);
}

static void add_conclusion(struct table *facts, const char *label, struct estimate added,
			   double untraced_ns)
{
	double percent = 100 * added.mean / untraced_ns, spread = 100 * added.spread / untraced_ns;

	if (untraced_ns <= 0)
		add_fact(facts, TONE_PLAIN, label, "too short to compare");
	else if (is_clear(added))
		add_fact(facts, TONE_STRONG, label, "%.1f%% +-%.1f%% %s when traced", fabs(percent),
			 spread, percent > 0 ? "more" : "less");
	else
		add_fact(facts, TONE_PLAIN, label,
			 "no difference shown; it lies between %+.1f%% and %+.1f%%",
			 percent - spread, percent + spread);
}

static void add_recorded(struct table *facts, const struct trial *trial)
{
	const struct analysis *analysis = trial->analysis;
	const char *obstacle;

	if (trial->mode == TRACED_OFF)
		return;
	if (!analysis) {
		add_fact(facts, TONE_WARNING, "recorded",
			 "no CUDA call, so this is not what tracing a job costs");
		return;
	}
	add_fact(facts, TONE_PLAIN, "recorded", "%s and %s in one traced run",
		 counted(analysis->totals.calls, "call").text,
		 counted(analysis->totals.operations, "GPU operation").text);
	if (analysis->totals.dropped || analysis->totals.missing)
		add_fact(facts, TONE_WARNING, "lost",
			 "%s dropped and %s never came, so a whole trace may cost more",
			 counted(analysis->totals.dropped, "record").text,
			 format_count(analysis->totals.missing).text);
	obstacle = obstacle_to(analysis, CUDALAT_CAPABILITY_DEVICE_TIMES);
	if (trial->mode == TRACED_FULL && obstacle)
		add_fact(facts, TONE_WARNING, "CUPTI", "its cost is left out, in whole or part: %s",
			 obstacle);
}

void print_trial(FILE *file, const struct trial *trial)
{
	static const char *const times[] = { "wall time", "CPU time" };
	struct terminal terminal = terminal_for(file);
	struct table *table = table_new("a run|>untraced|>traced|>difference");
	struct table *facts = facts_new();

	for (int time = 0; time < JOB_TIME_COUNT; time++) {
		add_text(table, times[time]);
		add_time(table, trial->untraced[time], "");
		add_time(table, trial->traced[time], "");
		add_time(table, trial->added[time], "+");
		add_conclusion(facts, times[time], trial->added[time], trial->untraced[time].mean);
	}
	add_recorded(facts, trial);
	add_fact(facts, TONE_PLAIN, "spread",
		 "+- is a 95%% confidence interval, which more --rounds narrow. Times are of whole "
		 "runs, with the tracer's start and end");
	/* The job's own output came before. */
	fputc('\n', file);
	print_heading(&terminal, "Cost of tracing", "%s in mode %s, %s", trial->command[0],
		      tracing_names[trial->mode], counted(trial->rounds, "round").text);
	print_table(&terminal, table);
	print_table_apart(&terminal, facts);
}
