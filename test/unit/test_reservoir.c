/* The sample of stalls that retention keeps. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "libcudalat/common/retention/reservoir.h"
#include "model/thinned.h"

static struct reservoir sample;
static int64_t now_ns;

static int begin(void **state)
{
	(void)state;
	sample.count = 0;
	now_ns = SECOND;
	return 0;
}

/* The sample does not look at `correlation`, so it can say what a stall really was. */
static void add(int64_t ns, struct cudalat_stall stall)
{
	stall.since_ns = stall.start_ns = now_ns;
	stall.until_ns = stall.end_ns = now_ns += ns;
	reservoir_add(&sample, &stall);
}

static int64_t total_of(uint64_t correlation)
{
	int64_t ns = 0;

	for (unsigned i = 0; i < sample.count; i++)
		if (sample.items[i].stall.correlation == correlation)
			ns += sample.items[i].stall.weight_ns;
	return ns;
}

static unsigned count_alone(uint64_t correlation)
{
	unsigned count = 0;

	for (unsigned i = 0; i < sample.count; i++)
		count += sample.items[i].stall.correlation == correlation &&
			 sample.items[i].stall.weight == 1;
	return count;
}

static void each_stratum_keeps_its_exact_total(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	int64_t totals[10] = { 0 };
	uint64_t count = 0;

	(void)state;
	for (int i = 0; i < 30000; i++) {
		uint32_t place = g_rand_int_range(random, 0, 10);
		int64_t ns = (int64_t)g_rand_int_range(random, 100000, 900000) << place;

		totals[place] += ns;
		add(ns, (struct cudalat_stall){ .place = place, .correlation = place });
	}
	reservoir_shrink(&sample, 200);
	assert_int_equal(sample.count, 200);
	for (int place = 0; place < 10; place++)
		assert_int_equal(total_of(place), totals[place]);
	for (unsigned i = 0; i < sample.count; i++)
		count += sample.items[i].stall.weight;
	assert_int_equal(count, 30000);
}

/* One that becomes commoner as the run goes on, and is longer, in a stratum or among many. */
static void a_cause_that_no_stratum_shows_is_estimated_without_bias(void **state)
{
	for (int places = 1; places <= 1000; places *= 1000) {
		double errors = 0;

		for (int seed = 0; seed < 40; seed++) {
			g_autoptr(GRand) random = g_rand_new_with_seed(seed);
			int64_t hidden_ns = 0;

			begin(state);
			for (int i = 0; i < 3000; i++) {
				bool is_hidden = g_rand_double(random) < i / 4000.0;
				int64_t ns =
					g_rand_int_range(random, 100000, 2000000) * (1 + is_hidden);

				hidden_ns += is_hidden ? ns : 0;
				add(ns, (struct cudalat_stall){
						.correlation = is_hidden,
						.place = g_rand_int_range(random, 0, places) });
				if (i % 500 == 499)
					reservoir_shrink(&sample, 300);
			}
			errors += (double)total_of(1) / (double)hidden_ns - 1;
		}
		assert_true(fabs(errors / 40) < 0.025);
	}
}

/* One of thirty equal strata has two causes, and the others have one each. */
static void a_stratum_in_doubt_is_estimated_closely(void **state)
{
	for (int seed = 0; seed < 20; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		int64_t hidden_ns = 0;

		begin(state);
		for (int i = 0; i < 3000; i++) {
			bool is_hidden = i % 30 == 0 && g_rand_boolean(random);
			int64_t ns = g_rand_int_range(random, 1000000, 2000000);

			hidden_ns += is_hidden ? ns : 0;
			add(ns, (struct cudalat_stall){ .correlation = is_hidden,
							.group = i % 30 ?: GROUP_IN_DOUBT });
		}
		reservoir_shrink(&sample, 450);
		assert_true(ABS(total_of(1) - hidden_ns) < hidden_ns / 6);
	}
}

static void waits_that_are_all_longer_leave_the_worst_stalls(void **state)
{
	const struct cudalat_stall stall = { .group = 1, .place = 1, .correlation = 1 };
	/* They differ from it by their place, by what the thread did, or by a mark alone. */
	const struct cudalat_stall waits[] = { { .group = 1, .place = 2 },
					       { .group = 2, .place = 1 },
					       { .group = 1, .place = 1, .excused_ns = SECOND } };

	for (size_t kind = 0; kind < G_N_ELEMENTS(waits); kind++) {
		begin(state);
		for (int i = 0; i < 20000; i++) {
			add(SECOND + i, waits[kind]);
			if (i < 20)
				add(50 * MS + i, stall);
			if (i % 1000 == 999)
				reservoir_shrink(&sample, 200);
		}
		assert_int_equal(count_alone(1), 20);
	}
}

static void it_shrinks_to_any_size(void **state)
{
	for (unsigned most = 0; most < 12; most++) {
		begin(state);
		for (uint16_t i = 0; i < 300; i++)
			add(MS + i, (struct cudalat_stall){ .group = i, .kind = i % 3 });
		reservoir_shrink(&sample, most);
		assert_int_equal(sample.count, most);
	}
}

static void a_long_stall_is_found_behind_many_short_ones(void **state)
{
	struct cudalat_event usage = { CUDALAT_EVENT_USAGE,
				       .usage = { SECOND, 9 * SECOND, .stands_in = true } };
	struct cudalat_event stall = { CUDALAT_EVENT_STALL,
				       .stall = { SECOND, 2 * SECOND, .weight_ns = SECOND,
						  .weight = 1 } };
	const struct stall_query query = { { SECOND, 2 * SECOND },
					   .by_time = 1 << CUDALAT_STALL_IDLE };
	struct thinned thinned = { 0 };

	(void)state;
	assert_true(thinned_note(&thinned, &usage) && thinned_note(&thinned, &stall));
	stall.stall.device = 1;
	for (int i = 0; i < 500; i++) {
		stall.stall.end_ns = (stall.stall.start_ns += MS) + MS / 2;
		assert_true(thinned_note(&thinned, &stall));
	}
	assert_non_null(thinned_find(&thinned, query));
	thinned_clear(&thinned);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(each_stratum_keeps_its_exact_total, begin),
		cmocka_unit_test(a_cause_that_no_stratum_shows_is_estimated_without_bias),
		cmocka_unit_test(a_stratum_in_doubt_is_estimated_closely),
		cmocka_unit_test(waits_that_are_all_longer_leave_the_worst_stalls),
		cmocka_unit_test(it_shrinks_to_any_size),
		cmocka_unit_test(a_long_stall_is_found_behind_many_short_ones),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
