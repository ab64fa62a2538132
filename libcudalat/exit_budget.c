#include "exit_budget.h"

#include <stdatomic.h>

#include "record.h"

int64_t exit_patience(int64_t wanted_ns, int64_t reserve_ns)
{
	static _Atomic int64_t deadline_ns;
	int64_t now = now_ns(), left_ns;

	atomic_compare_exchange_strong(&deadline_ns, &(int64_t){ 0 }, now + EXIT_BUDGET_NS);
	left_ns = deadline_ns - now - reserve_ns;
	return left_ns < 0 ? 0 : left_ns < wanted_ns ? left_ns : wanted_ns;
}
