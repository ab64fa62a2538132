/* How sampled gaps, and those that samples missed, are grouped into findings. */
#include "samples.h"

static void one_gap_is_divided_among_what_filled_it(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steady_loop();
	int64_t since_ns = s->now;
	size_t count;

	PASS(s, 100 * MS,
	     { since_ns,
	       .stack = python_stack(s, "save /torch/serialization.py:9;main job.py:30") });
	PASS(s, 200 * MS,
	     { since_ns,
	       WAITS(FILE, "write",
		     python_stack(s, "_save /torch/serialization.py:7;main job.py:30")) });
	PASS(s, 200 * MS,
	     { since_ns, WAITS(PIPE, "poll",
			       python_stack(s, "_get /torch/utils/data/x.py:5;main job.py:21")) });

	const struct finding *findings = findings_of(s, &count);

	assert_int_equal(count, 2);
	expect_finding(&findings[0], ACCOUNT_STALL, "io", 300 * MS,
		       "_save() serialization.py:7, from main() job.py:30");
	expect_finding(&findings[1], ACCOUNT_STALL, "data-loader", 200 * MS,
		       "_get() x.py:5, from main() job.py:21");
	assert_near(findings[0].cost_ns + findings[1].cost_ns, 500 * MS, 100 * US);
}

static void lines_of_a_helper_are_one_finding_and_the_loops_own_are_not(G_GNUC_UNUSED void **state)
{
	static const char *const lines[] = { "crop a.py:1;main job.py:2",
					     "crop a.py:2;main job.py:2",
					     "crop a.py:2;main job.py:2", "main job.py:7",
					     "main job.py:8" };
	struct scenario *s = steady_loop();
	size_t count;

	for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
		PASS(s, (20 - (int64_t)i) * MS, { .stack = python_stack(s, lines[i]) });
		EVENT(s, s->now, SITE, site, s->now + US, MAIN_THREAD,
		      python_stack(s, "main job.py:9"));
		steps(s, 30);
	}
	expect_finding(findings_of(s, &count), ACCOUNT_STALL, "host-code", 57 * MS,
		       "crop() a.py:2");
	assert_int_equal(count, 3);
}

static void gaps_that_samples_missed_join_those_like_them(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steady_loop();
	uint32_t stack = python_stack(s, "log job.py:5");
	size_t count;

	for (int i = 0; i < 300; i++) {
		if (i % 3)
			s->now += 3 * MS;
		else
			PASS(s, 3 * MS, { .stack = stack });
		step(s);
	}
	expect_finding(findings_of(s, &count), ACCOUNT_RECURRING, "host-code", 900 * MS,
		       "log() job.py:5");
	assert_int_equal(count, 1);
}

static void short_gaps_are_divided_as_their_samples_are(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steady_loop();
	uint32_t logs = python_stack(s, "log job.py:5"), checks = python_stack(s, "check job.py:9");
	size_t count;

	for (int i = 0; i < 2400; i++) {
		if (i % 100)
			s->now += 400 * US;
		else
			pass_briefly(s, 400 * US, i % 400 ? logs : checks);
		step(s);
	}

	const struct finding *findings = findings_of(s, &count);

	expect_finding(&findings[0], ACCOUNT_RECURRING, "host-code", 720 * MS, "log() job.py:5");
	expect_finding(&findings[1], ACCOUNT_RECURRING, "host-code", 240 * MS, "check() job.py:9");
	assert_int_equal(count, 2);
	assert_int_equal(findings[0].count + findings[1].count, 2400);
	assert_int_equal(findings[0].samples + findings[1].samples, 24);
	assert_true(findings[1].steps <= findings[1].count);
}

static void longer_gaps_get_no_more_for_having_more_samples(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steady_loop();
	uint32_t logs = python_stack(s, "log job.py:5"), checks = python_stack(s, "check job.py:9");
	size_t count;

	for (int i = 1; i <= 2000; i++) {
		if (i % 10 == 0)
			PASS(s, 1500 * US, { .stack = checks });
		else if (i % 100 == 1)
			pass_briefly(s, 500 * US, logs);
		else
			s->now += 500 * US;
		step(s);
	}
	expect_finding(findings_of(s, &count), ACCOUNT_RECURRING, "host-code", 900 * MS,
		       "log() job.py:5");
}

static void rare_gaps_of_one_line_are_one_finding_whatever_their_length(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steady_loop();
	uint32_t logs = python_stack(s, "log job.py:5"), loads = python_stack(s, "load job.py:9");
	size_t count;

	/* The shorter ones have the length of those that recur before the same launch. */
	for (int i = 1; i <= 100; i++) {
		if (i % 25)
			PASS(s, 10 * MS, { .stack = logs });
		else
			PASS(s, i % 50 ? 10 * MS : 200 * MS, { .stack = loads });
		step(s);
	}
	expect_finding(&findings_of(s, &count)[1], ACCOUNT_STALL, "host-code", 410 * MS,
		       "load() job.py:9");
	assert_int_equal(count, 2);
}

