#include "places.h"

#define MAX_DEPTH 256
/* Far fewer than a catalog holds, so that no stack is named after it has been evicted. */
#define MAX_KNOWN_FRAMES 8192
/*
 * A stretch is sampled, which bounds its events. Each sample stands for this share of what is left,
 * since the GPU may have been idle only at the end.
 */
#define SAMPLE_SHARE 32
#define SHORTEST_SAMPLE_NS (10 * US)

/* From the return of one launch to that of the thread's next. */
struct stretch {
	int64_t start_ns, end_ns;
	int32_t tid;
};

/* The slices that one thread is in, at a time that only moves on. */
struct cursor {
	unsigned next;
	GArray *open; /* the indices of slices, outermost first */
};

struct cursors {
	struct cursor of_stretches, of_calls;
	int64_t launched_ns;
};

struct places {
	struct import *import;
	GArray *queue, *stretches;
	unsigned next_stretch;
	GHashTable *threads; /* struct cursors, of those that have slices */
	GHashTable *stacks;  /* their ids, by the indices of their frames */
	size_t known_frames;
	uint32_t last_stack;
};

static const struct import_slice *slice_at(const struct places *places, unsigned index)
{
	return &g_array_index(places->import->slices, struct import_slice, index);
}

static const struct import_frame *frame_of(const struct import *import, uint32_t id)
{
	return &g_array_index(import->frames, struct import_frame, id - 1);
}

/* Of two with the same times, the kind that usually calls the other comes first. */
static int slices_by_start(const void *left, const void *right, void *import)
{
	const struct import_slice *a = left, *b = right;

	if (a->tid != b->tid)
		return COMPARE(a->tid, b->tid);
	if (a->start_ns != b->start_ns)
		return COMPARE(a->start_ns, b->start_ns);
	if (a->end_ns != b->end_ns)
		return COMPARE(b->end_ns, a->end_ns);
	return COMPARE(frame_of(import, a->frame)->kind, frame_of(import, b->frame)->kind);
}

static int stretches_by_start(const void *left, const void *right)
{
	return COMPARE(((const struct stretch *)left)->start_ns,
		       ((const struct stretch *)right)->start_ns);
}

static struct cursors *cursors_of(const struct places *places, int32_t tid)
{
	return g_hash_table_lookup(places->threads, GINT_TO_POINTER(tid));
}

static void free_cursors(void *pointer)
{
	struct cursors *cursors = pointer;

	g_array_unref(cursors->of_stretches.open);
	g_array_unref(cursors->of_calls.open);
	g_free(cursors);
}

static void find_threads(struct places *places)
{
	for (unsigned i = 0; i < places->import->slices->len; i++) {
		int32_t tid = slice_at(places, i)->tid;

		if (i && slice_at(places, i - 1)->tid == tid)
			continue;

		const struct cursors cursors = {
			{ i, g_array_new(FALSE, FALSE, sizeof(unsigned)) },
			{ i, g_array_new(FALSE, FALSE, sizeof(unsigned)) },
			places->import->first_ns,
		};

		g_hash_table_insert(places->threads, GINT_TO_POINTER(tid),
				    g_memdup2(&cursors, sizeof(cursors)));
	}
}

static void add_stretch(struct places *places, int32_t tid, int64_t end_ns)
{
	struct cursors *cursors = cursors_of(places, tid);

	if (!cursors)
		return;
	if (end_ns - cursors->launched_ns >= IMPORT_SLOW_NS)
		g_array_append_vals(places->stretches,
				    &(struct stretch){ cursors->launched_ns, end_ns, tid }, 1);
	cursors->launched_ns = end_ns;
}

static void find_stretches(struct places *places)
{
	const struct import *import = places->import;

	for (unsigned i = 0; i < import->calls->len; i++) {
		const struct import_call *call =
			&g_array_index(import->calls, struct import_call, i);

		if (starts_work(api_of(import, call)->call_class))
			add_stretch(places, call->tid, call->exit_ns);
	}
	g_array_sort(places->stretches, stretches_by_start);
}

/* The driver makes OS calls of its own, which are not the program's. */
static void add_cuda_calls(struct import *import)
{
	bool has_os_calls = false;

	for (uint32_t id = 1; id <= import->frames->len; id++)
		has_os_calls |= frame_of(import, id)->kind == SLICE_OS_CALL;
	for (unsigned i = 0; has_os_calls && i < import->calls->len; i++) {
		const struct import_call *call =
			&g_array_index(import->calls, struct import_call, i);

		import_slice(import, call->enter_ns, call->exit_ns, call->tid, SLICE_CUDA_CALL,
			     "CUDA");
	}
}

struct places *places_new(struct import *import, GArray *queue)
{
	struct places *places = g_new(struct places, 1);

	*places = (struct places){
		.import = import,
		.queue = queue,
		.stretches = g_array_new(FALSE, FALSE, sizeof(struct stretch)),
		.threads = g_hash_table_new_full(NULL, NULL, NULL, free_cursors),
		.stacks = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
						(GDestroyNotify)g_bytes_unref, NULL),
	};
	add_cuda_calls(import);
	g_array_sort_with_data(import->slices, slices_by_start, import);
	find_threads(places);
	find_stretches(places);
	return places;
}

