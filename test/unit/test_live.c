/* A live view's figures add up to the report's, never fall, and take bounded room. */
#include <malloc.h>
#include <sys/stat.h>
#include <utime.h>

#include <cudalat/packet.h>

#include "live/cohort.h"
#include "live/counters.h"
#include "live/live.h"
#include "live/metrics.h"
#include "read/ctf/liveness.h"
#include "trace_files.h"
#include "trace_writer.h"

#include "scenario.h"

#define SEEDS 30
#define RANKS 3

struct seen {
	size_t events[EVENT_ENDED + 1], last_updates, most_held;
	struct ledger ledger;
	int64_t cause_ns[ACCOUNT_COUNT][CAUSE_COUNT];
	uint64_t stalls[CAUSE_COUNT];
	struct ledger gpus[2];
};

static void count_event(struct live_event *event, G_GNUC_UNUSED struct symbols *symbols,
			void *pointer)
{
	struct seen *seen = pointer;

	seen->events[event->kind]++;
}

static void add_last_update(const struct live_update *update, void *pointer)
{
	struct seen *seen = pointer;

	seen->most_held = MAX(seen->most_held, seen->events[EVENT_STARTED] - seen->last_updates);
	seen->last_updates += update->is_last;
	for (size_t i = 0; update->is_last && i < update->status->gpus->len; i++) {
		const struct gpu_status *gpu =
			&g_array_index(update->status->gpus, struct gpu_status, i);

		seen->gpus[gpu->ordinal == 1] = gpu->ledger;
		seen->ledger.span_ns += gpu->ledger.span_ns;
		for (int account = 0; account < ACCOUNT_COUNT; account++) {
			seen->ledger.ns[account] += gpu->ledger.ns[account];
			for (int cause = 0; cause < CAUSE_COUNT; cause++)
				seen->cause_ns[account][cause] += gpu->cause_ns[account][cause];
		}
		for (int cause = 0; cause < CAUSE_COUNT; cause++)
			seen->stalls[cause] += gpu->stalls[cause];
	}
}

static struct live_options options_for(struct seen *seen)
{
	return (struct live_options){ .hang_ns = SECOND,
				      .observer = { count_event, add_last_update, NULL, seen } };
}

static void leave_open(G_GNUC_UNUSED struct source *source)
{
}

static struct seen follow_events(GArray *const events[], size_t count)
{
	struct seen seen = { 0 };
	const struct live_options options = options_for(&seen);
	struct cohort *cohort = cohort_new(&options, 0);
	struct replay replays[RANKS];

	for (size_t i = 0; i < count; i++) {
		replays[i] = replay_of(events[i], events[i]->len);
		replays[i].source.close = leave_open;
		cohort_add(cohort, &replays[i].source);
	}
	while (cohort_poll(cohort) != STEP_ENDED)
		continue;
	cohort_free(cohort);
	return seen;
}

static void assert_agrees(struct seen seen, const struct analysis *report)
{
	assert_memory_equal(&seen.ledger, &report->ledger, sizeof(seen.ledger));
	for (size_t i = 0; i < report->finding_count; i++)
		seen.cause_ns[report->findings[i].kind][report->findings[i].cause] -=
			report->findings[i].idle_ns;
	for (size_t i = 0; i < report->cause_count; i++)
		seen.stalls[report->causes[i].cause] -= report->causes[i].stalls;
	for (int cause = 0; cause < CAUSE_COUNT; cause++) {
		assert_int_equal(seen.stalls[cause], 0);
		for (int account = 0; account < ACCOUNT_COUNT; account++)
			assert_int_equal(seen.cause_ns[account][cause], 0);
	}
}

static void gpus_add_up_to_the_report(void **state)
{
	(void)state;
	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		GArray *events[RANKS];

		for (int rank = 0; rank < RANKS; rank++) {
			struct scenario *s = random_scenario(seed * RANKS + rank, 0);

			s->process.rank = rank;
			s->cut = seed % 4 == 0;
			events[rank] = scenario_events(s);
			scenario_free(s);
		}

		struct analysis *report = analyze_events(events, RANKS, NULL);
		struct seen seen = follow_events(events, RANKS);

		assert_agrees(seen, report);
		assert_int_equal(seen.events[EVENT_STARTED], RANKS);
		assert_int_equal(seen.events[EVENT_ENDED], RANKS);
		analysis_free(report);
		for (int rank = 0; rank < RANKS; rank++)
			g_array_unref(events[rank]);
	}
}

