/* What the detector hands to the later stages. */
#ifndef DETECT_CANDIDATE_H
#define DETECT_CANDIDATE_H

#include "baseline.h"
#include "late.h"
#include "loop.h"
#include "phase.h"
#include "places.h"

/*
 * A phase that took too long, or left the GPU idle. Later stages decide why, and whether it is an
 * outlier at all.
 */
struct candidate {
	enum phase phase;
	struct interval during;
	struct pieces stalled; /* the phase, less the share that slow calls took of a gap */
	struct pieces exposed; /* the parts of it in which the stream had nothing else to run */
	int64_t wall_ns;       /* its start as time since 1970, or UNKNOWN_NS */
	int64_t usual_ns;
	struct baseline_fit before; /* against the earlier ones of its call or place */
	struct follow_up *after;    /* or NULL */

	struct hold hold;    /* of a wait */
	bool has_small_grid; /* of a run; see struct lateness */

	/* The GPU's idle time in it. The pointers are NULL if that is under the threshold. */
	int64_t charged_ns;
	const struct place *place;
	struct repeats *repeats;
	uint64_t step_count;	     /* differs from one step to the next */
	const struct action *anchor; /* of the loop as it was inferred then, or NULL */
	int64_t inferred_step;
	const struct kept_stall
		*kept; /* in an excerpt, the stall that gives it its weight; else NULL */
	bool is_usual; /* it is judged only for that idle time, and is no outlier */
	bool is_marked_idle;
	bool is_pause; /* a gap that began with no result outstanding */

	uint64_t number; /* how many calls of its process were settled before */
	struct call call;
	struct work work; /* the call's first operation */
	const struct gpu *gpu;
	int64_t stream;	  /* as users see it; -1 if unknown */
	int64_t turn_ns;  /* when the stream's earlier work ended; 0 if unknown */
	int64_t ready_ns; /* or UNKNOWN_NS */
	int64_t idle_ns;  /* how long the GPU had had none of our work when the call began */
	/* Of the thread's latest work; the end is 0 if there is none. */
	int64_t thread_stream, thread_end_ns;
	int32_t launcher_before; /* the thread that made the launch before, or 0 */
	int64_t last_action_ns;	 /* when the launch or synchronize before returned */
	bool timed;		 /* there were device times */
	bool launcher;		 /* its thread launches work */
	bool first_use;		 /* of this kernel, call or place */
	uint8_t scheduling;
	unsigned int slice_delays; /* how many launches of late were each a time slice late */
	const char *affinity;	   /* or NULL */
	char *step;		   /* or NULL */
};

void candidate_clear(struct candidate *candidate);

/* Such a wait is no outlier and leaves the GPU busy. It and its repeats cost their lateness. */
static inline bool is_behind_copy(const struct candidate *candidate)
{
	return candidate->hold.kind == HOLD_COPY;
}

#endif
