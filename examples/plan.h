/*
 * When an example stalls, and for how long. Every example takes
 *
 *	[-s SEED] [-n STALLS] [-N STEPS] [MICROSECONDS@STEP ...]
 *
 * and draws its stalls from the seed unless they are given, in the order of their steps. At the end
 * it prints what it injected, with CLOCK_MONOTONIC times to hold against cudalat's report.
 */
#ifndef EXAMPLES_PLAN_H
#define EXAMPLES_PLAN_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define US 1000L
#define MS 1000000L
#define MAX_STALLS 8

struct stall {
	long step;
	int64_t length_ns, start_ns, end_ns;
};

struct plan {
	const char *cause;
	int64_t shortest_ns, longest_ns;
	long steps; /* 0: enough for the stalls to be rare */
	int count;  /* 0: one */

	struct stall stalls[MAX_STALLS];
	int done;
	long step;
	int64_t stall_ns; /* how long this step is to stall; nearly always 0 */
	int64_t start_ns;
};

static inline int64_t now_ns(clockid_t clock = CLOCK_MONOTONIC)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static inline void usage(const char *program)
{
	fprintf(stderr,
		"usage: %s [-s SEED] [-n STALLS] [-N STEPS] [MICROSECONDS@STEP ...]\n"
		"with 1 to %d stalls, in rising order and within the steps\n",
		program, MAX_STALLS);
	exit(2);
}

/* The first third of the run is calm. After it, each stall has a stretch of its own. */
static inline void draw_stalls(struct plan *plan)
{
	long calm = plan->steps / 3, stretch = (plan->steps - calm) / plan->count;

	for (int i = 0; i < plan->count; i++) {
		plan->stalls[i].step = calm + i * stretch + (long)(drand48() * stretch * 0.75);
		plan->stalls[i].length_ns =
			plan->shortest_ns + drand48() * (plan->longest_ns - plan->shortest_ns);
	}
}

static inline void read_plan(struct plan *plan, int argc, char **argv)
{
	int option, given;

	srand48(1);
	plan->count = plan->count ? plan->count : 1;
	while ((option = getopt(argc, argv, "s:n:N:")) != -1) {
		if (option == 's')
			srand48(atol(optarg));
		else if (option == 'n')
			plan->count = atoi(optarg);
		else if (option == 'N')
			plan->steps = atol(optarg);
		else
			usage(argv[0]);
	}
	given = argc - optind;
	plan->count = given ? given : plan->count;
	if (plan->count < 1 || plan->count > MAX_STALLS)
		usage(argv[0]);
	plan->steps = plan->steps ? plan->steps : 600 + 200 * plan->count;
	draw_stalls(plan);
	for (int i = 0; i < plan->count; i++) {
		struct stall *stall = &plan->stalls[i];

		if (given) {
			if (sscanf(argv[optind + i], "%ld@%ld", &stall->length_ns, &stall->step) !=
			    2)
				usage(argv[0]);
			stall->length_ns *= US;
		}
		if (stall->length_ns <= 0 || stall->step <= (i ? stall[-1].step : 0) ||
		    stall->step > plan->steps)
			usage(argv[0]);
	}
}

static inline void print_plan(const struct plan *plan)
{
	printf("loop start_ns=%ld end_ns=%ld steps=%ld\n", plan->start_ns, now_ns(), plan->steps);
	for (const struct stall *stall = plan->stalls; stall < plan->stalls + plan->done; stall++)
		printf("injected cause=%s length_us=%ld step=%ld tid=%d start_ns=%ld end_ns=%ld\n",
		       plan->cause, stall->length_ns / US, stall->step, getpid(), stall->start_ns,
		       stall->end_ns);
}

static inline void stall_starts_here(struct plan *plan)
{
	plan->stalls[plan->done].start_ns = now_ns();
}

/* Drives an example's loop. Printing waits until the end, since it would be a stall too. */
static inline bool next_step(struct plan *plan)
{
	if (plan->stall_ns)
		plan->stalls[plan->done++].end_ns = now_ns();
	plan->stall_ns = 0;
	if (!plan->step)
		plan->start_ns = now_ns();
	if (++plan->step > plan->steps) {
		print_plan(plan);
		return false;
	}
	if (plan->done < plan->count && plan->stalls[plan->done].step == plan->step) {
		plan->stall_ns = plan->stalls[plan->done].length_ns;
		stall_starts_here(plan);
	}
	return true;
}

#endif
