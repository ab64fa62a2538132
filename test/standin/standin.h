/* What test programs know about the stand-ins beyond CUDA's own headers. */
#ifndef STANDIN_H
#define STANDIN_H

#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define STANDIN_EXPORT __attribute__((visibility("default")))
#define STANDIN_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

#define STANDIN_NEVER (INT64_MAX / 4)
/* Idle streams start work this long after it was handed over, busy ones after the gap. */
#define STANDIN_LATENCY_NS 2000
#define STANDIN_GAP_NS 100

/* The one parameter of every kernel. A launch without parameters is an empty kernel. */
struct standin_kernel {
	int64_t run_ns;	   /* STANDIN_NEVER makes it endless */
	int64_t delay_ns;  /* it starts this much later than it could */
	int64_t call_ns;   /* the launch call sleeps this long first */
	int64_t linger_ns; /* and this long after it has handed the kernel over */
	uint32_t overhead; /* a CUpti_ActivityOverheadKind to report for the first sleep */
	uint32_t faults;   /* it ruins its context */
	uint64_t *sum;	   /* gains its threads and its bytes of shared memory */
};

/*
 * The driver holds one call of this name at its entry, as a lock or a preemption would, after it
 * has let `passing` such calls through. Once for each job.
 */
STANDIN_EXPORT void standin_hold_call(const char *name, int passing);
STANDIN_EXPORT void standin_await_held_call(void);
STANDIN_EXPORT void standin_release_call(void);

static inline int64_t standin_clock(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static inline int64_t standin_now(void)
{
	return standin_clock(CLOCK_MONOTONIC);
}

static inline void standin_sleep(int64_t ns)
{
	for (int64_t end = ns > 0 ? standin_now() + ns : 0; ns > 0; ns = end - standin_now())
		nanosleep(&(struct timespec){ ns / 1000000000, ns % 1000000000 }, NULL);
}

static inline int64_t standin_setting(const char *name, int64_t otherwise)
{
	const char *text = getenv(name);

	return text ? strtoll(text, NULL, 0) : otherwise;
}

/* For what crashes or hangs the real thing. */
static inline _Noreturn void standin_crash(const char *why)
{
	fprintf(stderr, "stand-in: %s\n", why);
	abort();
}

static inline void *standin_new(size_t bytes)
{
	void *memory = calloc(1, bytes);

	if (!memory)
		standin_crash("out of memory");
	return memory;
}

/* Detached, and with every signal blocked, as the real libraries' threads are. */
static inline void standin_start_thread(void *(*run)(void *), void *argument)
{
	sigset_t all, before;
	pthread_t thread;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	if (pthread_create(&thread, NULL, run, argument))
		standin_crash("no thread could be started");
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_detach(thread);
}

#endif
