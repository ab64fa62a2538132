/*
 * Thins chunks into a file that stands in for them: the exact sums of their `usage` events, a
 * weighted sample of their `stall` events, and the events around each stall in the sample.
 */
#ifndef COMMON_RETENTION_EXCERPTS_H
#define COMMON_RETENTION_EXCERPTS_H

#include "scan.h"

/* Its name until it is whole. */
#define EXCERPTS_DRAFT_NAME ".excerpts"

/*
 * Puts the excerpts of `range.first` in place at once, or returns false and changes nothing.
 * `*stalls` carries from one call to the next how many fit; it begins as 0.
 */
bool excerpts_write(int folder, struct chunk_range range, uint64_t max_bytes, unsigned *stalls);

#endif
