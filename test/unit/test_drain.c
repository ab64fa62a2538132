/* From raw records to events, with the sinks replaced by a list. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/mman.h>

#include <cmocka.h>
#include <glib.h>

#include "libcudalat/common/payload.h"
#include "libcudalat/drain/merge.h"
#include "libcudalat/evidence/evidence.h"
#include "libcudalat/sink/chunks.h"

#define BEGAN_NS (100 * SECOND)
#define US 1000LL
#define STREAM 0x5000
#define OTHER_STREAM 0x6000
#define TID 7
#define NO_CALL_OPEN INT64_MAX

static struct translator *translator;
static struct backlog backlog;
static GArray *events;
static bool wants_chunk;

void chunks_put(enum cudalat_event_type type, const void *fields)
{
	struct cudalat_event event = { .type = type };

	memcpy(&event.process, fields,
	       cudalat_layouts[type].number_bytes + cudalat_layouts[type].texts * sizeof(char *));
	g_array_append_val(events, event);
}

bool chunks_want_new(void)
{
	return wants_chunk;
}

bool chunks_begin_new(void)
{
	wants_chunk = false;
	return events->len;
}

void evidence_define_stack(G_GNUC_UNUSED uint32_t stack, G_GNUC_UNUSED uint32_t epoch,
			   G_GNUC_UNUSED emit_function *put, G_GNUC_UNUSED void *argument)
{
}

static struct translator *new_translator(void)
{
	return translator_new(&(struct cudalat_process){ .began_ns = BEGAN_NS }, 0, &backlog, NULL);
}

static int begin(void **state)
{
	(void)state;
	events = g_array_new(false, true, sizeof(struct cudalat_event));
	translator = new_translator();
	wants_chunk = true;
	return 0;
}

static int end(void **state)
{
	(void)state;
	translator_free(translator);
	g_array_unref(events);
	return 0;
}

static size_t count(enum cudalat_event_type type)
{
	size_t found = 0;

	for (guint i = 0; i < events->len; i++)
		found += g_array_index(events, struct cudalat_event, i).type == type;
	return found;
}

static const struct cudalat_event *nth(enum cudalat_event_type type, size_t index)
{
	for (guint i = 0; i < events->len; i++)
		if (g_array_index(events, struct cudalat_event, i).type == type && !index--)
			return &g_array_index(events, struct cudalat_event, i);
	fail_msg("too few events of type %d", type);
	abort();
}

/* It takes 2 us from `us`, and expects a record if it has a correlation. */
static struct raw_call raw_call(enum api_number api, uintptr_t stream, int64_t us,
				uint32_t correlation)
{
	return (struct raw_call){ .header = { sizeof(struct raw_call), RAW_CALL },
				  .api = api,
				  .enter_ns = BEGAN_NS + us * US,
				  .exit_ns = BEGAN_NS + (us + 2) * US,
				  .context = 1,
				  .stream = stream,
				  .correlation = correlation,
				  .flags = correlation ? CUDALAT_CALL_EXPECTS_OPERATION : 0 };
}

static void call(enum api_number api, uintptr_t stream, int64_t us, uint32_t correlation)
{
	struct raw_call raw = raw_call(api, stream, us, correlation);

	translate(translator, &raw.header, TID, 0);
}

/* It runs for 10 us from `us`. */
static void operation(uint32_t correlation, int64_t us, uint8_t flags, int64_t horizon_ns)
{
	struct raw_operation raw = { .header.type = RAW_OPERATION,
				     .arrival_ns = BEGAN_NS + SECOND,
				     .operation = { .start_ns = BEGAN_NS + us * US,
						    .end_ns = BEGAN_NS + (us + 10) * US,
						    .correlation = correlation,
						    .flags = flags } };

	translate(translator, &raw.header, 0, horizon_ns);
}

