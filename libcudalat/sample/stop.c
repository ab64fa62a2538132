#include "stop.h"

#include <stdlib.h>
#include <sys/resource.h>

#include "common/procfs.h"
#include "record/record.h"

#define SHORTEST_STOP_NS MILLISECOND
/* A hypervisor can leave one idle CPU waiting for a while. */
#define SHORTEST_UNSEEN_STOP_NS (50 * MILLISECOND)
/* CPU time since the last reading is taken to be from before a stop, so that must be recent. */
#define STALE_READING_NS (8 * MILLISECOND)

struct events {
	long sleeps, faults, major_faults;
};

static struct events count_events(void)
{
	struct rusage usage = { 0 };

	getrusage(RUSAGE_THREAD, &usage);
	return (struct events){ usage.ru_nvcsw, usage.ru_minflt + usage.ru_majflt,
				usage.ru_majflt };
}

static struct stop_counters read_counters(void)
{
	struct timespec cpu = { 0 };
	char text[80];

	procfs_text("/proc/thread-self/schedstat", text, sizeof(text));
	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
	/* A kernel that does not keep count says that the thread has never had a turn. */
	return (struct stop_counters){
		now_ns(),
		strtoll(procfs_word(text, 2), NULL, 10) > 0
			? strtoll(procfs_word(text, 1), NULL, 10)
			: -1,
		cpu.tv_sec * SECOND + cpu.tv_nsec,
	};
}

/* The counters are older than the stop, so this errs towards a shorter stop, or none. */
static void judge(struct stop_watch *watch, int64_t due_ns, int64_t woke_ns, bool by_kernel)
{
	struct stop_counters before = watch->counters, after = read_counters();
	int64_t length_ns = woke_ns - due_ns - (after.runnable_ns - before.runnable_ns);

	watch->counters = after;
	if (by_kernel ? length_ns < SHORTEST_STOP_NS
		      : length_ns < SHORTEST_UNSEEN_STOP_NS || after.runnable_ns < 0 ||
				after.process_cpu_ns - before.process_cpu_ns >
					due_ns - before.read_ns + length_ns / 8)
		return;
	record_event(CUDALAT_EVENT_STOP,
		     &(struct cudalat_stop){ due_ns, due_ns + length_ns, by_kernel });
}

static void sleep_until(struct stop_watch *watch, struct bell *bell, int64_t due_ns,
			struct events before)
{
	int64_t now = now_ns();
	struct events after;
	bool slept_twice;

	if (due_ns <= now)
		return;
	bell_wait(bell, due_ns - now);
	now = now_ns();
	if (now - due_ns < SHORTEST_STOP_NS)
		return;
	/*
	 * To stop a thread, the kernel wakes it and has it go to sleep a second time. But so does a
	 * page fault, which waits while the job forks.
	 */
	after = count_events();
	slept_twice = after.sleeps - before.sleeps > 1;
	if (!slept_twice || after.faults == before.faults)
		judge(watch, due_ns, now, slept_twice);
}

void stop_watch_sleep(struct stop_watch *watch, struct bell *bell, int64_t due_ns)
{
	struct events events = count_events();
	int64_t now = now_ns();

	/* At work the thread may wait for other things, so only a long standstill counts. */
	if (!watch->woke_ns)
		watch->counters = read_counters();
	else if (now - watch->woke_ns >= SHORTEST_UNSEEN_STOP_NS &&
		 events.major_faults == watch->major_faults)
		judge(watch, watch->woke_ns, now, false);
	sleep_until(watch, bell, due_ns, events);
	watch->major_faults = events.major_faults;
	watch->woke_ns = now_ns();
	if (watch->woke_ns - watch->counters.read_ns > STALE_READING_NS)
		watch->counters = read_counters();
}
