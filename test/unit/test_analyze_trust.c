/* What a trace lacks is counted and shown, and nothing is concluded from it. */
#include "samples.h"

#include "engine/feed.h"

static void a_missing_record_is_no_idle_gpu(G_GNUC_UNUSED void **state)
{
	for (int bad_time = 0; bad_time < 2; bad_time++) {
		struct scenario *s = scenario_warm();

		LAUNCH(s, .stream = STREAM_B, .run = 50 * MS, .no_record = !bad_time,
		       .work_flags = CUDALAT_OPERATION_BAD_TIME);
		s->now += 20 * MS;
		LAUNCH(s);
		SYNC(s, CONTEXT);
		scenario_loop(s, 5);

		const struct analysis *analysis = analyze_one(s);

		assert_int_equal(analysis->totals.missing, !bad_time);
		assert_int_equal(analysis->totals.bad_timestamps, bad_time);
		assert_int_equal(analysis->outlier_count, 0);
	}
}

static void a_start_before_its_call_is_a_bad_time(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_warm();

	LAUNCH(s, .start = s->now - SECOND);

	const struct analysis *analysis = analyze_one(s);

	assert_int_equal(analysis->totals.bad_timestamps, 1);
	assert_int_equal(analysis->distributions[MEASURE_QUEUE].histogram.count, 150);
}

static void silence_after_a_loss_means_nothing(G_GNUC_UNUSED void **state)
{
	for (int late = 0; late < 2; late++) {
		struct scenario *s = scenario_warm();

		EVENT(s, s->now + late * SECOND, LOSS, loss, s->now, s->now + 30 * MS, 1234,
		      CUDALAT_LOSS_CALLS, "a ring was full");
		s->now += 30 * MS;
		for (int i = 0; i < 300; i++) {
			LAUNCH(s, .run = 10 * MS, .delay = i || late ? 0 : 8 * MS);
			SYNC(s, STREAM);
		}

		const struct analysis *analysis = analyze_one(s);

		assert_int_equal(analysis->totals.dropped, 1234);
		assert_string_equal(analysis->processes[0]->losses[CUDALAT_LOSS_CALLS].reason,
				    "a ring was full");
		assert_int_equal(analysis->outlier_count, 0);
		assert_true(analysis->gpu_idle_share < 0.005);
	}
}

static void a_stretch_without_device_times_is_listed(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_warm();
	int64_t from = s->now + 1;

	EVENT(s, from, SIGHT, sight, from, CUDALAT_CAPABILITY_DEVICE_TIMES, false,
	      "another profiler");
	s->calls_only = true;
	scenario_loop(s, 100);
	LAUNCH(s, .run = 9 * MS);
	s->calls_only = false;

	int64_t to = s->now + 1;

	EVENT(s, to, SIGHT, sight, to, CUDALAT_CAPABILITY_DEVICE_TIMES, true, "");
	scenario_loop(s, 100);

	const struct analysis *analysis = analyze_one(s);
	const struct process *process = analysis->processes[0];

	assert_int_equal(process->blind_spot_count, 1);
	assert_int_equal(process->blind_spots[0].start_ns, from);
	assert_int_equal(process->blind_spots[0].end_ns, to);
	assert_false(process->blind_spots[0].whole_run);
	assert_int_equal(analysis->outlier_count, 0);
}

static void what_never_ended_is_shown_with_its_age(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_warm();
	struct acted ended = LAUNCH(s, .no_record = true);
	struct acted endless = LAUNCH(s, .kernel = 2, .stream = STREAM_B, .no_record = true);
	int64_t now = s->now;

	s->cut = true;
	EVENT(s, now, UNFINISHED, unfinished, now, ended.enter, ended.correlation, MAIN_THREAD,
	      STREAM_A, 1, CUDALAT_CLASS_LAUNCH, true);
	EVENT(s, now + 1, OPERATION, operation, ended.start, ended.end,
	      .correlation = ended.correlation);
	EVENT(s, now, UNFINISHED, unfinished, now, ended.enter, .tid = MAIN_THREAD,
	      .api = CUDALAT_CLASS_LAUNCH);
	for (int64_t at = now + SECOND; at < now + 4 * SECOND; at += SECOND) {
		EVENT(s, at, UNFINISHED, unfinished, at, endless.enter, endless.correlation,
		      MAIN_THREAD, STREAM_B, 2, CUDALAT_CLASS_LAUNCH, true);
		EVENT(s, at, UNFINISHED, unfinished, at, now, .tid = OTHER_THREAD,
		      .api = CUDALAT_CLASS_STREAM_SYNC);
	}

	const struct process *process = analyze_one(s)->processes[0];

	assert_false(process->clean_end);
	assert_int_equal(process->unfinished_count, 2);
	assert_string_equal(process->unfinished[0].name, "k2");
	assert_string_equal(process->unfinished[1].api, "cuStreamSynchronize");
	assert_int_equal(process->unfinished[1].age_ns, 3 * SECOND);
}

