#include "streams.h"

#include <string.h>

#define MAX_CONTEXTS 4096
#define MAX_STREAMS 262144
#define MAX_EVENTS 262144

static const struct position unknown = { .unsure = true };

void streams_init(struct streams *streams)
{
	id_table_init(&streams->contexts, sizeof(struct context), MAX_CONTEXTS, g_free);
	id_table_init(&streams->by_id, sizeof(struct stream), MAX_STREAMS, g_free);
	id_table_init(&streams->events, sizeof(struct position), MAX_EVENTS, g_free);
	streams->no_context = (struct context){
		.defined = true,
		.device = CUDALAT_NO_DEVICE,
		.scheduling = CUDALAT_SCHEDULING_UNKNOWN,
		.generation = 1,
	};
}

void streams_clear(struct streams *streams)
{
	id_table_clear(&streams->contexts);
	id_table_clear(&streams->by_id);
	id_table_clear(&streams->events);
}

static struct context *get_context(struct streams *streams, uint32_t id)
{
	struct context *context = id ? id_table_get(&streams->contexts, id) : NULL;

	if (!context)
		return &streams->no_context;
	if (!context->defined) {
		*context = (struct context){
			.defined = true,
			.device = CUDALAT_NO_DEVICE,
			.scheduling = CUDALAT_SCHEDULING_UNKNOWN,
			.generation = 1,
			.forgotten = streams->forgotten,
		};
		streams->only_context =
			g_hash_table_size(streams->contexts.records) == 1 ? context : NULL;
	}
	return context;
}

bool streams_define(struct streams *streams, const struct cudalat_event *event)
{
	if (event->type == CUDALAT_EVENT_CONTEXT) {
		struct context *context = get_context(streams, event->context.id);

		if (context == &streams->no_context)
			return false;
		context->device = event->context.device;
		context->scheduling = event->context.scheduling;
		return true;
	}

	struct stream *stream = id_table_get(&streams->by_id, event->stream.id);
	bool known_kind = event->stream.kind <= CUDALAT_STREAM_NON_BLOCKING;

	if (stream && !stream->context)
		*stream = (struct stream){
			.context = get_context(streams, event->stream.context),
			.kind = known_kind ? event->stream.kind : CUDALAT_STREAM_UNKNOWN,
			.number = -1,
		};
	return stream && known_kind;
}

static void renew(struct context *context, bool forgotten)
{
	context->generation++;
	context->forgotten = forgotten;
	context->with_unknown_work = 0;
	memset(context->doubted, 0, sizeof(context->doubted));
}

void streams_forget(struct streams *streams)
{
	GPtrArray *contexts = id_table_records(&streams->contexts);

	for (size_t i = 0; i < contexts->len; i++)
		renew(contexts->pdata[i], true);
	g_ptr_array_unref(contexts);
	renew(&streams->no_context, true);
	id_table_remove_all(&streams->events);
	streams->forgotten = true;
}

void stream_set_doubt(struct stream *stream, enum doubt doubt)
{
	struct context *context = stream->context;

	context->doubted[stream->kind] += (doubt != DOUBT_NONE) - (stream->doubt != DOUBT_NONE);
	context->with_unknown_work += (doubt == DOUBT_WORK) - (stream->doubt == DOUBT_WORK);
	stream->doubt = doubt;
}

void stream_doubt(struct stream *stream, enum doubt doubt)
{
	stream_set_doubt(stream, MAX(stream->doubt, doubt));
}

struct stream *streams_find_any(struct streams *streams, const struct call *call,
				const struct work *work)
{
	uint64_t id = call->stream;

	if (!id && work)
		id = 1ull << 40 | (uint64_t)work->device << 32 | work->stream;

	struct stream *stream = id ? id_table_get(&streams->by_id, id) : NULL;

	if (!stream)
		return NULL;
	if (!stream->context)
		*stream = (struct stream){ .context = &streams->no_context, .number = -1 };
	if (stream->generation != stream->context->generation) {
		stream->generation = stream->context->generation;
		stream->doubt = DOUBT_NONE;
		stream_set_doubt(stream, stream->context->forgotten ? DOUBT_WAIT : DOUBT_NONE);
	}
	return stream;
}

static void wait_for(struct position *turn, const struct context *context,
		     enum cudalat_stream_kind kind)
{
	turn->ns = MAX(turn->ns, context->end_ns[kind]);
	turn->unsure |= context->doubted[kind] > 0;
}

/* For streams that may or may not block each other. Starting earlier proves that they do not. */
static void perhaps_wait_for(struct position *turn, const struct context *context,
			     enum cudalat_stream_kind kind, int64_t start_ns)
{
	int64_t end_ns = context->end_ns[kind];

