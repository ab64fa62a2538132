/* How each of the job's threads spent its time: running, waiting for a CPU, or asleep. */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/guest.h"
#include "common/procfs.h"
#include "evidence.h"
#include "intern.h"
#include "record/record.h"

/* For how long running time may be estimated, and how far off that can leave it. */
#define LONGEST_ESTIMATE_NS 100000000
#define DRIFT_NS 1000000
/* A reading that took longer may have been interrupted, and is taken again. */
#define PROMPT_READING_NS 20000
#define MAX_RETAKES 2

struct reading {
	int64_t at_ns;
	int64_t clock_read_ns; /* `running_ns` has been estimated since */
	int64_t running_ns;
	int64_t runnable_ns; /* -1 if unknown */
	int64_t system_ns;
	int64_t children_ns;
	uint32_t minor_faults;
	uint32_t major_faults;
	uint32_t sleeps;
	uint32_t preemptions;
};

static _Atomic uint32_t current_recording;
static atomic_bool has_schedstat;

static THREAD_LOCAL struct {
	struct reading last;
	uint32_t recording;
	uint32_t description_hash;
} self;

static int64_t to_ns(struct timeval time)
{
	return time.tv_sec * 1000000000LL + time.tv_usec * 1000LL;
}

static int64_t read_run_delay(void)
{
	char text[80];

	procfs_text("/proc/thread-self/schedstat", text, sizeof(text));
	/* A kernel that does not keep count says that the thread has never had a turn. */
	if (strtoll(procfs_word(text, 2), NULL, 10) <= 0)
		return -1;
	return strtoll(procfs_word(text, 1), NULL, 10);
}

static int64_t clamp(int64_t value, int64_t most)
{
	return value < 0 ? 0 : value > most ? most : value;
}

/*
 * Reading the CPU clock has the scheduler check the time slice at once instead of at its next tick,
 * which would draw most of a contended thread's preemptions into our code. So it is read only when
 * needed: a thread that did not sleep ran whenever it was not waiting for a CPU.
 */
static bool needs_cpu_clock(const struct reading *last, const struct reading *reading, bool slow)
{
	if (!last || reading->sleeps != last->sleeps)
		return true;
	if (reading->preemptions != last->preemptions)
		return reading->runnable_ns < 0 || last->runnable_ns < 0;
	/* Interrupts make the estimate drift, and a hypervisor can take the CPU for long. */
	return reading->at_ns - last->clock_read_ns >= LONGEST_ESTIMATE_NS ||
	       (slow && reading->at_ns - last->at_ns >= STALE_NS + DRIFT_NS);
}

static bool read_cpu_times(struct reading *reading)
{
	struct rusage children;
	struct timespec running;

	/* The clock last: if it causes a preemption, that falls in the next interval. */
	if (getrusage(RUSAGE_CHILDREN, &children) ||
	    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &running))
		return false;
	reading->children_ns = to_ns(children.ru_utime) + to_ns(children.ru_stime);
	reading->running_ns = running.tv_sec * 1000000000LL + running.tv_nsec;
	reading->clock_read_ns = reading->at_ns;
	return true;
}

/* Usually one system call. */
static bool read_counters(struct reading *reading, const struct reading *last)
{
	struct rusage own;

	if (getrusage(RUSAGE_THREAD, &own))
		return false;
	reading->system_ns = to_ns(own.ru_stime);
	reading->minor_faults = own.ru_minflt;
	reading->major_faults = own.ru_majflt;
	reading->sleeps = own.ru_nvcsw;
	reading->preemptions = own.ru_nivcsw;

	/* A thread that has not left its CPU cannot have waited for one. */
	if (last && reading->sleeps == last->sleeps && reading->preemptions == last->preemptions)
		reading->runnable_ns = last->runnable_ns;
	else
		reading->runnable_ns = has_schedstat ? read_run_delay() : -1;
	reading->at_ns = now_ns();
	return true;
}

/* A wait for a CPU between the counters and their time would pass for running. */
static bool read_counters_in_one_go(struct reading *reading, const struct reading *last)
{
	int64_t began_ns = now_ns();

	if (!read_counters(reading, last))
		return false;
	for (int i = 0; i < MAX_RETAKES && reading->at_ns - began_ns > PROMPT_READING_NS; i++) {
		struct reading doubtful = *reading;

		began_ns = doubtful.at_ns;
		if (!read_counters(reading, &doubtful))
			return false;
	}
	return true;
}

static bool take_reading(struct reading *reading, const struct reading *last, bool slow)
{
	if (!read_counters_in_one_go(reading, last))
		return false;
	if (needs_cpu_clock(last, reading, slow))
		return read_cpu_times(reading);
	reading->running_ns = last->running_ns + (reading->at_ns - last->at_ns) -
			      (reading->runnable_ns - last->runnable_ns);
	reading->children_ns = last->children_ns;
	reading->clock_read_ns = last->clock_read_ns;
	return true;
}

