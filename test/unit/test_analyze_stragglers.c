/* Four ranks meet in a collective after each step, and one of them is sometimes late. */
#include "scenario.h"

#define RANKS 4
#define STEPS 120
#define EXCHANGE_NS (300 * US)

struct cluster {
	uint32_t seed, kernel;
	bool numbered;
	bool kernel_free; /* each collective follows two that launch no kernel */
	/* Ranks 2 and 3 are on a host whose wall clock is off by this; 0: there is one host. */
	int64_t skew_ns;
	int64_t jitter_ns; /* between the ends of one collective */
	int64_t late_ns;
	int late_rank;
	enum cause cause;
};

/* Makes the rank's next work start `ns` late. */
static void stall(struct scenario *s, enum cause cause, int64_t ns)
{
	switch (cause) {
	case CAUSE_PYTHON_GC:
		SPAN(s, PYTHON_GC, s->now, s->now + ns, .detail = 2);
		s->now += ns;
		break;
	case CAUSE_CPU_PREEMPTED:
		/* In pieces, none of which would account for the lateness. */
		for (int i = 0; i < 4; i++) {
			struct acted slow = CALL(s, EVENT_QUERY, .call = ns / 4);

			THREAD_TIME(s, slow.enter, slow.exit, .runnable_ns = ns / 4,
				    .preemptions = 1);
		}
		break;
	case CAUSE_DRIVER_LOCK:
		CALL(s, PIN, .tid = OTHER_THREAD, .at = s->now - US, .call = ns);
		LAUNCH(s, .call = ns, .run = 1);
		break;
	default:
		LAUNCH(s, .kernel = 2, .run = 1,
		       .after = LAUNCH(s, .stream = STREAM_B, .size = GPU_CAPACITY, .run = ns).end);
	}
}

static void step(struct scenario *ranks[RANKS], const struct cluster *cluster, int number,
		 GRand *random)
{
	int64_t all_there = 0, work_ns = g_rand_int_range(random, 2000, 4000) * US;

	for (int i = 0; i < RANKS; i++) {
		struct scenario *s = ranks[i];

		if (i == cluster->late_rank && number % 40 == 39)
			stall(s, cluster->cause, cluster->late_ns);
		LAUNCH(s, .run = work_ns);
		all_there = MAX(all_there, s->stream_end[STREAM_A]);
	}
	for (int i = 0; i < RANKS; i++) {
		struct scenario *s = ranks[i];
		int64_t end = all_there + EXCHANGE_NS +
			      g_rand_int_range(random, 0, (int)cluster->jitter_ns + 1);
		struct acted launch =
			LAUNCH(s, .kernel = cluster->kernel, .run = end - s->stream_end[STREAM_A]);

		for (int j = 0; cluster->kernel_free && j < 2; j++)
			EVENT(s, s->now, COLLECTIVE, collective, launch.enter - 3 + j, 0, 100 + i,
			      2 * number + j, MAIN_THREAD, 1 + i % 2, "");
		if (cluster->numbered)
			EVENT(s, s->now, COLLECTIVE, collective, launch.enter - 1,
			      i % 2 && !cluster->kernel_free ? launch.correlation : 0, 77, number,
			      MAIN_THREAD, RANKS, "");
		SYNC(s, STREAM);
	}
}

static const struct stragglers *run(struct cluster cluster)
{
	static const char *const boots[] = { "one", "two" };
	GRand *random = g_rand_new_with_seed(cluster.seed);
	struct scenario *ranks[RANKS];

	for (int i = 0; i < RANKS; i++) {
		ranks[i] = scenario_new();
		ranks[i]->process.rank = i;
		ranks[i]->process.boot_id = boots[cluster.skew_ns && i >= 2];
		ranks[i]->wall_offset_ns += i >= 2 ? cluster.skew_ns : 0;
	}
	for (int number = 0; number < STEPS; number++)
		step(ranks, &cluster, number, random);
	g_rand_free(random);
	return &analyze_all(ranks, RANKS, NULL)->stragglers;
}

static void the_late_rank_and_its_cause_are_named(G_GNUC_UNUSED void **state)
{
	static const enum cause causes[] = { CAUSE_PYTHON_GC, CAUSE_CPU_PREEMPTED,
					     CAUSE_DRIVER_LOCK, CAUSE_GPU_BUSY };
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (uint32_t seed = 0; seed < 128; seed++) {
		struct cluster cluster = {
			.seed = seed,
			.kernel = ALL_REDUCE,
			.numbered = seed & 4,
			.kernel_free = seed & 4 && seed & 32,
			.skew_ns = seed & 8 ? (seed & 16 ? 37 : -11) * MS : 0,
			.jitter_ns = 10 * US,
			.late_ns = g_rand_int_range(random, 1, 32) * MS,
			.late_rank = g_rand_int_range(random, 0, RANKS),
			.cause = causes[seed % G_N_ELEMENTS(causes)],
		};
		const struct stragglers *found = run(cluster);
		const struct rank_row *row = &found->rows[cluster.late_rank];

		assert_int_equal(found->matched, STEPS);
		assert_int_equal(found->inferred, cluster.numbered ? 0 : STEPS);
		assert_int_equal(found->unmatched, 0);
		assert_int_equal(found->late_count, 3);
		assert_int_equal(found->late[0].process->rank, cluster.late_rank);
		assert_int_equal(found->late[0].stall->cause, cluster.cause);
		assert_near(found->late[0].late_ns, cluster.late_ns, 40 * US);
		assert_near(found->late[0].cost_ns, 3 * cluster.late_ns, 120 * US);
		assert_int_equal(row->times_late, 3);
		assert_int_equal(row->cause, cluster.cause);
		assert_int_equal(row->waited_ns, 0);
		assert_near(found->rows[(cluster.late_rank + 1) % RANKS].waited_ns,
			    3 * cluster.late_ns, 120 * US);
		assert_near(found->rows[3].clock_shift_ns, -cluster.skew_ns, found->clock_error_ns);
	}
}

