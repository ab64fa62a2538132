/*
 * A set of byte strings that only grows, in fixed memory, without locks. Equal strings have one
 * entry, which never moves. Memory is touched as it is used.
 */
#ifndef EVIDENCE_INTERN_H
#define EVIDENCE_INTERN_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#define INTERN_MAX_ENTRIES 16384

struct interned {
	uint32_t id; /* from 1 */
	uint32_t size;
	uint64_t hash;
	uint64_t note; /* the user's; 0 at first */
	char bytes[];  /* aligned to 8, and followed by a NUL */
};

/* Starts out as zeros. Positions are indexes into the arena, plus 1. */
struct intern_index {
	_Atomic uint32_t by_hash[2 * INTERN_MAX_ENTRIES];
	_Atomic uint32_t by_id[INTERN_MAX_ENTRIES + 1];
	_Atomic uint32_t entries;
	_Atomic uint32_t used_words;
};

struct intern_table {
	struct intern_index *index;
	uint64_t *arena;
	uint32_t arena_words;
};

#define INTERN_TABLE(name, arena_bytes)                  \
	static struct intern_index name##_index;         \
	static uint64_t name##_arena[(arena_bytes) / 8]; \
	static const struct intern_table name = { &name##_index, name##_arena, (arena_bytes) / 8 }

uint64_t intern_hash(const void *bytes, size_t size);

/* NULL if it is not there. */
struct interned *intern_find(const struct intern_table *table, const void *bytes, size_t size);
struct interned *intern_by_id(const struct intern_table *table, uint32_t id);

/* Finds or adds. NULL if there is no room. */
struct interned *intern(const struct intern_table *table, const void *bytes, size_t size);

#endif
