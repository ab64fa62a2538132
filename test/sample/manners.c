/* Jobs that a careless signal would harm. Each fails if it notices one. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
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

/* LATE: before CUDA starts, or after the sampler has used the signal. */
SCENARIO(takes_sigurg)
{
	if (numbers[0]) {
		start_sampled_cuda();
		stall_running();
	}
	signal(SIGURG, count_signal);
	if (!numbers[0])
		start_sampled_cuda();
	stall_running();
	EXPECT(!signals && signal(SIGURG, SIG_DFL) == count_signal);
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
	sigset_t all, none;

	sigfillset(&all);
	sigemptyset(&none);
	start_sampled_cuda();
	launch_ticks(NULL, 3);
	EXPECT(!ppoll(NULL, 0, &(struct timespec){ 0, 100 * MS }, &none));
	for (int i = 0; i < 40; i++) {
		launch_ticks(NULL, 1);
		compute_for(3 * MS);
		pthread_sigmask(SIG_SETMASK, &all, NULL);
		compute_for(2 * MS);
		EXPECT(!ppoll(NULL, 0, &(struct timespec){ 0, 100 * US }, &none));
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
	volatile char *rest = __builtin_alloca((char *)__builtin_frame_address(0) - stack_end - 512);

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

static void forbid_timers(unsigned flags)
{
	static const unsigned forbidden[] = { SYS_timer_create,	    SYS_timer_settime,
					      SYS_timer_delete,	    SYS_rt_sigreturn,
					      SYS_process_vm_readv, SYS_get_robust_list,
					      SYS_perf_event_open,  SYS_ptrace };
	struct sock_filter code[2 + 2 * sizeof(forbidden) / sizeof(*forbidden)] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))
	};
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

/* WHEN */
SCENARIO(forbids_timers)
{
	if (numbers[0] <= INHERITED)
		forbid_timers(0);
	if (numbers[0] == INHERITED)
		EXPECT(!execl("/proc/self/exe", "job", "forbids_timers", "4", NULL));
	start_sampled_cuda();
	stall_running();
	if (numbers[0] == LATER_ON_ONE_THREAD || numbers[0] == LATER_ON_ALL)
		forbid_timers(numbers[0] == LATER_ON_ALL ? SECCOMP_FILTER_FLAG_TSYNC : 0);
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

/* The kernel then keeps the files of its threads from it. */
SCENARIO(changes_user)
{
	EXPECT(getuid() || !setuid(65534));
	EXPECT(!prctl(PR_SET_DUMPABLE, 0));
	start_sampled_cuda();
	stall_running();
}
