/* Where the stalled thread was, and the slices of a gap in which it did one thing after another. */
#include <string.h>

#include "context.h"
#include "model/place.h"

/* A slice is at least one part in this many of its gap, and has this many samples. */
#define SLICE_PARTS 8
#define SLICE_SAMPLES 2
#define MAX_SLICES (SLICE_PARTS + 1)

static struct thread_span span_of(const struct stall_context *context, int32_t tid)
{
	const struct candidate *stall = &context->stall;
	struct thread_span span = { tid, stall->stalled, .since_ns = stall->last_action_ns };

	if (stall->phase != PHASE_GAP) {
		span.in_call = true;
		span.since_ns = stall->call.enter_ns;
	} else if (!stall->is_marked_idle) {
		/* Where a server waits for work says nothing of what it does around that. */
		span.apart = marks_idle_within(
			&context->detector->order->marks,
			(struct interval){ MIN(span.since_ns, stall->during.start),
					   stall->call.enter_ns });
	}
	return span;
}

static int64_t time_of(const GArray *stretches, bool (*counts)(const struct stretch *stretch))
{
	int64_t ns = 0;

	for (size_t i = 0; stretches && i < stretches->len; i++)
		if (!counts || counts(&g_array_index(stretches, struct stretch, i)))
			accumulate(&ns, g_array_index(stretches, struct stretch, i).ns);
	return ns;
}

static bool waits_for_signal(const struct stretch *stretch)
{
	return stretch->sample && stretch->sample->wait == CUDALAT_WAIT_FUTEX;
}

static bool runs_no_python(const struct stretch *stretch)
{
	return !stretch->python || stretch->python_is_callers;
}

/*
 * Threads may take turns at launching, as Python's and autograd's do. The one that is handed its
 * work was only idle until then, so the gap is the other's.
 */
static GArray *find_stretches(const struct stall_context *context)
{
	const struct candidate *stall = &context->stall;
	struct thread_span span = span_of(context, stall->call.tid);
	GArray *own = stretches_within(context->model, &span);
	int64_t half_ns = pieces_length(&stall->stalled) / 2;

	if (stall->phase != PHASE_GAP || !stall->launcher_before ||
	    stall->launcher_before == stall->call.tid ||
	    (time_of(own, NULL) > half_ns && time_of(own, waits_for_signal) <= half_ns))
		return own;
	span.tid = stall->launcher_before;

	GArray *other = stretches_within(context->model, &span);
	bool both_wait = time_of(own, waits_for_signal) > half_ns &&
			 time_of(other, waits_for_signal) > half_ns;
	bool keeps_own =
		both_wait && time_of(own, runs_no_python) <= time_of(other, runs_no_python);

	if (keeps_own ? other : own)
		g_array_unref(keeps_own ? other : own);
	return keeps_own ? own : other;
}

static void find_task(struct stall_context *context)
{
	const struct stack *launch = context->stack_of_first_launch ? NULL : context->stack;
	const struct known_code *task = context->place.task;

	/* A checkpoint's copies cut it into gaps that are too short for samples. */
	if (!context->place.is_known) {
		task = known_task(launch);
		context->saver = task && task->activity == ACTIVITY_SAVING ? task : NULL;
	} else if (task && task_activity(task) == ACTIVITY_COMPILING) {
		context->compiler = task;
	} else if (task) {
		*(task->activity == ACTIVITY_SAVING ? &context->saver : &context->loader) = task;
	}
}

static bool is_asleep(const struct stretch *stretch)
{
	return stretch->sample && stretch->sample->state > CUDALAT_THREAD_RUNNING;
}

/* The counters cover a whole gap, and cannot tell in which part of it the thread was awake. */
static void narrow_bounds(struct thread_facts *thread, int64_t awake_ns)
{
	thread->running.most = CLAMP(awake_ns, thread->running.least, thread->running.most);
	thread->runnable.most = CLAMP(awake_ns, thread->runnable.least, thread->runnable.most);
	thread->system_ns = MIN(thread->system_ns, thread->running.most);
}

void whereabouts_gather(struct stall_context *context)
{
	int64_t ns = pieces_length(&context->stall.stalled);

	/* No sample is taken during a stop, so those around it say nothing of it. */
	if (context->stopped_ns > ns / 2)
		return;

	g_autoptr(GArray) stretches = find_stretches(context);

	context->place = thread_place_of(context->model, stretches, ns);
	if (context->place.profile && context->place.sample.tid == context->stall.call.tid)
		narrow_bounds(&context->thread, ns - time_of(stretches, is_asleep));
	if (context->stall.phase == PHASE_GAP)
		find_task(context);
}

static enum activity activity_of(const struct stretch *stretch)
{
	const struct known_code *task = known_task(stretch->python);

	return task ? task_activity(task) : ACTIVITY_PLUMBING;
}

static bool is_on_cpu(const struct stretch *stretch)
{
	return stretch->sample->state == CUDALAT_THREAD_RUNNING && stretch->use != USE_GIL;
}

