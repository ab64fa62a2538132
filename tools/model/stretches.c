#include "stretches.h"

#include <string.h>

#include "bystanders.h"
#include "frameworks.h"
#include "place.h"

/* A thread's last sample before an interval may reach into it. It is among so many. */
#define MAX_LOOK_BACK 256
#define CALLER_SAMPLES 16
/* Nothing says when a stall ended, so its last sample stands for up to so many times its age. */
#define MAX_REACH 3

static void add(GArray **stretches, struct stretch stretch, const struct pieces *pieces)
{
	stretch.ns = pieces_overlap(pieces, stretch.during.start, stretch.during.end);
	if (!stretch.ns)
		return;
	*stretches = *stretches ?: g_array_new(FALSE, FALSE, sizeof(stretch));
	g_array_append_val(*stretches, stretch);
}

static void set_stack(struct stretch *stretch, const struct stack *stack)
{
	stretch->native = stack && stack->native_count ? stack : NULL;
	stretch->python = stack && stack->python_count ? stack : NULL;
}

static GArray *from_places(struct model *model, int32_t tid, const struct pieces *pieces)
{
	static const enum time_use uses[CUDALAT_OS_COUNT] = {
		[CUDALAT_OS_OTHER] = USE_OTHER_WAIT, [CUDALAT_OS_SLEEP] = USE_SLEEP,
		[CUDALAT_OS_INPUT] = USE_INPUT,	     [CUDALAT_OS_IO] = USE_IO,
		[CUDALAT_OS_LOCK] = USE_LOCK,
	};
	struct interval span = pieces_span(pieces);
	struct log_cursor cursor = log_search(&model->evidence.thread_places, span.start, span.end);
	GArray *stretches = NULL;

	for (const struct cudalat_thread_place *event; (event = log_next(&cursor));) {
		struct stretch stretch = { .during = { event->start_ns, event->end_ns } };

		if (event->tid != tid)
			continue;
		if (event->start_ns >= span.end)
			break;
		if (*event->os_call) {
			stretch.os_call = event->os_call;
			stretch.use = uses[event->os_wait];
		}
		set_stack(&stretch, catalog_stack(&model->catalog, event->stack));
		add(&stretches, stretch, pieces);
	}
	return stretches;
}

static bool starts_with_any(const char *name, const char *const prefixes[])
{
	while (*prefixes && !g_str_has_prefix(name, *prefixes))
		prefixes++;
	return *prefixes;
}

static bool is_output(const char *call)
{
	static const char *const calls[] = { "write", "send", "connect", NULL };

	return starts_with_any(call, calls);
}

static bool is_io(const char *call)
{
	static const char *const calls[] = { "read",	  "pread",   "pwrite", "recv",
					     "fread",	  "fwrite",  "fflush", "fsync",
					     "fdatas",	  "sync",    "open",   "fopen",
					     "close",	  "fclose",  "stat",   "fstat",
					     "lstat",	  "unlink",  "rename", "ftruncate",
					     "copy_file", "fprintf", "printf", NULL };

	return is_output(call) || starts_with_any(call, calls);
}

/* For a thread that is just back from it. A sleeper that wakes did no work in the kernel. */
static enum time_use use_of_call(const char *call)
{
	if (call && g_str_has_suffix(call, "sleep"))
		return USE_SLEEP;
	return call && is_io(call) ? USE_IO : USE_KERNEL;
}

/* The function of the C library through which a running thread went into the kernel, or NULL. */
static const char *entry_into_libc(struct model *model, const struct stack *stack)
{
	static const char *const aliases[] = { "GI_", "libc_", "IO_", NULL };
	size_t count = 0;

	while (count < stack->native_count && stack->native[count].module == stack->native->module)
		count++;
	if (!known_frame(stack->native, ACTIVITY_SYSTEM))
		return NULL;

	const char *name =
		frame_symbol(model->job->symbols, &model->process, &stack->native[count - 1])
			.function;

	while (name && (*name == '_' || starts_with_any(name, aliases)))
		name = strchr(name, '_') + 1;
	return name ? names_text(&model->job->names, name) : NULL;
}

