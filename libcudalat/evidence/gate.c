#include "gate.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../exit_budget.h"
#include "../record.h"

struct gate loader_gate;

bool gate_enter(struct gate *gate)
{
	gate->inside++;
	if (!gate->closers)
		return true;
	gate->inside--;
	return false;
}

void gate_leave(struct gate *gate)
{
	gate->inside--;
}

void gate_close(struct gate *gate, int64_t patience_ns)
{
	const struct timespec pause = { .tv_nsec = 50000 };
	int64_t deadline = now_ns() + patience_ns;
	int saved_errno = errno;

	gate->closers++;
	/* libc's nanosleep is a cancellation point, and this is one of the job's threads. */
	while (gate->inside > 0 && now_ns() < deadline)
		syscall(SYS_nanosleep, &pause, NULL);
	errno = saved_errno;
}

void gate_close_for_exit(struct gate *gate, int64_t patience_ns)
{
	int64_t deadline_ns = exit_wait_begin();

	gate_close(gate, exit_patience(deadline_ns, patience_ns, 0));
	exit_wait_end(deadline_ns);
}

void gate_reopen(struct gate *gate)
{
	gate->closers--;
}

void gate_reset(struct gate *gate)
{
	gate->inside = 0;
	gate->closers = 0;
}
