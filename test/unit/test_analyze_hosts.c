/* A job that is analysed host by host comes out as one that is analysed whole. */
#include <stdio.h>

#include "engine/hosts.h"
#include "render/report.h"

#include "scenario.h"

#define MAX_RANKS 40

struct cluster {
	size_t count;
	GArray *events[MAX_RANKS];
	struct replay replays[MAX_RANKS];
	struct source *items[MAX_RANKS];
};

static void add_rank(struct cluster *cluster, struct scenario *scenario, size_t host)
{
	g_autofree char *name = g_strdup_printf("node%zu", host);

	scenario->process.rank = (int32_t)cluster->count;
	scenario->process.host = scenario->process.boot_id = g_intern_string(name);
	cluster->events[cluster->count++] = scenario_events(scenario);
	scenario_free(scenario);
}

static void cluster_clear(struct cluster *cluster)
{
	while (cluster->count)
		g_array_unref(cluster->events[--cluster->count]);
}

/* Sources that cannot be rewound are analysed whole. */
static struct sources sources_of(struct cluster *cluster, bool whole)
{
	for (size_t i = 0; i < cluster->count; i++) {
		cluster->replays[i] = replay_of(cluster->events[i], cluster->events[i]->len);
		cluster->items[i] = &cluster->replays[i].source;
		if (whole)
			cluster->items[i]->rewind = NULL;
	}
	return (struct sources){ .items = cluster->items, .count = cluster->count };
}

static struct analysis *run(struct cluster *cluster, bool whole, struct analysis_options options)
{
	const struct sources sources = sources_of(cluster, whole);

	return analyze(&sources, &options);
}

static char *json_of(struct analysis *analysis)
{
	const struct report report = { .analysis = analysis, .top = 300, .symbols = symbols_new() };
	char *text;
	size_t size;
	FILE *file = open_memstream(&text, &size);

	json_report(file, &report);
	fclose(file);
	symbols_free(report.symbols);
	analysis_free(analysis);
	return text;
}

/* They are given no rank, or some would seem by chance to wait for others. */
static void add_random_ranks(struct cluster *cluster, uint32_t seed)
{
	for (size_t i = 0; i < 6; i++) {
		struct scenario *scenario = random_scenario(6 * seed + i, 0);

		scenario->wall_offset_ns += (int64_t)((i + seed) % 3) * 7 * MS;
		add_rank(cluster, scenario, i % 3);
		g_array_index(cluster->events[i], struct cudalat_event, 0).process.rank = -1;
	}
}

static int64_t cost_of(const struct analysis *analysis, enum cause cause)
{
	int64_t ns = 0;

	for (size_t i = 0; i < analysis->finding_count; i++)
		ns += analysis->findings[i].cause == cause ? analysis->findings[i].cost_ns : 0;
	return ns;
}

#define assert_same(field) assert_int_equal(whole->field, merged->field)

static void compare_sums(const struct analysis *whole, const struct analysis *merged)
{
	int64_t span_ns = 0, lost_ns = 0;

	assert_memory_equal(&whole->totals, &merged->totals, sizeof(whole->totals));
	assert_same(ledger.span_ns);
	assert_same(ledger.ns[ACCOUNT_BUSY]);
	assert_same(ledger.ns[ACCOUNT_WARM_UP]);
	assert_same(ledger.ns[ACCOUNT_LAUNCH_BOUND]);
	assert_same(wall_ns);
	assert_same(lost_ns);
	assert_same(waiting_ns);
	assert_same(legacy_wait_ns);
	assert_same(outliers_found);
	assert_same(loop.steps);
	for (int account = 0; account < ACCOUNT_COUNT; account++)
		span_ns += merged->ledger.ns[account];
	assert_int_equal(span_ns, merged->ledger.span_ns);
	for (size_t i = 0; i < merged->cause_count; i++)
		lost_ns += merged->causes[i].lost_ns;
	assert_int_equal(lost_ns, merged->lost_ns);
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		assert_int_equal(cost_of(whole, cause), cost_of(merged, cause));
	for (int role = 0; role < ROLE_COUNT; role++)
		assert_same(roles[role].excess_ns);
	for (int i = 0; i < MEASURE_COUNT; i++)
		assert_same(distributions[i].histogram.count);
}

static void compare_lists(const struct analysis *whole, const struct analysis *merged)
{
	assert_same(outlier_count);
	for (size_t i = 0; i < whole->outlier_count; i++) {
		assert_same(outliers[i]->process->index);
		assert_same(outliers[i]->end_ns);
		assert_same(outliers[i]->cause);
		assert_same(outliers[i]->group->count);
		assert_int_equal(merged->outliers[i]->timeline != NULL, i < 3);
	}
	assert_same(api_count);
	for (size_t i = 0; i < whole->api_count; i++)
		assert_same(apis[i].count);
	assert_same(kernel_count);
	for (size_t i = 0; i < whole->kernel_count; i++)
		assert_same(kernels[i].run.count);
	assert_same(slow_step_count);
	for (size_t i = 0; i < whole->slow_step_count; i++)
		assert_same(slow_steps[i].start_ns);
	assert_same(stragglers.matched);
}

