#include "scenario.h"

#include <stdlib.h>

#define WATERMARK_EVERY 64

struct timed_event {
	int64_t when;
	struct cudalat_event event;
};

static const char *const api_names[CUDALAT_CLASS_COUNT] = {
	[CUDALAT_CLASS_LAUNCH] = "cuLaunchKernel",
	[CUDALAT_CLASS_GRAPH_LAUNCH] = "cuGraphLaunch",
	[CUDALAT_CLASS_COPY] = "cuMemcpyAsync",
	[CUDALAT_CLASS_STREAM_SYNC] = "cuStreamSynchronize",
	[CUDALAT_CLASS_CONTEXT_SYNC] = "cuCtxSynchronize",
	[CUDALAT_CLASS_FREE] = "cuMemFree",
	[CUDALAT_CLASS_PIN] = "cuMemHostAlloc",
	[CUDALAT_CLASS_MODULE_LOAD] = "cuModuleLoadData",
};

static const char *const kernel_names[] = {
	"",
	"k1",
	"k2",
	"k3",
	"k4",
	"k5",
	"k6",
	"_Z4tailPfi",
	"fat",
	"ncclDevKernel_AllReduce_Sum_f32_RING_LL",
	"ncclDevKernel_SendRecv",
};

#define APPEND(array, NAME, name, ...)                                              \
	g_array_append_vals(array,                                                  \
			    &((struct cudalat_event){ .type = CUDALAT_EVENT_##NAME, \
						      .name = { __VA_ARGS__ } }),   \
			    1)

static GArray *new_events(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct cudalat_event));
}

struct scenario *scenario_new(void)
{
	static const uint8_t kinds[STREAMS] = {
		[STREAM_A... STREAM_C] = CUDALAT_STREAM_NON_BLOCKING,
		[LEGACY] = CUDALAT_STREAM_LEGACY,
		[BLOCKING] = CUDALAT_STREAM_BLOCKING,
	};
	struct scenario *scenario = g_new0(struct scenario, 1);
	GArray *events = scenario->definitions = new_events();

	scenario->calls = new_events();
	scenario->operations = new_events();
	scenario->evidence = g_array_new(FALSE, FALSE, sizeof(struct timed_event));
	scenario->now = 100 * SECOND;
	scenario->wall_offset_ns = 1700000000 * SECOND;
	scenario->process = (struct cudalat_process){
		.process_id = MAIN_THREAD,
		.rank = -1,
		.born_ns = 99 * SECOND,
		.mode = "full",
		.program = "app",
		.host = "host",
		.boot_id = "boot",
	};
	APPEND(events, DEVICE, device, .multiprocessors = 132, .uuid = "GPU-0", .name = "GPU");
	APPEND(events, CONTEXT, context, .id = 1);
	APPEND(events, THREAD, thread, .tid = MAIN_THREAD, .affinity = "0-3");
	for (uint32_t id = 1; id < STREAMS; id++)
		APPEND(events, STREAM, stream, .id = id, .context = 1, .kind = kinds[id]);
	for (int id = 1; id < CUDALAT_CLASS_COUNT; id++)
		APPEND(events, API, api, .id = id, .call_class = id,
		       .name = api_names[id] ? api_names[id] : "cuOther");
	for (uint32_t id = 1; id <= SEND_RECV; id++)
		APPEND(events, KERNEL, kernel, .id = id, .name = kernel_names[id],
		       .parameter_bytes = id == FAT_KERNEL ? 32000 : 16);
	return scenario;
}

void scenario_free(struct scenario *scenario)
{
	g_array_unref(scenario->definitions);
	g_array_unref(scenario->calls);
	g_array_unref(scenario->operations);
	g_array_unref(scenario->evidence);
	g_free(scenario);
}

struct acted scenario_call(struct scenario *scenario, struct act act)
{
	struct acted acted = { .enter = act.at ? act.at : scenario->now + US };

	acted.exit = acted.enter + (act.call ? act.call : USUAL_CALL_NS);
	if (act.flags & CUDALAT_CALL_EXPECTS_OPERATION || act.api == CUDALAT_CLASS_HOST_FUNCTION)
		acted.correlation = ++scenario->correlation;
	if (!act.tid)
		scenario->now = acted.exit;
	APPEND(scenario->calls, CALL, call, acted.enter, acted.exit, acted.correlation, act.value,
	       act.tid ? act.tid : MAIN_THREAD, act.stream, act.kernel, act.api, act.result,
	       act.flags);
	return acted;
}

