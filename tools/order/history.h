/* One process's latest calls and operations, in which a stall's surroundings are looked up. */
#ifndef ORDER_HISTORY_H
#define ORDER_HISTORY_H

#include "model/record.h"
#include "util/ring.h"

#define HISTORY_LONG_WORK_NS MS

struct past_call {
	int64_t enter_ns, exit_ns;
	const struct api *api;	    /* NULL stands for no call */
	const struct api *previous; /* on its thread, or NULL */
	struct kernel *kernel;
	int32_t tid;
	uint32_t flags;
};

struct past_work {
	struct work work;
	int64_t launched_ns;   /* when its call returned */
	int64_t ready_ns;      /* or UNKNOWN_NS */
	int64_t latest_end_ns; /* of this and all earlier ones, by which they can be searched */
};

struct history_ring {
	struct ring items;
	uint64_t recent; /* older items are kept only for other processes that lag */
};

struct history {
	struct history_ring calls;
	/* Apart, so that one long kernel does not make every search long. */
	struct history_ring short_work, long_work;
};

void history_init(struct history *history);
/* Drops all items. The history can be used again. */
void history_clear(struct history *history);

/* Most of what ended before `recent_ns` ceases to be recent, and before `kept_ns` is dropped. */
void history_trim(struct history *history, int64_t recent_ns, int64_t kept_ns);
/* Keeps the kernels and names of its items from being evicted. */
void history_mark(const struct history *history);

static inline void history_add_work(struct history *history, const struct work *work,
				    int64_t launched_ns, int64_t ready_ns)
{
	bool is_long = work->end_ns - work->start_ns > HISTORY_LONG_WORK_NS;
	struct ring *ring = is_long ? &history->long_work.items : &history->short_work.items;
	int64_t latest = work->end_ns;

	if (ring_count(ring))
		latest =
			MAX(latest, RING_AT(ring, struct past_work, ring->tail - 1)->latest_end_ns);
	*RING_PUSH(ring, struct past_work) =
		(struct past_work){ *work, launched_ns, ready_ns, latest };
}

static inline void history_add_call(struct history *history, const struct call *call,
				    const struct api *previous)
{
	*RING_PUSH(&history->calls.items, struct past_call) = (struct past_call){
		call->enter_ns, call->exit_ns, call->api,   previous,
		call->kernel,	call->tid,     call->flags,
	};
}

/* A process searches its own recent items, so that the result does not depend on who lags. */
enum history_reach {
	HISTORY_RECENT,
	HISTORY_ALL,
};

/* A search looks at no more than a few thousand items, the latest first. */
struct history_search {
	const struct history *history;
	const struct ring *ring;
	enum history_reach reach;
	struct interval interval;
	uint64_t at, stop;
	int64_t missed_until_ns; /* items that ended by then may have been left out; or 0 */
};

/* For the work that was launched before the interval's end and ended after its start. */
struct history_search history_search_work(const struct history *history, enum history_reach reach,
					  struct interval interval);
const struct past_work *search_next_work(struct history_search *search);

/* For the calls that returned in the interval. */
struct history_search history_search_calls(const struct history *history, enum history_reach reach,
					   struct interval interval);
const struct past_call *search_next_call(struct history_search *search);

#endif
