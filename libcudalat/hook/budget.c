#include "budget.h"

#include "base/clock.h"
#include "evidence/evidence.h"
#include "record/api.h"

/* Evidence for stalls under a millisecond may take one part in 300 of a thread's working time. */
#define SHARE 300
#define BURST_NS (10 * MILLISECOND)
/* Being preempted while taking it, or warming a cache, must not blind us for long. */
#define LARGEST_CHARGE_NS (4 * SLOW_NS)
/* Of the large copies of one size, the first so many get a stack, and then one in so many. */
#define COPY_STACKS 64

/* Only work earns it. Otherwise a server would save up while idle, and spend it on a request. */
void budget_earn(struct budget *budget, int64_t now)
{
	int64_t earned_ns = earlier(now - budget->earned_until_ns, 2 * STALE_NS) / SHARE;

	budget->debt_ns = later(budget->debt_ns - earned_ns, 0);
	budget->earned_until_ns = now;
}

void budget_charge(struct budget *budget, int64_t ns)
{
	budget->debt_ns =
		earlier(budget->debt_ns + earlier(ns, LARGEST_CHARGE_NS), BURST_NS + LONG_GAP_NS);
}

/* A longer stall may overdraw the budget further, so that many short ones leave it some. */
bool budget_allows_stall(const struct budget *budget, int64_t stall_ns)
{
	return stall_ns >= SLOW_NS &&
	       (stall_ns >= LONG_GAP_NS || budget->debt_ns < BURST_NS + stall_ns);
}

bool budget_allows_copy(struct budget *budget, const struct raw_call *call)
{
	if (call->bytes < LARGE_COPY_BYTES || apis[call->api].call_class != CUDALAT_CLASS_COPY)
		return false;

	uint8_t *count = &budget->large_copies[call->bytes % COPY_SIZES];

	*count = *count + 1 < 2 * COPY_STACKS ? *count + 1 : COPY_STACKS;
	return *count <= COPY_STACKS && budget->debt_ns < BURST_NS;
}
