/* Collectives as NCCL really launches them, and groups of ranks that come late. */
#include "order/order.h"
#include "render/ranks.h"
#include "render/verdict.h"

#include "scenario.h"

#define MAX_RANKS 1024
#define STEPS 40
#define WORLD 77
#define EXCHANGE_NS (300 * US)
#define LATE_NS (5 * MS)

struct cluster {
	size_t ranks, on_host;
	/* Calls NCCL before the step's all-reduce is launched. Returns how to launch that. */
	struct act (*call)(struct scenario *s, size_t rank, uint64_t step);
	/* Holds up the rank, or returns how much longer its kernel runs. */
	int64_t (*delay)(struct scenario *s, size_t rank, uint64_t step);
	size_t stage; /* if not 0, only so many ranks in a row meet */
	uint64_t steps;
};

static void note(struct scenario *s, uint64_t communicator, uint64_t sequence, int32_t ranks,
		 const char *function)
{
	EVENT(s, s->now, COLLECTIVE, collective, s->now, 0, communicator, sequence, MAIN_THREAD,
	      ranks, function);
	s->now += US;
}

static struct act plain(struct scenario *s, G_GNUC_UNUSED size_t rank, uint64_t step)
{
	note(s, WORLD, step, 0, "ncclAllReduce");
	return (struct act){ 0 };
}

static void meet(struct scenario **ranks, size_t first, size_t count, const struct cluster *cluster,
		 uint64_t step)
{
	struct act acts[MAX_RANKS];
	int64_t all_there = 0;

	for (size_t i = first; i < first + count; i++) {
		struct scenario *s = ranks[i];
		int64_t longer_ns = cluster->delay ? cluster->delay(s, i, step) : 0;

		LAUNCH(s, .size = 4, .run = MS + longer_ns);
		acts[i] = (cluster->call ?: plain)(s, i, step);
		all_there = MAX(all_there, MAX(s->stream_end[STREAM_A], s->now + 10 * US));
	}
	for (size_t i = first; i < first + count; i++) {
		struct scenario *s = ranks[i];

		acts[i].api = acts[i].api ?: CUDALAT_CLASS_LAUNCH;
		acts[i].kernel = ALL_REDUCE;
		acts[i].size = 4;
		acts[i].start = MAX(s->stream_end[STREAM_A], s->now + 10 * US);
		acts[i].run = all_there + EXCHANGE_NS - acts[i].start;
		scenario_launch(s, acts[i]);
		SYNC(s, STREAM);
	}
}

static const struct analysis *run(struct cluster cluster)
{
	struct scenario *ranks[MAX_RANKS];
	size_t stage = cluster.stage ?: cluster.ranks;

	for (size_t i = 0; i < cluster.ranks; i++) {
		g_autofree char *host = g_strdup_printf("node%zu", i / (cluster.on_host ?: 8));
		g_autofree char *uuid = g_strdup_printf("GPU-%zu", i);

		ranks[i] = scenario_new();
		ranks[i]->process.rank = (int32_t)i;
		ranks[i]->process.host = ranks[i]->process.boot_id = g_intern_string(host);
		g_array_index(ranks[i]->definitions, struct cudalat_event, 0).device.uuid =
			g_intern_string(uuid);
	}
	for (uint64_t step = 1; step <= (cluster.steps ?: STEPS); step++)
		for (size_t first = 0; first < cluster.ranks; first += stage)
			meet(ranks, first, stage, &cluster, step);
	return analyze_all(ranks, cluster.ranks, NULL);
}

static void expect_matches(struct cluster cluster, uint64_t by_number, uint64_t by_end)
{
	const struct stragglers *found = &run(cluster)->stragglers;

	assert_int_equal(found->matched - found->inferred, by_number);
	assert_int_equal(found->inferred, by_end);
	assert_int_equal(found->unmatched, 0);
	assert_int_equal(found->late_count, 0);
}

static struct act after_one_rank_communicators(struct scenario *s, size_t rank, uint64_t step)
{
	note(s, 100 + rank, 2 * step, 1, "ncclAllReduce");
	note(s, 100 + rank, 2 * step + 1, 0, "ncclAllReduce");
	return plain(s, rank, step);
}

/* In one group, and the communicator's size was not seen. */
static struct act before_a_one_rank_communicator(struct scenario *s, size_t rank, uint64_t step)
{
	plain(s, rank, step);
	note(s, 100 + rank, step, 0, "ncclAllReduce");
	return (struct act){ 0 };
}

static struct act after_a_count_of_zero(struct scenario *s, size_t rank, uint64_t step)
{
	note(s, WORLD, 2 * step - 1, 4, "ncclAllReduce");
	return plain(s, rank, 2 * step);
}

