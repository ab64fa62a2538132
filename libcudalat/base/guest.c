#include "guest.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SYSCALL_CLOSE_RANGE 436
#define CLOSE_RANGE_UNSHARING 2

/* Zeros if the process was given none, or if that cannot be told. */
static struct descriptor given_stderr;

static struct descriptor identify(int number)
{
	struct stat status;

	if (syscall(SYS_fstat, number, &status) != 0)
		return (struct descriptor){ 0 };
	return (struct descriptor){ number, status.st_dev, status.st_ino };
}

/* The kernel makes room for the target before it refuses the source, so nothing is opened. */
void guest_enlarge_descriptor_table(void)
{
	syscall(SYS_dup3, -1, FD_SETSIZE - 1, 0);
}

struct descriptor descriptor_adopt(int number)
{
	int higher;

	if (number < 0 || number > STDERR_FILENO)
		return identify(number);
	higher = fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	close(number);
	return identify(higher);
}

bool descriptor_is_ours(const struct descriptor *descriptor)
{
	struct descriptor now = identify(descriptor->number);

	return descriptor->inode && now.inode == descriptor->inode &&
	       now.device == descriptor->device;
}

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
	if (descriptor_is_ours(&given_stderr))
		write_without_signals(line, length);
	errno = saved_errno;
}

void guest_prepare(bool preloaded)
{
	if (preloaded)
		given_stderr = identify(STDERR_FILENO);
	guest_threads_prepare();
}

#ifndef __SANITIZE_ADDRESS__
/* gcc's AddressSanitizer ends a program at once if another library is loaded before it. */
EXPORTED const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}
#endif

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

static THREAD_LOCAL bool has_own_descriptors;

void guest_own_descriptors(void)
{
	has_own_descriptors = !syscall(SYSCALL_CLOSE_RANGE, 0, ~0U, CLOSE_RANGE_UNSHARING);
}

bool guest_has_own_descriptors(void)
{
	return has_own_descriptors;
}

/* A descriptor of our own: whoever closes them all closes this one too. */
static struct descriptor sentinel;
static _Atomic bool has_sentinel;

static void open_sentinel(void)
{
	sentinel = descriptor_adopt(memfd_create("cudalat", MFD_CLOEXEC));
	has_sentinel = sentinel.inode;
}

void guest_watch_descriptors(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, open_sentinel);
}

bool guest_descriptors_intact(void)
{
	return !has_sentinel || descriptor_is_ours(&sentinel);
}
