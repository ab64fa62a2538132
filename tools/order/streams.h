/* What each piece of work had to wait for: its stream, events and the legacy default stream. */
#ifndef ORDER_STREAMS_H
#define ORDER_STREAMS_H

#include "model/record.h"

/* When some work is over. If `unsure`, something unrecorded may hold it up for longer. */
struct position {
	int64_t ns;
	bool unsure;
};

enum doubt {
	DOUBT_NONE,
	DOUBT_WAIT, /* the stream may wait for something unrecorded */
	DOUBT_WORK, /* it was given work whose times are unknown */
};

struct context {
	bool defined;
	uint8_t device, scheduling;
	/* Raising it resets the doubt of every stream: to none, or to a wait if `forgotten`. */
	uint64_t generation;
	bool forgotten;
	int64_t end_ns[CUDALAT_STREAM_NON_BLOCKING + 1]; /* by kind of stream */
	unsigned int doubted[CUDALAT_STREAM_NON_BLOCKING + 1];
	unsigned int with_unknown_work;
};

struct stream {
	struct context *context;
	enum cudalat_stream_kind kind;
	uint64_t generation;
	enum doubt doubt;
	int64_t end_ns;
	int64_t number; /* the one that users see; -1 until it has run something */
};

struct streams {
	struct id_table contexts, by_id, events;
	struct context no_context;
	struct context *only_context; /* NULL unless there is just one */
	bool forgotten;
};

void streams_init(struct streams *streams);
void streams_clear(struct streams *streams);

/* Takes a `context` or `stream` event. False if it makes no sense or lies past a limit. */
bool streams_define(struct streams *streams, const struct cudalat_event *event);

/* From here on anything may be under way unseen: after an attach or a loss. */
void streams_forget(struct streams *streams);

struct stream *streams_find_any(struct streams *streams, const struct call *call,
				const struct work *work);
struct position stream_turn_any(const struct stream *stream, int64_t start_ns);
void stream_set_doubt(struct stream *stream, enum doubt doubt);
/* Never lowers it. */
void stream_doubt(struct stream *stream, enum doubt doubt);

/* NULL if the call has none, or there are too many. `work` is the call's, or NULL. */
static inline struct stream *streams_find(struct streams *streams, const struct call *call,
					  const struct work *work)
{
	struct stream *stream = call->stream ? id_table_find(&streams->by_id, call->stream) : NULL;

	if (stream && stream->context && stream->generation == stream->context->generation)
		return stream;
	return streams_find_any(streams, call, work);
}

/* What work put into the stream now waits for. It started at `start_ns`, or END_OF_TIME. */
static inline struct position stream_turn(const struct stream *stream, int64_t start_ns)
{
	if (stream && stream->kind == CUDALAT_STREAM_NON_BLOCKING)
		return (struct position){ stream->end_ns, stream->doubt != DOUBT_NONE };
	return stream_turn_any(stream, start_ns);
}

static inline void stream_advance(struct stream *stream, int64_t ns)
{
	int64_t *of_kind = &stream->context->end_ns[stream->kind];

	stream->end_ns = MAX(stream->end_ns, ns);
	*of_kind = MAX(*of_kind, ns);
}

static inline void stream_ran(struct stream *stream, int64_t end_ns)
{
	stream_advance(stream, end_ns);
	if (stream->doubt)
		stream_set_doubt(stream, DOUBT_NONE);
}

/* Follows a call that started no work. For a synchronize it returns what was awaited. */
struct position streams_follow(struct streams *streams, const struct call *call,
			       struct stream *stream);

#endif
