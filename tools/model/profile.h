/* The samples of one stall, summed by where they found the thread. It stands alone. */
#ifndef MODEL_PROFILE_H
#define MODEL_PROFILE_H

#include "process.h"

enum time_use {
	USE_UNKNOWN,
	USE_RUNNING,
	USE_KERNEL, /* running in the operating system, or in an uninterruptible sleep */
	USE_SLEEP,  /* for a time to pass */
	USE_INPUT,  /* waiting on a terminal or a socket */
	USE_IO,
	USE_LOCK, /* waiting on a mutex, condition, queue or thread */
	USE_GIL,
	USE_CHILD, /* waiting for a child process to end */
	USE_STOPPED,
	USE_OTHER_WAIT,
	USE_COUNT
};

struct profile_row {
	const struct stack *python, *native; /* whose frames of that kind count; or NULL */
	enum time_use use;
	const char *os_call; /* or NULL */
	int32_t holder;	     /* of what it waited for, or 0 */
	uint32_t samples;
	int64_t ns;
};

struct profile {
	uint32_t samples; /* these two include what has no row */
	int64_t ns;
	uint32_t early_samples; /* see CUDALAT_SAMPLE_EARLY */
	size_t count;
	struct profile_row rows[]; /* the longest first */
};

/* Of an array of struct stretch. Profiles are counted references, and both others accept NULL. */
const struct profile *profile_new(const GArray *stretches);
const struct profile *profile_ref(const struct profile *profile);
void profile_unref(const struct profile *profile);

#endif
