#include "exit_budget.h"

#include "clock.h"

/* ThreadSanitizer slows our threads, and takes one that we stopped waiting for as a leak. */
#ifdef __SANITIZE_THREAD__
#define SLOWDOWN INT64_C(20)
#else
#define SLOWDOWN INT64_C(1)
#endif

static _Atomic int64_t budget_ns = EXIT_BUDGET_NS * SLOWDOWN;
static _Atomic bool has_begun;

bool exit_has_begun(void)
{
	return has_begun;
}

int64_t exit_wait_begin(void)
{
	has_begun = true;
	return now_ns() + budget_ns;
}

void exit_wait_end(int64_t deadline_ns)
{
	budget_ns = deadline_ns - now_ns();
}

int64_t exit_patience(int64_t deadline_ns, int64_t wanted_ns, int64_t reserve_ns)
{
	int64_t left_ns = deadline_ns - now_ns() - reserve_ns * SLOWDOWN;

	return later(earlier(left_ns, wanted_ns * SLOWDOWN), 0);
}
