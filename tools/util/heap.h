/* A priority queue: the least key comes first, and of equal keys the least index. */
#ifndef UTIL_HEAP_H
#define UTIL_HEAP_H

#include <stddef.h>
#include <stdint.h>

struct heap_item {
	int64_t key;
	size_t index;
};

/* All zeros is an empty one. The first is `items[0]`. */
struct heap {
	struct heap_item *items;
	size_t count, capacity;
};

void heap_push(struct heap *heap, int64_t key, size_t index);
void heap_pop(struct heap *heap);
/* Gives the first item another key. */
void heap_update(struct heap *heap, int64_t key);
void heap_clear(struct heap *heap);

#endif