static enum time_use use_of_wait(const struct thread_sample *sample)
{
	switch (sample->wait) {
	case CUDALAT_WAIT_TIME:
		return USE_SLEEP;
	case CUDALAT_WAIT_GIL:
		return USE_GIL;
	case CUDALAT_WAIT_MUTEX:
	case CUDALAT_WAIT_FUTEX:
	case CUDALAT_WAIT_THREAD:
	case CUDALAT_WAIT_FILE_LOCK:
		return USE_LOCK;
	case CUDALAT_WAIT_CHILD:
		return USE_CHILD;
	case CUDALAT_WAIT_SOCKET:
	case CUDALAT_WAIT_TERMINAL:
		return is_output(sample->system_call) ? USE_IO : USE_INPUT;
	case CUDALAT_WAIT_FILE:
	case CUDALAT_WAIT_PIPE:
	case CUDALAT_WAIT_DESCRIPTOR:
		return USE_IO;
	default:
		return sample->state == CUDALAT_THREAD_UNINTERRUPTIBLE ? USE_KERNEL
								       : USE_OTHER_WAIT;
	}
}

struct stretch stretch_of(struct model *model, const struct thread_sample *sample)
{
	struct stretch stretch = { .sample = sample,
				   .os_call = *sample->system_call ? sample->system_call : NULL };

	set_stack(&stretch, catalog_stack(&model->catalog, sample->stack));
	if (sample->state == CUDALAT_THREAD_STOPPED) {
		stretch.use = USE_STOPPED;
	} else if (sample->state == CUDALAT_THREAD_RUNNING &&
		   sample->flags & CUDALAT_SAMPLE_IN_KERNEL) {
		if (!stretch.os_call && stretch.native)
			stretch.os_call = entry_into_libc(model, stretch.native);
		stretch.use = use_of_call(stretch.os_call);
	} else if (sample->state == CUDALAT_THREAD_RUNNING && sample->wait != CUDALAT_WAIT_GIL) {
		stretch.use = USE_RUNNING;
	} else if (sample->state != CUDALAT_THREAD_UNKNOWN || sample->wait) {
		stretch.use = use_of_wait(sample);
	}
	/* A client that waits for its answer has not run out of work. */
	if (stretch.use == USE_INPUT && known_stack(stretch.python, ACTIVITY_CALLING_OUT))
		stretch.use = USE_IO;
	return stretch;
}

/* Takes the samples of other threads that follow the victim's. */
static void add_others(struct model *model, struct stretch *stretch, struct log_cursor cursor)
{
	const struct thread_sample *other;
	struct bystanders bystanders = { 0 };

	while ((other = log_next(&cursor)) && other->role != CUDALAT_ROLE_STALLED) {
		struct stretch doing = stretch_of(model, other);

		if (other->victim != stretch->sample->tid)
			continue;
		if (other->role == CUDALAT_ROLE_PYTHON_CALLER) {
			stretch->python_is_callers = !stretch->python && doing.python;
			stretch->python = stretch->python ?: doing.python;
		} else if (other->role == CUDALAT_ROLE_BYSTANDER) {
			bystanders_add(&bystanders, stretch, &doing);
		} else if (stretch->holder) {
			stretch->root = other;
		} else {
			stretch->holder = other;
		}
	}
	bystanders_judge(&bystanders, stretch);
}

static bool is_of(const struct thread_sample *sample, int32_t tid)
{
	return sample->role == CUDALAT_ROLE_STALLED && sample->tid == tid;
}

static bool in_one_line(const struct stack *a, const struct stack *b)
{
	return a && b ? a->python->function == b->python->function &&
				a->python->line == b->python->line
		      : a == b;
}

/* A running thread gives native frames only at a tick, or once its system call has returned. */
static void borrow_frames(struct stretch *stretch, const struct stretch *neighbour)
{
	if (stretch->use != USE_RUNNING || stretch->native || !neighbour->native ||
	    neighbour->sample->state != CUDALAT_THREAD_RUNNING ||
	    neighbour->sample->since_ns != stretch->sample->since_ns ||
	    !in_one_line(stretch->python, neighbour->python))
		return;
	stretch->native = neighbour->native;
	stretch->use = neighbour->use;
	stretch->os_call = neighbour->os_call;
}

/* A sample stands for the time that is nearer to it than to the next of its stall. */
static void spread(struct stretch *all, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const struct thread_sample *sample = all[i].sample;
		const struct thread_sample *next = i + 1 < count ? all[i + 1].sample : NULL;
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): these all have samples */
		int64_t age_ns = MIN(sample->at_ns - sample->since_ns, END_OF_TIME / MAX_REACH);
		int64_t end_ns = sample->at_ns + MAX_REACH * age_ns;

		all[i].during.start =
			i ? MAX(all[i - 1].during.end, sample->since_ns) : sample->since_ns;
		if (next && next->since_ns == sample->since_ns)
			end_ns = sample->at_ns + (next->at_ns - sample->at_ns) / 2;
		else if (next)
			end_ns = CLAMP(next->since_ns, sample->at_ns, end_ns);
		all[i].during.end = end_ns;
	}
	for (size_t i = count; i-- > 1;)
		borrow_frames(&all[i - 1], &all[i]);
	for (size_t i = 1; i < count; i++)
		borrow_frames(&all[i], &all[i - 1]);
}

