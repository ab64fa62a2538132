#include "spill.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "read/formats.h"

struct spill {
	size_t block_bytes, in_memory;
	char *memory;
	_Atomic uint64_t reserved;
	gsize has_tried_file;
	int fd; /* or -1 */
};

struct spill *spill_new(size_t block_bytes)
{
	struct spill *spill = g_atomic_rc_box_new0(struct spill);

	spill->block_bytes = block_bytes;
	spill->in_memory = SPILL_MEMORY_BYTES / block_bytes;
	spill->memory = g_malloc(SPILL_MEMORY_BYTES);
	spill->fd = -1;
	return spill;
}

struct spill *spill_ref(struct spill *spill)
{
	return g_atomic_rc_box_acquire(spill);
}

static void clear_spill(void *pointer)
{
	struct spill *spill = pointer;

	if (spill->fd >= 0)
		close(spill->fd);
	g_free(spill->memory);
}

void spill_unref(struct spill *spill)
{
	g_atomic_rc_box_release_full(spill, clear_spill);
}

uint64_t spill_reserve(struct spill *spill)
{
	return spill->reserved++;
}

static off_t place_in_file(const struct spill *spill, uint64_t number)
{
	return (off_t)((number - spill->in_memory) * spill->block_bytes);
}

bool spill_write(struct spill *spill, uint64_t number, const void *block)
{
	if (number < spill->in_memory) {
		memcpy(spill->memory + number * spill->block_bytes, block, spill->block_bytes);
		return true;
	}
	if (g_once_init_enter(&spill->has_tried_file)) {
		g_autofree char *name = temporary_name();

		spill->fd = g_mkstemp_full(name, O_RDWR | O_CLOEXEC, 0600);
		if (spill->fd >= 0)
			unlink(name);
		g_once_init_leave(&spill->has_tried_file, 1);
	}
	return pwrite(spill->fd, block, spill->block_bytes, place_in_file(spill, number)) ==
	       (ssize_t)spill->block_bytes;
}

bool spill_read(struct spill *spill, uint64_t number, void *block)
{
	if (number < spill->in_memory) {
		memcpy(block, spill->memory + number * spill->block_bytes, spill->block_bytes);
		return true;
	}
	return pread(spill->fd, block, spill->block_bytes, place_in_file(spill, number)) ==
	       (ssize_t)spill->block_bytes;
}
