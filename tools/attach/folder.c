#include "folder.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <unistd.h>

#include <cudalat/packet.h>

/* Far more than the metadata takes. */
#define MAX_OTHER_BYTES (1u << 20)
#define TOO_MUCH "it sent more than --max-size allows"

static bool start_thread(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
	if (pthread_create(thread, NULL, run, argument))
		return false;
	pthread_setname_np(*thread, name);
	return true;
}

bool folder_make(struct folder *folder, const char *trace, pid_t pid, uint64_t max_bytes,
		 struct error *error)
{
	*folder = (struct folder){ .descriptor = -1,
				   .retention = { max_bytes ?: SIZE_UNLIMITED,
						  .start_thread = start_thread } };
	folder->path = g_strdup_printf("%s/attached-%d-XXXXXX", trace, pid);
	if (g_mkdir_with_parents(trace, 0700) == 0 && g_mkdtemp(folder->path))
		folder->descriptor =
			open(folder->path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	return folder->descriptor >= 0 ||
	       fail(error, "cannot write to %s: %s", trace, g_strerror(errno));
}

void folder_close(struct folder *folder)
{
	retention_finish(&folder->retention);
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

static bool append(struct folder *folder, const char *name, const void *data, size_t bytes,
		   struct error *error)
{
	int file, code;
	off_t before;

	file = openat(folder->descriptor, name,
		      O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (file < 0)
		return fail(error, "cannot write to %s: %s", folder->path, g_strerror(errno));
	before = lseek(file, 0, SEEK_END);
	code = write_all(file, data, bytes);
	if (code && (before == 0 || ftruncate(file, before) != 0))
		unlinkat(folder->descriptor, name, 0);
	close(file);
	return !code || fail(error, "cannot write to %s: %s", folder->path, g_strerror(code));
}

bool folder_append(struct folder *folder, const char *name, const void *data, size_t bytes,
		   struct error *error)
{
	folder->other_bytes += bytes;
	if (folder->other_bytes > MAX_OTHER_BYTES)
		return fail(error, TOO_MUCH);
	return append(folder, name, data, bytes, error);
}

bool folder_add_packet(struct folder *folder, uint32_t chunk, const void *data, size_t bytes,
		       struct error *error)
{
	struct retention *retention = &folder->retention;
	char name[32];

	/* Retention finds the chunks by their numbers. */
	if (retention->bytes && chunk - retention->newest > 1)
		return fail(error, "it sent its chunks out of order");
	retention_make_room(retention, folder->descriptor, chunk, bytes);
	if (retention->bytes + bytes > retention->max_bytes)
		return fail(error, TOO_MUCH);
	retention_add(retention, chunk, bytes);
	snprintf(name, sizeof(name), CUDALAT_CHUNK_NAME, chunk);
	return append(folder, name, data, bytes, error);
}

void folder_discard(struct folder *folder)
{
	g_autoptr(GDir) files = folder->descriptor < 0 ? NULL : g_dir_open(folder->path, 0, NULL);
	const char *name;

	while (files && (name = g_dir_read_name(files)))
		unlinkat(folder->descriptor, name, 0);
	if (files)
		rmdir(folder->path);
}
