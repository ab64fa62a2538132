#include "out_of_memory.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "util/complain.h"

struct out_of_memory on_out_of_memory = { .status = STATUS_TROUBLE };

static G_NORETURN void give_up(void)
{
	static const char message[] =
		"cudalat: out of memory; raise the limit, or read the trace on "
		"a larger machine\n";
	static atomic_flag ending = ATOMIC_FLAG_INIT;

	/* Another thread ran out first, and ends the process. */
	while (atomic_flag_test_and_set(&ending))
		pause();
	G_GNUC_UNUSED ssize_t written = write(STDERR_FILENO, message, sizeof(message) - 1);

	if (on_out_of_memory.draft)
		unlink(on_out_of_memory.draft);
	_exit(on_out_of_memory.status);
}

static void on_error(const char *domain, GLogLevelFlags level, const char *message, void *data)
{
	if (strstr(message, "failed to allocate"))
		give_up();
	g_log_default_handler(domain, level, message, data);
}

/* With no memory even for its message, GLib aborts at once. */
static void on_abort(int number)
{
	if (errno == ENOMEM)
		give_up();
	raise(number);
}

void catch_out_of_memory(void)
{
	struct sigaction action = { .sa_handler = on_abort, .sa_flags = SA_RESETHAND }, before;

	g_log_set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL | G_LOG_FLAG_RECURSION,
			  on_error, NULL);
	/* A job must inherit an ignored signal as ignored. */
	if (sigaction(SIGABRT, NULL, &before) == 0 && before.sa_handler == SIG_DFL)
		sigaction(SIGABRT, &action, NULL);
}
