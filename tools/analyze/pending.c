#include "pending.h"

#include <stdlib.h>

void pending_init(struct pending *pending, uint64_t limit)
{
	*pending = (struct pending){
		.entries = RING_OF(struct entry),
		.work = RING_OF(struct pending_work),
		.order = RING_OF(struct place),
		.limit = limit,
	};
	/* Number 0 stands for none. */
	pending->entries.head = pending->entries.tail = 1;
	pending->work.head = pending->work.tail = 1;
}

void pending_clear(struct pending *pending)
{
	ring_clear(&pending->entries);
	ring_clear(&pending->work);
	ring_clear(&pending->order);
	g_clear_pointer(&pending->slots, g_free);
	pending->slot_count = 0;
}

static uint64_t *slot_of(const struct pending *pending, uint64_t correlation)
{
	return &pending->slots[(correlation ^ correlation >> 32) & (pending->slot_count - 1)];
}

static void index_entry(struct pending *pending, uint64_t number)
{
	struct entry *entry = ring_at(&pending->entries, number);

	if (!entry->call.api || !entry->call.correlation)
		return;

	uint64_t *slot = slot_of(pending, entry->call.correlation);

	entry->same_slot = *slot >= pending->entries.head ? number - *slot : 0;
	*slot = number;
}

struct entry *pending_add_call(struct pending *pending, int64_t exit_ns, uint64_t correlation,
			       struct api *api)
{
	uint64_t number = pending->entries.tail;
	struct entry *entry = ring_push(&pending->entries);
	struct ring *order = &pending->order;

	entry->call = (struct call){
		.enter_ns = exit_ns, .exit_ns = exit_ns, .correlation = correlation, .api = api
	};
	entry->first_work = 0;
	entry->done = false;
	if (pending->slot_count == pending->entries.capacity) {
		index_entry(pending, number);
	} else {
		g_free(pending->slots);
		pending->slot_count = pending->entries.capacity;
		pending->slots = g_new0(uint64_t, pending->slot_count);
		for (uint64_t i = pending->entries.head; i <= number; i++)
			index_entry(pending, i);
	}
	if (pending->sorted == order->tail &&
	    (!ring_count(order) ||
	     ((struct place *)ring_at(order, order->tail - 1))->exit_ns < exit_ns))
		pending->sorted++;
	*(struct place *)ring_push(order) = (struct place){ exit_ns, number };
	return entry;
}

struct entry *pending_find(const struct pending *pending, uint64_t correlation)
{
	/* Real ids hardly ever share a slot; contrived ones must not make every search long. */
	int tries = 256;

	if (!correlation || !pending->slots)
		return NULL;
	for (uint64_t number = *slot_of(pending, correlation);
	     number >= pending->entries.head && tries; tries--) {
		struct entry *entry = ring_at(&pending->entries, number);

		if (entry->call.correlation == correlation && !entry->done)
			return entry;
		number = entry->same_slot ? number - entry->same_slot : 0;
	}
	return NULL;
}

struct work *pending_add_work(struct pending *pending, struct entry *entry)
{
	uint64_t number = pending->work.tail;

	struct pending_work *item = ring_push(&pending->work);

	item->next = 0;
	item->done = false;
	if (entry->first_work)
		((struct pending_work *)ring_at(&pending->work, entry->last_work))->next =
			number - entry->last_work;
	else
		entry->first_work = number;
	entry->last_work = number;
	return &item->work;
}

/* Calls that return together are told apart by what they hold, not by how they arrived. */
static int compare_places(const void *a, const void *b, void *entries)
{
	const struct place *left = a, *right = b;

	if (left->exit_ns != right->exit_ns)
		return COMPARE(left->exit_ns, right->exit_ns);

	const struct call *first = ring_at(entries, left->entry);
	const struct call *second = ring_at(entries, right->entry);

	if (first->enter_ns != second->enter_ns)
		return COMPARE(first->enter_ns, second->enter_ns);
	if (first->tid != second->tid)
		return COMPARE(first->tid, second->tid);
	if (first->correlation && second->correlation && first->correlation != second->correlation)
		return COMPARE(first->correlation, second->correlation);
	return COMPARE(left->entry, right->entry);
}

/* Sorts what came out of order, with as much before it as it reaches back into. */
void pending_sort(struct pending *pending)
{
	struct ring *order = &pending->order, sorted = *order;
	int64_t earliest = END_OF_TIME;

	for (uint64_t i = pending->sorted; i < order->tail; i++)
		earliest = MIN(earliest, ((struct place *)ring_at(order, i))->exit_ns);
	sorted.tail = pending->sorted;

	uint64_t from = ring_search(&sorted, offsetof(struct place, exit_ns), earliest);
	size_t count = order->tail - from;
	struct place *places = g_new(struct place, count);

	for (size_t i = 0; i < count; i++)
		places[i] = *(struct place *)ring_at(order, from + i);
	qsort_r(places, count, sizeof(*places), compare_places, &pending->entries);
	for (size_t i = 0; i < count; i++)
		*(struct place *)ring_at(order, from + i) = places[i];
	g_free(places);
	pending->sorted = order->tail;
}

void pending_pop(struct pending *pending)
{
	struct entry *entry = pending_peek(pending, 0);
	struct ring *entries = &pending->entries, *all_work = &pending->work;
	uint64_t number = entry->first_work;

	for (struct pending_work *work; (work = pending_next_work(pending, &number));)
		work->done = true;
	entry->done = true;
	pending->order.head++;
	while (ring_count(entries) && ((struct entry *)ring_at(entries, entries->head))->done)
		entries->head++;
	while (ring_count(all_work) &&
	       ((struct pending_work *)ring_at(all_work, all_work->head))->done)
		all_work->head++;
}