static void no_lateness_within_the_clock_error_is_claimed(G_GNUC_UNUSED void **state)
{
	const struct stragglers *found = run((struct cluster){ .kernel = ALL_REDUCE,
							       .numbered = true,
							       .skew_ns = 5 * MS,
							       .jitter_ns = 2 * MS,
							       .late_rank = -1 });

	assert_true(found->clock_error_ns > MS);
	for (size_t i = 0; i < found->late_count; i++)
		assert_true(found->late[i].process->rank < 2 ||
			    found->late[i].late_ns > found->clock_error_ns);
}

static void clocks_are_never_aligned_on_sends(G_GNUC_UNUSED void **state)
{
	const struct stragglers *found = run((struct cluster){ .kernel = SEND_RECV,
							       .numbered = true,
							       .skew_ns = 5 * MS,
							       .late_ns = 9 * MS,
							       .late_rank = 3 });

	assert_int_equal(found->rows[3].clock_error_ns, UNKNOWN_NS);
	assert_int_equal(found->late_count, 0);
}

static void doubtful_kernels_stay_unmatched(G_GNUC_UNUSED void **state)
{
	struct scenario *ranks[] = { scenario_warm(), scenario_warm() };

	LAUNCH(ranks[0], .kernel = ALL_REDUCE, .run = 5 * MS);
	LAUNCH(ranks[0], .kernel = ALL_REDUCE, .run = 5 * MS, .stream = STREAM_B);
	LAUNCH(ranks[1], .kernel = ALL_REDUCE, .delay = 2 * MS, .run = 3 * MS);

	const struct stragglers *found = &analyze_all(ranks, 2, NULL)->stragglers;

	assert_int_equal(found->matched, 0);
	assert_int_equal(found->unmatched, 3);
}

/* Rank 0 stalls for 50 ms; rank 1 sleeps as long, and then launches `kernel`. */
static const struct outlier *asleep_beside(bool collects, uint32_t kernel)
{
	struct scenario *ranks[] = { scenario_warm(), scenario_warm() };
	struct acted woken;

	for (int i = 0; i < 2; i++) {
		struct scenario *s = ranks[i];
		int64_t end = s->now + 50 * MS + i * MS;

		s->process.rank = i;
		if (collects && !i)
			SPAN(s, PYTHON_GC, s->now, end);
		else
			THREAD_TIME(s, s->now, end, .running_ns = 50 * US, .sleeps = 1);
		s->now = end;
		woken = LAUNCH(s, .kernel = i ? kernel : 1);
	}
	return outlier_of(analyze_all(ranks, 2, NULL), woken, PHASE_GAP);
}

static void a_rank_asleep_through_anothers_stall_only_waited(G_GNUC_UNUSED void **state)
{
	for (int collects = 0; collects < 2; collects++) {
		const struct outlier *outlier = asleep_beside(collects, 3);

		assert_int_equal(outlier->id, 2);
		assert_int_equal(outlier->role, ROLE_WAITED);
		assert_int_equal(outlier->confidence, CONFIDENCE_INFERRED);
		assert_int_equal(outlier->culprit_process->rank, 0);
	}
	/* Both sleep at the same place, as on a slow file system. */
	assert_int_equal(asleep_beside(false, 1)->role, ROLE_STALL);
}

/* Once its kernel runs 40 ms longer, but the other rank launched nearly as much later. */
static void longer_kernels_explain_no_more_than_the_lateness(G_GNUC_UNUSED void **state)
{
	struct scenario *ranks[] = { scenario_new(), scenario_new() };

	for (int number = 0; number < STEPS; number++) {
		int64_t end_ns = 0;

		ranks[0]->now += number == 50 ? 39 * MS : 0;
		if (number == 80)
			stall(ranks[1], CAUSE_PYTHON_GC, 20 * MS);
		for (int i = 0; i < 2; i++) {
			int64_t run_ns = i && number == 50 ? 42 * MS : 2 * MS;
			struct acted work = LAUNCH(ranks[i], .run = run_ns);

			ranks[i]->process.rank = i;
			end_ns = MAX(end_ns, work.end + EXCHANGE_NS);
		}
		for (int i = 0; i < 2; i++) {
			LAUNCH(ranks[i], .kernel = ALL_REDUCE,
			       .run = end_ns - ranks[i]->stream_end[STREAM_A]);
			SYNC(ranks[i], STREAM);
		}
	}

	const struct rank_row *row = &analyze_all(ranks, 2, NULL)->stragglers.rows[1];

	assert_int_equal(row->times_late, 2);
	assert_string_equal(rank_row_cause(row), "python-gc");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_late_rank_and_its_cause_are_named),
		cmocka_unit_test(longer_kernels_explain_no_more_than_the_lateness),
		cmocka_unit_test(no_lateness_within_the_clock_error_is_claimed),
		cmocka_unit_test(clocks_are_never_aligned_on_sends),
		cmocka_unit_test(doubtful_kernels_stay_unmatched),
		cmocka_unit_test(a_rank_asleep_through_anothers_stall_only_waited),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
