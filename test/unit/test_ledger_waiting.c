/* When idle time counts as waiting. */
#include "ledger_loop.h"

static void random_pauses_are_waiting_only_before_few_steps(G_GNUC_UNUSED void **state)
{
	const struct analysis *analysis = analyze_one(with_random_pauses(10));

	expect_nobody_accused(analysis);
	assert_true(account(analysis, ACCOUNT_WAITING) > 2 * SECOND);
	assert_int_equal(account(analyze_one(with_random_pauses(1)), ACCOUNT_WAITING), 0);
}

static void a_job_that_trains_awaits_no_requests(G_GNUC_UNUSED void **state)
{
	struct scenario *s = with_random_pauses(10);

	EVENT(s, 0, THREAD, thread, .tid = OTHER_THREAD, .name = "pt_autograd_0", .affinity = "");
	assert_int_equal(account(analyze_one(s), ACCOUNT_WAITING), 0);
}

static void preemptions_do_not_make_equal_sleeps_look_like_requests(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steps(scenario_new(), 100);

	for (int i = 0; i < 60; i++) {
		int64_t ns = MS + i * i * 4 * US;

		if (i % 20 == 19) {
			sleep_for(s, 60 * MS);
		} else {
			EVENT(s, s->now + ns, THREAD_TIME, thread_time, .start_ns = s->now,
			      .end_ns = s->now + ns, .tid = MAIN_THREAD, .runnable_ns = ns,
			      .preemptions = 1);
			s->now += ns;
		}
		steps(s, 10);
	}
	assert_int_equal(account(analyze_one(s), ACCOUNT_WAITING), 0);
}

/* Work and wakes vary a little. Each step waits for its deadline, or else for `period_ns`. */
static const struct analysis *with_period(int64_t period_ns, bool has_deadline)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(2);
	struct scenario *s = scenario_new();
	int64_t due_ns = s->now;

	for (int i = 0; i < 300; i++) {
		due_ns = (has_deadline ? due_ns : s->now - MS) + period_ns;
		sleep_for(s, due_ns - s->now + g_rand_int_range(random, 0, 60) * US);
		LAUNCH(s, .size = 4, .run = g_rand_int_range(random, 900, 1100) * US);
		SYNC(s, STREAM);
	}
	return analyze_one(s);
}

static void only_a_timer_makes_regular_pauses_waiting(G_GNUC_UNUSED void **state)
{
	expect_nobody_accused(with_period(10 * MS, true));
	expect_nobody_accused(with_period(SECOND / 60, true));
	/* A sleep of a fixed length, and a producer that cannot go faster. */
	assert_int_equal(account(with_period(10 * MS, false), ACCOUNT_WAITING), 0);
	assert_int_equal(account(with_period(10537 * US, true), ACCOUNT_WAITING), 0);
}

static void only_the_marked_part_of_a_gap_is_waiting(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steps(scenario_new(), 100);

	MARK(s, IDLE_BEGIN);
	s->now += 50 * MS;
	MARK(s, IDLE_END);
	s->now += 7 * MS;

	const struct analysis *analysis = analyze_one(steps(s, 1));

	assert_int_equal(account(analysis, ACCOUNT_WAITING), 50 * MS);
	assert_near(account(analysis, ACCOUNT_STALL), 7 * MS, 10 * US);
	assert_near(analysis->lost_ns, 7 * MS, 10 * US);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_pauses_are_waiting_only_before_few_steps),
		cmocka_unit_test(a_job_that_trains_awaits_no_requests),
		cmocka_unit_test(preemptions_do_not_make_equal_sleeps_look_like_requests),
		cmocka_unit_test(only_a_timer_makes_regular_pauses_waiting),
		cmocka_unit_test(only_the_marked_part_of_a_gap_is_waiting),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
