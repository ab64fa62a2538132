/* An analysis that follows a growing trace answers early, and ends as one that reads it whole. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "render/report.h"

#include "scenario.h"

#define SEEDS SEEDS_OF(60)
#define MAX_PROCESSES 4

/* Traces that grow, and the analyzer that follows them. */
struct live {
	GArray *events[MAX_PROCESSES];
	struct replay replays[MAX_PROCESSES];
	struct source *items[MAX_PROCESSES];
	size_t count;
	struct sources sources; /* those that have joined */
	struct analyzer *analyzer;
	struct analysis *snapshot;
};

static struct live *live_new(struct scenario *const scenarios[], size_t count)
{
	struct live *live = g_new0(struct live, 1);

	for (size_t i = 0; i < count; i++) {
		live->events[i] = scenario_events(scenarios[i]);
		live->replays[i] = replay_of(live->events[i], 0);
		live->items[i] = &live->replays[i].source;
		scenario_free(scenarios[i]);
	}
	live->count = count;
	live->sources = (struct sources){ .items = live->items, .count = count };
	live->analyzer = analyzer_new(
		&live->sources, &(struct analysis_options){ .following = true, .timelines = 3 });
	return live;
}

static void live_free(struct live *live)
{
	analyzer_free(live->analyzer);
	analysis_free(live->snapshot);
	for (size_t i = 0; i < live->count; i++)
		g_array_unref(live->events[i]);
	g_free(live);
}

static enum step catch_up(struct live *live)
{
	enum step step;

	while ((step = analyzer_step(live->analyzer)) == STEP_MORE)
		continue;
	return step;
}

/* Valid until the next. */
static const struct analysis *look(struct live *live)
{
	catch_up(live);
	analysis_free(live->snapshot);
	return live->snapshot = analyzer_snapshot(live->analyzer);
}

/* Writes a process's events as far as its last watermark up to `ns`. */
static void write_until(struct live *live, size_t process, int64_t ns)
{
	struct replay *replay = &live->replays[process];

	for (size_t i = replay->written; i < replay->events->len; i++) {
		const struct cudalat_event *event =
			&g_array_index(replay->events, struct cudalat_event, i);

		if (event->type != CUDALAT_EVENT_PROGRESS)
			continue;
		if (event->progress.at_ns > ns)
			return;
		replay->written = i + 1;
	}
}

/* The JSON report, and the explanation of every outlier. */
static char *describe(const struct analysis *analysis)
{
	struct report report = { .analysis = analysis, .top = SIZE_MAX, .symbols = symbols_new() };
	char *text;
	size_t size;
	FILE *file = open_memstream(&text, &size);

	json_report(file, &report);
	for (size_t i = 0; i < analysis->outlier_count; i++) {
		const struct outlier *outlier = analysis->outliers[i];

		fprintf(file, "%d %d\n", outlier->provisional, outlier->timeline != NULL);
		for (size_t j = 0; j < outlier->suspect_count; j++)
			fprintf(file, "%d %s\n", outlier->suspects[j].answer,
				outlier->suspects[j].evidence);
	}
	fclose(file);
	symbols_free(report.symbols);
	return text;
}

/* Long enough that every deadline passes, and history is trimmed, while it runs. */
static struct scenario *random_rank(uint32_t seed, size_t rank)
{
	struct scenario *s = random_scenario(seed + 1000 * rank, 0);

	s->process.process_id += (int32_t)rank;
	s->process.rank = (int32_t)rank;
	for (int i = 0; i < 3000; i++) {
		LAUNCH(s, .run = 1500 * US);
		SYNC(s, STREAM);
	}
	return s;
}

