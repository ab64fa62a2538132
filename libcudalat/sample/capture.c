#include "capture.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/uio.h>

#include "base/settings.h"
#include "borrowed_signal.h"
#include "record/record.h"
#include "signal_safety.h"
#include "task.h"

#define CAPTURES 8
/* Only as much is copied as is in use. cuDNN compiles under a frame of 128 kB. */
#define COPY_BYTES (256U << 10)
/* Below the stack pointer, where a function that is returning has just had its registers. */
#define RED_ZONE_BYTES 128
#define TRIAL_PARTS 256
#define TRIAL_PART_BYTES (64U << 10)
#define TRIAL_CPU_NS (100 * MILLISECOND)
#define MAX_TRIALS 5
/* On an unsafe kernel, a tick in the last instant of a read passes one trial. */
#define WANTED_TRIALS 2

#define NO_SIGNAL_REASON "something other than glibc has taken signal 33, which they need"

/* The low bits of a state. The rest is a ticket, so that a late signal finds no taker. */
enum {
	FREE,
	ARMED,
	COPYING,
	DONE,
	PHASES
};

struct capture {
	_Atomic uint32_t state;
	bool is_held;
	int timer;
	int32_t tid;
	struct stack_bounds bounds;

	/* The handler's, until the state is DONE. */
	int64_t at_ns;
	struct position position;
	bool was_in_kernel;
	struct registers registers;
	struct stack_copy copy;
	uintptr_t words[COPY_BYTES / sizeof(uintptr_t)];
};

static struct capture captures[CAPTURES];
static struct bell *_Atomic done_bell;
static const char *obstacle;

static void read_registers(const mcontext_t *context, struct capture *capture)
{
#ifdef __x86_64__
	capture->registers = (struct registers){ context->gregs[REG_RIP], context->gregs[REG_RSP],
						 context->gregs[REG_RBP], 0 };
	/* The instruction `syscall` leaves the address after it in this register. */
	capture->was_in_kernel = context->gregs[REG_RCX] == context->gregs[REG_RIP];
#else
	capture->registers = (struct registers){ context->pc, context->sp, context->regs[29],
						 context->regs[30] };
	/* The word before is `svc #0`. On the same page, reading it cannot fault. */
	capture->was_in_kernel = context->pc % 4096 && ((uint32_t *)context->pc)[-1] == 0xd4000001;
#endif
}

/* A sanitizer would take the gaps between a frame's variables for an overflow. */
__attribute__((no_sanitize("address"))) static void copy_stack(struct capture *capture)
{
	uintptr_t sp = capture->registers.sp, start = (sp - RED_ZONE_BYTES) & ~7UL;
	size_t bytes = 0;

	if (sp >= capture->bounds.low + RED_ZONE_BYTES && sp < capture->bounds.high)
		bytes = capture->bounds.high - start < COPY_BYTES ? capture->bounds.high - start
								  : COPY_BYTES;
	for (size_t i = 0; i < bytes / sizeof(uintptr_t); i++)
		capture->words[i] = ((const volatile uintptr_t *)start)[i];
	capture->copy = (struct stack_copy){ start, bytes, (const char *)capture->words };
}

/* Calls nothing that a sanitizer or another preload may have replaced, as with clock_gettime(). */
static void on_timer(int value, const ucontext_t *context)
{
	uint32_t armed = value;
	struct capture *capture = &captures[armed / PHASES % CAPTURES];
	const struct ring *ring = this_thread.ring;
	struct timespec now = { 0 };
	int saved_errno = errno;

	if (armed % PHASES != ARMED ||
	    !atomic_compare_exchange_strong(&capture->state, &armed, armed - ARMED + COPYING))
		return;
	syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
	capture->at_ns = now.tv_sec * SECOND + now.tv_nsec;
	capture->position = ring ? position_of(ring) : (struct position){ 0 };
	/* Our own work around a call is no part of the gap. */
	capture->position.is_in_call |= this_thread.busy;
	read_registers(&context->uc_mcontext, capture);
	copy_stack(capture);
	capture->state = armed - ARMED + DONE;
	bell_ring(done_bell);
	errno = saved_errno;
}

static struct capture *arm(int32_t tid, struct stack_bounds bounds)
{
	static const struct itimerspec at_once = { .it_value.tv_nsec = 1 };
	static uint32_t tickets;
	struct capture *capture = captures;

	/* One that was ended while its thread was copying is free once that is done. */
	while (capture->is_held || capture->state % PHASES == COPYING)
		if (++capture == captures + CAPTURES)
			return NULL;

