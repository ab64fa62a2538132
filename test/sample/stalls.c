/* Stalls of each kind. Each prints its name and interval, and its function has the same name. */
#include <alloca.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <pty.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sample.h"

static long stall_ns;
static int ends[2];
static sem_t begun, posted;
static pthread_mutex_t outer = PTHREAD_MUTEX_INITIALIZER, inner = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t shared = PTHREAD_RWLOCK_INITIALIZER;
static pthread_t helper;

/* Leaves frames on the stack that a later search could take for live ones. */
FRAME static int litter(int depth)
{
	volatile int below = depth ? litter(depth - 1) : 0;

	return below + 1;
}

FRAME static void sleeps(void)
{
	volatile char untouched[600];

	untouched[0] = 0;
	pause_for(stall_ns);
	untouched[1] = untouched[0];
}

FRAME static void sleeps_after_alloca(void)
{
	volatile char *untouched = alloca(200 + stall_ns % 7);

	untouched[0] = 0;
	pause_for(stall_ns);
	untouched[1] = 0;
}

FRAME static void sleeps_in_handler(int number)
{
	(void)number;
	pause_for(stall_ns);
	NO_TAIL_CALL();
}

FRAME static void raises(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = sleeps_in_handler }, NULL);
	raise(SIGUSR1);
	NO_TAIL_CALL();
}

FRAME static void computes(void)
{
	compute_for(stall_ns);
	NO_TAIL_CALL();
}

FRAME static void computes_with_buffer(void)
{
	volatile char untouched[160 << 10];

	untouched[0] = 0;
	compute_for(stall_ns);
	untouched[1] = untouched[0];
}

FRAME static void reads_zeros(void)
{
	static char buffer[4 << 20];
	int zeros = open("/dev/zero", O_RDONLY);

	/* ASan's read() would spend much of the time checking the buffer, outside the kernel. */
	for (long until_ns = cpu_ns() + stall_ns; cpu_ns() < until_ns;)
		EXPECT(syscall(SYS_read, zeros, buffer, sizeof(buffer)) == sizeof(buffer));
	close(zeros);
}

static void start_helper(void *(*run)(void *))
{
	EXPECT(!pthread_create(&helper, NULL, run, NULL) && !sem_wait(&begun));
}

static void *write_later(void *unused)
{
	sem_post(&begun);
	pause_for(stall_ns);
	EXPECT(write(ends[1], "\n", 1) == 1);
	sem_post(&posted);
	return unused;
}

static void finish_reading(void)
{
	char byte;

	EXPECT(read(ends[0], &byte, 1) == 1 && !sem_wait(&posted));
	pthread_join(helper, NULL);
	close(ends[0]);
	close(ends[1]);
}

FRAME static void reads_pipe(void)
{
	EXPECT(!pipe(ends));
	start_helper(write_later);
	finish_reading();
	NO_TAIL_CALL();
}

