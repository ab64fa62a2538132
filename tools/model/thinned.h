/*
 * What stands in for the chunks that retention has deleted: exact sums of each GPU's time, and a
 * weighted sample of the stalls. Of the calls in that stretch, only the excerpts around those
 * stalls are left, and they count for nothing but the stalls.
 */
#ifndef MODEL_THINNED_H
#define MODEL_THINNED_H

#include <cudalat/events.h>

#include "util/interval.h"

/* Stalls that are alike. `rest` is the time that a kept one stands for besides its own. */
struct stratum {
	uint64_t key;
	uint64_t count; /* of the kept ones with any rest */
	double rest_ns, rest_squares;
};

struct kept_stall {
	struct interval during;
	int64_t rest_ns;
	uint64_t weight, correlation;
	const struct stratum *stratum;
	uint8_t kind, device;
};

/* All zeros is an empty one. */
struct thinned {
	struct interval during; /* by the start of work; ends at 0 if nothing was thinned */
	GArray *usages;		/* of struct cudalat_usage, in order for each GPU */
	GPtrArray *stalls;	/* of struct kept_stall, by their end once `is_sorted` */
	GHashTable *strata;
	bool is_sorted;
};

void thinned_clear(struct thinned *thinned);

/* Takes a `usage` or `stall` event. False if it makes no sense. */
bool thinned_note(struct thinned *thinned, const struct cudalat_event *event);

/* A phase of a call, whose time may be part of a kept stall. */
struct stall_query {
	struct interval during;
	uint64_t correlation;
	int device; /* CUDALAT_NO_DEVICE for any */
	unsigned
		by_launch; /* the kinds, as bits, that it belongs to if they have its correlation */
	unsigned by_time;  /* and those that it belongs to if most of it lies in one */
};

/* NULL if there is none. The result lasts as long as `thinned`. */
const struct kept_stall *thinned_find(struct thinned *thinned, struct stall_query query);

static inline bool thinned_covers(const struct thinned *thinned, int64_t ns)
{
	return ns < thinned->during.end && ns >= thinned->during.start;
}

/* For both, `stall` is NULL outside the thinned stretch. */
static inline uint64_t weight_of_stall(const struct kept_stall *stall)
{
	return stall ? stall->weight : 1;
}

/* What `ns` of a kept stall stand for in those that are gone. */
static inline int64_t rest_of(const struct kept_stall *stall, int64_t ns)
{
	if (!stall)
		return 0;
	return (int64_t)MIN((double)ns * (double)stall->rest_ns / (double)length(stall->during),
			    (double)END_OF_TIME / 2);
}

#endif
