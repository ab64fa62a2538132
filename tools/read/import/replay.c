/* A linked import as a source of events. */
#include "libcudalat/common/notes.h"
#include "places.h"

#define CALLS_PER_WATERMARK 1024
/* Sooner where places are dense, so that the analysis uses them before it has to drop any. */
#define MAX_EVENTS_PER_WATERMARK 8192

struct replay {
	struct source source;
	struct import *import;
	GArray *queue; /* of events */
	struct places *places;
	GHashTable *last_calls; /* by thread */
	bool *launched;		/* by kernel */
	unsigned taken, since_watermark;
	unsigned call, orphan, mark, span; /* the next of each */
	bool finished;
};

#define PEEK(array, type, index) \
	((index) < (array)->len ? &g_array_index(array, type, index) : NULL)

static void queue_sights(struct replay *replay)
{
	static const char *const reasons[CUDALAT_CAPABILITY_COUNT] = {
		[CUDALAT_CAPABILITY_DEVICE_TIMES] = "this trace holds no GPU operations",
		[CUDALAT_CAPABILITY_ORDERING] = "this trace holds no event or synchronize calls",
		[CUDALAT_CAPABILITY_MARKS] = "this trace holds no ranges or steps",
		[CUDALAT_CAPABILITY_STACKS] =
			"this trace holds no operators, Python frames, ranges or OS calls",
	};
	const struct import *import = replay->import;
	bool seen[CUDALAT_CAPABILITY_COUNT] = {
		[CUDALAT_CAPABILITY_DEVICE_TIMES] = import->operations->len > 0,
		[CUDALAT_CAPABILITY_ORDERING] = import->ordering,
		[CUDALAT_CAPABILITY_MARKS] = import->marks->len > 0,
		[CUDALAT_CAPABILITY_STACKS] = import->slices->len > 0,
		[CUDALAT_CAPABILITY_THREAD_TIMES] = import->switches->len > 0,
	};

	/* The file does not say which records were enabled, so go by those that it has. */
	for (unsigned i = 0; i < import->spans->len; i++) {
		uint8_t kind = g_array_index(import->spans, struct cudalat_span, i).kind;

		seen[kind == CUDALAT_SPAN_CUPTI ? CUDALAT_CAPABILITY_TRACER
						: CUDALAT_CAPABILITY_DRIVER_OVERHEAD] = true;
	}
	for (int sense = 0; sense < CUDALAT_CAPABILITY_COUNT; sense++) {
		const char *reason =
			reasons[sense] ?: "not in this profiler's trace; record with `cudalat run`";

		QUEUE(replay, SIGHT, sight,
		      { import->first_ns, sense, seen[sense], seen[sense] ? "" : reason });
	}
}

static void queue_definitions(struct replay *replay)
{
	struct import *import = replay->import;
	struct cudalat_process process =
		unknown_process(import->host, import->pid, import->first_ns).process;
	bool defined[CUDALAT_NO_DEVICE + 1] = { 0 };

	process.rank = import->rank;
	process.mode = import->mode;
	process.program = import->program;
	process.boot_id = import->boot_id;
	QUEUE(replay, PROCESS, process, process);
	QUEUE(replay, CLOCK, clock,
	      { import->first_ns, import->first_ns + import->wall_offset_ns });
	queue_sights(replay);
	for (unsigned i = 0; i < import->streams->len; i++) {
		struct cudalat_stream stream =
			g_array_index(import->streams, struct cudalat_stream, i);
		uint8_t ordinal = stream.context - 1;
		const struct import_device *device = import_device(import, ordinal);

		if (!defined[ordinal]) {
			QUEUE(replay, DEVICE, device,
			      { .id = ordinal,
				.multiprocessors = device->limits.multiprocessors,
				.numa_node = -1,
				.uuid = device->uuid ?: "",
				.name = device->name ?: "" });
			QUEUE(replay, CONTEXT, context,
			      { stream.context, ordinal, CUDALAT_SCHEDULING_UNKNOWN });
		}
		defined[ordinal] = true;
		QUEUE(replay, STREAM, stream, stream);
	}
	for (unsigned i = 0; i < import->apis->len; i++)
		QUEUE(replay, API, api, g_array_index(import->apis, struct cudalat_api, i));
	for (unsigned i = 0; i < import->kernels->len; i++)
		QUEUE(replay, KERNEL, kernel,
		      g_array_index(import->kernels, struct cudalat_kernel, i));
}

