#include "wait.h"

#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/select.h>
#include <sys/syscall.h>

#include "evidence/peek.h"
#include "interpreter.h"

/* Of a poll, select or epoll. */
#define MAX_DESCRIPTORS 16
#define RWLOCK_WRITE_LOCKED 3

/* What a call's first arguments are. */
enum shape {
	PLAIN,
	SLEEP,
	CHILD,
	FUTEX,
	DESCRIPTOR,
	LOCKED_DESCRIPTOR,
	PATH,
	FOLDER_AND_PATH,
	POLL,
	SELECT,
	EPOLL,
};

/* The argument that holds its timeout, from 1. It is a pointer, unless it is in MS(). */
#define MS(argument) (-(argument))

struct system_call {
	long number;
	const char *name;
	enum shape shape;
	int timeout;
};

/* clang-format off */
#define CALL(name, shape) { SYS_##name, #name, shape, 0 }
#define TIMED(name, shape, timeout) { SYS_##name, #name, shape, timeout }

/* Those that can sleep for long. */
static const struct system_call system_calls[] = {
	TIMED(futex, FUTEX, 4), CALL(nanosleep, SLEEP), CALL(clock_nanosleep, SLEEP),
	TIMED(ppoll, POLL, 3), TIMED(pselect6, SELECT, 5), TIMED(epoll_pwait, EPOLL, MS(4)),
	{ 441, "epoll_pwait2", EPOLL, 4 }, CALL(wait4, CHILD), CALL(waitid, CHILD),
	CALL(read, DESCRIPTOR), CALL(write, DESCRIPTOR), CALL(pread64, DESCRIPTOR),
	CALL(pwrite64, DESCRIPTOR), CALL(readv, DESCRIPTOR), CALL(writev, DESCRIPTOR),
	CALL(preadv, DESCRIPTOR), CALL(pwritev, DESCRIPTOR), CALL(preadv2, DESCRIPTOR),
	CALL(pwritev2, DESCRIPTOR), CALL(fsync, DESCRIPTOR), CALL(fdatasync, DESCRIPTOR),
	CALL(sync_file_range, DESCRIPTOR), CALL(syncfs, DESCRIPTOR), CALL(fallocate, DESCRIPTOR),
	CALL(ftruncate, DESCRIPTOR), CALL(fadvise64, DESCRIPTOR), CALL(readahead, DESCRIPTOR),
	CALL(getdents64, DESCRIPTOR), CALL(fstat, DESCRIPTOR), CALL(lseek, DESCRIPTOR),
	CALL(close, DESCRIPTOR), CALL(ioctl, DESCRIPTOR), CALL(sendfile, DESCRIPTOR),
	CALL(splice, DESCRIPTOR), CALL(copy_file_range, DESCRIPTOR), CALL(accept, DESCRIPTOR),
	CALL(accept4, DESCRIPTOR), CALL(connect, DESCRIPTOR), CALL(recvfrom, DESCRIPTOR),
	CALL(recvmsg, DESCRIPTOR), CALL(recvmmsg, DESCRIPTOR), CALL(sendto, DESCRIPTOR),
	CALL(sendmsg, DESCRIPTOR), CALL(sendmmsg, DESCRIPTOR), CALL(mq_timedreceive, DESCRIPTOR),
	{ 426, "io_uring_enter", DESCRIPTOR, 0 },
	CALL(flock, LOCKED_DESCRIPTOR), CALL(fcntl, LOCKED_DESCRIPTOR),
	CALL(openat, FOLDER_AND_PATH), CALL(newfstatat, FOLDER_AND_PATH),
	CALL(statx, FOLDER_AND_PATH), CALL(faccessat, FOLDER_AND_PATH),
	CALL(mkdirat, FOLDER_AND_PATH), CALL(unlinkat, FOLDER_AND_PATH),
	CALL(renameat, FOLDER_AND_PATH), CALL(renameat2, FOLDER_AND_PATH),
	CALL(readlinkat, FOLDER_AND_PATH), CALL(statfs, PATH), CALL(truncate, PATH),
	CALL(mmap, PLAIN), CALL(munmap, PLAIN), CALL(mremap, PLAIN), CALL(mprotect, PLAIN),
	CALL(madvise, PLAIN), CALL(mlock, PLAIN), CALL(msync, PLAIN), CALL(brk, PLAIN),
	CALL(sync, PLAIN), CALL(clone, PLAIN), { 435, "clone3", PLAIN, 0 }, CALL(execve, PLAIN),
	CALL(io_getevents, PLAIN), CALL(semop, PLAIN), TIMED(semtimedop, PLAIN, 4),
	CALL(msgrcv, PLAIN), CALL(rt_sigsuspend, PLAIN), TIMED(rt_sigtimedwait, PLAIN, 3),
	CALL(sched_setaffinity, PLAIN), CALL(membarrier, PLAIN), CALL(restart_syscall, PLAIN),
#ifdef __x86_64__
	TIMED(poll, POLL, MS(3)), TIMED(select, SELECT, 5), TIMED(epoll_wait, EPOLL, MS(4)),
	CALL(open, PATH), CALL(creat, PATH), CALL(stat, PATH), CALL(lstat, PATH),
	CALL(access, PATH), CALL(mkdir, PATH), CALL(rmdir, PATH), CALL(unlink, PATH),
	CALL(rename, PATH), CALL(readlink, PATH), CALL(pause, PLAIN), CALL(vfork, CHILD),
#endif
};
/* clang-format on */

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

