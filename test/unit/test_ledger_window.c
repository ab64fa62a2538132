/* The ledger between --from and --to. */
#include "ledger_loop.h"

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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_window_too_short_to_show_a_pattern_still_waits),
		cmocka_unit_test(a_stall_costs_a_window_only_its_part),
		cmocka_unit_test(a_window_does_not_renumber_ranges),
		cmocka_unit_test(an_imported_graph_is_busy_throughout),
		cmocka_unit_test(a_window_counts_from_the_jobs_first_work),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
