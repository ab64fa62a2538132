#include "signal_safety.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/bell.h"
#include "base/clock.h"
#include "base/guest.h"
#include "borrowed_signal.h"
#include "evidence/gate.h"
#include "evidence/omission.h"

#define KEPT_THREADS 1024
/* The kernel puts up to 12 kB of registers on the stack. */
#define SMALLEST_STACK (256U << 10)
/* The kernel keeps more than this free below the main thread's stack. */
#define MAIN_STACK_REACH (64U << 20)
#define MAPPINGS_STALE_NS (10 * SECOND)
/* libc blocks all signals for a moment, as when it starts a thread. */
#define USUAL_REFUSALS 16
#define STATUS_BYTES 8192
#define OMITTED "running threads' stacks"

static struct thread {
	int32_t tid;
	bool is_avoided;
	unsigned refusals; /* in a row */
	int64_t mapped_ns;
	struct stack_bounds bounds; /* `low` is 0 if there is too little room */
	struct stack_bounds seen;   /* its lowest and highest stack pointers; zeros at first */
} threads[KEPT_THREADS];

static bool has_io_uring;

static struct thread *thread_of(int32_t tid)
{
	struct thread *thread = &threads[(uint32_t)tid % KEPT_THREADS];

	if (thread->tid != tid)
		*thread = (struct thread){ .tid = tid };
	return thread;
}

void signal_avoid(int32_t tid)
{
	thread_of(tid)->is_avoided = true;
}

void signal_note_stack(int32_t tid, uintptr_t stack_pointer)
{
	struct stack_bounds *seen = &thread_of(tid)->seen;

	if (stack_pointer && (!seen->low || stack_pointer < seen->low))
		seen->low = stack_pointer;
	if (stack_pointer > seen->high)
		seen->high = stack_pointer;
}

static bool keeps_to_its_stack(const struct thread *thread)
{
	return !thread->seen.low ||
	       (thread->seen.low >= thread->bounds.low && thread->seen.high < thread->bounds.high);
}

/* A ring need not show among the mappings. */
void signal_note_wait(const struct wait *wait)
{
	has_io_uring |= !strcmp(wait->system_call, "io_uring_enter");
}

static bool read_status(const char *path, char status[STATUS_BYTES])
{
	return procfs_text(path, status, STATUS_BYTES) > 0 &&
	       procfs_value(status, "voluntary_ctxt_switches:") >= 0;
}

bool signal_calls_are_safe(void)
{
	char status[STATUS_BYTES];

	return !prctl(PR_GET_SECCOMP) || (read_status("/proc/thread-self/status", status) &&
					  guest_may_make_rare_calls(status));
}

/*
 * A thread that blocks SIGSEGV blocks all signals or is handling a crash, and may have no room for
 * one. A debugger stops a thread for each signal, and the return from a handler is a system call.
 */
static bool takes_it_now(int32_t tid)
{
	static const uint64_t needed = 1ULL << (SIGSEGV - 1) | 1ULL << (BORROWED_SIGNAL - 1);
	char status[STATUS_BYTES];
	const char *blocked;

	if (!read_status(task_path(tid, "status").text, status))
		return false;
	blocked = strstr(status, "\nSigBlk:");
	return blocked && !(strtoull(blocked + 8, NULL, 16) & needed) &&
	       !procfs_value(status, "TracerPid:") && guest_may_make_rare_calls(status);
}

struct mappings {
	struct stack_bounds *bounds;
	uintptr_t guard_end;
};

/* A stack that glibc made is a mapping above a guard, with the pthread_t at its top. */
static bool take_mapping(char *line, void *context)
{
	struct mappings *mappings = context;
	uintptr_t high = mappings->bounds->high;
	uintptr_t start = strtoul(line, &line, 16), end = strtoul(line + 1, &line, 16);

	if (start <= high && high < end && start == mappings->guard_end &&
	    high - start >= SMALLEST_STACK)
		mappings->bounds->low = start;
	if (!strncmp(line, " ---", 4))
		mappings->guard_end = end;
	has_io_uring |= strstr(line, "[io_uring]") != NULL;
	return false;
}

static void find_bounds(struct thread *thread)
{
	bool is_main = thread->tid == getpid();
	uintptr_t high = is_main ? getauxval(AT_RANDOM) : 0;
	struct rlimit limit;
	size_t size;

	/* glibc tells the kernel of a list that lies in the pthread_t. */
	if (!is_main)
		syscall(SYS_get_robust_list, thread->tid, &high, &size);
	if (high == thread->bounds.high && now_ns() - thread->mapped_ns < MAPPINGS_STALE_NS)
		return;
	thread->mapped_ns = now_ns();
	thread->bounds = (struct stack_bounds){ 0, high };
	procfs_lines("/proc/thread-self/maps", take_mapping,
		     &(struct mappings){ &thread->bounds, 0 });
	if (is_main)
		thread->bounds.low =
			!getrlimit(RLIMIT_STACK, &limit) && limit.rlim_cur >= SMALLEST_STACK
				? high - MAIN_STACK_REACH
				: 0;
}

bool signal_is_safe_for(int32_t tid, struct stack_bounds *bounds)
{
	static struct omission io_uring =
		OMISSION(OMITTED, "the job uses io_uring, whose waits a timer could interrupt");
	static struct omission unfit =
		OMISSION(OMITTED, "a thread blocks all signals, is being debugged, has a "
				  "seccomp filter, or has a small or unusual stack");
	struct thread *thread = thread_of(tid);
	bool is_safe = !thread->is_avoided && !has_io_uring;

	if (is_safe)
		find_bounds(thread);
	/* The mask last, as it is the quickest to change. */
	is_safe = is_safe && !has_io_uring && thread->bounds.low && keeps_to_its_stack(thread) &&
		  takes_it_now(tid);
	/* While we take a stack, it is libunwind that blocks the signals, and not the job. */
	thread->refusals = is_safe ? 0 : thread->refusals + !loader_gate.inside;
	if (thread->refusals == USUAL_REFUSALS)
		omission_note(has_io_uring ? &io_uring : &unfit);
	*bounds = thread->bounds;
	return is_safe;
}