static void calls_that_launch_nothing_take_no_kernel(G_GNUC_UNUSED void **state)
{
	expect_matches((struct cluster){ 4, .call = after_one_rank_communicators }, STEPS, 0);
	expect_matches((struct cluster){ 4, .call = after_a_count_of_zero }, STEPS, 0);
	expect_matches((struct cluster){ 4, .call = before_a_one_rank_communicator }, 0, STEPS);
}

/* Each rank sends at another time, which must not pass for a late all-reduce. */
static struct act send_after_a_count_of_zero(struct scenario *s, size_t rank, uint64_t step)
{
	note(s, WORLD, 2 * step - 1, 4, "ncclAllReduce");
	LAUNCH(s, .kernel = SEND_RECV, .stream = STREAM_B, .delay = (int64_t)rank * 200 * US,
	       .run = US);
	return plain(s, rank, 2 * step);
}

static void a_send_takes_no_collectives_number(G_GNUC_UNUSED void **state)
{
	const struct stragglers *found =
		&run((struct cluster){ 4, .call = send_after_a_count_of_zero })->stragglers;

	assert_int_equal(found->matched, STEPS);
	assert_int_equal(found->late_count, 0);
}

static struct act after_a_capture(struct scenario *s, size_t rank, uint64_t step)
{
	plain(s, rank, step + rank);
	CALL(s, LAUNCH, .kernel = ALL_REDUCE, .stream = STREAM_B, .flags = CUDALAT_CALL_CAPTURED);
	return (struct act){ 0 };
}

static struct act in_a_graph(struct scenario *s, size_t rank, uint64_t step)
{
	plain(s, rank, step + rank);
	return (struct act){ CUDALAT_CLASS_GRAPH_LAUNCH,
			     .work_flags = CUDALAT_OPERATION_GRAPH_NODE };
}

static struct act in_a_whole_graph(G_GNUC_UNUSED struct scenario *s, G_GNUC_UNUSED size_t rank,
				   G_GNUC_UNUSED uint64_t step)
{
	return (struct act){ CUDALAT_CLASS_GRAPH_LAUNCH, .kind = CUDALAT_OPERATION_GRAPH };
}

static void collectives_in_graphs_are_matched_or_said(G_GNUC_UNUSED void **state)
{
	expect_matches((struct cluster){ 4, .call = after_a_capture }, 0, STEPS);
	expect_matches((struct cluster){ 4, .call = in_a_graph }, 0, STEPS);

	g_autofree char *said = straggler_summary(
		&run((struct cluster){ 4, .call = in_a_whole_graph })->stragglers);

	assert_non_null(strstr(said, "collectives inside 160 graphs are unseen"));
}

static struct act from_nccls_thread(struct scenario *s, size_t rank, uint64_t step)
{
	plain(s, rank, step);
	s->now += 5 * US;
	return (struct act){ .tid = OTHER_THREAD + (int32_t)step, .at = s->now - 5 * US };
}

static void a_non_blocking_communicator_is_numbered(G_GNUC_UNUSED void **state)
{
	expect_matches((struct cluster){ 4, .call = from_nccls_thread }, STEPS, 0);
}

/* The first kernel is that of the pair, although the world's call came last. */
static struct act in_a_group_of_two(struct scenario *s, size_t rank, uint64_t step)
{
	note(s, 100 + rank / 2, step, 2, "ncclAllReduce");
	plain(s, rank, step);
	LAUNCH(s, .kernel = ALL_REDUCE, .stream = STREAM_B, .delay = (int64_t)(rank / 2) * 400 * US,
	       .run = 50 * US);
	return (struct act){ 0 };
}

static void a_group_over_two_communicators_is_matched_by_its_ends(G_GNUC_UNUSED void **state)
{
	expect_matches((struct cluster){ 4, .call = in_a_group_of_two }, 0, 3 * STEPS);
}

static int64_t a_slow_host(G_GNUC_UNUSED struct scenario *s, size_t rank,
			   G_GNUC_UNUSED uint64_t step)
{
	return rank / 8 == 2 ? LATE_NS : 0;
}

static int64_t a_busy_host(struct scenario *s, size_t rank, uint64_t step)
{
	s->now += rank / 8 == 2 && step > 1 ? LATE_NS : 0;
	return 0;
}

static int64_t strangers(G_GNUC_UNUSED struct scenario *s, size_t rank, G_GNUC_UNUSED uint64_t step)
{
	return rank == 3 || rank == 20 ? LATE_NS : 0;
}