static void hosts_add_up_to_the_whole(G_GNUC_UNUSED void **state)
{
	for (uint32_t seed = 0; seed < 6; seed++) {
		const struct analysis_options options = { .by_name = true,
							  .timelines = 3,
							  .from_ns = seed % 2 ? 30 * MS : 0,
							  .to_ns = seed % 3 ? 0 : 200 * MS };
		struct cluster cluster = { 0 };

		add_random_ranks(&cluster, seed);

		struct analysis *whole = run(&cluster, true, options);
		struct analysis *merged = run(&cluster, false, options);

		assert_non_null(merged->part_texts);
		assert_true(whole->outlier_count > 100);
		compare_sums(whole, merged);
		compare_lists(whole, merged);
		analysis_free(whole);
		analysis_free(merged);
		cluster_clear(&cluster);
	}
}

static void the_number_of_cores_changes_nothing(G_GNUC_UNUSED void **state)
{
	struct cluster cluster = { 0 };

	for (size_t i = 0; i < 12; i++)
		add_rank(&cluster, random_scenario(i, 0), i % 7);

	g_autofree char *alone =
		json_of(run(&cluster, false, (struct analysis_options){ .threads = 1 }));

	for (size_t threads = 2; threads <= 32; threads *= 4) {
		g_autofree char *text = json_of(
			run(&cluster, false, (struct analysis_options){ .threads = threads }));

		assert_string_equal(text, alone);
	}
	cluster_clear(&cluster);
}

/* Rank 5 collects garbage for 50 ms, and the first `sleepers` others sleep as long. */
static struct analysis *sleep_through_a_collection(size_t sleepers)
{
	struct cluster cluster = { 0 };

	for (size_t i = 0; i < 16; i++) {
		struct scenario *s = scenario_warm();
		int64_t end = s->now + 50 * MS + (i == 5 ? 0 : MS);

		if (i == 5)
			SPAN(s, PYTHON_GC, s->now, end);
		else if (i < sleepers)
			THREAD_TIME(s, s->now, end, .running_ns = 50 * US, .sleeps = 1);
		s->now = i == 5 || i < sleepers ? end : s->now;
		LAUNCH(s, .kernel = 1);
		add_rank(&cluster, s, i / 4);
	}

	struct analysis *analysis = run(&cluster, false, (struct analysis_options){ 0 });

	cluster_clear(&cluster);
	return analysis;
}

static void ranks_wait_for_a_stall_on_another_host(G_GNUC_UNUSED void **state)
{
	struct analysis *analysis = sleep_through_a_collection(16);
	const struct late_group *group = &analysis->stragglers.group;

	assert_int_equal(analysis->roles[ROLE_WAITED].count, 15);
	for (size_t i = 0; i < analysis->outlier_count; i++)
		if (analysis->outliers[i]->role == ROLE_WAITED)
			assert_ptr_equal(analysis->outliers[i]->culprit_process,
					 analysis->processes[5]);
	assert_int_equal(analysis->findings[0].cause, CAUSE_PYTHON_GC);
	assert_int_equal(group->members[0].process->rank, 5);
	assert_int_equal(group->members[0].cause, CAUSE_PYTHON_GC);
	assert_near(group->cost_ns, 15 * 51 * MS, 5 * MS);
	analysis_free(analysis);

	/* One sleeper among many ranks is chance. */
	analysis = sleep_through_a_collection(1);
	assert_int_equal(analysis->roles[ROLE_WAITED].count, 0);
	analysis_free(analysis);
}

/* Returns the sizes of the parts, for ranks on one host that take turns at `gpus` GPUs. */
static char *divide(size_t ranks, size_t gpus, int64_t step_of_clock_ns)
{
	struct cluster cluster = { 0 };
	GString *sizes = g_string_new(NULL);

	for (size_t i = 0; i < ranks; i++) {
		struct scenario *s = scenario_new();
		g_autofree char *uuid = g_strdup_printf("GPU-%zu", i % gpus);

		g_array_index(s->definitions, struct cudalat_event, 0).device.uuid =
			g_intern_string(uuid);
		s->wall_offset_ns += i ? step_of_clock_ns : 0;
		LAUNCH(s, .kernel = 1);
		add_rank(&cluster, s, 0);
	}

	const struct sources sources = sources_of(&cluster, false);
	g_autoptr(GPtrArray) parts = hosts_divide(&sources);

	for (size_t i = 0; i < parts->len; i++)
		g_string_append_printf(sizes, "%u ", ((GArray *)parts->pdata[i])->len);
	cluster_clear(&cluster);
	return g_string_free(sizes, FALSE);
}

static void a_crowded_host_is_divided_between_its_gpus(G_GNUC_UNUSED void **state)
{
	g_autofree char *few = divide(CROWDED_HOST, CROWDED_HOST, 0), *apart = divide(20, 20, 0);
	g_autofree char *sharing = divide(40, 3, 0), *reset = divide(20, 20, SECOND);

	assert_string_equal(few, "16 ");
	assert_string_equal(apart, "8 8 4 ");
	assert_string_equal(sharing, "14 13 13 ");
	assert_string_equal(reset, "20 ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(hosts_add_up_to_the_whole),
		cmocka_unit_test(the_number_of_cores_changes_nothing),
		cmocka_unit_test(ranks_wait_for_a_stall_on_another_host),
		cmocka_unit_test(a_crowded_host_is_divided_between_its_gpus),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
