#include "procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ROOTED_PATH_BYTES 1024
#define LINE_BYTES 2048
#define PF_FORKNOEXEC 0x40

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

bool procfs_items(const char *path, char separator, bool (*visit)(char *item, void *context),
		  void *context)
{
	long file = open_file(path), got;
	bool found = false, overlong = false;
	char buffer[LINE_BYTES];
	size_t held = 0;

	if (file < 0)
		return false;
	while (!found && (got = syscall(SYS_read, file, buffer + held, LINE_BYTES - held)) > 0) {
		char *line = buffer, *limit = buffer + held + got, *end;

		while (!found && (end = memchr(line, separator, limit - line))) {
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

bool procfs_lines(const char *path, bool (*visit)(char *line, void *context), void *context)
{
	return procfs_items(path, '\n', visit, context);
}

struct field {
	const char *key;
	char *value;
	size_t size;
};

static bool take_field(char *line, void *context)
{
	const struct field *field = context;

	if (strncmp(line, field->key, strlen(field->key)) != 0)
		return false;
	snprintf(field->value, field->size, "%s", procfs_word(line, 1));
	return true;
}

const char *procfs_field(const char *path, const char *key, char *value, size_t size)
{
	value[0] = '\0';
	procfs_lines(path, take_field, &(struct field){ key, value, size });
	return value;
}

bool procfs_entries(const char *path, bool (*visit)(const char *name, void *context), void *context)
{
	char buffer[1024];
	long folder = open_file(path), got;
	bool found = false;

	if (folder < 0)
		return false;
	while (!found && (got = syscall(SYS_getdents64, folder, buffer, sizeof(buffer))) > 0) {
		for (long at = 0; !found && at < got;) {
			const char *name = buffer + at + offsetof(struct dirent64, d_name);
			uint16_t bytes;

			memcpy(&bytes, buffer + at + offsetof(struct dirent64, d_reclen),
			       sizeof(bytes));
			found = *name != '.' && visit(name, context);
			at += bytes;
		}
	}
	syscall(SYS_close, folder);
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
		if (!strncmp(line, key, length) && (line[length] == ' ' || line[length] == '\t'))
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

struct procfs_path procfs_path(int32_t pid, const char *file)
{
	struct procfs_path path;

	if (pid)
		snprintf(path.text, sizeof(path.text), "/proc/%d/%s", pid, file);
	else
		snprintf(path.text, sizeof(path.text), "/proc/self/%s", file);
	return path;
}

bool procfs_has_our_pids(void)
{
	char pid[16];

	return procfs_link("/proc/self", pid, sizeof(pid)) && strtol(pid, NULL, 10) == getpid();
}

bool procfs_is_own_user(int32_t pid)
{
	char rooted[ROOTED_PATH_BYTES];
	struct stat status;

	return pid > 0 && add_root(procfs_path(pid, "").text, rooted) &&
	       !syscall(SYS_newfstatat, AT_FDCWD, rooted, &status, 0) && status.st_uid == geteuid();
}

/* By its number in proc(5). `name_end` is the bracket that ends the second. */
static uint64_t stat_field(const char *name_end, int number)
{
	return strtoull(procfs_word(name_end, number - 2), NULL, 10);
}

bool procfs_stat(int32_t pid, struct process_stat *stat)
{
	const char *name, *end;
	char text[1024];

	procfs_text(procfs_path(pid == getpid() ? 0 : pid, "stat").text, text, sizeof(text));
	name = strchr(text, '(');
	end = strrchr(text, ')');
	if (!name || !end || end < name)
		return false;
	*stat = (struct process_stat){
		.state = *procfs_word(end, 1),
		.parent = (int32_t)stat_field(end, 4),
		.session = (int32_t)stat_field(end, 6),
		.is_copy = stat_field(end, 9) & PF_FORKNOEXEC,
		.had_children = stat_field(end, 11),
		.born_ns = (int64_t)stat_field(end, 22) * (1000000000 / sysconf(_SC_CLK_TCK)),
		.mapped_bytes = stat_field(end, 23),
		.stack_start = stat_field(end, 28),
		.arguments_start = stat_field(end, 48),
		.arguments_end = stat_field(end, 49),
	};
	snprintf(stat->name, sizeof(stat->name), "%.*s", (int)(end - name - 1), name + 1);
	return true;
}
