/* Threads that are hard to sample. Each checks every result, and none tolerates EINTR. */
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sample.h"

#define ROUNDS 150000

static atomic_bool is_over;
static unsigned long expected;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void compute(void)
{
	EXPECT(spin(ROUNDS) == expected);
}

static void sleeps(void)
{
	compute();
	pause_for(300 * US);
}

/* Short waits between bursts of work are what a signal is most likely to cut short. */
static void polls(void)
{
	struct timeval timeout = { 0, 50 };
	struct epoll_event event;
	int set = epoll_create1(0);

	for (int i = 0; i < 50; i++)
		EXPECT(!poll(NULL, 0, 0) && !epoll_wait(set, &event, 1, 0));
	compute();
	EXPECT(!select(0, NULL, NULL, NULL, &timeout));
	compute();
	EXPECT(!epoll_wait(set, &event, 1, 1) && !close(set));
}

/* A pending signal would end this read early. */
static void stays_in_the_kernel(void)
{
	static char buffer[8 << 20];
	int zeros = open("/dev/zero", O_RDONLY);

	EXPECT(read(zeros, buffer, sizeof(buffer)) == sizeof(buffer) && !close(zeros));
	pause_for(100 * US);
}

static void forks(void)
{
	pid_t child = fork();
	int status;

	if (!child)
		_exit(spin(ROUNDS) != expected);
	EXPECT(waitpid(child, &status, 0) == child && !status);
	pause_for(2 * MS);
}

static void *launch_and_exit(void *unused)
{
	use_device(0);
	LAUNCH(tick, NULL, 0);
	sleeps();
	compute();
	return unused;
}

/* Stacks this large are unmapped as soon as their threads are joined. */
static void exits(void)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 64 << 20);
	EXPECT(!pthread_create(&thread, &attributes, launch_and_exit, NULL));
	EXPECT(!pthread_join(thread, NULL) && !pthread_attr_destroy(&attributes));
}

/* The two have frames of different sizes, and come to lie at one address in turn. */
static void loads(void)
{
	static unsigned turn;
	void *library = dlopen(turn++ % 2 ? "plugin-256.so" : "plugin-4096.so", RTLD_NOW);
	void (*call)(void (*)(void)) = library ? dlsym(library, "call_through_plugin") : NULL;

	EXPECT(call);
	call(sleeps);
	EXPECT(!dlclose(library));
}

static void locks(void)
{
	pthread_mutex_lock(&mutex);
	sleeps();
	pthread_mutex_unlock(&mutex);
}

/* So the timer is set all the time, and often runs out inside a system call. */
static void never_sleeps(void)
{
	static char buffer[1 << 20];
	int zeros = open("/dev/zero", O_RDONLY);

	compute();
	EXPECT(read(zeros, buffer, sizeof(buffer)) == sizeof(buffer) && !close(zeros));
}

static void (*const kinds[])(void) = { sleeps, polls, stays_in_the_kernel, forks, exits, loads,
				       locks,  locks, never_sleeps };

static void repeat(long unused)
{
	static atomic_uint started;
	void (*kind)(void) = kinds[started++];

	(void)unused;
	/* Stalls of every length: only one that outlasts a tick of the kernel's gets a signal. */
	for (unsigned turn = 0; !is_over; turn++) {
		if (turn % 64 < 16)
			LAUNCH(tick, NULL, 0);
		kind();
	}
}

/* Until its input ends. */
SCENARIO(stress)
{
	expected = spin(ROUNDS);
	start_cuda();
	start_threads(sizeof(kinds) / sizeof(*kinds), repeat, 0);
	await_test("ready");
	is_over = true;
	join_threads();
}
