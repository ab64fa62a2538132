/* Pairs device records with their calls, and knows which launches are still without one. */
#ifndef DRAIN_PAIRING_H
#define DRAIN_PAIRING_H

#include "streams.h"

void pairing_forget(void);

/* Takes every call, and gives it its correlation. `stream` may be NULL. */
void pairing_call(struct cudalat_call *call, const struct raw_call *raw, struct stream *stream);

/* Emits the operation, unless its call is unknown and it `may_wait` for it. */
bool pairing_operation(const struct raw_operation *raw, bool may_wait);

/* Fills in the watermark and the count of a progress event that has its `at_ns`. */
void pairing_progress(struct cudalat_progress *progress);

/* From any thread: when the oldest launch that awaits its record returned, or INT64_MAX. */
int64_t pairing_oldest_awaited_ns(void);

/* For any thread, and true once: so many launches await records that some may be forgotten. */
bool pairing_became_crowded(void);

#endif