/* Writes pieces of any size. Processes join late, and one at a time pauses. */
static void write_at_random(struct live *live, GRand *random)
{
	int most = 1 << g_rand_int_range(random, 1, 13), paused = -1;

	live->sources.count = 0;
	for (enum step step = STEP_MORE; step != STEP_ENDED || live->sources.count < live->count;) {
		int process = g_rand_int_range(random, 0, (int)live->count);
		int piece = g_rand_int_range(random, 1, most);

		if (g_rand_int_range(random, 0, 2000) < piece)
			paused = g_rand_int_range(random, -1, (int)live->count);
		if (live->sources.count < live->count && g_rand_int_range(random, 0, 2000) < piece)
			live->sources.count++;
		if (process != paused)
			live->replays[process].written += piece;
		step = g_rand_boolean(random) ? catch_up(live) : analyzer_step(live->analyzer);
		if (g_rand_int_range(random, 0, 4000) < piece)
			analysis_free(analyzer_snapshot(live->analyzer));
	}
}

static void pieces_joins_and_pauses_change_no_finding(G_GNUC_UNUSED void **state)
{
	size_t across_processes = 0;

	for (uint32_t seed = 1; seed <= SEEDS; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		struct scenario *ranks[MAX_PROCESSES];
		size_t count = 1 + seed % MAX_PROCESSES;

		for (size_t i = 0; i < count; i++)
			ranks[i] = random_rank(seed, i);

		struct live *live = live_new(ranks, count);
		struct analysis *whole = analyze_events(
			live->events, count, &(struct analysis_options){ .timelines = 3 });

		write_at_random(live, random);

		char *expected = describe(whole), *found = describe(look(live));

		if (strcmp(expected, found) != 0)
			fail_msg("seed %u ends with other findings", seed);
		assert_true(whole->outlier_count > 0);
		for (size_t i = 0; i < whole->outlier_count; i++)
			across_processes += whole->outliers[i]->culprit_process != NULL;
		free(expected);
		free(found);
		analysis_free(whole);
		live_free(live);
	}
	assert_true(across_processes > SEEDS);
}

static void keep_busy(struct scenario *s, int64_t ns)
{
	for (int64_t until = s->now + ns; s->now < until;) {
		LAUNCH(s, .run = MS);
		SYNC(s, STREAM);
	}
}

/* A collection, whose span is written a second late, in a job that goes on for ten more. */
static struct scenario *with_a_lone_stall(struct acted *late)
{
	struct scenario *s = scenario_warm();

	keep_busy(s, SECOND);
	SPAN(s, PYTHON_GC, s->now, s->now + 20 * MS, .tid = MAIN_THREAD);
	s->now += 20 * MS;
	*late = LAUNCH(s);
	keep_busy(s, 10 * SECOND);
	return s;
}

/* It is there within two seconds, and is never shown without its evidence. */
static void expect_prompt_verdict(struct live *live, size_t process, struct acted late)
{
	const struct outlier *stall = NULL;

	for (int64_t ns = late.enter; !stall && ns <= late.enter + 2 * SECOND; ns += 50 * MS) {
		write_until(live, process, ns);
		stall = outlier_of(look(live), late, PHASE_GAP);
	}
	assert_int_equal(catch_up(live), STEP_WAITING);
	assert_int_equal(live->snapshot->outlier_count, 1);
	assert_true(stall && stall->cause == CAUSE_PYTHON_GC && stall->role == ROLE_STALL &&
		    stall->provisional);
	assert_near(live->snapshot->lost_ns, 20 * MS, 100 * US);
}

static void a_lone_stall_has_its_verdict_within_two_seconds(G_GNUC_UNUSED void **state)
{
	struct acted late;
	struct scenario *s = with_a_lone_stall(&late);
	struct live *live = live_new(&s, 1);

	expect_prompt_verdict(live, 0, late);
	write_until(live, 0, END_OF_TIME);
	assert_false(worst(look(live))->provisional);
	assert_int_equal(catch_up(live), STEP_ENDED);
	live_free(live);
}

static void silent_and_paused_processes_hold_back_nobody(G_GNUC_UNUSED void **state)
{
	struct acted late;
	struct scenario *all[] = { scenario_warm(), scenario_warm(), with_a_lone_stall(&late) };

	keep_busy(all[1], 10 * SECOND);

	struct live *live = live_new(all, 3);

	write_until(live, 1, late.enter - SECOND / 2);
	expect_prompt_verdict(live, 2, late);
	live_free(live);
}