/* Whether two samples would be in one finding. */
static bool are_alike(const struct stretch *a, const struct stretch *b)
{
	const struct frame *left = users_frame(a->python), *right = users_frame(b->python);

	if (a->use == USE_GIL || b->use == USE_GIL)
		return a->use == b->use;
	if (activity_of(a) != ACTIVITY_PLUMBING || activity_of(b) != ACTIVITY_PLUMBING)
		return activity_of(a) == activity_of(b);
	if (is_on_cpu(a) != is_on_cpu(b) || (!is_on_cpu(a) && a->use != b->use))
		return false;
	if (left && right)
		return left->function == right->function && left->line == right->line;
	return is_on_cpu(a) || a->native == b->native;
}

/* Cuts where one long run of samples that are alike gives way to another. Returns how often. */
static size_t find_cuts(const GArray *stretches, int64_t least_ns, int64_t cuts[MAX_SLICES])
{
	const struct stretch *all = (const struct stretch *)stretches->data, *last = NULL;
	int64_t between_ns = 0;
	size_t count = 0;

	for (size_t first = 0, after = 0; first < stretches->len; first = after) {
		int64_t ns = 0;

		while (after < stretches->len && are_alike(&all[first], &all[after]))
			ns += all[after++].ns;
		if (ns < least_ns || after - first < SLICE_SAMPLES) {
			between_ns += ns;
			continue;
		}
		if (between_ns >= least_ns && last)
			cuts[count++] = last->during.end;
		if (between_ns >= least_ns || (last && !are_alike(last, &all[first])))
			cuts[count++] = all[first].during.start;
		last = &all[after - 1];
		between_ns = 0;
	}
	if (between_ns >= least_ns && last)
		cuts[count++] = last->during.end;
	return count;
}

static void add_slice(GArray *slices, const struct stall_context *whole, struct interval during)
{
	struct stall_context slice = *whole;
	int64_t whole_ns = pieces_length(&whole->stall.stalled);

	slice.stall.during = during;
	slice.stall.stalled = pieces_within(&whole->stall.stalled, during);
	slice.stall.exposed = pieces_within(&whole->stall.exposed, during);

	int64_t ns = pieces_length(&slice.stall.stalled);

	slice.busy_ns = scale_by(whole->busy_ns, ns, whole_ns);
	slice.exposed_idle_ns = scale_by(whole->exposed_idle_ns, ns, whole_ns);
	slice.in_calls_ns = 0;
	memset(slice.chores, 0, sizeof(slice.chores));
	if (ns)
		g_array_append_val(slices, slice);
}

GArray *slices_cut(const struct stall_context *context)
{
	const struct candidate *stall = &context->stall;
	int64_t least_ns = pieces_length(&stall->stalled) / SLICE_PARTS + 1, cuts[MAX_SLICES];

	/* What the calls of a gap say, as of a compile before a load, holds only for all of it. */
	if (stall->phase != PHASE_GAP || stall->is_marked_idle ||
	    context->in_calls_ns >= least_ns || context->load.api ||
	    !ring_count(&context->model->evidence.samples.ring))
		return NULL;

	g_autoptr(GArray) stretches = find_stretches(context);
	size_t count = stretches ? find_cuts(stretches, least_ns, cuts) : 0;
	GArray *slices = count ? g_array_new(FALSE, FALSE, sizeof(*context)) : NULL;

	for (size_t i = 0; count && i <= count; i++)
		add_slice(slices, context,
			  (struct interval){ i ? cuts[i - 1] : stall->during.start,
					     i < count ? cuts[i] : stall->during.end });
	return slices;
}

static int64_t length_in_window(const struct stall_context *whole, size_t index)
{
	const struct stall_context *slice =
		&g_array_index(whole->slices, struct stall_context, index);
	struct interval window = whole->detector->order->window;

	return pieces_overlap(&slice->stall.stalled, window.start, window.end);
}

struct stall_context slice_at(const struct stall_context *whole, size_t index,
			      struct repeats *repeats)
{
	struct stall_context slice = g_array_index(whole->slices, struct stall_context, index);
	struct candidate *stall = &slice.stall;
	int64_t ns = pieces_length(&stall->stalled), longer_ns = 0;
	int64_t counted_ns = length_in_window(whole, index);
	int64_t whole_ns = pieces_length(&whole->stall.stalled);

	/* The usual part of a long gap may be charged elsewhere. It lies in the shorter slices. */
	for (size_t i = 0; i < whole->slices->len; i++)
		if (length_in_window(whole, i) + (i < index) > counted_ns)
			longer_ns += length_in_window(whole, i);
	stall->charged_ns = CLAMP(whole->stall.charged_ns - longer_ns, 0, counted_ns);
	stall->is_usual = whole->stall.is_usual ||
			  !exceeds_usual(ns, whole->stall.usual_ns, whole->detector->threshold_ns);
	stall->usual_ns = MAX(whole->stall.usual_ns - (whole_ns - ns), 0);
	if (stall->repeats) {
		*repeats = *stall->repeats;
		repeats->ns = scale_by(repeats->ns, ns, whole_ns);
		repeats->longest_ns = scale_by(repeats->longest_ns, ns, whole_ns);
		stall->repeats = repeats;
	}
	slice.evidence_pending = whole->evidence_pending;
	return slice;
}
