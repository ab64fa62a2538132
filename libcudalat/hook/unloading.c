#include "unloading.h"

#include <errno.h>

#include "base/bell.h"
#include "base/clock.h"
#include "base/guest.h"

/* Not for ever, since another library's destructor may join a thread that waits. */
#define UNLOADING_NS (250 * MILLISECOND)

static _Atomic int64_t until_ns;
static THREAD_LOCAL bool is_exiting;

void unloading_begin(void)
{
	int saved_errno = errno;

	is_exiting = true;
	until_ns = now_ns() + UNLOADING_NS;
	/* For the calls that are under way. */
	sleep_for(MILLISECOND);
	errno = saved_errno;
}

void unloading_wait(void)
{
	int saved_errno = errno;

	for (int64_t ns; until_ns && !is_exiting && (ns = until_ns - now_ns()) > 0;)
		sleep_for(ns);
	errno = saved_errno;
}
