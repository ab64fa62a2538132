#include "history.h"

#define KEPT_BEHIND 2048
#define MAX_KEPT 65536
#define MAX_SEARCHED 4096

void history_init(struct history *history)
{
	history->calls = RING_OF(struct past_call);
	history->short_work = history->long_work = RING_OF(struct past_work);
}

void history_clear(struct history *history)
{
	ring_clear(&history->calls);
	ring_clear(&history->short_work);
	ring_clear(&history->long_work);
}

static void trim(struct ring *ring, size_t end_offset, int64_t ns)
{
	uint64_t behind = ring_search(ring, end_offset, ns) - ring->head;

	if (behind > KEPT_BEHIND)
		ring->head += behind - KEPT_BEHIND;
	if (ring_count(ring) > MAX_KEPT)
		ring->head = ring->tail - MAX_KEPT;
}

void history_trim(struct history *history, int64_t ns)
{
	trim(&history->calls, offsetof(struct past_call, exit_ns), ns);
	trim(&history->short_work, offsetof(struct past_work, latest_end_ns), ns);
	trim(&history->long_work, offsetof(struct past_work, latest_end_ns), ns);
}

static void search_ring(struct search *search, const struct ring *ring, size_t from_offset,
			size_t to_offset)
{
	search->ring = ring;
	search->at = ring_search(ring, to_offset, search->interval.end + 1);
	search->stop = ring_search(ring, from_offset, search->interval.start);
	if (search->at > search->stop + MAX_SEARCHED)
		search->stop = search->at - MAX_SEARCHED;
}

static void search_work_ring(struct search *search, const struct ring *ring)
{
	search_ring(search, ring, offsetof(struct past_work, latest_end_ns),
		    offsetof(struct past_work, launched_ns));
}

struct search history_search_work(const struct history *history, struct interval interval)
{
	struct search search = { .history = history, .interval = interval };

	search_work_ring(&search, &history->short_work);
	return search;
}

const struct past_work *search_next_work(struct search *search)
{
	for (;;) {
		while (search->at > search->stop) {
			const struct past_work *past = ring_at(search->ring, --search->at);

			if (past->work.end_ns >= search->interval.start)
				return past;
		}
		if (search->ring == &search->history->long_work)
			return NULL;
		search_work_ring(search, &search->history->long_work);
	}
}

struct search history_search_calls(const struct history *history, struct interval interval)
{
	struct search search = { .history = history, .interval = interval };

	search_ring(&search, &history->calls, offsetof(struct past_call, exit_ns),
		    offsetof(struct past_call, exit_ns));
	return search;
}

const struct past_call *search_next_call(struct search *search)
{
	return search->at > search->stop ? ring_at(search->ring, --search->at) : NULL;
}