static const struct system_call *find_call(long number)
{
	for (size_t i = 0; i < COUNT(system_calls); i++)
		if (system_calls[i].number == number)
			return &system_calls[i];
	return NULL;
}

/* After a stop, as by an attach, a timed wait goes on under another number with its arguments. */
static long resumed_call(const char *channel)
{
	if (strstr(channel, "nanosleep"))
		return SYS_clock_nanosleep;
#ifdef __x86_64__
	if (strstr(channel, "poll"))
		return SYS_poll;
#endif
	return strstr(channel, "futex") ? SYS_futex : SYS_restart_syscall;
}

/* By name alone: a stat could hang on the very file system that holds the job up. */
static enum cudalat_wait kind_of(const char *target)
{
	static const struct {
		const char *prefix;
		enum cudalat_wait kind;
	} kinds[] = {
		{ "socket:", CUDALAT_WAIT_SOCKET },
		{ "pipe:", CUDALAT_WAIT_PIPE },
		{ "anon_inode:[timerfd]", CUDALAT_WAIT_TIME },
		{ "anon_inode:[pidfd]", CUDALAT_WAIT_CHILD },
		{ "/dev/pts/", CUDALAT_WAIT_TERMINAL },
		{ "/dev/tty", CUDALAT_WAIT_TERMINAL },
		{ "/dev/console", CUDALAT_WAIT_TERMINAL },
		{ "/dev/nvidia", CUDALAT_WAIT_GPU },
		{ "/dev/shm/", CUDALAT_WAIT_FILE },
		{ "/dev/", CUDALAT_WAIT_DESCRIPTOR },
		{ "/", CUDALAT_WAIT_FILE },
	};

	for (size_t i = 0; i < COUNT(kinds); i++)
		if (!strncmp(target, kinds[i].prefix, strlen(kinds[i].prefix)))
			return kinds[i].kind;
	return CUDALAT_WAIT_DESCRIPTOR;
}

/* Of several descriptors, the one that says most: pipes and eventfds often only wake a loop. */
static int rank_of(enum cudalat_wait kind)
{
	switch (kind) {
	case CUDALAT_WAIT_OTHER:
		return 0;
	case CUDALAT_WAIT_DESCRIPTOR:
		return 1;
	case CUDALAT_WAIT_TIME:
		return 2;
	case CUDALAT_WAIT_PIPE:
		return 3;
	default:
		return 4;
	}
}

struct search {
	int32_t tid;
	struct wait *wait;
	int count, sockets;
	enum cudalat_wait besides_sockets;
	bool only_writes; /* every descriptor so far */
};

