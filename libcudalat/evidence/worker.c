#include "worker.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/guest.h"

enum {
	ABSENT,
	STARTING,
	RUNNING,
	STOPPING
};

static bool change(struct worker *worker, uint32_t from, uint32_t to)
{
	return atomic_compare_exchange_strong(&worker->state, &from, to);
}

static void *serve(void *argument)
{
	struct worker *worker = argument;

	while (!change(worker, STOPPING, ABSENT)) {
		if (change(worker, STARTING, RUNNING))
			worker->run(worker);
		change(worker, RUNNING, STOPPING);
	}
	return NULL;
}

bool worker_start(struct worker *worker)
{
	if (atomic_exchange(&worker->state, STARTING) != ABSENT ||
	    guest_thread_start(NULL, worker->name, serve, worker))
		return true;
	worker->state = ABSENT;
	return false;
}

void worker_stop(struct worker *worker)
{
	if (change(worker, STARTING, STOPPING) || change(worker, RUNNING, STOPPING))
		syscall(SYS_futex, &worker->state, FUTEX_WAKE_PRIVATE, 1);
}

bool worker_sleep(struct worker *worker, int64_t duration_ns)
{
	struct timespec timeout = { duration_ns / 1000000000, duration_ns % 1000000000 };

	syscall(SYS_futex, &worker->state, FUTEX_WAIT_PRIVATE, RUNNING, &timeout);
	return worker_goes_on(worker);
}

bool worker_goes_on(const struct worker *worker)
{
	return worker->state == RUNNING;
}
