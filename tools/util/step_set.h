/* In how many steps something occurred, in a form that can be united with another such count. */
#ifndef UTIL_STEP_SET_H
#define UTIL_STEP_SET_H

#include <stdint.h>

/* All zeros is an empty one. */
struct step_set {
	uint64_t count, last;
	unsigned __int128 recent; /* bit N stands for the step `last` - N */
};

/* Exact while the steps of either set lie within 128 of the last. Otherwise those are a sample. */
void step_set_unite(struct step_set *into, struct step_set from);

static inline struct step_set step_set_of(uint64_t step)
{
	return (struct step_set){ 1, step, 1 };
}

#endif
