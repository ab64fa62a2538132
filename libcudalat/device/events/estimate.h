/*
 * Estimates when each piece of a stream's work ran. Work starts once it is launched and the work
 * before it has ended, and takes its usual time, as far as the bounds that were measured allow.
 */
#ifndef EVENTS_ESTIMATE_H
#define EVENTS_ESTIMATE_H

#include <stddef.h>

#include "queue.h"

/* How often a stream that has fallen silent is asked whether its work has ended. */
#define POLL_NS 1000000
/* Work that ends this much later than expected did not just run a little long. */
#define SURPRISE_NS 100000

/* A bound of 0 is not known. */
struct work {
	struct action action;
	uint32_t correlation;
	int64_t ready_ns; /* it cannot have started sooner */
	int64_t least_end_ns, most_end_ns;
	int64_t awaited_until_ns; /* a call that seems to have waited for it returned then */
	int64_t wake_ns;	  /* such a call may return this long after the end */
	int64_t turn_ns;	  /* when a stamp right before it was reached */
	bool is_stamped;	  /* `most_end_ns` is from a stamp right behind it */
	bool is_seen_done;	  /* by a synchronize or query of the job's */
	bool is_held;		  /* what the stream does after it need not be work */

	int64_t usual_ns;
	bool is_guessed; /* it has never been timed */
	int64_t start_ns, end_ns;
};

/* Gives each its start and end. The last has a `most_end_ns`; earlier work ended at `free_ns`. */
void estimate(struct work *works, size_t count, int64_t free_ns);

#endif
