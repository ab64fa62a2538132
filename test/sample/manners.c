/* Jobs that a careless signal would harm. Each fails if it notices one. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include "sample.h"

static volatile sig_atomic_t signals;

static void count_signal(int number)
{
	(void)number;
	signals++;
}

static void stall_running(void)
{
	launch_ticks(NULL, 3);
	compute_for(60 * MS);
	launch_ticks(NULL, 3);
	pause_for(30 * MS);
}

/* It finds no handler of another's, and its own get no signal. */
SCENARIO(takes_every_signal)
{
	start_sampled_cuda();
	stall_running();
	for (int number = 1; number < NSIG; number++) {
		sighandler_t old = signal(number, count_signal);

		EXPECT(old == SIG_DFL || old == SIG_IGN || old == SIG_ERR);
	}
	stall_running();
	EXPECT(!signals);
}

static void send_ignored_signals(long count)
{
	for (long i = 0; i < count; i++) {
		EXPECT(!kill(getpid(), SIGURG) && !kill(getpid(), SIGWINCH));
		pause_for(MS);
	}
}

/* As from a terminal, or from a parent in Go that passes its own signals on. */
SCENARIO(ignores_signals)
{
	start_sampled_cuda();
	start_threads(1, send_ignored_signals, 150);
	stall_running();
	stall_running();
	join_threads();
}

static atomic_bool has_begun, is_over;

static void flood_or_wait(long unused)
{
	static atomic_uint started;
	bool floods = started++;
	struct epoll_event event;
	int set = epoll_create1(0);

	(void)unused;
	/* glibc itself blocks all signals while it starts a thread. */
	while (!has_begun)
		pause_for(MS);
	while (!is_over)
		EXPECT(floods ? !kill(getpid(), SIGWINCH) : !epoll_wait(set, &event, 1, 5));
	close(set);
}

/* The kernel drops an ignored signal only if the thread that it is sent to does not block it. */
SCENARIO(is_flooded_with_an_ignored_signal)
{
	start_sampled_cuda();
	start_threads(2, flood_or_wait, 0);
	launch_ticks(NULL, 3);
	pause_for(50 * MS);
	has_begun = true;
	for (int i = 0; i < 8; i++)
		stall_running();
	is_over = true;
	join_threads();
}

SCENARIO(blocks_all_signals)
{
	sigset_t all, now;

	sigfillset(&all);
	start_sampled_cuda();
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	for (int i = 0; i < 4; i++)
		stall_running();
	EXPECT(sigtimedwait(&all, NULL, &(struct timespec){ 0 }) == -1 && errno == EAGAIN);
	EXPECT(!pthread_sigmask(SIG_BLOCK, NULL, &now) && sigismember(&now, SIGURG));
}

/* It blocks all signals for its work, and takes them only while it waits. */
SCENARIO(waits_with_a_mask)
{
	const struct timespec brief = { 0, 100 * US };
	sigset_t all, none;

	sigfillset(&all);
	sigemptyset(&none);
	start_sampled_cuda();
	for (int i = 0; i < 40; i++) {
		launch_ticks(NULL, 1);
		compute_for(3 * MS);
		pthread_sigmask(SIG_SETMASK, &all, NULL);
		compute_for(2 * MS);
		EXPECT(i % 2 ? !ppoll(NULL, 0, &brief, &none)
			     : sigtimedwait(&all, NULL, &brief) < 0);
		pthread_sigmask(SIG_SETMASK, &none, NULL);
	}
}

SCENARIO(profiles_itself)
{
	struct itimerval timer = { { 0, 10000 }, { 0, 10000 } };

	signal(SIGPROF, count_signal);
	EXPECT(!setitimer(ITIMER_PROF, &timer, NULL));
	start_cuda();
	launch_ticks(NULL, 3);
	compute_for(200 * MS);
	EXPECT(signals > 5 && !getitimer(ITIMER_PROF, &timer));
	EXPECT(timer.it_interval.tv_usec == 10000 && signal(SIGPROF, SIG_IGN) == count_signal);
}

static char *stack_end;

/* Leaves less room than the kernel needs for a signal. */
FRAME static void compute_at_stack_end(void)
{
	volatile char *rest =
		__builtin_alloca((char *)__builtin_frame_address(0) - stack_end - 512);

	rest[0] = 0;
	spin(100 * MS);
}

static void *run_on_small_stack(void *unused)
{
	pthread_attr_t attributes;
	size_t size;

	pthread_getattr_np(pthread_self(), &attributes);
	pthread_attr_getstack(&attributes, (void **)&stack_end, &size);
	use_device(0);
	launch_ticks(NULL, 3);
	compute_at_stack_end();
	return unused;
}

SCENARIO(fills_a_small_stack)
{
	pthread_attr_t attributes;
	pthread_t thread;

	start_sampled_cuda();
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 128 << 10);
	EXPECT(!pthread_create(&thread, &attributes, run_on_small_stack, NULL));
	pthread_join(thread, NULL);
}

static void launch_and_fill_stack(void)
{
	pause_for(MS / 5);
	launch_ticks(NULL, 3);
	compute_at_stack_end();
}

SCENARIO(fills_a_coroutines_stack)
{
	enum {
		GUARD_BYTES = 64 << 10,
		STACK_BYTES = 128 << 10
	};
	char *guard = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);
	static ucontext_t coroutine, back;

	start_sampled_cuda();
	stack_end = guard + GUARD_BYTES;
	EXPECT(!mprotect(stack_end, STACK_BYTES, PROT_READ | PROT_WRITE));
	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ .ss_sp = stack_end, .ss_size = STACK_BYTES };
	coroutine.uc_link = &back;
	makecontext(&coroutine, launch_and_fill_stack, 0);
	EXPECT(!swapcontext(&back, &coroutine));
}

