/* Spaces out work that is done again and again, so that it takes a small share of a core. */
#ifndef LIVE_PACE_H
#define LIVE_PACE_H

#include <stdbool.h>
#include <stdint.h>

/* All zeros is due at once. */
struct pace {
	int64_t due_ns, began_ns, last_cost_ns;
};

/* Whether the work is due. If so, do it and call pace_end(). */
bool pace_begin(struct pace *pace);
/* It is due again after `period_ns`, or later if it was costly. */
void pace_end(struct pace *pace, int64_t period_ns);

#endif
