/*
 * The window in which calls wait for their operations. They enter as the trace has them, and leave
 * in order of exit once the watermark says that nothing that bears on them is still to come.
 */
#ifndef MODEL_PENDING_H
#define MODEL_PENDING_H

#include "record.h"
#include "util/prefetch.h"
#include "util/ring.h"

/* The `work_count` of an entry that has left. */
#define ENTRY_DONE UINT32_MAX

/* An operation whose call was not seen gets an entry too, with no api and its start as exit. */
struct entry {
	struct call call;
	union {
		struct work only_work;
		struct work *all_work; /* if it has several, as a graph traced by node does */
	};
	int64_t queue_ns; /* only where there is no call; or UNKNOWN_NS */
	uint32_t work_count;
	uint32_t same_slot; /* how far back the last entry in its slot lies, or 0 */
};

/* Entries are most of a report's memory. Pages are freed as they empty; a ring never shrinks. */
#define PAGE_ENTRIES 128

struct pending {
	uint64_t head, tail; /* entries are numbered in order of arrival */
	struct ring pages;   /* of pointers; page N begins with entry N * PAGE_ENTRIES */
	struct ring order;   /* the numbers of the entries not yet done */
	uint64_t sorted;     /* the order is right up to here */
	int64_t latest_exit_ns;
	uint64_t *slots; /* the last entry for each remainder of a correlation */
	uint64_t work_count, limit;
	int64_t settled_ns; /* the calls that returned before this have left; END_OF_TIME: all have
			     */
};

/* At most `limit` calls wait, and twice as many operations. */
void pending_init(struct pending *pending, uint64_t limit);
void pending_clear(struct pending *pending);
/* Keeps the kernels and names of its entries from being evicted. */
void pending_mark(const struct pending *pending);

void pending_add_page(struct pending *pending);
struct work *pending_add_more_work(struct entry *entry);
void pending_sort(struct pending *pending);
void pending_drop_done(struct pending *pending);

static inline struct entry *pending_entry(const struct pending *pending, uint64_t number)
{
	return *RING_AT(&pending->pages, struct entry *, number / PAGE_ENTRIES) +
	       number % PAGE_ENTRIES;
}

static inline uint64_t pending_slot_count(const struct pending *pending)
{
	return pending->pages.capacity * PAGE_ENTRIES;
}

static inline uint64_t *pending_slot(const struct pending *pending, uint64_t correlation)
{
	uint64_t mask = pending_slot_count(pending) - 1;

	return &pending->slots[(correlation ^ correlation >> 32) & mask];
}

static inline void pending_index(struct pending *pending, struct entry *entry, uint64_t number)
{
	if (!entry->call.api || !entry->call.correlation)
		return;

	uint64_t *slot = pending_slot(pending, entry->call.correlation);

	entry->same_slot = *slot >= pending->head ? number - *slot : 0;
	*slot = number;
}

/* Fill in its call, and then give it to pending_add_call(). */
static inline struct entry *pending_next_entry(struct pending *pending)
{
	if (pending->tail / PAGE_ENTRIES == pending->pages.tail)
		pending_add_page(pending);
	return pending_entry(pending, pending->tail);
}

static inline void pending_add_call(struct pending *pending, struct entry *entry)
{
	struct ring *order = &pending->order;
	uint64_t number = pending->tail++;

	prefetch_ahead(entry);
	entry->work_count = entry->same_slot = 0;
	pending_index(pending, entry, number);
	if (entry->call.exit_ns > pending->latest_exit_ns) {
		pending->latest_exit_ns = entry->call.exit_ns;
		pending->sorted += pending->sorted == order->tail;
	}
	*RING_PUSH(order, uint64_t) = number;
}

/* NULL if no such call waits. */
static inline struct entry *pending_find(const struct pending *pending, uint64_t correlation)
{
	/* Real ids hardly ever share a slot; contrived ones must not make every search long. */
	int tries = 256;

	if (!correlation || !pending->slots)
		return NULL;
	for (uint64_t number = *pending_slot(pending, correlation);
	     number >= pending->head && tries; tries--) {
		struct entry *entry = pending_entry(pending, number);

		prefetch_ahead(entry);
		if (entry->call.correlation == correlation && entry->work_count != ENTRY_DONE)
			return entry;
		number = entry->same_slot ? number - entry->same_slot : 0;
	}
	return NULL;
}

/* The caller fills it in. */
static inline struct work *pending_add_work(struct pending *pending, struct entry *entry)
{
	pending->work_count++;
	return entry->work_count++ ? pending_add_more_work(entry) : &entry->only_work;
}

/* The entry that is `index` places from the front in order of exit, or NULL. */
static inline struct entry *pending_peek(struct pending *pending, uint64_t index)
{
	if (index >= ring_count(&pending->order))
		return NULL;
	if (pending->sorted < pending->order.tail)
		pending_sort(pending);
	return pending_entry(pending,
			     *RING_AT(&pending->order, uint64_t, pending->order.head + index));
}

/* Takes the entry at the front. */
static inline void pending_pop(struct pending *pending, struct entry *entry)
{
	prefetch_ahead(entry);
	if (entry->work_count > 1)
		g_free(entry->all_work);
	pending->work_count -= entry->work_count;
	entry->work_count = ENTRY_DONE;
	pending->order.head++;
	/* Mostly they leave as they came, and then this is the only one that is done. */
	if (pending->tail - pending->head == ring_count(&pending->order) + 1 &&
	    *RING_AT(&pending->order, uint64_t, pending->order.head - 1) == pending->head &&
	    (pending->head + 1) % PAGE_ENTRIES)
		pending->head++;
	else
		pending_drop_done(pending);
}

static inline bool pending_is_full(const struct pending *pending)
{
	return pending->tail - pending->head >= pending->limit ||
	       pending->work_count >= 2 * pending->limit;
}

/* An array of `work_count`. */
static inline const struct work *entry_work(const struct entry *entry)
{
	return entry->work_count > 1 ? entry->all_work : &entry->only_work;
}

static inline int64_t entry_queue_ns(const struct entry *entry, const struct work *work)
{
	if (!work_is_timed(work) || work_is_estimated(work))
		return UNKNOWN_NS;
	return entry->call.api ? work->start_ns - entry->call.exit_ns : entry->queue_ns;
}

#endif
