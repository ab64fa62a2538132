#include "heap.h"

#include <stdbool.h>

#include <glib.h>

static bool precedes(struct heap_item a, struct heap_item b)
{
	return a.key != b.key ? a.key < b.key : a.index < b.index;
}

void heap_push(struct heap *heap, int64_t key, size_t index)
{
	const struct heap_item item = { key, index };
	size_t at = heap->count++;

	if (at == heap->capacity) {
		heap->capacity = MAX(2 * at, 16);
		heap->items = g_renew(struct heap_item, heap->items, heap->capacity);
	}
	for (; at && precedes(item, heap->items[(at - 1) / 2]); at = (at - 1) / 2)
		heap->items[at] = heap->items[(at - 1) / 2];
	heap->items[at] = item;
}

static void replace_first(struct heap *heap, struct heap_item item)
{
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
		child += child + 1 < heap->count &&
			 precedes(heap->items[child + 1], heap->items[child]);
		if (!precedes(heap->items[child], item))
			break;
		heap->items[at] = heap->items[child];
	}
	heap->items[at] = item;
}

void heap_pop(struct heap *heap)
{
	heap->count--;
	replace_first(heap, heap->items[heap->count]);
}

void heap_update(struct heap *heap, int64_t key)
{
	replace_first(heap, (struct heap_item){ key, heap->items[0].index });
}

void heap_clear(struct heap *heap)
{
	g_free(heap->items);
	*heap = (struct heap){ 0 };
}
