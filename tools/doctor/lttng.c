#include "lttng.h"

#include <string.h>
#include <unistd.h>

#include "../../libcudalat/provider/provider.h"
#include "reply.h"

/* As ldd does: the machine's own loader lists what the provider needs, and runs none of it. */
static bool provider_loads(const struct lab *lab)
{
	g_autofree char *provider = g_build_filename(lab->companions, PROVIDER_FILE, NULL);
	const char *search = g_getenv("LD_LIBRARY_PATH");
	/* By name, since LD_PRELOAD cannot hold a path with a space. */
	g_autofree char *folders = g_strjoin(":", lab->companions, search, NULL);
	g_auto(GStrv) environment = g_environ_setenv(NULL, "LD_LIBRARY_PATH", folders, TRUE);
	g_autofree char *listing = NULL;

	environment = g_environ_setenv(environment, "LD_PRELOAD", PROVIDER_FILE, TRUE);
	environment = g_environ_setenv(environment, "LD_TRACE_LOADED_OBJECTS", "1", TRUE);
	listing = probe_output(lab, environment);
	return listing && strstr(listing, provider) && !strstr(listing, "not found");
}

void check_lttng(GArray *checks, const struct lab *lab)
{
	const char *home = g_getenv("LTTNG_HOME") ? g_getenv("LTTNG_HOME") : g_getenv("HOME");
	g_autofree char *own = g_strconcat(home ? home : "", LTTNG_USER_SOCKET, NULL);
	const char *socket = access(own, F_OK) == 0 ? own : LTTNG_ROOT_SOCKET;

	if (!provider_loads(lab)) {
		add_check(checks, "LTTng", VERDICT_NOTE,
			  PROVIDER_FILE " cannot be loaded, so traces go only to files");
		add_remedy(checks, "for LTTng, install LTTng-UST 2.13 (apt install liblttng-ust1)");
	} else if (access(socket, W_OK) == 0) {
		add_check(checks, "LTTng", VERDICT_OK, "a session daemon's socket is at %s",
			  socket);
	} else {
		add_check(checks, "LTTng", VERDICT_NOTE,
			  "no session daemon is in reach, so traces go only to files");
		add_remedy(checks, "for LTTng, run `lttng-sessiond --daemonize`; into a container, "
				   "mount the folder of its socket");
	}
}