static void format_cpu_list(const cpu_set_t *cpus, char *text, size_t size)
{
	size_t length = 0;

	text[0] = '\0';
	for (int cpu = 0; cpu < CPU_SETSIZE && length + sizeof(",1000-1001") <= size; cpu++) {
		int first = cpu;

		if (!CPU_ISSET(cpu, cpus))
			continue;
		while (cpu + 1 < CPU_SETSIZE && CPU_ISSET(cpu + 1, cpus))
			cpu++;
		length += sprintf(text + length, "%s%d", length ? "," : "", first);
		if (cpu > first)
			length += sprintf(text + length, "-%d", cpu);
	}
}

static void describe_if_changed(void)
{
	struct {
		cpu_set_t cpus;
		char name[16];
	} now = { 0 };
	char affinity[512];
	uint32_t hash;

	sched_getaffinity(0, sizeof(now.cpus), &now.cpus);
	prctl(PR_GET_NAME, now.name);
	hash = (uint32_t)intern_hash(&now, sizeof(now)) | 1;
	if (hash == self.description_hash)
		return;
	self.description_hash = hash;
	format_cpu_list(&now.cpus, affinity, sizeof(affinity));
	record_event(CUDALAT_EVENT_THREAD,
		     &(struct cudalat_thread){ thread_id(), now.name, affinity });
}

static int64_t runnable_between(const struct reading *from, const struct reading *to,
				int64_t not_running_ns)
{
	if (from->runnable_ns >= 0 && to->runnable_ns >= 0)
		return clamp(to->runnable_ns - from->runnable_ns, to->at_ns - from->at_ns);
	/* After a sleep, the counts cannot tell how long the thread then waited for a CPU. */
	if (to->sleeps != from->sleeps)
		return -1;
	return to->preemptions != from->preemptions ? not_running_ns : 0;
}

static void record_interval(const struct reading *from, const struct reading *to)
{
	int64_t length_ns = to->at_ns - from->at_ns;
	int64_t running_ns = clamp(to->running_ns - from->running_ns, length_ns);
	int64_t runnable_ns = runnable_between(from, to, length_ns - running_ns);
	int64_t unwaited_ns = length_ns - clamp(runnable_ns, length_ns);
	unsigned int cpu = 0, node = 0;
	bool placed = !syscall(SYS_getcpu, &cpu, &node, NULL);

	if (running_ns > unwaited_ns ||
	    (to->sleeps == from->sleeps && unwaited_ns - running_ns < DRIFT_NS))
		running_ns = unwaited_ns;

	struct cudalat_thread_time time = {
		.start_ns = from->at_ns,
		.end_ns = to->at_ns,
		.running_ns = running_ns,
		.runnable_ns = runnable_ns,
		.system_ns = clamp(to->system_ns - from->system_ns, running_ns),
		.children_ns = to->children_ns - from->children_ns,
		.tid = thread_id(),
		.minor_faults = to->minor_faults - from->minor_faults,
		.major_faults = to->major_faults - from->major_faults,
		.sleeps = to->sleeps - from->sleeps,
		.preemptions = to->preemptions - from->preemptions,
		.cpu = (int16_t)(placed ? (int)cpu : -1),
		.numa_node = (int16_t)(placed ? (int)node : -1),
	};

	/* Jobs pin their threads at any time, and it matters when they then wait for a CPU. */
	if (time.preemptions || time.runnable_ns >= SLOW_NS)
		describe_if_changed();
	record_event(CUDALAT_EVENT_THREAD_TIME, &time);
}

uint32_t evidence_read_thread(int64_t now, bool slow)
{
	uint32_t recording_number = current_recording;
	bool first = self.recording != recording_number;
	struct reading reading;

	if (first) {
		self.description_hash = 0;
		describe_if_changed();
		self.recording = recording_number;
	}
	if (!take_reading(&reading, first ? NULL : &self.last, slow))
		return 0;

	uint32_t preemptions = first ? 0 : reading.preemptions - self.last.preemptions;

	/* If the thread was held up since `now`, this is the only reading that can tell why. */
	if (!first && (slow || reading.at_ns - now >= SLOW_NS))
		record_interval(&self.last, &reading);
	self.last = reading;
	return preemptions;
}

void threads_start(void)
{
	struct reading reading;

	has_schedstat = read_run_delay() >= 0;
	current_recording++;
	record_capability(CUDALAT_CAPABILITY_THREAD_TIMES,
			  take_reading(&reading, NULL, false)
				  ? NULL
				  : "this sandbox refuses getrusage or the thread's CPU clock");
}
