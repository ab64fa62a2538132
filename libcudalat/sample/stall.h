/* The samples of one thread's stall, with those of the threads that hold it up. */
#ifndef SAMPLE_STALL_H
#define SAMPLE_STALL_H

#include "capture.h"
#include "position.h"
#include "probe.h"

/* The victim, and up to three threads that each hold up the one before. */
#define MAX_CHAIN 4

/* Zeroed at first. */
struct stall {
	struct position position;
	int64_t sampled_ns; /* 0 before its first sample */
	int64_t bystanders_due_ns;
	struct probe chain[MAX_CHAIN], caller;
	size_t new_bytes; /* of trace, for the sampler to take */

	/* A sample whose last thread was running is held back until that gives its native stack. */
	struct cudalat_sample held;
	unsigned held_count;
	bool has_caller;
	struct capture *capture;
	int32_t captured_tid;
};

/* Ends the one before, if this is another. */
void stall_follow(struct stall *stall, struct position position);

void stall_sample(struct stall *stall, const struct ring *ring);

/* Records the sample that was held back, if its native stack has come. */
void stall_collect(struct stall *stall, const struct ring *ring);

#endif
