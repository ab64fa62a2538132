/* cudalat run: records a command and reports on it. */
#include <signal.h>
#include <unistd.h>

#include "cmd.h"
#include "libcudalat/common/provider.h"
#include "out_of_memory.h"
#include "spawn/job.h"
#include "trace_folder.h"
#include "untraced.h"
#include "util/installed.h"

#define MODES "full|light|calls|off"
#define SINKS "auto|file|lttng"
#define GRAPHS "auto|whole|nodes"

static char *output, *mode, *sink, *max_size, *graphs;
static gboolean no_report;

static const GOptionEntry options[] = {
	VALUE_OPTION("output", 'o', &output, "DIR",
		     "The trace folder; by default a new dated one here. Earlier runs in DIR are "
		     "kept as far as the folder's bound allows, and left out of this report. Sets "
		     "CUDALAT_OUTPUT"),
	VALUE_OPTION(
		"mode", 0, &mode, MODES,
		"Record calls with CUPTI's device times (the default), with cheap estimates of "
		"them, calls alone, or nothing until `cudalat attach`. Sets CUDALAT_MODE"),
	VALUE_OPTION("sink", 0, &sink, SINKS,
		     "Where events go; by default to files, and also to LTTng if a session daemon "
		     "runs. Sets CUDALAT_SINK"),
	VALUE_OPTION("max-size", 0, &max_size, "SIZE", MAX_SIZE_HELP ". Sets CUDALAT_MAX_SIZE"),
	VALUE_OPTION(
		"graphs", 0, &graphs, GRAPHS,
		"Time each CUDA graph as one operation, or each of its nodes, which costs more; by "
		"default whole where this CUPTI does that safely. Sets CUDALAT_GRAPHS"),
	FLAG_OPTION("no-report", &no_report, "Only record: CMD takes the place of cudalat"),
	G_OPTION_ENTRY_NULL,
};

static bool check_options(void)
{
	uint64_t bytes;

	if (output && !*output) {
		complain("--output: the folder's name is empty");
		return false;
	}
	return option_max_size(max_size, &bytes) && option_choice("--mode", mode, MODES, NULL) &&
	       option_choice("--sink", sink, SINKS, NULL) &&
	       option_choice("--graphs", graphs, GRAPHS, NULL);
}

static char **job_environment(const char *trace)
{
	const char *const settings[][2] = {
		{ "CUDALAT_OUTPUT", trace },  { "CUDALAT_MODE", mode },
		{ "CUDALAT_SINK", sink },     { "CUDALAT_MAX_SIZE", max_size },
		{ "CUDALAT_GRAPHS", graphs },
	};
	char **environment = g_get_environ();

	for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
		if (settings[i][1])
			environment =
				g_environ_setenv(environment, settings[i][0], settings[i][1], TRUE);
	return environment;
}

static bool has_setting(const char *option, const char *variable, const char *value)
{
	return g_strcmp0(option ? option : g_getenv(variable), value) == 0;
}

static bool lacks_provider(void)
{
	g_autofree char *provider = installed_path("lib/cudalat/" PROVIDER_FILE);

	return provider && access(provider, R_OK) != 0;
}

/* The processes' folders in a trace, but for those among `known`, which may be NULL. */
static GPtrArray *list_recordings(const char *path, GPtrArray *known)
{
	g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
	GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);

	for (const char *name; folder && (name = g_dir_read_name(folder));) {
		g_autofree char *entry = g_build_filename(path, name, NULL);
		g_autofree char *metadata = g_build_filename(entry, "metadata", NULL);

		if (name[0] != '.' && access(metadata, F_OK) == 0 &&
		    !(known && g_ptr_array_find_with_equal_func(known, entry, g_str_equal, NULL)))
			g_ptr_array_add(paths, g_steal_pointer(&entry));
	}
	return paths;
}

static void explain_no_trace(const char *program, const char *trace, int fatal_signal,
			     bool has_untraced)
{
	int trouble = why_unwritable(trace);

	if (has_setting(mode, "CUDALAT_MODE", "off"))
		complain("no report: in mode off, only `cudalat attach` records");
	else if (has_setting(sink, "CUDALAT_SINK", "lttng"))
		complain("no report: give `cudalat report` the LTTng session's folder");
	else if (trouble)
		complain("no report: cannot write to %s: %s", trace, g_strerror(trouble));
	else if (fatal_signal)
		complain("no report: %s was killed by signal %d before it left a trace", program,
			 fatal_signal);
	else
		complain("no report: %s left no trace%s", program,
			 has_untraced ? "" : "; did it use CUDA?");
}

static int run_and_report(char **command, char **environment, char *trace)
{
	/* A folder that is used again keeps its earlier runs, but they are not this report's. */
	g_autoptr(GPtrArray) earlier = list_recordings(trace, NULL);
	g_autoptr(UntracedWatch) watch = untraced_watch_new();
	const GArray *untraced = watch->found;
	g_autoptr(GPtrArray) recordings = NULL;
	struct job_result result;

	publish_trace_folder(trace);
	result = job_run_watched(command, environment, untraced_look, watch);
	if (!result.started)
		return result.status;
	/* A closed pipe, or a limit on memory or files, must not replace the job's status. */
	on_out_of_memory.status = result.status;
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	recordings = list_recordings(trace, earlier);
	if (!recordings->len || !untraced_save(watch, recordings->pdata[0]))
		untraced_complain((const struct untraced *)untraced->data, untraced->len);
	if (!recordings->len)
		explain_no_trace(command[0], trace, result.signal, untraced->len);
	else if (earlier->len)
		report_traces((char **)recordings->pdata, recordings->len);
	else
		report_traces(&trace, 1);
	return result.status;
}

static int run(char **command, size_t count)
{
	g_auto(GStrv) environment = NULL;
	g_autofree char *trace = NULL;
	struct error error;
	bool traced;

	if (count == 0)
		return complain("run needs a command, as in `cudalat run -- ./app`");
	if (!check_options())
		return STATUS_TROUBLE;
	if (has_setting(sink, "CUDALAT_SINK", "lttng") && lacks_provider())
		return complain("cannot record to LTTng: this installation, like the wheel, has no "
				"provider; use --sink file, or install cudalat from source");
	trace = choose_trace_folder(output ? output : g_getenv("CUDALAT_OUTPUT"),
				    !has_setting(mode, "CUDALAT_MODE", "off") &&
					    !has_setting(sink, "CUDALAT_SINK", "lttng"));
	if (!trace)
		return STATUS_TROUBLE;
	environment = job_environment(trace);
	traced = job_preload(&environment, &error);
	if (!traced)
		complain("%s; running %s untraced", error.text, command[0]);
	if (no_report)
		return job_become(command, environment);
	return traced ? run_and_report(command, environment, trace)
		      : job_run(command, environment).status;
}

const struct verb run_verb = {
	.name = "run",
	.operands = "-- CMD...",
	.summary = "Record a command, then print its report",
	.options = options,
	.takes_command = true,
	.run = run,
};