	uint32_t armed = (++tickets * CAPTURES + (uint32_t)(capture - captures)) * PHASES + ARMED;
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID,
				  .sigev_signo = BORROWED_SIGNAL,
				  .sigev_value.sival_int = (int)armed,
				  ._sigev_un._tid = tid };

	/* Before 2.34, glibc has these calls in librt. */
	if (syscall(SYS_timer_create, task_cpu_clock(tid), &event, &capture->timer))
		return NULL;
	capture->is_held = true;
	capture->tid = tid;
	capture->bounds = bounds;
	capture->state = armed;
	syscall(SYS_timer_settime, capture->timer, 0, &at_once, NULL);
	return capture;
}

static void give_up(const char *reason)
{
	obstacle = reason;
	record_capability(CUDALAT_CAPABILITY_RUNNING_STACKS, reason);
}

/* The job may put a filter on all its threads at any time, and so on this one. */
static bool may_use_timers(void)
{
	if (signal_calls_are_safe())
		return true;
	if (!obstacle)
		give_up(SIGNAL_FILTER_REASON);
	return false;
}

void capture_end(struct capture *capture)
{
	if (!capture)
		return;

	uint32_t armed = capture->state / PHASES * PHASES + ARMED;

	atomic_compare_exchange_strong(&capture->state, &armed, FREE);
	if (may_use_timers())
		syscall(SYS_timer_delete, capture->timer);
	capture->is_held = false;
}

struct capture *capture_request(int32_t tid)
{
	struct stack_bounds bounds;

	if (obstacle || !may_use_timers() || !signal_is_safe_for(tid, &bounds))
		return NULL;
	if (!signal_borrow(on_timer)) {
		give_up(NO_SIGNAL_REASON);
		return NULL;
	}
	/* Again, as those checks take time. */
	return may_use_timers() ? arm(tid, bounds) : NULL;
}

int64_t capture_time(const struct capture *capture)
{
	return capture->state % PHASES == DONE ? capture->at_ns : 0;
}

struct position capture_position(const struct capture *capture)
{
	return capture->position;
}

void capture_unwind(const struct capture *capture, struct native_stack *stack)
{
	/* It runs on stacks of its own making, which may be small. */
	if (!capture->copy.bytes)
		signal_avoid(capture->tid);
	unwind(capture->registers, &capture->copy, stack);
	if (capture->was_in_kernel)
		stack->flags |= CUDALAT_SAMPLE_IN_KERNEL;
}

/* A read of /dev/zero stays in the kernel, and ends early as soon as a signal is pending. */
static bool interrupts_no_read(long zeros)
{
	static struct iovec parts[TRIAL_PARTS];
	int64_t until_ns = task_cpu_ns(thread_id()) + TRIAL_CPU_NS;
	bool is_whole = true;
	int passed = 0;

	for (int i = 0; i < TRIAL_PARTS; i++)
		parts[i] = (struct iovec){ captures[CAPTURES - 1].words, TRIAL_PART_BYTES };
	for (int trial = 0; trial < MAX_TRIALS && is_whole && passed < WANTED_TRIALS; trial++) {
		struct capture *capture = arm(thread_id(), (struct stack_bounds){ 0 });

		if (!capture)
			return false;
		while (is_whole && capture->state % PHASES != DONE)
			is_whole = syscall(SYS_readv, zeros, parts, TRIAL_PARTS) ==
					   (long)TRIAL_PARTS * TRIAL_PART_BYTES &&
				   task_cpu_ns(thread_id()) < until_ns;
		passed += is_whole && capture->was_in_kernel;
		capture_end(capture);
	}
	return passed == WANTED_TRIALS;
}

/* Without CONFIG_POSIX_CPU_TIMERS_TASK_WORK the tick itself sends the signal. So try it on us. */
static bool kernel_waits_for_user_code(void)
{
	static bool is_shown;
	long zeros;

	if (is_shown)
		return true;
	zeros = syscall(SYS_openat, AT_FDCWD, "/dev/zero", O_RDONLY | O_CLOEXEC);
	if (zeros < 0)
		return false;
	is_shown = interrupts_no_read(zeros);
	syscall(SYS_close, zeros);
	return is_shown;
}

static const char *install(void)
{
	if (settings.sampling != SAMPLING_ON)
		return "CUDALAT_SAMPLING is no-signal";
	if (!signal_calls_are_safe())
		return SIGNAL_FILTER_REASON;
	if (!signal_borrow(on_timer))
		return NO_SIGNAL_REASON;
	if (kernel_waits_for_user_code())
		return NULL;
	signal_give_back();
	return "this kernel's CPU timers are missing, or could interrupt the job's system calls";
}

void captures_start(struct bell *done)
{
	done_bell = done;
	obstacle = install();
	record_capability(CUDALAT_CAPABILITY_RUNNING_STACKS, obstacle);
}

void captures_stop(void)
{
	if (!obstacle && signal_calls_are_safe())
		signal_give_back();
}
