/* What a trace lacks that could hide a stall. */
#ifndef SUMMARY_WARNINGS_H
#define SUMMARY_WARNINGS_H

#include "model/process.h"

/* In the order in which reports list them. */
enum warning_kind {
	WARNING_UNFINISHED,	 /* `unfinished` */
	WARNING_MORE_UNFINISHED, /* `count` more than are listed */
	WARNING_NO_END,		 /* `count` device records had not come */
	WARNING_UNTRACED_ON_GPU, /* `count` children; see analysis.untraced */
	WARNING_UNTRACED_DRIVER,
	WARNING_REMOVED, /* `count` recordings */
	WARNING_LOSS,	 /* `count` of `loss_kind`, for `reason` */
	/* These give the `count` of struct totals. */
	WARNING_DROPPED_EARLIER,
	WARNING_MISSING,
	WARNING_UNPAIRED,
	WARNING_BAD_TIMES,
	WARNING_INVALID,
	WARNING_UNKNOWN_DELAY,
	WARNING_ESTIMATED,
	WARNING_BLIND_SPOT, /* `blind_spot` */
	WARNING_NO_WORK,
};

/* The processes that something holds for. */
struct affected {
	const struct process *first;
	size_t count;
};

struct warning {
	enum warning_kind kind;
	uint64_t count;
	struct affected affected; /* none, if it is about the job as a whole */
	const struct unfinished *unfinished;
	const struct blind_spot *blind_spot;
	enum cudalat_loss_kind loss_kind;
	const char *reason;
};

struct analysis;

/* An array of struct warning, which point into the analysis. */
GArray *warnings_find(const struct analysis *analysis);

/* The first stretch without a capability, or NULL. Adds the processes that have one. */
const struct blind_spot *find_blind_spot(const struct analysis *analysis,
					 enum cudalat_capability capability,
					 struct affected *affected);

/* Without these capabilities a stall can pass unseen; without the others, only its cause. */
static inline bool is_vital(enum cudalat_capability capability)
{
	return capability == CUDALAT_CAPABILITY_DEVICE_TIMES ||
	       capability == CUDALAT_CAPABILITY_ORDERING;
}

static inline void affected_add(struct affected *affected, const struct process *process)
{
	if (affected->count++ == 0)
		affected->first = process;
}

#endif
