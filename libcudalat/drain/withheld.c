#include "withheld.h"

#include <stdatomic.h>

#include "launches.h"

/* One is not enough: a launch may have been under way, or the records be still on theirs. */
#define PROVING_FLUSHES 4

static _Atomic int64_t flush_start_ns, flush_end_ns;

static struct {
	int64_t last_exit_ns, judged_end_ns;
	int64_t restful_ns[PROVING_FLUSHES]; /* when the latest flushes at rest began */
	unsigned oldest;
} state;

void withheld_forget(void)
{
	state = (__typeof__(state)){ .judged_end_ns = flush_end_ns };
}

void withheld_note_flush(int64_t start_ns, int64_t end_ns)
{
	flush_start_ns = start_ns;
	flush_end_ns = end_ns;
}

void withheld_note_time(int64_t at_ns)
{
	int64_t end_ns = flush_end_ns, start_ns;

	if (end_ns == state.judged_end_ns || at_ns < end_ns)
		return;
	state.judged_end_ns = end_ns;
	start_ns = flush_start_ns; /* later than `end_ns`, if the next flush has just ended */
	if (state.last_exit_ns < start_ns && start_ns <= end_ns && launches_have_all_ended()) {
		state.restful_ns[state.oldest] = start_ns;
		state.oldest = (state.oldest + 1) % PROVING_FLUSHES;
	}
}

void withheld_note_call(int64_t enter_ns, int64_t exit_ns)
{
	withheld_note_time(enter_ns);
	if (exit_ns > state.last_exit_ns)
		state.last_exit_ns = exit_ns;
}

bool may_be_withheld(int64_t exit_ns)
{
	return exit_ns >= state.restful_ns[state.oldest];
}
