/*
 * The first stage: checks and counts a process's events, resolves their ids and pairs each
 * operation with its call. It holds what the trace states, and concludes nothing.
 */
#ifndef MODEL_MODEL_H
#define MODEL_MODEL_H

#include "evidence.h"
#include "graphs.h"
#include "pending.h"
#include "read/symbols.h"
#include "thinned.h"
#include "trust.h"

/* What the models of one job share. */
struct job_model {
	struct names names;
	GPtrArray *models; /* by the index of their process */
	GArray *failures;  /* of struct failure */
	struct symbols *symbols;
	bool times_each_api;
};

struct model {
	struct process process;
	struct job_model *job;
	int64_t began_ns, clock_offset_ns;

	struct catalog catalog;
	struct trust trust;
	struct thinned thinned;
	struct pending pending;
	struct evidence evidence;
	struct graphs graphs;
	struct histogram calls, queues;

	int64_t complete_ns;	 /* the source's watermark; END_OF_TIME once it has ended */
	int64_t awaited_from_ns; /* the same, but it stays behind if the source breaks off */
	bool launch_seen;
};

/* `shared` may be NULL. */
void job_model_init(struct job_model *job, struct symbols *shared, bool times_each_api);
void job_model_clear(struct job_model *job);

/* Adds a process to the job. At most `window` of its calls wait for their operations. */
void model_init(struct model *model, struct job_model *job, const char *path, uint64_t window);
void model_clear(struct model *model);

/* These return false if the event makes no sense. The last takes any other that a model keeps. */
bool model_take_call(struct model *model, const struct cudalat_call *event);
bool model_take_operation(struct model *model, const struct cudalat_operation *event);
bool model_take(struct model *model, const struct cudalat_event *event);

/* The stack that was taken at the call that this thread entered then, or NULL. */
const struct stack *model_site(struct model *model, int32_t tid, int64_t enter_ns);

#endif
