/*
 * How often the GPU is idle at each place, and for how long. A place is a phase of one action.
 *
 * Judging a gap takes a large context. So where gaps come all the time only samples are judged,
 * and each stands for the gaps of its size that follow it.
 */
#ifndef DETECT_PLACES_H
#define DETECT_PLACES_H

#include "util/histogram.h"
#include "util/id_table.h"
#include "util/interval.h"
#include "util/step_set.h"

/* Each size is twice the one before, from 16 us on. */
#define GAP_SIZES 24

/* The gaps that a sample stands for, besides itself. */
struct repeats {
	struct repeats **link; /* from its place, until the next sample takes over */
	uint64_t count;
	struct step_set steps;
	int64_t ns, longest_ns;
};

struct place {
	uint64_t number;
	struct gap_size {
		uint64_t count;
		uint64_t steps, first_step, last_step; /* with a gap of this size or larger */
		struct repeats *repeats;	       /* or NULL */
	} sizes[GAP_SIZES];
	GArray *first; /* its first steps with gaps, which may prove to be warm-up */
	struct rhythm *rhythm;
	struct histogram pauses; /* long gaps with no result outstanding */
	uint64_t visits;	 /* by its action, as of the last of those */
};

struct places {
	struct id_table by_id;
	struct place *others; /* past the table's limit, or NULL */
};

struct gap {
	int64_t ns;
	int64_t call_ns; /* when the call of its phase returned */
	uint64_t step;
	/* In an excerpt, for how many it stands, each in a step of its own; else 0. */
	uint64_t weight;
	bool has_early_sample;
};

void places_init(struct places *places);
void places_clear(struct places *places);
/* It lasts as long as the table. */
struct place *places_get(struct places *places, uint64_t id);

/*
 * Counts a gap. If it is to be judged, as outliers, those in excerpts and short ones with a sample
 * always are, returns where its repeats will be summed, which the caller releases with
 * repeats_free() before the place goes.
 */
struct repeats *place_count(struct place *place, struct gap gap, bool is_outlier);
/* Leaves the usual part of a long gap to the gaps of that length. False unless those recur. */
bool place_count_usual(struct place *place, struct gap gap, int64_t usual_ns);
/* Accepts NULL. */
void repeats_free(struct repeats *repeats);

/* For the gaps between launches, which alone can be waiting. `end_ns` is when the thread woke. */
void place_note_wake(struct place *place, int64_t gap_ns, int64_t end_ns);
void place_note_pause(struct place *place, int64_t ns, uint64_t weight, uint64_t visits);

/* Whether gaps of about this length, or longer, are in a tenth of the steady steps or more. */
bool place_recurs(const struct place *place, int64_t ns, int64_t warm_up_end_ns, uint64_t steps);
/* The period of the timer that ends its gaps, or 0 if they keep to none. */
int64_t place_period(const struct place *place);
/*
 * Whether a run of periods varies about as little as a single one. That holds under a timer. In a
 * loop that sleeps or works for each period, the errors add up.
 */
bool place_keeps_time(const struct place *place);
/* Whether its pauses differ as widely as those between events that come at random. */
bool place_pauses_vary(const struct place *place);
/* Whether its pauses are like those of a thread that waits for requests. */
bool place_awaits_requests(const struct place *place, uint64_t steps);

/* Whether gaps in so many of the steps recur. */
bool recurs(uint64_t with_gap, uint64_t steps);

#endif
