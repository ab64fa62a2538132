/* Reads all ranks' collectives side by side, in order of their end, and says which are one. */
#include "ranks.h"
#include "util/heap.h"
#include "util/prefetch.h"

/* Matched by their ends, kernels end within this and a tenth of the exchange itself. */
#define ENDS_APART_NS (20 * US)
#define MAX_ENDS_APART_NS (2 * MS)
/* So many kernels of each rank, or in all, wait for ranks that may have no record of theirs. */
#define OPEN_FOR_EACH_RANK 16
#define LEAST_OPEN 65536
/* A rank's earlier collectives may end after this one starts, on other streams. */
#define RECENT_ENDS 8

struct cursor {
	struct track_reader reader;
	const struct collective *next;
	int64_t ends_ns[RECENT_ENDS];
	struct rank *rank;
	int64_t offset_ns; /* from its process's clock to the aligned one */
};

/* Kernels that seem to be one collective. */
struct match {
	uint64_t key[2]; /* the communicator and sequence, or else the clock and name */
	GArray *arrivals;
	int64_t exchange_ns; /* the shortest of them */
	GList link;
};

struct matcher {
	const struct ranks *ranks;
	uint64_t *last_matches; /* by rank */
	GHashTable *by_number, *by_end;
	GQueue open; /* the oldest first */
	size_t open_arrivals;
	uint64_t matches;
	void (*take)(struct arrival *arrivals, size_t count, void *context);
	void *context;
};

static guint hash_match(const void *pointer)
{
	const uint64_t *key = pointer;

	return (guint)hash_pair(hash_pair(key[0], 0), key[1]);
}

static gboolean is_same_match(const void *a, const void *b)
{
	const uint64_t *left = a, *right = b;

	return left[0] == right[0] && left[1] == right[1];
}

/* No rank can finish an all-reduce before all have begun it. */
static bool may_be_one(const struct arrival *first, const struct arrival *other)
{
	return !first->kernel.is_all_reduce || first->rank->clock != other->rank->clock ||
	       other->start_ns - first->end_ns - MAX_ENDS_APART_NS <=
		       clamp_time(first->rank->error_ns + other->rank->error_ns);
}

/* With two of one rank among them, it is doubtful. */
static void close_match(struct matcher *matcher, struct match *match)
{
	struct arrival *all = (struct arrival *)match->arrivals->data;
	size_t count = match->arrivals->len;
	bool is_sure = count > 1;

	matcher->matches++;
	for (size_t i = 0; i < count; i++) {
		uint64_t *last_match = &matcher->last_matches[all[i].rank->index];

		is_sure &= *last_match != matcher->matches && may_be_one(all, &all[i]);
		*last_match = matcher->matches;
	}
	g_hash_table_remove(all->kernel.numbered ? matcher->by_number : matcher->by_end, match);
	g_queue_unlink(&matcher->open, &match->link);
	matcher->open_arrivals -= count;
	if (is_sure)
		matcher->take(all, count, matcher->context);
	g_array_unref(match->arrivals);
	g_free(match);
}

static struct match *join(struct matcher *matcher, GHashTable *table, const uint64_t key[2],
			  const struct arrival *arrival)
{
	struct match *match = g_hash_table_lookup(table, key);

	if (!match) {
		match = g_new(struct match, 1);
		*match = (struct match){ { key[0], key[1] },
					 g_array_new(FALSE, FALSE, sizeof(struct arrival)),
					 END_OF_TIME,
					 { .data = match } };
		g_hash_table_add(table, match);
		g_queue_push_tail_link(&matcher->open, &match->link);
	}
	match->exchange_ns = MIN(match->exchange_ns, arrival->end_ns - arrival->start_ns);
	g_array_append_vals(match->arrivals, arrival, 1);
	matcher->open_arrivals++;
	return match;
}

/* Ranks of one collective run at the same time, and end together. */
static bool ends_with_match(const struct match *match, const struct arrival *other)
{
	const struct arrival *first = (const struct arrival *)match->arrivals->data;
	int64_t error_ns = clamp_time(first->rank->error_ns + other->rank->error_ns);
	int64_t exchange_ns = MIN(match->exchange_ns, other->end_ns - other->start_ns);

	return other->start_ns - error_ns < first->end_ns &&
	       ABS(other->end_ns - first->end_ns) - error_ns <=
		       ENDS_APART_NS + MIN(exchange_ns / 10, MAX_ENDS_APART_NS);
}

