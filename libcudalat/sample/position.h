/* Whether a thread is in a call or between two, and since when, as its ring tells. */
#ifndef SAMPLE_POSITION_H
#define SAMPLE_POSITION_H

#include "record/api.h"
#include "record/ring.h"

/* `since_ns` is 0 if there is nothing to sample. */
struct position {
	int32_t tid;
	bool is_in_call, is_synchronizing;
	int64_t since_ns;
};

static inline struct position position_of(const struct ring *ring)
{
	int64_t open_ns = ring->open_ns;
	unsigned api = ring->open_api; /* as an index, gcc would not load it atomically */
	struct position position = { .tid = ring->tid, .is_in_call = open_ns };

	if (ring->state != RING_TAKEN)
		return position;
	position.is_synchronizing = open_ns && class_synchronizes(apis[api].call_class);
	position.since_ns = open_ns ?: ring->has_launched ? ring->closed_ns : 0;
	return position;
}

static inline bool position_is_same(struct position a, struct position b)
{
	return a.tid == b.tid && a.since_ns == b.since_ns && a.is_in_call == b.is_in_call;
}

#endif
