/* The third stage: measures the phases of each settled call, and reports those that are too long.
 */
#ifndef DETECT_DETECTOR_H
#define DETECT_DETECTOR_H

#include "baseline.h"
#include "candidate.h"
#include "copies.h"
#include "late.h"
#include "loop.h"
#include "order/order.h"
#include "places.h"
#include "series.h"

struct detector {
	struct order *order;
	struct series *series; /* the job's */
	int64_t threshold_ns;
	GArray *found; /* of struct candidate; whoever takes them empties it */

	struct id_table baselines; /* by kind of call, and by place in the loop */
	bool has_evicted;
	struct baseline class_baselines[CUDALAT_CLASS_COUNT], any_call, any_gap;
	struct coverage claimed;    /* by slow calls and wakes, out of the gaps around them */
	struct coverage long_calls; /* without device times */
	/* For each GPU, the latest series of launches that were each late by a time slice. */
	struct slice_delays {
		uint32_t count, launches_since;
		int64_t last_ns;
	} slice_delays[CUDALAT_NO_DEVICE + 1];
	struct late late;
	struct copies copies;
	struct idle idle;
	struct loop_finder loop;
	struct places places;
	struct histogram calls,
		queues; /* only with a window: the model has those of the whole run */
	const struct api *last_api;
	int32_t last_tid, last_launcher;
	int64_t last_action_ns;
	struct histogram delays, gaps, wakes;

	/* Of the call being measured. */
	struct series_point *point;
	struct action *action; /* or NULL */
	bool in_window, is_in_excerpt;
	int64_t idle_ns;
};

void detector_init(struct detector *detector, struct order *order, struct series *series,
		   int64_t threshold_ns);
void detector_clear(struct detector *detector);

/* A large graph always takes a little longer than the threshold to launch, as a host function does
 * to hand over. That is the cost of launching, and no stall. */
static inline bool is_launch_overhead(const struct detector *detector, int64_t usual_ns)
{
	return usual_ns / 2 < detector->threshold_ns;
}

/* Call it between order_begin() and order_finish(). */
void detector_measure(struct detector *detector, const struct launch *launch);

#endif
