#include "check.h"

#include <string.h>

#include "libcudalat/common/provider.h"

/*
 * As ldd does: the machine's own loader lists what the provider needs, and runs none of it.
 * Returns that list, or NULL if something is missing.
 */
static char *list_provider_needs(const struct lab *lab, const char *provider)
{
	const char *search = g_getenv("LD_LIBRARY_PATH");
	/* By name, since LD_PRELOAD cannot hold a path with a space. */
	g_autofree char *folders = g_strjoin(":", lab->companions, search, NULL);
	g_auto(GStrv) environment = g_environ_setenv(NULL, "LD_LIBRARY_PATH", folders, TRUE);
	g_autofree char *listing = NULL;

	environment = g_environ_setenv(environment, "LD_PRELOAD", PROVIDER_FILE, TRUE);
	environment = g_environ_setenv(environment, "LD_TRACE_LOADED_OBJECTS", "1", TRUE);
	listing = probe_output(lab, environment);
	if (!listing || !strstr(listing, provider) || strstr(listing, "not found"))
		return NULL;
	return g_steal_pointer(&listing);
}

static struct ust_traits read_ust_traits(const char *needs)
{
	g_autoptr(GRegex) line =
		g_regex_new(" => (.*\\Q" UST_FILE "\\E[.\\d]*) \\(0x", G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	g_autofree char *path = NULL, *bytes = NULL;
	struct ust_traits ust = { 0 };
	gsize size;

	if (g_regex_match(line, needs, 0, &match))
		path = g_match_info_fetch(match, 1);
	if (path && g_file_get_contents(path, &bytes, &size, NULL))
		ust_traits_scan(&ust, bytes, size);
	return ust;
}

static void check_socket(GArray *checks, struct ust_traits ust)
{
	struct socket_folders folders;
	char path[SOCKET_PATH_BYTES];
	int protocol;

	socket_folders_read(&folders);
	if (socket_find(&folders, ust, path)) {
		add_check(checks, "LTTng", VERDICT_OK, "a session daemon's socket is at %s", path);
		return;
	}
	protocol = socket_find_any(&folders, path);
	if (!protocol) {
		add_check(checks, "LTTng", VERDICT_NOTE,
			  "no session daemon is in reach, so traces go only to files");
		add_remedy(checks, "for LTTng, run `lttng-sessiond --daemonize`; into a container, "
				   "mount the folder of its socket");
	} else if (ust.protocol && protocol != ust.protocol) {
		add_check(checks, "LTTng", VERDICT_NOTE,
			  "the session daemon at %s has protocol %d and this LTTng-UST has %d, so "
			  "traces go only to files",
			  path, protocol, ust.protocol);
		add_remedy(checks,
			   "for LTTng, install the same version of LTTng-UST as of lttng-tools");
	} else if (uses_app_path(&folders, ust)) {
		add_check(checks, "LTTng", VERDICT_NOTE,
			  APP_PATH_VARIABLE
			  " hides the session daemon at %s, so traces go only to files",
			  path);
		add_remedy(checks,
			   "for LTTng, unset it, or start the daemon with the same folder in "
			   "LTTNG_UST_CTL_PATH");
	} else {
		add_check(checks, "LTTng", VERDICT_NOTE,
			  "this LTTng-UST ignores " APP_PATH_VARIABLE
			  " and misses the session daemon at %s, so traces go only to files",
			  path);
		add_remedy(checks, "for LTTng, use LTTNG_HOME, or install LTTng 2.14 or later");
	}
}

void check_lttng(GArray *checks, const struct lab *lab)
{
	g_autofree char *provider = g_build_filename(lab->companions, PROVIDER_FILE, NULL);
	g_autofree char *needs = list_provider_needs(lab, provider);

	if (needs) {
		check_socket(checks, read_ust_traits(needs));
		return;
	}
	add_check(checks, "LTTng", VERDICT_NOTE,
		  PROVIDER_FILE " cannot be loaded, so traces go only to files");
	add_remedy(checks, "for LTTng, %s",
		   g_file_test(provider, G_FILE_TEST_EXISTS)
			   ? "install LTTng-UST 2.13 or later (apt install liblttng-ust1)"
			   : "install cudalat from source: the wheel has no provider");
}
