/* How a run is divided into steps, and what makes one slow. */
#include "ledger_loop.h"

static void what_start_up_repeated_does_not_divide_the_steps(G_GNUC_UNUSED void **state)
{
	for (int repeats = 14; repeats < 40; repeats++) {
		struct scenario *s = scenario_new();

		for (int i = 0; i < repeats; i++)
			LAUNCH(s, .kernel = 5);
		for (uint32_t i = 0; i < 80 * 4; i++)
			LAUNCH(s, .kernel = 1 + i % 4);

		const struct loop *loop = &analyze_one(s)->loop;

		assert_in_range(loop->steps, 79, 80);
		assert_in_range(loop->steady_steps, 77, 80);
	}
}

static void a_slow_steps_excess_is_split(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_new();

	for (int i = 0; i < 100; i++) {
		MARK(s, STEP, .id = i, .text = "frame");
		MARK(s, PUSH, .text = i % 2 ? "cub::DeviceScan" : "XlaModule:#hlo_module=f#");
		s->now += i == 40 ? 9 * MS : 0;
		for (int extra = 0; i == 60 && extra < 20; extra++)
			LAUNCH(s, .kernel = 2, .size = 4, .run = 300 * US);
		LAUNCH(s, .kernel = 4, .size = 4, .run = i == 80 ? 3 * MS : 1500 * US);
		step(s);
		MARK(s, POP);
	}

	const struct analysis *analysis = analyze_one(s);

	assert_false(analysis->loop.inferred);
	assert_int_equal(analysis->step_count, 1);
	assert_int_equal(analysis->slow_step_count, 3);
	expect_part(&analysis->slow_steps[0], 40, "host-code", 9 * MS);
	expect_part(&analysis->slow_steps[1], 60, "more-work", 6 * MS);
	expect_part(&analysis->slow_steps[2], 80, "longer-kernels", 1500 * US);
}

/* As when two loader workers deliver together: no gap is an outlier, yet some steps are slow. */
static void a_slow_step_names_the_cause_of_its_recurring_gap(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_new();

	for (int i = 0; i < 100; i++) {
		sleep_for(s, i == 70 ? 38 * MS : 20 * MS);
		step(s);
	}

	const struct analysis *analysis = analyze_one(s);

	assert_int_equal(analysis->lost_ns, 0);
	assert_int_equal(analysis->slow_step_count, 1);
	expect_part(&analysis->slow_steps[0], 70, "host-code", 18 * MS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_start_up_repeated_does_not_divide_the_steps),
		cmocka_unit_test(a_slow_steps_excess_is_split),
		cmocka_unit_test(a_slow_step_names_the_cause_of_its_recurring_gap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
