#include "chunk.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <glib.h>

#define WINDOW_BYTES 32768u
/* Left to other uses, of the limit on open files. */
#define SPARE_FILES 256
#define HEADER_BYTES sizeof(struct cudalat_packet_header)

static uint64_t file_size(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && S_ISREG(status.st_mode) ? status.st_size : 0;
}

static int open_to_read(const char *path)
{
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

/* A new descriptor is the lowest that is free, and so says how many are taken. */
static bool files_run_short(int fd)
{
	struct rlimit limit;

	return !getrlimit(RLIMIT_NOFILE, &limit) &&
	       (rlim_t)fd >= limit.rlim_cur - MIN(limit.rlim_cur / 2, SPARE_FILES);
}

static int borrow_file(const struct chunk *chunk)
{
	return chunk->path ? open_to_read(chunk->path) : chunk->fd;
}

static void return_file(const struct chunk *chunk, int fd)
{
	if (chunk->path && fd >= 0)
		close(fd);
}

static bool open_file(struct chunk *chunk, const char *folder, struct chunk fresh)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path),
		 fresh.is_excerpts ? "%s/" CUDALAT_EXCERPTS_NAME : "%s/" CUDALAT_CHUNK_NAME, folder,
		 fresh.number);
	*chunk = fresh;
	chunk->fd = open_to_read(path);
	if (chunk->fd < 0)
		return false;
	chunk->size = file_size(chunk->fd);
	if (files_run_short(chunk->fd)) {
		close(chunk->fd);
		chunk->fd = -1;
		chunk->path = g_strdup(path);
	}
	return true;
}

bool chunk_open(struct chunk *chunk, const char *folder, uint32_t number, struct damage *damage)
{
	return open_file(chunk, folder, (struct chunk){ .number = number, .damage = damage });
}

bool chunk_open_excerpts(struct chunk *chunk, const char *folder, uint32_t number,
			 struct damage *damage)
{
	return open_file(chunk, folder,
			 (struct chunk){ .number = number, .damage = damage, .is_excerpts = true });
}

bool chunk_reload(struct chunk *chunk)
{
	uint64_t before = chunk->size;
	int fd = borrow_file(chunk);

	chunk->size = fd < 0 ? before : file_size(fd);
	return_file(chunk, fd);
	chunk->window_bytes = 0;
	chunk->failed_checksum_bytes = 0;
	return chunk->size != before;
}

void chunk_close(struct chunk *chunk)
{
	if (chunk->fd >= 0)
		close(chunk->fd);
	g_free(chunk->path);
	g_free(chunk->window);
	*chunk = (struct chunk){ .fd = -1 };
}

static const unsigned char *move_window(struct chunk *chunk, uint64_t at, size_t bytes)
{
	size_t wanted = MAX(bytes, WINDOW_BYTES);
	int fd = borrow_file(chunk);
	ssize_t count;

	if (wanted > chunk->window_capacity) {
		g_free(chunk->window);
		chunk->window = g_malloc(wanted);
		chunk->window_capacity = wanted;
	}
	count = TEMP_FAILURE_RETRY(pread(fd, chunk->window, wanted, (off_t)at));
	return_file(chunk, fd);
	chunk->window_at = at;
	chunk->window_bytes = MAX(count, 0);
	return chunk->window_bytes >= bytes ? chunk->window : NULL;
}

/* These bytes of the file, until the next view; NULL if it does not have them all. */
static inline const unsigned char *view(struct chunk *chunk, uint64_t at, size_t bytes)
{
	if (G_LIKELY(at >= chunk->window_at &&
		     at + bytes <= chunk->window_at + chunk->window_bytes))
		return chunk->window + (at - chunk->window_at);
	return move_window(chunk, at, bytes);
}

static void skip_damage(struct chunk *chunk, uint64_t to, const char *what)
{
	damage_add(chunk->damage, to - chunk->at, "%s%08u %s at byte %" PRIu64,
		   chunk->is_excerpts ? CUDALAT_EXCERPTS_PREFIX : CUDALAT_CHUNK_PREFIX,
		   chunk->number, what, chunk->at);
	chunk->at = to;
}

static bool read_header(struct chunk *chunk, uint64_t at, struct cudalat_packet_header *header)
{
	const unsigned char *bytes = view(chunk, at, HEADER_BYTES);

	if (!bytes)
		return false;
	memcpy(header, bytes, HEADER_BYTES);
	return header->magic == CUDALAT_PACKET_MAGIC && header->format >= 1 &&
	       header->format <= CUDALAT_FORMAT_VERSION && header->chunk == chunk->number &&
	       (!chunk->begun || header->index > chunk->packet.index) &&
	       header->content_bits == header->packet_bits && header->packet_bits % 8 == 0 &&
	       header->packet_bits / 8 >= HEADER_BYTES &&
	       header->packet_bits / 8 <= CUDALAT_PACKET_MAX_BYTES;
}

static bool is_intact(struct chunk *chunk, uint64_t at, struct cudalat_packet_header *header)
{
	const unsigned char *bytes;
	size_t count;

	if (!read_header(chunk, at, header))
		return false;
	count = header->packet_bits / 8;
	bytes = view(chunk, at, count);
	if (bytes && cudalat_packet_checksum(bytes, count) == header->checksum)
		return true;
	chunk->failed_checksum_bytes += count;
	return false;
}

