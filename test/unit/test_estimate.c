/* Where mode light puts work between the bounds that it measured. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "libcudalat/device/events/estimate.h"
#include "libcudalat/device/events/kernels.h"

#define US 1000L
#define MS 1000000L
#define READY MS

/* A kernel of 10 us, with what else is known of it. */
static struct work estimated(struct work work)
{
	work.ready_ns = READY;
	work.usual_ns = 10 * US;
	estimate(&work, 1, 0);
	return work;
}

static void a_synchronize_tells_the_end_unless_a_poll_saw_it_sooner(void **state)
{
	struct work work = { .awaited_until_ns = READY + 2 * MS, .most_end_ns = READY + 2 * MS };

	(void)state;
	assert_in_range(estimated(work).end_ns, READY + 2 * MS - 1, READY + 2 * MS);
	work.most_end_ns = READY + MS;
	assert_int_equal(estimated(work).end_ns, READY + 10 * US);
}

/* How long it ran, if a synchronize returned `late_ns` after its usual end. */
static int64_t run_ns(int64_t wake_ns, int64_t late_ns)
{
	int64_t awaited_ns = READY + 10 * US + late_ns;
	struct work work = { .wake_ns = wake_ns,
			     .awaited_until_ns = awaited_ns,
			     .most_end_ns = awaited_ns + 3 * US };

	return estimated(work).end_ns - READY;
}

static void the_time_to_wake_is_no_part_of_the_run(void **state)
{
	(void)state;
	assert_int_equal(run_ns(30 * US, 25 * US), 10 * US);
	assert_int_equal(run_ns(5 * US, 25 * US), 30 * US);
	assert_int_equal(run_ns(15 * US, -5 * US), 5 * US);
}

static void only_a_thread_that_sleeps_may_wake_later_than_usual(void **state)
{
	(void)state;
	assert_int_equal(run_ns(20 * US, 50 * US), 10 * US);
	assert_int_equal(run_ns(5 * US, 10 * US), 15 * US);
}

static void a_run_that_is_clearly_longer_is_no_slow_wake(void **state)
{
	(void)state;
	assert_int_equal(run_ns(20 * US, 70 * US), 60 * US);
	assert_int_equal(run_ns(60 * US, 110 * US), 60 * US);
}

static void each_shape_has_its_own_usual_time(void **state)
{
	enum {
		KERNEL = 64,
		SMALL,
		LARGE,
		NEW
	};
	static const int64_t small_ns[] = { 900 * US, 10 * US, 12 * US };

	(void)state;
	kernel_note_launch(KERNEL, SMALL, 0);
	kernel_note_launch(KERNEL, LARGE, 0);
	assert_int_equal(kernel_usual_ns(KERNEL, SMALL), 0);
	kernel_note_run(KERNEL, LARGE, 5 * MS);
	for (int i = 0; i < 3; i++)
		kernel_note_run(KERNEL, SMALL, small_ns[i]);
	assert_int_equal(kernel_usual_ns(KERNEL, SMALL), 12 * US);
	assert_int_equal(kernel_usual_ns(KERNEL, LARGE), 5 * MS);
	assert_int_equal(kernel_usual_ns(KERNEL, NEW), 12 * US);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_synchronize_tells_the_end_unless_a_poll_saw_it_sooner),
		cmocka_unit_test(the_time_to_wake_is_no_part_of_the_run),
		cmocka_unit_test(only_a_thread_that_sleeps_may_wake_later_than_usual),
		cmocka_unit_test(a_run_that_is_clearly_longer_is_no_slow_wake),
		cmocka_unit_test(each_shape_has_its_own_usual_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
