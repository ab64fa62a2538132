/* Where a thread was for most of an interval. */
#include "model/thread_place.h"
#include "scenario.h"

static struct job_model job;
static struct model model;
static struct thread_place place;

#define TAKE(NAME, name, ...)   \
	assert_true(model_take( \
		&model, &(struct cudalat_event){ CUDALAT_EVENT_##NAME, .name = { __VA_ARGS__ } }))

enum {
	READ = 1,
	DECODE,
	RESIZE
};

/* Three stacks that differ in their innermost frame. */
static int set_up(G_GNUC_UNUSED void **state)
{
	static const char *const leaves[] = { "", "read", "decode", "resize" };

	job = (struct job_model){ 0 };
	model = (struct model){ 0 };
	place = (struct thread_place){ 0 };
	job_model_init(&job, NULL, false);
	model_init(&model, &job, "", 1024);
	for (uint32_t id = READ; id <= RESIZE; id++) {
		TAKE(PYTHON_FRAME, python_frame, id, 0, .function = leaves[id], .file = "");
		TAKE(PYTHON_FRAME, python_frame, id, 1, .function = "load", .file = "");
		TAKE(PYTHON_FRAME, python_frame, id, 2, .function = "main", .file = "");
	}
	return 0;
}

static int tear_down(G_GNUC_UNUSED void **state)
{
	thread_place_clear(&place);
	model_clear(&model);
	job_model_clear(&job);
	return 0;
}

static bool find(int32_t tid, int64_t start, int64_t end)
{
	g_autoptr(GArray) stretches = stretches_within(
		&model, &(struct thread_span){ tid, .pieces = { 1, { { start, end } } } });

	thread_place_clear(&place);
	place = thread_place_of(&model, stretches, end - start);
	return place.is_known;
}

static const char *innermost(int32_t tid, int64_t start, int64_t end)
{
	return find(tid, start, end) && place.stack ? place.stack->python[0].function : "";
}

static void the_deepest_frame_with_over_half_wins(G_GNUC_UNUSED void **state)
{
	TAKE(THREAD_PLACE, thread_place, 0, 30, MAIN_THREAD, READ, .os_call = "");
	TAKE(THREAD_PLACE, thread_place, 30, 70, MAIN_THREAD, DECODE, .os_call = "");
	TAKE(THREAD_PLACE, thread_place, 70, 100, MAIN_THREAD, RESIZE, .os_call = "");
	TAKE(THREAD_PLACE, thread_place, 100, 160, MAIN_THREAD, READ, .os_call = "");
	TAKE(THREAD_PLACE, thread_place, 0, 100, OTHER_THREAD, RESIZE, .os_call = "");
	assert_string_equal(innermost(MAIN_THREAD, 0, 100), "load");
	assert_int_equal(place.stack->python_count, 2);
	assert_null(place.os_call);
	assert_string_equal(innermost(MAIN_THREAD, 20, 80), "decode");
	assert_string_equal(innermost(MAIN_THREAD, 0, 160), "read");
	assert_string_equal(innermost(OTHER_THREAD, 0, 160), "resize");
	assert_string_equal(innermost(MAIN_THREAD, 0, 400), "");
}

static void calls_of_one_kind_add_up(G_GNUC_UNUSED void **state)
{
	TAKE(THREAD_PLACE, thread_place, 0, 20, MAIN_THREAD, 0, CUDALAT_OS_IO, "open");
	TAKE(THREAD_PLACE, thread_place, 20, 60, MAIN_THREAD, 0, CUDALAT_OS_IO, "read");
	TAKE(THREAD_PLACE, thread_place, 60, 100, MAIN_THREAD, 0, CUDALAT_OS_SLEEP, "usleep");
	assert_true(find(MAIN_THREAD, 0, 100));
	assert_int_equal(place.use, USE_IO);
	assert_string_equal(place.os_call, "read");
	assert_int_equal(place.use_ns, 60);
	assert_false(find(MAIN_THREAD, 0, 200));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(the_deepest_frame_with_over_half_wins, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(calls_of_one_kind_add_up, set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
