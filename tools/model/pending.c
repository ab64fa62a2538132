#include "pending.h"

#include <stdlib.h>

void pending_init(struct pending *pending, uint64_t limit)
{
	*pending = (struct pending){
		.pages = RING_OF(struct entry *),
		.order = RING_OF(uint64_t),
		.limit = limit,
	};
	/* Number 0 stands for none. */
	pending->head = pending->tail = 1;
}

void pending_clear(struct pending *pending)
{
	for (struct entry *entry; (entry = pending_peek(pending, 0));)
		pending_pop(pending, entry);
	for (uint64_t i = pending->pages.head; i < pending->pages.tail; i++)
		g_free(*RING_AT(&pending->pages, struct entry *, i));
	ring_clear(&pending->pages);
	ring_clear(&pending->order);
	g_clear_pointer(&pending->slots, g_free);
}

void pending_mark(const struct pending *pending)
{
	for (uint64_t number = pending->head; number < pending->tail; number++) {
		const struct entry *entry = pending_entry(pending, number);

		if (entry->work_count == ENTRY_DONE)
			continue;
		mark_kernel(entry->call.kernel);
		for (uint32_t i = 0; i < entry->work_count; i++)
			mark_name(entry_work(entry)[i].name);
	}
}

void pending_add_page(struct pending *pending)
{
	uint64_t slots_before = pending_slot_count(pending);

	*RING_PUSH(&pending->pages, struct entry *) = g_new(struct entry, PAGE_ENTRIES);
	if (pending_slot_count(pending) == slots_before)
		return;
	g_free(pending->slots);
	pending->slots = g_new0(uint64_t, pending_slot_count(pending));
	for (uint64_t i = pending->head; i < pending->tail; i++)
		pending_index(pending, pending_entry(pending, i), i);
}

void pending_drop_done(struct pending *pending)
{
	while (pending->head < pending->tail &&
	       pending_entry(pending, pending->head)->work_count == ENTRY_DONE)
		if (++pending->head % PAGE_ENTRIES == 0)
			g_free(*RING_AT(&pending->pages, struct entry *, pending->pages.head++));
}

struct work *pending_add_more_work(struct entry *entry)
{
	uint32_t before = entry->work_count - 1;

	if (before == 1) {
		struct work *both = g_new(struct work, 2);

		both[0] = entry->only_work;
		entry->all_work = both;
	} else if (!(before & (before - 1))) {
		entry->all_work = g_renew(struct work, entry->all_work, 2 * (size_t)before);
	}
	return &entry->all_work[before];
}

struct place {
	int64_t exit_ns;
	uint64_t entry;
};

static struct place place_at(const struct pending *pending, uint64_t index)
{
	uint64_t number = *RING_AT(&pending->order, uint64_t, index);

	return (struct place){ pending_entry(pending, number)->call.exit_ns, number };
}

/* Ties are broken by content, so that the order in which records arrive does not matter. */
static int compare_places(const void *a, const void *b, void *pending)
{
	const struct place *left = a, *right = b;

	if (left->exit_ns != right->exit_ns)
		return COMPARE(left->exit_ns, right->exit_ns);

	const struct call *first = &pending_entry(pending, left->entry)->call;
	const struct call *second = &pending_entry(pending, right->entry)->call;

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
	struct ring *order = &pending->order;
	int64_t earliest = END_OF_TIME;
	uint64_t from = pending->sorted;

	for (uint64_t i = from; i < order->tail; i++)
		earliest = MIN(earliest, place_at(pending, i).exit_ns);
	while (from > order->head && place_at(pending, from - 1).exit_ns >= earliest)
		from--;

	size_t count = order->tail - from;
	struct place *places = g_new(struct place, count);

	for (size_t i = 0; i < count; i++)
		places[i] = place_at(pending, from + i);
	qsort_r(places, count, sizeof(*places), compare_places, pending);
	for (size_t i = 0; i < count; i++)
		*RING_AT(order, uint64_t, from + i) = places[i].entry;
	g_free(places);
	pending->sorted = order->tail;
}
