/* The containers of tools/util, against plain arrays. */
#include "util/coverage.h"
#include "util/ring.h"

#include "scenario.h"

#define LINE_NS 256

static void a_ring_keeps_its_items_wherever_it_grows(G_GNUC_UNUSED void **state)
{
	for (uint64_t first = 0; first < 130; first++) {
		struct ring ring = RING_OF(uint64_t);

		ring.head = ring.tail = first;
		for (uint64_t number = first; number < first + 130; number++) {
			*RING_PUSH(&ring, uint64_t) = number;
			for (uint64_t i = first; i <= number; i++)
				assert_int_equal(*RING_AT(&ring, uint64_t, i), i);
		}
		ring_clear(&ring);
	}
}

static void a_search_finds_the_first_item_that_is_not_less(G_GNUC_UNUSED void **state)
{
	struct ring ring = RING_OF(int64_t);

	ring.head = ring.tail = 5;
	for (int64_t count = 0; count < 300; count++) {
		for (int64_t key = -1; key <= count / 3 + 1; key++)
			assert_int_equal(ring_search(&ring, 0, key), 5 + CLAMP(3 * key, 0, count));
		*RING_PUSH(&ring, int64_t) = count / 3;
	}
	ring_clear(&ring);
}

static void a_coverage_counts_each_moment_once(G_GNUC_UNUSED void **state)
{
	for (uint32_t seed = 0; seed < 50; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		struct coverage coverage = { 0 };
		bool covered[LINE_NS] = { 0 };
		int64_t total = 0;
		size_t runs = 0;

		for (int64_t now = 1; now < LINE_NS - 20; now += 4) {
			int64_t start = now + g_rand_int_range(random, 0, 10);
			int64_t end = start + g_rand_int_range(random, 0, 8), fresh = 0;

			for (int64_t ns = start; ns < end; covered[ns++] = true)
				fresh += !covered[ns];
			assert_int_equal(coverage_add(&coverage, start, end), fresh);
			total += fresh;
		}
		for (size_t ns = 1; ns < LINE_NS; ns++)
			runs += covered[ns] && !covered[ns - 1];
		assert_int_equal(coverage.count, runs);
		assert_int_equal(coverage.total, total);
		assert_int_equal(coverage_within(&coverage, (struct interval){ 0, LINE_NS }),
				 total);
		coverage_clear(&coverage);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_ring_keeps_its_items_wherever_it_grows),
		cmocka_unit_test(a_search_finds_the_first_item_that_is_not_less),
		cmocka_unit_test(a_coverage_counts_each_moment_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
