#include "ring.h"

#include <string.h>

#include <glib.h>

void ring_grow(struct ring *ring)
{
	uint64_t half = ring->capacity;

	ring->capacity = half ? half * 2 : 16;
	ring->items = g_realloc_n(ring->items, ring->capacity, ring->item_size);
	/* The items lie in at most two runs, of which one now belongs in the new half. */
	for (uint64_t at = ring->head, end; at < ring->tail; at = end) {
		end = MIN((at | (half - 1)) + 1, ring->tail);
		if (at & half)
			memcpy(ring_at(ring, at), ring_at(ring, at - half),
			       (end - at) * ring->item_size);
	}
}

void ring_clear(struct ring *ring)
{
	g_free(ring->items);
	*ring = (struct ring){ .item_size = ring->item_size };
}

static int64_t key_at(const struct ring *ring, size_t offset, uint64_t number)
{
	int64_t key;

	memcpy(&key, (char *)ring_at(ring, number) + offset, sizeof(key));
	return key;
}

/* It gallops back from the tail, which most answers are near and which is still in the cache. */
uint64_t ring_search(const struct ring *ring, size_t offset, int64_t key)
{
	uint64_t low = ring->head, high = ring->tail;

	if (low == high || key_at(ring, offset, low) >= key)
		return low;
	for (uint64_t stride = 4; low < high; stride *= 4) {
		uint64_t middle;

		stride = MIN(stride, (high - low + 1) / 2);
		middle = high - stride;
		if (key_at(ring, offset, middle) < key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void *ring_insert(struct ring *ring, int64_t key)
{
	/* Input in reverse order must not take quadratic time; so far back, order is given up. */
	const uint64_t reach = 4096;
	int64_t *item = ring_push(ring);

	for (uint64_t at = ring->tail - 1; at > ring->head && ring->tail - at < reach; at--) {
		int64_t *before = ring_at(ring, at - 1);

		if (*before <= key)
			break;
		memcpy(item, before, ring->item_size);
		item = before;
	}
	*item = key;
	return item;
}
