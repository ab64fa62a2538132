/* The store of files. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cudalat/packet.h>

#include "base/guest.h"
#include "base/settings.h"
#include "common/retention/retention.h"
#include "folder_bound.h"
#include "output_folder.h"
#include "record/record.h"
#include "store.h"

#define RESERVE_BYTES (64U << 10)

/*
 * Packets come every few milliseconds, and on a network file system each close waits for the
 * server. Opening it anew now and then still notices a folder that was cleared away.
 */
#define KEEP_OPEN_NS 100000000

static const char *folder_name, *metadata;
static char folder[PATH_MAX];
static struct retention retention;

static struct {
	bool is_open;
	int file;
	uint32_t chunk;
	int64_t at_ns;
} opened;

static const char *path_of(const char *name)
{
	static char path[PATH_MAX + NAME_MAX];

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	return path;
}

static const char *path_of_chunk(uint32_t chunk)
{
	char name[32];

	snprintf(name, sizeof(name), CUDALAT_CHUNK_NAME, chunk);
	return path_of(name);
}

static int open_to_append(const char *path)
{
	return open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0600);
}

/* All or nothing: other readers refuse a trace that ends in part of a packet. */
static int write_whole(int file, const char *path, const char *data, size_t bytes)
{
	off_t before = lseek(file, 0, SEEK_END);
	int error = 0;

	while (bytes && !error) {
		ssize_t done = write(file, data, bytes);

		if (done > 0) {
			data += done;
			bytes -= done;
		} else if (!done || errno != EINTR) {
			error = done ? errno : ENOSPC;
		}
	}
	if (error && (!before || ftruncate(file, before)))
		unlink(path);
	return error;
}

static int append_to(const char *path, const char *data, size_t bytes)
{
	int file = open_to_append(path), error;

	if (file < 0)
		return errno;
	error = write_whole(file, path, data, bytes);
	close(file);
	return error;
}

/* The folder takes its name only once it has its metadata, so a reader never finds it half made. */
static int make_recording(void)
{
	static char zeros[RESERVE_BYTES];
	char named[PATH_MAX];
	int error = output_folder_make();

	if (error)
		return error;
	snprintf(named, sizeof(named), "%s/%s", output_folder(), folder_name);
	snprintf(folder, sizeof(folder), "%s/.%s", output_folder(), folder_name);
	if (mkdir(folder, 0700))
		return errno;
	error = append_to(path_of("metadata"), metadata, strlen(metadata));
	if (!error && rename(folder, named))
		error = errno;
	if (error) {
		unlink(path_of("metadata"));
		rmdir(folder);
		return error;
	}
	memcpy(folder, named, sizeof(folder));
	retention_finish(&retention);
	retention = (struct retention){ .max_bytes = settings.max_size,
					.start_thread = guest_thread_start };
	folder_bound_begin(folder);
	append_to(path_of(RESERVE_NAME), zeros, sizeof(zeros));
	return 0;
}

static int begin(const char *name, const char *text)
{
	int error;

	folder_name = name;
	metadata = text;
	output_folder_keep_user();
	error = make_recording();
	return error && output_folder_follow_user(error) ? make_recording() : error;
}

static void close_chunk(void)
{
	if (opened.is_open)
		close(opened.file);
	opened.is_open = false;
}

static void make_room(uint32_t chunk, size_t bytes)
{
	int descriptor;

	retention.max_bytes = folder_bound_follow(retention.bytes + bytes);
	if (!retention_needs_room(&retention, bytes) ||
	    (descriptor = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
		return;
	if (chunk != opened.chunk)
		close_chunk();
	retention_make_room(&retention, descriptor, chunk, bytes);
	close(descriptor);
}

static int open_chunk(uint32_t chunk)
{
	int file = open_to_append(path_of_chunk(chunk)), error = file < 0 ? errno : 0;

	/* After a change of user, the descriptor serves until the chunk ends. */
	if (error == EACCES && opened.is_open && chunk == opened.chunk)
		return 0;
	close_chunk();
	opened.is_open = !error;
	opened.file = file;
	opened.chunk = chunk;
	return error;
}

static int append(uint32_t chunk, const void *packet, size_t bytes)
{
	bool opens_chunk = !((const struct cudalat_packet_header *)packet)->index;
	int error;

	output_folder_keep_user();
	make_room(chunk, bytes);
	if (!opened.is_open || chunk != opened.chunk || now_ns() - opened.at_ns > KEEP_OPEN_NS) {
		error = open_chunk(chunk);
		if (error == EACCES && opens_chunk && output_folder_follow_user(error))
			error = make_recording() ?: open_chunk(chunk);
		if (error)
			return error;
		opened.at_ns = now_ns();
	}
	error = write_whole(opened.file, path_of_chunk(chunk), packet, bytes);
	if (!error)
		retention_add(&retention, chunk, bytes);
	/* In the job's own table, the job might close the number and reuse it. */
	if (error || !guest_has_own_descriptors())
		close_chunk();
	return error;
}

static uint64_t max_bytes(void)
{
	return retention.max_bytes;
}

static void free_reserve(void)
{
	if (*folder)
		unlink(path_of(RESERVE_NAME));
}

static void end(void)
{
	output_folder_keep_user();
	close_chunk();
	free_reserve();
	retention_finish(&retention);
	folder_bound_end(retention.bytes);
}

const struct store file_store = { begin, append, free_reserve, end, max_bytes };