struct acted scenario_launch(struct scenario *scenario, struct act act)
{
	if (!act.stream)
		act.stream = STREAM_A;
	if (act.api == CUDALAT_CLASS_LAUNCH) {
		if (act.run && !act.size)
			act.size = 2 + g_bit_storage(act.run / MS) / 2;
		act.kernel = act.kernel ? act.kernel : 1;
		act.flags |= scenario->launched[act.kernel] ? 0 : CUDALAT_CALL_FIRST_LAUNCH;
		scenario->launched[act.kernel] = true;
	}
	if (!scenario->calls_only)
		act.flags |= CUDALAT_CALL_EXPECTS_OPERATION;

	struct acted acted = scenario_call(scenario, act);
	int64_t *stream_end = &scenario->stream_end[act.stream];
	int64_t ready = MAX(MAX(acted.exit, act.after), *stream_end);

	acted.start = act.start ? act.start : ready + (act.delay ? act.delay : USUAL_DELAY_NS);
	acted.end = acted.start + (act.run ? act.run : 10 * US);
	*stream_end = MAX(*stream_end, acted.end);
	if (!act.no_record && !scenario->calls_only)
		APPEND(scenario->operations, OPERATION, operation, acted.start, acted.end,
		       acted.start - acted.exit, acted.correlation, act.size ? act.size : 1,
		       act.kernel, act.stream + 10, act.kernel ? GPU_CAPACITY : 0,
		       act.channel ? act.channel : act.stream, 0, act.kind,
		       act.work_flags | CUDALAT_OPERATION_PAIRED, .source_memory = act.memory);
	return acted;
}

struct acted scenario_sync(struct scenario *scenario, struct act act)
{
	bool all = act.api == CUDALAT_CLASS_CONTEXT_SYNC;
	int64_t enter = act.at ? act.at : scenario->now + US, end = MAX(enter, act.after);

	if (!act.stream && act.api != CUDALAT_CLASS_EVENT_SYNC)
		act.stream = all ? LEGACY : STREAM_A;
	for (uint32_t stream = 1; stream < STREAMS; stream++)
		if (all || stream == act.stream)
			end = MAX(end, scenario->stream_end[stream]);
	act.call = end + (act.delay ? act.delay : USUAL_DELAY_NS) - enter;
	return scenario_call(scenario, act);
}

void scenario_loop(struct scenario *scenario, int rounds)
{
	for (int i = 0; i < rounds; i++) {
		LAUNCH(scenario, .kernel = 1);
		LAUNCH(scenario, .kernel = 2, .stream = STREAM_B);
		LAUNCH(scenario, .kernel = 3);
		SYNC(scenario, CONTEXT);
	}
}

struct scenario *scenario_warm(void)
{
	struct scenario *scenario = scenario_new();

	scenario_loop(scenario, 50);
	return scenario;
}

void scenario_add(struct scenario *scenario, int64_t when, const struct cudalat_event *event)
{
	g_array_append_vals(scenario->evidence, &((struct timed_event){ when, *event }), 1);
}

static int compare_exits(const void *a, const void *b)
{
	return COMPARE(((const struct cudalat_event *)a)->call.exit_ns,
		       ((const struct cudalat_event *)b)->call.exit_ns);
}

static int compare_correlations(const void *a, const void *b)
{
	return COMPARE(((const struct cudalat_event *)a)->operation.correlation,
		       ((const struct cudalat_event *)b)->operation.correlation);
}

static int compare_times(const void *a, const void *b)
{
	return COMPARE(((const struct timed_event *)a)->when,
		       ((const struct timed_event *)b)->when);
}

static void shuffle_from(GArray *events, size_t first, GRand *random)
{
	struct cudalat_event *all = (struct cudalat_event *)events->data;

	for (size_t i = first + 1; random && i < events->len; i++) {
		size_t other = g_rand_int_range(random, (int)first, (int)i + 1);
		struct cudalat_event event = all[i];

		all[i] = all[other];
		all[other] = event;
	}
}

static void append_operations(GArray *events, const GArray *operations, uint64_t correlation)
{
	const struct cudalat_event *all = (struct cudalat_event *)operations->data, *found;
	const struct cudalat_event key = { .operation.correlation = correlation };

	if (!operations->len)
		return;
	found = bsearch(&key, all, operations->len, sizeof(key), compare_correlations);
	if (found)
		g_array_append_vals(events, found, 1);
}

