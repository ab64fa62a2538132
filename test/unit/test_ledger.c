/* Which account idle time goes to, where warm-up ends, and what makes a step slow. */
#include <math.h>

#include "scenario.h"
#include "summary/compare.h"

static void sleep_for(struct scenario *s, int64_t ns)
{
	THREAD_TIME(s, s->now, s->now + ns, .running_ns = 20 * US, .sleeps = 1);
	s->now += ns;
}

/* A step in which the GPU works for about a millisecond. */
static void step(struct scenario *s)
{
	LAUNCH(s, .kernel = 1, .size = 4, .run = 300 * US);
	LAUNCH(s, .kernel = 2, .size = 4, .run = 300 * US);
	LAUNCH(s, .kernel = 2, .size = 4, .run = 300 * US);
	LAUNCH(s, .kernel = 3, .size = 4, .run = 100 * US);
	SYNC(s, STREAM);
}

static struct scenario *steps(struct scenario *s, int count)
{
	for (int i = 0; i < count; i++)
		step(s);
	return s;
}

static int64_t account(const struct analysis *analysis, enum account kind)
{
	return analysis->ledger.ns[kind];
}

static void expect_nobody_accused(const struct analysis *analysis)
{
	assert_false(analysis->findings[0].accuses);
	assert_int_equal(analysis->lost_ns, 0);
}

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

static struct scenario *with_random_pauses(int steps_each)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct scenario *s = steps(scenario_new(), 5);

	for (int i = 0; i < 100; i++) {
		sleep_for(s, MS - (int64_t)(30 * MS * log(1 - g_rand_double(random))));
		steps(s, steps_each);
	}
	return s;
}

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

/* Each step pauses for 2 ms at one line of main(), and for `other_ns` at the next. */
static struct analysis *pausing_from(uint32_t line, int64_t other_ns)
{
	struct scenario *s = scenario_new();

	for (uint32_t id = 1; id <= 2; id++)
		EVENT(s, 0, PYTHON_FRAME, python_frame, id, 0, line + id, .function = "main",
		      .file = "job.py");
	for (uint32_t i = 0; i < 200; i++) {
		s->now += i % 2 ? other_ns : 2 * MS;

		struct acted acted = LAUNCH(s, .kernel = 1 + i % 2, .run = 5 * MS);

		EVENT(s, s->now, SITE, site, acted.enter, MAIN_THREAD, 1 + i % 2);
		SYNC(s, STREAM);
	}

	g_autoptr(GArray) events = scenario_events(s);

	scenario_free(s);
	return analyze_events(&events, 1, NULL);
}

static void a_finding_whose_line_moved_is_the_same(G_GNUC_UNUSED void **state)
{
	struct analysis *before = pausing_from(10, 9 * MS), *after = pausing_from(20, 0);
	struct comparison *comparison = compare(before, after);
	const struct finding_change *changes = (struct finding_change *)comparison->findings->data;

	assert_int_equal(comparison->findings->len, 2);
	assert_int_equal(changes[0].verdict, VERDICT_ONLY_BEFORE);
	assert_string_equal(changes[0].sides[0]->place, "main() job.py:12");
	assert_string_equal(changes[1].sides[0]->place, "main() job.py:11");
	assert_string_equal(changes[1].sides[1]->place, "main() job.py:21");
	/* Its share has grown only because the steps are shorter. */
	assert_int_equal(changes[1].verdict, VERDICT_SAME);
	comparison_free(comparison);
	analysis_free(before);
	analysis_free(after);
}

static struct analysis *with_short_gaps(int64_t gap_ns)
{
	struct scenario *s = scenario_new();

	for (int i = 0; i < 500; i++) {
		s->now += gap_ns;
		LAUNCH(s, .size = 4, .run = 180 * US);
		SYNC(s, STREAM);
	}

	g_autoptr(GArray) events = scenario_events(s);

	scenario_free(s);
	return analyze_events(&events, 1, NULL);
}

