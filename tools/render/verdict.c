#include "verdict.h"

#include <string.h>

#include "hang.h"
#include "ranks.h"
#include "words.h"

/* A loss is named from one part in this many of the time after warm-up. */
#define NOTABLE_PARTS 50
/* So is a single stall of this length, if it is also as long as this many usual steps. */
#define NOTABLE_STALL_NS (10 * MS)
#define NOTABLE_STEPS 2
#define CULPRIT_CHARACTERS 60
#define PLACE_CHARACTERS 100

static bool has_several_gpus(const struct analysis *analysis)
{
	size_t count = 0;

	for (size_t i = 0; i < analysis->process_count; i++)
		for (size_t j = 0; j < analysis->processes[i]->device_count; j++)
			count += analysis->processes[i]->devices[j].operations > 0;
	return count > 1;
}

/*
 * "The GPU was idle for 70% of the run". Unknown time could be either, so both are lower bounds.
 * False if it can only say how much is unknown.
 */
static bool say_use(GString *text, const struct analysis *analysis, const char *state, int64_t ns)
{
	const struct ledger *ledger = &analysis->ledger;
	int64_t unknown_ns = ledger->ns[ACCOUNT_UNKNOWN];
	bool unsure = unknown_ns > ledger->span_ns / 100;
	bool several = has_several_gpus(analysis);
	const char *whole = analysis->has_window ? "window" : "run";

	if (unsure && ns <= ledger->span_ns / 100) {
		g_string_append_printf(text, "What the GPU%s did is unknown for %s of the %s",
				       several ? "s" : "",
				       format_share(unknown_ns, ledger->span_ns).text, whole);
		return false;
	}
	g_string_append_printf(text, "The %s %s for %s%s of the %s",
			       several ? "GPUs were" : "GPU was", state, unsure ? "at least " : "",
			       format_share(ns, ledger->span_ns).text, whole);
	if (unsure)
		g_string_append_printf(text, " (%s is unknown)",
				       format_share(unknown_ns, ledger->span_ns).text);
	return true;
}

static int64_t idle_time(const struct ledger *ledger)
{
	return ledger->span_ns - ledger->ns[ACCOUNT_BUSY] - ledger->ns[ACCOUNT_UNKNOWN];
}

static const char *const harmless_idleness[ACCOUNT_COUNT] = {
	[ACCOUNT_LAUNCH_BOUND] = "in short gaps between launches",
	[ACCOUNT_WAITING] = "for want of work",
	[ACCOUNT_WARM_UP] = "in warm-up",
};

/* The account with most of the idle time, if there is much; or else ACCOUNT_BUSY. */
static enum account most_idle(const struct ledger *ledger)
{
	for (enum account account = ACCOUNT_STALL; account < ACCOUNT_UNKNOWN; account++)
		if (ledger->ns[account] > MAX(idle_time(ledger) / 2, ledger->span_ns / 20))
			return account;
	return ACCOUNT_BUSY;
}

static bool is_notable(const struct ledger *ledger, int64_t ns)
{
	return ns > (ledger->span_ns - ledger->ns[ACCOUNT_WARM_UP]) / NOTABLE_PARTS;
}

bool verdict_accuses(const struct analysis *analysis)
{
	const struct finding *first = analysis->findings;

	if (!analysis->finding_count || !first->accuses)
		return false;
	return is_notable(&analysis->ledger, first->cost_ns) ||
	       (first->worst_ns >= NOTABLE_STALL_NS &&
		first->worst_ns / NOTABLE_STEPS >= analysis->loop.usual_ns);
}

/* Of a place too long for a sentence it keeps the user's own frame, which follows ", from ". */
static void say_cause(GString *text, const struct finding *finding)
{
	/* What merely remains has no culprit that says more than its place. */
	const char *culprit = cause_has(finding->cause, TRAIT_REMAINDER) ? NULL : finding->culprit;
	const char *from = g_strrstr(finding->place, ", from ");
	const char *own = from ? from + strlen(", from ") : finding->place;
	bool has_place = culprit && g_str_has_suffix(culprit, own);

	g_string_append(text, finding->cause == CAUSE_UNEXPLAINED ? "an unknown cause"
								  : cause_name(finding->cause));
	if (culprit) {
		append_abridged(text, " (", culprit,
				has_place ? PLACE_CHARACTERS : CULPRIT_CHARACTERS);
		g_string_append_c(text, ')');
	}
	g_string_append_printf(text, " in %s", how_often(finding).text);
	if (!has_place)
		append_abridged(text, ", at ",
				strlen(finding->place) > PLACE_CHARACTERS ? own : finding->place,
				PLACE_CHARACTERS);
}

