/* How much of a thread's own time its evidence may take, and which calls get some. */
#ifndef HOOK_BUDGET_H
#define HOOK_BUDGET_H

#include "record/ring.h"

/* A copy to or from the host of this size holds up its stream for about the default threshold. */
#define LARGE_COPY_BYTES (4 << 20)
#define COPY_SIZES 13

/* One thread's. Zeroed at first. */
struct budget {
	int64_t debt_ns, earned_until_ns;
	uint8_t large_copies[COPY_SIZES]; /* counted by a hash of their size */
};

/* At least once for each STALE_NS in which the thread works. */
void budget_earn(struct budget *budget, int64_t now);
void budget_charge(struct budget *budget, int64_t ns);

bool budget_allows_stall(const struct budget *budget, int64_t stall_ns);
/* Such a call is quick, so nothing else would show where a copy that holds up kernels comes from.
 */
bool budget_allows_copy(struct budget *budget, const struct raw_call *call);

#endif
