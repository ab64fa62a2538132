/* Pairs device records with their calls, and knows which launches are still without one. */
#ifndef DRAIN_PAIRING_H
#define DRAIN_PAIRING_H

#include "overdue.h"
#include "usage.h"

struct pairing {
	struct emitter *emitter;
	struct kernels *kernels;
	struct backlog *backlog;
	capacity_function *partition_capacity;
	uint64_t awaited, next_when_crowded;
	struct usage usage;
	struct overdue overdue;
	struct launches launches;
};

void pairing_init(struct pairing *pairing, struct streams *streams, struct kernels *kernels,
		  struct backlog *backlog, capacity_function *partition_capacity);

/* Takes every call, and gives it its correlation. `stream` may be NULL. */
void pairing_call(struct pairing *pairing, struct cudalat_call *call, const struct raw_call *raw,
		  struct stream *stream);

/* Emits the operation, unless its call is unknown and it `may_wait` for it. */
bool pairing_operation(struct pairing *pairing, const struct raw_operation *raw, bool may_wait);

/* Fills in the watermark and the count of a progress event that has its `at_ns`. */
void pairing_progress(struct pairing *pairing, struct cudalat_progress *progress);

#endif
