/* The loop that the tests of the ledger share. */
#ifndef TEST_LEDGER_LOOP_H
#define TEST_LEDGER_LOOP_H

#include <math.h>

#include "scenario.h"

static inline void sleep_for(struct scenario *s, int64_t ns)
{
	THREAD_TIME(s, s->now, s->now + ns, .running_ns = 20 * US, .sleeps = 1);
	s->now += ns;
}

/* A step in which the GPU works for about a millisecond. */
static inline void step(struct scenario *s)
{
	LAUNCH(s, .kernel = 1, .size = 4, .run = 300 * US);
	LAUNCH(s, .kernel = 2, .size = 4, .run = 300 * US);
	LAUNCH(s, .kernel = 2, .size = 4, .run = 300 * US);
	LAUNCH(s, .kernel = 3, .size = 4, .run = 100 * US);
	SYNC(s, STREAM);
}

static inline struct scenario *steps(struct scenario *s, int count)
{
	for (int i = 0; i < count; i++)
		step(s);
	return s;
}

static inline int64_t account(const struct analysis *analysis, enum account kind)
{
	return analysis->ledger.ns[kind];
}

static inline void expect_nobody_accused(const struct analysis *analysis)
{
	assert_false(analysis->findings[0].accuses);
	assert_int_equal(analysis->lost_ns, 0);
}

static inline struct scenario *with_random_pauses(int steps_each)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct scenario *s = steps(scenario_new(), 5);

	for (int i = 0; i < 100; i++) {
		sleep_for(s, MS - (int64_t)(30 * MS * log(1 - g_rand_double(random))));
		steps(s, steps_each);
	}
	return s;
}

static inline void expect_part(const struct slow_step *slow, uint64_t number, const char *cause,
			       int64_t ns)
{
	assert_int_equal(slow->number, number);
	assert_string_equal(slow->parts[0].cause, cause);
	assert_near(slow->parts[0].ns, ns, ns / 20);
}

#endif
