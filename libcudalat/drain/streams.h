/* Follows contexts, streams and captures through the calls, in the order that they returned. */
#ifndef DRAIN_STREAMS_H
#define DRAIN_STREAMS_H

#include "base/clock.h"
#include "cache.h"
#include "emit.h"
#include "record/ring.h"

#define CONTEXTS 1024
#define STREAMS 8192
#define CAPTURED_EVENTS 4096
#define OPEN_CAPTURES 256

struct context {
	uint32_t id, epoch;
	uint8_t device, scheduling;
	int64_t finished_ns; /* as for a stream */
};

struct stream {
	uint32_t id, epoch;
	struct context *context;
	uint8_t kind;
	int64_t created_ns;
	uint32_t capture; /* which one it takes part in, or 0 */

	/* What is known of its work, for pairing. */
	uint64_t last_work;
	int64_t finished_ns;  /* all work whose call returned by then has ended */
	int64_t submitted_ns; /* when its last work was handed over; 0 once that has its record */
	int64_t reported_ns;  /* when it was last shown as unfinished */
};

struct streams {
	struct emitter *emitter;
	struct cache context_cache, stream_cache, event_cache;
	struct cache_key context_keys[CONTEXTS], stream_keys[STREAMS], event_keys[CAPTURED_EVENTS];
	struct context contexts[CONTEXTS];
	struct stream items[STREAMS];
	uint32_t event_captures[CAPTURED_EVENTS], open_captures[OPEN_CAPTURES];
	uint32_t context_count, stream_count, capture_count;
};

void streams_init(struct streams *streams, struct emitter *emitter);

/* All the stream's work whose call returned by then has ended. */
static inline int64_t stream_finished_ns(const struct stream *stream)
{
	return later(stream->finished_ns, stream->context->finished_ns);
}

static inline void stream_finish_until(struct stream *stream, int64_t ns)
{
	stream->finished_ns = later(stream->finished_ns, ns);
}

/* For any call that leaves the stream something to do or to wait for, recorded by CUPTI or not. */
void stream_note_work(struct stream *stream, const struct cudalat_call *call);

/* All work whose call returned by then has ended; INT64_MAX if all has. */
int64_t streams_ended_until(struct streams *streams);

void streams_learn_context(struct streams *streams, const struct raw_context *context);

/* The call's stream, or NULL. Sets CUDALAT_CALL_CAPTURED in `flags` where that holds. */
struct stream *streams_follow(struct streams *streams, const struct raw_call *call, int32_t tid,
			      uint8_t *flags);

/* Emits the stream and its context, unless this epoch has them. */
void streams_define(struct streams *streams, struct stream *stream);

#endif