static void append_head(GArray *events, const struct scenario *scenario)
{
	g_array_append_vals(
		events,
		&((struct cudalat_event){ CUDALAT_EVENT_PROCESS, .process = scenario->process }),
		1);
	APPEND(events, CLOCK, clock, .at_ns = SECOND, .wall_ns = SECOND + scenario->wall_offset_ns);
	for (int sense = 0; sense < CUDALAT_CAPABILITY_COUNT; sense++) {
		bool blind = scenario->blind[sense] ||
			     (scenario->calls_only && sense == CUDALAT_CAPABILITY_DEVICE_TIMES);

		APPEND(events, SIGHT, sight, .sense = sense, .seen = !blind,
		       .reason = blind ? "switched off" : "");
	}
	g_array_append_vals(events, scenario->definitions->data, scenario->definitions->len);
}

GArray *scenario_events(struct scenario *scenario)
{
	GArray *events = new_events(), *calls = scenario->calls, *evidence = scenario->evidence;
	GRand *random = scenario->shuffle ? g_rand_new_with_seed(scenario->shuffle) : NULL;
	size_t told = 0;

	g_array_sort(calls, compare_exits);
	g_array_sort(evidence, compare_times);
	append_head(events, scenario);
	for (size_t first = 0; first == 0 || first < calls->len; first += WATERMARK_EVERY) {
		const struct cudalat_event *batch = (struct cudalat_event *)calls->data;
		size_t after = MIN(first + WATERMARK_EVERY, calls->len), from = events->len;
		bool last = after == calls->len;
		int64_t at = last ? scenario->now + 1 : batch[after].call.exit_ns;

		for (size_t i = first; i < after; i++)
			g_array_append_val(events, batch[i]);
		shuffle_from(events, from, random);
		from = events->len;
		for (size_t i = first; i < after; i++)
			append_operations(events, scenario->operations, batch[i].call.correlation);
		shuffle_from(events, from, random);
		for (; told < evidence->len; told++) {
			const struct timed_event *next =
				&g_array_index(evidence, struct timed_event, told);

			if (!last && next->when > at)
				break;
			g_array_append_val(events, next->event);
		}
		APPEND(events, PROGRESS, progress, at, at, .last = last && !scenario->cut);
	}
	if (random)
		g_rand_free(random);
	return events;
}

static const struct cudalat_event *replay_next(struct source *source)
{
	struct replay *replay = (struct replay *)source;

	source->has_ended = replay->next == replay->events->len;
	if (source->has_ended || replay->next >= replay->written)
		return NULL;
	source->done = (double)replay->next / replay->events->len;
	return &g_array_index(replay->events, struct cudalat_event, replay->next++);
}

static void replay_rewind(struct source *source)
{
	((struct replay *)source)->next = 0;
	source->has_ended = false;
}

struct replay replay_of(const GArray *events, size_t written)
{
	return (struct replay){
		{ .next = replay_next, .path = "scenario", .rewind = replay_rewind },
		events,
		0,
		written
	};
}

struct analysis *analyze_events(GArray *const events[], size_t count,
				const struct analysis_options *options)
{
	struct replay *replays = g_new(struct replay, count);
	struct sources sources = { .items = g_new(struct source *, count), .count = count };

	for (size_t i = 0; i < count; i++) {
		replays[i] = replay_of(events[i], events[i]->len);
		sources.items[i] = &replays[i].source;
	}

	struct analysis *analysis =
		analyze(&sources, options ? options : &(struct analysis_options){ 0 });

	g_free(sources.items);
	g_free(replays);
	return analysis;
}

const struct analysis *analyze_all(struct scenario *const scenarios[], size_t count,
				   const struct analysis_options *options)
{
	static struct analysis *last;
	GPtrArray *events = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);

	for (size_t i = 0; i < count; i++) {
		g_ptr_array_add(events, scenario_events(scenarios[i]));
		scenario_free(scenarios[i]);
	}
	analysis_free(last);
	last = analyze_events((GArray **)events->pdata, count, options);
	g_ptr_array_unref(events);
	return last;
}

const struct analysis *analyze_one(struct scenario *scenario)
{
	return analyze_all(&scenario, 1, NULL);
}

const struct outlier *worst(const struct analysis *analysis)
{
	assert_true(analysis->outlier_count > 0);
	return analysis->outliers[0];
}

const struct outlier *outlier_of(const struct analysis *analysis, struct acted acted,
				 enum phase phase)
{
	for (size_t i = 0; i < analysis->outlier_count; i++)
		if (analysis->outliers[i]->enter_ns == acted.enter &&
		    analysis->outliers[i]->phase == phase)
			return analysis->outliers[i];
	return NULL;
}
