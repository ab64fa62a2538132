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

static void the_time_to_wake_is_no_part_of_the_run(void **state)
{
	struct work work = { .wake_ns = 30 * US,
			     .awaited_until_ns = READY + 35 * US,
			     .most_end_ns = READY + 38 * US };

	(void)state;
	assert_int_equal(estimated(work).end_ns, READY + 10 * US);
	work.wake_ns = 15 * US;
	assert_int_equal(estimated(work).end_ns, READY + 20 * US);
	work.awaited_until_ns = READY + 5 * US;
	assert_int_equal(estimated(work).end_ns, READY + 5 * US);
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
		cmocka_unit_test(each_shape_has_its_own_usual_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