static void short_gaps_that_fall_under_a_quarter_are_not_gone(G_GNUC_UNUSED void **state)
{
	struct analysis *before = with_short_gaps(70 * US), *after = with_short_gaps(40 * US);
	struct comparison *comparison = compare(before, after);

	assert_true(before->findings[0].accuses && !after->findings[0].accuses);
	assert_int_equal(comparison->findings->len, 1);
	assert_int_equal(g_array_index(comparison->findings, struct finding_change, 0).verdict,
			 VERDICT_LESS);
	comparison_free(comparison);
	analysis_free(before);
	analysis_free(after);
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

static void expect_part(const struct slow_step *slow, uint64_t number, const char *cause,
			int64_t ns)
{
	assert_int_equal(slow->number, number);
	assert_string_equal(slow->parts[0].cause, cause);
	assert_near(slow->parts[0].ns, ns, ns / 20);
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

static const struct analysis *within(struct scenario *s, int64_t from_ns, int64_t to_ns)
{
	return analyze_all(&s, 1, &(struct analysis_options){ .from_ns = from_ns, .to_ns = to_ns });
}

static void a_window_too_short_to_show_a_pattern_still_waits(G_GNUC_UNUSED void **state)
{
	const struct analysis *analysis = within(with_random_pauses(10), SECOND, 1150 * MS);

	expect_nobody_accused(analysis);
	assert_true(account(analysis, ACCOUNT_WAITING) > 75 * MS);
}

static void a_stall_costs_a_window_only_its_part(G_GNUC_UNUSED void **state)
{
	struct scenario *s = steps(scenario_new(), 100);

	s->now += 900 * MS;

	const struct analysis *analysis = within(steps(s, 100), 500 * MS, 510 * MS);

	assert_int_equal(analysis->findings[0].cost_ns, 10 * MS);
	assert_int_equal(analysis->lost_ns, 10 * MS);
	assert_near(worst(analysis)->excess_ns, 900 * MS, 20 * US);
}

static void a_window_does_not_renumber_ranges(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_new();

	for (int i = 0; i < 100; i++) {
		MARK(s, PUSH, .text = "decode");
		s->now += i == 70 ? 9 * MS : 0;
		step(s);
		MARK(s, POP);
	}
	expect_part(within(s, 50 * MS, 0)->slow_steps, 70, "host-code", 9 * MS);
}

/* Other profilers leave out some nodes, so all the time between those seen is the graph's. */
static void an_imported_graph_is_busy_throughout(G_GNUC_UNUSED void **state)
{
	for (int64_t to_ns = 0; to_ns <= SECOND; to_ns += SECOND) {
		struct scenario *s = scenario_new();

		s->process.mode = "nsys";

		struct acted graph = START(s, GRAPH_LAUNCH, .no_record = true, .run = 10 * MS);

		for (int64_t ns = graph.start; ns < graph.end; ns += 9 * MS)
			EVENT(s, graph.exit, OPERATION, operation, .start_ns = ns,
			      .end_ns = ns + MS, .correlation = graph.correlation,
			      .flags = CUDALAT_OPERATION_GRAPH_NODE);
		s->now += 20 * MS;
		CALL(s, QUERY);
		assert_int_equal(account(within(s, 0, to_ns), ACCOUNT_BUSY), 10 * MS);
	}
}

static void a_window_counts_from_the_jobs_first_work(G_GNUC_UNUSED void **state)
{
	struct scenario *ranks[] = { scenario_new(), scenario_new() };

	/* The first rank starts later. Its stalls are at about 150, 260 and 380 ms of the job. */
	ranks[0]->now += 50 * MS;
	for (int64_t stall_ns = 10 * MS; stall_ns <= 30 * MS; stall_ns += 10 * MS)
		steps(ranks[0], 100)->now += stall_ns;
	steps(ranks[0], 1);
	steps(ranks[1], 400);

	const struct analysis *analysis = analyze_all(
		ranks, 2, &(struct analysis_options){ .from_ns = 240 * MS, .to_ns = 300 * MS });

	assert_int_equal(analysis->ledger.span_ns, 2 * 60 * MS);
	assert_int_equal(analysis->outlier_count, 1);
	assert_near(account(analysis, ACCOUNT_STALL), 20 * MS, 10 * US);
	assert_near(analysis->distributions[MEASURE_QUEUE].histogram.count, 400, 15);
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
		cmocka_unit_test(random_pauses_are_waiting_only_before_few_steps),
		cmocka_unit_test(a_job_that_trains_awaits_no_requests),
		cmocka_unit_test(preemptions_do_not_make_equal_sleeps_look_like_requests),
		cmocka_unit_test(only_a_timer_makes_regular_pauses_waiting),
		cmocka_unit_test(only_the_marked_part_of_a_gap_is_waiting),
		cmocka_unit_test(warm_up_outlasts_a_loop_that_loads_weights),
		cmocka_unit_test(a_job_that_loads_in_every_step_has_left_warm_up),
		cmocka_unit_test(the_program_can_say_when_warm_up_ends),
		cmocka_unit_test(short_gaps_accuse_only_above_a_quarter),
		cmocka_unit_test(work_without_a_record_is_unknown),
		cmocka_unit_test(without_device_times_only_idle_after_a_synchronize_is_known),
		cmocka_unit_test(a_trace_that_goes_on_in_silence_is_a_hang),
		cmocka_unit_test(an_idle_process_does_not_excuse_anothers_hang),
		cmocka_unit_test(a_hang_does_not_cost_a_gpus_earlier_rest),
		cmocka_unit_test(a_finding_whose_line_moved_is_the_same),
		cmocka_unit_test(short_gaps_that_fall_under_a_quarter_are_not_gone),
		cmocka_unit_test(short_gaps_name_each_kernel_once),
		cmocka_unit_test(what_start_up_repeated_does_not_divide_the_steps),
		cmocka_unit_test(a_slow_steps_excess_is_split),
		cmocka_unit_test(a_slow_step_names_the_cause_of_its_recurring_gap),
		cmocka_unit_test(a_window_too_short_to_show_a_pattern_still_waits),
		cmocka_unit_test(a_stall_costs_a_window_only_its_part),
		cmocka_unit_test(a_window_does_not_renumber_ranges),
		cmocka_unit_test(an_imported_graph_is_busy_throughout),
		cmocka_unit_test(a_window_counts_from_the_jobs_first_work),
		cmocka_unit_test(a_loop_after_many_places_still_learns_its_usual),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
