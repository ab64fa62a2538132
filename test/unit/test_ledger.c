/* Which account idle time goes to, and where warm-up ends. */
#include "ledger_loop.h"

static void a_gap_in_every_step_is_recurring(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_new();

	/* So many that most are only counted. */
	for (int i = 0; i < 5000; i++) {
		sleep_for(s, 2 * MS);
		step(s);
	}

	const struct analysis *analysis = analyze_one(s);
	const struct finding *first = &analysis->findings[0];

	assert_true(analysis->loop.inferred);
	assert_int_equal(analysis->loop.steps, 4999);
	assert_near(analysis->loop.usual_ns, 3 * MS, 70 * US);
	assert_int_equal(first->kind, ACCOUNT_RECURRING);
	assert_int_equal(first->count, 4998);
	assert_int_equal(first->steps, 4998);
	assert_near(first->cost_ns, 4998 * 2 * MS, 4998 * 5 * US);
	assert_int_equal(account(analysis, ACCOUNT_RECURRING), first->cost_ns);
	assert_int_equal(account(analysis, ACCOUNT_WAITING) + account(analysis, ACCOUNT_UNKNOWN),
			 0);
}

static void a_long_gap_among_recurring_ones_is_a_stall(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_new();

	for (int i = 0; i < 200; i++) {
		sleep_for(s, i == 150 ? 901 * MS : MS);
		step(s);
	}

	const struct analysis *analysis = analyze_one(s);

	assert_int_equal(analysis->findings[0].kind, ACCOUNT_STALL);
	assert_ptr_equal(analysis->findings[0].worst, worst(analysis));
	assert_string_equal(analysis->findings[0].worst_step, "step 150");
	assert_near(account(analysis, ACCOUNT_STALL), 900 * MS, 10 * US);
	assert_near(account(analysis, ACCOUNT_RECURRING), 198 * MS, MS);
}

/* The account is the same either way, and the shorter gaps did not have that time. */
static void a_long_gap_at_a_rare_place_keeps_all_its_time(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_new();

	for (int i = 0; i < 40; i++) {
		steps(s, 50);
		if (i == 35)
			SPAN(s, PYTHON_GC, s->now, s->now + 50 * MS, .tid = MAIN_THREAD);
		s->now += i == 35 ? 50 * MS : MS;
		LAUNCH(s, .kernel = 2, .size = 5);
		START(s, GRAPH_LAUNCH, .kernel = 4);
		SYNC(s, STREAM);
	}

	const struct analysis *analysis = analyze_one(s);

	assert_int_equal(analysis->findings[0].cause, CAUSE_PYTHON_GC);
	assert_near(analysis->findings[0].cost_ns, 50 * MS, 20 * US);
}

/* Most of the gaps are only counted, and take the cause of one that was judged. */
static void an_outlier_does_not_speak_for_usual_gaps(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_new();

	for (int i = 0; i < 3000; i++) {
		int64_t ns = i == 2000 ? 4100 * US : i % 4 ? 1200 * US : 2200 * US;

		if (i == 2000)
			SPAN(s, PYTHON_GC, s->now, s->now + ns, .tid = MAIN_THREAD);
		s->now += ns;
		step(s);
	}

	const struct analysis *analysis = analyze_one(s);

	assert_int_equal(analysis->findings[1].cause, CAUSE_PYTHON_GC);
	assert_int_equal(analysis->findings[1].count, 1);
}

static void a_run_of_slow_steps_does_not_become_usual(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steps(scenario_new(), 1000);

	for (int i = 0; i < 60; i++) {
		sleep_for(s, 10 * MS);
		step(s);
	}

	const struct analysis *analysis = analyze_one(s);

	assert_int_equal(analysis->outlier_count, 60);
	assert_near(account(analysis, ACCOUNT_STALL), 600 * MS, MS);
}

static void warm_up_outlasts_a_loop_that_loads_weights(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_new();

	for (int i = 0; i < 100; i++) {
		s->now += 3 * MS;
		LAUNCH(s, .kernel = 5);
	}
	s->now += 400 * MS;
	steps(s, 100);
	s->now += 9 * MS;

	const struct analysis *analysis = analyze_one(steps(s, 1));

	assert_near(account(analysis, ACCOUNT_WARM_UP), 697 * MS, 2 * MS);
	assert_near(analysis->lost_ns, 9 * MS, 10 * US);
}

static const struct analysis *loading_in_first(int count)
{
	struct scenario *s = scenario_new();

	for (int i = 0; i < 200; i++) {
		s->now += i < count ? 5 * MS : 0;
		LAUNCH(s, .kernel = 4, .flags = i < count ? CUDALAT_CALL_FIRST_LAUNCH : 0);
		step(s);
	}
	return analyze_one(s);
}

