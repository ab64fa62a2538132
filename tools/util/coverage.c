#include "coverage.h"

#include <string.h>

#define MAX_ITEMS 16384

/* The first item that ends at `ns` or later. */
static size_t first_reaching(const struct coverage *coverage, int64_t ns)
{
	size_t low = coverage->count, high = low;

	/* Most are near the end. */
	for (size_t step = 1; low && coverage->items[low - 1].end >= ns; step *= 4) {
		high = low - 1;
		low -= MIN(low, step);
	}
	while (low < high) {
		size_t middle = (low + high) / 2;

		if (coverage->items[middle].end < ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void make_room(struct coverage *coverage)
{
	if (coverage->capacity < MAX_ITEMS || coverage->keeps_all) {
		coverage->capacity = MAX(coverage->capacity * 2, 16);
		coverage->items = g_renew(struct interval, coverage->items, coverage->capacity);
		return;
	}
	coverage->count = MAX_ITEMS / 2;
	coverage->floor = coverage->items[coverage->count - 1].end;
	memcpy(coverage->items, coverage->items + coverage->count,
	       coverage->count * sizeof(struct interval));
}

int64_t coverage_merge(struct coverage *coverage, int64_t start, int64_t end)
{
	if (coverage->count == coverage->capacity)
		make_room(coverage);
	start = MAX(start, coverage->floor);
	if (end <= start)
		return 0;

	struct interval *items = coverage->items, merged = { start, end };
	size_t first = first_reaching(coverage, start), after = first;
	int64_t fresh = end - start;

	for (; after < coverage->count && items[after].start <= end; after++) {
		fresh -= overlap(items[after], start, end);
		merged.start = MIN(merged.start, items[after].start);
		merged.end = MAX(merged.end, items[after].end);
	}
	if (after < coverage->count && after != first + 1)
		memmove(items + first + 1, items + after,
			(coverage->count - after) * sizeof(*items));
	items[first] = merged;
	coverage->count = coverage->count + 1 - (after - first);
	coverage->total += fresh;
	return fresh;
}

void coverage_unite(struct coverage *into, const struct coverage *from)
{
	const struct coverage *both[] = { into, from };
	struct coverage united = { .keeps_all = true };
	int64_t beyond_ns[] = { into->total, from->total };

	for (size_t at[2] = { 0 }; at[0] < into->count || at[1] < from->count;) {
		bool side = at[0] == into->count ||
			    (at[1] < from->count &&
			     from->items[at[1]].start < into->items[at[0]].start);
		struct interval item = both[side]->items[at[side]++];

		coverage_add(&united, item.start, item.end);
		beyond_ns[side] -= length(item);
	}
	accumulate(&united.total, MAX(beyond_ns[0], beyond_ns[1]));
	coverage_clear(into);
	*into = united;
}

struct coverage coverage_copy(const struct coverage *coverage)
{
	struct coverage copy = *coverage;

	copy.items = g_memdup2(coverage->items, coverage->capacity * sizeof(*copy.items));
	return copy;
}

void coverage_clear(struct coverage *coverage)
{
	g_free(coverage->items);
	*coverage = (struct coverage){ 0 };
}

int64_t coverage_within(const struct coverage *coverage, struct interval interval)
{
	int64_t covered = 0;

	for (size_t i = first_reaching(coverage, interval.start);
	     i < coverage->count && coverage->items[i].start < interval.end; i++)
		covered += overlap(coverage->items[i], interval.start, interval.end);
	return covered;
}

struct pieces coverage_holes(const struct coverage *coverage, struct interval interval)
{
	struct pieces holes = { 0 };
	int64_t at = MAX(interval.start, coverage->floor);

	for (size_t i = first_reaching(coverage, at);
	     i < coverage->count && coverage->items[i].start < interval.end; i++) {
		pieces_add(&holes, at, coverage->items[i].start);
		at = coverage->items[i].end;
	}
	pieces_add(&holes, at, interval.end);
	return holes;
}

static void remove_piece(struct pieces *pieces, size_t index)
{
	pieces->count--;
	for (size_t i = index; i < pieces->count; i++)
		pieces->items[i] = pieces->items[i + 1];
}

void pieces_add(struct pieces *pieces, int64_t start, int64_t end)
{
	if (end <= start)
		return;
	if (pieces->count == PIECES_MAX) {
		size_t shortest = 0;

		for (size_t i = 1; i < PIECES_MAX; i++)
			if (length(pieces->items[i]) < length(pieces->items[shortest]))
				shortest = i;
		if (end - start <= length(pieces->items[shortest]))
			return;
		remove_piece(pieces, shortest);
	}
	pieces->items[pieces->count++] = (struct interval){ start, end };
}

int64_t pieces_overlap(const struct pieces *pieces, int64_t start, int64_t end)
{
	int64_t sum = 0;

	for (size_t i = 0; i < pieces->count; i++)
		sum += overlap(pieces->items[i], start, end);
	return sum;
}

int64_t pieces_length(const struct pieces *pieces)
{
	return pieces_overlap(pieces, 0, END_OF_TIME);
}

struct pieces pieces_within(const struct pieces *pieces, struct interval interval)
{
	struct pieces within = { 0 };

	for (size_t i = 0; i < pieces->count; i++)
		pieces_add(&within, MAX(pieces->items[i].start, interval.start),
			   MIN(pieces->items[i].end, interval.end));
	return within;
}

void pieces_keep_last(struct pieces *pieces, int64_t ns)
{
	int64_t surplus = pieces_length(pieces) - ns;

	while (pieces->count && surplus >= length(pieces->items[0])) {
		surplus -= length(pieces->items[0]);
		remove_piece(pieces, 0);
	}
	if (pieces->count && surplus > 0)
		pieces->items[0].start += surplus;
}
