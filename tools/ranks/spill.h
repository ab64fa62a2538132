/* Blocks of one size that any thread may store: the first in memory, and the rest in a file. */
#ifndef RANKS_SPILL_H
#define RANKS_SPILL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SPILL_MEMORY_BYTES (4u << 20)

struct spill *spill_new(size_t block_bytes);
struct spill *spill_ref(struct spill *spill);
void spill_unref(struct spill *spill);

/* The number of a block that is yet to be written, so that the one before can lead to it. */
uint64_t spill_reserve(struct spill *spill);
/* These fail if the temporary file cannot be made, or its disk is full. */
bool spill_write(struct spill *spill, uint64_t number, const void *block);
bool spill_read(struct spill *spill, uint64_t number, void *block);

#endif