static void add_arrival(struct matcher *matcher, struct arrival *arrival)
{
	struct collective *kernel = &arrival->kernel;
	const GPtrArray *members = kernel->numbered
					   ? g_hash_table_lookup(matcher->ranks->communicators,
								 (void *)kernel->communicator)
					   : NULL;

	/* A number that no other rank has may be that of a call which launched nothing. */
	kernel->numbered = members && members->len > 1;
	if (kernel->numbered) {
		const uint64_t key[] = { kernel->communicator, kernel->sequence };
		struct match *match = join(matcher, matcher->by_number, key, arrival);

		if (match->arrivals->len == members->len)
			close_match(matcher, match);
		return;
	}

	const uint64_t key[] = { arrival->rank->clock, (uintptr_t)kernel->name };
	struct match *match = g_hash_table_lookup(matcher->by_end, key);

	if (match && !ends_with_match(match, arrival))
		close_match(matcher, match);
	join(matcher, matcher->by_end, key, arrival);
}

static int64_t aligned(const struct cursor *cursor, int64_t ns)
{
	return clamp_time(ns + cursor->offset_ns);
}

/*
 * The state of thousands of ranks outgrows the cache. The heap's upper levels hold those whose turn
 * comes soon: fetch the cursors of the third, and what those of the second point to.
 */
static void prefetch_next(const struct heap *heap, const struct cursor *cursors)
{
	for (size_t i = 1; i < MIN(heap->count, 7); i++) {
		const struct cursor *cursor = &cursors[heap->items[i].index];

		if (i > 2) {
			prefetch_bytes(cursor, sizeof(*cursor));
			continue;
		}
		prefetch_bytes(cursor->next, 2 * sizeof(*cursor->next));
		__builtin_prefetch(&cursor->rank->index);
	}
}

static struct arrival take_arrival(struct cursor *cursor)
{
	const struct collective *kernel = cursor->next;
	struct arrival arrival = { *kernel, cursor->rank, aligned(cursor, kernel->start_ns),
				   aligned(cursor, kernel->end_ns), 0 };
	int64_t *oldest_ns = &cursor->ends_ns[cursor->reader.taken % RECENT_ENDS];

	arrival.since_ns = MIN(*oldest_ns, kernel->start_ns);
	for (size_t i = 0; i < RECENT_ENDS; i++)
		if (cursor->ends_ns[i] <= kernel->start_ns)
			arrival.since_ns = MAX(arrival.since_ns, cursor->ends_ns[i]);
	*oldest_ns = kernel->end_ns;
	cursor->next = track_reader_next(&cursor->reader);
	return arrival;
}

void ranks_match(const struct ranks *ranks,
		 void (*take)(struct arrival *arrivals, size_t count, void *context), void *context)
{
	g_autoptr(GHashTable) by_number = g_hash_table_new(hash_match, is_same_match);
	g_autoptr(GHashTable) by_end = g_hash_table_new(hash_match, is_same_match);
	g_autofree struct cursor *cursors = g_new0(struct cursor, ranks->all->len);
	g_autofree struct collective_block *blocks =
		g_new(struct collective_block, ranks->all->len);
	uint64_t *last_matches = g_new0(uint64_t, ranks->all->len);
	struct matcher matcher = { ranks,  last_matches, by_number,
				   by_end, .take = take, .context = context };
	size_t most_open = MAX(OPEN_FOR_EACH_RANK * ranks->all->len, LEAST_OPEN);
	struct heap heap = { 0 };

	for (size_t i = 0; i < ranks->all->len; i++) {
		struct rank *rank = cursors[i].rank = ranks->all->pdata[i];

		cursors[i].offset_ns = aligned_offset(rank);
		track_reader_init(&cursors[i].reader, rank->track, ranks->spill, &blocks[i]);
		cursors[i].next = track_reader_next(&cursors[i].reader);
		if (cursors[i].next)
			heap_push(&heap, aligned_time(rank, cursors[i].next->end_ns), i);
	}
	while (heap.count) {
		struct cursor *cursor = &cursors[heap.items[0].index];
		struct arrival arrival = take_arrival(cursor);

		prefetch_next(&heap, cursors);
		add_arrival(&matcher, &arrival);
		while (matcher.open_arrivals > most_open)
			close_match(&matcher, matcher.open.head->data);
		if (cursor->next)
			heap_update(&heap, aligned(cursor, cursor->next->end_ns));
		else
			heap_pop(&heap);
	}
	while (matcher.open.head)
		close_match(&matcher, matcher.open.head->data);
	heap_clear(&heap);
	g_free(last_matches);
}
