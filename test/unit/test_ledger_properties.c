/* What must hold for the ledger of any job, tried on seeded random ones. */
#include <string.h>

#include "scenario.h"

#define SEEDS SEEDS_OF(60)

static void expect_balanced(const struct analysis *analysis)
{
	const struct ledger *ledger = &analysis->ledger;
	int64_t sum = 0, found[ACCOUNT_COUNT] = { 0 }, span_ns = 0, busy_ns = 0;

	for (size_t i = 0; i < analysis->finding_count; i++) {
		const struct finding *finding = &analysis->findings[i];

		assert_true(finding->idle_ns <= finding->cost_ns);
		assert_true(!i || finding[-1].accuses > finding->accuses ||
			    (finding[-1].accuses == finding->accuses &&
			     finding[-1].cost_ns >= finding->cost_ns));
		found[finding->kind] += finding->idle_ns;
	}
	for (enum account account = 0; account < ACCOUNT_COUNT; account++) {
		assert_true(ledger->ns[account] >= 0);
		if (account != ACCOUNT_BUSY && account != ACCOUNT_UNKNOWN)
			assert_int_equal(found[account], ledger->ns[account]);
		sum += ledger->ns[account];
	}
	assert_int_equal(sum, ledger->span_ns);
	for (size_t i = 0; i < analysis->usage.count; i++) {
		span_ns += analysis->usage.points[i].span_ns;
		busy_ns += analysis->usage.points[i].busy_ns;
	}
	assert_int_equal(span_ns, ledger->span_ns);
	assert_int_equal(busy_ns, ledger->ns[ACCOUNT_BUSY]);
	for (size_t i = 0; i < analysis->slow_step_count; i++) {
		const struct slow_step *step = &analysis->slow_steps[i];

		sum = step->usual_ns;
		for (size_t j = 0; j < step->part_count; j++)
			sum += step->parts[j].ns;
		assert_int_equal(sum, step->duration_ns);
	}
}

static int compare_starts(const void *a, const void *b)
{
	return COMPARE(((const struct interval *)a)->start, ((const struct interval *)b)->start);
}

/* Works out the span and the busy time from the scenario's own operations. */
static void add_truth(struct ledger *truth, const struct scenario *s)
{
	g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(struct interval));
	int64_t end_ns = 0;

	for (size_t i = 0; i < s->operations->len; i++) {
		const struct cudalat_operation *it =
			&g_array_index(s->operations, struct cudalat_event, i).operation;

		g_array_append_vals(runs, &(struct interval){ it->start_ns, it->end_ns }, 1);
	}
	g_array_sort(runs, compare_starts);
	for (size_t i = 0; i < runs->len; i++) {
		struct interval run = g_array_index(runs, struct interval, i);

		truth->ns[ACCOUNT_BUSY] += overlap(run, end_ns, END_OF_TIME);
		end_ns = MAX(end_ns, run.end);
	}
	truth->span_ns += runs->len ? end_ns - g_array_index(runs, struct interval, 0).start : 0;
}

static void the_ledger_adds_up_to_the_span(G_GNUC_UNUSED void **state)
{
	for (uint32_t seed = 1; seed <= SEEDS; seed++) {
		struct scenario *all[3];
		size_t count = 1 + seed % G_N_ELEMENTS(all);
		struct analysis_options options = { .from_ns = seed % 4 ? 0 : 40 * MS,
						    .to_ns = seed % 8 ? 0 : 200 * MS };
		struct ledger truth = { 0 };

		for (size_t i = 0; i < count; i++) {
			all[i] = random_scenario(seed + 1000 * i, 0);
			add_truth(&truth, all[i]);
		}

		const struct analysis *analysis = analyze_all(all, count, &options);

		expect_balanced(analysis);
		if (!truth.span_ns || options.from_ns)
			continue;
		assert_int_equal(analysis->ledger.span_ns, truth.span_ns);
		assert_int_equal(analysis->ledger.ns[ACCOUNT_BUSY], truth.ns[ACCOUNT_BUSY]);
	}
}

/*
 * A loop of a random shape, in which kernel 5 is `late_ns` late in every `period`th step: through
 * host code or, for some seeds, a slow call. Returns the cost of the findings that accuse its
 * place.
 */
static int64_t cost_at_place(uint32_t seed, int64_t late_ns, int period, int64_t *planted_ns)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	int steps = g_rand_int_range(random, 30, 400), layers = g_rand_int_range(random, 1, 9);
	struct scenario *s = scenario_new();
	int64_t cost_ns = 0;

	*planted_ns = 0;
	for (int i = 0; i < steps; i++) {
		bool is_late = i >= 5 && i % period == period - 1;
		int64_t ns = is_late * (late_ns + late_ns * g_rand_int_range(random, 0, 20) / 100);

		*planted_ns += ns;
		if (seed % 3 == 0)
			CALL(s, QUERY, .call = ns);
		if (seed % 3 == 1 && ns)
			THREAD_TIME(s, s->now, s->now + ns, .running_ns = US, .sleeps = 1);
		s->now += seed % 3 ? ns : 0;
		LAUNCH(s, .kernel = 5);
		for (int j = 0; j < layers; j++)
			LAUNCH(s, .kernel = 1 + j % 3, .size = 1,
			       .run = g_rand_int_range(random, 50, 100) * US);
		SYNC(s, STREAM);
	}

	const struct analysis *analysis = analyze_one(s);

	expect_balanced(analysis);
	assert_int_equal(analysis->ledger.ns[ACCOUNT_UNKNOWN], 0);
	for (size_t i = 0; i < analysis->finding_count; i++) {
		const struct finding *finding = &analysis->findings[i];

		if (finding->accuses && finding->kind != ACCOUNT_LAUNCH_BOUND &&
		    (finding->cause == CAUSE_SLOW_CALL || strstr(finding->place, "k5")))
			cost_ns += finding->cost_ns;
	}
	return cost_ns;
}

static void a_slower_place_never_costs_less(G_GNUC_UNUSED void **state)
{
	for (uint32_t seed = 1; seed <= SEEDS; seed++) {
		int64_t last_ns = 0, planted_ns;

		for (int64_t ns = 40 * US; ns < 100 * MS; ns = ns * 5 / 2) {
			int64_t cost_ns = cost_at_place(seed, ns, 1 + (int)seed % 20, &planted_ns);

			assert_true(cost_ns >= last_ns);
			last_ns = cost_ns;
		}
		assert_near(last_ns, planted_ns, planted_ns / 100);
	}
}

static void a_stall_that_repeats_never_vanishes(G_GNUC_UNUSED void **state)
{
	static const int periods[] = { 25, 11, 9, 3, 2, 1 };

	for (uint32_t seed = 1; seed <= SEEDS; seed++) {
		for (size_t i = 0; i < G_N_ELEMENTS(periods); i++) {
			int64_t planted_ns;
			int64_t cost_ns =
				cost_at_place(seed, 250 * US * seed, periods[i], &planted_ns);

			assert_true(planted_ns > 0);
			assert_near(cost_ns, planted_ns, planted_ns / 20);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_ledger_adds_up_to_the_span),
		cmocka_unit_test(a_slower_place_never_costs_less),
		cmocka_unit_test(a_stall_that_repeats_never_vanishes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
