/* NVTX ranges and steps: which one a call fell in, and how long each took. */
#ifndef ORDER_MARKS_H
#define ORDER_MARKS_H

#include "model/process.h"
#include "steps.h"
#include "util/coverage.h"
#include "util/ring.h"

struct order;

struct marks {
	struct ring waiting; /* for the calls to catch up with them, in order of time */
	GArray *open;	     /* ranges and steps, the oldest first */
	const struct order *order;
	GHashTable *series; /* from a name to the process's struct step_series */
	/* Of the series that cudalat_step() marks, the one with most steps; or NULL. */
	const struct step_series *main_series;
	uint64_t step;	   /* goes up with each of its steps */
	int64_t steady_ns; /* when the program said that warm-up was over; or 0 */
	struct coverage idle;
	int64_t idle_since_ns; /* 0 unless the program is idle now */
	int64_t passed_ns;
	bool is_in_hole; /* between excerpts, as of then */
	bool too_many_names, too_many_open;
};

/* Makes the table that all processes of a job share. */
GHashTable *steps_new(void);

void marks_init(struct marks *marks, const struct order *order);
void marks_clear(struct marks *marks);

/* False if the mark makes no sense. */
bool marks_note(struct marks *marks, const struct cudalat_mark *mark);

/* Applies the marks made up to `ns`. */
void marks_advance(struct marks *marks, int64_t ns);

/* Whether the program is idle by its latest mark, even one that no call has followed yet. */
bool marks_end_idle(const struct marks *marks);

/* The parts of an interval that has just ended in which the program said that it was idle. */
struct pieces marks_idle_within(const struct marks *marks, struct interval interval);

/* Where the thread is now, or NULL. Release it with g_free(). */
char *marks_label(const struct marks *marks, int32_t tid);

#endif
