/* Times calls one after another, and notes what befell the thread in each. */
#ifndef BENCH_TIMED_CALLS_H
#define BENCH_TIMED_CALLS_H

#include <dlfcn.h>
#include <semaphore.h>
#include <sys/resource.h>

#include "example.h"

/* The kernel's counters are read only after a call this long, and outside any call's time. */
#define SWITCH_NS (10 * US)

struct timed_call {
	int64_t ns;
	const char *event;
};

static thread_local bool woke_thread;
static struct rusage last_usage;

/* Stands in front of libc's. It is how CUPTI wakes its own thread. */
extern "C" int sem_post(sem_t *semaphore) noexcept
{
	static const auto real = (int (*)(sem_t *))dlsym(RTLD_NEXT, "sem_post");

	woke_thread = true;
	return real(semaphore);
}

/* How the thread lost its CPU since it was last asked, or NULL. */
static const char *latest_switch(void)
{
	const struct rusage before = last_usage;

	getrusage(RUSAGE_THREAD, &last_usage);
	if (last_usage.ru_nivcsw > before.ru_nivcsw)
		return "preempted";
	return last_usage.ru_nvcsw > before.ru_nvcsw ? "slept" : NULL;
}

static void time_calls(void (*call)(void), struct timed_call *calls, int count)
{
	latest_switch();
	int64_t start_ns = now_ns();

	for (int i = 0; i < count; i++) {
		woke_thread = false;
		call();
		int64_t end_ns = now_ns();

		calls[i] = { end_ns - start_ns, woke_thread ? "woke" : "none" };
		if (calls[i].ns >= SWITCH_NS) {
			const char *how = latest_switch();

			if (how && !woke_thread)
				calls[i].event = how;
			end_ns = now_ns();
		}
		start_ns = end_ns;
	}
}

#endif