static void a_job_that_loads_in_every_step_has_left_warm_up(G_GNUC_UNUSED void **state)
{
	expect_nobody_accused(loading_in_first(30));
	assert_near(account(loading_in_first(200), ACCOUNT_RECURRING), 198 * 5 * MS, 2 * MS);
}

static void the_program_can_say_when_warm_up_ends(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steps(scenario_new(), 50);

	s->now += 30 * MS;
	steps(s, 50);
	MARK(s, STEADY);
	steps(s, 50);
	s->now += 4 * MS;

	const struct analysis *analysis = analyze_one(steps(s, 1));

	assert_near(account(analysis, ACCOUNT_WARM_UP), 30 * MS, 2 * MS);
	assert_near(analysis->lost_ns, 4 * MS, 10 * US);
	assert_int_equal(analysis->loop.steady_steps, 51);
}

static void short_gaps_accuse_only_above_a_quarter(G_GNUC_UNUSED void **state)
{
	for (int64_t run_ns = 10 * US; run_ns <= 100 * US; run_ns *= 10) {
		struct scenario *s = scenario_new();

		for (int i = 0; i < 100; i++) {
			LAUNCH(s, .size = 1, .run = run_ns);
			SYNC(s, STREAM);
		}

		const struct finding *first = &analyze_one(s)->findings[0];

		assert_int_equal(first->kind, ACCOUNT_LAUNCH_BOUND);
		assert_int_equal(first->accuses, run_ns == 10 * US);
	}
}

static void work_without_a_record_is_unknown(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steps(scenario_new(), 50);

	LAUNCH(s, .run = 80 * MS, .no_record = true);
	SYNC(s, STREAM);

	const struct analysis *analysis = analyze_one(steps(s, 50));

	expect_nobody_accused(analysis);
	assert_near(account(analysis, ACCOUNT_UNKNOWN), 80 * MS, 20 * US);
}

static void without_device_times_only_idle_after_a_synchronize_is_known(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_new();

	s->calls_only = true;
	steps(s, 100);
	s->now += 20 * MS;
	LAUNCH(s);
	s->now += 7 * MS;

	const struct analysis *analysis = analyze_one(steps(s, 100));
	int64_t cost_ns = 0;

	for (size_t i = 0; i < analysis->finding_count; i++)
		cost_ns += analysis->findings[i].kind == ACCOUNT_STALL
				   ? analysis->findings[i].cost_ns
				   : 0;
	assert_int_equal(account(analysis, ACCOUNT_BUSY), 0);
	assert_near(account(analysis, ACCOUNT_STALL), 20 * MS, 10 * US);
	assert_near(account(analysis, ACCOUNT_UNKNOWN), 207 * MS, 3 * MS);
	assert_near(cost_ns, 27 * MS, 20 * US);
}

static const struct analysis *silent_for(int64_t ns, bool is_marked_idle)
{
	struct scenario *s = steps(scenario_new(), 50);

	if (is_marked_idle)
		MARK(s, IDLE_BEGIN);
	s->cut = true;
	s->now += ns;
	return analyze_one(s);
}

static void a_trace_that_goes_on_in_silence_is_a_hang(G_GNUC_UNUSED void **state)
{
	const struct analysis *analysis = silent_for(4 * SECOND, false);

	assert_near(analysis->silence.ns, 4 * SECOND, MS);
	assert_int_equal(account(analysis, ACCOUNT_STALL), analysis->silence.ns);
	assert_null(silent_for(300 * MS, false)->silence.process);
	analysis = silent_for(4 * SECOND, true);
	assert_null(analysis->silence.process);
	assert_near(account(analysis, ACCOUNT_WAITING), 4 * SECOND, MS);
}

static void an_idle_process_does_not_excuse_anothers_hang(G_GNUC_UNUSED void **state)
{
	struct scenario *both[] = { scenario_warm(), scenario_warm() };

	MARK(both[0], IDLE_BEGIN);
	both[1]->process.process_id++;
	for (size_t i = 0; i < G_N_ELEMENTS(both); i++) {
		both[i]->cut = true;
		both[i]->now += 4 * SECOND;
	}

	const struct analysis *analysis = analyze_all(both, G_N_ELEMENTS(both), NULL);

	assert_ptr_equal(analysis->silence.process, analysis->processes[1]);
}

static void a_hang_does_not_cost_a_gpus_earlier_rest(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_new();

	LAUNCH(s, .stream = STREAM_C);
	g_array_index(s->operations, struct cudalat_event, 0).operation.device = 1;
	for (int i = 0; i < 100; i++) {
		LAUNCH(s, .run = 600 * MS);
		SYNC(s, STREAM);
	}
	s->cut = true;
	s->now += 4 * SECOND;

	const struct finding *hang = analyze_one(s)->findings;

	assert_near(hang->cost_ns, 2 * 4 * SECOND, MS);
}