void places_rewind(struct places *places)
{
	places->next_stretch = places->last_stack = places->known_frames = 0;
	g_hash_table_remove_all(places->stacks);
	find_threads(places);
}

void places_free(struct places *places)
{
	g_array_unref(places->stretches);
	g_hash_table_destroy(places->threads);
	g_hash_table_destroy(places->stacks);
	g_free(places);
}

/* Slices need not nest: ranges may overlap, and times are rounded. True if any began or ended. */
static bool advance(const struct places *places, struct cursor *cursor, int32_t tid, int64_t ns)
{
	unsigned *open = (unsigned *)cursor->open->data, kept = 0;
	bool some_ended;

	for (unsigned i = 0; i < cursor->open->len; i++)
		if (slice_at(places, open[i])->end_ns > ns)
			open[kept++] = open[i];
	some_ended = kept < cursor->open->len;
	g_array_set_size(cursor->open, kept);
	for (; cursor->next < places->import->slices->len; cursor->next++) {
		const struct import_slice *slice = slice_at(places, cursor->next);

		if (slice->tid != tid || slice->start_ns > ns)
			break;
		if (slice->end_ns > ns && cursor->open->len < MAX_DEPTH)
			g_array_append_val(cursor->open, cursor->next);
	}
	return some_ended || kept < cursor->open->len;
}

/* Defines the stack if it is new. `frames` are outermost first. */
static uint32_t stack_id(struct places *places, const uint32_t *frames, size_t count)
{
	g_autoptr(GBytes) key = g_bytes_new(frames, count * sizeof(*frames));
	void *known = g_hash_table_lookup(places->stacks, key);

	if (known)
		return GPOINTER_TO_UINT(known);
	places->known_frames += count;
	if (places->known_frames > MAX_KNOWN_FRAMES) {
		g_hash_table_remove_all(places->stacks);
		places->known_frames = count;
	}
	g_hash_table_insert(places->stacks, g_steal_pointer(&key),
			    GUINT_TO_POINTER(++places->last_stack));
	for (size_t depth = 0; depth < count; depth++) {
		const struct import_frame *frame =
			frame_of(places->import, frames[count - 1 - depth]);

		QUEUE(places, PYTHON_FRAME, python_frame,
		      { places->last_stack, depth, frame->line, frame->kind, frame->function,
			frame->file });
	}
	return places->last_stack;
}

/* Fills in the stack and the OS call. */
static void describe(struct places *places, const struct cursor *cursor,
		     struct cudalat_thread_place *place)
{
	uint32_t frames[MAX_DEPTH];
	size_t count = 0;
	bool in_cuda = false;

	for (unsigned i = 0; i < cursor->open->len; i++) {
		uint32_t id = slice_at(places, g_array_index(cursor->open, unsigned, i))->frame;
		const struct import_frame *frame = frame_of(places->import, id);

		in_cuda |= frame->kind == SLICE_CUDA_CALL;
		if (frame->kind < SLICE_CUDA_CALL)
			frames[count++] = id;
		/* The outermost is the one that the program made, as getc() calls read(). */
		if (!in_cuda && !*place->os_call) {
			place->os_call = frame->os_call;
			place->os_wait = frame->os_wait;
		}
	}
	place->stack = !count ? 0 : stack_id(places, frames, count);
}

static void queue_place(struct places *places, const struct cudalat_thread_place *place)
{
	if (place->stack || *place->os_call)
		QUEUE(places, THREAD_PLACE, thread_place, *place);
}

static void sample(struct places *places, const struct stretch *stretch)
{
	struct cursor *cursor = &cursors_of(places, stretch->tid)->of_stretches;
	struct cudalat_thread_place place = { .os_call = "" };

	for (int64_t ns = stretch->start_ns, step; ns < stretch->end_ns; ns += step) {
		int64_t left = stretch->end_ns - ns;

		step = MAX(left / SAMPLE_SHARE, MIN(left, SHORTEST_SAMPLE_NS));
		if (advance(places, cursor, stretch->tid, ns + step / 2) ||
		    ns == stretch->start_ns) {
			queue_place(places, &place);
			place = (struct cudalat_thread_place){ ns, .tid = stretch->tid,
							       .os_call = "" };
			describe(places, cursor, &place);
		}
		place.end_ns = ns + step;
	}
	queue_place(places, &place);
}

bool places_queue_next(struct places *places, int64_t ns)
{
	unsigned before = places->queue->len;

	while (places->queue->len == before && places->next_stretch < places->stretches->len) {
		const struct stretch *stretch =
			&g_array_index(places->stretches, struct stretch, places->next_stretch);

		if (stretch->start_ns > ns)
			break;
		sample(places, stretch);
		places->next_stretch++;
	}
	return places->queue->len > before;
}

uint32_t places_stack_of(struct places *places, const struct import_call *call)
{
	struct cursors *cursors = cursors_of(places, call->tid);
	struct cudalat_thread_place place = { .os_call = "" };

	if (!cursors)
		return 0;
	advance(places, &cursors->of_calls, call->tid,
		call->enter_ns + (call->exit_ns - call->enter_ns) / 2);
	describe(places, &cursors->of_calls, &place);
	return place.stack;
}
