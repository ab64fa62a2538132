#include "guest.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ring.h"

#define SYSCALL_CLOSE_RANGE 436
#define CLOSE_RANGE_UNSHARING 2

static cpu_set_t given_cpus;

/* Standard error may be a pipe that nobody reads, or a file at its size limit. */
static void write_without_signals(const char *text, size_t length)
{
	static const struct timespec at_once;
	sigset_t raised, before;

	sigemptyset(&raised);
	sigaddset(&raised, SIGPIPE);
	sigaddset(&raised, SIGXFSZ);
	pthread_sigmask(SIG_BLOCK, &raised, &before);
	if (syscall(SYS_write, STDERR_FILENO, text, length) < 0 &&
	    (errno == EPIPE || errno == EFBIG))
		syscall(SYS_rt_sigtimedwait, &raised, NULL, &at_once, _NSIG / 8);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void say(const char *format, ...)
{
	char line[1024] = "cudalat: ";
	size_t length = strlen(line);
	int saved_errno = errno;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line + length, sizeof(line) - length, format, arguments);
	va_end(arguments);
	for (; line[length]; length++)
		if ((unsigned char)line[length] < ' ' || line[length] == 0x7f)
			line[length] = '?';
	line[length++] = '\n';
	write_without_signals(line, length);
	errno = saved_errno;
}

void guest_preload(void)
{
	sched_getaffinity(0, sizeof(given_cpus), &given_cpus);
}

void *guest_map(size_t bytes, bool prefault)
{
	void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (memory == MAP_FAILED)
		return NULL;
	madvise(memory, bytes, MADV_WIPEONFORK);
	/* Page by page: MAP_POPULATE would hold the address space's lock against the job. */
	for (size_t at = 0; prefault && at < bytes; at += 4096)
		((volatile char *)memory)[at] = 0;
	return memory;
}

/*
 * A new thread inherits its maker's CPUs and real-time priority, and would take turns with the very
 * thread that it measures. If the whole process has one CPU, we ask for the others.
 */
static void keep_out_of_the_way(void)
{
	static const struct sched_param no_priority;
	cpu_set_t cpus = given_cpus;

	if (CPU_COUNT(&cpus) == 1) {
		memset(&cpus, 0xff, sizeof(cpus));
		CPU_XOR(&cpus, &cpus, &given_cpus);
	}
	sched_setaffinity(0, sizeof(cpus), &cpus);
	sched_setscheduler(0, SCHED_BATCH, &no_priority);
}

struct thread_start {
	const char *name;
	void *(*run)(void *);
	void *argument;
};

static void *run_guest_thread(void *argument)
{
	struct thread_start start = *(struct thread_start *)argument;

	free(argument);
	this_thread.ours = this_thread.busy = true;
	prctl(PR_SET_NAME, start.name);
	keep_out_of_the_way();
	return start.run(start.argument);
}

bool guest_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
	struct thread_start *start = malloc(sizeof(*start));
	sigset_t all, before;
	int error;

	if (!start)
		return false;
	*start = (struct thread_start){ name, run, argument };
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	error = pthread_create(thread, NULL, run_guest_thread, start);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (error)
		free(start);
	return !error;
}

static struct timespec deadline_in(int64_t ns)
{
	struct timespec time;

	clock_gettime(CLOCK_REALTIME, &time);
	ns += time.tv_nsec;
	return (struct timespec){ time.tv_sec + ns / SECOND, ns % SECOND };
}

bool guest_thread_join(pthread_t thread, int64_t ns)
{
	struct timespec deadline = deadline_in(ns);

	return !pthread_timedjoin_np(thread, NULL, &deadline);
}

bool guest_lock(pthread_mutex_t *lock, int64_t ns)
{
	struct timespec deadline = deadline_in(ns);

	return !pthread_mutex_timedlock(lock, &deadline);
}

void guest_own_descriptors(void)
{
	syscall(SYSCALL_CLOSE_RANGE, 0, ~0U, CLOSE_RANGE_UNSHARING);
}

/* A descriptor of our own: whoever closes them all closes this one too. */
static _Atomic int sentinel = -1;
static ino_t sentinel_inode;

static ino_t inode_of(int descriptor)
{
	struct stat status;

	return syscall(SYS_fstat, descriptor, &status) ? 0 : status.st_ino;
}

static void open_sentinel(void)
{
	int first = memfd_create("cudalat", MFD_CLOEXEC), descriptor = first;

	/* The lowest that is free, but not in the place of a standard one that is closed. */
	if (first <= STDERR_FILENO) {
		descriptor = fcntl(first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
		close(first);
	}
	sentinel_inode = inode_of(descriptor);
	sentinel = descriptor;
}

void guest_watch_descriptors(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, open_sentinel);
}

bool guest_descriptors_intact(void)
{
	int descriptor = sentinel;

	return descriptor < 0 || inode_of(descriptor) == sentinel_inode;
}
