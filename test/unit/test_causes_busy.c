/* Work that is late although it was launched in time, and graphs with work that cannot be seen. */
#include <string.h>

#include "libcudalat/common/notes.h"
#include "summary/parts.h"
#include "verdict.h"

#define HOST_FUNCTION(s, ...) \
	START(s, HOST_FUNCTION, .kind = CUDALAT_OPERATION_HOST_FUNCTION, __VA_ARGS__)
#define GRAPH(s, ...) \
	START(s, GRAPH_LAUNCH, .kind = CUDALAT_OPERATION_GRAPH, .value = 77, __VA_ARGS__)

static size_t count_in(struct scenario *s, enum phase phase)
{
	SYNC(s, CONTEXT);

	const struct analysis *analysis = analyze_one(s);
	size_t count = 0;

	for (size_t i = 0; i < analysis->outlier_count; i++)
		count += analysis->outliers[i]->phase == phase;
	return count;
}

static struct acted step(struct scenario *s, uint32_t kernel, uint64_t size, int64_t run_ns)
{
	struct acted acted = LAUNCH(s, .kernel = kernel, .size = size, .run = run_ns);

	SYNC(s, STREAM);
	return acted;
}

static struct scenario *looping(uint32_t kernel)
{
	struct scenario *s = scenario_new();

	for (int i = 0; i < 60; i++)
		step(s, kernel, 4, 20 * US);
	return s;
}

static void slow_kernel(G_GNUC_UNUSED void **state)
{
	struct scenario *s = looping(1);
	const struct outlier *outlier = judge(s, step(s, 1, 4, 14 * MS), PHASE_RUN);

	expect(outlier, "slow-kernel", MEASURED, "k1 on stream 11");
	assert_near(outlier->lost_ns, 14 * MS - 20 * US, US);
	assert_int_equal(outlier->lost_idle_ns, 0);
}

static void slow_runs_in_a_row_do_not_become_usual(G_GNUC_UNUSED void **state)
{
	struct scenario *s = looping(1);

	for (int i = 0; i < 40; i++)
		step(s, 1, 4, 3 * MS);
	assert_int_equal(count_in(s, PHASE_RUN), 40);
}

static void a_larger_problem_or_a_collective_is_not_slow(G_GNUC_UNUSED void **state)
{
	struct scenario *s = looping(1);

	step(s, 1, 400, 14 * MS);
	/* The same grid, but after a larger launch. */
	step(s, 1, 4, 14 * MS);
	assert_int_equal(count_in(s, PHASE_RUN), 0);
	s = looping(ALL_REDUCE);
	step(s, ALL_REDUCE, 4, 14 * MS);
	assert_int_equal(count_in(s, PHASE_RUN), 0);
}

static void a_long_run_in_every_step_is_not_slow(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_new();

	for (int i = 0; i < 30; i++) {
		for (int layer = 0; layer < 80; layer++)
			LAUNCH(s, .size = 132, .run = 20 * US);
		step(s, 1, 132, 2 * MS);
	}
	assert_int_equal(count_in(s, PHASE_RUN), 0);
}

static struct scenario *with_large_grids(void)
{
	struct scenario *s = scenario_new();

	for (int i = 0; i < 60; i++)
		step(s, 1, 1000 + 100 * (i % 7), 300 * US);
	return s;
}

static void a_small_grid_takes_longer_than_the_large_ones(G_GNUC_UNUSED void **state)
{
	struct scenario *s = with_large_grids();
	const struct outlier *outlier = judge(s, step(s, 1, 8, 9 * MS), PHASE_RUN);

	expect(outlier, "slow-kernel", INFERRED, "k1 on stream 11");
	assert_near(outlier->lost_ns, 9 * MS - 300 * US, US);
	assert_non_null(strstr(outlier->evidence, "a grid of 8 for 132"));

	s = with_large_grids();
	for (int i = 0; i < 300; i++)
		step(s, 1, 8, 9 * MS);
	assert_int_equal(count_in(s, PHASE_RUN), 300);
}

