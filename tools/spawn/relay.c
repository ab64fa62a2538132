/*
 * The job stays in `cudalat`'s process group, so that terminals, pipelines and job control treat
 * it as they would without us.
 *
 * A sender may signal `cudalat` first and the job a moment later: `timeout` does so through the
 * group, and systemd and Slurm process by process. So each signal is held briefly, and then passed
 * on only if the witness has not had it.
 */
#include "relay.h"

#include <unistd.h>

#include "libcudalat/common/procfs.h"

#define HOLD_US (50 * G_TIME_SPAN_MILLISECOND)
/* For a sender that is still running, and may just have lost its CPU between two signals. */
#define LONGEST_HOLD_US (500 * G_TIME_SPAN_MILLISECOND)

struct held {
	siginfo_t signal;
	int64_t came_us, due_us;
};

static struct held *held_at(const struct relay *relay, size_t index)
{
	return &g_array_index(relay->held, struct held, index);
}

static bool is_stop(int number)
{
	return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* As in the kernel, a stop and a SIGCONT each cancel the other while it is undelivered. */
static void cancel_opposites(struct relay *relay, int number)
{
	for (size_t i = relay->held->len; i--;) {
		const siginfo_t *earlier = &held_at(relay, i)->signal;

		if ((number == SIGCONT && is_stop(earlier->si_signo)) ||
		    (is_stop(number) && earlier->si_signo == SIGCONT)) {
			/* Asking the witness about the cancelled signal clears it there too. */
			witness_got(&relay->witness, earlier);
			g_array_remove_index(relay->held, i);
		}
	}
}

/* Takes all signals that have come, and waits up to `wait_us` for the first. */
static void collect(struct relay *relay, int64_t wait_us)
{
	struct timespec wait = { wait_us / G_USEC_PER_SEC, wait_us % G_USEC_PER_SEC * 1000 };
	struct held held;
	sigset_t all;
	int number;

	sigfillset(&all);
	while ((number = sigtimedwait(&all, &held.signal, &wait)) > 0) {
		wait = (struct timespec){ 0 };
		if (number == SIGCHLD)
			continue;
		relay->interrupted |= number == SIGINT || number == SIGTERM;
		cancel_opposites(relay, number);
		held.came_us = g_get_monotonic_time();
		held.due_us = held.came_us + HOLD_US;
		g_array_append_val(relay->held, held);
	}
}

/* A signal from the kernel has the sender 0. */
static bool is_running(pid_t pid)
{
	struct process_stat stat;

	return pid && procfs_stat(pid, &stat) && stat.state == 'R';
}

static void drop_copies(struct relay *relay, const siginfo_t *signal)
{
	for (size_t i = relay->held->len; i--;)
		if (held_at(relay, i)->signal.si_signo == signal->si_signo &&
		    held_at(relay, i)->signal.si_pid == signal->si_pid)
			g_array_remove_index(relay->held, i);
}

static bool went_to_the_group(struct relay *relay, const siginfo_t *signal)
{
	bool witnessed = false;

	/* Repeat until the witness has none left, so that both drop a signal that comes now. */
	while (witness_got(&relay->witness, signal)) {
		witnessed = true;
		collect(relay, 0);
		drop_copies(relay, signal);
	}
	if (witnessed || relay->witness.pid)
		return witnessed;
	/* A terminal signals the group, but sends a hang-up to the session's leader alone. */
	return signal->si_code == SI_KERNEL &&
	       (signal->si_signo != SIGHUP || getsid(0) != getpid());
}

static bool has_been_continued(struct relay *relay)
{
	collect(relay, 0);
	for (size_t i = 0; i < relay->held->len; i++)
		if (held_at(relay, i)->signal.si_signo == SIGCONT)
			return true;
	return false;
}

/* Uses the same signal, so that the shell names the right reason. */
static void stop_self(int number)
{
	sigset_t stop;

	sigemptyset(&stop);
	sigaddset(&stop, number);
	raise(number);
	sigprocmask(SIG_UNBLOCK, &stop, NULL);
	sigprocmask(SIG_BLOCK, &stop, NULL);
}

static void deliver(struct relay *relay, siginfo_t signal)
{
	bool job_has_it = went_to_the_group(relay, &signal) && getpgid(relay->job) == getpgrp();
	bool stops = is_stop(signal.si_signo);

	if (stops && has_been_continued(relay))
		return;
	if (!job_has_it && signal.si_pid != relay->job) {
		if (signal.si_code == SI_QUEUE)
			sigqueue(relay->job, signal.si_signo, signal.si_value);
		else
			kill(relay->job, signal.si_signo);
	}
	if (stops)
		stop_self(signal.si_signo);
}

void relay_wait(struct relay *relay, int64_t until_us)
{
	int64_t now_us = g_get_monotonic_time();
	struct held first;

	if (relay->held->len)
		until_us = MIN(until_us, held_at(relay, 0)->due_us);
	collect(relay, CLAMP(until_us - now_us, 0, G_TIME_SPAN_HOUR));
	now_us = g_get_monotonic_time();
	if (!relay->held->len || held_at(relay, 0)->due_us > now_us)
		return;
	first = *held_at(relay, 0);
	if (now_us < first.came_us + LONGEST_HOLD_US && is_running(first.signal.si_pid)) {
		held_at(relay, 0)->due_us = now_us + HOLD_US;
		return;
	}
	g_array_remove_index(relay->held, 0);
	deliver(relay, first.signal);
}

struct relay relay_begin(pid_t job, char *const command[])
{
	return (struct relay){ .job = job,
			       .witness = witness_start(command),
			       .held = g_array_new(FALSE, FALSE, sizeof(struct held)) };
}

void relay_end(struct relay *relay)
{
	witness_stop(&relay->witness);
	/* What the job died of, such as Ctrl-C, must not end its report too. */
	collect(relay, 0);
	g_array_unref(relay->held);
}
