/* The latest launches, with what is known of each one's work. */
#ifndef DRAIN_LAUNCHES_H
#define DRAIN_LAUNCHES_H

#include "strata.h"
#include "streams.h"

/* A record that comes more than this many launches after its own stays unpaired. */
#define LAUNCHES (1U << 17)

/* Launches are numbered from 1, and refer to each other by how far back they lie. */
struct launch {
	int64_t enter_ns, exit_ns;
	int64_t earliest_ns; /* the first exit among this launch and those written after it */
	int64_t start_ns;    /* of its first operation, or 0 */
	int64_t end_ns;	     /* of its work so far, or 0 */
	int64_t settled_ns;  /* from then on no more records are expected; 0 before the first */
	struct stream *stream;
	uint32_t stream_id; /* tells whether `stream` is still the same */
	uint32_t correlation;
	uint32_t same_hash, same_stream;
	int32_t tid;
	uint16_t kernel;
	uint16_t api : 13;
	uint16_t host_function : 1, has_nodes : 1;
	uint8_t device;
	uint8_t ended_in_call : 1, partition : 7;
	struct stratum stratum;
	float run_ns;		  /* of all its operations */
	uint32_t ended_within_us; /* of its call's exit, as a synchronize showed; or 0 */
};

struct launches {
	uint64_t oldest_open, next;
	uint64_t last_correlation;
	uint32_t newest_by_hash[LAUNCHES];
	struct launch items[LAUNCHES];
};

void launches_init(struct launches *launches);

/* CUPTI's ids have 32 bits and wrap; the trace's do not. */
uint64_t launches_trace_id(struct launches *launches, uint32_t correlation, bool host_function);

/* Gives the call its correlation. `stream` may be NULL. */
void launches_add(struct launches *launches, struct cudalat_call *call, const struct raw_call *raw,
		  struct stream *stream);

/* The launch's number, or 0. */
uint64_t launches_find(struct launches *launches, uint32_t correlation, bool host_function);

void launches_follow_stream_sync(struct launches *launches, struct stream *stream,
				 const struct cudalat_call *sync);
void launches_follow_context_sync(struct launches *launches, struct context *context,
				  const struct cudalat_call *sync);
bool launches_have_all_ended(struct launches *launches);

/* NULL if it is too old to be remembered. */
static inline struct launch *launch_at(struct launches *launches, uint64_t number)
{
	bool is_kept = number && number < launches->next && launches->next - number <= LAUNCHES;

	return is_kept ? &launches->items[number % LAUNCHES] : NULL;
}

static inline struct launch *previous_in_stream(struct launches *launches, uint64_t number)
{
	uint32_t back = launch_at(launches, number)->same_stream;

	return back ? launch_at(launches, number - back) : NULL;
}

static inline struct stream *stream_of(const struct launch *launch)
{
	return launch->stream && launch->stream->id == launch->stream_id ? launch->stream : NULL;
}

/* Shown by a wait that returned, or by later work in its stream. */
static inline bool has_ended(const struct launch *launch)
{
	const struct stream *stream = stream_of(launch);

	return !stream || launch->ended_in_call || launch->exit_ns <= stream_finished_ns(stream);
}

#endif
