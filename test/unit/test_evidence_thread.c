/* This thread's real counters, with a made-up schedstat. */
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <glib.h>

#include "libcudalat/evidence/evidence.h"
#include "test/evidence/fakes.h"

#define MS 1000000LL
#define SCHEDSTAT "/proc/thread-self/schedstat"

static int cpu_clock_reads;
static bool loses_cpu_in_next_reading, hides_switches;

int clock_gettime(clockid_t clock, struct timespec *time)
{
	cpu_clock_reads += clock == CLOCK_THREAD_CPUTIME_ID;
	return (int)syscall(SYS_clock_gettime, clock, time);
}

/* A sleep stands in for the preemption, which a test cannot bring on at will. */
int getrusage(__rusage_who_t who, struct rusage *usage)
{
	int result = (int)syscall(SYS_getrusage, who, usage);

	if (hides_switches)
		usage->ru_nvcsw = usage->ru_nivcsw = 0;
	if (loses_cpu_in_next_reading) {
		loses_cpu_in_next_reading = false;
		usleep(50000);
		fake_file(SCHEDSTAT, "9 %lld 4\n", 50 * MS);
	}
	return result;
}

static void begin(void)
{
	threads_start();
	evidence_read_thread(now_ns(), true);
}

static struct cudalat_thread_time end_interval(void)
{
	evidence_read_thread(now_ns(), true);
	return recorded(CUDALAT_EVENT_THREAD_TIME, recorded_count(CUDALAT_EVENT_THREAD_TIME) - 1)
		->thread_time;
}

static void run_for(int64_t duration_ns)
{
	clock_t until = clock() + duration_ns / (1000000000 / CLOCKS_PER_SEC);

	while (clock() <= until)
		;
}

static void describes_the_thread_once_in_each_recording(void **state)
{
	g_autofree char *affinity = g_strdup_printf("%d", sched_getcpu());
	cpu_set_t all, one = { 0 };

	(void)state;
	sched_getaffinity(0, sizeof(all), &all);
	CPU_SET(strtol(affinity, NULL, 10), &one);
	sched_setaffinity(0, sizeof(one), &one);
	prctl(PR_SET_NAME, "launcher");
	begin();
	assert_int_equal(recorded_count(CUDALAT_EVENT_THREAD_TIME), 0);
	assert_int_equal(end_interval().cpu, sched_getcpu());
	assert_int_equal(recorded_count(CUDALAT_EVENT_THREAD), 1);
	assert_string_equal(recorded(CUDALAT_EVENT_THREAD, 0)->thread.name, "launcher");
	assert_string_equal(recorded(CUDALAT_EVENT_THREAD, 0)->thread.affinity, affinity);
	begin();
	assert_int_equal(recorded_count(CUDALAT_EVENT_THREAD), 2);
	sched_setaffinity(0, sizeof(all), &all);
}

static void splits_a_sleep_from_the_wait_after_it(void **state)
{
	struct cudalat_thread_time time;

	(void)state;
	fake_file(SCHEDSTAT, "9 1000 3\n");
	begin();
	fake_file(SCHEDSTAT, "9 2001000 4\n");
	usleep(50000);
	time = end_interval();
	assert_int_equal(time.runnable_ns, 2 * MS);
	assert_true(time.sleeps >= 1);
	assert_true(time.end_ns - time.start_ns - time.running_ns >= 40 * MS);
}

static void counts_a_wait_that_falls_inside_the_reading(void **state)
{
	(void)state;
	fake_file(SCHEDSTAT, "9 0 3\n");
	begin();
	loses_cpu_in_next_reading = true;
	assert_int_equal(end_interval().runnable_ns, 50 * MS);
	assert_int_equal(end_interval().runnable_ns, 0);
}

static void does_not_guess_without_schedstat(void **state)
{
	struct cudalat_thread_time time;

	(void)state;
	fake_file(SCHEDSTAT, "0 0 0\n");
	begin();
	usleep(50000);
	assert_int_equal(end_interval().runnable_ns, -1);

	do {
		run_for(3 * MS);
		time = end_interval();
	} while (time.sleeps);
	assert_true(time.running_ns >= 2 * MS);
	assert_int_equal(time.runnable_ns,
			 time.preemptions ? time.end_ns - time.start_ns - time.running_ns : 0);
}

static void reads_schedstat_only_after_a_switch(void **state)
{
	(void)state;
	fake_file(SCHEDSTAT, "9 0 3\n");
	/* Writing the file may itself sleep. */
	hides_switches = true;
	begin();
	fake_file(SCHEDSTAT, "9 %lld 3\n", MS);
	assert_int_equal(end_interval().runnable_ns, 0);
	hides_switches = false;
	usleep(50000);
	/* The rise that went unread shows now. */
	assert_int_equal(end_interval().runnable_ns, MS);
}

static void does_not_read_the_cpu_clock_for_a_thread_that_just_ran(void **state)
{
	struct cudalat_thread_time time;
	int reads;

	(void)state;
	do {
		begin();
		reads = cpu_clock_reads;
		time = end_interval();
	} while (time.sleeps || time.preemptions || time.end_ns - time.start_ns >= MS);
	assert_int_equal(cpu_clock_reads, reads);
	assert_int_equal(time.running_ns, time.end_ns - time.start_ns);
	usleep(50000);
	end_interval();
	assert_int_equal(cpu_clock_reads, reads + 1);
}

static void counts_faults_and_children(void **state)
{
	size_t page = sysconf(_SC_PAGESIZE), size = 200 * page;
	char *memory = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	pid_t child;

	(void)state;
	madvise(memory, size, MADV_NOHUGEPAGE);
	begin();
	for (size_t at = 0; at < size; at += page)
		memory[at] = 1;
	assert_true(end_interval().minor_faults >= 200);
	munmap(memory, size);

	child = fork();
	if (!child) {
		run_for(20 * MS);
		_exit(0);
	}
	waitpid(child, NULL, 0);
	assert_true(end_interval().children_ns >= 19 * MS);
	assert_int_equal(end_interval().children_ns, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FAKED_TEST(describes_the_thread_once_in_each_recording),
		FAKED_TEST(splits_a_sleep_from_the_wait_after_it),
		FAKED_TEST(counts_a_wait_that_falls_inside_the_reading),
		FAKED_TEST(does_not_guess_without_schedstat),
		FAKED_TEST(reads_schedstat_only_after_a_switch),
		FAKED_TEST(does_not_read_the_cpu_clock_for_a_thread_that_just_ran),
		FAKED_TEST(counts_faults_and_children),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
