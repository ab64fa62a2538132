/* cudalat diff: what changed between two traces. */
#include "cmd.h"
#include "input.h"
#include "output.h"
#include "render/changes.h"

static char *top, *threshold;
static struct window_texts window;
static gboolean json;

static const GOptionEntry options[] = {
	FLAG_OPTION("json", &json, "Print JSON, with every comparison"),
	VALUE_OPTION("top", 0, &top, "N",
		     "List N changes by name; by default 15. 0 lists them all, and all findings"),
	THRESHOLD_OPTION(&threshold),
	WINDOW_OPTIONS(&window),
	G_OPTION_ENTRY_NULL,
};

static int run(char **paths, size_t count)
{
	struct analysis_options settings = { .by_name = true };
	g_auto(Input) before = { 0 };
	g_auto(Input) after = { 0 };
	struct comparison *comparison;
	uint64_t most = 15;

	if (count != 2)
		return complain("diff needs two traces, not %zu", count);
	if (!option_count("--top", top, &most) ||
	    !option_threshold(threshold, &settings.threshold_ns) ||
	    !option_window(&window, &settings) || !input_open(&before, &paths[0], 1) ||
	    !input_open(&after, &paths[1], 1) || !input_analyze(&before, settings) ||
	    !input_analyze(&after, settings))
		return STATUS_TROUBLE;
	comparison = compare(before.analysis, after.analysis);
	if (json)
		json_changes(stdout, comparison);
	else
		text_changes(stdout, comparison, most ? most : SIZE_MAX);
	comparison_free(comparison);
	return finish_standard_output();
}

const struct verb diff_verb = {
	.name = "diff",
	.operands = "A B",
	.summary = "What changed between two traces",
	.options = options,
	.run = run,
};
