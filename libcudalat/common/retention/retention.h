/*
 * Keeps one process's folder under its bound. The first chunks stay, since they hold the warm-up,
 * and so do the newest. Those between are thinned into one file of excerpts, and deleted.
 * The library uses this for its own files, and `cudalat attach` for those that it writes.
 */
#ifndef COMMON_RETENTION_RETENTION_H
#define COMMON_RETENTION_RETENTION_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#include "../size.h"
#include "scan.h"

/* While a thread makes a pass, all but `is_done` is that thread's. */
struct thinning_pass {
	int folder;
	struct chunk_range range;
	uint64_t excerpts_bytes; /* the most that they may take; afterwards what they do */
	uint64_t freed_bytes;
	unsigned stalls; /* how many are likely to fit into the excerpts; 0 if unknown */
	_Atomic bool is_done;
};

/* All zeros but for `max_bytes` is an empty one. The bound may change at any time. */
struct retention {
	uint64_t max_bytes;
	uint64_t bytes; /* of the chunks and the excerpts */
	/* Chunks from `thinned` to before `recent` are gone. The two are equal until some are. */
	uint32_t first, thinned, recent, newest;

	/* If this is NULL or fails, the caller waits for each pass. */
	bool (*start_thread)(pthread_t *thread, const char *name, void *(*run)(void *),
			     void *argument);
	bool is_thinning;
	pthread_t thread;
	struct thinning_pass pass;
};

/* How large a chunk should be. */
uint64_t retention_chunk_bytes(uint64_t max_bytes);

/* If not, there is no need to call retention_make_room(). */
bool retention_needs_room(const struct retention *retention, size_t more_bytes);

/* Before `bytes` are added to chunk `number`, which stays. `folder` is a descriptor. */
void retention_make_room(struct retention *retention, int folder, uint32_t number, size_t bytes);

/* Waits for a pass that is under way. Call it before the struct goes, or the folder is read. */
void retention_finish(struct retention *retention);

/* Chunks come in order, and none is skipped. */
void retention_add(struct retention *retention, uint32_t number, size_t bytes);

#endif
