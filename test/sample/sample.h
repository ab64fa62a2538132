/* What the sampler's scenarios share. */
#ifndef TEST_SAMPLE_H
#define TEST_SAMPLE_H

#include <time.h>

#include "test/standin/jobs/job.h"

/* So that a function has a frame of its own, under its own name. */
#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif
#define NO_TAIL_CALL() __asm__ volatile("")

static inline long clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static inline long wall_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

static inline long cpu_ns(void)
{
	return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

/* Ends the job if it is interrupted. */
static inline void pause_for(long ns)
{
	EXPECT(!nanosleep(&(struct timespec){ ns / (1000 * MS), ns % (1000 * MS) }, NULL));
}

/* A fixed amount of work, of very roughly a nanosecond a round. */
static inline unsigned long spin(long rounds)
{
	unsigned long value = 1;

	for (long i = 0; i < rounds; i++) {
		value = value * 6364136223846793005UL + 1;
		__asm__ volatile("" : "+r"(value));
	}
	return value;
}

static inline void compute_for(long ns)
{
	for (long until_ns = cpu_ns() + ns; cpu_ns() < until_ns;)
		spin(50000);
}

/* The sampler first tries the kernel's timers, which takes it a tick or two of CPU time. */
static inline void start_sampled_cuda(void)
{
	start_cuda();
	pause_for(200 * MS);
}

#endif