static void sleeps_without_a_stack_join_those_with_one(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steady_loop();
	uint32_t stack = python_stack(s, "pause job.py:5");
	size_t count;

	for (int i = 0; i < 300; i++) {
		PASS(s, 3 * MS, { WAITS(TIME, "clock_nanosleep", i % 3 ? 0 : stack) });
		step(s);
	}
	assert_string_equal(findings_of(s, &count)->place, "pause() job.py:5");
	assert_int_equal(count, 1);
}

static void sleeps_that_never_have_a_stack_are_shown_at_the_launch(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steady_loop();
	uint32_t stack = python_stack(s, "main job.py:6");
	size_t count;

	for (int i = 0; i < 300; i++) {
		PASS(s, 3 * MS, { WAITS(TIME, "clock_nanosleep", 0) });
		EVENT(s, s->now, SITE, site, s->now + US, MAIN_THREAD, stack);
		step(s);
	}
	assert_string_equal(findings_of(s, &count)->place, "main() job.py:6");
}

static void one_long_gap_does_not_part_them(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steady_loop();
	uint32_t stack = python_stack(s, "log job.py:5");
	size_t count;

	for (int i = 0; i < 10; i++) {
		if (i % 2)
			s->now += 3 * MS;
		else
			PASS(s, i == 4 ? 873 * MS : 3 * MS, { .stack = stack });
		steps(s, 30);
	}
	expect_finding(findings_of(s, &count), ACCOUNT_STALL, "host-code", 900 * MS,
		       "log() job.py:5");
	assert_int_equal(count, 1);
}

static void one_sample_does_not_name_hundreds_of_gaps(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steady_loop();
	size_t accusing;

	for (int i = 0; i < 200; i++) {
		if (i == 100)
			PASS(s, 1100 * US,
			     { WAITS(FILE, "read", python_stack(s, "load job.py:9")) });
		else
			s->now += 900 * US;
		step(s);
		steps(s, 20);
	}
	assert_string_equal(cause_name(findings_of(s, &accusing)->cause), "host-code");
}

static void a_few_gaps_over_a_millisecond_leave_the_rest_short(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_new();
	uint32_t stack = python_stack(s, "spin job.py:5");
	size_t count;

	/* The first samples of longer gaps are far likelier, so they must not be weighed too. */
	for (int i = 0; i < 1000; i++) {
		if (i % 100 == 50)
			s->now += 1100 * US;
		else if (i % 100 == 70)
			PASS(s, 1300 * US, { .stack = python_stack(s, "log job.py:9") });
		else if (i % 100 == 3)
			pass_briefly(s, 900 * US, stack);
		else
			s->now += 900 * US;
		step(s);
	}
	expect_finding(findings_of(s, &count), ACCOUNT_RECURRING, "host-code", 890 * MS,
		       "spin() job.py:5");
}

static void one_gap_that_slept_does_not_speak_for_the_rest(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steady_loop();
	uint32_t stack = python_stack(s, "log job.py:5");
	size_t count;

	for (int i = 0; i < 300; i++) {
		int64_t ns = 3 * MS + (i == 10) * 50 * US;

		if (i == 10)
			THREAD_TIME(s, s->now, s->now + ns, .running_ns = 20 * US, .sleeps = 1);
		if (i % 3)
			s->now += ns;
		else
			PASS(s, ns, { .stack = stack });
		step(s);
	}
	expect_finding(findings_of(s, &count), ACCOUNT_RECURRING, "host-code", 900 * MS,
		       "log() job.py:5");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_gap_is_divided_among_what_filled_it),
		cmocka_unit_test(lines_of_a_helper_are_one_finding_and_the_loops_own_are_not),
		cmocka_unit_test(gaps_that_samples_missed_join_those_like_them),
		cmocka_unit_test(short_gaps_are_divided_as_their_samples_are),
		cmocka_unit_test(longer_gaps_get_no_more_for_having_more_samples),
		cmocka_unit_test(rare_gaps_of_one_line_are_one_finding_whatever_their_length),
		cmocka_unit_test(sleeps_without_a_stack_join_those_with_one),
		cmocka_unit_test(sleeps_that_never_have_a_stack_are_shown_at_the_launch),
		cmocka_unit_test(one_long_gap_does_not_part_them),
		cmocka_unit_test(one_sample_does_not_name_hundreds_of_gaps),
		cmocka_unit_test(a_few_gaps_over_a_millisecond_leave_the_rest_short),
		cmocka_unit_test(one_gap_that_slept_does_not_speak_for_the_rest),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