	turn->unsure |= context->doubted[kind] > 0 || (end_ns > turn->ns && end_ns <= start_ns);
}

struct position stream_turn_any(const struct stream *stream, int64_t start_ns)
{
	if (!stream)
		return unknown;

	const struct context *context = stream->context;
	struct position turn = { stream->end_ns, stream->doubt != DOUBT_NONE };

	switch (stream->kind) {
	case CUDALAT_STREAM_LEGACY:
		wait_for(&turn, context, CUDALAT_STREAM_BLOCKING);
		wait_for(&turn, context, CUDALAT_STREAM_PER_THREAD);
		perhaps_wait_for(&turn, context, CUDALAT_STREAM_UNKNOWN, start_ns);
		break;
	case CUDALAT_STREAM_BLOCKING:
	case CUDALAT_STREAM_PER_THREAD:
		wait_for(&turn, context, CUDALAT_STREAM_LEGACY);
		break;
	case CUDALAT_STREAM_UNKNOWN:
		perhaps_wait_for(&turn, context, CUDALAT_STREAM_LEGACY, start_ns);
		break;
	default:
		break;
	}
	return turn;
}

static void record_event(struct streams *streams, uint64_t handle, struct position position)
{
	/* Forgetting events is safe: a wait for an unknown one only makes the delay unknown. */
	*(struct position *)id_table_get_or_forget(&streams->events, handle) = position;
}

static struct position awaited_by(struct streams *streams, const struct call *call)
{
	if (call->flags & CUDALAT_CALL_AWAITS_STREAM)
		return stream_turn(
			streams_find(streams, &(struct call){ .stream = call->value }, NULL),
			END_OF_TIME);

	const struct position *event =
		call->value ? id_table_find(&streams->events, call->value) : NULL;

	return event ? *event : unknown;
}

/* Puts a marker into the stream. Like any work, it takes its turn with the legacy stream. */
static struct position mark_stream(struct stream *stream, struct position awaited)
{
	struct position turn = stream_turn(stream, END_OF_TIME);

	turn.ns = MAX(turn.ns, awaited.ns);
	turn.unsure |= awaited.unsure;
	if (stream) {
		stream_advance(stream, turn.ns);
		if (turn.unsure)
			stream_doubt(stream, DOUBT_WAIT);
	}
	return turn;
}

static struct position synchronize_context(struct context *context)
{
	struct position all = { .unsure = context->forgotten };

	for (int kind = 0; kind <= CUDALAT_STREAM_NON_BLOCKING; kind++)
		wait_for(&all, context, kind);
	renew(context, false);
	return all;
}

struct position streams_follow(struct streams *streams, const struct call *call,
			       struct stream *stream)
{
	struct position awaited = unknown;

	if (!call_took_effect(call)) {
		if (call_is(call, CLASS_BIT(EVENT_RECORD)))
			id_table_remove(&streams->events, call->value);
		return unknown;
	}
	switch (call->api->call_class) {
	case CUDALAT_CLASS_EVENT_RECORD:
		record_event(streams, call->value, mark_stream(stream, (struct position){ 0 }));
		break;
	case CUDALAT_CLASS_STREAM_WAIT:
		/* An import may not say which stream waits. */
		if (stream)
			mark_stream(stream, awaited_by(streams, call));
		else
			streams_forget(streams);
		break;
	case CUDALAT_CLASS_STREAM_OPAQUE:
	case CUDALAT_CLASS_HOST_FUNCTION:
		mark_stream(stream, unknown);
		break;
	/* Which streams a green context has is not recorded, so these two only cast doubt. */
	case CUDALAT_CLASS_CONTEXT_WAIT:
		streams_forget(streams);
		break;
	case CUDALAT_CLASS_CONTEXT_RECORD:
	case CUDALAT_CLASS_EVENT_DESTROY:
		id_table_remove(&streams->events, call->value);
		break;
	case CUDALAT_CLASS_EVENT_SYNC:
		return awaited_by(streams, call);
	case CUDALAT_CLASS_CONTEXT_SYNC:
		return stream ? synchronize_context(stream->context) : unknown;
	case CUDALAT_CLASS_STREAM_SYNC:
		awaited = stream_turn(stream, call->exit_ns);
		/* fall through */
	case CUDALAT_CLASS_STREAM_CREATE:
	case CUDALAT_CLASS_STREAM_QUERY:
		if (stream)
			stream_set_doubt(stream, DOUBT_NONE);
		break;
	case CUDALAT_CLASS_STREAM_DESTROY:
		if (stream)
			stream_set_doubt(stream, MIN(stream->doubt, DOUBT_WAIT));
		id_table_remove(&streams->by_id, call->stream);
		break;
	default:
		break;
	}
	return awaited;
}
