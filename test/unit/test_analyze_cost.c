/* The estimate of what tracing cost. */
#include "scenario.h"

#define HOOK_NS 100
/* Two events, and noting the operation. */
#define LIGHT_GRAPH_NS 3100
#define LAUNCHES 200

static struct scenario *launches(const char *mode, struct act act)
{
	struct scenario *s = scenario_new();

	s->process.mode = mode;
	s->process.call_cost_ns = HOOK_NS;
	for (int i = 0; i < LAUNCHES; i++)
		scenario_launch(s, act);
	return s;
}

static struct cost_estimate estimate_of(struct scenario *s)
{
	return analyze_one(s)->tracing_cost.estimate;
}

static void cupti_is_priced_by_the_call_within_measured_limits(G_GNUC_UNUSED void **state)
{
	static const struct {
		uint8_t kind, flags;
		int64_t call_ns, each_ns;
	} cases[] = {
		{ CUDALAT_OPERATION_KERNEL, 0, 2 * US, 900 },
		{ CUDALAT_OPERATION_KERNEL, 0, 4600, 1500 },
		{ CUDALAT_OPERATION_KERNEL, 0, 50 * MS, 2300 },
		{ CUDALAT_OPERATION_GRAPH, 0, 4 * US, 3800 },
		{ CUDALAT_OPERATION_GRAPH, 0, 76 * US, 72900 },
		{ CUDALAT_OPERATION_GRAPH, 0, 231 * US, 227900 },
		{ CUDALAT_OPERATION_GRAPH, 0, 50 * MS, 252 * US },
		{ CUDALAT_OPERATION_KERNEL, CUDALAT_OPERATION_GRAPH_NODE, 500 * US, 800 },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		bool is_graph = cases[i].kind == CUDALAT_OPERATION_GRAPH || cases[i].flags;
		struct act act = { .api = is_graph ? CUDALAT_CLASS_GRAPH_LAUNCH
						   : CUDALAT_CLASS_LAUNCH,
				   .kind = cases[i].kind,
				   .work_flags = cases[i].flags,
				   .call = cases[i].call_ns };
		struct cost_estimate cost = estimate_of(launches("full", act));

		assert_int_equal(cost.cupti_ns, LAUNCHES * cases[i].each_ns);
		assert_int_equal(cost.host_ns, LAUNCHES * (cases[i].each_ns + HOOK_NS));
	}
}

static const struct act usual = { .api = CUDALAT_CLASS_LAUNCH };
static const struct act estimated = { .api = CUDALAT_CLASS_LAUNCH,
				      .work_flags = CUDALAT_OPERATION_ESTIMATED };
static const struct act estimated_graph = { .api = CUDALAT_CLASS_GRAPH_LAUNCH,
					    .kind = CUDALAT_OPERATION_GRAPH,
					    .work_flags = CUDALAT_OPERATION_ESTIMATED };

static void mode_light_pays_for_events_and_not_for_cupti(G_GNUC_UNUSED void **state)
{
	struct scenario *s = launches("light", estimated_graph);

	SPAN(s, TRACER, s->now - 70 * US, s->now, .tid = MAIN_THREAD);

	const struct tracing_cost *cost = &analyze_one(s)->tracing_cost;

	assert_false(cost->plus_cupti);
	assert_int_equal(cost->estimate.cupti_ns, 0);
	assert_int_equal(cost->estimate.host_ns, LAUNCHES * (HOOK_NS + LIGHT_GRAPH_NS) + 70 * US);
}

static void an_attach_brings_cuptis_cost_to_mode_light(G_GNUC_UNUSED void **state)
{
	struct scenario *s = launches("light", estimated);

	for (int i = 0; i < 10; i++)
		LAUNCH(s);
	assert_int_equal(estimate_of(s).cupti_ns, 10 * 900);
}

static int64_t cupti_with_a_build(struct scenario *s)
{
	CALL(s, GRAPH_BUILD, .call = 20 * MS);
	return estimate_of(s).cupti_ns;
}

static void cupti_takes_a_share_of_building_graphs_where_it_ran(G_GNUC_UNUSED void **state)
{
	struct scenario *attached = launches("light", estimated);
	struct scenario *no_cupti = scenario_new();

	assert_int_equal(cupti_with_a_build(launches("full", usual)), LAUNCHES * 900 + 5 * MS);
	assert_int_equal(cupti_with_a_build(launches("light", estimated)), 0);
	LAUNCH(attached);
	assert_int_equal(cupti_with_a_build(attached), 900);
	no_cupti->process.call_cost_ns = HOOK_NS;
	no_cupti->calls_only = true;
	LAUNCH(no_cupti);
	assert_int_equal(cupti_with_a_build(no_cupti), 0);
}

static void check_overwritten(struct act act, int64_t each_ns)
{
	struct scenario *s = scenario_new();
	int64_t began_ns = s->now;

	s->process.call_cost_ns = HOOK_NS;
	s->process.began_ns = began_ns;
	s->now += 10 * SECOND;
	EVENT(s, 0, LOSS, loss, .start_ns = began_ns, .end_ns = s->now, .count = 1,
	      .kind = CUDALAT_LOSS_OVERWRITTEN, .reason = "");
	EVENT(s, 1, TALLY, tally, 0, 0, CUDALAT_TALLY_BEGIN);
	EVENT(s, 2, TALLY, tally, CUDALAT_CLASS_LAUNCH, 5000, CUDALAT_TALLY_API);
	EVENT(s, 2, TALLY, tally, 0, 5000, CUDALAT_TALLY_OPERATIONS);
	EVENT(s, 3, TALLY, tally, 0, 0, CUDALAT_TALLY_END);
	for (int i = 0; i < LAUNCHES; i++)
		scenario_launch(s, act);

	const struct analysis *analysis = analyze_one(s);
	struct cost_estimate cost = analysis->tracing_cost.estimate;

	assert_true(analysis->totals.operations > 5000);
	assert_int_equal(cost.host_ns, analysis->totals.operations * (each_ns + HOOK_NS));
	assert_near(cost.span_ns, 10 * SECOND, 100 * MS);
}

static void overwritten_chunks_count_in_both_cost_and_span(G_GNUC_UNUSED void **state)
{
	check_overwritten(usual, 900);
	check_overwritten(estimated_graph, LIGHT_GRAPH_NS);
}

static void the_process_that_paid_most_stands_for_the_job(G_GNUC_UNUSED void **state)
{
	struct scenario *all[] = { launches("light", estimated), launches("full", usual),
				   launches("light", estimated) };
	struct cost_estimate cost =
		analyze_all(all, G_N_ELEMENTS(all), NULL)->tracing_cost.estimate;

	assert_int_equal(cost.process->index, 1);
	assert_int_equal(cost.host_ns, LAUNCHES * (900 + HOOK_NS));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cupti_is_priced_by_the_call_within_measured_limits),
		cmocka_unit_test(mode_light_pays_for_events_and_not_for_cupti),
		cmocka_unit_test(an_attach_brings_cuptis_cost_to_mode_light),
		cmocka_unit_test(cupti_takes_a_share_of_building_graphs_where_it_ran),
		cmocka_unit_test(overwritten_chunks_count_in_both_cost_and_span),
		cmocka_unit_test(the_process_that_paid_most_stands_for_the_job),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
