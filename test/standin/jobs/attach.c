/* Scenarios to attach to. Each prints "ready", and at its end "intact" if nothing has changed. */
#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include <cupti.h>

#include "job.h"

#define FOREVER_S 3600
#define STALL_NS (200 * MS)

static _Atomic bool ending, is_launching_slowly;
static _Atomic int stalls_wanted, rounds_wanted, launching;
static volatile sig_atomic_t signalled;

__attribute__((noinline)) static void launch_stalled(CUstream stream)
{
	LAUNCH(tick, stream, .call_ns = STALL_NS,
	       .overhead = CUPTI_ACTIVITY_OVERHEAD_COMMAND_BUFFER_FULL);
	CHECK(cuStreamSynchronize(stream));
	tell_test("stalled");
}

static void launch_and_check(long pause_ns)
{
	CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
	CUgraphExec graph = graph_of_ticks(stream, 0);
	uint64_t sum = 0, launches = 0;

	launching++;
	while (!ending) {
		bool is_awaited = atomic_exchange(&rounds_wanted, 0);

		for (int i = 0; i < 20; i++, launches++)
			LAUNCH(tick, stream, .run_ns = 3 * US, .sum = &sum);
		CHECK(cuGraphLaunch(graph, stream));
		CHECK(cuStreamSynchronize(stream));
		EXPECT(sum == launches);
		if (is_awaited)
			tell_test("done");
		if (atomic_exchange(&stalls_wanted, 0))
			launch_stalled(stream);
		standin_sleep(pause_ns);
	}
}

/* Keeps taking the locks of malloc and of the loader. */
static void churn(long pause_ns)
{
	for (size_t turn = 0; !ending; turn++) {
		void *library = dlopen("libm.so.6", RTLD_NOW);
		char *volatile memory = malloc(1000 + turn % 300 * 1000);

		EXPECT(library && memory);
		free(memory);
		CHECK(dlclose(library));
		if (turn % 16 == 0)
			standin_sleep(pause_ns);
	}
}

/*
 * THREADS: works until the input ends. It stalls on the line "s", closes all on "c", and answers
 * "x" after a whole round of launches.
 */
SCENARIO(serve)
{
	start_cuda();
	start_threads(numbers[0], launch_and_check, 2 * MS);
	start_threads(numbers[0] > 1, churn, 2 * MS);
	while (launching < numbers[0])
		standin_sleep(MS);
	tell_test("ready");
	for (int c; (c = getchar()) != EOF;) {
		stalls_wanted += c == 's';
		rounds_wanted += c == 'x';
		for (int file = 3; c == 'c' && file < 256; file++)
			dup2(STDOUT_FILENO, file);
		if (c == 'c')
			tell_test("closed");
	}
	EXPECT(!ferror(stdin));
	ending = true;
	join_threads();
	tell_test("intact");
}

static void launch_once(long unused)
{
	(void)unused;
	LAUNCH(tick, new_stream(CU_STREAM_NON_BLOCKING), 0);
}

/* When told to, one thread launches once, and then another 100 times. */
SCENARIO(one_then_many)
{
	start_cuda();
	await_test("ready");
	start_threads(1, launch_once, 0);
	standin_sleep(20 * MS);
	launch_ticks(NULL, 100);
	await_test("launched");
	join_threads();
	tell_test("intact");
}

static void call_profiler(const char *function)
{
	((void (*)(void))dlsym(dlopen(getenv("PROFILER"), RTLD_LAZY), function))();
}

static void *launch_slowly(void *unused)
{
	use_device(0);

	CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);

	is_launching_slowly = true;
	LAUNCH(tick, stream, .run_ns = STANDIN_NEVER, .call_ns = 1500 * MS);
	return unused;
}

static void *replay_and_work(void *unused)
{
	use_device(0);

	CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
	CUgraphExec graph = graph_of_ticks(stream, 0);

	while (!cuGraphLaunch(graph, stream)) {
		standin_sleep(3 * MS);
		cuStreamSynchronize(stream);
	}
	return unused;
}

static void launch_graph_that_waits(CUstream stream)
{
	static uint32_t flag;
	CUgraphExec executable;
	CUgraph graph;

	CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
	LAUNCH(tick, stream, .run_ns = US);
	CHECK(cuStreamWaitValue32(stream, (CUdeviceptr)&flag, 1, 0));
	CHECK(cuStreamEndCapture(stream, &graph));
	CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
	CHECK(cuGraphLaunch(executable, stream));
}

static void obey(int order, CUstream stream)
{
	static CUstream captured;
	static uint32_t flag;
	pthread_t thread;
	CUgraph graph;

	switch (order) {
	case 'r':
	case 's':
		pthread_create(&thread, NULL, order == 'r' ? replay_and_work : launch_slowly, NULL);
		pthread_detach(thread);
		while (order == 's' && !is_launching_slowly)
			standin_sleep(MS);
		break;
	case 'W':
		launch_graph_that_waits(new_stream(CU_STREAM_NON_BLOCKING));
		break;
	case 'b':
	case 'e':
		call_profiler(order == 'b' ? "profiler_start" : "profiler_stop");
		break;
	case 'l':
	case 'n':
		LAUNCH(tick, new_stream(CU_STREAM_NON_BLOCKING),
		       .run_ns = order == 'l' ? STALL_NS : STANDIN_NEVER);
		break;
	case 'w':
		CHECK(cuStreamWaitValue32(new_stream(CU_STREAM_NON_BLOCKING), (CUdeviceptr)&flag, 1,
					  0));
		break;
	case 'c':
		captured = new_stream(CU_STREAM_NON_BLOCKING);
		CHECK(cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_RELAXED));
		break;
	case 'C':
		CHECK(cuStreamEndCapture(captured, &graph));
		break;
	case 'g':
		CHECK(cuGraphLaunch(graph_of_ticks(stream, 0), stream));
		break;
	case 'm':
		launch_bursts(stream, 100000);
		break;
	default:
		break;
	}
}