static void a_small_grid_alone_is_no_fault(G_GNUC_UNUSED void **state)
{
	struct scenario *s = with_large_grids();

	step(s, 1, 8, 600 * US);
	step(s, 2, 8, 9 * MS);
	step(s, 1, 100, 9 * MS);
	/* It leaves room on purpose. */
	LAUNCH(s, .kernel = 3, .stream = STREAM_B, .size = 100, .run = 80 * MS);
	step(s, 1, 4, 70 * MS);
	assert_int_equal(count_in(s, PHASE_RUN), 0);
}

#define COPY_OUT(s, ...) \
	START(s, COPY, .kind = CUDALAT_OPERATION_COPY_DTOH, .size = 64 << 20, __VA_ARGS__)

static const struct finding *serial_copy_in(struct scenario *s)
{
	const struct analysis *analysis = analyze_one(s);

	for (size_t i = 0; i < analysis->finding_count; i++)
		if (analysis->findings[i].cause == CAUSE_SERIAL_COPY) {
			assert_int_equal(analysis->outlier_count, 0);
			assert_int_equal(analysis->ledger.ns[ACCOUNT_STALL], 0);
			return &analysis->findings[i];
		}
	return NULL;
}

/* Steps of 3 ms of kernels, after `parts` copies in a row. */
static struct scenario *copying(int steps, int parts, struct act copy)
{
	struct scenario *s = scenario_new();
	const uint32_t stack = 1;

	EVENT(s, 0, PYTHON_FRAME, python_frame, stack, 0, 27, .function = "save",
	      .file = "train.py");
	for (int i = 0; i < steps; i++) {
		for (int part = 0; part < parts; part++) {
			struct acted acted = COPY_OUT(s, .stream = copy.stream, .run = copy.run,
						      .work_flags = copy.work_flags);

			if (i % 16 == 9)
				EVENT(s, s->now, SITE, site, acted.enter, MAIN_THREAD, stack);
		}
		if (copy.flags & CUDALAT_CALL_BLOCKING)
			SYNC(s, STREAM);
		s->now += copy.delay;
		LAUNCH(s, .run = 3 * MS);
		SYNC(s, CONTEXT);
	}
	return s;
}

static void kernels_wait_for_copies_in_their_stream(G_GNUC_UNUSED void **state)
{
	const struct act awaited = { .run = 2 * MS, .flags = CUDALAT_CALL_BLOCKING };
	const struct finding *found =
		serial_copy_in(copying(500, 1, (struct act){ .run = 2 * MS }));

	assert_non_null(found);
	assert_true(found->accuses && found->kind == ACCOUNT_STALL && !found->idle_ns);
	assert_near(found->cost_ns, SECOND, 10 * MS);
	assert_string_equal(found->culprit, "a copy of 64 MiB to the host on stream 11");
	assert_string_equal(found->place, "save() train.py:27");

	found = serial_copy_in(copying(100, 25, (struct act){ .run = 80 * US }));
	assert_non_null(found);
	assert_near(found->cost_ns, 200 * MS, 15 * MS);

	found = serial_copy_in(copying(100, 1, awaited));
	assert_non_null(found);
	assert_near(found->cost_ns, 200 * MS, 6 * MS);
}

static void copies_are_estimated_for_a_thinned_stretch(G_GNUC_UNUSED void **state)
{
	struct analysis analysis = { .ledger = { .span_ns = 10 * SECOND,
						 .thinned_ns = 9 * SECOND } };
	struct finding seen = {
		.kind = ACCOUNT_STALL, .cause = CAUSE_SERIAL_COPY, .count = 100, .cost_ns = 400 * MS
	};

	ledger_list_findings(&analysis, g_array_append_val(g_array_new(0, 0, sizeof(seen)), seen));
	assert_int_equal(analysis.finding_count, 1);
	assert_int_equal(analysis.findings->cost_ns, 4 * SECOND);
	assert_int_equal(analysis.findings->error_ns, 3600 * MS);
	assert_int_equal(analysis.findings->count, 1000);
	g_free(analysis.findings);
}

