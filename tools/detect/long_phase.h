/* Makes candidates of the phases that the detector has measured to be over the threshold. */
#ifndef DETECT_LONG_PHASE_H
#define DETECT_LONG_PHASE_H

#include "detector.h"

struct long_phase {
	enum phase phase;
	struct interval during;
	struct pieces stalled, exposed; /* see struct candidate */
	int64_t usual_ns;
	bool is_outlier, is_marked_idle;
	struct baseline *baseline; /* or NULL */
	/* Set once it is reported. */
	bool was_idle;
	const struct kept_stall *kept;
};

/* An outlier that is stalled and exposed throughout. */
struct long_phase whole_phase(enum phase phase, struct interval during, int64_t usual_ns);

/*
 * Charges a phase with the GPU's idle time in `idle`. Returns its candidate, which is valid until
 * the next is added, or NULL if it needs none.
 */
struct candidate *report_phase(struct detector *detector, const struct launch *launch,
			       struct long_phase *phase, const struct pieces *idle);

/* These come in every step if they matter at all, so they are sampled as recurring gaps are. */
void report_wait_for_copy(struct detector *detector, const struct launch *launch,
			  const struct lateness *found);

#endif
