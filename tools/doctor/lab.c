#include "lab.h"

#include <ftw.h>
#include <glib.h>
#include <signal.h>
#include <stdio.h>

#include "spawn/job.h"

const char *const tracing_names[] = { "untraced", "off", "calls", "light", "full" };

static volatile sig_atomic_t fatal_signal;

static void note_signal(int number)
{
	fatal_signal = number;
}

static void put_off_signals(void)
{
	static const int fatal[] = { SIGHUP, SIGINT, SIGTERM };

	for (size_t i = 0; i < G_N_ELEMENTS(fatal); i++)
		if (signal(fatal[i], note_signal) == SIG_IGN)
			signal(fatal[i], SIG_IGN);
}

/* A shell or an image may preload the library into everything. */
static char **untraced_environment(void)
{
	const char *preload = g_getenv("LD_PRELOAD");
	g_auto(GStrv) entries = g_strsplit_set(preload ? preload : "", ": ", -1);
	g_autoptr(GString) kept = g_string_new(NULL);

	for (char **entry = entries; *entry; entry++)
		if (**entry && !g_str_has_suffix(*entry, "libcudalat.so"))
			g_string_append_printf(kept, "%s%s", kept->len ? ":" : "", *entry);
	return kept->len ? g_environ_setenv(g_get_environ(), "LD_PRELOAD", kept->str, TRUE)
			 : g_environ_unsetenv(g_get_environ(), "LD_PRELOAD");
}

static bool prepare_environments(struct lab *lab, struct error *error)
{
	lab->environments[UNTRACED] = untraced_environment();
	for (enum tracing mode = TRACED_OFF; mode < TRACING_COUNT; mode++) {
		char **environment = untraced_environment();

		environment = g_environ_setenv(environment, "CUDALAT_OUTPUT", lab->trace, TRUE);
		/* A live LTTng session must not get these events. */
		environment = g_environ_setenv(environment, "CUDALAT_SINK", "file", TRUE);
		lab->environments[mode] =
			g_environ_setenv(environment, "CUDALAT_MODE", tracing_names[mode], TRUE);
		if (!job_preload(&lab->environments[mode], error))
			return false;
	}
	return true;
}

bool lab_open(struct lab *lab, int64_t timeout_ns, struct error *error)
{
	g_autofree char *library = library_path(error);
	g_autofree char *trace = NULL;
	g_autoptr(GError) why = NULL;

	*lab = (struct lab){ .timeout_ns = timeout_ns };
	if (!library)
		return false;
	put_off_signals();
	lab->companions = g_canonicalize_filename("../cudalat", library);
	lab->scratch = g_dir_make_tmp("cudalat-doctor-XXXXXX", &why);
	if (!lab->scratch)
		return fail(error, "no scratch folder: %s; set TMPDIR", why->message);
	trace = g_build_filename(lab->scratch, "trace", NULL);
	lab->trace = g_canonicalize_filename(trace, NULL);
	return prepare_environments(lab, error);
}

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED,
			int type G_GNUC_UNUSED, struct FTW *place G_GNUC_UNUSED)
{
	remove(path);
	return 0;
}

void lab_remove_trace(const struct lab *lab)
{
	nftw(lab->trace, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

bool lab_is_interrupted(void)
{
	return fatal_signal;
}

void lab_close(struct lab *lab)
{
	if (lab->scratch) {
		lab_remove_trace(lab);
		remove(lab->scratch);
	}
	for (int i = 0; i < TRACING_COUNT; i++)
		g_strfreev(lab->environments[i]);
	g_free(lab->scratch);
	g_free(lab->trace);
	g_free(lab->companions);
	if (fatal_signal) {
		signal(fatal_signal, SIG_DFL);
		raise(fatal_signal);
	}
}