static void a_group_is_named_with_what_it_shares(G_GNUC_UNUSED void **state)
{
	const struct analysis *analysis = run((struct cluster){ 32, .delay = a_slow_host });
	const struct late_group *group = &analysis->stragglers.group;
	g_autofree char *verdict = verdict_sentence(analysis);

	assert_non_null(strstr(verdict, "; ranks 16 to 23, which share host node2, kept the others "
					"waiting for 4.80 s by computing slowly."));
	assert_int_equal(group->count, 8);

	group = &run((struct cluster){ 32, .delay = a_busy_host })->stragglers.group;
	assert_string_equal(group->shared, "host node2");
	assert_int_equal(rank_row_manner(&group->members[0]), MANNER_LAUNCHED_LATE);

	group = &run((struct cluster){ 32, .delay = strangers })->stragglers.group;
	assert_int_equal(group->count, 2);
	assert_null(group->shared);
}

static int64_t slow_once(G_GNUC_UNUSED struct scenario *s, size_t rank, uint64_t step)
{
	return rank == 2 && step == 10 ? LATE_NS : 0;
}

static void a_step_that_waited_has_no_longer_kernels(G_GNUC_UNUSED void **state)
{
	const struct analysis *analysis = run((struct cluster){ 4, .delay = slow_once });

	assert_int_equal(analysis->slow_step_count, 4);
	for (size_t i = 0; i < analysis->slow_step_count; i++) {
		const struct slow_step *step = &analysis->slow_steps[i];

		assert_string_equal(step->parts[0].cause, step->process->rank == 2
								  ? "longer-kernels"
								  : "longer-collectives");
		assert_near(step->parts[0].ns, LATE_NS, 100 * US);
	}
}

static int64_t a_slow_start(struct scenario *s, size_t rank, uint64_t step)
{
	s->now += rank == 1 && step == 1 ? 2 * SECOND : 0;
	return 0;
}

static void a_rank_that_began_later_is_not_late(G_GNUC_UNUSED void **state)
{
	const struct stragglers *found =
		&run((struct cluster){ 4, .delay = a_slow_start })->stragglers;

	assert_int_equal(found->began_late, 1);
	assert_int_equal(found->group.count, 0);
}

static struct act in_its_stage(struct scenario *s, size_t rank, uint64_t step)
{
	note(s, WORLD + rank / 16, step, 16, "ncclAllReduce");
	return (struct act){ 0 };
}

static void a_stage_that_never_meets_the_first_has_its_own_clock(G_GNUC_UNUSED void **state)
{
	const struct stragglers *found = &run((struct cluster){ 32, .call = in_its_stage,
								.delay = a_slow_host, .stage = 16 })
						  ->stragglers;

	assert_int_equal(found->rows[16].times_late, STEPS);
	assert_int_equal(found->rows[16].clock_error_ns, UNKNOWN_NS);
}

static void collect(struct scenario *s)
{
	SPAN(s, PYTHON_GC, s->now, s->now + LATE_NS, .detail = 2);
	s->now += LATE_NS;
}

static int64_t at_random(struct scenario *s, size_t rank, uint64_t step)
{
	if (hash_pair(hash_pair(rank, 1), step << 20) % 64 == 0)
		collect(s);
	return 0;
}

static int64_t each_in_its_turn(struct scenario *s, size_t rank, uint64_t step)
{
	if ((step + rank) % 6 == 0)
		collect(s);
	return 0;
}

static void random_stalls_of_many_ranks_are_not_periodic(G_GNUC_UNUSED void **state)
{
	const struct group *group = run((struct cluster){ 1024, .delay = at_random })->groups;

	assert_int_equal(group->worst->cause, CAUSE_PYTHON_GC);
	assert_true(group->count > 500);
	assert_int_equal(group->period_ns, 0);
	group = run((struct cluster){ 16, .delay = each_in_its_turn })->groups;
	assert_near(group->period_ns, 6 * (LATE_NS + MS + EXCHANGE_NS), MS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(calls_that_launch_nothing_take_no_kernel),
		cmocka_unit_test(a_send_takes_no_collectives_number),
		cmocka_unit_test(collectives_in_graphs_are_matched_or_said),
		cmocka_unit_test(a_non_blocking_communicator_is_numbered),
		cmocka_unit_test(a_group_over_two_communicators_is_matched_by_its_ends),
		cmocka_unit_test(a_group_is_named_with_what_it_shares),
		cmocka_unit_test(a_step_that_waited_has_no_longer_kernels),
		cmocka_unit_test(a_rank_that_began_later_is_not_late),
		cmocka_unit_test(a_stage_that_never_meets_the_first_has_its_own_clock),
		cmocka_unit_test(random_stalls_of_many_ranks_are_not_periodic),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
