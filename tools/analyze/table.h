/*
 * Records by 64-bit id, up to a limit. A GHashTable behind a small cache, since every call in a
 * trace looks up several ids and nearly always the same few.
 */
#ifndef ANALYZE_TABLE_H
#define ANALYZE_TABLE_H

#include <stdint.h>

#include <glib.h>

#define TABLE_CACHE_BITS 9

struct table {
	GHashTable *records;
	size_t record_size, limit;
	struct table_slot {
		uint64_t id;
		void *record;
	} cache[1 << TABLE_CACHE_BITS];
};

/* `release` frees a record; mostly it is g_free. */
void table_init(struct table *table, size_t record_size, size_t limit, GDestroyNotify release);
void table_clear(struct table *table);
void table_remove(struct table *table, uint64_t id);
void table_remove_all(struct table *table);
void *table_load(struct table *table, uint64_t id, gboolean create);

static inline struct table_slot *table_slot(struct table *table, uint64_t id)
{
	return &table->cache[id * 0x9e3779b97f4a7c15u >> (64 - TABLE_CACHE_BITS)];
}

static inline void *table_find(struct table *table, uint64_t id)
{
	const struct table_slot *slot = table_slot(table, id);

	return slot->id == id && slot->record ? slot->record : table_load(table, id, FALSE);
}

/* Makes a record of zeros if there is none. NULL if the table is full. */
static inline void *table_get(struct table *table, uint64_t id)
{
	const struct table_slot *slot = table_slot(table, id);

	return slot->id == id && slot->record ? slot->record : table_load(table, id, TRUE);
}

/* For records that can be learnt again: a full table starts afresh. */
static inline void *table_get_or_forget(struct table *table, uint64_t id)
{
	void *record = table_get(table, id);

	if (record)
		return record;
	table_remove_all(table);
	return table_get(table, id);
}

/* The records in no order. Release the array with g_ptr_array_unref(). */
GPtrArray *table_records(const struct table *table);

#endif