/* Returns whether enough have been seen. */
static bool consider(struct search *search, int descriptor)
{
	struct wait *wait = search->wait;
	char file[24], target[sizeof(wait->target)];
	enum cudalat_wait kind;

	snprintf(file, sizeof(file), "fd/%d", descriptor);
	if (!procfs_link(task_path(search->tid, file).text, target, sizeof(target)))
		*target = '\0';
	kind = kind_of(target);
	/* A named pipe has a path, and a poll of a true file does not sleep. */
	if (kind == CUDALAT_WAIT_FILE &&
	    (strstr(wait->channel, "pipe") || strstr(wait->channel, "poll")))
		kind = CUDALAT_WAIT_PIPE;
	if (rank_of(kind) > rank_of(wait->kind)) {
		wait->kind = kind;
		memcpy(wait->target, target, sizeof(target));
	}
	if (kind == CUDALAT_WAIT_SOCKET)
		search->sockets++;
	else if (rank_of(kind) > rank_of(search->besides_sockets))
		search->besides_sockets = kind;
	return ++search->count == MAX_DESCRIPTORS;
}

/* The same for one of a poll. epoll's events have the same bits. */
static bool consider_events(struct search *search, int descriptor, long events)
{
	search->only_writes &= (events & (POLLIN | POLLOUT)) == POLLOUT;
	return consider(search, descriptor);
}

static void search_poll(struct search *search, uintptr_t array, uint32_t count)
{
	struct pollfd entry;

	for (uint32_t i = 0; i < count && i < FD_SETSIZE; i++)
		if (!peek(&entry, array + i * sizeof(entry), sizeof(entry)) ||
		    (entry.fd >= 0 && consider_events(search, entry.fd, entry.events)))
			return;
}

static void search_select(struct search *search, const uintptr_t *arguments)
{
	for (int number = 0; number < (int)arguments[0] && number < FD_SETSIZE; number++) {
		uintptr_t word = (uintptr_t)number / 64 * sizeof(word);
		int events = (peek_word(arguments[1] + word) >> number % 64 & 1 ? POLLIN : 0) |
			     (peek_word(arguments[2] + word) >> number % 64 & 1 ? POLLOUT : 0);

		if (events && consider_events(search, number, events))
			return;
	}
}

static bool consider_watched(char *line, void *search)
{
	const char *events = strstr(line, "events:");

	return !strncmp(line, "tfd:", 4) && events &&
	       consider_events(search, (int)strtol(line + 4, NULL, 10),
			       strtol(events + 7, NULL, 16));
}

static void search_epoll(struct search *search, int descriptor)
{
	char file[24];

	snprintf(file, sizeof(file), "fdinfo/%d", descriptor);
	procfs_lines(task_path(search->tid, file).text, consider_watched, search);
}

/* Other futexes have other things around them, so every field must fit. */
static int32_t mutex_owner(uintptr_t address)
{
	pthread_mutex_t mutex;

	if (address % sizeof(uintptr_t) || !peek(&mutex, address, sizeof(mutex)))
		return 0;

	int word = mutex.__data.__lock, owner = mutex.__data.__owner;
	/* Robust and priority-inheriting ones hold the owner's id in the futex too. */
	bool is_contended = word == 2 || (word & FUTEX_WAITERS && (word & FUTEX_TID_MASK) == owner);
	bool is_recursive = (mutex.__data.__kind & 3) == PTHREAD_MUTEX_RECURSIVE;

	if (!is_contended || !mutex.__data.__nusers || mutex.__data.__kind & ~0x3ff ||
	    (word == 2 && !is_recursive && mutex.__data.__count))
		return 0;
	return owner;
}

/* Readers and writers wait on the third and fourth word. Only a writer is known by its id. */
static int32_t rwlock_owner(uintptr_t address)
{
	pthread_rwlock_t lock;

	if (!peek(&lock, (address & ~(uintptr_t)7) - 8, sizeof(lock)) ||
	    (lock.__data.__readers & RWLOCK_WRITE_LOCKED) != RWLOCK_WRITE_LOCKED ||
	    lock.__data.__wrphase_futex > 3 || lock.__data.__writers_futex > 3 ||
	    lock.__data.__pad3 || lock.__data.__pad4)
		return 0;
	return lock.__data.__cur_writer;
}

void wait_renew_owner(int32_t tid, struct wait *wait)
{
	if (wait->kind == CUDALAT_WAIT_GIL) {
		wait->owner = gil_holder();
		if (wait->owner == tid)
			wait->owner = 0;
	} else if (wait->kind == CUDALAT_WAIT_MUTEX || wait->kind == CUDALAT_WAIT_FUTEX) {
		wait->owner = mutex_owner(wait->futex) ?: rwlock_owner(wait->futex);
		if (!task_exists(wait->owner))
			wait->owner = 0;
		wait->kind = wait->owner ? CUDALAT_WAIT_MUTEX : CUDALAT_WAIT_FUTEX;
	}
}

