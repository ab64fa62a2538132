/* The ranks of a job, as the parts of stragglers_find() see them. */
#ifndef RANKS_RANKS_H
#define RANKS_RANKS_H

#include "collectives.h"
#include "stragglers.h"

/* One process's use of one GPU. */
struct rank {
	struct rank_row row;
	size_t index;
	const struct track *track;

	/* Only the times of ranks with one `clock` can be compared. 0: it has none yet. */
	size_t clock;
	int64_t error_ns;

	int64_t late_by_cause[CAUSE_COUNT];
	/* The ranks that were late to the collective at which it cost most, itself included. */
	GPtrArray *late_together;
	int64_t most_cost_ns;
};

struct ranks {
	GPtrArray *all;		   /* by rank */
	GHashTable *communicators; /* from each to a GPtrArray of its ranks */
	struct spill *spill;
};

/* A rank's part in a collective. */
struct arrival {
	struct collective kernel;
	struct rank *rank;
	int64_t start_ns, end_ns; /* aligned */
	int64_t since_ns;	  /* when its last collective ended, on its own clock; or 0 */
};

/* Gives each rank its clock, shift and error. */
void ranks_align(const struct ranks *ranks);

/* Calls `take` with the arrivals at each collective that two ranks or more were seen in. */
void ranks_match(const struct ranks *ranks,
		 void (*take)(struct arrival *arrivals, size_t count, void *context),
		 void *context);

/* The outliers that held up work, by process and end. Release it with g_ptr_array_unref(). */
GPtrArray *stalls_index(struct outlier *const outliers[], size_t count);
/*
 * Of the process's stalls that ended in `during` and may have held up `device`, the worst of the
 * cause that lost most, if that cause lost `least_ns`. Or else NULL.
 */
const struct outlier *stalls_find(const GPtrArray *stalls, const struct process *process,
				  int device, struct interval during, int64_t least_ns);

/* These fill in the group of late ranks, from collectives or from the outliers that waited. */
void late_group_of_ranks(struct late_group *group, const GPtrArray *ranks);
void late_group_of_waits(struct late_group *group, struct outlier *const outliers[], size_t count,
			 const GPtrArray *stalls);

static inline int64_t aligned_offset(const struct rank *rank)
{
	return CLAMP(rank->row.process->job_offset_ns + rank->row.clock_shift_ns, -END_OF_TIME,
		     END_OF_TIME);
}

static inline int64_t aligned_time(const struct rank *rank, int64_t ns)
{
	return clamp_time(ns + aligned_offset(rank));
}

#endif
