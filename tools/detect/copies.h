/*
 * Finds copies to or from the host that the next work of their stream had to wait for. The GPU
 * counts as busy meanwhile, but it could have computed too.
 */
#ifndef DETECT_COPIES_H
#define DETECT_COPIES_H

#include "late.h"

/* Copies that follow each other closely in one stream. */
struct copy_run {
	struct interval during; /* ends at 0 if the stream's latest work is no such copy */
	int64_t awaited_ns;	/* how much of it their thread spent in calls that waited */
	uint32_t stream;
	uint8_t device;
	struct hold longest;
};

/* All zeros is a new one. */
struct copies {
	struct copy_run runs[LATE_STREAMS];
};

static inline struct copy_run *copy_run_of(struct copies *copies, uint32_t stream)
{
	return &copies->runs[stream % LATE_STREAMS];
}

static inline bool is_host_copy(const struct work *work)
{
	return work->kind == CUDALAT_OPERATION_COPY_HTOD ||
	       work->kind == CUDALAT_OPERATION_COPY_DTOH;
}

bool copies_measure_any(struct copies *copies, const struct launch *launch, int64_t threshold_ns,
			struct lateness *found);

/* Call it for each measurable launch. Returns whether its work was held up by such copies. */
static inline bool copies_measure(struct copies *copies, const struct launch *launch,
				  int64_t threshold_ns, struct lateness *found)
{
	return (copy_run_of(copies, launch->thread->work_stream)->during.end ||
		(launch->on_gpu && is_host_copy(launch->work))) &&
	       copies_measure_any(copies, launch, threshold_ns, found);
}

#endif
