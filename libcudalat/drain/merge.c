#include "merge.h"

static const struct raw_header *record_at(const struct cursor *cursor)
{
	return (const void *)(cursor->ring->data + (cursor->at & (cursor->ring->capacity - 1)));
}

/* The next record's place in the order: a call's exit, a sample's time, else 0; or INT64_MAX. */
static int64_t due_ns(const struct cursor *cursor)
{
	if (cursor->at == cursor->end)
		return INT64_MAX;

	const struct raw_header *record = record_at(cursor);

	if (record->type == RAW_CALL)
		return ((const struct raw_call *)record)->exit_ns;
	return record->type == RAW_SAMPLE ? ((const struct raw_sample *)record)->at_ns : 0;
}

static void consume_until(struct translator *translator, struct cursor *cursor, int64_t until_ns,
			  int64_t horizon_ns)
{
	while (due_ns(cursor) <= until_ns) {
		const struct raw_header *record = record_at(cursor);

		if (record->type == RAW_THREAD)
			cursor->ring->tail_tid = ((const struct raw_thread *)record)->tid;
		else
			translate(translator, record, cursor->ring->tail_tid, horizon_ns);
		cursor->at += record->bytes;
		/* Now and then, since the writer reads this line. */
		if (cursor->at - atomic_load_explicit(&cursor->ring->tail, memory_order_relaxed) >
		    cursor->ring->capacity / 32)
			atomic_store_explicit(&cursor->ring->tail, cursor->at,
					      memory_order_release);
	}
}

void merge_rings(struct translator *translator, struct cursor *cursors, unsigned count,
		 int64_t cut_ns, int64_t horizon_ns)
{
	for (;;) {
		int64_t first_ns = INT64_MAX, second_ns = cut_ns;
		struct cursor *first = NULL;

		for (unsigned i = 0; i < count; i++) {
			int64_t ns = due_ns(&cursors[i]);

			if (ns < first_ns) {
				second_ns = first_ns < second_ns ? first_ns : second_ns;
				first_ns = ns;
				first = &cursors[i];
			} else if (ns < second_ns) {
				second_ns = ns;
			}
		}
		if (!first || first_ns > cut_ns)
			break;
		consume_until(translator, first, second_ns, horizon_ns);
	}
	for (unsigned i = 0; i < count; i++)
		cursors[i].ring->tail = cursors[i].at;
}

struct cursor cursor_of(struct ring *ring)
{
	uint64_t end = ring->head;

	return (struct cursor){ ring, ring->tail, end };
}