static void short_gaps_name_each_kernel_once(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_new();

	EVENT(s, 0, PYTHON_FRAME, python_frame, 1, 0, 7, .function = "main", .file = "job.py");
	EVENT(s, 0, KERNEL, kernel, .id = 1, .name = "_Z3addIfEvv");
	EVENT(s, 0, KERNEL, kernel, .id = 2, .name = "_Z3addIiEvv", .stack = 1);
	for (uint32_t i = 0; i < 2000; i++) {
		s->now += i % 2 ? 30 * US : 60 * US;
		LAUNCH(s, .kernel = 1 + i % 2);
	}

	const struct finding *first = analyze_one(s)->findings;

	assert_string_equal(first->culprit, "the launches of add");
	assert_string_equal(first->place, "main() job.py:7");
}

/* A loop of small copies. Those of its first steps include a late one now and then. */
static const char *place_of_short_gaps(int steps_with_a_site)
{
	struct scenario *s = scenario_new();

	EVENT(s, 0, PYTHON_FRAME, python_frame, 1, 0, 7, .function = "advance", .file = "job.py");
	EVENT(s, 0, PYTHON_FRAME, python_frame, 2, 0, 9, .function = "read", .file = "job.py");
	EVENT(s, 0, KERNEL, kernel, .id = 1, .name = "wave", .stack = 1);
	for (int step = 0; step < 100; step++) {
		s->now += 30 * US;
		LAUNCH(s, .kernel = 1);
		for (int i = 0; i < 30; i++) {
			bool is_late = step < steps_with_a_site && step % 10 == 5 && !i;

			s->now += is_late ? MS : 30 * US;

			struct acted copy = START(s, COPY, .run = US);

			if (is_late)
				EVENT(s, copy.exit, SITE, site, copy.enter, MAIN_THREAD, 2);
		}
	}

	const struct finding *first = analyze_one(s)->findings;

	assert_int_equal(first->kind, ACCOUNT_LAUNCH_BOUND);
	return first->place;
}

static void short_gaps_between_copies_are_placed_at_the_copies(G_GNUC_UNUSED void **state)
{
	assert_string_equal(place_of_short_gaps(100), "read() job.py:9");
}

static void a_site_of_early_copies_does_not_stand_for_later_ones(G_GNUC_UNUSED void **state)
{
	assert_string_equal(place_of_short_gaps(30), "advance() job.py:7");
}

/* More places than there are baselines. */
static void a_loop_after_many_places_still_learns_its_usual(G_GNUC_UNUSED void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(3);
	struct scenario *s = steps(scenario_new(), 10);

	for (uint32_t id = 100; id < 250; id++)
		EVENT(s, 0, KERNEL, kernel, .id = id, .name = "any");
	for (int i = 0; i < 30000; i++)
		START(s, GRAPH_LAUNCH, .kernel = g_rand_int_range(random, 100, 250), .run = US);
	SYNC(s, STREAM);
	for (int i = 0; i < 200; i++) {
		s->now += MS;
		LAUNCH(s, .kernel = 6);
		SYNC(s, STREAM);
	}
	assert_true(analyze_one(s)->lost_ns < 3 * MS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_gap_in_every_step_is_recurring),
		cmocka_unit_test(a_long_gap_among_recurring_ones_is_a_stall),
		cmocka_unit_test(a_long_gap_at_a_rare_place_keeps_all_its_time),
		cmocka_unit_test(an_outlier_does_not_speak_for_usual_gaps),
		cmocka_unit_test(a_run_of_slow_steps_does_not_become_usual),
		cmocka_unit_test(warm_up_outlasts_a_loop_that_loads_weights),
		cmocka_unit_test(a_job_that_loads_in_every_step_has_left_warm_up),
		cmocka_unit_test(the_program_can_say_when_warm_up_ends),
		cmocka_unit_test(short_gaps_accuse_only_above_a_quarter),
		cmocka_unit_test(work_without_a_record_is_unknown),
		cmocka_unit_test(without_device_times_only_idle_after_a_synchronize_is_known),
		cmocka_unit_test(a_trace_that_goes_on_in_silence_is_a_hang),
		cmocka_unit_test(an_idle_process_does_not_excuse_anothers_hang),
		cmocka_unit_test(a_hang_does_not_cost_a_gpus_earlier_rest),
		cmocka_unit_test(short_gaps_name_each_kernel_once),
		cmocka_unit_test(short_gaps_between_copies_are_placed_at_the_copies),
		cmocka_unit_test(a_site_of_early_copies_does_not_stand_for_later_ones),
		cmocka_unit_test(a_loop_after_many_places_still_learns_its_usual),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