/* There are more than a live snapshot keeps. */
static void each_stall_is_told_once_and_falls_on_its_own_gpu(void **state)
{
	struct scenario *s = scenario_warm();
	const int stalls = 600;

	(void)state;
	for (int i = 0; i < stalls; i++) {
		scenario_loop(s, 12);
		LAUNCH(s, .stream = STREAM_C, .kernel = 1, .delay = 5 * MS + i * US);
		SYNC(s, STREAM, .stream = STREAM_C);
	}
	for (size_t i = 0; i < s->operations->len; i++) {
		struct cudalat_operation *work =
			&g_array_index(s->operations, struct cudalat_event, i).operation;

		work->device = work->device_stream == STREAM_C + 10;
	}

	g_autoptr(GArray) events = scenario_events(s);
	struct analysis *report = analyze_events(&events, 1, NULL);
	struct seen seen = follow_events(&events, 1);

	assert_agrees(seen, report);
	assert_true(report->roles[ROLE_STALL].count >= (uint64_t)stalls);
	assert_int_equal(seen.events[EVENT_STALL], report->roles[ROLE_STALL].count);
	for (int gpu = 0; gpu < 2; gpu++) {
		assert_int_equal(seen.gpus[gpu].ns[ACCOUNT_BUSY],
				 report->processes[0]->devices[gpu].busy_ns);
		assert_true(seen.gpus[gpu].ns[ACCOUNT_UNKNOWN] >= 0);
	}
	assert_true(seen.gpus[1].ns[ACCOUNT_STALL] + seen.gpus[1].ns[ACCOUNT_RECURRING] >=
		    (stalls - 1) * 5 * MS);
	analysis_free(report);
	scenario_free(s);
}

/* Its next launches are still in the queue, so the watermark lags far behind the job. */
static void a_deep_queue_does_not_delay_a_stall(void **state)
{
	struct scenario *s = scenario_warm();
	struct acted late = LAUNCH(s, .delay = 50 * MS);
	struct seen seen = { 0 };
	const struct live_options options = options_for(&seen);
	struct cohort *cohort = cohort_new(&options, 0);
	struct cudalat_event *last;

	(void)state;
	scenario_loop(s, 1000);

	g_autoptr(GArray) events = scenario_events(s);

	last = (struct cudalat_event *)events->data;
	while (last->type != CUDALAT_EVENT_PROGRESS ||
	       last->progress.complete_ns < late.end + 10 * MS)
		last++;
	last->progress.at_ns = late.end + 1300 * MS;

	struct replay replay = replay_of(events, last + 1 - (struct cudalat_event *)events->data);

	replay.source.close = leave_open;
	cohort_add(cohort, &replay.source);
	while (cohort_poll(cohort) == STEP_MORE)
		continue;
	assert_int_equal(seen.events[EVENT_STALL], 1);
	cohort_free(cohort);
	scenario_free(s);
}

static void counters_pass_over_blips_and_wait_after_a_revision(void **state)
{
	static const int64_t latest[] = { 1, 2, 3, 90, 5, 9, 9, 9, 6, 7, 10, 11, 12, 13 };
	static const int64_t counted[] = { 0, 0, 1, 2, 3, 5, 5, 9, 9, 9, 9, 9, 10, 13 };
	g_autofree struct counters *counters = g_new0(struct counters, 1);
	g_autofree struct contribution *contribution = g_new0(struct contribution, 1);

	(void)state;
	for (size_t i = 0; i < G_N_ELEMENTS(latest); i++) {
		counters_raise(counters, contribution, &(struct figures){ .dropped = latest[i] },
			       i + 1 == G_N_ELEMENTS(latest));
		assert_int_equal(counters->total.dropped, counted[i]);
		assert_int_equal(counters->revised.dropped, MAX(counted[i] - latest[i], 0));
	}
}

static void update(struct metrics *metrics, size_t number, const char *program, bool is_last)
{
	g_autoptr(GArray) gpus = g_array_new(FALSE, TRUE, sizeof(struct gpu_status));
	const struct process process = {
		.program = program, .container = "", .rank = -1, .totals.operations = 5
	};

	metrics_update(
		metrics,
		&(struct live_update){
			.number = number,
			.process = &process,
			.status = &(struct process_status){ .gpus = g_array_set_size(gpus, 1) },
			.is_last = is_last });
}

static size_t count_lines(struct metrics *metrics, const char *start)
{
	g_autofree char *page = metrics_page(metrics);
	size_t count = 0;

	for (const char *at = page; at; at = strchr(at + 1, '\n'))
		count += !strncmp(at + 1, start, strlen(start));
	return count;
}

static void labels_stay_text_and_restarts_add_up(void **state)
{
	struct metrics *metrics = metrics_new();

	(void)state;
	update(metrics, 0, "a\"} 1\n\\\xff", true);
	update(metrics, 1, "a\"} 1\n\\\xff", true);
	assert_int_equal(count_lines(metrics,
				     "cudalat_operations_total{program=\"a\\\"} 1\\\\x0a\\\\"
				     "\\\\xff\",rank=\"\",gpu=\"0\",container=\"\"} 10\n"),
			 1);
	metrics_free(metrics);
}

