/* Where mode light puts work between the bounds that it measured. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "libcudalat/device/events/estimate.h"
#include "libcudalat/device/events/graph_starts.h"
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

/* How far into a launch call of this length the graph is taken to start. */
static int64_t start_in_call(uintptr_t graph, int64_t call_ns)
{
	struct action launch = { .kernel = graph, .enter_ns = READY, .exit_ns = READY + call_ns };

	return graph_ready_ns(&launch) - READY;
}

static void launch_once(uintptr_t graph, int64_t call_ns, int64_t end_after_entry_ns)
{
	struct action launch = { .kernel = graph, .enter_ns = READY, .exit_ns = READY + call_ns };

	graph_note_end(&launch, READY + end_after_entry_ns);
}

/* Calls of 280 to 298 us, and runs that differ by up to 4 us, and now and then by 1 ms. */
static void launch_often(uintptr_t graph, bool starts_at_exit)
{
	for (long i = 0; i < 200; i++) {
		int64_t call_ns = (280 + i * i % 19) * US;
		int64_t run_ns = (i % 9 ? MS : 2 * MS) + i * 3 % 5 * US;

		launch_once(graph, call_ns, starts_at_exit ? call_ns + run_ns : run_ns);
	}
}

static void each_graph_starts_at_the_side_of_the_call_that_its_end_follows(void **state)
{
	enum {
		EARLY = 4096,
		LATE = 8192
	};

	(void)state;
	launch_often(EARLY, false);
	launch_often(LATE, true);
	assert_int_equal(start_in_call(EARLY, 300 * US), 0);
	assert_int_equal(start_in_call(LATE, 300 * US), 300 * US);
	assert_int_equal(start_in_call(LATE, 30 * US), 30 * US);
	/* As after an update, or when another graph gets the handle. */
	launch_often(LATE, false);
	assert_int_equal(start_in_call(LATE, 300 * US), 0);
}

static void a_launch_that_is_held_up_is_no_time_on_the_gpu(void **state)
{
	enum {
		NEW = 512,
		EARLY = 1024
	};

	(void)state;
	assert_int_equal(start_in_call(NEW, 30 * US), 0);
	assert_in_range(start_in_call(NEW, 20 * MS), 20 * MS - 50 * US, 20 * MS);
	launch_often(EARLY, false);
	assert_in_range(start_in_call(EARLY, 20 * MS), 20 * MS - 350 * US, 20 * MS - 280 * US);
	launch_once(EARLY, 20 * MS, 21 * MS);
	assert_in_range(start_in_call(EARLY, 20 * MS), 20 * MS - 400 * US, 20 * MS - 280 * US);
	assert_int_equal(start_in_call(EARLY, 300 * US), 0);
}

static void no_graph_inherits_what_was_learnt_of_another(void **state)
{
	enum {
		LATE = 1 << 20
	};

	(void)state;
	for (uintptr_t other = LATE + 1; other < LATE + 5000; other++) {
		launch_often(LATE, true);
		assert_int_equal(start_in_call(other, 30 * US), 0);
		launch_once(other, 30 * US, MS);
		assert_int_equal(start_in_call(other, 30 * US), 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_synchronize_tells_the_end_unless_a_poll_saw_it_sooner),
		cmocka_unit_test(the_time_to_wake_is_no_part_of_the_run),
		cmocka_unit_test(only_a_thread_that_sleeps_may_wake_later_than_usual),
		cmocka_unit_test(a_run_that_is_clearly_longer_is_no_slow_wake),
		cmocka_unit_test(each_shape_has_its_own_usual_time),
		cmocka_unit_test(each_graph_starts_at_the_side_of_the_call_that_its_end_follows),
		cmocka_unit_test(a_launch_that_is_held_up_is_no_time_on_the_gpu),
		cmocka_unit_test(no_graph_inherits_what_was_learnt_of_another),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