static const struct analysis *with_a_tally(bool overwritten, bool whole)
{
	struct scenario *s = scenario_new();

	if (overwritten)
		EVENT(s, 0, LOSS, loss, SECOND, 2 * SECOND, 3, CUDALAT_LOSS_OVERWRITTEN, "");
	EVENT(s, 1, TALLY, tally, 0, 0, CUDALAT_TALLY_BEGIN);
	EVENT(s, 2, TALLY, tally, CUDALAT_CLASS_LAUNCH, 5000, CUDALAT_TALLY_API);
	EVENT(s, 2, TALLY, tally, 0, 5000, CUDALAT_TALLY_OPERATIONS);
	EVENT(s, 2, TALLY, tally, 7 * MS, 5000, CUDALAT_TALLY_QUEUE_NS);
	EVENT(s, 2, TALLY, tally, 9 * MS, 5000, CUDALAT_TALLY_DELAY_NS);
	if (whole)
		EVENT(s, 3, TALLY, tally, 0, 0, CUDALAT_TALLY_END);
	/* The tally comes after the first 64 of these. */
	for (int i = 0; i < 200; i++)
		LAUNCH(s);
	return analyze_one(s);
}

static void missing_chunks_make_no_slow_step(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_warm();

	steps(s, 100);
	EVENT(s, s->now, LOSS, loss, s->now, s->now + SECOND, 3, CUDALAT_LOSS_OVERWRITTEN, "");
	s->now += SECOND;
	steps(s, 100);

	const struct analysis *analysis = analyze_one(s);

	assert_in_range(analysis->loop.steps, 195, 200);
	assert_int_equal(analysis->slow_step_count, 0);
}

static void a_tally_stands_in_for_chunks_that_gave_way(G_GNUC_UNUSED void **state)
{
	const struct analysis *analysis = with_a_tally(true, true);

	assert_int_equal(analysis->totals.calls, 5136);
	assert_int_equal(analysis->totals.operations, 5136);
	assert_int_equal(analysis->apis[0].count, 5136);
	assert_int_equal(analysis->distributions[MEASURE_QUEUE].histogram.count, 5136);
	assert_int_equal(analysis->distributions[MEASURE_QUEUE].histogram.max, 7 * MS);
	assert_false(analysis->distributions[MEASURE_QUEUE].kept_chunks_only);
	/* The library's figure for delay is not the analysis's. */
	assert_int_equal(analysis->distributions[MEASURE_DELAY].histogram.max, USUAL_DELAY_NS);
	assert_true(analysis->distributions[MEASURE_DELAY].kept_chunks_only);
	assert_true(analysis->distributions[MEASURE_GAP].kept_chunks_only);

	analysis = with_a_tally(true, false);
	assert_int_equal(analysis->totals.calls, 200);
	assert_true(analysis->distributions[MEASURE_QUEUE].kept_chunks_only);
	assert_int_equal(with_a_tally(false, true)->totals.calls, 200);
}

static void totals_stay_exact_past_the_limit_on_outliers(G_GNUC_UNUSED void **state)
{
	const int count = 2 * ANALYSIS_MAX_OUTLIERS;
	struct scenario *s = scenario_warm();

	for (int i = 0; i < count; i++) {
		LAUNCH(s, .delay = FLOOR_NS + (i == 5 ? MS : 200 * US));
		SYNC(s, STREAM);
	}

	const struct analysis *analysis = analyze_one(s);

	assert_int_equal(analysis->outlier_count, ANALYSIS_MAX_OUTLIERS);
	assert_int_equal(analysis->outliers_found, count);
	assert_int_equal(analysis->lost_ns, (count + 4) * 200 * US);
	assert_int_equal(worst(analysis)->lost_ns, MS);
}