/* A server's first pause looks like a stall, until more of them follow. */
static void a_role_is_revised_by_what_follows(G_GNUC_UNUSED void **state)
{
	struct scenario *s = scenario_warm();
	struct acted first = { 0 };
	int64_t paused_ns = 0;

	keep_busy(s, MS);
	for (int request = 0; request < 10; request++) {
		int64_t pause_ns = (512 * MS) >> request;

		s->now += pause_ns + MS;
		paused_ns += pause_ns + MS;

		struct acted launch = LAUNCH(s, .kernel = 2);

		first = request ? first : launch;
		SYNC(s, STREAM);
		keep_busy(s, request ? MS : 3 * SECOND);
	}

	struct live *live = live_new(&s, 1);

	write_until(live, 0, first.enter + 2 * SECOND);
	assert_int_equal(worst(look(live))->enter_ns, first.enter);
	assert_int_equal(worst(live->snapshot)->role, ROLE_STALL);
	write_until(live, 0, END_OF_TIME);
	assert_null(outlier_of(look(live), first, PHASE_GAP));
	assert_near(live->snapshot->waiting_ns, paused_ns, MS);
	live_free(live);
}

#define FIRST_FRESH_ID 100

/* Defines a kernel with a stack of its own, and launches it. */
static struct acted launch_fresh(struct scenario *s, GStringChunk *texts, uint32_t id,
				 int64_t delay)
{
	g_autofree char *name = g_strdup_printf("fresh%u", id);

	EVENT(s, s->now - 20 * MS, PYTHON_FRAME, python_frame, .stack = id, .line = id,
	      .function = "f", .file = "f.py");
	EVENT(s, s->now - 20 * MS, KERNEL, kernel, .id = id, .stack = id,
	      .name = g_string_chunk_insert(texts, name));

	struct acted acted = START(s, GRAPH_LAUNCH, .kernel = id, .delay = delay);

	SYNC(s, STREAM);
	return acted;
}

static void expect_fresh(const struct analysis *analysis, struct acted acted, uint32_t id)
{
	g_autofree char *name = g_strdup_printf("fresh%u", id);
	const struct outlier *outlier = outlier_of(analysis, acted, PHASE_DELAY);

	assert_non_null(outlier);
	assert_string_equal(outlier->name, name);
	assert_int_equal(outlier->stack->python[0].line, id);
}

/* More kernels and stacks than their tables hold. The first stall's verdict is still open. */
static void idle_names_and_stacks_give_way_to_new_ones(G_GNUC_UNUSED void **state)
{
	const uint32_t last_id = FIRST_FRESH_ID + 300000;
	GStringChunk *texts = g_string_chunk_new(4096);
	struct scenario *s = scenario_warm();

	keep_busy(s, 100 * MS);

	struct acted first = launch_fresh(s, texts, FIRST_FRESH_ID, 5 * MS);

	for (uint32_t id = FIRST_FRESH_ID + 1; id < last_id; id++)
		launch_fresh(s, texts, id, 0);

	struct acted last = launch_fresh(s, texts, last_id, 5 * MS);

	/* It has been forgotten, and the report says so. */
	LAUNCH(s, .kernel = 2);

	const struct analysis *analysis = analyze_one(s);

	assert_int_equal(analysis->totals.invalid, 0);
	expect_fresh(analysis, first, FIRST_FRESH_ID);
	expect_fresh(analysis, last, last_id);
	assert_int_equal(analysis->processes[0]->omission_count, 1);
	assert_string_equal(analysis->processes[0]->omissions[0].what, "kernel names");
	g_string_chunk_free(texts);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pieces_joins_and_pauses_change_no_finding),
		cmocka_unit_test(a_lone_stall_has_its_verdict_within_two_seconds),
		cmocka_unit_test(silent_and_paused_processes_hold_back_nobody),
		cmocka_unit_test(a_role_is_revised_by_what_follows),
		cmocka_unit_test(idle_names_and_stacks_give_way_to_new_ones),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