static void queue_losses(struct replay *replay)
{
	const struct import *import = replay->import;

	if (import->shortest_slice_ns > IMPORT_SHORTEST_SLICE_NS || import->lacks_frames)
		QUEUE(replay, SETTING, setting,
		      { NOTE_INCOMPLETE "places",
			import->lacks_frames ? "the trace has too many names of operators, frames "
					       "and ranges, so later ones were left out"
					     : "the trace has over a million operators, frames and "
					       "ranges, so the shortest were left out" });
	if (import->damage)
		QUEUE(replay, LOSS, loss,
		      { import->damage_ns, import->last_ns, 0, CUDALAT_LOSS_DAMAGE,
			import->damage });
	if (import->unreadable)
		QUEUE(replay, LOSS, loss,
		      { import->first_ns, import->last_ns, import->unreadable, CUDALAT_LOSS_CALLS,
			"records without a usable time were left out" });
}

static void queue_collective(struct replay *replay, const struct import_operation *operation,
			     const struct import_call *call)
{
	struct cudalat_collective collective;

	if (!operation->collective)
		return;
	collective = g_array_index(replay->import->collectives, struct cudalat_collective,
				   operation->collective - 1);
	collective.at_ns = call ? call->enter_ns : operation->start_ns;
	collective.tid = call ? call->tid : 0;
	QUEUE(replay, COLLECTIVE, collective, collective);
}

static void queue_operation(struct replay *replay, const struct import_operation *operation,
			    const struct import_call *call)
{
	bool timed = call && !(operation->flags & CUDALAT_OPERATION_BAD_TIME);

	QUEUE(replay, OPERATION, operation,
	      { .start_ns = operation->start_ns,
		.end_ns = operation->end_ns,
		.queue_ns = timed ? operation->start_ns - call->exit_ns : 0,
		.correlation = operation->correlation,
		.size = operation->size,
		.kernel = operation->kernel,
		.device_stream = operation->device_stream,
		.capacity = occupancy(&import_device(replay->import, operation->device)->limits,
				      operation->threads, operation->registers,
				      operation->shared_bytes),
		.channel = CUDALAT_NO_CHANNEL,
		.device = operation->device,
		.kind = operation->kind,
		.flags = operation->flags,
		.source_memory = operation->source_memory,
		.target_memory = operation->target_memory });
}

static void queue_thread_time(struct replay *replay, int32_t tid, int64_t start_ns, int64_t end_ns)
{
	struct cudalat_thread_time time = { start_ns, end_ns, .tid = tid };

	if (end_ns - start_ns >= IMPORT_SLOW_NS && import_thread_time(replay->import, &time))
		QUEUE(replay, THREAD_TIME, thread_time, time);
}

/* As the library does: for a slow call, for one after a pause, and for a kernel's first launch. */
static void queue_evidence(struct replay *replay, const struct import_call *call, uint32_t kernel)
{
	void *thread = GINT_TO_POINTER(call->tid);
	const struct import_call *last = g_hash_table_lookup(replay->last_calls, thread);
	int64_t paused_ns = last ? last->exit_ns : call->enter_ns;
	bool slow = call->exit_ns - paused_ns >= IMPORT_SLOW_NS;
	bool first = kernel && !replay->launched[kernel];
	uint32_t stack = slow || first ? places_stack_of(replay->places, call) : 0;

	g_hash_table_insert(replay->last_calls, thread, (void *)call);
	replay->launched[kernel] = true;
	if (stack && first)
		QUEUE(replay, KERNEL, kernel,
		      { kernel, stack,
			.name = g_array_index(replay->import->kernels, struct cudalat_kernel,
					      kernel - 1)
					.name });
	if (stack && slow)
		QUEUE(replay, SITE, site, { call->enter_ns, call->tid, stack });
	queue_thread_time(replay, call->tid, paused_ns, call->enter_ns);
	queue_thread_time(replay, call->tid, call->enter_ns, call->exit_ns);
}

static void queue_call(struct replay *replay, const struct import_call *from)
{
	const GArray *operations = replay->import->operations;
	const struct import_operation *work = NULL;
	struct cudalat_call call = { .enter_ns = from->enter_ns,
				     .exit_ns = from->exit_ns,
				     .correlation = from->correlation,
				     .value = from->value,
				     .tid = from->tid,
				     .stream = from->stream,
				     .api = from->api,
				     .result = from->result,
				     .flags = from->flags };

	if (from->flags & CUDALAT_CALL_EXPECTS_OPERATION)
		work = PEEK(operations, struct import_operation, from->value - 1);
	if (work) {
		bool whole = !(work->flags & CUDALAT_OPERATION_GRAPH_NODE);

		call.kernel = whole ? work->kernel : 0;
		call.value = whole && work->kind != CUDALAT_OPERATION_KERNEL ? work->size : 0;
		if (whole && (work->source_memory == CUDALAT_MEMORY_PAGEABLE ||
			      work->target_memory == CUDALAT_MEMORY_PAGEABLE))
			call.flags |= CUDALAT_CALL_PAGEABLE;
		queue_collective(replay, work, from);
	}
	queue_evidence(replay, from, call.kernel);
	QUEUE(replay, CALL, call, call);
	for (unsigned next = from->value; work && work->correlation == from->correlation; next++) {
		queue_operation(replay, work, from);
		work = PEEK(operations, struct import_operation, next);
	}
}

