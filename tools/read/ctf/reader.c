/* cudalat's own traces: the chunks of one process in order, with a `loss` for each gap. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "chunk.h"
#include "libcudalat/common/folder_note.h"
#include "libcudalat/common/notes.h"
#include "liveness.h"
#include "read/formats.h"

/* Above this many open processes, memory counts for more than a second read of each packet. */
#define FEW_READERS 16

struct reader {
	struct source source;
	char *folder, *host;
	char *later_folder; /* with the chunks from `later_from` on, or NULL */
	uint64_t later_from;
	GArray *numbers; /* of the chunks that have been listed, ascending */
	unsigned opened;
	uint64_t due; /* the number of the next chunk, if none is missing */
	struct chunk chunk;
	bool has_read_excerpts;
	bool recycles; /* the flight recorder has been deleting chunks */

	/* For following. */
	bool may_grow;
	bool saw_last; /* the `progress` that ends a recording */
	struct liveness liveness;

	bool introduced; /* the `process` event has been given */
	int64_t complete_ns, latest_ns;
	uint64_t overwritten;
	struct damage damage, reported;
	/* The process, a note, two losses and the event that follows them. */
	struct cudalat_event queue[5];
	char removed[48];
	unsigned queued, taken;
};

static _Atomic unsigned open_readers;

static uint32_t number_at(const struct reader *reader, unsigned index)
{
	return g_array_index(reader->numbers, uint32_t, index);
}

static const char *folder_of(const struct reader *reader, uint64_t number)
{
	return reader->later_folder && number >= reader->later_from ? reader->later_folder
								    : reader->folder;
}

/* Whether the chunk has an event of one of these types, up to its first call. */
static bool begins_with(const struct reader *reader, uint32_t number, cudalat_event_set types,
			bool may_grow)
{
	const struct cudalat_event *event;
	struct damage ignored = { 0 };
	struct chunk chunk;
	bool found = false;

	if (!chunk_open(&chunk, folder_of(reader, number), number, &ignored))
		return false;
	chunk.may_grow = may_grow;
	do {
		event = chunk_next(&chunk);
		found = event && (types & CUDALAT_EVENT_BIT(event->type));
	} while (!found && event && event->type != CUDALAT_EVENT_CALL);
	chunk_close(&chunk);
	return found;
}

/*
 * Whether retention explains a missing chunk. A chunk that follows a deleted one has tallies. The
 * last may be too short to show them, so look at two.
 */
static bool was_recycled(struct reader *reader)
{
	unsigned count = reader->numbers->len;

	for (unsigned i = count; !reader->recycles && i > 0 && i + 2 > count; i--)
		reader->recycles = begins_with(reader, number_at(reader, i - 1),
					       CUDALAT_EVENT_BIT(CUDALAT_EVENT_TALLY), false);
	return reader->recycles;
}

/* Since format 2 retention keeps the start, or leaves excerpts in its place. */
static const char *overwritten_reason(const struct reader *reader)
{
	if (reader->introduced || reader->chunk.packet.format < 2)
		return CUDALAT_OVERWRITTEN_REASON;
	return "the first chunks are not in this folder: they were deleted, or came before the job "
	       "changed its user";
}