static GArray *from_samples(struct model *model, const struct thread_span *time)
{
	struct interval span = pieces_span(&time->pieces);
	struct log_cursor cursor = log_search(&model->evidence.samples, span.start, span.end);
	struct log_cursor before = cursor;
	g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct stretch));
	GArray *stretches = NULL;
	const struct thread_sample *sample;

	for (int i = 0; i < MAX_LOOK_BACK && (sample = log_previous(&before)); i++) {
		if (!is_of(sample, time->tid))
			continue;
		if (sample->since_ns >= time->since_ns - CLOCK_SLACK_NS)
			cursor.at = before.at;
		break;
	}
	while ((sample = log_next(&cursor))) {
		if (!is_of(sample, time->tid) ||
		    pieces_within(&time->apart,
				  (struct interval){ sample->at_ns, sample->at_ns + 1 })
			    .count)
			continue;

		struct stretch stretch = stretch_of(model, sample);

		add_others(model, &stretch, cursor);
		/* The library finds only a caller that fell silent first. A pool's worker has none.
		 */
		if (!stretch.python && sample->state == CUDALAT_THREAD_RUNNING) {
			stretch.python = python_caller_at(model, sample->tid, sample->at_ns);
			stretch.python_is_callers = stretch.python;
		}
		g_array_append_val(all, stretch);
	}
	spread((struct stretch *)all->data, all->len);
	for (size_t i = 0; i < all->len; i++) {
		struct stretch stretch = g_array_index(all, struct stretch, i);

		if (!!(stretch.sample->flags & CUDALAT_SAMPLE_IN_CALL) == time->in_call)
			add(&stretches, stretch, &time->pieces);
	}
	return stretches;
}

GArray *stretches_within(struct model *model, const struct thread_span *time)
{
	if (!time->pieces.count)
		return NULL;
	if (ring_count(&model->evidence.samples.ring))
		return from_samples(model, time);
	return time->in_call ? NULL : from_places(model, time->tid, &time->pieces);
}

bool has_early_sample(const struct model *model, struct interval during)
{
	struct log_cursor cursor = log_search(&model->evidence.samples, during.start, during.end);

	for (const struct thread_sample *sample; (sample = log_next(&cursor));)
		if (sample->flags & CUDALAT_SAMPLE_EARLY && sample->at_ns < during.end)
			return true;
	return false;
}

static bool waits_on_futex_at(const struct thread_sample *sample, int64_t ns)
{
	return sample->role == CUDALAT_ROLE_STALLED && sample->wait == CUDALAT_WAIT_FUTEX &&
	       sample->since_ns <= ns && ns - sample->at_ns <= sample->at_ns - sample->since_ns;
}

const struct stack *python_caller_at(struct model *model, int32_t tid, int64_t ns)
{
	struct log_cursor cursor = log_search(&model->evidence.samples, ns, END_OF_TIME);
	const struct stack *nearest = NULL;
	const struct thread_sample *sample;
	int64_t distance_ns = END_OF_TIME;

	/* A wait that had begun by then shows in the next few samples, or else in the last few. */
	cursor.at = MIN(cursor.at + CALLER_SAMPLES, cursor.stop);
	for (int i = 0; i < 2 * CALLER_SAMPLES && (sample = log_previous(&cursor)); i++) {
		if (sample->tid == tid || !waits_on_futex_at(sample, ns) ||
		    ABS(sample->at_ns - ns) >= distance_ns)
			continue;

		const struct stack *stack = catalog_stack(&model->catalog, sample->stack);

		/* One that waits on a queue or a condition of Python's waits for other Python. */
		if (stack && stack->python_count &&
		    !known_frame(stack->python, ACTIVITY_PRIMITIVE)) {
			nearest = stack;
			distance_ns = ABS(sample->at_ns - ns);
		}
	}
	return nearest;
}

GPtrArray *latest_samples(const struct model *model)
{
	struct log_cursor cursor = log_search(&model->evidence.samples, END_OF_TIME, END_OF_TIME);
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	GPtrArray *latest = g_ptr_array_new();

	for (const struct thread_sample *sample; (sample = log_previous(&cursor));)
		if (sample->role == CUDALAT_ROLE_STALLED &&
		    g_hash_table_add(seen, GINT_TO_POINTER(sample->tid)))
			g_ptr_array_add(latest, (void *)sample);
	return latest;
}
