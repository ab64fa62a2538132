/* How long steps took, and how much work each held. */
#ifndef ORDER_STEPS_H
#define ORDER_STEPS_H

#include "model/process.h"
#include "util/heap.h"
#include "util/histogram.h"
#include "util/usage.h"

struct order;

struct step_summary {
	const char *name; /* a series of steps, or an outermost NVTX range */
	struct histogram duration;
};

/* The work that a process has launched so far. */
struct progress {
	int64_t busy_ns, collective_ns; /* the second is part of the first */
	int64_t end_ns;			/* of the last to end */
	uint64_t operations, blocks;
	uint64_t launches; /* outside the thinned stretch */
};

struct thinned_work {
	uint64_t launches;
	int64_t ns;
};

struct step_boundary {
	int64_t ns;
	struct progress progress;
};

struct step_record {
	uint64_t number;
	struct interval during;
	int64_t busy_ns, collective_ns; /* of the work that it launched */
	int64_t queued_ns; /* how much less work was queued at its end than at its start */
	uint64_t operations, blocks;
};

/* One process's steps of one name, within the window. Make it with step_series_new(). */
struct step_series {
	char *name;
	const struct order *order;
	bool is_range;
	bool is_numbered; /* by the program */
	uint64_t count;	  /* outside the thinned stretch */
	uint64_t marked;  /* the same, but outside the window too; 0 if it was inferred */
	/* For the launches in a step: those from the first step on, and of how many steps. */
	uint64_t launches, launches_at_end, measured;
	int64_t end_ns; /* of the last */
	/* The rest leaves out the steps before a `steady` mark. */
	uint64_t since_steady;
	int64_t total_ns;
	struct histogram duration, busy, collective, operations, blocks;
	GArray *first;	 /* of struct interval: any that prove to be warm-up are among these */
	GArray *slowest; /* of struct step_record, in no order */
	struct heap by_length; /* of their indexes */
	struct usage usage;
};

struct step_series *step_series_new(const char *name, const struct order *order);
void step_series_free(struct step_series *series);

void step_series_add(struct step_series *series, uint64_t number, const struct step_boundary *start,
		     const struct step_boundary *end);
/* For steps of which only the number is known, and when they all ran. */
void step_series_skip(struct step_series *series, uint64_t count, struct interval during);
/* All steps so far were warm-up. */
void step_series_restart(struct step_series *series);

/* An estimate of its steps in the thinned stretch, from the launches there. */
uint64_t step_series_thinned(const struct step_series *series);
/* The number of a step that was counted as `number`, and began at `ns`. */
uint64_t step_series_number(const struct step_series *series, uint64_t number, int64_t ns);

struct steady_steps {
	uint64_t count;
	int64_t total_ns;
	int64_t usual_ns; /* the median; of all steps, if none is steady */
};

static inline bool is_steady_step(struct interval step, int64_t warm_up_end_ns)
{
	return step.start + length(step) / 2 > warm_up_end_ns;
}

struct steady_steps step_series_steady(const struct step_series *series, int64_t warm_up_end_ns);

#endif
