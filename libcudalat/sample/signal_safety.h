/* Decides which threads can take the sampler's signal without noticing. */
#ifndef SAMPLE_SIGNAL_SAFETY_H
#define SAMPLE_SIGNAL_SAFETY_H

#include "task.h"
#include "wait.h"

#define SIGNAL_FILTER_REASON \
	"the job runs under a seccomp filter that is not its container's, and may forbid timers"

/* All that lies between a stack pointer in these bounds and `high` is mapped. */
struct stack_bounds {
	uintptr_t low, high;
};

/* Whether the calling thread may make the system calls for timers and handlers. */
bool signal_calls_are_safe(void);

bool signal_is_safe_for(int32_t tid, struct stack_bounds *bounds);

/* That thread gets it no more. */
void signal_avoid(int32_t tid);

/* Where a thread was seen. One that leaves its own stack, as for a coroutine, gets none. */
void signal_note_stack(int32_t tid, uintptr_t stack_pointer);

/* For each sleeping thread that is sampled. */
void signal_note_wait(const struct wait *wait);

#endif
