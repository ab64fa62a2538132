#include "step_set.h"

#include <glib.h>

#define RECENT_STEPS 128

static unsigned __int128 recent_as_of(const struct step_set *set, uint64_t last)
{
	return last - set->last < RECENT_STEPS ? set->recent << (last - set->last) : 0;
}

static uint64_t count_bits(unsigned __int128 bits)
{
	return __builtin_popcountll((uint64_t)bits) + __builtin_popcountll((uint64_t)(bits >> 64));
}

void step_set_unite(struct step_set *into, struct step_set from)
{
	uint64_t last = MAX(into->last, from.last), fewer = MIN(into->count, from.count);
	unsigned __int128 own = recent_as_of(into, last), other = recent_as_of(&from, last);
	uint64_t sample = count_bits(into->count == fewer ? own : other);
	uint64_t shared = sample ? fewer * count_bits(own & other) / sample : 0;

	*into = (struct step_set){ into->count + from.count - shared, last, own | other };
}