static void copies_both_ways_add_up(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_new();

	for (int i = 0; i < 100; i++) {
		COPY_OUT(s, .run = 2 * MS);
		SYNC(s, STREAM);
		s->now += 50 * US + 500 * US * (i % 2);
		START(s, COPY, .kind = CUDALAT_OPERATION_COPY_HTOD, .run = 3 * MS);
		SYNC(s, STREAM);
		step(s, 1, 4, 5 * MS);
	}

	const struct finding *first = analyze_one(s)->findings;

	assert_int_equal(first->cause, CAUSE_SERIAL_COPY);
	assert_near(first->cost_ns, 500 * MS, 15 * MS);
}

static void small_rare_or_overlapped_copies_are_no_fault(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_new();

	assert_null(serial_copy_in(copying(100, 1, (struct act){ .run = 250 * US })));
	assert_null(
		serial_copy_in(copying(100, 1, (struct act){ .run = 2 * MS, .stream = STREAM_B })));
	assert_null(serial_copy_in(copying(
		100, 1, (struct act){ .run = 2 * MS, .work_flags = CUDALAT_OPERATION_ESTIMATED })));
	/* The host had other things to do meanwhile. */
	assert_null(
		serial_copy_in(copying(100, 1, (struct act){ .run = 2 * MS, .delay = 2 * MS })));

	/* Two streams take turns at copying and computing. */
	for (int i = 0; i < 100; i++) {
		struct acted copy = COPY_OUT(s, .run = 2 * MS);

		LAUNCH(s, .run = 2 * MS);
		COPY_OUT(s, .stream = STREAM_B, .after = copy.end, .run = 2 * MS);
		LAUNCH(s, .stream = STREAM_B, .run = 2 * MS);
		SYNC(s, STREAM);
	}
	assert_null(serial_copy_in(s));

	s = looping(1);
	COPY_OUT(s, .run = 50 * MS);
	step(s, 1, 4, 20 * US);
	assert_null(serial_copy_in(s));
}

static const struct outlier *graph_beside(uint64_t blocks)
{
	struct scenario *s = scenario_new();

	for (int i = 0; i < 60; i++) {
		GRAPH(s, .run = 400 * US);
		SYNC(s, STREAM);
	}
	LAUNCH(s, .kernel = 2, .stream = STREAM_B, .size = blocks, .run = 15 * MS);
	return judge(s, GRAPH(s, .run = 15400 * US), PHASE_RUN);
}

static void a_graph_waits_for_room_after_it_has_started(G_GNUC_UNUSED void **state)
{
	expect(graph_beside(GPU_CAPACITY), "gpu-busy", MEASURED, "k2 on stream 12");
	expect(graph_beside(1), "slow-kernel", INFERRED, "graph on stream 11");
}

static void host_function(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_warm();

	HOST_FUNCTION(s, .run = 15 * MS);

	const struct outlier *outlier = judge(s, LAUNCH(s), PHASE_WAIT);

	expect(outlier, "host-function", MEASURED, "the host function on stream 11");
	assert_near(outlier->lost_ns, 15 * MS, 20 * US);
	assert_int_equal(answer_for(outlier, CAUSE_DEFAULT_STREAM), ANSWER_NO);

	s = scenario_warm();
	HOST_FUNCTION(s, .run = 15 * MS);
	assert_int_equal(judge(s, SYNC(s, STREAM), PHASE_WAIT)->cause, CAUSE_HOST_FUNCTION);
}

static void a_host_function_ahead_on_the_callback_thread(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_warm();
	struct acted ahead = HOST_FUNCTION(s, .stream = STREAM_B, .run = 15 * MS);

	HOST_FUNCTION(s, .after = ahead.end);
	expect(judge(s, LAUNCH(s), PHASE_WAIT), "host-function", MEASURED,
	       "the host function on stream 12");
}

static void a_quick_or_unawaited_host_function_is_harmless(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_warm();

	HOST_FUNCTION(s, .delay = 200 * US, .run = 5 * US);
	LAUNCH(s);
	HOST_FUNCTION(s, .stream = STREAM_C, .run = 5 * MS);
	LAUNCH(s, .size = 9, .run = 9 * MS);
	SYNC(s, STREAM);
	assert_int_equal(count_in(s, PHASE_WAIT), 0);
}

