#include "collectives.h"

#include <string.h>

/* Past these, a collective is matched by its end, and a kernel that ran longer is not named. */
#define MAX_COMMUNICATORS 4096
#define MAX_LONGEST_NAMES 4096

static void free_track(struct track *track)
{
	g_clear_pointer(&track->compute.longest, g_ref_string_release);
	g_hash_table_unref(track->communicators);
	g_array_unref(track->tail);
	g_free(track);
}

static void free_log(void *pointer)
{
	struct collective_log *log = pointer;

	for (size_t i = 0; i < log->track_count; i++)
		g_clear_pointer(&log->tracks[i], free_track);
	g_free(log->tracks);
	numbering_clear(&log->numbering);
	g_hash_table_unref(log->kernels);
	g_hash_table_unref(log->longest);
	g_free(log);
}

void collectives_init(struct collectives *all, const struct collectives *others)
{
	all->logs = g_ptr_array_new_with_free_func(free_log);
	all->spill = others ? spill_ref(others->spill) : spill_new(sizeof(struct collective_block));
}

void collectives_clear(struct collectives *all)
{
	g_ptr_array_unref(all->logs);
	spill_unref(all->spill);
}

struct collective_log *collectives_add_process(struct collectives *all, size_t process)
{
	struct collective_log *log = g_new0(struct collective_log, 1);

	log->process = process;
	log->spill = all->spill;
	log->kernels = g_hash_table_new(NULL, NULL);
	log->longest =
		g_hash_table_new_full(NULL, NULL, (GDestroyNotify)g_ref_string_release, NULL);
	numbering_init(&log->numbering);
	g_ptr_array_add(all->logs, log);
	return log;
}

void collectives_move(struct collectives *into, struct collectives *from, const size_t *indexes)
{
	while (from->logs->len) {
		struct collective_log *log = g_ptr_array_steal_index_fast(from->logs, 0);

		log->process = indexes[log->process];
		numbering_clear(&log->numbering);
		g_ptr_array_add(into->logs, log);
	}
}

static struct track *track_for(struct collective_log *log, const struct process *process,
			       const struct work *work)
{
	if (work->device >= log->track_count)
		log->tracks = g_renew(struct track *, log->tracks, work->device + 1);
	while (log->track_count <= work->device)
		log->tracks[log->track_count++] = NULL;
	if (!log->tracks[work->device]) {
		struct track *track = log->tracks[work->device] = g_new0(struct track, 1);

		/* A job that was joined in mid-run has no start-up. */
		track->busy_until_ns = track->first_work_ns =
			process->attached ? process->first_ns : work->start_ns;
		track->communicators = g_hash_table_new(NULL, NULL);
		track->tail = g_array_new(FALSE, FALSE, sizeof(struct collective));
	}
	return log->tracks[work->device];
}

void track_set_longest(struct track *track, const struct work *work)
{
	g_clear_pointer(&track->compute.longest, g_ref_string_release);
	track->compute.longest = g_ref_string_acquire((char *)name_brief(work->name));
	track->compute.longest_ns = work->end_ns - work->start_ns;
}

/* The log then holds its name. */
static struct compute take_compute(struct collective_log *log, struct track *track)
{
	struct compute compute = track->compute;

	track->compute = (struct compute){ 0 };
	if (compute.longest && g_hash_table_contains(log->longest, compute.longest))
		g_ref_string_release(compute.longest);
	else if (compute.longest && g_hash_table_size(log->longest) < MAX_LONGEST_NAMES)
		g_hash_table_add(log->longest, compute.longest);
	else
		g_clear_pointer(&compute.longest, g_ref_string_release);
	return compute;
}

/* Each host has names of its own. Interning takes a lock, so it is done once. */
static const char *intern(struct collective_log *log, struct name *name)
{
	const char *text = g_hash_table_lookup(log->kernels, name);

	if (!text) {
		text = g_intern_string(name->raw);
		g_hash_table_insert(log->kernels, name, (char *)text);
	}
	return text;
}

static void unnumber_last(struct collective_log *log)
{
	struct track *track = log->last_numbered.track;

	for (size_t i = 0; track && i < track->tail->len; i++) {
		struct collective *collective = &g_array_index(track->tail, struct collective, i);

		if (collective->numbered &&
		    collective->correlation == log->last_numbered.correlation) {
			collective->numbered = false;
			track->numbered_all_reduces -= collective->is_all_reduce;
		}
	}
}

