/* Where a process's chunks go, and are kept under their bound. The writer thread makes every call;
 * an int is 0 or an errno. */
#ifndef SINK_STORE_H
#define SINK_STORE_H

#include <stddef.h>
#include <stdint.h>

struct store {
	/* Tried again before each chunk until it succeeds. Both texts last until the end. */
	int (*begin)(const char *folder_name, const char *metadata);
	/* A whole packet, or nothing of it. */
	int (*append)(uint32_t chunk, const void *packet, size_t bytes);
	/* These may be NULL. The first comes before the last packet. */
	void (*make_room)(void);
	void (*end)(void);
	uint64_t (*max_bytes)(void); /* of a store whose bound can change */
};

/* Deleted at the end, so that the last `loss` fits even on a full disk. CTF readers skip it. */
#define RESERVE_NAME ".reserve"

/* Files under CUDALAT_OUTPUT. */
extern const struct store file_store;

#endif