static void label_sets_are_bounded(void **state)
{
	struct metrics *metrics = metrics_new();
	const size_t most = METRICS_MAX_LABEL_SETS;

	(void)state;
	for (size_t i = 0; i < 2 * most + 10; i++) {
		g_autofree char *program = g_strdup_printf("%s%zu", i < most ? "old" : "new", i);

		update(metrics, i, program, i < most);
	}
	assert_int_equal(count_lines(metrics, "cudalat_processes{program=\"old"), 0);
	assert_int_equal(count_lines(metrics, "cudalat_processes{program=\"new"), most);
	assert_int_equal(count_lines(metrics, "cudalat_processes{program=\"(other)\",rank=\"\","
					      "gpu=\"\",container=\"\"} 10\n"),
			 1);
	metrics_free(metrics);
}

/* The trace of a process on another host. */
static void write_scenario(const char *path, struct scenario *s, bool has_end)
{
	struct trace_writer *writer = trace_writer_new(path);
	g_autoptr(GArray) events = NULL;

	s->cut = !has_end;
	events = scenario_events(s);
	for (size_t i = 0; i < events->len; i++)
		trace_writer_add(writer, &g_array_index(events, struct cudalat_event, i));
	trace_writer_close(writer);
	scenario_free(s);
}

static void poll_until(struct live *live, const size_t *count, size_t wanted)
{
	for (int i = 0; i < 6000 && *count < wanted; i++)
		if (live_poll(live))
			g_usleep(10000);
	assert_int_equal(*count, wanted);
}

static void ended_processes_are_freed_beside_one_that_lives_on(void **state)
{
	const size_t batch = 40;
	struct seen seen = { 0 };
	const struct live_options options = options_for(&seen);
	struct error error;
	struct live *live = live_open(&root, 1, &options, &error);
	size_t bytes[5];

	(void)state;
	write_scenario(folder, scenario_warm(), false);
	for (size_t round = 0; round < G_N_ELEMENTS(bytes); round++) {
		for (size_t i = 0; i < batch; i++) {
			g_autofree char *path = g_strdup_printf("%s/short-%zu-%zu", root, round, i);

			write_scenario(path, scenario_warm(), true);
		}
		poll_until(live, &seen.events[EVENT_ENDED], (round + 1) * batch);
		bytes[round] = mallinfo2().uordblks + mallinfo2().hblkhd;
	}
	assert_int_equal(seen.last_updates, (G_N_ELEMENTS(bytes) - 1) * batch);
	assert_true(bytes[4] <= bytes[1] + bytes[1] / 10);

	/* It cannot be seen from here, so only a long silence ends it. */
	time_t long_ago = time(NULL) - ABANDONED_SECONDS;

	assert_int_equal(utime(chunk_path(0), &(struct utimbuf){ long_ago, long_ago }), 0);
	poll_until(live, &seen.last_updates, G_N_ELEMENTS(bytes) * batch + 1);
	live_close(live);
}

/* Or its labels and its row would stay for as long as any process that began with it. */
static void an_ended_process_has_its_last_update_while_another_runs(void **state)
{
	struct seen seen = { 0 };
	const struct live_options options = options_for(&seen);
	struct scenario *s = scenario_warm();
	g_autofree char *path = g_build_filename(root, "short", NULL);
	struct error error;

	(void)state;
	for (int i = 0; i < 70; i++, s->now += SECOND)
		scenario_loop(s, 20);
	write_scenario(folder, s, false);
	write_scenario(path, scenario_warm(), true);

	struct live *live = live_open(&root, 1, &options, &error);

	poll_until(live, &seen.last_updates, 1);
	assert_int_equal(seen.events[EVENT_ENDED], 1);
	live_close(live);
}

static void a_restart_loop_is_read_a_few_runs_at_a_time(void **state)
{
	const size_t runs = 100;
	struct seen seen = { 0 };
	const struct live_options options = options_for(&seen);
	struct error error;

	(void)state;
	for (size_t i = 0; i < runs; i++) {
		g_autofree char *path = g_strdup_printf("%s/run-%zu", root, i);
		g_autofree char *metadata = g_build_filename(path, "metadata", NULL);
		g_autofree char *chunk = g_strdup_printf("%s/" CUDALAT_CHUNK_NAME, path, 0);
		const struct utimbuf times = { .modtime = time(NULL) - 60 * (time_t)i };

		write_scenario(path, scenario_warm(), true);
		assert_false(utime(metadata, &times) || utime(chunk, &times));
	}

	struct live *live = live_open(&root, 1, &options, &error);

	poll_until(live, &seen.last_updates, runs);
	assert_in_range(seen.most_held, 1, 2 * runs / 3);
	live_close(live);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(gpus_add_up_to_the_report),
		cmocka_unit_test(each_stall_is_told_once_and_falls_on_its_own_gpu),
		cmocka_unit_test(a_deep_queue_does_not_delay_a_stall),
		cmocka_unit_test(counters_pass_over_blips_and_wait_after_a_revision),
		cmocka_unit_test(labels_stay_text_and_restarts_add_up),
		cmocka_unit_test(label_sets_are_bounded),
		TRACE_TEST(ended_processes_are_freed_beside_one_that_lives_on),
		TRACE_TEST(an_ended_process_has_its_last_update_while_another_runs),
		TRACE_TEST(a_restart_loop_is_read_a_few_runs_at_a_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