/* Queues one record that belongs before this time, if there is one. */
static bool queue_one_before(struct replay *replay, int64_t ns)
{
	const struct import *import = replay->import;
	const struct import_orphan *orphan =
		PEEK(import->orphans, struct import_orphan, replay->orphan);
	const struct import_mark *mark = PEEK(import->marks, struct import_mark, replay->mark);
	const struct cudalat_span *span = PEEK(import->spans, struct cudalat_span, replay->span);

	if (orphan && orphan->due_ns <= ns) {
		const struct import_operation *operation = &g_array_index(
			import->operations, struct import_operation, orphan->operation);

		queue_collective(replay, operation, NULL);
		queue_operation(replay, operation, NULL);
		replay->orphan++;
	} else if (mark && mark->at_ns <= ns) {
		QUEUE(replay, MARK, mark,
		      { mark->at_ns, mark->id, mark->tid, mark->kind, mark->text });
		replay->mark++;
	} else if (span && span->start_ns <= ns) {
		QUEUE(replay, SPAN, span, *span);
		replay->span++;
	}
	return replay->queue->len || places_queue_next(replay->places, ns);
}

static void refill(struct replay *replay)
{
	const struct import *import = replay->import;
	const struct import_call *call = PEEK(import->calls, struct import_call, replay->call);

	replay->since_watermark += replay->queue->len;
	g_array_set_size(replay->queue, 0);
	replay->taken = 0;
	if (queue_one_before(replay, call ? call->exit_ns : INT64_MAX))
		return;
	if (!call) {
		QUEUE(replay, PROGRESS, progress,
		      { import->last_ns, import->last_ns, 0, !import->damage });
		replay->finished = true;
		replay->source.done = 1;
		return;
	}
	queue_call(replay, call);
	if (++replay->call % CALLS_PER_WATERMARK == 0 ||
	    replay->since_watermark > MAX_EVENTS_PER_WATERMARK) {
		replay->since_watermark = 0;
		QUEUE(replay, PROGRESS, progress, { call->exit_ns, call->exit_ns, 0, false });
		replay->source.done = (double)replay->call / import->calls->len;
	}
}

static const struct cudalat_event *next(struct source *source)
{
	struct replay *replay = (struct replay *)source;

	if (replay->taken == replay->queue->len) {
		source->has_ended = replay->finished;
		if (source->has_ended)
			return NULL;
		refill(replay);
	}
	return &g_array_index(replay->queue, struct cudalat_event, replay->taken++);
}

static void rewind_replay(struct source *source)
{
	struct replay *replay = (struct replay *)source;

	source->done = 0;
	source->has_ended = replay->finished = false;
	replay->taken = replay->since_watermark = 0;
	replay->call = replay->orphan = replay->mark = replay->span = 0;
	g_array_set_size(replay->queue, 0);
	g_hash_table_remove_all(replay->last_calls);
	memset(replay->launched, 0, (replay->import->kernels->len + 1) * sizeof(bool));
	places_rewind(replay->places);
	queue_definitions(replay);
	queue_losses(replay);
}

static void close_replay(struct source *source)
{
	struct replay *replay = (struct replay *)source;

	places_free(replay->places);
	g_hash_table_destroy(replay->last_calls);
	g_free(replay->launched);
	import_free(replay->import);
	g_array_unref(replay->queue);
	g_free(replay);
}

struct source *import_replay(struct import *import)
{
	struct replay *replay = g_new0(struct replay, 1);

	import_link(import);
	replay->source = (struct source){ next, close_replay, .path = import->path,
					  .rewind = rewind_replay };
	replay->import = import;
	replay->queue = g_array_new(FALSE, FALSE, sizeof(struct cudalat_event));
	replay->places = places_new(import, replay->queue);
	replay->last_calls = g_hash_table_new(NULL, NULL);
	replay->launched = g_new0(bool, import->kernels->len + 1);
	rewind_replay(&replay->source);
	return &replay->source;
}