static void number(struct collective_log *log, struct track *track, const struct call *call,
		   const struct work *work, struct collective *collective)
{
	struct note note;
	enum numbered numbered = numbering_take(&log->numbering, call, work->name, &note);

	if (numbered == NUMBERED_IN_DOUBT)
		unnumber_last(log);
	if (numbered != NUMBERED)
		return;

	void *key = (void *)note.communicator, *all_reduces = NULL;

	if (!g_hash_table_lookup_extended(track->communicators, key, NULL, &all_reduces) &&
	    g_hash_table_size(track->communicators) == MAX_COMMUNICATORS)
		return;
	g_hash_table_insert(
		track->communicators, key,
		GSIZE_TO_POINTER(GPOINTER_TO_SIZE(all_reduces) + collective->is_all_reduce));
	track->numbered_all_reduces += collective->is_all_reduce;
	collective->numbered = true;
	collective->communicator = note.communicator;
	collective->sequence = note.sequence;
	log->last_numbered.track = track;
	log->last_numbered.correlation = collective->correlation;
}

static void spill_block(struct collective_log *log, struct track *track)
{
	struct collective_block block = { .next = spill_reserve(log->spill) };

	if (!track->blocks)
		track->first_block = track->next_block = spill_reserve(log->spill);
	memcpy(block.items, track->tail->data, sizeof(block.items));
	g_array_remove_range(track->tail, 0, BLOCK_COLLECTIVES);
	if (!spill_write(log->spill, track->next_block, &block)) {
		log->left_out += BLOCK_COLLECTIVES;
		track->count -= BLOCK_COLLECTIVES;
		return;
	}
	track->next_block = block.next;
	track->blocks++;
}

/* Kernels of different streams end out of turn, so a block's worth stays behind to be sorted. */
static void append(struct collective_log *log, struct track *track,
		   const struct collective *collective)
{
	size_t at = track->tail->len;

	while (at &&
	       g_array_index(track->tail, struct collective, at - 1).end_ns > collective->end_ns)
		at--;
	g_array_insert_vals(track->tail, at, collective, 1);
	track->count++;
	track->all_reduces += collective->is_all_reduce;
	if (track->tail->len == 2 * BLOCK_COLLECTIVES)
		spill_block(log, track);
}

static void add_collective(struct collective_log *log, struct track *track,
			   const struct launch *launch, const struct work *work)
{
	struct collective collective = {
		.start_ns = work->start_ns,
		.end_ns = work->end_ns,
		.correlation = launch->call->correlation,
		.name = intern(log, work->name),
		.before = take_compute(log, track),
		.is_all_reduce = strstr(work->name->raw, "AllReduce"),
	};

	if (!(work->flags & CUDALAT_OPERATION_GRAPH_NODE))
		number(log, track, launch->call, work, &collective);
	append(log, track, &collective);
}

void collective_log_add_any(struct collective_log *log, const struct process *process,
			    const struct launch *launch, bool is_reported)
{
	if (numbering_has_notes(&log->numbering))
		numbering_advance(&log->numbering, launch->call);
	for (uint32_t i = 0; is_reported && i < launch->entry->work_count; i++) {
		const struct work *work = &entry_work(launch->entry)[i];

		if (!work_is_timed(work) || !work_is_on_gpu(work))
			continue;

		struct track *track = track_for(log, process, work);

		log->whole_graphs += work->kind == CUDALAT_OPERATION_GRAPH;
		if (track_add_work(track, launch->call, work))
			track_set_longest(track, work);
		if (work->name->collective)
			add_collective(log, track, launch, work);
	}
}

void track_reader_init(struct track_reader *reader, const struct track *track, struct spill *spill,
		       struct collective_block *block)
{
	*reader =
		(struct track_reader){ track, spill, 0, track->blocks * BLOCK_COLLECTIVES, block };
	block->next = track->first_block;
}

const struct collective *track_reader_next(struct track_reader *reader)
{
	const struct track *track = reader->track;

	/* What cannot be read back stays unmatched. */
	if (reader->taken < reader->spilled && reader->taken % BLOCK_COLLECTIVES == 0 &&
	    !spill_read(reader->spill, reader->block->next, reader->block))
		reader->taken = reader->spilled;
	if (reader->taken < reader->spilled)
		return &reader->block->items[reader->taken++ % BLOCK_COLLECTIVES];
	if (reader->taken == track->count)
		return NULL;
	return &g_array_index(track->tail, struct collective, reader->taken++ - reader->spilled);
}
