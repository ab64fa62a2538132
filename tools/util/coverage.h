/* A union of intervals. It remembers the latest few thousand, and the length of all. */
#ifndef UTIL_COVERAGE_H
#define UTIL_COVERAGE_H

#include "interval.h"

/* All zeros is an empty one. */
struct coverage {
	struct interval *items; /* in order, and apart */
	size_t count, capacity;
	int64_t total;
	int64_t floor;	/* what lay before this is forgotten, and nothing can be added there */
	bool keeps_all; /* it forgets nothing, so that it can be united with others */
};

#define PIECES_MAX 4

/* A few intervals, in order and apart. */
struct pieces {
	size_t count;
	struct interval items[PIECES_MAX];
};

int64_t coverage_merge(struct coverage *coverage, int64_t start, int64_t end);

/* Returns how much of the interval was not covered before. Most begin after all the others. */
static inline int64_t coverage_add(struct coverage *coverage, int64_t start, int64_t end)
{
	if (!coverage->count || coverage->count == coverage->capacity || end <= start ||
	    start < coverage->items[coverage->count - 1].start)
		return coverage_merge(coverage, start, end);

	struct interval *last = &coverage->items[coverage->count - 1];
	int64_t fresh = MAX(end - MAX(start, last->end), 0);

	if (start > last->end)
		coverage->items[coverage->count++] = (struct interval){ start, end };
	else
		last->end += fresh;
	coverage->total += fresh;
	return fresh;
}

/* Of the time that their totals have beyond their items, the larger counts. */
void coverage_unite(struct coverage *into, const struct coverage *from);
struct coverage coverage_copy(const struct coverage *coverage);
void coverage_clear(struct coverage *coverage);

int64_t coverage_within(const struct coverage *coverage, struct interval interval);

/* The longest parts of `interval` that are known not to be covered. */
struct pieces coverage_holes(const struct coverage *coverage, struct interval interval);

/* Appends a piece unless it is empty. If there are too many, the shortest gives way. */
void pieces_add(struct pieces *pieces, int64_t start, int64_t end);
int64_t pieces_length(const struct pieces *pieces);
int64_t pieces_overlap(const struct pieces *pieces, int64_t start, int64_t end);

/* From the start of the first to the end of the last. There must be one. */
static inline struct interval pieces_span(const struct pieces *pieces)
{
	return (struct interval){ pieces->items[0].start, pieces->items[pieces->count - 1].end };
}

struct pieces pieces_within(const struct pieces *pieces, struct interval interval);

/* Keeps only their last `ns`. */
void pieces_keep_last(struct pieces *pieces, int64_t ns);

#endif
