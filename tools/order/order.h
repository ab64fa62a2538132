/*
 * The second stage: settles a process's calls. That is, it takes each in order of exit once all
 * that bears on it has been read, and works out when its work was ready to run.
 */
#ifndef ORDER_ORDER_H
#define ORDER_ORDER_H

#include "history.h"
#include "marks.h"
#include "model/model.h"
#include "streams.h"

/* What one GPU has done for the process. */
struct gpu {
	const struct device *device;
	struct interval active;
	struct coverage busy;
	int64_t drained_ns; /* when the work launched so far ends; 0 if that is unknown */
	uint64_t last_signature;
	bool unseen_nodes; /* `busy` holds graphs whose kernels may be missing */
};

/* A thread, as of its last settled call. */
struct thread_state {
	struct gpu *gpu; /* of its latest launch; NULL if it has made none */
	const struct api *last_api;
	bool has_waited; /* for the GPU, since its last launch */
	uint64_t last_signature;
	int64_t last_exit_ns;
	int64_t work_end_ns; /* of its latest work, which ran in `work_stream`; or 0 */
	uint32_t work_stream;
};

/* What the processes of one job share. */
struct job_order {
	GHashTable *steps;	     /* from a name to its struct step_summary */
	struct coverage legacy_wait; /* in job time */
	uint64_t legacy_waits;
};

struct order {
	struct model *model;
	struct job_order *job;
	struct streams streams;
	struct history history;
	struct marks marks;
	struct id_table threads;
	struct gpu *gpus[CUDALAT_NO_DEVICE + 1];

	/* Only what falls in it is reported. The engine sets both, if the user asks for one. */
	struct interval window;
	bool has_window;

	struct progress progress;
	struct thinned_work passed; /* of the thinned stretch so far, within the window */
	uint64_t settled_calls;
	int64_t first_launch_ns, last_launch_ns; /* END_OF_TIME and 0 until there is one */
	int64_t last_exit_ns, last_heavy_exit_ns;
	bool untimed_work; /* was launched since device times were last seen */

	/* See struct process and struct totals. */
	int64_t start_up_ns, start_up_calls_ns;
	uint64_t unknown_delay, missing;
	uint32_t awaited;
};

/* A call as it is settled, with the work that it started. */
struct launch {
	struct entry *entry;
	const struct call *call;
	struct thread_state *thread;
	struct stream *stream;	 /* or NULL */
	struct gpu *gpu;	 /* of its work, or else of its thread; or NULL */
	const struct work *work; /* the first to start on the GPU, or NULL */
	int64_t work_end_ns;	 /* of the last to end */
	struct position turn;	 /* what the work or the synchronize had to wait for */
	int64_t ready_ns;	 /* UNKNOWN_NS if there is no work, or no telling */

	/* Hashes: calls of one kind take about as long, and a signature adds the kernel. */
	uint64_t kind, signature;

	bool timed;	/* the trace had device times */
	bool thinned;	/* it is part of an excerpt */
	bool bad_times; /* of any of its operations */
	/* False if there is no call, or if its time is part of the call around it. */
	bool measurable;
	bool on_gpu;	   /* `work` is a GPU operation */
	bool launches;	   /* it put work on the GPU, seen or not */
	bool first_launch; /* of its kernel or graph */
	/* A graph that may run on after `work_end_ns`. Its stream then has DOUBT_WORK. */
	bool unseen_work;
};

void job_order_init(struct job_order *job);
void job_order_clear(struct job_order *job);

void order_init(struct order *order, struct job_order *job, struct model *model);
void order_clear(struct order *order);

/* Takes any event but a call or an operation. False if it makes no sense. */
bool order_take(struct order *order, const struct cudalat_event *event);

/*
 * Begins to settle the next call. False if there is none or, unless `forced`, if it must wait for
 * the watermark. Until order_finish(), `order` still shows the state before the call.
 */
bool order_begin(struct order *order, bool forced, struct launch *launch);
void order_finish(struct order *order, const struct launch *launch);
/* Moves the process's `settled_ns` on, after some calls. */
void order_advance(struct order *order, bool forced);

struct gpu *order_add_gpu(struct order *order, uint8_t ordinal);

/* Makes a blank one if the GPU is new. */
static inline struct gpu *order_gpu(struct order *order, uint8_t ordinal)
{
	return order->gpus[ordinal] ? order->gpus[ordinal] : order_add_gpu(order, ordinal);
}

/* The instant that decides whether a launch lies in a thinned stretch, as in the library. */
static inline int64_t launch_time(const struct launch *launch)
{
	if (launch->work)
		return launch->work->start_ns;
	return launch->call->api && launch->launches && call_waits(launch->call)
		       ? launch->call->enter_ns
		       : launch->call->exit_ns;
}

/* Whether retention has taken any of the calls in that time. */
static inline bool order_lacks(const struct order *order, int64_t start_ns, int64_t end_ns)
{
	const struct model *model = order->model;

	return overlap(model->thinned.during, start_ns, end_ns) ||
	       (model->trust.chunks_gone &&
		coverage_within(&model->trust.records_lost, (struct interval){ start_ns, end_ns }));
}

static inline bool order_covers(const struct order *order, int64_t ns)
{
	return ns >= order->window.start && ns <= order->window.end;
}

/* Other profilers leave out some nodes of a graph, which must not pass for an idle GPU. */
static inline bool lacks_nodes(const struct order *order, const struct launch *launch)
{
	return order->model->process.imported && launch->work &&
	       launch->work->flags & CUDALAT_OPERATION_GRAPH_NODE;
}

/* NULL if unknown. */
static inline const struct context *launch_context(const struct order *order,
						   const struct launch *launch)
{
	return launch->stream ? launch->stream->context : order->streams.only_context;
}

static inline uint64_t hash_pair(uint64_t a, uint64_t b)
{
	a = (a ^ b) * 0x9e3779b97f4a7c15u;
	return a ^ a >> 29;
}

#endif
