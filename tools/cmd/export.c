/* cudalat export: every operation, for a spreadsheet or a timeline viewer. */
#include "render/export.h"
#include "cmd.h"
#include "input.h"
#include "output.h"

static char *path, *threshold;
static struct window_texts window;
static gboolean csv, perfetto;

static const GOptionEntry options[] = {
	FLAG_OPTION("csv", &csv, "A row for each GPU operation, with its call and its times"),
	FLAG_OPTION("perfetto", &perfetto,
		    "A timeline in the Trace Event Format, for ui.perfetto.dev: a track for each "
		    "thread and stream, an arrow from each call to its work, and the outliers"),
	VALUE_OPTION("output", 'o', &path, "FILE",
		     "Write here, not to standard output. FILE is replaced only once the export is "
		     "complete, and never if it is part of the input"),
	THRESHOLD_OPTION(&threshold),
	WINDOW_OPTIONS(&window),
	G_OPTION_ENTRY_NULL,
};

static int run(char **paths, size_t count)
{
	const struct exporter *exporter = csv ? &csv_exporter : &perfetto_exporter;
	struct analysis_options settings = { 0 };
	g_auto(Input) input = { 0 };
	struct output output;
	bool complete;
	int status;

	if (csv == perfetto)
		return complain("export needs either --csv or --perfetto");
	if (!option_threshold(threshold, &settings.threshold_ns) ||
	    !option_window(&window, &settings) || !input_open(&input, paths, count) ||
	    !output_open(&output, path, NULL, &input.sources))
		return STATUS_TROUBLE;
	exporter->begin(output.file, &settings);
	complete = input_analyze(&input, settings);
	exporter->finish(settings.context, complete ? input.analysis : NULL);
	status = output_close(&output, complete);
	if (status == STATUS_DONE)
		input_warn(&input);
	return status;
}

const struct verb export_verb = {
	.name = "export",
	.operands = "--csv|--perfetto [TRACE...]",
	.summary = "Every operation, as a table or a timeline",
	.options = options,
	.run = run,
};
