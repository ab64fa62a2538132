/* Scenarios of a process's life and death. */
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "job.h"

#define OWN_STATUS 7

static _Atomic bool stopping;

static void await_child(pid_t child, int expected)
{
	int status;

	EXPECT(child > 0 && waitpid(child, &status, 0) == child);
	EXPECT(WIFEXITED(status) && WEXITSTATUS(status) == expected);
}

static void close_descriptors(void)
{
	for (int descriptor = 3; descriptor < 1024; descriptor++)
		close(descriptor);
}

/* Sleeps between bursts, so that many such jobs can share a small machine. */
static void tick_until_stopped(long pause_ns)
{
	CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);

	while (!stopping) {
		launch_ticks(stream, 10);
		standin_sleep(pause_ns);
	}
}

/* THREADS PAUSE_NS: launches until the test sends a line, then exits with the threads running. */
SCENARIO(busy)
{
	start_cuda();
	launch_ticks(NULL, 10);
	start_threads(numbers[0], tick_until_stopped, numbers[1]);
	await_test("ready");
	exit(OWN_STATUS);
}

static void dawdle_and_launch(void)
{
	standin_sleep(2200 * MS);
	launch_ticks(NULL, 500);
}

/* An exit handler of the job's own takes longer than all of the tracer's may. */
SCENARIO(slow_exit)
{
	start_cuda();
	atexit(dawdle_and_launch);
	launch_ticks(NULL, 1000);
	await_test("ready");
}

/* COUNT: children that exit, exec, close every descriptor or try CUDA, while threads launch. */
SCENARIO(forks)
{
	start_cuda();
	start_threads(3, tick_until_stopped, MS);
	for (long i = 0; i < numbers[0]; i++) {
		pid_t child = fork();

		if (!child && i % 4 == 1)
			execlp("sh", "sh", "-c", "exit 7", NULL);
		if (!child && i % 4 == 2)
			close_descriptors();
		if (!child && i % 4 == 3)
			EXPECT(cuLaunchKernel(tick, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL) ==
			       CUDA_ERROR_NOT_INITIALIZED);
		if (!child)
			exit(OWN_STATUS);
		await_child(child, OWN_STATUS);
	}
	stopping = true;
	join_threads();
}

/* A child forked before CUDA starts makes 10 launches, its parent 20, and one run elsewhere 30. */
SCENARIO(family)
{
	pid_t child = fork();

	start_cuda();
	launch_ticks(NULL, child ? 20 : 10);
	if (!child)
		return;
	await_child(child, 0);
	child = fork();
	if (!child && !chdir("/"))
		execl("/proc/self/exe", "job", "ticks", "30", NULL);
	await_child(child, 0);
}

static void leave_at_once(int number)
{
	(void)number;
	_exit(OWN_STATUS);
}

static ssize_t exit_instead(void *cookie, const char *text, size_t bytes)
{
	(void)cookie;
	(void)text;
	(void)bytes;
	exit(OWN_STATUS);
}

/* Exits with malloc's lock held, as a signal handler may. malloc_stats() prints under that lock. */
SCENARIO(exit_in_malloc)
{
	FILE *trap = fopencookie(NULL, "w", (cookie_io_functions_t){ .write = exit_instead });

	start_cuda();
	launch_ticks(NULL, 10);
	setvbuf(trap, NULL, _IONBF, 0);
	stderr = trap;
	malloc_stats();
}

/* HANGS: a forked child starts CUDA and ends with _exit, perhaps from a signal in a hung call. */
SCENARIO(worker)
{
	pid_t child = fork();

	if (child) {
		await_child(child, OWN_STATUS);
		return;
	}
	start_cuda();
	launch_ticks(NULL, 10);
	/* This one's _exit must not end its parent's trace. */
	child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
	if (!child)
		_exit(0);
	await_child(child, 0);
	launch_ticks(NULL, 10);
	if (numbers[0]) {
		CHECK(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = leave_at_once }, NULL));
		ualarm(50000, 0);
		LAUNCH(tick, NULL, .call_ns = STANDIN_NEVER);
	}
	_exit(OWN_STATUS);
}

/* Closes every descriptor, changes folder, and checks that its new files stay its own. */
SCENARIO(daemon)
{
	int files[32];
	struct stat status;

	start_cuda();
	launch_ticks(NULL, 1000);
	close_descriptors();
	for (size_t i = 0; i < STANDIN_LENGTH(files); i++)
		files[i] = open("own", O_RDWR | O_CREAT, 0600);
	CHECK(chdir("/"));
	for (int i = 0; i < 10; i++) {
		LAUNCH(tick, NULL, .call_ns = 30 * MS);
		launch_ticks(NULL, 99);
	}
	for (size_t i = 0; i < STANDIN_LENGTH(files); i++)
		EXPECT(!fstat(files[i], &status) && S_ISREG(status.st_mode) && !status.st_size);
}

/* BEFORE AFTER: launches as root, and then as nobody. */
SCENARIO(drops_root)
{
	if (numbers[0]) {
		start_cuda();
		launch_ticks(NULL, numbers[0]);
		await_test("ready");
	}
	EXPECT(!setuid(65534));
	if (!numbers[0])
		start_cuda();
	launch_bursts(NULL, numbers[1]);
}

