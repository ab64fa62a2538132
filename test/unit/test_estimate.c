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

static void a_stamps_error_moves_the_start_before_the_run_grows(void **state)
{
	struct work work = { .ready_error_ns = 8 * US,
			     .awaited_until_ns = READY + 16 * US,
			     .most_end_ns = READY + 18 * US };

	(void)state;
	assert_int_equal(estimated(work).start_ns, READY + 6 * US);
	work.ready_error_ns = 2 * US;
	assert_int_equal(estimated(work).start_ns, READY + 2 * US);
	/* A stamp behind it has the same error. */
	work.is_stamped = true;
	work.least_end_ns = work.most_end_ns;
	assert_int_equal(estimated(work).start_ns, READY);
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
		cmocka_unit_test(a_stamps_error_moves_the_start_before_the_run_grows),
		cmocka_unit_test(each_shape_has_its_own_usual_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
