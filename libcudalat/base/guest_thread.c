/* Our threads, and what they may take from the job. */
#include <dirent.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "bell.h"
#include "clock.h"
#include "common/cgroup.h"
#include "common/procfs.h"
#include "guest.h"
#include "state.h"

/* We and CUPTI start about ten, and so take at most a sixth of what is left. */
#define PLENTY_OF_THREADS 64
#define FIRST_PAUSE_NS 20000
#define LONGEST_PAUSE_NS MILLISECOND
#define UNKNOWN (-1)

struct schedule {
	cpu_set_t cpus;
	int policy;
	long filters; /* how many seccomp filters are in force, or UNKNOWN */
};

static struct schedule given;

/* Linux gives the mode first, and since 5.9 the count after it. */
static bool take_filters(char *line, void *filters)
{
	if (strncmp(line, "Seccomp", 7) != 0)
		return false;

	long number = strtol(procfs_word(line, 1), NULL, 10);

	if (line[7] == ':' && number)
		return false;
	*(long *)filters = number;
	return true;
}

static struct schedule own_schedule(void)
{
	struct schedule own = { .policy = sched_getscheduler(0), .filters = UNKNOWN };

	sched_getaffinity(0, sizeof(own.cpus), &own.cpus);
	if (prctl(PR_GET_SECCOMP))
		procfs_lines("/proc/thread-self/status", take_filters, &own.filters);
	else
		own.filters = 0;
	return own;
}

void guest_threads_prepare(void)
{
	given = own_schedule();
}

/* A runtime's filter is on the container's first process too, and refuses rather than kills. */
bool guest_may_make_rare_calls(const char *status)
{
	long filters = (long)procfs_value(status, "Seccomp_filters:"), of_container = UNKNOWN;

	if (procfs_value(status, "Seccomp:") <= 0)
		return true;
	procfs_lines("/proc/1/status", take_filters, &of_container);
	return filters > 0 && filters == given.filters && filters == of_container;
}

/*
 * A new thread inherits its maker's CPUs and real-time priority, and would take turns with the very
 * thread that it measures. If the whole process has one CPU, we ask for the others.
 *
 * A seccomp filter may kill the job for either call, and cannot be read. So under a filter we only
 * undo what the job has done under that same filter.
 */
static void keep_out_of_the_way(void)
{
	static const struct sched_param no_priority;
	struct schedule own = own_schedule();
	bool is_free = own.filters == 0;
	bool is_as_given = own.filters != UNKNOWN && own.filters == given.filters;
	bool has_pinned = CPU_COUNT(&own.cpus) == 1 && CPU_COUNT(&given.cpus) > 1;
	cpu_set_t cpus = given.cpus;

	if (CPU_COUNT(&cpus) == 1) {
		memset(&cpus, 0xff, sizeof(cpus));
		CPU_XOR(&cpus, &cpus, &given.cpus);
	}
	if (is_free || (is_as_given && has_pinned))
		sched_setaffinity(0, sizeof(cpus), &cpus);
	if (is_free || (is_as_given && own.policy != given.policy))
		sched_setscheduler(0, SCHED_BATCH, &no_priority);
}

struct thread_start {
	const char *name;
	void *(*run)(void *);
	void *argument;
	bool is_background;
};

static void *run_guest_thread(void *argument)
{
	struct thread_start start = *(struct thread_start *)argument;

	free(argument);
	this_thread.ours = this_thread.busy = true;
	prctl(PR_SET_NAME, start.name);
	if (start.is_background)
		keep_out_of_the_way();
	return start.run(start.argument);
}

static bool start_thread(pthread_t *thread, struct thread_start wanted)
{
	struct thread_start *start = malloc(sizeof(*start));
	sigset_t all, before;
	pthread_t unjoined;
	int error;

	if (!start)
		return false;
	*start = wanted;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	error = pthread_create(thread ?: &unjoined, NULL, run_guest_thread, start);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (error)
		free(start);
	else if (!thread)
		pthread_detach(unjoined);
	return !error;
}

bool guest_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
	return start_thread(thread, (struct thread_start){ name, run, argument, true });
}

bool guest_thread_start_alike(pthread_t *thread, const char *name, void *(*run)(void *),
			      void *argument)
{
	return start_thread(thread, (struct thread_start){ name, run, argument, false });
}

/* glibc 2.28 has timed locks and joins only on the wall clock, so these poll. */
static bool pause_before(int64_t deadline_ns, int64_t *pause_ns)
{
	int64_t left_ns = deadline_ns - now_ns();

	if (left_ns <= 0)
		return false;
	sleep_for(*pause_ns < left_ns ? *pause_ns : left_ns);
	if (*pause_ns < LONGEST_PAUSE_NS)
		*pause_ns *= 2;
	return true;
}

bool guest_thread_join(pthread_t thread, int64_t ns)
{
	for (int64_t deadline_ns = now_ns() + ns, pause_ns = FIRST_PAUSE_NS;
	     pthread_tryjoin_np(thread, NULL);)
		if (!pause_before(deadline_ns, &pause_ns))
			return false;
	return true;
}

bool guest_lock(pthread_mutex_t *lock, int64_t ns)
{
	for (int64_t deadline_ns = now_ns() + ns, pause_ns = FIRST_PAUSE_NS;
	     pthread_mutex_trylock(lock);)
		if (!pause_before(deadline_ns, &pause_ns))
			return false;
	return true;
}

/* A process's folder of tasks has a link for each thread, and two more. */
static uint64_t count_user_threads(void)
{
	DIR *processes = opendir("/proc");
	const struct dirent *entry;
	uint64_t count = 0;

	while (processes && (entry = readdir(processes))) {
		char tasks[NAME_MAX + sizeof("/task")];
		struct stat status;

		snprintf(tasks, sizeof(tasks), "%s/task", entry->d_name);
		if (*tasks >= '1' && *tasks <= '9' &&
		    !syscall(SYS_newfstatat, dirfd(processes), tasks, &status, 0) &&
		    status.st_uid == getuid())
			count += status.st_nlink - 2;
	}
	if (processes)
		closedir(processes);
	return count;
}

static bool user_has_plenty(void)
{
	struct rlimit limit;
	const char *all;
	char load[128];

	if (!getuid() || getrlimit(RLIMIT_NPROC, &limit))
		return true;
	/* The count of all the machine's threads is quicker to get, and usually settles it. */
	procfs_text("/proc/loadavg", load, sizeof(load));
	all = strchr(load, '/');
	return (all && strtoull(all + 1, NULL, 10) + PLENTY_OF_THREADS <= limit.rlim_cur) ||
	       count_user_threads() + PLENTY_OF_THREADS <= limit.rlim_cur;
}

bool guest_threads_are_plenty(void)
{
	return user_has_plenty() && cgroup_threads_left() >= PLENTY_OF_THREADS;
}
