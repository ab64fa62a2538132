#include "capture.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/uio.h>
#include <ucontext.h>

#include "base/settings.h"
#include "record/record.h"
#include "signal_safety.h"
#include "task.h"

#define CAPTURES 8
#define COPY_BYTES (64U << 10)
/* Below the stack pointer, where a function that is returning has just had its registers. */
#define RED_ZONE_BYTES 128
#define TRIAL_PARTS 256
#define TRIAL_CPU_NS (50 * MILLISECOND)
#define MAX_TRIALS 3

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
__attribute__((no_sanitize("address", "thread"))) static void copy_stack(struct capture *capture)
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

static void on_signal(int number, siginfo_t *info, void *context)
{
	uint32_t armed = info->si_value.sival_int;
	struct capture *capture = &captures[armed / PHASES % CAPTURES];
	int saved_errno = errno;

	(void)number;
	if (info->si_code != SI_TIMER || armed % PHASES != ARMED ||
	    !atomic_compare_exchange_strong(&capture->state, &armed, armed - ARMED + COPYING))
		return;
	capture->at_ns = now_ns();
	read_registers(&((const ucontext_t *)context)->uc_mcontext, capture);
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
				  .sigev_signo = SAMPLE_SIGNAL,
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

static bool is_ours(const struct sigaction *action)
{
	return action->sa_sigaction == on_signal;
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
	struct sigaction action;

	if (obstacle || !may_use_timers() || !signal_is_safe_for(tid, &bounds))
		return NULL;
	if (!sigaction(SAMPLE_SIGNAL, NULL, &action) && is_ours(&action))
		return arm(tid, bounds);
	give_up("the job has taken SIGURG, which they need, for itself");
	return NULL;
}

int64_t capture_time(const struct capture *capture)
{
	return capture->state % PHASES == DONE ? capture->at_ns : 0;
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
	bool is_whole = true, is_shown = false;

	for (int i = 0; i < TRIAL_PARTS; i++)
		parts[i] = (struct iovec){ captures[CAPTURES - 1].words, COPY_BYTES };
	for (int trial = 0; trial < MAX_TRIALS && is_whole && !is_shown; trial++) {
		struct capture *capture = arm(thread_id(), (struct stack_bounds){ 0 });

		if (!capture)
			return false;
		while (is_whole && capture->state % PHASES != DONE)
			is_whole = syscall(SYS_readv, zeros, parts, TRIAL_PARTS) ==
					   (long)TRIAL_PARTS * COPY_BYTES &&
				   task_cpu_ns(thread_id()) < until_ns;
		is_shown = is_whole && capture->was_in_kernel;
		capture_end(capture);
	}
	return is_shown;
}

/* Without CONFIG_POSIX_CPU_TIMERS_TASK_WORK the tick itself sends the signal. So try it on us. */
static bool kernel_waits_for_user_code(void)
{
	static bool is_shown;
	sigset_t signal;
	long zeros;

	if (is_shown)
		return true;
	zeros = syscall(SYS_openat, AT_FDCWD, "/dev/zero", O_RDONLY | O_CLOEXEC);
	if (zeros < 0)
		return false;
	sigemptyset(&signal);
	sigaddset(&signal, SAMPLE_SIGNAL);
	pthread_sigmask(SIG_UNBLOCK, &signal, NULL);
	is_shown = interrupts_no_read(zeros);
	pthread_sigmask(SIG_BLOCK, &signal, NULL);
	syscall(SYS_close, zeros);
	return is_shown;
}

/* There is no compare-and-swap for handlers: if the job's came in between, it is put back. */
static bool replace_handler(const struct sigaction *expected, const struct sigaction *wanted)
{
	struct sigaction old;

	if (sigaction(SAMPLE_SIGNAL, NULL, &old) || old.sa_handler != expected->sa_handler ||
	    sigaction(SAMPLE_SIGNAL, wanted, &old))
		return false;
	if (old.sa_handler == expected->sa_handler)
		return true;
	sigaction(SAMPLE_SIGNAL, &old, NULL);
	return false;
}

static const struct sigaction no_handler = { .sa_handler = SIG_DFL };
static struct sigaction handler = { .sa_sigaction = on_signal,
				    .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK };
static bool is_installed;

static const char *install(void)
{
	if (settings.sampling != SAMPLING_ON)
		return "CUDALAT_SAMPLING is no-signal";
	if (!signal_calls_are_safe())
		return SIGNAL_FILTER_REASON;
	/* No handler of the job's may run inside ours: it might never return to it. */
	sigfillset(&handler.sa_mask);
	is_installed = replace_handler(&no_handler, &handler);
	if (!is_installed)
		return "the job uses SIGURG, which they need, as every Go program does";
	if (kernel_waits_for_user_code())
		return NULL;
	captures_stop();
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
	if (is_installed && signal_calls_are_safe())
		replace_handler(&handler, &no_handler);
	is_installed = false;
}
