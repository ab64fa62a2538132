/* Manners for living in someone else's process. */
#ifndef BASE_GUEST_H
#define BASE_GUEST_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define EXPORTED __attribute__((visibility("default")))

/* These keep an ordinary call's code together in few cache lines, apart from rare code. */
#define HOT __attribute__((hot, flatten))
#define COLD __attribute__((cold, noinline))
/* Branch hints for that code: beside a real driver, each taken jump costs measurable time. */
#define USUALLY(condition) __builtin_expect(!!(condition), 1)
#define SELDOM(condition) __builtin_expect(!!(condition), 0)

/* Reaching it never allocates. Keep it small: a library loaded late has about 1 kB of such room. */
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

/*
 * One line on the standard error that the process was started with, if it still has that. Uses no
 * stdio or allocation, and leaves errno alone.
 */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* When the library is loaded: notes what the process was given, before the job changes it. */
void guest_prepare(bool preloaded);

/*
 * Zeroed memory that a forked child gets zeroed again, so that a fork leaves us no pages to copy.
 * NULL if there is none. With `prefault`, using it takes no page fault.
 */
void *guest_map(size_t bytes, bool prefault);

/* Notes how the process was scheduled and filtered, before the job changes that. */
void guest_threads_prepare(void);

/*
 * A seccomp filter may kill the job for a rare system call, and cannot be read. Takes the text of a
 * thread's `status` in /proc, and says whether it has no filter, or only that of its container.
 */
bool guest_may_make_rare_calls(const char *status);

/* False if so few threads may still be started that ours could keep the job from its own. */
bool guest_threads_are_plenty(void);

#define FEW_THREADS_REASON                                                                    \
	"its limit on threads leaves too few to spare; raise `ulimit -u` or the container's " \
	"pids limit"

/*
 * A thread that takes none of the job's signals, and whose CUDA calls are not recorded. `thread` is
 * NULL for one that nobody will join.
 */
bool guest_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

/* The same for one that works in the caller's stead, and so keeps its CPUs and priority. */
bool guest_thread_start_alike(pthread_t *thread, const char *name, void *(*run)(void *),
			      void *argument);

/*
 * These give up after `ns`: whatever we wait for may in turn be waiting for the job. A step of the
 * wall clock does not move that limit.
 */
bool guest_thread_join(pthread_t thread, int64_t ns);
bool guest_lock(pthread_mutex_t *lock, int64_t ns);

/*
 * For a thread of ours that uses no descriptor of the job's or of a shared library's: gives it an
 * empty table of its own, where the kernel allows, so that the two can never mix up a number.
 */
void guest_own_descriptors(void);
bool guest_has_own_descriptors(void);

/*
 * A job's thread opens a file in /proc for us now and then. If that made the kernel enlarge the
 * table of descriptors, it would wait for many milliseconds. So a thread of ours has that done
 * early.
 */
void guest_enlarge_descriptor_table(void);

/* The job may close a descriptor and reuse its number, so each is known by its inode too. */
struct descriptor {
	int number;
	dev_t device;
	ino_t inode; /* 0 while closed */
};

/* Takes a new descriptor, or -1. Moves it clear of the standard three, which others write to. */
struct descriptor descriptor_adopt(int number);
bool descriptor_is_ours(const struct descriptor *descriptor);

/*
 * libunwind, LTTng-UST and NVML keep descriptors, which a job may close and then reuse. Watch
 * before loading one of them, and use it no more once the descriptors are not intact.
 */
void guest_watch_descriptors(void);
bool guest_descriptors_intact(void);

#endif