static int64_t watermark_us(int64_t at_us)
{
	struct cudalat_progress progress = { .at_ns = BEGAN_NS + at_us * US };

	pairing_progress(&translator->pairing, &progress);
	return (progress.complete_ns - BEGAN_NS) / US;
}

static void an_operation_gets_its_queue_time(void **state)
{
	(void)state;
	call(API_cuLaunchKernel, STREAM, 10, 5);
	operation(5, 42, 0, NO_CALL_OPEN);
	assert_int_equal(nth(CUDALAT_EVENT_OPERATION, 0)->operation.flags,
			 CUDALAT_OPERATION_PAIRED);
	assert_int_equal(nth(CUDALAT_EVENT_OPERATION, 0)->operation.queue_ns, 30 * US);
}

static void an_operation_waits_for_a_call_that_is_still_open(void **state)
{
	(void)state;
	operation(5, 11, 0, BEGAN_NS + 10 * US);
	assert_int_equal(count(CUDALAT_EVENT_OPERATION), 0);
	call(API_cuLaunchKernel, STREAM, 10, 5);
	translate_waiting_operations(translator, NO_CALL_OPEN);
	assert_int_equal(nth(CUDALAT_EVENT_OPERATION, 0)->operation.queue_ns, -US);
}

static void work_that_starts_before_its_call_has_a_bad_time(void **state)
{
	(void)state;
	call(API_cuLaunchKernel, STREAM, 10, 5);
	operation(5, 9, 0, NO_CALL_OPEN);
	assert_true(nth(CUDALAT_EVENT_OPERATION, 0)->operation.flags & CUDALAT_OPERATION_BAD_TIME);
}

static void correlations_go_on_past_32_bits(void **state)
{
	(void)state;
	call(API_cuLaunchKernel, STREAM, 10, UINT32_MAX);
	call(API_cuLaunchKernel, STREAM, 20, 3);
	operation(UINT32_MAX, 30, 0, NO_CALL_OPEN);
	assert_int_equal(nth(CUDALAT_EVENT_CALL, 1)->call.correlation, (1ULL << 32) + 3);
	assert_int_equal(nth(CUDALAT_EVENT_OPERATION, 0)->operation.correlation, UINT32_MAX);
}

static void the_watermark_stays_at_the_oldest_launch_without_a_record(void **state)
{
	(void)state;
	call(API_cuLaunchKernel, STREAM, 10, 1);
	call(API_cuLaunchKernel, OTHER_STREAM, 20, 2);
	operation(2, 30, 0, NO_CALL_OPEN);
	assert_int_equal(watermark_us(2000000), 12);
	assert_int_equal(backlog.oldest_awaited_ns, BEGAN_NS + 12 * US);
	operation(1, 50, 0, NO_CALL_OPEN);
	assert_int_equal(watermark_us(2000000), 2000000);
}

static void only_a_synchronize_shows_that_a_graphs_nodes_have_all_ended(void **state)
{
	(void)state;
	call(API_cuGraphLaunch, STREAM, 10, 1);
	operation(1, 20, CUDALAT_OPERATION_GRAPH_NODE, NO_CALL_OPEN);
	assert_true(streams_ended_until(&translator->streams) < BEGAN_NS + 12 * US);
	call(API_cuStreamSynchronize, STREAM, 40, 0);
	assert_int_equal(streams_ended_until(&translator->streams), INT64_MAX);
}

static void a_captured_launch_expects_no_record(void **state)
{
	(void)state;
	call(API_cuStreamBeginCapture_v2, STREAM, 10, 0);
	call(API_cuLaunchKernel, STREAM, 20, 1);
	call(API_cuStreamEndCapture, STREAM, 30, 0);
	call(API_cuLaunchKernel, STREAM, 40, 2);
	assert_int_equal(nth(CUDALAT_EVENT_CALL, 1)->call.flags, CUDALAT_CALL_CAPTURED);
	assert_int_equal(nth(CUDALAT_EVENT_CALL, 3)->call.flags, CUDALAT_CALL_EXPECTS_OPERATION);
}

