/* For records that are not in the cache. */
#ifndef UTIL_PREFETCH_H
#define UTIL_PREFETCH_H

#include <stddef.h>
#include <stdint.h>

#define PREFETCH_BYTES 768

/* For a walk through records of up to 128 bytes. */
static inline void prefetch_ahead(const void *record)
{
	__builtin_prefetch((const void *)((uintptr_t)record + PREFETCH_BYTES));
	__builtin_prefetch((const void *)((uintptr_t)record + PREFETCH_BYTES + 64));
}

static inline void prefetch_bytes(const void *start, size_t bytes)
{
	for (size_t at = 0; at < bytes; at += 64)
		__builtin_prefetch((const void *)((uintptr_t)start + at));
}

#endif
