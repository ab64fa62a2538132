/* Tells from a sleeping thread's system call what it waits on. */
#ifndef SAMPLE_WAIT_H
#define SAMPLE_WAIT_H

#include <cudalat/events.h>

#include "task.h"

struct wait {
	enum cudalat_wait kind;
	enum cudalat_wait besides_socket; /* of a poll that has just one socket; otherwise NONE */
	bool is_timed;
	int32_t owner;
	uintptr_t futex;
	char system_call[24], channel[64], target[256];
};

void wait_describe(const struct task *task, struct wait *wait);

/* Owners change while the thread sleeps on. */
void wait_renew_owner(int32_t tid, struct wait *wait);

/* Whether what thread `tid` waits on still has the same owner. */
static inline bool wait_keeps_owner(int32_t tid, const struct wait *wait)
{
	struct wait again = *wait;

	wait_renew_owner(tid, &again);
	return again.owner == wait->owner;
}

static inline enum cudalat_sample_role wait_owner_role(const struct wait *wait)
{
	return wait->kind == CUDALAT_WAIT_GIL ? CUDALAT_ROLE_GIL_HOLDER : CUDALAT_ROLE_LOCK_OWNER;
}

#endif
