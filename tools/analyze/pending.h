/*
 * The window in which calls wait for their operations. They enter as the trace has them, and leave
 * in order of exit once the watermark says that nothing that bears on them is still to come.
 */
#ifndef ANALYZE_PENDING_H
#define ANALYZE_PENDING_H

#include "record.h"
#include "ring.h"

struct pending_work {
	struct work work;
	uint32_t next; /* how far on its call's next operation lies; 0 if there is none */
	bool done;
};

/* An operation whose call was not seen gets an entry too, with no api and its start as exit. */
struct entry {
	struct call call;
	uint64_t first_work, last_work; /* 0 if it has none */
	int64_t queue_ns;		/* only where there is no call; or UNKNOWN_NS */
	uint32_t same_slot;		/* how far back the last entry in its slot lies, or 0 */
	bool done;
};

struct place {
	int64_t exit_ns;
	uint64_t entry;
};

struct pending {
	struct ring entries, work; /* in order of arrival */
	struct ring order;	   /* of the entries not yet done */
	uint64_t sorted;	   /* the order is right up to here */
	uint64_t *slots;	   /* the last entry for each remainder of a correlation */
	uint64_t slot_count, limit;
};

/* At most `limit` calls wait, and twice as many operations. */
void pending_init(struct pending *pending, uint64_t limit);
void pending_clear(struct pending *pending);

/* The caller fills in the rest of the call. */
struct entry *pending_add_call(struct pending *pending, int64_t exit_ns, uint64_t correlation,
			       struct api *api);
/* NULL if no such call waits. */
struct entry *pending_find(const struct pending *pending, uint64_t correlation);
/* The caller fills it in. */
struct work *pending_add_work(struct pending *pending, struct entry *entry);

void pending_sort(struct pending *pending);
void pending_pop(struct pending *pending);

/* The entry that is `index` places from the front in order of exit, or NULL. */
static inline struct entry *pending_peek(struct pending *pending, uint64_t index)
{
	if (index >= ring_count(&pending->order))
		return NULL;
	if (pending->sorted < pending->order.tail)
		pending_sort(pending);

	const struct place *place = ring_at(&pending->order, pending->order.head + index);

	return ring_at(&pending->entries, place->entry);
}

static inline int64_t entry_queue_ns(const struct entry *entry, const struct work *work)
{
	if (!work_is_timed(work))
		return UNKNOWN_NS;
	return entry->call.api ? work->start_ns - entry->call.exit_ns : entry->queue_ns;
}

static inline bool pending_is_full(const struct pending *pending)
{
	return ring_count(&pending->entries) >= pending->limit ||
	       ring_count(&pending->work) >= 2 * pending->limit;
}

static inline struct pending_work *pending_first_work(const struct pending *pending,
						      const struct entry *entry)
{
	return entry->first_work ? ring_at(&pending->work, entry->first_work) : NULL;
}

/* `number` starts as the entry's first_work. */
static inline struct pending_work *pending_next_work(const struct pending *pending,
						     uint64_t *number)
{
	struct pending_work *work = *number ? ring_at(&pending->work, *number) : NULL;

	*number = work && work->next ? *number + work->next : 0;
	return work;
}

#endif