static void say_finding(GString *text, const struct analysis *analysis,
			const struct finding *finding)
{
	const struct ledger *ledger = &analysis->ledger;
	enum account most = most_idle(ledger);
	struct figure cost = format_duration(finding->cost_ns);

	if (finding->idle_ns < finding->cost_ns / 2 && ledger->ns[ACCOUNT_BUSY]) {
		say_use(text, analysis, "busy", ledger->ns[ACCOUNT_BUSY]);
		g_string_append_printf(text, ", but work was late by %s through ", cost.text);
	} else {
		/* A process knows only whether its own work ran. */
		const char *state = cause_has(finding->cause, TRAIT_SHARES_GPU)
					    ? "idle or in other hands"
					    : "idle";

		if (say_use(text, analysis, state, idle_time(ledger)) &&
		    (most == ACCOUNT_WAITING || most == ACCOUNT_WARM_UP))
			g_string_append_printf(text, ", mostly %s", harmless_idleness[most]);
		g_string_append_printf(text, "; the largest loss is %s (%s) to ", cost.text,
				       format_share(finding->cost_ns, ledger->span_ns).text);
	}
	if (finding->kind == ACCOUNT_LAUNCH_BOUND) {
		g_string_append(text, "short gaps, as the host cannot launch fast enough");
		return;
	}
	say_cause(text, finding);
	if (analysis->process_count > 1 && finding->process)
		g_string_append_printf(text, ", worst on %s", process_label(finding->process).text);
}

static bool is_member(const struct late_group *group, const struct process *process)
{
	for (size_t i = 0; i < group->count; i++)
		if (group->members[i].process == process)
			return true;
	return false;
}

/* The costliest finding that has the cause of the late ranks, and was worst on one; or NULL. */
static const struct finding *finding_of_stragglers(const struct analysis *analysis)
{
	const struct late_group *group = &analysis->stragglers.group;
	enum cause cause = group->members[group->worst].cause;

	for (size_t i = 0; i < analysis->finding_count && analysis->findings[i].accuses; i++) {
		const struct finding *finding = &analysis->findings[i];

		if (cause != CAUSE_UNEXPLAINED && finding->cause == cause && finding->worst &&
		    is_member(group, finding->process))
			return finding;
	}
	return NULL;
}

/* Where all ranks stall at random, one of them still comes last most often. */
static bool stands_out(const struct stragglers *stragglers)
{
	int64_t cost_ns = 0;

	for (size_t i = 0; i < stragglers->row_count; i++)
		accumulate(&cost_ns, stragglers->rows[i].cost_ns);
	return stragglers->group.cost_ns >= cost_ns / 3;
}

/* What the others waited is in no finding that accuses, so it is set against the first here. */
static bool stragglers_lead(const struct analysis *analysis)
{
	const struct late_group *group = &analysis->stragglers.group;
	const struct finding *own = finding_of_stragglers(analysis), *first = analysis->findings;

	if (!verdict_accuses(analysis))
		return true;
	if (!stands_out(&analysis->stragglers))
		return false;
	if (own)
		return own == first || own->cost_ns + group->cost_ns > first->cost_ns;
	return group->cost_ns > first->cost_ns && !is_member(group, first->process);
}

/* A rank that waits inside a collective keeps its GPU busy, so the ledger does not show it. */
static void say_stragglers(GString *text, const struct late_group *group,
			   const struct finding *finding)
{
	enum manner manner = rank_row_manner(&group->members[group->worst]);
	g_autofree char *name = late_group_name(group);

	g_string_append_printf(text, "; %s kept the others waiting for %s", name,
			       format_duration(group->cost_ns).text);
	if (finding) {
		g_string_append(text, " through ");
		say_cause(text, finding);
	} else if (manner) {
		g_string_append(text, manner == MANNER_LAUNCHED_LATE ? " by launching late"
								     : " by computing slowly");
	}
}

static void say_small_losses(GString *text, const struct analysis *analysis)
{
	int64_t cost_ns = 0, worst_ns = 0;

	for (size_t i = 0; i < analysis->finding_count && analysis->findings[i].accuses; i++) {
		cost_ns += analysis->findings[i].cost_ns;
		worst_ns = MAX(worst_ns, analysis->findings[i].worst_ns);
	}
	if (cost_ns)
		g_string_append_printf(text, "; small losses add up to %s, none longer than %s",
				       format_share(cost_ns, analysis->ledger.span_ns).text,
				       format_duration(worst_ns).text);
	else
		g_string_append(text, "; no stall was seen");
	if (analysis->warnings->len)
		g_string_append_printf(text, ", but this trace could hide %s",
				       cost_ns ? "more" : "one");
}

char *verdict_sentence(const struct analysis *analysis)
{
	const struct ledger *ledger = &analysis->ledger;
	const struct late_group *group = &analysis->stragglers.group;
	bool straggles = group->count && is_notable(ledger, group->cost_ns);
	GString *text = g_string_new(NULL);

	if (analysis->silence.process) {
		say_hang(text, analysis);
	} else if (analysis->starting) {
		say_start(text, analysis);
	} else if (!ledger->span_ns) {
		g_string_append(text, "No work was seen to run on a GPU");
	} else if (straggles && stragglers_lead(analysis)) {
		if (idle_time(ledger) > ledger->ns[ACCOUNT_BUSY])
			say_use(text, analysis, "idle", idle_time(ledger));
		else
			say_use(text, analysis, "busy", ledger->ns[ACCOUNT_BUSY]);
		say_stragglers(text, group, finding_of_stragglers(analysis));
	} else if (verdict_accuses(analysis)) {
		say_finding(text, analysis, analysis->findings);
		if (straggles)
			say_stragglers(text, group, NULL);
	} else {
		const char *idleness = harmless_idleness[most_idle(ledger)];

		if (say_use(text, analysis, "busy", ledger->ns[ACCOUNT_BUSY]) && idleness)
			g_string_append_printf(text, ", and idle mostly %s", idleness);
		say_small_losses(text, analysis);
	}
	g_string_append_c(text, '.');
	return g_string_free(text, FALSE);
}
