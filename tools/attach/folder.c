#include "folder.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sys/stat.h>
#include <unistd.h>

/* What a file takes at least, so that a flood of tiny ones meets the bound too. */
#define FILE_OVERHEAD 4096
/* The library keeps to the bound by itself; this is room for its metadata and that overhead. */
#define SLACK_BYTES (2u << 20)

bool folder_make(struct folder *folder, const char *trace, pid_t pid, uint64_t max_bytes,
		 struct error *error)
{
	*folder = (struct folder){ .descriptor = -1, .max_bytes = max_bytes };
	folder->path = g_strdup_printf("%s/attached-%d-XXXXXX", trace, pid);
	if (g_mkdir_with_parents(trace, 0700) == 0 && g_mkdtemp(folder->path))
		folder->descriptor =
			open(folder->path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	return folder->descriptor >= 0 ||
	       fail(error, "cannot write to %s: %s", trace, g_strerror(errno));
}

void folder_close(struct folder *folder)
{
	if (folder->descriptor >= 0)
		close(folder->descriptor);
	g_free(folder->path);
}

static int write_all(int file, const char *data, size_t bytes)
{
	while (bytes > 0) {
		ssize_t written = write(file, data, bytes);

		if (written < 0)
			return errno;
		data += written;
		bytes -= (size_t)written;
	}
	return 0;
}

bool folder_append(struct folder *folder, const char *name, const void *data, size_t bytes,
		   struct error *error)
{
	int file, code;
	off_t before;

	if (folder->max_bytes && folder->bytes + bytes > folder->max_bytes + SLACK_BYTES)
		return fail(error, "it sent more than --max-size allows");
	file = openat(folder->descriptor, name,
		      O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (file < 0)
		return fail(error, "cannot write to %s: %s", folder->path, g_strerror(errno));
	before = lseek(file, 0, SEEK_END);
	code = write_all(file, data, bytes);
	if (code && (before == 0 || ftruncate(file, before) != 0))
		unlinkat(folder->descriptor, name, 0);
	close(file);
	folder->bytes += bytes + (before == 0 ? FILE_OVERHEAD : 0);
	return !code || fail(error, "cannot write to %s: %s", folder->path, g_strerror(code));
}

void folder_remove(struct folder *folder, const char *name)
{
	struct stat status;

	if (fstatat(folder->descriptor, name, &status, 0) == 0 &&
	    unlinkat(folder->descriptor, name, 0) == 0)
		folder->bytes -= MIN(folder->bytes, (uint64_t)status.st_size + FILE_OVERHEAD);
}

void folder_discard(struct folder *folder)
{
	g_autoptr(GDir) files = folder->descriptor < 0 ? NULL : g_dir_open(folder->path, 0, NULL);
	const char *name;

	while (files && (name = g_dir_read_name(files)))
		folder_remove(folder, name);
	if (files)
		rmdir(folder->path);
}