/*
 * Takes orders, and launches 100 kernels after each. b begins $PROFILER and e ends it; l launches a
 * long kernel and n one that never ends; s is n on a thread whose call is slow; w has a stream wait
 * for ever, and W a graph; r replays a graph on a thread; c begins a capture and C ends it; g
 * builds and launches a graph; m launches many kernels. LAZY loads the profiler only for b.
 */
SCENARIO(obedient)
{
	CUstream stream;

	if (!numbers[0])
		dlopen(getenv("PROFILER"), RTLD_LAZY);
	start_cuda();
	stream = new_stream(CU_STREAM_NON_BLOCKING);
	tell_test("ready");
	for (int c; (c = getchar()) != EOF && getchar() == '\n'; tell_test("done")) {
		obey(c, stream);
		launch_ticks(stream, 100);
		CHECK(cuStreamSynchronize(stream));
	}
	tell_test("intact");
}

/* Has loaded the driver, but never starts it. */
SCENARIO(unstarted)
{
	await_test("ready");
	tell_test("intact");
}

static void note_signal(int signal)
{
	signalled = signal;
}

static void sleep_in_handler(int signal)
{
	await_test("ready");
	signalled = signal;
}

enum sleep {
	IN_READ,
	IN_POLL,
	IN_SELECT,
	IN_NANOSLEEP,
	IN_FUTEX,
	IN_EPOLL
};

static long sleep_in(long call)
{
	struct timespec forever = { FOREVER_S, 0 };
	struct pollfd input = { STDIN_FILENO, POLLIN, 0 };
	struct epoll_event event;
	sem_t never;

	switch (call) {
	case IN_READ:
		return read(STDIN_FILENO, &event, 1);
	case IN_POLL:
		return poll(&input, 1, FOREVER_S * 1000);
	case IN_SELECT:
		return select(0, NULL, NULL, NULL, &(struct timeval){ FOREVER_S, 0 });
	case IN_NANOSLEEP:
		return nanosleep(&forever, NULL);
	case IN_EPOLL:
		return epoll_wait(epoll_create1(0), &event, 1, -1);
	case IN_FUTEX:
		sem_init(&never, 0, 0);
		return sem_wait(&never);
	default:
		while (!signalled)
			;
		errno = EINTR;
		return -1;
	}
}

/* SLEEP: the only thread sleeps in that way, or spins if it is -1, until SIGUSR1. */
SCENARIO(asleep)
{
	static char room[1 << 16];
	stack_t alternate = { .ss_sp = room, .ss_size = sizeof(room) };
	sigset_t mask;

	start_cuda();
	CHECK(sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = note_signal }, NULL));
	CHECK(sigaltstack(&alternate, NULL));
	sigemptyset(&mask);
	sigaddset(&mask, SIGUSR2);
	CHECK(sigprocmask(SIG_SETMASK, &mask, NULL));
#if defined(__x86_64__)
	unsigned int control = __builtin_ia32_stmxcsr() | FE_TOWARDZERO << 3;

	__builtin_ia32_ldmxcsr(control);
#endif
	tell_test("ready");

	EXPECT(sleep_in(numbers[0]) == -1 && errno == EINTR && signalled);
#if defined(__x86_64__)
	EXPECT(__builtin_ia32_stmxcsr() == control);
#endif
	CHECK(sigprocmask(SIG_SETMASK, NULL, &mask));
	EXPECT(sigismember(&mask, SIGUSR2) && !sigismember(&mask, SIGTERM));
	CHECK(sigaltstack(NULL, &alternate));
	EXPECT(alternate.ss_sp == room && alternate.ss_flags == 0);
	tell_test("intact");
}

/* The only thread waits for a line inside a signal handler. */
SCENARIO(in_handler)
{
	start_cuda();
	CHECK(sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = sleep_in_handler }, NULL));
	CHECK(raise(SIGUSR1));
	tell_test("intact");
}

static void ignore_callback(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id,
			    const void *details)
{
	(void)data, (void)domain, (void)id, (void)details;
}

/* Holds the subscription of a preloaded CUPTI, as a profiler would. */
SCENARIO(subscribed)
{
	__typeof__(cuptiSubscribe) *subscribe = dlsym(RTLD_DEFAULT, "cuptiSubscribe");
	CUpti_SubscriberHandle subscriber;

	start_cuda();
	EXPECT(subscribe);
	CHECK(subscribe(&subscriber, ignore_callback, NULL));
	await_test("ready");
	tell_test("intact");
}
