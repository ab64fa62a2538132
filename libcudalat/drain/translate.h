/* From the raw records of the rings to the events of the trace. */
#ifndef DRAIN_TRANSLATE_H
#define DRAIN_TRANSLATE_H

#include "pairing.h"
#include "waits.h"

#define MAX_WAITING 8192

/* All that one recording knows. */
struct translator {
	int64_t began_ns;	/* calls that returned before are an earlier recording's */
	_Atomic int64_t end_ns; /* work that starts later belongs to calls that are not recorded */
	struct emitter emitter;
	struct kernels kernels;
	struct streams streams;
	struct waits waits;
	struct pairing pairing;
	unsigned waiting_count;
	struct raw_operation waiting[MAX_WAITING]; /* for their calls */
};

/* `epoch` is the last of any earlier recording. NULL without memory. */
struct translator *translator_new(const struct cudalat_process *process, uint32_t epoch,
				  struct backlog *backlog, capacity_function *partition_capacity);
void translator_free(struct translator *self);

/*
 * Calls must come in order of exit. `horizon_ns` is the earliest entry of a call that may yet
 * start work and has not come: operations that arrived since then wait for it.
 */
void translate(struct translator *self, const struct raw_header *record, int32_t tid,
	       int64_t horizon_ns);
void translate_waiting_operations(struct translator *self, int64_t horizon_ns);

#endif
