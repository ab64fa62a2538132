/*
 * The Trace Event Format, which Perfetto opens: a track for each thread and stream, an arrow from
 * each call to its work, and the outliers above them.
 */
#include <inttypes.h>

#include "export.h"
#include "json_writer.h"
#include "words.h"

/* Slices of one track must not overlap, as a graph's nodes do, so a stream has several lanes. */
#define MAX_LANES 32
/* Above every real thread id. */
#define FIRST_LANE_ID (1 << 23)
#define DAY_NS (86400 * INT64_C(1000000000))

struct stream {
	uint64_t key;
	struct lane {
		int64_t id; /* 0 until it is used */
		int64_t end_ns;
	} lanes[MAX_LANES];
};

struct perfetto {
	FILE *file;
	yajl_gen json;
	GHashTable *streams;
	int64_t lanes;
	int64_t origin_ns; /* UNKNOWN_NS until the first time is written */
	uint64_t arrows;
};

static void write_microseconds(yajl_gen json, const char *key, int64_t ns)
{
	uint64_t size = ns < 0 ? -(uint64_t)ns : (uint64_t)ns;
	char digits[32];

	snprintf(digits, sizeof(digits), "%s%" PRIu64 ".%03u", ns < 0 ? "-" : "", size / 1000,
		 (unsigned int)(size % 1000));
	json_number(json, key, digits);
}

/* Containers and hosts repeat pids, so a process goes by its place in the analysis. */
static yajl_gen open_event(struct perfetto *perfetto, const char *type, const char *name,
			   const struct process *process, int64_t track)
{
	if (!perfetto->json) {
		perfetto->json = json_begin(perfetto->file, false);
		json_text(perfetto->json, "displayTimeUnit", "ns");
		json_array(perfetto->json, "traceEvents");
	}
	json_object(perfetto->json, NULL);
	json_text(perfetto->json, "ph", type);
	json_text(perfetto->json, "name", name && *name ? name : "unknown");
	json_count(perfetto->json, "pid", process->index + 1);
	json_ns(perfetto->json, "tid", track);
	return perfetto->json;
}

/* Viewers read times as doubles, which cannot hold nanoseconds since 1970: whole days are cut. */
static void write_time(struct perfetto *perfetto, const char *category,
		       const struct process *process, int64_t ns)
{
	uint64_t job_ns = (uint64_t)ns + (uint64_t)process->job_offset_ns;

	if (perfetto->origin_ns == UNKNOWN_NS)
		perfetto->origin_ns = MAX((int64_t)job_ns / DAY_NS - 1, 0) * DAY_NS;
	json_text(perfetto->json, "cat", category);
	write_microseconds(perfetto->json, "ts", (int64_t)(job_ns - (uint64_t)perfetto->origin_ns));
}

static void close_with_arguments(yajl_gen json)
{
	json_end_object(json);
	json_end_object(json);
}

static void write_name(struct perfetto *perfetto, const char *of, const struct process *process,
		       int64_t track, char *name)
{
	yajl_gen json = open_event(perfetto, "M", of, process, track);

	json_object(json, "args");
	json_text(json, "name", name);
	close_with_arguments(json);
	g_free(name);
}

static int64_t track_of(struct perfetto *perfetto, const struct operation_row *row)
{
	uint64_t key = (uint64_t)row->process->index << 40 | (uint64_t)(uint8_t)row->device << 32 |
		       row->stream;
	struct stream *stream = g_hash_table_lookup(perfetto->streams, &key);
	struct lane *lane;

	if (!stream) {
		stream = g_new0(struct stream, 1);
		stream->key = key;
		g_hash_table_add(perfetto->streams, stream);
	}
	lane = stream->lanes;
	while (lane->id && lane->end_ns > row->start_ns && lane < &stream->lanes[MAX_LANES - 1])
		lane++;
	if (!lane->id) {
		lane->id = FIRST_LANE_ID + perfetto->lanes++;
		write_name(perfetto, "thread_name", row->process, lane->id,
			   row->device < 0
				   ? g_strdup_printf("host functions, stream %u", row->stream)
				   : g_strdup_printf("GPU %d stream %u", row->device, row->stream));
	}
	lane->end_ns = row->end_ns;
	return lane->id;
}

/*
 * Imports with whole microseconds have empty slices. Perfetto would nest one in the slice that
 * begins with it, and give it that slice's arrow, so it is drawn a nanosecond early.
 */
static int64_t slice_start(int64_t start_ns, int64_t end_ns)
{
	return start_ns - (start_ns == end_ns);
}

/* Inside the slice, and so in no other that ends where it begins. */
static int64_t arrow_point(int64_t start_ns, int64_t end_ns)
{
	return slice_start(start_ns, end_ns) + (start_ns < end_ns);
}

