/* Turns CUPTI's activity records into raw operations and spans, in a ring of their own. */
#ifndef DEVICE_CUPTI_RECORDS_H
#define DEVICE_CUPTI_RECORDS_H

#include "clock.h"
#include "newer.h"
#include "record/ring.h"

bool records_prepare(void);

/* NULL until records_prepare(). */
struct ring *records_ring(void);

void records_follow_clock(clock_function *clock);
/* `info` describes user-defined records, and is NULL for the usual ones. */
void records_read(uint8_t *buffer, size_t bytes, const struct completion_info *info);

/* How many records so far were of work that had not ended when a forced flush took them. */
uint64_t records_unfinished(void);

#endif
