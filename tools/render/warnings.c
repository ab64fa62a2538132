#include "warnings.h"

#define MAX_LISTED 3

/* A warning that is only a count reads "LABEL: 3 NOUNs FATE". */
struct wording {
	const char *label, *noun, *fate;
};

static const struct wording wordings[] = {
	[WARNING_UNFINISHED] = { .label = "unfinished" },
	[WARNING_MORE_UNFINISHED] = { .label = "unfinished" },
	[WARNING_NO_END] = { .label = "no end" },
	[WARNING_UNTRACED_ON_GPU] = { .label = "untraced" },
	[WARNING_UNTRACED_DRIVER] = { .label = "untraced" },
	[WARNING_REMOVED] = { .label = "removed" },
	[WARNING_DROPPED_EARLIER] = { "dropped", "record", " earlier in the run" },
	[WARNING_MISSING] = { "missing", "device record", " never came" },
	[WARNING_UNPAIRED] = { "unpaired", "operation",
			       " with no call in the trace, and so no queue time" },
	[WARNING_BAD_TIMES] = { "bad times", "record", " with zero or impossible times, left out" },
	[WARNING_INVALID] = { "invalid", "event", " made no sense, left out" },
	[WARNING_UNKNOWN_DELAY] = { "unknown", "operation",
				    " may have awaited something unrecorded, so delay is unknown" },
	[WARNING_ESTIMATED] = { .label = "cannot see" },
	[WARNING_BLIND_SPOT] = { .label = "cannot see" },
	[WARNING_NO_WORK] = { .label = "no work" },
};

static const struct wording loss_wordings[LOSS_KINDS] = {
	[CUDALAT_LOSS_CALLS] = { "dropped", "call", "" },
	[CUDALAT_LOSS_OPERATIONS] = { "dropped", "device record", "" },
	[CUDALAT_LOSS_EVIDENCE] = { "dropped", "record", " of evidence" },
	[CUDALAT_LOSS_OUTPUT] = { "dropped", "event", " on the way out" },
	[CUDALAT_LOSS_OVERWRITTEN] = { "overwritten", "old chunk",
				       "; outliers, time lost and figures marked * cover "
				       "only the rest" },
	[CUDALAT_LOSS_DAMAGE] = { "damaged", "byte", " could not be read" },
};

static const struct wording *wording_of(const struct warning *warning)
{
	return warning->kind == WARNING_LOSS ? &loss_wordings[warning->loss_kind]
					     : &wordings[warning->kind];
}

struct phrase which_processes(const struct analysis *analysis, struct affected affected)
{
	struct phrase phrase = { "" };

	if (affected.count == 1 && analysis->process_count > 1)
		g_snprintf(phrase.text, sizeof(phrase.text), " (%s)",
			   process_label(affected.first).text);
	else if (affected.count < analysis->process_count)
		g_snprintf(phrase.text, sizeof(phrase.text), " (%s and %zu more)",
			   process_label(affected.first).text, affected.count - 1);
	return phrase;
}

char *untraced_text(const struct untraced *children, size_t count, bool used_gpu)
{
	g_autoptr(GString) list = g_string_new(NULL);
	size_t found = 0;

	for (size_t i = 0; i < count; i++)
		if (children[i].used_gpu == used_gpu && found++ < MAX_LISTED)
			append_item(list, "%s (pid %d)", children[i].program, children[i].pid);
	if (!found)
		return NULL;
	if (found > MAX_LISTED)
		g_string_append_printf(list, " and %zu more", found - MAX_LISTED);
	return g_strdup_printf("%s %s without cudalat and %s not in the trace: %s; keep LD_PRELOAD "
			       "in %s environment",
			       counted(found, "child process").text,
			       used_gpu ? "used the GPU" : "loaded CUDA's driver",
			       found > 1 ? "are" : "is", list->str, found > 1 ? "their" : "its");
}