static struct analysis *analyze_listed(const struct cudalat_event *events, size_t count)
{
	g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(*events));

	g_array_append_vals(list, events, count);
	return analyze_events(&list, 1, NULL);
}

static void a_call_written_after_the_watermark_still_gets_its_work(G_GNUC_UNUSED void **state)
{
	const struct cudalat_event events[] = {
		{ CUDALAT_EVENT_API, .api = { 1, CUDALAT_CLASS_LAUNCH, "cuLaunchKernel" } },
		{ CUDALAT_EVENT_PROGRESS, .progress = { 20 * MS, .complete_ns = 20 * MS } },
		{ CUDALAT_EVENT_CALL, .call = { 10 * MS, 19 * MS, 81, .api = 1,
						.flags = CUDALAT_CALL_EXPECTS_OPERATION } },
		{ CUDALAT_EVENT_PROGRESS, .progress = { 40 * MS, .complete_ns = 19 * MS } },
		{ CUDALAT_EVENT_OPERATION, .operation = { 17 * MS, 18 * MS, .correlation = 81 } },
		{ CUDALAT_EVENT_PROGRESS, .progress = { 60 * MS, 60 * MS, .last = true } },
	};
	struct analysis *analysis = analyze_listed(events, G_N_ELEMENTS(events));

	assert_int_equal(analysis->totals.paired, 1);
	assert_int_equal(analysis->totals.missing, 0);
	analysis_free(analysis);
}

static void an_absent_record_is_held_or_missing_but_not_both(G_GNUC_UNUSED void **state)
{
	for (int ended = 0; ended < 2; ended++) {
		const uint8_t flags = CUDALAT_CALL_EXPECTS_OPERATION;
		/* The library has given up the first, but counts all three as awaited. */
		const struct cudalat_event events[] = {
			{ CUDALAT_EVENT_SIGHT,
			  .sight = { 0, CUDALAT_CAPABILITY_DEVICE_TIMES, true, "" } },
			{ CUDALAT_EVENT_API, .api = { 1, CUDALAT_CLASS_LAUNCH, "cuLaunchKernel" } },
			{ CUDALAT_EVENT_CALL,
			  .call = { MS, 2 * MS, 81, .api = 1, .flags = flags } },
			{ CUDALAT_EVENT_CALL,
			  .call = { 3 * MS, 4 * MS, 82, .api = 1, .flags = flags } },
			{ CUDALAT_EVENT_CALL,
			  .call = { 5 * MS, 6 * MS, 83, .api = 1, .flags = flags } },
			{ CUDALAT_EVENT_PROGRESS,
			  .progress = { 7 * MS, ended ? 7 * MS : 4 * MS, 3, .last = ended } },
		};
		struct analysis *analysis = analyze_listed(events, G_N_ELEMENTS(events));

		assert_int_equal(analysis->processes[0]->awaited, ended ? 0 : 2);
		assert_int_equal(analysis->totals.missing, ended ? 3 : 1);
		analysis_free(analysis);
	}
}

/* Launches for ever behind a watermark that never moves. */
struct stuck {
	struct source source;
	struct cudalat_event event;
	int64_t made, most_behind;
	_Atomic int64_t judged; /* the source is read on another thread */
};

static const struct cudalat_event *stuck_next(struct source *source)
{
	struct stuck *stuck = (struct stuck *)source;
	int64_t at = SECOND + stuck->made * 10 * US;

	source->has_ended = stuck->made == 600000;
	if (source->has_ended)
		return NULL;
	stuck->most_behind = MAX(stuck->most_behind, stuck->made - stuck->judged);
	if (stuck->event.type == CUDALAT_EVENT_CALL)
		stuck->event =
			(struct cudalat_event){ CUDALAT_EVENT_OPERATION,
						.operation = { at + 5 * US, at + 6 * US,
							       .correlation = ++stuck->made } };
	else
		stuck->event = (struct cudalat_event){ CUDALAT_EVENT_CALL,
						       .call = { at, at + 4 * US,
								 .correlation = stuck->made + 1 } };
	return &stuck->event;
}

static void count_call(G_GNUC_UNUSED const struct call_row *row, void *stuck)
{
	((struct stuck *)stuck)->judged++;
}

