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

struct entry *pending_add_call(struct pending *pending, const struct call *call);
/* NULL if no such call waits. */
struct entry *pending_find(const struct pending *pending, uint64_t correlation);
void pending_add_work(struct pending *pending, struct entry *entry, const struct work *work);

/* The entry that is `index` places from the front in order of exit, or NULL. */
struct entry *pending_peek(struct pending *pending, uint64_t index);
void pending_pop(struct pending *pending);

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
