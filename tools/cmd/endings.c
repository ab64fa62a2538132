#include "endings.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <glib-unix.h>

#include "output.h"

/* How long a reader may hold up the end. */
#define PATIENCE_MS 2000
#define LOOK_MS 100

/* The verb's own threads may be stuck in a write, so another takes the signals and hands them on.
 */
static struct {
	GThread *thread; /* or NULL */
	int signals, endings, stop;
} watchdog;

static sigset_t mask_endings(int how)
{
	sigset_t endings;

	sigemptyset(&endings);
	sigaddset(&endings, SIGINT);
	sigaddset(&endings, SIGTERM);
	sigprocmask(how, &endings, NULL);
	return endings;
}

static void do_nothing(G_GNUC_UNUSED int number)
{
}

/* A write that is restarted after a signal looks its descriptor up anew. */
static void restart_system_calls(void)
{
	const struct sigaction action = { .sa_handler = do_nothing, .sa_flags = SA_RESTART };
	g_autoptr(GDir) threads = g_dir_open("/proc/self/task", 0, NULL);

	sigaction(SIGURG, &action, NULL);
	for (const char *tid; threads && (tid = g_dir_read_name(threads));)
		syscall(SYS_tgkill, getpid(), strtol(tid, NULL, 10), SIGURG);
}

static void break_if_stuck(int output)
{
	int ends[2];

	if (has_room(output, PATIENCE_MS) || !g_unix_open_pipe(ends, FD_CLOEXEC, NULL))
		return;
	close(ends[0]);
	dup2(ends[1], output);
	close(ends[1]);
	restart_system_calls();
}

static void *run_watchdog(G_GNUC_UNUSED void *unused)
{
	struct pollfd waits[] = { { watchdog.stop, POLLIN, 0 }, { watchdog.signals, POLLIN, 0 } };
	bool is_ending = false;

	while (poll(waits, G_N_ELEMENTS(waits), is_ending ? LOOK_MS : -1) <= 0 ||
	       !waits[0].revents) {
		while (take_ending(watchdog.signals)) {
			eventfd_write(watchdog.endings, 1);
			is_ending = true;
		}
		if (is_ending) {
			break_if_stuck(STDERR_FILENO);
			break_if_stuck(STDOUT_FILENO);
		}
	}
	return NULL;
}

int take_over_endings(void)
{
	sigset_t endings = mask_endings(SIG_BLOCK), all, before;

	watchdog.signals = signalfd(-1, &endings, SFD_NONBLOCK | SFD_CLOEXEC);
	watchdog.endings = eventfd(0, EFD_SEMAPHORE | EFD_NONBLOCK | EFD_CLOEXEC);
	watchdog.stop = eventfd(0, EFD_CLOEXEC);
	/* The handlers of curses must run on the thread that draws. */
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	/* A container at its limit of tasks gives no thread. */
	watchdog.thread = g_thread_try_new("cudalat-endings", run_watchdog, NULL, NULL);
	sigprocmask(SIG_SETMASK, &before, NULL);
	return watchdog.thread ? watchdog.endings : watchdog.signals;
}

bool take_ending(int descriptor)
{
	struct signalfd_siginfo signal;

	return read(descriptor, &signal, sizeof(signal)) > 0;
}

void give_back_endings(void)
{
	eventfd_write(watchdog.stop, 1);
	g_clear_pointer(&watchdog.thread, g_thread_join);
	close(watchdog.signals);
	close(watchdog.endings);
	close(watchdog.stop);
	mask_endings(SIG_UNBLOCK);
}
