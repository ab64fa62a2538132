#include "connection.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "glibc.h"
#include "inject.h"

#define PIPE_BYTES (1 << 20)
/* Long enough for the library to finish with a tool that has just died. */
#define WAIT_US (10 * G_USEC_PER_SEC)
#define TAKEN "another cudalat is attached to it already; let that one finish"

static void close_once(int *descriptor)
{
	if (*descriptor >= 0)
		close(*descriptor);
	*descriptor = -1;
}

static pid_t control_thread(const struct target *target)
{
	g_autoptr(GArray) threads = numbers_in(target->folder, "task");

	for (guint i = 0; i < threads->len; i++) {
		pid_t thread = g_array_index(threads, int, i);
		g_autofree char *name = target_read(target, "task/%d/comm", thread);

		if (g_strcmp0(name, CONTROL_THREAD "\n") == 0)
			return thread;
	}
	return 0;
}

static int open_marked_pipe(const struct target *target, pid_t thread, mode_t mark, int flags)
{
	g_autofree char *folder = g_strdup_printf("task/%d/fd", thread);
	g_autoptr(GArray) numbers = numbers_in(target->folder, folder);
	int pipe = -1;

	for (guint i = 0; i < numbers->len && pipe < 0; i++) {
		g_autofree char *path =
			g_strdup_printf("%s/%d", folder, g_array_index(numbers, int, i));
		int found = openat(target->folder, path, O_PATH | O_CLOEXEC);
		struct stat status;

		if (found >= 0 && fstat(found, &status) == 0 && status.st_mode == (S_IFIFO | mark))
			pipe = reopen(found, flags | O_NONBLOCK);
		close_once(&found);
	}
	return pipe;
}

/* The request pipe's lock settles a race with a tool that sees another mount of /proc. */
static bool open_pipes(struct connection *connection, const struct target *target, pid_t thread)
{
	connection->request = open_marked_pipe(target, thread, CONTROL_REQUEST_MODE, O_WRONLY);
	if (connection->request >= 0 && flock(connection->request, LOCK_EX | LOCK_NB) == 0)
		connection->reply = open_marked_pipe(target, thread, CONTROL_REPLY_MODE, O_RDONLY);
	if (connection->reply < 0) {
		close_once(&connection->request);
		return false;
	}
	fcntl(connection->request, F_SETPIPE_SZ, PIPE_BYTES);
	fcntl(connection->reply, F_SETPIPE_SZ, PIPE_BYTES);
	return true;
}

/* `injection` is -1 if the library was there before. */
static bool await_library(struct connection *connection, const struct target *target, int injection,
			  struct error *error)
{
	int64_t deadline = g_get_monotonic_time() + WAIT_US;
	pid_t thread = 0;

	for (; g_get_monotonic_time() < deadline; g_usleep(2000)) {
		g_autofree char *failure = injection < 0 ? NULL : injection_failure(injection);
		g_autofree char *size = target_status(target, "VmSize");

		thread = thread ? thread : control_thread(target);
		if (thread && open_pipes(connection, target, thread))
			return true;
		if (failure)
			return fail(error,
				    "it could not load the library (%s); it needs glibc 2.28 or "
				    "later, and /proc mounted",
				    failure);
		if (!*size)
			return fail(error, "it has ended");
	}
	if (thread)
		return fail(error, "its library does not answer: it is stopped, or " TAKEN);
	return fail(error, "it has not loaded the library in 10 s, as its loader is busy or stuck; "
			   "try again");
}

static bool has_library(const struct target *target)
{
	return target_library(target, "libcudalat.so*") ||
	       target_library(target, "memfd:" CONTROL_LIBRARY "*");
}

/* A preloaded library listens from CUDA's start on, which may be this very moment. */
static bool starts_listening(const struct target *target)
{
	for (int tries = 0; tries < 50; tries++, g_usleep(10000))
		if (control_thread(target))
			return true;
	return false;
}

static bool take_lock(struct connection *connection, const struct target *target,
		      struct error *error)
{
	/* Only its user and root can open this folder, so nobody else can keep them out. */
	connection->lock = openat(target->folder, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (connection->lock < 0)
		return fail(error, "no permission to reach it; run cudalat as its user or as root");
	return flock(connection->lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK ||
	       fail(error, TAKEN);
}

bool connection_open(struct connection *connection, const struct target *target,
		     const char *library, struct error *error)
{
	g_autofree char *state = target_status(target, "State");
	int injection = -1;
	bool open;

	*connection = (struct connection){ -1, -1, -1 };
	if (*state == 'T')
		return fail(error, "it is stopped; let it go on first, with `kill -CONT %d`",
			    target->pid);
	if (!take_lock(connection, target, error) || !glibc_present(target, error))
		return false;
	if (!target_uses_cuda(target))
		return fail(error, "it has not loaded the CUDA driver; attach once it has, or to "
				   "the process that `nvidia-smi` lists");
	if (has_library(target) && !starts_listening(target))
		return fail(error, "it has not started CUDA yet, or is a forked child that cannot; "
				   "attach to the process that `nvidia-smi` lists");
	if (!control_thread(target) && (injection = inject(target, library, error)) < 0)
		return false;
	open = await_library(connection, target, injection, error);
	close_once(&injection);
	return open;
}

static bool send_bytes(int pipe, const char *data, size_t bytes)
{
	while (bytes > 0) {
		struct pollfd room = { pipe, POLLOUT, 0 };
		ssize_t sent;

		if (poll(&room, 1, CONTROL_PATIENCE_MS) == 0)
			return false;
		sent = write(pipe, data, bytes);
		if (sent < 0 && errno != EAGAIN && errno != EINTR)
			return false;
		data += MAX(sent, 0);
		bytes -= (size_t)MAX(sent, 0);
	}
	return true;
}

bool connection_send(const struct connection *connection, struct control_header header,
		     const void *data)
{
	/* In one write, since a library of another version hangs up after the header. */
	g_autoptr(GString) message = g_string_new_len((const char *)&header, sizeof(header));

	g_string_append_len(message, data, header.bytes);
	return send_bytes(connection->request, message->str, message->len);
}

bool connection_has_unread(const struct connection *connection)
{
	int bytes;

	return ioctl(connection->request, FIONREAD, &bytes) == 0 && bytes > 0;
}

bool connection_await_reading(const struct connection *connection)
{
	int64_t deadline = g_get_monotonic_time() + CONTROL_PATIENCE_MS * 1000LL;

	/* A library of another version refuses without reading on. */
	while (connection_has_unread(connection) &&
	       poll(&(struct pollfd){ connection->reply, POLLIN, 0 }, 1, 0) <= 0) {
		if (g_get_monotonic_time() > deadline)
			return false;
		g_usleep(200);
	}
	return true;
}

void connection_hang_up(struct connection *connection)
{
	close_once(&connection->request);
}

void connection_close(struct connection *connection)
{
	close_once(&connection->request);
	close_once(&connection->reply);
	close_once(&connection->lock);
}
