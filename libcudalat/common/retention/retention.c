#include "retention.h"

#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "../status.h"
#include "excerpts.h"

#define CHUNKS 48
/* Each chunk repeats its definitions, which in PyTorch take most of a megabyte. */
#define AMPLE_CHUNK_BYTES (4U << 20)
#define FEWEST_CHUNKS 9
#define UNLIMITED_CHUNK_BYTES (64U << 20)
#define FIRST_CHUNKS_SHARE 6
/* The excerpts are written anew each time, so they are kept small, and need room for two copies. */
#define EXCERPTS_SHARE 4
#define MAX_EXCERPTS_BYTES (32U << 20)
/* Thinning begins while this share is still free, so that writing goes on beside it. */
#define HEADROOM_SHARE 16
/* For the metadata and the reserve; and what rounding to blocks adds to a file. */
#define OVERHEAD_BYTES (128U << 10)
#define FILE_OVERHEAD_BYTES 4096

uint64_t retention_chunk_bytes(uint64_t max_bytes)
{
	if (max_bytes == SIZE_UNLIMITED)
		return UNLIMITED_CHUNK_BYTES;
	return MAX(max_bytes / CHUNKS, MIN(max_bytes / FEWEST_CHUNKS, AMPLE_CHUNK_BYTES));
}

static uint64_t excerpts_bytes(const struct retention *retention)
{
	return MIN(retention->max_bytes / EXCERPTS_SHARE, MAX_EXCERPTS_BYTES);
}

static bool is_full(const struct retention *retention, uint64_t more_bytes)
{
	return retention->bytes + more_bytes + excerpts_bytes(retention) + OVERHEAD_BYTES >
	       retention->max_bytes;
}

void retention_add(struct retention *retention, uint32_t number, size_t bytes)
{
	if (!retention->bytes)
		retention->first = retention->thinned = retention->recent = number;
	if (!retention->bytes || number != retention->newest)
		bytes += FILE_OVERHEAD_BYTES;
	retention->bytes += bytes;
	retention->newest = number;
}

static uint64_t file_bytes(int folder, struct file_name name)
{
	struct stat status;

	return find_status(folder, name.text, &status, AT_SYMLINK_NOFOLLOW)
		       ? status.st_size + FILE_OVERHEAD_BYTES
		       : 0;
}

/* The first chunk that may go. It moves back if the bound has shrunk. */
static uint32_t first_to_thin(const struct retention *retention, int folder, uint32_t open)
{
	uint32_t number = retention->first;
	uint32_t last = retention->thinned == retention->recent ? open - 1 : retention->thinned;

	for (uint64_t bytes = 0; number < last; number++) {
		bytes += file_bytes(folder, chunk_name(number));
		if (bytes > retention->max_bytes / FIRST_CHUNKS_SHARE)
			break;
	}
	return number;
}

static uint64_t delete_chunks(int folder, uint32_t first, uint32_t after)
{
	uint64_t bytes = 0;

	for (uint32_t number = first; number < after; number++) {
		bytes += file_bytes(folder, chunk_name(number));
		unlinkat(folder, chunk_name(number).text, 0);
	}
	return bytes;
}

/* False if nothing can go. */
static bool plan(struct retention *retention, int folder, uint32_t number)
{
	if (!retention->bytes || number <= retention->first)
		return false;

	uint32_t first = first_to_thin(retention, folder, number);
	struct chunk_range range = { first, retention->thinned, retention->recent, 0 };

	if (range.thinned == range.recent)
		range.thinned = range.recent = first;
	range.after = range.recent + (range.recent < number);
	retention->pass.folder = folder;
	retention->pass.range = range;
	retention->pass.excerpts_bytes = excerpts_bytes(retention) - FILE_OVERHEAD_BYTES;
	return range.first != range.thinned || range.recent != range.after;
}

static void thin(struct thinning_pass *pass)
{
	struct chunk_range *range = &pass->range;
	int folder = pass->folder;

	pass->freed_bytes = file_bytes(folder, excerpts_name(range->thinned));
	/* On a full disk, say, the newer chunks go all the same, and the old excerpts stay. */
	if (!excerpts_write(folder, *range, pass->excerpts_bytes, &pass->stalls))
		range->first = range->thinned;
	/* The oldest first: a reader turns to the excerpts when it misses that one. */
	pass->freed_bytes += delete_chunks(folder, range->first, range->thinned);
	pass->freed_bytes += delete_chunks(folder, range->recent, range->after);
	if (range->first != range->thinned)
		unlinkat(folder, excerpts_name(range->thinned).text, 0);
	pass->excerpts_bytes = file_bytes(folder, excerpts_name(range->first));
}

/* Returns whether the pass deleted any chunk. */
static bool account_for_pass(struct retention *retention)
{
	const struct chunk_range range = retention->pass.range;

	retention->bytes += retention->pass.excerpts_bytes;
	retention->bytes -= MIN(retention->pass.freed_bytes, retention->bytes - 1);
	retention->thinned = range.first;
	retention->recent = range.after;
	return range.first != range.thinned || range.recent != range.after;
}

static void *run_pass(void *pointer)
{
	struct thinning_pass *pass = pointer;

	thin(pass);
	close(pass->folder);
	pass->is_done = true;
	return NULL;
}

static void start_pass(struct retention *retention)
{
	struct thinning_pass *pass = &retention->pass;

	pass->is_done = false;
	pass->folder = fcntl(pass->folder, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (pass->folder < 0)
		return;
	retention->is_thinning =
		retention->start_thread(&retention->thread, "cudalat-thin", run_pass, pass);
	if (!retention->is_thinning)
		close(pass->folder);
}

void retention_finish(struct retention *retention)
{
	if (!retention->is_thinning)
		return;
	pthread_join(retention->thread, NULL);
	retention->is_thinning = false;
	account_for_pass(retention);
}

bool retention_needs_room(const struct retention *retention, size_t more_bytes)
{
	return is_full(retention, more_bytes + retention->max_bytes / HEADROOM_SHARE);
}

void retention_make_room(struct retention *retention, int folder, uint32_t number, size_t bytes)
{
	if (retention->pass.is_done || is_full(retention, bytes))
		retention_finish(retention);
	/* The headroom is used up, or there was no thread to be had. */
	while (is_full(retention, bytes) && plan(retention, folder, number)) {
		thin(&retention->pass);
		if (!account_for_pass(retention))
			return;
	}
	if (!retention->is_thinning && retention->start_thread &&
	    retention_needs_room(retention, bytes) && plan(retention, folder, number))
		start_pass(retention);
}