/* BEFORE EACH: launches as root, then with nobody as the effective user, and then as root again. */
SCENARIO(lowers_user)
{
	if (numbers[0]) {
		start_cuda();
		launch_ticks(NULL, numbers[0]);
		await_test("ready");
	}
	EXPECT(!seteuid(65534) && !prctl(PR_SET_DUMPABLE, 1));
	if (!numbers[0])
		start_cuda();
	launch_bursts(NULL, numbers[1]);
	await_test("ready");
	EXPECT(prctl(PR_GET_DUMPABLE) == 1 && setfsuid(-1) == 65534);
	EXPECT(!seteuid(0));
	launch_bursts(NULL, numbers[1]);
}

static void tick_per_thread(long count)
{
	launch_ticks(CU_STREAM_PER_THREAD, count);
}

/* ROUNDS LAUNCHES: four new threads in each round. */
SCENARIO(churn)
{
	start_cuda();
	for (long round = 0; round < numbers[0]; round++) {
		start_threads(4, tick_per_thread, numbers[1]);
		join_threads();
		standin_sleep(MS);
	}
}

static void *hang_in_call(void *entered)
{
	use_device(0);
	launch_ticks(NULL, 10);
	*(_Atomic bool *)entered = true;
	LAUNCH(tick, NULL, .call_ns = STANDIN_NEVER);
	return NULL;
}

/* With a request pending, it must not be cancelled inside a call that has no cancellation point. */
static void *launch_while_cancelled(void *launched)
{
	pthread_cancel(pthread_self());
	use_device(0);
	for (int i = 0; i < 10; i++, ++*(int *)launched)
		LAUNCH(kernel_named("first"), NULL, 0);
	pthread_testcancel();
	return NULL;
}

/* COUNT: threads that are cancelled inside a call, and as many with a request pending. */
SCENARIO(cancel)
{
	start_cuda();
	for (long i = 0; i < numbers[0]; i++) {
		_Atomic bool entered = false;
		pthread_t thread;
		int launched = 0;
		void *result;

		CHECK(pthread_create(&thread, NULL, hang_in_call, (void *)&entered));
		while (!entered)
			standin_sleep(MS);
		CHECK(pthread_cancel(thread));
		EXPECT(!pthread_join(thread, &result) && result == PTHREAD_CANCELED);
		CHECK(pthread_create(&thread, NULL, launch_while_cancelled, &launched));
		EXPECT(!pthread_join(thread, &result) && result == PTHREAD_CANCELED);
		EXPECT(launched == 10);
	}
	/* Long enough for a call that was left open to be reported. */
	standin_sleep(1200 * MS);
	launch_ticks(NULL, 10);
}

static _Atomic long alarms, strays;

static void on_alarm(int number)
{
	(void)number;
	alarms++;
	strays += gettid() != getpid();
}

/* LAUNCHES: under a storm of signals. Then a blocked signal must stay pending for sigwait. */
SCENARIO(signals)
{
	sigset_t set;
	int number;

	start_cuda();
	CHECK(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL));
	CHECK(setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 200 }, { 0, 200 } }, NULL));
	launch_ticks(NULL, numbers[0]);
	CHECK(setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL));
	EXPECT(alarms && !strays);

	sigemptyset(&set);
	sigaddset(&set, SIGTERM);
	CHECK(pthread_sigmask(SIG_BLOCK, &set, NULL));
	CHECK(kill(getpid(), SIGTERM));
	standin_sleep(50 * MS);
	EXPECT(!sigwait(&set, &number) && number == SIGTERM);
}

/* SIGNAL: 1,000 launches and an endless kernel, a second's rest, and death; 0 is _exit. */
SCENARIO(die)
{
	start_cuda();
	launch_ticks(NULL, 1000);
	LAUNCH(kernel_named("endless"), NULL, .run_ns = STANDIN_NEVER);
	standin_sleep(1000 * MS);
	if (numbers[0])
		raise((int)numbers[0]);
	_exit(OWN_STATUS);
}

/* SYNCHRONIZES: 100 launches and an endless kernel, for which it waits or which it leaves. */
SCENARIO(endless)
{
	start_cuda();
	launch_ticks(NULL, 100);
	LAUNCH(kernel_named("endless"), NULL, .run_ns = STANDIN_NEVER);
	if (numbers[0])
		cuCtxSynchronize();
	exit(OWN_STATUS);
}

/* FAULTS RESETS: 100 launches, perhaps a fault, perhaps a reset and 100 more. */
SCENARIO(reset)
{
	start_cuda();
	launch_ticks(new_stream(0), 100);
	if (numbers[0]) {
		LAUNCH(kernel_named("faulty"), NULL, .faults = true);
		EXPECT(cuCtxSynchronize() == CUDA_ERROR_ILLEGAL_ADDRESS);
	}
	if (numbers[1]) {
		CHECK(cuDevicePrimaryCtxReset(0));
		start_cuda();
		launch_ticks(new_stream(0), 100);
	}
	exit(OWN_STATUS);
}

static void tick_in_bursts(long count)
{
	launch_bursts(new_stream(CU_STREAM_NON_BLOCKING), count);
}

/* THREADS LAUNCHES STAGES: each thread launches so many in each stage; the test sees each end. */
SCENARIO(stages)
{
	start_cuda();
	for (long stage = 0; stage < numbers[2]; stage++) {
		start_threads(numbers[0], tick_in_bursts, numbers[1]);
		join_threads();
		await_test("ready");
	}
}