static void handle_on_alternate_stack(int number, int protection)
{
	stack_t stack = { .ss_size = 64 << 10 };

	stack.ss_sp = mmap(NULL, stack.ss_size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	EXPECT(!sigaltstack(&stack, NULL));
	EXPECT(!sigaction(number,
			  &(struct sigaction){ .sa_handler = count_signal, .sa_flags = SA_ONSTACK },
			  NULL));
}

/* Since it never crashes, it has not noticed that the stack for that is useless. */
SCENARIO(has_a_broken_alternate_stack)
{
	handle_on_alternate_stack(SIGABRT, PROT_NONE);
	start_sampled_cuda();
	stall_running();
}

FRAME static void compute_in_coroutine(void)
{
	spin(100 * MS);
}

/* As Go does, when it is loaded late. */
SCENARIO(runs_on_a_tiny_stack)
{
	size_t page = getpagesize();
	char *guard = mmap(NULL, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	ucontext_t caller, coroutine;

	start_sampled_cuda();
	handle_on_alternate_stack(SIGURG, PROT_READ | PROT_WRITE);
	EXPECT(!mprotect(guard + page, page, PROT_READ | PROT_WRITE) && !getcontext(&coroutine));
	coroutine.uc_stack = (stack_t){ .ss_sp = guard + page, .ss_size = 512 };
	coroutine.uc_link = &caller;
	makecontext(&coroutine, compute_in_coroutine, 0);
	launch_ticks(NULL, 3);
	EXPECT(!swapcontext(&caller, &coroutine));
}

/* A timer that is already set cannot be taken back, so a filter for all must let handlers return.
 */
static void forbid_timers(unsigned flags)
{
	const unsigned forbidden[] = {
		SYS_timer_create,
		SYS_timer_settime,
		SYS_timer_delete,
		SYS_get_robust_list,
		SYS_perf_event_open,
		SYS_process_vm_readv,
		flags ? SYS_ptrace : SYS_rt_sigreturn,
	};
	struct sock_filter code[2 + 2 * sizeof(forbidden) / sizeof(*forbidden)] = { BPF_STMT(
		BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)) };
	unsigned short count = 1;

	for (size_t i = 0; i < sizeof(forbidden) / sizeof(*forbidden); i++) {
		code[count++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, forbidden[i], 0, 1);
		code[count++] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS);
	}
	code[count++] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
	EXPECT(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	EXPECT(!syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags,
			&(struct sock_fprog){ count, code }));
}

enum {
	BEFORE_CUDA,
	INHERITED,
	LATER_ON_ONE_THREAD,
	LATER_ON_ALL,
	NEVER
};

static void *stall_under_a_filter(void *unused)
{
	forbid_timers(0);
	use_device(0);
	stall_running();
	return unused;
}

/* WHEN */
SCENARIO(forbids_timers)
{
	pthread_t thread;

	if (numbers[0] <= INHERITED)
		forbid_timers(0);
	if (numbers[0] == INHERITED)
		EXPECT(!execl("/proc/self/exe", "job", "forbids_timers", "4", NULL));
	start_sampled_cuda();
	stall_running();
	if (numbers[0] == LATER_ON_ONE_THREAD)
		EXPECT(!pthread_create(&thread, NULL, stall_under_a_filter, NULL) &&
		       !pthread_join(thread, NULL));
	launch_ticks(NULL, 1);
	if (numbers[0] == LATER_ON_ALL)
		forbid_timers(SECCOMP_FILTER_FLAG_TSYNC);
	stall_running();
}

/* LEFT: it execs itself so often while a timer waits for it. */
SCENARIO(execs_while_running)
{
	char left[24];

	start_cuda();
	launch_ticks(NULL, 3);
	compute_for(30 * MS + numbers[0] * 700 * US);
	snprintf(left, sizeof(left), "%ld", numbers[0] - 1);
	EXPECT(!numbers[0] || !execl("/proc/self/exe", "job", "execs_while_running", left, NULL));
}

/* Any signal that came inside one of these would end it early. */
SCENARIO(reads_zeros_and_sleeps)
{
	static char buffer[8 << 20];
	int zeros = open("/dev/zero", O_RDONLY);

	start_sampled_cuda();
	launch_ticks(NULL, 3);
	for (long until_ns = cpu_ns() + 100 * MS; cpu_ns() < until_ns;)
		EXPECT(read(zeros, buffer, sizeof(buffer)) == sizeof(buffer));
	pause_for(50 * MS);
}

/* glibc has every thread do it, by the signal that the sampler borrows. */
static void change_group(long unused)
{
	(void)unused;
	for (int i = 0; i < 50; i++) {
		LAUNCH(tick, NULL, 0);
		compute_for(2 * MS);
		EXPECT(!setegid(getegid()));
	}
}

SCENARIO(changes_group)
{
	start_sampled_cuda();
	start_threads(2, change_group, 0);
	join_threads();
}

/* As a change of user does. The kernel then lets only root read the files of its threads. */
SCENARIO(stops_being_dumpable)
{
	EXPECT(getuid() || (!setuid(65534) && !prctl(PR_SET_DUMPABLE, 1)));
	start_sampled_cuda();
	stall_running();
	EXPECT(!prctl(PR_SET_DUMPABLE, 0));
	await_test("ready");
}
