#include "procfs.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ROOTED_PATH_BYTES 1024
#define LINE_BYTES 2048

const char *procfs_root = "";

static bool add_root(const char *path, char rooted[ROOTED_PATH_BYTES])
{
	if (strlen(procfs_root) + strlen(path) >= ROOTED_PATH_BYTES)
		return false;
	stpcpy(stpcpy(rooted, procfs_root), path);
	return true;
}

/* libc's open, read and close would act on a cancellation that is pending for the job's thread. */
static long open_file(const char *path)
{
	char rooted[ROOTED_PATH_BYTES];

	if (!add_root(path, rooted))
		return -1;
	return syscall(SYS_openat, AT_FDCWD, rooted, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

long procfs_text(const char *path, char *text, size_t size)
{
	long file = open_file(path), length;

	text[0] = '\0';
	if (file < 0)
		return -1;
	length = syscall(SYS_read, file, text, size - 1);
	syscall(SYS_close, file);
	if (length < 0)
		return -1;
	if (length > 0 && text[length - 1] == '\n')
		length--;
	text[length] = '\0';
	return length;
}

bool procfs_lines(const char *path, bool (*visit)(char *line, void *context), void *context)
{
	long file = open_file(path), got;
	bool found = false, overlong = false;
	char buffer[LINE_BYTES];
	size_t held = 0;

	if (file < 0)
		return false;
	while (!found && (got = syscall(SYS_read, file, buffer + held, LINE_BYTES - held)) > 0) {
		char *line = buffer, *limit = buffer + held + got, *end;

		while (!found && (end = memchr(line, '\n', limit - line))) {
			*end = '\0';
			found = !overlong && visit(line, context);
			overlong = false;
			line = end + 1;
		}
		held = limit - line;
		memmove(buffer, line, held);
		if (held == LINE_BYTES) {
			overlong = true;
			held = 0;
		}
	}
	syscall(SYS_close, file);
	return found;
}

bool procfs_link(const char *path, char *target, size_t size)
{
	char rooted[ROOTED_PATH_BYTES];
	ssize_t length = add_root(path, rooted) ? readlink(rooted, target, size) : -1;
	bool whole = length > 0 && (size_t)length < size;

	target[whole ? length : 0] = '\0';
	return whole;
}

int64_t procfs_value(const char *text, const char *key)
{
	size_t length = strlen(key);

	for (const char *line = text; *line; line += *line == '\n') {
		if (!strncmp(line, key, length) && line[length] == ' ')
			return strtoll(line + length, NULL, 10);
		line = strchrnul(line, '\n');
	}
	return -1;
}

const char *procfs_word(const char *text, int index)
{
	while (index-- > 0) {
		text += strcspn(text, " \t");
		text += strspn(text, " \t");
	}
	return text;
}
