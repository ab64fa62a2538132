/* Scenarios for the stand-in job: stalls on the host, and stacks in awkward places. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "test/standin/jobs/job.h"

#define STALL_NS (60 * MS)

static atomic_bool done;

static void steps(int count)
{
	while (count--) {
		LAUNCH(tick, NULL, .run_ns = 20 * US);
		CHECK(cuStreamSynchronize(NULL));
	}
}

static void compute_for(int64_t ns)
{
	int64_t end = standin_clock(CLOCK_THREAD_CPUTIME_ID) + ns;

	while (standin_clock(CLOCK_THREAD_CPUTIME_ID) < end)
		for (int64_t until = standin_now() + 200 * US; standin_now() < until;)
			;
}

static void sleep_once(void)
{
	standin_sleep(STALL_NS);
}

static void compute_once(void)
{
	compute_for(STALL_NS);
}

static void touch_pages(void)
{
	size_t page = sysconf(_SC_PAGESIZE), size = 1000 * page;
	char *memory = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(memory, size, MADV_NOHUGEPAGE);
	for (int round = 0; round < 30; round++) {
		for (size_t at = 0; at < size; at += page)
			memory[at] = 1;
		madvise(memory, size, MADV_DONTNEED);
	}
}

static void *hog(void *unused)
{
	compute_for(STALL_NS);
	done = true;
	return unused;
}

/* The hog inherits this thread's one CPU. */
static void give_way_to_a_hog(void)
{
	cpu_set_t one = { 0 };
	pthread_t thread;

	CPU_SET(sched_getcpu(), &one);
	CHECK(sched_setaffinity(0, sizeof(one), &one));
	CHECK(pthread_create(&thread, NULL, hog, NULL));
	CHECK(pthread_detach(thread));
	while (!done)
		sched_yield();
}

static void use_up_the_quota(void)
{
	for (int i = 0; i < 600; i++) {
		compute_for(100 * US);
		steps(1);
	}
}

/* Prints when the stall began and ended. */
static void loop_around(void (*stall)(void))
{
	int64_t start, end;

	start_cuda();
	/* Under a tight quota, the library's threads need a pause to get going. */
	standin_sleep(stall == use_up_the_quota ? 500 * MS : 0);
	steps(2000);
	start = standin_now();
	stall();
	end = standin_now();
	steps(500);
	printf("%ld %ld\n", start, end);
}

SCENARIO(sleeps)
{
	loop_around(sleep_once);
}

SCENARIO(computes)
{
	loop_around(compute_once);
}

SCENARIO(faults)
{
	loop_around(touch_pages);
}

SCENARIO(preempted)
{
	loop_around(give_way_to_a_hog);
}

SCENARIO(throttled)
{
	loop_around(use_up_the_quota);
}

SCENARIO(waits)
{
	start_cuda();
	steps(1);
	await_test("ready");
}

__attribute__((noinline)) static void launch_slowly(void)
{
	LAUNCH(tick, NULL, .call_ns = 2 * MS); /* the slow launch */
	__asm__ volatile("" ::: "memory");
}

SCENARIO(slow_calls)
{
	start_cuda();
	for (long i = 0; i < numbers[0]; i++)
		launch_slowly();
}

/* Each step has so many long waits, and so many that find nothing to do. Then those alone go on. */
SCENARIO(long_waits)
{
	start_cuda();
	for (int step = 0; step < 40; step++) {
		for (long i = 0; i < numbers[0]; i++) {
			LAUNCH(tick, NULL, .run_ns = 10 * MS);
			CHECK(cuStreamSynchronize(NULL)); /* the long wait */
		}
		for (long i = 0; i < numbers[1]; i++)
			CHECK(cuStreamSynchronize(NULL));
	}
	for (int i = 0; i < 100; i++)
		CHECK(cuStreamSynchronize(NULL));
}

/* Quick calls that copy so many bytes each. The stand-in moves none between peers. */
SCENARIO(quick_copies)
{
	start_cuda();
	for (int i = 0; i < 256; i++)
		CHECK(cuMemcpyPeerAsync(0, NULL, 0, NULL, numbers[0], NULL));
	CHECK(cuStreamSynchronize(NULL));
}

/* Calls through ./first.so and then, if asked, through ./second.so in its place. */
SCENARIO(plugins)
{
	const char *paths[] = { "./first.so", "./second.so" };
	int folder = open(".", O_RDONLY);

	start_cuda();
	for (int i = 0; i <= !!numbers[0]; i++) {
		void *plugin = dlopen(paths[i], RTLD_NOW);
		void (*call)(void (*)(void));

		EXPECT(plugin);
		call = dlsym(plugin, "call_through_plugin");
		printf("%p\n", call);
		CHECK(chdir("/"));
		call(launch_slowly);
		CHECK(dlclose(plugin));
		CHECK(fchdir(folder));
	}
}

/* Every descriptor that libunwind may have had becomes a file, which must stay untouched. */
SCENARIO(reuses_descriptors)
{
	int file;

	start_cuda();
	launch_slowly();
	file = open("file", O_RDWR | O_CREAT, 0600);
	EXPECT(pwrite(file, "intact", 6, 0) == 6);
	for (int descriptor = 3; descriptor < 40; descriptor++)
		EXPECT(dup2(file, descriptor) == descriptor);
	launch_slowly();
	EXPECT(lseek(file, 0, SEEK_CUR) == 0);
}

static void take_stacks(long unused)
{
	(void)unused;
	while (!done)
		LAUNCH(tick, NULL, .call_ns = MS);
}

SCENARIO(forks_beside_stacks)
{
	start_cuda();
	launch_slowly();
	start_threads(4, take_stacks, 0);
	for (int i = 0; i < 100; i++) {
		pid_t child = fork();
		int status;

		if (!child) {
			alarm(20);
			_exit(!dlopen("./first.so", RTLD_NOW));
		}
		EXPECT(waitpid(child, &status, 0) == child && status == 0);
	}
	done = true;
	join_threads();
}