static void a_quick_host_function_in_every_step(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_new();

	for (int i = 0; i < 100; i++) {
		LAUNCH(s);
		HOST_FUNCTION(s, .delay = 200 * US, .run = 5 * US);
		step(s, 2, 4, 20 * US);
	}

	const struct finding *first = &analyze_one(s)->findings[0];

	assert_int_equal(first->kind, ACCOUNT_RECURRING);
	assert_int_equal(first->cause, CAUSE_HOST_FUNCTION);
}

/* `tid` 0 is the main thread. */
static struct acted behind_legacy(struct scenario *s, int32_t tid)
{
	struct acted other = LAUNCH(s, .kernel = 2, .stream = LEGACY, .tid = tid, .run = 5 * MS);

	s->now += 10 * US;

	struct acted late = LAUNCH(s, .stream = BLOCKING, .after = other.end);

	SYNC(s, CONTEXT);
	return late;
}

static void default_stream(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_warm();

	expect(judge(s, behind_legacy(s, OTHER_THREAD), PHASE_WAIT), "default-stream", MEASURED,
	       "k2 on stream 14");

	s = scenario_new();
	for (int i = 0; i < 60; i++) {
		LAUNCH(s, .stream = BLOCKING);
		SYNC(s, CONTEXT);
	}
	assert_int_equal(judge(s, behind_legacy(s, 0), PHASE_WAIT)->cause, CAUSE_DEFAULT_STREAM);
}

static void a_thread_may_order_its_own_work_by_the_default_stream(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_new();

	for (int i = 0; i < 60; i++)
		behind_legacy(s, 0);
	assert_int_equal(count_in(s, PHASE_WAIT), 0);
}

/* How many delays are found when the kernel behind a graph is late in one step out of `every`. */
static size_t delays_behind_graphs(int every, bool is_noted)
{
	struct scenario *s = scenario_warm();

	if (is_noted)
		EVENT(s, 0, SETTING, setting, NOTE_DYNAMIC_GRAPHS, "on");
	for (int i = 0; i < 100; i++) {
		GRAPH(s, .run = 5 * US);
		LAUNCH(s, .delay = i % every ? 0 : 500 * US);
		SYNC(s, STREAM);
	}
	return count_in(s, PHASE_DELAY);
}

static void work_that_a_graph_launches_is_no_delay(G_GNUC_UNUSED void **state)
{
	assert_int_equal(delays_behind_graphs(1, false), 2);
	assert_int_equal(delays_behind_graphs(10, false), 10);
	assert_int_equal(delays_behind_graphs(10, true), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(slow_kernel),
		cmocka_unit_test(slow_runs_in_a_row_do_not_become_usual),
		cmocka_unit_test(a_larger_problem_or_a_collective_is_not_slow),
		cmocka_unit_test(a_long_run_in_every_step_is_not_slow),
		cmocka_unit_test(a_small_grid_takes_longer_than_the_large_ones),
		cmocka_unit_test(a_small_grid_alone_is_no_fault),
		cmocka_unit_test(kernels_wait_for_copies_in_their_stream),
		cmocka_unit_test(copies_are_estimated_for_a_thinned_stretch),
		cmocka_unit_test(copies_both_ways_add_up),
		cmocka_unit_test(small_rare_or_overlapped_copies_are_no_fault),
		cmocka_unit_test(a_graph_waits_for_room_after_it_has_started),
		cmocka_unit_test(host_function),
		cmocka_unit_test(a_host_function_ahead_on_the_callback_thread),
		cmocka_unit_test(a_quick_or_unawaited_host_function_is_harmless),
		cmocka_unit_test(a_quick_host_function_in_every_step),
		cmocka_unit_test(default_stream),
		cmocka_unit_test(a_thread_may_order_its_own_work_by_the_default_stream),
		cmocka_unit_test(work_that_a_graph_launches_is_no_delay),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
