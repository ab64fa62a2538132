#include "target.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/safe.h"

char *target_read(const struct target *target, const char *format, ...)
{
	g_autofree char *path = FORMATTED(format);
	int file = openat(target->folder, path, O_RDONLY | O_CLOEXEC), code;
	char piece[4096];
	GString *text;
	ssize_t bytes;

	if (file < 0)
		return NULL;
	text = g_string_new(NULL);
	while ((bytes = read(file, piece, sizeof(piece))) > 0)
		g_string_append_len(text, piece, bytes);
	code = errno;
	close(file);
	errno = code;
	return g_string_free(text, bytes < 0);
}

char *target_status(const struct target *target, const char *key)
{
	g_autofree char *status = target_read(target, "status");
	g_autofree char *label = g_strdup_printf("\n%s:", key);
	const char *value = status ? strstr(status, label) : NULL;

	if (!value)
		return g_strdup("");
	value += strlen(label);
	return g_strstrip(g_strndup(value, strcspn(value, "\n")));
}

GArray *numbers_in(int parent, const char *path)
{
	GArray *numbers = g_array_new(FALSE, FALSE, sizeof(int));
	struct dirent **entries = NULL;
	int count = scandirat(parent, path, &entries, NULL, NULL);

	for (int i = 0; i < count; i++) {
		int number = (int)strtol(entries[i]->d_name, NULL, 10);

		if (g_ascii_isdigit(entries[i]->d_name[0]))
			g_array_append_val(numbers, number);
		free(entries[i]);
	}
	free(entries);
	return numbers;
}

static void clear_mapping(void *mapping)
{
	g_free(((struct mapping *)mapping)->path);
}

static void add_mapping(GArray *mappings, const char *line)
{
	struct mapping mapping;
	char permissions[5];
	int path_at = 0;

	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %n", &mapping.start,
		   &mapping.end, permissions, &mapping.offset, &path_at) != 4)
		return;
	mapping.executable = strchr(permissions, 'x');
	mapping.path = g_strdup(line + path_at);
	mapping.name = basename(mapping.path);
	g_array_append_val(mappings, mapping);
}

static bool read_mappings(struct target *target, struct error *error)
{
	g_autofree char *maps = target_read(target, "maps");
	char *rest = maps;

	if (!maps && (errno == EACCES || errno == EPERM))
		return fail(error, "no permission to look into it; run cudalat as its user or as "
				   "root, and in a container with the capability SYS_PTRACE");
	if (!maps || !*maps)
		return fail(error, "it has ended, or is part of the kernel");
	while (rest)
		add_mapping(target->mappings, strsep(&rest, "\n"));
	return true;
}

static bool open_folder(struct target *target, struct error *error)
{
	g_autofree char *path = g_strdup_printf("/proc/%d", target->pid);
	g_autofree char *leader = NULL;

	target->folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	leader = target_status(target, "Tgid");
	if (!*leader)
		return fail(error, "no such process; for a pid from inside a container, use "
				   "--container with the container's id");
	target->pid = (pid_t)strtol(leader, NULL, 10);
	return true;
}

struct target *target_open(pid_t pid, struct error *error)
{
	struct target *target = g_new0(struct target, 1);

	target->pid = pid;
	target->mappings = g_array_new(FALSE, FALSE, sizeof(struct mapping));
	g_array_set_clear_func(target->mappings, clear_mapping);
	if (open_folder(target, error) && target->pid != pid) {
		close(target->folder);
		open_folder(target, error);
	}
	if (target->folder < 0 || !read_mappings(target, error)) {
		target_close(target);
		return NULL;
	}
	return target;
}

void target_close(struct target *target)
{
	if (target->folder >= 0)
		close(target->folder);
	g_array_unref(target->mappings);
	g_free(target);
}

const struct mapping *target_library(const struct target *target, const char *glob)
{
	for (guint i = 0; i < target->mappings->len; i++) {
		const struct mapping *mapping = &g_array_index(target->mappings, struct mapping, i);

		if (mapping->offset == 0 && g_pattern_match_simple(glob, mapping->name))
			return mapping;
	}
	return NULL;
}

const struct mapping *target_mapping_at(const struct target *target, uint64_t address)
{
	for (guint i = 0; i < target->mappings->len; i++) {
		const struct mapping *mapping = &g_array_index(target->mappings, struct mapping, i);

		if (address >= mapping->start && address < mapping->end)
			return mapping;
	}
	return NULL;
}

bool target_uses_cuda(const struct target *target)
{
	return target_library(target, "libcuda.so*");
}

int reopen(int path_only, int flags)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", path_only);

	return open(path, flags | O_CLOEXEC);
}

int open_in_root(int root, const char *path)
{
	/* Only a path at first: merely opening a device or a FIFO can act or block. */
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int found = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
	struct stat status;
	int file = -1;

	if (found < 0)
		return -1;
	if (fstat(found, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0)
		file = reopen(found, O_RDONLY | O_NONBLOCK);
	close(found);
	return file;
}
