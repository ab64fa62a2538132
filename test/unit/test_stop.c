/* Whether the sampling thread notices a stop that comes while it is awake. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/wait.h>

#include <cmocka.h>

#include "libcudalat/record/record.h"
#include "libcudalat/sample/stop.h"

#define PAUSE_NS (400 * MILLISECOND)

static struct pause {
	int64_t start_ns, end_ns, ns;
} during;

/* A busy machine may add stops of its own, so only those in the pause count. */
void record_event(enum cudalat_event_type type, const void *fields)
{
	const struct cudalat_stop *stop = fields;

	assert_int_equal(type, CUDALAT_EVENT_STOP);
	during.ns += later(
		earlier(stop->end_ns, during.end_ns) - later(stop->start_ns, during.start_ns), 0);
}

/* How much of `pause`, which follows a long sleep, is recorded as a stop. */
static int64_t stopped_ns(void (*pause)(void))
{
	struct stop_watch watch = { 0 };
	struct bell bell = { 0 };

	during = (struct pause){ 0 };
	stop_watch_sleep(&watch, &bell, now_ns() + PAUSE_NS);
	during.start_ns = now_ns();
	pause();
	during.end_ns = now_ns();
	stop_watch_sleep(&watch, &bell, now_ns() + MILLISECOND);
	return during.ns;
}

static void be_stopped(void)
{
	pid_t parent = getpid(), child = fork();

	if (!child) {
		kill(parent, SIGSTOP);
		sleep_for(PAUSE_NS);
		_exit(kill(parent, SIGCONT));
	}
	assert_int_equal(waitpid(child, NULL, 0), child);
}

static void *compute(void *unused)
{
	struct timespec cpu = { 0 };

	while (cpu.tv_nsec < PAUSE_NS)
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu);
	return unused;
}

static void await_a_busy_thread(void)
{
	pthread_t thread;

	assert_int_equal(pthread_create(&thread, NULL, compute, NULL), 0);
	pthread_join(thread, NULL);
}

static void a_stop_between_two_sleeps_is_seen(void **state)
{
	(void)state;
	assert_true(stopped_ns(be_stopped) > PAUSE_NS / 2);
}

static void a_wait_while_the_job_runs_is_no_stop(void **state)
{
	(void)state;
	assert_int_equal(stopped_ns(await_a_busy_thread), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stop_between_two_sleeps_is_seen),
		cmocka_unit_test(a_wait_while_the_job_runs_is_no_stop),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