FRAME static void polls_socket(void)
{
	EXPECT(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	start_helper(write_later);
	EXPECT(poll(&(struct pollfd){ ends[0], POLLIN, 0 }, 1, 60000) == 1);
	finish_reading();
	NO_TAIL_CALL();
}

FRAME static void selects_terminal(void)
{
	fd_set set;

	EXPECT(!openpty(&ends[1], &ends[0], NULL, NULL, NULL));
	FD_ZERO(&set);
	FD_SET(ends[0], &set);
	start_helper(write_later);
	EXPECT(select(ends[0] + 1, &set, NULL, NULL, NULL) == 1);
	finish_reading();
}

FRAME static void epolls_socket(void)
{
	struct epoll_event event = { .events = EPOLLIN };
	int set = epoll_create1(0);

	EXPECT(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	EXPECT(!epoll_ctl(set, EPOLL_CTL_ADD, ends[0], &event));
	start_helper(write_later);
	EXPECT(epoll_wait(set, &event, 1, -1) == 1);
	finish_reading();
	close(set);
}

static void *post_later(void *unused)
{
	sem_post(&begun);
	pause_for(stall_ns);
	sem_post(&posted);
	return unused;
}

FRAME static void awaits_semaphore(void)
{
	start_helper(post_later);
	EXPECT(!sem_wait(&posted) && !pthread_join(helper, NULL));
}

FRAME static void joins(void)
{
	start_helper(post_later);
	EXPECT(!pthread_join(helper, NULL) && !sem_wait(&posted));
}

FRAME static void *computes_with_inner(void *unused)
{
	pthread_setname_np(pthread_self(), "inner (owner)");
	pthread_mutex_lock(&inner);
	sem_post(&posted);
	compute_for(stall_ns);
	pthread_mutex_unlock(&inner);
	return unused;
}

FRAME static void *waits_with_outer(void *unused)
{
	pthread_t other;

	pthread_mutex_lock(&outer);
	EXPECT(!pthread_create(&other, NULL, computes_with_inner, NULL) && !sem_wait(&posted));
	sem_post(&begun);
	pthread_mutex_lock(&inner);
	pthread_mutex_unlock(&inner);
	pthread_mutex_unlock(&outer);
	pthread_join(other, NULL);
	return unused;
}

FRAME static void locks_mutex(void)
{
	start_helper(waits_with_outer);
	pthread_mutex_lock(&outer);
	pthread_mutex_unlock(&outer);
	EXPECT(!pthread_join(helper, NULL));
}

FRAME static void *sleeps_as_writer(void *unused)
{
	pthread_rwlock_wrlock(&shared);
	sem_post(&begun);
	pause_for(stall_ns);
	pthread_rwlock_unlock(&shared);
	return unused;
}

FRAME static void locks_rwlock(void)
{
	start_helper(sleeps_as_writer);
	pthread_rwlock_rdlock(&shared);
	pthread_rwlock_unlock(&shared);
	EXPECT(!pthread_join(helper, NULL));
}

static void *unlock_file_later(void *unused)
{
	sem_post(&begun);
	pause_for(stall_ns);
	close(ends[1]);
	return unused;
}

FRAME static void locks_file(void)
{
	for (int i = 0; i < 2; i++)
		ends[i] = open("the-lock", O_RDWR | O_CREAT, 0600);
	EXPECT(!flock(ends[1], LOCK_EX));
	start_helper(unlock_file_later);
	EXPECT(!flock(ends[0], LOCK_EX) && !pthread_join(helper, NULL) && !close(ends[0]));
}

FRAME static void awaits_child(void)
{
	pid_t child = fork();

	if (!child) {
		pause_for(stall_ns);
		_exit(0);
	}
	EXPECT(waitpid(child, NULL, 0) == child);
}

FRAME static void calls_slowly(void)
{
	LAUNCH(tick, NULL, .call_ns = stall_ns);
	NO_TAIL_CALL();
}

FRAME static void plant(const char *name, void (*stall)(void))
{
	long start_ns;

	launch_ticks(NULL, 3);
	litter(40);
	start_ns = wall_ns();
	stall();
	printf("%s %ld %ld\n", name, start_ns, wall_ns());
	launch_ticks(NULL, 3);
}

#define PLANT(stall) plant(#stall, stall)

static void start(long milliseconds)
{
	stall_ns = milliseconds * MS;
	sem_init(&begun, 0, 0);
	sem_init(&posted, 0, 0);
	start_sampled_cuda();
}

/* MILLISECONDS */
SCENARIO(every_stall)
{
	start(numbers[0]);
	PLANT(sleeps);
	PLANT(sleeps_after_alloca);
	PLANT(raises);
	PLANT(computes);
	PLANT(computes_with_buffer);
	PLANT(reads_zeros);
	PLANT(reads_pipe);
	PLANT(polls_socket);
	PLANT(selects_terminal);
	PLANT(epolls_socket);
	PLANT(awaits_semaphore);
	PLANT(joins);
	PLANT(locks_mutex);
	PLANT(locks_rwlock);
	PLANT(locks_file);
	PLANT(awaits_child);
	PLANT(calls_slowly);
}

/* COUNT: stalls of 5 ms asleep, and of 20 ms running. */
SCENARIO(short_stalls)
{
	start(0);
	for (long i = 0; i < numbers[0]; i++) {
		stall_ns = 5 * MS;
		PLANT(sleeps);
		stall_ns = 20 * MS;
		PLANT(computes);
	}
}

SCENARIO(short_gaps)
{
	start(0);
	for (int step = 0; step < 2500; step++) {
		launch_ticks(NULL, 1);
		for (long until_ns = wall_ns() + 400 * US; wall_ns() < until_ns;)
			spin(5000);
		pause_for(300 * US);
	}
}

FRAME static void reports_progress(void *is_slow)
{
	if (is_slow)
		pause_for(50 * MS);
	NO_TAIL_CALL();
}

SCENARIO(slow_host_function)
{
	start(0);
	for (long step = 1; step <= 300; step++) {
		CHECK(cuLaunchHostFunc(NULL, reports_progress, step % 100 ? NULL : &step));
		launch_ticks(NULL, 1);
	}
}

FRAME static void unmaps(void *buffer, size_t bytes)
{
	munmap(buffer, bytes);
	NO_TAIL_CALL();
}

static void *forks_beside(void *unused)
{
	pid_t child = fork();

	if (!child)
		_exit(0);
	EXPECT(waitpid(child, NULL, 0) == child);
	return unused;
}

/* The kernel takes some milliseconds to copy the tables of so many pages, or to free them. */
SCENARIO(large_buffers)
{
	const size_t bytes = 256 << 20;

	start(0);
	for (int round = 0; round < 6; round++) {
		void *buffer = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		EXPECT(buffer != MAP_FAILED);
		madvise(buffer, bytes, MADV_NOHUGEPAGE);
		memset(buffer, 1, bytes);
		EXPECT(!pthread_create(&helper, NULL, forks_beside, NULL));
		while (pthread_tryjoin_np(helper, NULL))
			launch_ticks(NULL, 1);
		unmaps(buffer, bytes);
		launch_ticks(NULL, 100);
	}
}

/* For each line of input, MILLISECONDS of sleep and of computing. */
SCENARIO(stalls_on_request)
{
	start(numbers[0]);
	for (tell_test("ready"); getchar() != EOF; tell_test("done")) {
		PLANT(sleeps);
		PLANT(computes);
	}
}

/* While the kernel copies the page tables, each other thread sleeps at its next write. */
SCENARIO(forks_slowly)
{
	size_t bytes = 256 << 20;
	char *memory = mmap(NULL, bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(memory, bytes, MADV_NOHUGEPAGE);
	memset(memory, 1, bytes);
	start(0);
	for (int i = 0; i < 20; i++)
		PLANT(awaits_child);
}

FRAME static void *locks_inner_first(void *unused)
{
	pthread_mutex_lock(&inner);
	sem_post(&begun);
	pthread_mutex_lock(&outer);
	return unused;
}

SCENARIO(deadlocks)
{
	start(0);
	launch_ticks(NULL, 3);
	pthread_mutex_lock(&outer);
	start_helper(locks_inner_first);
	tell_test("ready");
	pthread_mutex_lock(&inner);
	NO_TAIL_CALL();
}

/* For the benchmark: each line of input has 5 steps timed, which SLEEP and COMPUTE for some us. */
SCENARIO(steps)
{
	start(0);
	while (getchar() != EOF) {
		long start_ns, start_cpu_ns;

		/* It has been idle since its last turn. */
		launch_ticks(NULL, 1);
		start_ns = wall_ns();
		start_cpu_ns = cpu_ns();
		for (int step = 0; step < 5; step++) {
			for (int i = 0; i < 200; i++) {
				spin(2000);
				LAUNCH(tick, NULL, 0);
			}
			if (numbers[0])
				pause_for(numbers[0] * US);
			spin(numbers[1] * 1000);
		}
		printf("%ld %ld\n", wall_ns() - start_ns, cpu_ns() - start_cpu_ns);
		fflush(stdout);
		CHECK(cuStreamSynchronize(NULL));
	}
}