/*
 * Where the next intact packet lies, or the file's size. The checksums that fail are bounded, so a
 * file full of false headers cannot take quadratic time.
 */
static uint64_t find_packet(struct chunk *chunk, struct cudalat_packet_header *header)
{
	const uint32_t magic = CUDALAT_PACKET_MAGIC;
	uint64_t budget = 4 * (chunk->size + CUDALAT_PACKET_MAX_BYTES);

	for (uint64_t at = chunk->at;
	     at + HEADER_BYTES <= chunk->size && chunk->failed_checksum_bytes < budget; at++) {
		const unsigned char *bytes = view(chunk, at, sizeof(magic));

		if (!bytes)
			break;
		if (!memcmp(bytes, &magic, sizeof(magic)) && is_intact(chunk, at, header))
			return at;
	}
	return chunk->size;
}

static void enter_packet(struct chunk *chunk, const struct cudalat_packet_header *header)
{
	chunk->packet = *header;
	chunk->decoder = decoder_for(header);
	chunk->begun = true;
	chunk->packet_end = chunk->at + header->packet_bits / 8;
	chunk->at += HEADER_BYTES;
	if (chunk->saves_memory && chunk->window_capacity > WINDOW_BYTES) {
		g_clear_pointer(&chunk->window, g_free);
		chunk->window_bytes = chunk->window_capacity = 0;
	}
}

/* Whether a packet begins at `at` and the file ends inside it. */
static bool is_cut(struct chunk *chunk, struct cudalat_packet_header *header)
{
	return read_header(chunk, chunk->at, header) &&
	       chunk->at + header->packet_bits / 8 > chunk->size;
}

static bool next_packet(struct chunk *chunk)
{
	struct cudalat_packet_header header;
	uint64_t found;

	if (chunk->at >= chunk->size || (chunk->may_grow && is_cut(chunk, &header)))
		return false;
	/* This reads past `size`, so a packet that was being written then is whole by now. */
	if (is_intact(chunk, chunk->at, &header)) {
		enter_packet(chunk, &header);
		return true;
	}
	found = find_packet(chunk, &header);
	if (found < chunk->size) {
		skip_damage(chunk, found, "is damaged");
		enter_packet(chunk, &header);
		return true;
	}
	if (chunk->may_grow)
		return false;
	if (is_cut(chunk, &header)) {
		/* The events before a cut are good, though their checksum cannot say so. */
		enter_packet(chunk, &header);
		chunk->packet_end = chunk->size;
		chunk->unchecked = true;
		return true;
	}
	skip_damage(chunk, found, found - chunk->at < HEADER_BYTES ? "is cut off" : "is damaged");
	return false;
}

/* Decodes from at most `most` bytes of the packet. Returns the event's size, or 0. */
static size_t decode_from(struct chunk *chunk, size_t most)
{
	size_t count = MIN(chunk->packet_end - chunk->at, most);
	const unsigned char *bytes = view(chunk, chunk->at, count);

	return bytes ? decode_event(&chunk->decoder, bytes, count, &chunk->event) : 0;
}

/* With no checksum, a timestamp outside the packet's span is the only sign of damage. */
static bool is_plausible(const struct chunk *chunk)
{
	uint64_t begin_ns = chunk->packet.begin_ns;

	return (uint32_t)((uint64_t)chunk->decoder.clock_ns - begin_ns) <=
	       (uint64_t)chunk->packet.end_ns - begin_ns;
}

static bool read_event(struct chunk *chunk)
{
	/* Fewer bytes first, so that the window grows only for an event that needs it. */
	size_t size = decode_from(chunk, WINDOW_BYTES / 8) ?: decode_from(chunk, EVENT_MAX_BYTES);

	if (!size || (chunk->unchecked && !is_plausible(chunk)))
		return false;
	chunk->at += size;
	return true;
}

static __attribute__((noinline)) const struct cudalat_event *find_event(struct chunk *chunk)
{
	for (;;) {
		if (chunk->at < chunk->packet_end && read_event(chunk)) {
			if (chunk->event.type != EVENT_UNKNOWN)
				return &chunk->event;
		} else if (chunk->unchecked) {
			skip_damage(chunk, chunk->packet_end, "is cut off");
			chunk->unchecked = false;
		} else if (chunk->at < chunk->packet_end) {
			skip_damage(chunk, chunk->packet_end,
				    "has an event that this version cannot read");
		} else if (!next_packet(chunk)) {
			return NULL;
		}
	}
}

const struct cudalat_event *chunk_next(struct chunk *chunk)
{
	uint64_t end = MIN(chunk->packet_end, chunk->window_at + chunk->window_bytes);
	size_t size = 0;

	/* The usual case: a whole event of an intact packet is in the window. */
	if (G_LIKELY(chunk->at < end && chunk->at >= chunk->window_at && !chunk->unchecked))
		size = decode_event(&chunk->decoder, chunk->window + (chunk->at - chunk->window_at),
				    end - chunk->at, &chunk->event);
	chunk->at += size;
	return G_LIKELY(size && chunk->event.type != EVENT_UNKNOWN) ? &chunk->event
								    : find_event(chunk);
}
