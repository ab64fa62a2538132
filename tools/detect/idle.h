/*
 * The span and the idle time of each GPU. A long stretch of idle time is charged to one phase of
 * one call. What remains between two operations is a short gap, or else unknown.
 */
#ifndef DETECT_IDLE_H
#define DETECT_IDLE_H

#include "order/order.h"

struct short_gaps {
	int64_t ns;
	uint64_t count;
};

struct gpu_time {
	struct interval span; /* not cut to the window; ends at 0 until it has begun */
	struct coverage charged;
	int64_t charged_until_ns, host_function_end_ns;
	const struct coverage *busy; /* the GPU's own, or with a window `busy_in_window` */
	struct coverage busy_in_window;
	/* Busy time goes into the usage in lumps. */
	int64_t lump_start_ns, lump_due_ns, lumped_ns;
};

struct idle {
	struct order *order;
	int64_t threshold_ns;
	struct gpu_time *gpus[CUDALAT_NO_DEVICE + 1];
	/* Stands for all GPUs until there are device times. It is idle after a synchronize. */
	struct gpu_time untimed;
	int64_t synchronized_ns; /* 0 after a launch */
	struct short_gaps short_gaps;
	size_t passed_usages; /* of the thinned stretch */
	bool is_in_excerpt;
	struct usage usage; /* busy and unknown time, but for each GPU's last lump */
};

void idle_init(struct idle *idle, struct order *order, int64_t threshold_ns);
void idle_clear(struct idle *idle);

struct charge {
	int64_t ns, in_window_ns;
};

/*
 * How much of some pieces of a launch's phase is idle time that nothing has been charged with.
 * Charges them with it if that is over `least_ns`, and otherwise returns zeros.
 */
struct charge idle_charge(struct idle *idle, const struct launch *launch,
			  const struct pieces *pieces, int64_t least_ns);

int64_t idle_count_any(struct idle *idle, const struct launch *launch);

/* Before a launch is measured: adds the library's sums for the thinned stretch up to it. */
void idle_pass_thinned(struct idle *idle, const struct launch *launch);
/* In place of idle_count() for a launch in an excerpt. */
void idle_count_excerpt(struct idle *idle, const struct launch *launch);

/* That of a GPU, which may be NULL, or of all for a launch without device times. May be NULL. */
const struct gpu_time *idle_gpu_time(const struct idle *idle, const struct gpu *gpu, bool timed);

/* Adds a GPU's span and its last lump of busy time to a copy of the usage. Returns the span. */
struct interval idle_finish_usage(const struct idle *idle, const struct gpu_time *time,
				  struct usage *usage);

static inline bool has_unknown_work(const struct order *order, const struct launch *launch)
{
	const struct context *context = launch_context(order, launch);

	return context && context->with_unknown_work;
}

/*
 * Takes every settled entry, after its phases were charged. Returns the short gaps that it ends.
 * Nearly all are one operation that follows the last one closely.
 */
static inline int64_t idle_count(struct idle *idle, const struct launch *launch)
{
	const struct work *work = launch->work;
	struct gpu_time *time = launch->on_gpu ? idle->gpus[work->device] : NULL;

	if (!time || launch->entry->work_count > 1 || idle->order->has_window ||
	    work->start_ns >= time->lump_due_ns || work->start_ns < time->span.start)
		return idle_count_any(idle, launch);

	int64_t ns = work->start_ns - time->span.end;

	if (ns > 0) {
		if (ns > idle->threshold_ns || time->charged_until_ns > time->span.end ||
		    launch->gpu->drained_ns != time->span.end ||
		    has_unknown_work(idle->order, launch))
			return idle_count_any(idle, launch);
		idle->short_gaps.ns = MIN(idle->short_gaps.ns + ns, END_OF_TIME);
		idle->short_gaps.count++;
	}
	time->span.end = MAX(time->span.end, work->end_ns);
	return MAX(ns, 0);
}

#endif
