/* Where a process's chunks go. The writer thread makes every call; each returns 0 or an errno. */
#ifndef SINK_STORE_H
#define SINK_STORE_H

#include <stddef.h>
#include <stdint.h>

struct store {
	/* Tried again before each chunk until it succeeds. */
	int (*begin)(const char *folder_name, const char *metadata);
	/* A whole packet, or nothing of it. */
	int (*append)(uint32_t chunk, const void *packet, size_t bytes);
	int (*drop)(uint32_t chunk);
	/* These may be NULL. The first comes before the last packet. */
	void (*make_room)(void);
	void (*end)(void);
};

/* Files under CUDALAT_OUTPUT. */
extern const struct store file_store;

#endif