static char *unfinished_text(const struct process *process, const struct unfinished *open)
{
	g_autofree char *name = short_name(open->returned && open->name ? open->name : open->api);

	return g_strdup_printf("%s %s after %s (%s, thread %d, since %s)", name,
			       open->returned ? "was not seen to end" : "had not returned",
			       format_duration(open->age_ns).text, process_label(process).text,
			       open->tid, time_of_day(wall_time(process, open->enter_ns)).text);
}

static char *thinned_text(const struct analysis *analysis, const char *whose)
{
	return g_strdup_printf(
		"of %s of the run%s only a sample and the worst stalls are left, to stay under "
		"CUDALAT_MAX_SIZE; the ledger and findings cover it all, as estimates where they "
		"have an error (+-); figures marked * cover only the rest",
		format_share(analysis->ledger.thinned_ns, analysis->ledger.span_ns).text, whose);
}

static char *warning_text(const struct analysis *analysis, const struct warning *warning)
{
	const struct wording *words = wording_of(warning);
	const struct blind_spot *spot = warning->blind_spot;
	uint64_t count = warning->count;
	struct phrase whose = { "" };

	if (warning->affected.count)
		whose = which_processes(analysis, warning->affected);
	switch (warning->kind) {
	case WARNING_UNFINISHED:
		return unfinished_text(warning->affected.first, warning->unfinished);
	case WARNING_MORE_UNFINISHED:
		return g_strdup_printf("%zu more, which --json lists", (size_t)count);
	case WARNING_NO_END:
		return g_strconcat("the job was killed or still runs, or its trace was cut short",
				   whose.text, count ? "; " : "",
				   count ? counted(count, "device record").text : "",
				   count ? " had not come" : "", NULL);
	case WARNING_UNTRACED_ON_GPU:
	case WARNING_UNTRACED_DRIVER:
		return untraced_text(analysis->untraced, analysis->untraced_count,
				     warning->kind == WARNING_UNTRACED_ON_GPU);
	case WARNING_REMOVED:
		return g_strdup_printf("%s of processes that had ended (%s), the oldest first, to "
				       "stay under CUDALAT_MAX_FOLDER_SIZE",
				       counted(count, "recording").text,
				       format_bytes(analysis->removed_bytes).text);
	case WARNING_LOSS:
		if (warning->loss_kind == CUDALAT_LOSS_OVERWRITTEN && analysis->ledger.thinned_ns)
			return thinned_text(analysis, whose.text);
		if (!count && *warning->reason)
			return g_strconcat(warning->reason, whose.text, NULL);
		return g_strconcat(counted(count, words->noun).text, words->fate, whose.text,
				   *warning->reason ? ": " : "", warning->reason, NULL);
	case WARNING_BLIND_SPOT:
		return g_strconcat(
			capability_name(spot->capability), spot->whole_run ? "" : " for ",
			spot->whole_run ? "" : format_duration(spot->end_ns - spot->start_ns).text,
			whose.text, ": ", spot->reason, NULL);
	case WARNING_ESTIMATED:
		return g_strdup("late starts and slow kernels: mode light only estimates device "
				"times; `cudalat attach` measures them");
	case WARNING_NO_WORK:
		return g_strdup("nothing ran on a GPU");
	default:
		return g_strconcat(counted(count, words->noun).text, words->fate, NULL);
	}
}

char *warning_line(const struct analysis *analysis, size_t index)
{
	const struct warning *warning = &g_array_index(analysis->warnings, struct warning, index);
	g_autofree char *text = warning_text(analysis, warning);

	return g_strconcat(wording_of(warning)->label, ": ", text, NULL);
}

struct table *warning_facts(const struct analysis *analysis)
{
	struct table *facts = facts_new();

	for (size_t i = 0; i < analysis->warnings->len; i++) {
		const struct warning *warning =
			&g_array_index(analysis->warnings, struct warning, i);
		g_autofree char *text = warning_text(analysis, warning);

		add_fact(facts, TONE_WARNING, wording_of(warning)->label, "%s", text);
	}
	return facts;
}