static void describe_futex(const struct task *task, struct wait *wait)
{
	bool is_private = task->arguments[1] & FUTEX_PRIVATE_FLAG;
	int32_t value = (int32_t)task->arguments[2];

	wait->futex = task->arguments[0];
	wait->kind = gil_has_futex(wait->futex) ? CUDALAT_WAIT_GIL : CUDALAT_WAIT_FUTEX;
	/* pthread_join waits for the kernel to clear the id. A contended lock's value is 2. */
	if (!is_private && value > 2 && task_id_lies_at(wait->futex) && task_exists(value)) {
		wait->kind = CUDALAT_WAIT_THREAD;
		wait->owner = value;
	}
	wait_renew_owner(task->tid, wait);
}

static void describe_arguments(const struct task *task, const struct system_call *call,
			       struct wait *wait)
{
	struct search search = { task->tid, wait, .besides_sockets = CUDALAT_WAIT_OTHER,
				 .only_writes = true };
	const uintptr_t *arguments = task->arguments;

	switch (call->shape) {
	case PLAIN:
		return;
	case SLEEP:
		wait->kind = CUDALAT_WAIT_TIME;
		wait->is_timed = true;
		return;
	case CHILD:
		wait->kind = CUDALAT_WAIT_CHILD;
		return;
	case FUTEX:
		describe_futex(task, wait);
		return;
	case PATH:
	case FOLDER_AND_PATH:
		peek_text(wait->target, arguments[call->shape == FOLDER_AND_PATH],
			  sizeof(wait->target));
		wait->kind = CUDALAT_WAIT_FILE;
		if (kind_of(wait->target) == CUDALAT_WAIT_GPU)
			wait->kind = CUDALAT_WAIT_GPU;
		return;
	case DESCRIPTOR:
		consider(&search, (int)arguments[0]);
		return;
	case LOCKED_DESCRIPTOR:
		consider(&search, (int)arguments[0]);
		if (wait->kind == CUDALAT_WAIT_FILE)
			wait->kind = CUDALAT_WAIT_FILE_LOCK;
		return;
	case POLL:
		search_poll(&search, arguments[0], arguments[1]);
		break;
	case SELECT:
		search_select(&search, arguments);
		break;
	case EPOLL:
		search_epoll(&search, (int)arguments[0]);
		break;
	}
	if (!search.count && wait->is_timed)
		wait->kind = CUDALAT_WAIT_TIME;
	/* So Python sends or connects on a socket that has a timeout. */
	if (search.count && search.only_writes)
		snprintf(wait->system_call, sizeof(wait->system_call), "write (%s)", call->name);
	if (search.sockets != 1 || search.count == MAX_DESCRIPTORS)
		return;
	/* With nothing else to watch and no timeout, only another thread can end the wait. */
	wait->besides_socket = search.count > 1 ? search.besides_sockets
			       : wait->is_timed ? CUDALAT_WAIT_TIME
						: CUDALAT_WAIT_FUTEX;
}

void wait_describe(const struct task *task, struct wait *wait)
{
	const struct system_call *call;
	long number = task->system_call;

	*wait = (struct wait){ .kind = CUDALAT_WAIT_NONE };
	procfs_text(task_path(task->tid, "wchan").text, wait->channel, sizeof(wait->channel));
	if (*wait->channel == '0')
		*wait->channel = '\0';
	if (number < 0)
		return;
	wait->kind = CUDALAT_WAIT_OTHER;
	call = find_call(number == SYS_restart_syscall ? resumed_call(wait->channel) : number);
	if (!call) {
		snprintf(wait->system_call, sizeof(wait->system_call), "system call %ld", number);
		return;
	}
	snprintf(wait->system_call, sizeof(wait->system_call), "%s", call->name);
	if (call->timeout > 0)
		wait->is_timed = task->arguments[call->timeout - 1];
	else if (call->timeout < 0)
		wait->is_timed = (int)task->arguments[-call->timeout - 1] >= 0;
	describe_arguments(task, call, wait);
}
