/* What a thread did from moment to moment, by the library's samples or an import's places. */
#ifndef MODEL_STRETCHES_H
#define MODEL_STRETCHES_H

#include "model.h"
#include "profile.h"
#include "util/coverage.h"

/* It points into the model, and so lasts only until that takes another event. */
struct stretch {
	struct interval during;
	int64_t ns; /* how much of it lies in the time that was asked about */
	enum time_use use;
	const char *os_call;		     /* or NULL */
	const struct stack *native, *python; /* the stacks that have those frames, or NULL */
	bool python_is_callers;		     /* the thread runs none, and another waits for it */

	/* These are NULL in an import. */
	const struct thread_sample *sample;
	const struct thread_sample *holder; /* of what it waits for, or NULL */
	const struct thread_sample *root; /* the last of those that the holder waits for, or NULL */
	bool others_seen;		  /* the other Python threads were sampled with it */
	bool others_idle;		  /* all of them waited too */
	bool others_work;		  /* one of them did more than wait or sleep */
	bool others_listen;		  /* one of them waited on a socket */
};

/* Some time of one thread. */
struct thread_span {
	int32_t tid;
	struct pieces pieces;
	bool in_call;	  /* it was inside one CUDA call, and otherwise between calls */
	int64_t since_ns; /* an earlier sample speaks for it only if its stall began from here on */
	struct pieces apart; /* samples that were taken in here speak for no time outside */
};

/* In order of time. NULL if the trace has none, which is cheap to find. */
GArray *stretches_within(struct model *model, const struct thread_span *time);

/* Whether any thread was sampled by chance in that time. */
bool has_early_sample(const struct model *model, struct interval during);

/* A stretch of no length for one sample of any thread. */
struct stretch stretch_of(struct model *model, const struct thread_sample *sample);

/* For a thread with no Python: the stack of one that waited in native code at `ns`, or NULL. */
const struct stack *python_caller_at(struct model *model, int32_t tid, int64_t ns);

/* The latest sample of each stalled thread, the latest first. Of `const struct thread_sample *`. */
GPtrArray *latest_samples(const struct model *model);

#endif
