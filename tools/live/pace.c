#include "pace.h"

#include "libcudalat/common/clock.h"
#include "util/interval.h"

/* The work may take one part in this many of a core, unless it would then wait too long. */
#define CORE_PARTS 200
#define LONGEST_WAIT_NS (10 * SECOND)

bool pace_begin(struct pace *pace)
{
	if (now_ns() < pace->due_ns)
		return false;
	pace->began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	return true;
}

void pace_end(struct pace *pace, int64_t period_ns)
{
	int64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - pace->began_ns;
	/* What is slow only once, such as loading a library's symbols, delays nothing. */
	int64_t wait_ns = MIN(cost_ns, pace->last_cost_ns) * CORE_PARTS;

	pace->last_cost_ns = cost_ns;
	pace->due_ns = now_ns() + CLAMP(wait_ns, period_ns, LONGEST_WAIT_NS);
}
