#include "table.h"

#include <string.h>

G_STATIC_ASSERT(sizeof(gpointer) == sizeof(uint64_t));

static guint hash_id(gconstpointer id)
{
	return (guint)((uintptr_t)id * 0x9e3779b97f4a7c15u >> 32);
}

void table_init(struct table *table, size_t record_size, size_t limit, GDestroyNotify release)
{
	*table = (struct table){
		.records = g_hash_table_new_full(hash_id, NULL, NULL, release),
		.record_size = record_size,
		.limit = limit,
	};
}

void table_clear(struct table *table)
{
	g_hash_table_destroy(table->records);
}

void table_remove(struct table *table, uint64_t id)
{
	table_slot(table, id)->record = NULL;
	g_hash_table_remove(table->records, (gpointer)id);
}

void table_remove_all(struct table *table)
{
	memset(table->cache, 0, sizeof(table->cache));
	g_hash_table_remove_all(table->records);
}

void *table_load(struct table *table, uint64_t id, gboolean create)
{
	void *record = g_hash_table_lookup(table->records, (gpointer)id);

	if (!record && create && g_hash_table_size(table->records) < table->limit) {
		record = g_malloc0(table->record_size);
		g_hash_table_insert(table->records, (gpointer)id, record);
	}
	if (record)
		*table_slot(table, id) = (struct table_slot){ id, record };
	return record;
}

GPtrArray *table_records(const struct table *table)
{
	GPtrArray *records = g_ptr_array_new();
	GHashTableIter iterator;
	void *record;

	g_hash_table_iter_init(&iterator, table->records);
	while (g_hash_table_iter_next(&iterator, NULL, &record))
		g_ptr_array_add(records, record);
	return records;
}