static void write_call(const struct call_row *row, void *context)
{
	yajl_gen json = open_event(context, "X", row->api, row->process, row->tid);

	write_time(context, "call", row->process, slice_start(row->enter_ns, row->exit_ns));
	write_microseconds(json, "dur", row->exit_ns - row->enter_ns);
	json_object(json, "args");
	if (row->correlation)
		json_count(json, "correlation", row->correlation);
	if (row->result)
		json_count(json, "result", row->result);
	close_with_arguments(json);
}

static void write_arrow_end(struct perfetto *perfetto, const char *type,
			    const struct process *process, int64_t track, int64_t ns)
{
	yajl_gen json = open_event(perfetto, type, "launch", process, track);

	write_time(perfetto, "launch", process, ns);
	json_count(json, "id", perfetto->arrows);
	json_text(json, "bp", "e");
	json_end_object(json);
}

static void write_operation(const struct operation_row *row, void *context)
{
	struct perfetto *perfetto = context;
	int64_t track;
	yajl_gen json;

	if (row->start_ns == UNKNOWN_NS || row->end_ns == UNKNOWN_NS)
		return;
	track = track_of(perfetto, row);
	json = open_event(perfetto, "X", row->name, row->process, track);
	write_time(perfetto, "operation", row->process, slice_start(row->start_ns, row->end_ns));
	write_microseconds(json, "dur", row->end_ns - row->start_ns);
	json_object(json, "args");
	json_count(json, "correlation", row->correlation);
	json_ns(json, "queue_ns", row->queue_ns);
	json_ns(json, "wait_ns", row->wait_ns);
	json_ns(json, "delay_ns", row->delay_ns);
	if (row->is_estimated)
		json_bool(json, "estimated", true);
	close_with_arguments(json);
	if (!row->call)
		return;
	perfetto->arrows++;
	write_arrow_end(perfetto, "s", row->process, row->call->tid,
			arrow_point(row->call->enter_ns, row->call->exit_ns));
	write_arrow_end(perfetto, "f", row->process, track,
			arrow_point(row->start_ns, row->end_ns));
}

/* A plain "id" would put the outliers of all processes on one track, apart from their own. */
static void write_local_id(yajl_gen json, uint32_t id)
{
	json_object(json, "id2");
	json_count(json, "local", id);
	json_end_object(json);
}

/* As a pair of async events, since outliers may overlap. */
static void write_outlier(struct perfetto *perfetto, const struct outlier *outlier)
{
	g_autofree char *name =
		g_strdup_printf("%s: %s", role_name(outlier->role), cause_name(outlier->cause));
	yajl_gen json = open_event(perfetto, "b", name, outlier->process, outlier->tid);

	write_time(perfetto, "outlier", outlier->process, outlier->start_ns);
	write_local_id(json, outlier->id);
	json_object(json, "args");
	json_count(json, "outlier", outlier->id);
	json_text(json, "phase", phase_name(outlier->phase));
	json_ns(json, "lost_ns", outlier->lost_ns);
	json_ns(json, "excess_ns", outlier->excess_ns);
	json_count(json, "correlation", outlier->correlation);
	json_text(json, "culprit", outlier->culprit);
	json_text(json, "evidence", outlier->evidence);
	json_text(json, "advice", outlier->advice);
	close_with_arguments(json);

	open_event(perfetto, "e", name, outlier->process, outlier->tid);
	write_time(perfetto, "outlier", outlier->process, outlier->end_ns);
	write_local_id(json, outlier->id);
	json_end_object(json);
}

static void begin(FILE *file, struct analysis_options *options)
{
	struct perfetto *perfetto = g_new0(struct perfetto, 1);

	perfetto->file = file;
	perfetto->origin_ns = UNKNOWN_NS;
	perfetto->streams = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
	options->on_call = write_call;
	options->on_operation = write_operation;
	options->context = perfetto;
}

static void finish(void *context, const struct analysis *analysis)
{
	struct perfetto *perfetto = context;

	for (size_t i = 0; analysis && i < analysis->process_count; i++)
		write_name(perfetto, "process_name", analysis->processes[i], 0,
			   process_description(analysis->processes[i]));
	for (size_t i = 0; analysis && i < analysis->outlier_count; i++)
		write_outlier(perfetto, analysis->outliers[i]);
	if (perfetto->json) {
		json_end_array(perfetto->json);
		json_object(perfetto->json, "otherData");
		json_ns(perfetto->json, "origin_ns", perfetto->origin_ns);
		json_end_object(perfetto->json);
		json_finish(perfetto->json);
		fputc('\n', perfetto->file);
	}
	g_hash_table_unref(perfetto->streams);
	g_free(perfetto);
}

const struct exporter perfetto_exporter = { begin, finish };
