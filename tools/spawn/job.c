#include "job.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "relay.h"
#include "util/complain.h"
#include "util/installed.h"

#define LIBRARY_NAME "libcudalat.so"

static void prepend(char ***environment, const char *name, const char *first)
{
	const char *rest = g_environ_getenv(*environment, name);
	g_autofree char *value = g_strjoin(":", first, rest && *rest ? rest : NULL, NULL);

	*environment = g_environ_setenv(*environment, name, value, TRUE);
}

char *library_path(struct error *error)
{
	g_autofree char *library = installed_path("lib/" LIBRARY_NAME);

	if (!library) {
		fail(error, "cannot find " LIBRARY_NAME " without /proc");
		return NULL;
	}
	if (access(library, R_OK) == 0)
		return g_steal_pointer(&library);
	fail(error, "cannot read %s: %s", library, g_strerror(errno));
	return NULL;
}

bool job_preload(char ***environment, struct error *error)
{
	g_autofree char *library = library_path(error);
	g_autofree char *folder = library ? g_path_get_dirname(library) : NULL;

	if (!library)
		return false;
	if (strpbrk(folder, ":;"))
		return fail(error, "cannot preload %s: the loader splits paths at : and ;",
			    library);
	/* A space separates entries in LD_PRELOAD, but not in the search path. */
	if (strchr(folder, ' '))
		prepend(environment, "LD_LIBRARY_PATH", folder);
	prepend(environment, "LD_PRELOAD", strchr(folder, ' ') ? LIBRARY_NAME : library);
	/* A program built with ASan otherwise refuses to start behind a preload. */
	prepend(environment, "ASAN_OPTIONS", "verify_asan_link_order=0");
	return true;
}

static struct job_result await_job(pid_t job, char *const command[], int64_t (*look)(void *),
				   void *context)
{
	struct relay relay = relay_begin(job, command);
	int64_t look_us = look ? 0 : INT64_MAX;
	int status = 0;

	while (waitpid(job, &status, WNOHANG) == 0) {
		if (look && g_get_monotonic_time() >= look_us)
			look_us = look(context) / 1000 + g_get_monotonic_time();
		relay_wait(&relay, look_us);
	}
	relay_end(&relay);
	return (struct job_result){
		.started = true,
		.interrupted = relay.interrupted,
		.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
		.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
	};
}

static struct job_result not_started(const char *program, int code)
{
	complain("cannot run %s: %s", program, g_strerror(code));
	return (struct job_result){ .status = code == ENOENT ? 127 : 126 };
}

int job_become(char *const command[], char *const environment[])
{
	execvpe(command[0], command, environment);
	return not_started(command[0], errno).status;
}

/* GLib's spawning would reset ignored signals, and so undo nohup. */
struct job_result job_run_watched(char *const command[], char *const environment[],
				  int64_t (*look)(void *context), void *context)
{
	struct job_result result = { 0 };
	sigset_t signals, old_mask;
	sighandler_t on_child;
	int failure[2], code = 0;
	pid_t job;

	if (pipe2(failure, O_CLOEXEC) != 0)
		return not_started(command[0], errno);
	sigfillset(&signals);
	sigprocmask(SIG_BLOCK, &signals, &old_mask);
	on_child = signal(SIGCHLD, SIG_DFL);

	job = fork();
	if (job == 0) {
		signal(SIGCHLD, on_child);
		sigprocmask(SIG_SETMASK, &old_mask, NULL);
		execvpe(command[0], command, environment);
		code = errno;
		_exit(write(failure[1], &code, sizeof(code)) > 0 ? 0 : 126);
	}
	if (job < 0)
		code = errno;
	close(failure[1]);
	if (job > 0)
		result = await_job(job, command, look, context);
	if (job < 0 || read(failure[0], &code, sizeof(code)) > 0)
		result = not_started(command[0], code);
	close(failure[0]);
	sigprocmask(SIG_SETMASK, &old_mask, NULL);
	return result;
}

struct job_result job_run(char *const command[], char *const environment[])
{
	return job_run_watched(command, environment, NULL, NULL);
}

/* It tries, since access() lets root write even where nothing can be made, or the disk is full. */
int why_unwritable(const char *path)
{
	g_autofree char *folder = g_build_filename(path, "/", NULL);
	g_autofree char *attempt = NULL;

	while (access(folder, F_OK) != 0) {
		if (errno != ENOENT || strcmp(folder, "/") == 0)
			return errno;
		folder[strlen(folder) - 1] = '\0';
		/* A link that leads nowhere keeps a folder from being made. */
		if (g_file_test(folder, G_FILE_TEST_IS_SYMLINK))
			return ENOENT;
		strrchr(folder, '/')[1] = '\0';
	}
	attempt = g_build_filename(folder, ".cudalat-XXXXXX", NULL);
	return mkdtemp(attempt) && rmdir(attempt) == 0 ? 0 : errno;
}