static void the_window_is_bounded_without_a_watermark(G_GNUC_UNUSED void **state)
{
	struct stuck stuck = { .source.next = stuck_next };
	struct source *source = &stuck.source;
	struct analysis *analysis =
		analyze(&(struct sources){ .items = &source, .count = 1 },
			&(struct analysis_options){ .on_call = count_call, .context = &stuck });

	assert_int_equal(analysis->totals.paired, 600000);
	assert_true(stuck.most_behind <= ANALYSIS_MAX_WINDOW + FEED_MAX_EVENTS);
	analysis_free(analysis);
}

static void histograms_keep_their_ends_and_stay_close_between(G_GNUC_UNUSED void **state)
{
	struct histogram halves[2] = { 0 };

	for (int64_t i = -1000; i <= 99000; i++)
		histogram_add(&halves[i & 1], i * 1001);
	histogram_merge(&halves[0], &halves[1]);
	assert_int_equal(histogram_quantile(halves, 0), -1001000);
	assert_int_equal(histogram_quantile(halves, 1), 99099000);
	assert_near(histogram_quantile(halves, 0.005), -500500, 10000);
	assert_near(histogram_quantile(halves, 0.5), 49049000, 980000);
	assert_int_equal(histogram_below(halves, 0), 1000);
	histogram_clear(&halves[0]);
	histogram_clear(&halves[1]);
}

static void errors_are_told_apart_by_call_and_code(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_warm();
	const struct analysis *analysis;
	struct acted first;

	CALL(s, FREE, .result = 2);
	first = CALL(s, ALLOC, .result = 2);
	CALL(s, ALLOC, .result = 1);
	CALL(s, ALLOC, .result = 2);
	CALL(s, STREAM_QUERY, .result = 600);
	analysis = analyze_one(s);
	assert_int_equal(analysis->failure_count, 3);
	assert_int_equal(analysis->failures[0].count, 2);
	assert_int_equal(analysis->failures[0].code, 2);
	assert_int_equal(analysis->failures[0].first_ns, first.enter);

	s = scenario_warm();
	for (uint16_t code = 1; code <= 300; code++)
		CALL(s, ALLOC, .result = code);
	analysis = analyze_one(s);
	assert_int_equal(analysis->failure_count, 256);
	assert_int_equal(analysis->totals.failed, 300);
}

static void an_untraced_child_is_listed_once_unless_it_is_in_the_trace(G_GNUC_UNUSED void **state)
{
	struct scenario *both[] = { scenario_warm(), scenario_warm() };
	const struct analysis *analysis;

	both[1]->process.process_id = 8;
	EVENT(both[0], both[0]->now, SETTING, setting, "untraced: 7", "driver worker");
	EVENT(both[1], both[1]->now, SETTING, setting, "untraced: 7", "gpu worker");
	EVENT(both[0], both[0]->now, SETTING, setting, "untraced: 8", "gpu attached");
	EVENT(both[0], both[0]->now, SETTING, setting, "untraced: nobody", "gpu worker");
	analysis = analyze_all(both, 2, NULL);
	assert_int_equal(analysis->untraced_count, 1);
	assert_int_equal(analysis->untraced[0].pid, 7);
	assert_true(analysis->untraced[0].used_gpu);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_missing_record_is_no_idle_gpu),
		cmocka_unit_test(a_start_before_its_call_is_a_bad_time),
		cmocka_unit_test(silence_after_a_loss_means_nothing),
		cmocka_unit_test(a_stretch_without_device_times_is_listed),
		cmocka_unit_test(what_never_ended_is_shown_with_its_age),
		cmocka_unit_test(missing_chunks_make_no_slow_step),
		cmocka_unit_test(a_tally_stands_in_for_chunks_that_gave_way),
		cmocka_unit_test(totals_stay_exact_past_the_limit_on_outliers),
		cmocka_unit_test(a_call_written_after_the_watermark_still_gets_its_work),
		cmocka_unit_test(an_absent_record_is_held_or_missing_but_not_both),
		cmocka_unit_test(the_window_is_bounded_without_a_watermark),
		cmocka_unit_test(histograms_keep_their_ends_and_stay_close_between),
		cmocka_unit_test(errors_are_told_apart_by_call_and_code),
		cmocka_unit_test(an_untraced_child_is_listed_once_unless_it_is_in_the_trace),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
