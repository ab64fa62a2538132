/*
 * Tells a rank that only waited from the rank that it waited for, where they meet on the host and
 * no collective kernel shows it. `last_stalls` has a struct past_stall for each process, by its
 * index. Stalls must come in order of their end.
 */
#ifndef RANKS_WAITS_H
#define RANKS_WAITS_H

#include "cause/context.h"

/* What one part of a job tells the others of a stall. */
struct rank_stall {
	struct past_stall stall;
	size_t process, part; /* the first is the index within the second */
	int64_t excess_ns;
	bool may_have_waited;
};

/* Fills in `context->awaited`. `elsewhere` is NULL, or from waits_across(). */
void waits_find(const GArray *last_stalls, const GArray *elsewhere, struct stall_context *context);
/* For an outlier whose role is `stall`. `rank_stalls` may be NULL. */
void waits_note(GArray *last_stalls, GArray *rank_stalls, const struct stall_context *context,
		enum cause cause);

/*
 * Of all parts' stalls, those that ranks of other parts slept through. Each has a stand-in for its
 * process, with `count` added to the index. Release the result with g_array_unref().
 */
GArray *waits_across(GArray *rank_stalls, struct process *const processes[], size_t count);

/* Whether a stall with this cause would only have waited, if it slept through another's. */
bool cause_may_be_wait(enum cause cause);

#endif
