#include "history.h"

#define KEPT_BEHIND 2048
#define MAX_KEPT 65536
#define MAX_SEARCHED 4096

void history_init(struct history *history)
{
	history->calls.items = RING_OF(struct past_call);
	history->short_work.items = history->long_work.items = RING_OF(struct past_work);
}

void history_clear(struct history *history)
{
	ring_clear(&history->calls.items);
	ring_clear(&history->short_work.items);
	ring_clear(&history->long_work.items);
	history->calls.recent = history->short_work.recent = history->long_work.recent = 0;
}

/* The number of the oldest item to keep. */
static uint64_t oldest_kept(const struct ring *ring, size_t end_offset, int64_t ns)
{
	uint64_t oldest =
		MAX(ring_search(ring, end_offset, ns), ring->head + KEPT_BEHIND) - KEPT_BEHIND;

	return ring->tail - MIN(ring->tail - oldest, MAX_KEPT);
}

static void trim(struct history_ring *ring, size_t end_offset, int64_t recent_ns, int64_t kept_ns)
{
	uint64_t recent = oldest_kept(&ring->items, end_offset, recent_ns);

	ring->recent = MAX(ring->recent, recent);
	ring->items.head =
		kept_ns < recent_ns ? oldest_kept(&ring->items, end_offset, kept_ns) : recent;
}

void history_trim(struct history *history, int64_t recent_ns, int64_t kept_ns)
{
	trim(&history->calls, offsetof(struct past_call, exit_ns), recent_ns, kept_ns);
	trim(&history->short_work, offsetof(struct past_work, latest_end_ns), recent_ns, kept_ns);
	trim(&history->long_work, offsetof(struct past_work, latest_end_ns), recent_ns, kept_ns);
}

static void mark_work(const struct ring *ring)
{
	for (uint64_t i = ring->head; i < ring->tail; i++)
		mark_name(RING_AT(ring, struct past_work, i)->work.name);
}

void history_mark(const struct history *history)
{
	const struct ring *calls = &history->calls.items;

	for (uint64_t i = calls->head; i < calls->tail; i++)
		mark_kernel(RING_AT(calls, struct past_call, i)->kernel);
	mark_work(&history->short_work.items);
	mark_work(&history->long_work.items);
}

static void search_ring(struct history_search *search, const struct history_ring *ring,
			size_t from_offset, size_t to_offset)
{
	search->ring = &ring->items;
	search->at = ring_search(search->ring, to_offset, search->interval.end + 1);
	search->stop = ring_search(search->ring, from_offset, search->interval.start);
	if (search->reach == HISTORY_RECENT)
		search->stop = MAX(search->stop, ring->recent);
	if (search->at > search->stop + MAX_SEARCHED)
		search->stop = search->at - MAX_SEARCHED;
	else if (search->stop > (search->reach == HISTORY_RECENT ? ring->recent : ring->items.head))
		return;
	if (search->stop && search->stop < search->ring->tail) {
		const char *oldest = ring_at(search->ring, search->stop);

		search->missed_until_ns =
			MAX(search->missed_until_ns, *(const int64_t *)(oldest + from_offset));
	}
}

static void search_work_ring(struct history_search *search, const struct history_ring *ring)
{
	search_ring(search, ring, offsetof(struct past_work, latest_end_ns),
		    offsetof(struct past_work, launched_ns));
}

struct history_search history_search_work(const struct history *history, enum history_reach reach,
					  struct interval interval)
{
	struct history_search search = { .history = history, .reach = reach, .interval = interval };

	search_work_ring(&search, &history->short_work);
	return search;
}

const struct past_work *search_next_work(struct history_search *search)
{
	for (;;) {
		while (search->at > search->stop) {
			const struct past_work *past = ring_at(search->ring, --search->at);

			if (past->work.end_ns >= search->interval.start)
				return past;
		}
		if (search->ring == &search->history->long_work.items)
			return NULL;
		search_work_ring(search, &search->history->long_work);
	}
}

struct history_search history_search_calls(const struct history *history, enum history_reach reach,
					   struct interval interval)
{
	struct history_search search = { .history = history, .reach = reach, .interval = interval };

	search_ring(&search, &history->calls, offsetof(struct past_call, exit_ns),
		    offsetof(struct past_call, exit_ns));
	return search;
}

const struct past_call *search_next_call(struct history_search *search)
{
	return search->at > search->stop ? ring_at(search->ring, --search->at) : NULL;
}