static int compare_numbers(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* Appends the numbers of the folder's chunks from `first` to `last`. Sets errno on failure. */
static bool list_chunks(struct reader *reader, uint64_t first, uint64_t last)
{
	g_autoptr(GDir) listing = g_dir_open(folder_of(reader, first), 0, NULL);
	uint32_t number;

	if (!listing)
		return false;
	for (const char *name; (name = g_dir_read_name(listing));)
		if (is_chunk_name(name, &number) && number >= first && number <= last)
			g_array_append_val(reader->numbers, number);
	g_array_sort(reader->numbers, compare_numbers);
	return true;
}

static void list_new_chunks(struct reader *reader)
{
	/* Over weeks there are too many to keep. was_recycled() looks at the last two. */
	if (reader->opened > 2) {
		g_array_remove_range(reader->numbers, 0, reader->opened - 2);
		reader->opened = 2;
	}

	unsigned known = reader->numbers->len;
	uint64_t first = known ? number_at(reader, known - 1) + 1ull : 0, last;

	if (!list_chunks(reader, first, UINT32_MAX) || reader->numbers->len == known)
		return;
	/* A listing can miss a file that is made meanwhile, yet show a later one. So list twice. */
	last = number_at(reader, reader->numbers->len - 1);
	g_array_set_size(reader->numbers, known);
	list_chunks(reader, first, last);
}

/* They stand in for the chunks from the one that is due, and their first `loss` says for how many.
 */
static bool open_excerpts(struct reader *reader)
{
	if (reader->has_read_excerpts ||
	    !chunk_open_excerpts(&reader->chunk, folder_of(reader, reader->due), reader->due,
				 &reader->damage))
		return false;
	reader->chunk.saves_memory = open_readers > FEW_READERS;
	reader->has_read_excerpts = reader->recycles = true;
	return true;
}

/* The excerpts of a job that runs may be newer than the list of chunks. */
static void skip_to_due(struct reader *reader)
{
	if (reader->numbers->len && number_at(reader, reader->numbers->len - 1) < reader->due)
		list_new_chunks(reader);
	while (reader->opened < reader->numbers->len &&
	       number_at(reader, reader->opened) < reader->due)
		reader->opened++;
}

static bool open_next_chunk(struct reader *reader)
{
	while (reader->opened < reader->numbers->len) {
		uint32_t due = reader->due, number = number_at(reader, reader->opened);
		bool may_grow = reader->may_grow && reader->opened + 1 == reader->numbers->len;

		if (number > due && open_excerpts(reader))
			return true;
		/* Await a whole packet: if the first write fails, the file is made anew. */
		if (may_grow && !begins_with(reader, number, UINT64_MAX, true))
			return false;
		reader->opened++;
		reader->due = number;
		if (number > due && was_recycled(reader))
			reader->overwritten += number - due;
		else if (number > due)
			damage_add(&reader->damage, 0, CUDALAT_CHUNK_NAME " is missing", due);

		if (chunk_open(&reader->chunk, folder_of(reader, number), number,
			       &reader->damage)) {
			reader->chunk.saves_memory = open_readers > FEW_READERS;
			reader->chunk.may_grow = may_grow;
			reader->due++;
			if (!reader->chunk.size && reader->opened < reader->numbers->len)
				damage_add(&reader->damage, 0, CUDALAT_CHUNK_NAME " is empty",
					   number);
			return true;
		}
		if (errno != ENOENT) {
			damage_add(&reader->damage, 0, CUDALAT_CHUNK_NAME ": %s", number,
				   g_strerror(errno));
		} else if (open_excerpts(reader)) {
			return true;
		} else {
			reader->recycles = true;
			reader->overwritten++;
		}
		reader->due++;
	}
	return false;
}

/* At the end of what a chunk holds so far. Returns whether there may be more to read now. */
static bool find_more(struct reader *reader)
{
	struct chunk *chunk = &reader->chunk;

	if (reader->may_grow && reader->opened + 1 >= reader->numbers->len) {
		/* In this order, so that the listing has all that was written before the end. */
		reader->may_grow = !reader->saw_last &&
				   !liveness_is_gone(&reader->liveness, reader->folder, chunk->fd);
		list_new_chunks(reader);
	}
	if (chunk->may_grow) {
		/* The library never goes back to a chunk once it has begun the next. */
		chunk->may_grow = reader->may_grow && reader->opened == reader->numbers->len;
		return chunk_reload(chunk) || !chunk->may_grow;
	}
	if (chunk->begun)
		reader->latest_ns = chunk->packet.end_ns;
	if (chunk->is_excerpts)
		skip_to_due(reader);
	chunk_close(chunk);
	return open_next_chunk(reader);
}

/* For a process whose own description was lost: its folder is named HOST-PID-TOKEN. */
static struct cudalat_event describe_from_folder(struct reader *reader)
{
	char *dash;
	int32_t pid = 0;

	reader->host = g_path_get_basename(reader->folder);
	for (int part = 0; part < 2 && (dash = strrchr(reader->host, '-')); part++) {
		*dash = '\0';
		pid = (int32_t)strtol(dash + 1, NULL, 10);
	}
	return unknown_process(reader->host, pid, reader->latest_ns);
}

static void queue_loss(struct reader *reader, uint8_t kind, uint64_t count, const char *reason)
{
	int64_t start_ns = reader->complete_ns ? reader->complete_ns : reader->latest_ns;

	reader->queue[reader->queued++] = (struct cudalat_event){
		.type = CUDALAT_EVENT_LOSS,
		.loss = { MIN(start_ns, reader->latest_ns), reader->latest_ns, count, kind,
			  reason },
	};
}

/* Recordings that are gone cannot speak for themselves, so those beside them do. */
static void queue_removed(struct reader *reader)
{
	g_autofree char *path = g_build_filename(reader->folder, "..", FOLDER_NOTE_NAME, NULL);
	int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct folder_note note;

	if (file < 0)
		return;
	note = folder_note_read(file);
	close(file);
	snprintf(reader->removed, sizeof(reader->removed), "%" PRIu64 " %" PRIu64, note.removed,
		 note.removed_bytes);
	if (note.removed)
		reader->queue[reader->queued++] =
			(struct cudalat_event){ .type = CUDALAT_EVENT_SETTING,
						.setting = { NOTE_REMOVED, reader->removed } };
}

/* Puts the process and the losses in their places around `event`, which is NULL at the end. */
static void queue_around(struct reader *reader, const struct cudalat_event *event)
{
	reader->queued = reader->taken = 0;
	if (event)
		reader->latest_ns = reader->chunk.packet.begin_ns;
	if (!reader->introduced && event && event->type == CUDALAT_EVENT_PROCESS) {
		reader->complete_ns = event->process.began_ns;
		reader->queue[reader->queued++] = *event;
		event = NULL;
	} else if (!reader->introduced) {
		reader->queue[reader->queued++] = describe_from_folder(reader);
		damage_add(&reader->damage, 0, "the start of the recording is missing");
	}
	if (!reader->introduced)
		queue_removed(reader);
	if (reader->overwritten)
		queue_loss(reader, CUDALAT_LOSS_OVERWRITTEN, reader->overwritten,
			   overwritten_reason(reader));
	reader->introduced = true;
	reader->reported = reader->damage;
	if (reader->reported.reason[0])
		queue_loss(reader, CUDALAT_LOSS_DAMAGE, reader->reported.bytes,
			   reader->reported.reason);
	reader->overwritten = 0;
	reader->damage = (struct damage){ 0 };
	if (event)
		reader->queue[reader->queued++] = *event;
}

static void note_progress(struct reader *reader, const struct cudalat_progress *progress)
{
	double within =
		(double)reader->chunk.at / (double)MAX(reader->chunk.size, reader->chunk.at);

	reader->complete_ns = MAX(reader->complete_ns, progress->complete_ns);
	reader->source.done = (MAX(reader->opened, 1) - 1 + within) / reader->numbers->len;
}

static void watch_for_end(struct reader *reader, const struct cudalat_event *event)
{
	if (event->type == CUDALAT_EVENT_PROCESS && !reader->liveness.is_described)
		reader->liveness = liveness_of(&event->process);
	else if (event->type == CUDALAT_EVENT_PROGRESS)
		reader->saw_last = event->progress.last;
}

/* Handles the ends of chunks, losses and watermarks. `event` is the chunk's next, or NULL. */
static __attribute__((noinline)) const struct cudalat_event *
next_with_checks(struct reader *reader, const struct cudalat_event *event)
{
	struct source *source = &reader->source;

	for (; !event; event = chunk_next(&reader->chunk)) {
		if (find_more(reader))
			continue;
		if (reader->may_grow)
			return NULL;
		source->done = 1;
		source->has_ended = true;
		break;
	}
	if (event && event->type == CUDALAT_EVENT_LOSS && reader->chunk.is_excerpts &&
	    event->loss.kind == CUDALAT_LOSS_OVERWRITTEN)
		reader->due = MIN(reader->due + MIN(event->loss.count, UINT32_MAX), UINT32_MAX);
	if (reader->may_grow && event)
		watch_for_end(reader, event);
	if (!reader->introduced || reader->overwritten || reader->damage.reason[0]) {
		queue_around(reader, event);
		return &reader->queue[reader->taken++];
	}
	if (event && event->type == CUDALAT_EVENT_PROGRESS)
		note_progress(reader, &event->progress);
	return event;
}

static const struct cudalat_event *next(struct source *source)
{
	struct reader *reader = (struct reader *)source;
	const struct cudalat_event *event;

	if (G_UNLIKELY(reader->taken < reader->queued))
		return &reader->queue[reader->taken++];
	event = chunk_next(&reader->chunk);
	/* Nearly all events are these two, and need nothing more. */
	if (G_LIKELY(
		    event &&
		    (event->type == CUDALAT_EVENT_CALL || event->type == CUDALAT_EVENT_OPERATION) &&
		    reader->introduced && !reader->overwritten && !reader->damage.reason[0]))
		return event;
	return next_with_checks(reader, event);
}

static void rewind_reader(struct source *source)
{
	struct reader *reader = (struct reader *)source;

	chunk_close(&reader->chunk);
	g_free(reader->host);
	*reader = (struct reader){ .source = *source,
				   .folder = reader->folder,
				   .later_folder = reader->later_folder,
				   .later_from = reader->later_from,
				   .numbers = reader->numbers,
				   .chunk.fd = -1 };
	source->done = 0;
	source->has_ended = false;
}

static void close_reader(struct source *source)
{
	struct reader *reader = (struct reader *)source;

	chunk_close(&reader->chunk);
	g_array_unref(reader->numbers);
	g_free(reader->folder);
	g_free(reader->later_folder);
	g_free(reader->host);
	g_free(reader);
	open_readers--;
}

bool is_chunk_name(const char *name, uint32_t *number)
{
	char proper[32];

	if (!g_str_has_prefix(name, CUDALAT_CHUNK_PREFIX))
		return false;
	*number = (uint32_t)strtoul(name + strlen(CUDALAT_CHUNK_PREFIX), NULL, 10);
	snprintf(proper, sizeof(proper), CUDALAT_CHUNK_NAME, *number);
	return !strcmp(name, proper);
}

bool ctf_open(GPtrArray *sources, const char *folder, bool follow, struct error *error)
{
	struct reader *reader = g_new0(struct reader, 1);

	open_readers++;
	reader->folder = g_strdup(folder);
	reader->source = (struct source){ next, close_reader, .path = reader->folder,
					  .rewind = follow ? NULL : rewind_reader };
	reader->chunk.fd = -1;
	reader->may_grow = follow;
	reader->numbers = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	if (!follow && !list_chunks(reader, 0, UINT32_MAX)) {
		fail(error, "%s: %s", folder, g_strerror(errno));
		close_reader(&reader->source);
		return false;
	}
	g_ptr_array_add(sources, reader);
	return true;
}

static bool has_start(const struct reader *reader)
{
	g_autofree char *excerpts = g_strdup_printf("%s/" CUDALAT_EXCERPTS_NAME, reader->folder, 0);

	return !number_at(reader, 0) || g_file_test(excerpts, G_FILE_TEST_EXISTS);
}

/* The reader of this source, if it is a finished recording of cudalat's own. */
static struct reader *finished_reader(struct source *source)
{
	struct reader *reader = (struct reader *)source;

	return source->next == next && !reader->may_grow && reader->numbers->len ? reader : NULL;
}

static bool take_over(struct reader *first, struct reader *later)
{
	uint32_t last = number_at(first, first->numbers->len - 1);

	if (first->later_folder || number_at(later, 0) <= last)
		return false;
	first->later_folder = g_steal_pointer(&later->folder);
	first->later_from = last + 1ull;
	g_array_append_vals(first->numbers, later->numbers->data, later->numbers->len);
	close_reader(&later->source);
	return true;
}

void ctf_join_moved(GPtrArray *sources)
{
	g_autoptr(GHashTable) starts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (unsigned i = 0; i < sources->len; i++) {
		struct reader *reader = finished_reader(sources->pdata[i]);

		if (reader && has_start(reader))
			g_hash_table_insert(starts, g_path_get_basename(reader->folder), reader);
	}
	for (unsigned i = sources->len; i--;) {
		struct reader *later = finished_reader(sources->pdata[i]);
		g_autofree char *name = later ? g_path_get_basename(later->folder) : NULL;
		struct reader *first = name ? g_hash_table_lookup(starts, name) : NULL;

		if (first && !has_start(later) && take_over(first, later))
			g_ptr_array_remove_index(sources, i);
	}
}