static void each_stream_lists_its_oldest_unfinished_launch(void **state)
{
	(void)state;
	call(API_cuLaunchKernel, STREAM, 10, 1);
	call(API_cuLaunchKernel, STREAM, 20, 2);
	call(API_cuLaunchKernel, OTHER_STREAM, 30, 3);
	call(API_cuStreamSynchronize, OTHER_STREAM, 40, 0);
	overdue_check(&translator->pairing.overdue, BEGAN_NS + 2 * SECOND, false);
	assert_int_equal(count(CUDALAT_EVENT_UNFINISHED), 1);
	assert_int_equal(nth(CUDALAT_EVENT_UNFINISHED, 0)->unfinished.correlation, 1);
}

static void each_chunk_repeats_the_definitions_that_it_uses(void **state)
{
	(void)state;
	call(API_cuLaunchKernel, STREAM, 10, 1);
	call(API_cuLaunchKernel, OTHER_STREAM, 20, 2);
	wants_chunk = true;
	call(API_cuLaunchKernel, STREAM, 30, 3);
	call(API_cuLaunchKernel, STREAM, 40, 4);
	assert_int_equal(count(CUDALAT_EVENT_PROCESS), 2);
	assert_int_equal(count(CUDALAT_EVENT_API), 2);
	assert_int_equal(count(CUDALAT_EVENT_STREAM), 3);
}

static void a_new_recording_knows_no_earlier_launch(void **state)
{
	(void)state;
	call(API_cuLaunchKernel, STREAM, 10, 1);
	translator_free(translator);
	translator = new_translator();
	operation(1, 20, 0, NO_CALL_OPEN);
	assert_int_equal(nth(CUDALAT_EVENT_OPERATION, 0)->operation.flags, 0);
}

static void rings_are_merged_by_exit_up_to_the_cut(void **state)
{
	static const int64_t entries_us[2][3] = { { 10, 40, 70 }, { 20, 30, 50 } };
	const size_t bytes = sizeof(struct ring) + 1024;
	struct cursor cursors[2];

	(void)state;
	for (int i = 0; i < 2; i++) {
		struct ring *ring = guest_map(bytes, true);

		ring->capacity = 1024;
		for (int j = 0; j < 3; j++, ring->head += sizeof(struct raw_call))
			((struct raw_call *)ring->data)[j] =
				raw_call(API_cuStreamQuery, STREAM, entries_us[i][j], 0);
		cursors[i] = cursor_of(ring);
	}
	merge_rings(translator, cursors, 2, BEGAN_NS + 60 * US, 0);
	assert_int_equal(count(CUDALAT_EVENT_CALL), 5);
	for (int i = 0; i < 5; i++)
		assert_int_equal(nth(CUDALAT_EVENT_CALL, i)->call.enter_ns,
				 BEGAN_NS + 10 * US * (i + 1));
	assert_int_equal(cursors[0].ring->head - cursors[0].ring->tail, sizeof(struct raw_call));
	munmap(cursors[0].ring, bytes);
	munmap(cursors[1].ring, bytes);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, begin, end)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(an_operation_gets_its_queue_time),
		TEST(an_operation_waits_for_a_call_that_is_still_open),
		TEST(work_that_starts_before_its_call_has_a_bad_time),
		TEST(correlations_go_on_past_32_bits),
		TEST(the_watermark_stays_at_the_oldest_launch_without_a_record),
		TEST(only_a_synchronize_shows_that_a_graphs_nodes_have_all_ended),
		TEST(a_captured_launch_expects_no_record),
		TEST(each_stream_lists_its_oldest_unfinished_launch),
		TEST(each_chunk_repeats_the_definitions_that_it_uses),
		TEST(a_new_recording_knows_no_earlier_launch),
		TEST(rings_are_merged_by_exit_up_to_the_cut),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
