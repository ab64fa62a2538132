/* Causes in loading and compiling kernels. */
#include <string.h>

#include "verdict.h"

static void lazy_loading(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_warm();
	struct acted other = LAUNCH(s, .stream = STREAM_B, .run = 20 * MS);
	struct acted first = LAUNCH(s, .kernel = 7, .call = 39 * US, .after = other.end);

	SPAN(s, FUNCTION_LOAD, first.enter + US, first.enter + 28 * US,
	     .correlation = first.correlation);

	const struct outlier *outlier = judge(s, first, PHASE_DELAY);

	expect(outlier, "lazy-loading", MEASURED, "tail");
	assert_string_equal(outlier->name, "tail(float*, int)");
	assert_non_null(strstr(outlier->evidence, "waited for k1 on stream 12"));

	s = scenario_warm();
	first = LAUNCH(s, .kernel = 4, .call = 3 * MS);
	SPAN(s, MODULE_LOAD, first.enter, first.exit - 20 * US, .tid = MAIN_THREAD);
	expect(judge(s, first, PHASE_CALL), "lazy-loading", MEASURED, "k4");

	s = scenario_warm();
	expect_unexplained(judge(s, LAUNCH(s, .kernel = 4, .delay = 3 * MS), PHASE_DELAY));
}

/* In mode light, while another stream is busy for 20 ms. */
static const struct outlier *new_kernel_that_seems_to_run(int64_t ns, bool was_looked_up)
{
	struct scenario *s = scenario_warm();

	LAUNCH(s, .stream = STREAM_B, .run = 20 * MS, .work_flags = CUDALAT_OPERATION_ESTIMATED);
	if (was_looked_up)
		CALL(s, FUNCTION_LOAD, .call = 2 * US);

	struct acted first =
		LAUNCH(s, .kernel = 7, .run = ns, .work_flags = CUDALAT_OPERATION_ESTIMATED);

	SYNC(s, CONTEXT);
	scenario_loop(s, 100);
	return outlier_of(analyze_one(s), first, PHASE_DELAY);
}

static void lazy_loading_is_inferred_from_estimates(G_GNUC_UNUSED void **state)
{
	const struct outlier *outlier = new_kernel_that_seems_to_run(20 * MS + 400 * US, true);

	expect(outlier, "lazy-loading", INFERRED, "tail");
	assert_in_range(outlier->parts_ns[PHASE_DELAY], 19 * MS, 20 * MS);
	assert_null(new_kernel_that_seems_to_run(20 * MS, false));
	assert_null(new_kernel_that_seems_to_run(10 * MS, true));
	assert_null(new_kernel_that_seems_to_run(30 * MS, true));
}

static const struct outlier *before_a_new_kernel(int64_t children_ns)
{
	struct scenario *s = scenario_warm();

	THREAD_TIME(s, s->now, s->now + 300 * MS, .running_ns = 10 * MS, .sleeps = 3,
		    .children_ns = children_ns);
	s->now += 300 * MS;
	CALL(s, MODULE_LOAD, .call = 80 * US);
	return judge(s, LAUNCH(s, .kernel = 5), PHASE_GAP);
}

static void jit(G_GNUC_UNUSED void **state)
{
	expect(before_a_new_kernel(250 * MS), "jit", MEASURED, "k5");
	assert_int_equal(before_a_new_kernel(0)->cause, CAUSE_HOST_CODE);

	for (int kind = 0; kind < 3; kind++) {
		struct scenario *s = scenario_warm();
		struct acted load = CALL(s, MODULE_LOAD, .call = 80 * MS);

		LAUNCH(s, .kernel = 5);
		THREAD_TIME(s, load.enter, load.exit, .running_ns = 80 * MS,
			    .system_ns = kind == 2 ? 70 * MS : 0);
		if (!kind)
			SPAN(s, COMPILE, load.enter, load.exit - MS, .tid = MAIN_THREAD);
		expect(judge(s, load, PHASE_CALL), kind == 2 ? "lazy-loading" : "jit",
		       kind == 1 ? INFERRED : MEASURED, "k5");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lazy_loading),
		cmocka_unit_test(lazy_loading_is_inferred_from_estimates),
		cmocka_unit_test(jit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
