/* cudalat explain: one outlier in full. */
#include "cmd.h"
#include "input.h"
#include "output.h"
#include "util/units.h"

static char *threshold;
static struct window_texts window;
static gboolean json;

static const GOptionEntry options[] = {
	FLAG_OPTION("json", &json, "Print JSON, with whole stacks"),
	THRESHOLD_OPTION(&threshold),
	WINDOW_OPTIONS(&window),
	G_OPTION_ENTRY_NULL,
};

static int run(char **operands, size_t count)
{
	struct analysis_options settings = { 0 };
	g_auto(Input) input = { 0 };
	const struct outlier *outlier;
	struct report report;
	guint64 id;

	if (count == 0)
		return complain("explain needs an outlier's id without its #, as in `cudalat "
				"explain 1`");
	if (!g_ascii_string_to_unsigned(operands[0] + (operands[0][0] == '#'), 10, 1, G_MAXUINT64,
					&id, NULL))
		return complain("'%s' is not an outlier's id, such as 1", operands[0]);
	if (!option_threshold(threshold, &settings.threshold_ns) ||
	    !option_window(&window, &settings) || !input_open(&input, operands + 1, count - 1) ||
	    !input_analyze(&input, settings))
		return STATUS_TROUBLE;
	outlier = analysis_outlier(input.analysis, id);
	if (!outlier)
		return complain("there is no outlier %s: the report has %zu over %s", operands[0],
				input.analysis->outlier_count,
				format_duration(input.analysis->threshold_ns).text);
	input_warn(&input);
	report = input_report(&input, RANK_BY_LOST, 1);
	(json ? json_explanation : text_explanation)(stdout, &report, outlier);
	return finish_standard_output();
}

const struct verb explain_verb = {
	.name = "explain",
	.operands = "ID [TRACE...]",
	.summary = "One outlier in full, with every suspect and its evidence",
	.options = options,
	.run = run,
};
