#include "borrowed_signal.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef void signal_handler(int number, siginfo_t *info, void *context);

/* The kernel's struct sigaction. */
struct action {
	signal_handler *handler;
	unsigned long flags;
	void (*restorer)(void);
	uint64_t mask;
};

static struct action of_glibc;
static timer_handler *_Atomic on_timer;

static void dispatch(int number, siginfo_t *info, void *context)
{
	if (info->si_code == SI_TIMER)
		on_timer(info->si_value.sival_int, context);
	else
		of_glibc.handler(number, info, context);
}

static struct action action_of(int number)
{
	struct action action = { 0 };

	syscall(SYS_rt_sigaction, number, NULL, &action, sizeof(action.mask));
	return action;
}

static bool set_action(struct action action)
{
	return !syscall(SYS_rt_sigaction, BORROWED_SIGNAL, &action, NULL, sizeof(action.mask));
}

static bool has_handler(struct action action)
{
	return (uintptr_t)action.handler > (uintptr_t)SIG_IGN;
}

/*
 * What the job's handlers ask of ours: a `mask`, and in `flags` a stack.
 *
 * None of them may run inside ours: it might never return to it. But the kernel keeps an ignored
 * signal that is blocked, such as SIGCHLD, and interrupts another thread's wait for it.
 *
 * We use the stack that the job's own asynchronous signals use. A runtime with tiny stacks, such as
 * Go's, needs the alternate one. One that is only there for crashes may be too small, or freed.
 */
static struct action needs_of_job(void)
{
	static const unsigned crashes = 1U << SIGILL | 1U << SIGTRAP | 1U << SIGABRT |
					1U << SIGBUS | 1U << SIGFPE | 1U << SIGSEGV | 1U << SIGSYS;
	struct action needs = { 0 };

	for (int number = 1; number <= 64; number++) {
		struct action action = action_of(number);

		if (!has_handler(action))
			continue;
		needs.mask |= 1ULL << (number - 1);
		if (number < 32 && !(crashes >> number & 1))
			needs.flags |= action.flags & SA_ONSTACK;
	}
	return needs;
}

bool signal_borrow(timer_handler *handler)
{
	struct action needs = needs_of_job(), action = action_of(BORROWED_SIGNAL);

	/* glibc has set its handler by the time that it has started a thread. */
	if (!of_glibc.handler && has_handler(action) && action.flags & SA_SIGINFO)
		of_glibc = action;
	if (!of_glibc.handler || (action.handler != of_glibc.handler && action.handler != dispatch))
		return false;
	on_timer = handler;
	action.handler = dispatch;
	action.flags = (action.flags & ~SA_ONSTACK) | needs.flags;
	action.mask = needs.mask;
	return set_action(action);
}

void signal_give_back(void)
{
	struct action action = of_glibc;

	/* Go adds this flag when it starts, which may have been meanwhile. */
	action.flags |= needs_of_job().flags;
	if (action_of(BORROWED_SIGNAL).handler == dispatch)
		set_action(action);
}
