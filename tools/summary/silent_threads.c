/* Where each launching thread of a silent process is, and what it waits for. */
#include "model/place.h"
#include "parts.h"

/* A thread's samples are at most a quarter of its stall's age apart, or this long, plus slack. */
#define LONGEST_SAMPLE_PERIOD_NS (10 * SECOND)
#define SAMPLE_SLACK_NS SECOND

struct found {
	struct silent_thread thread;
	int telling;
};

static bool awaits_itself(const struct thread_place *place)
{
	return place->sample.wait == CUDALAT_WAIT_MUTEX && place->sample.owner == place->sample.tid;
}

static char *doing_text(const struct thread_place *place)
{
	g_autofree char *object = awaited_text(place);
	const char *call = place->os_call ?: "a system call";

	if (place->profile && place->collecting_ns > place->profile->ns / 2 &&
	    place->use != USE_GIL)
		return g_strdup(place->use == USE_RUNNING ? "collects garbage"
							  : "waits during a garbage collection");
	if (awaits_itself(place))
		return g_strdup("waits for a mutex that it has locked itself");
	switch (place->use) {
	case USE_UNKNOWN:
		return g_strdup("runs and waits by turns");
	case USE_RUNNING:
		return g_strdup("runs");
	case USE_KERNEL:
		if (!place->os_call && place->sample.state == CUDALAT_THREAD_UNINTERRUPTIBLE)
			call = "a page fault";
		return g_strdup_printf("is in the kernel, in %s", call);
	case USE_SLEEP:
		return g_strdup("sleeps");
	case USE_STOPPED:
		return g_strdup("is stopped");
	case USE_INPUT:
	case USE_IO:
		return object ? g_strdup_printf("waits in %s on %s", call, object)
			      : g_strdup_printf("is in %s", call);
	default:
		return object ? g_strdup_printf("waits for %s", object)
			      : g_strdup_printf("waits in %s", call);
	}
}

static char *holders_text(struct model *model, const struct thread_place *place, int32_t tid)
{
	g_autofree char *holder = place->holder.tid ? holder_text(model, &place->holder) : NULL;
	g_autofree char *root =
		place->root.tid && place->root.tid != tid ? holder_text(model, &place->root) : NULL;

	return root ? g_strdup_printf("%s, which waits for %s", holder, root)
		    : g_steal_pointer(&holder);
}

static const char *call_of(const struct process *process, int32_t tid)
{
	for (size_t i = 0; i < process->unfinished_count; i++)
		if (!process->unfinished[i].returned && process->unfinished[i].tid == tid)
			return process->unfinished[i].api;
	return "a CUDA call";
}

/* A worker that waits to be handed something says least, and one in a call most. */
static int how_telling(const struct thread_place *place, bool in_call, bool launched_last)
{
	bool is_parked = place->sample.wait == CUDALAT_WAIT_FUTEX;
	bool has_python = place->stack && place->stack->python_count && !place->python_is_callers;

	return in_call << 3 | !is_parked << 2 | has_python << 1 | launched_last;
}

static struct found describe(struct analysis *analysis, const struct detector *detector,
			     const struct thread_sample *last, struct silence *silence)
{
	struct model *model = detector->order->model;
	const struct thread *thread = id_table_find(&model->catalog.threads, (uint32_t)last->tid);
	struct thread_span span = { last->tid, .since_ns = last->since_ns,
				    .in_call = last->flags & CUDALAT_SAMPLE_IN_CALL };
	struct found found;

	/* The later half, so that it is where the thread is now. */
	pieces_add(&span.pieces, last->at_ns - (last->at_ns - last->since_ns) / 2 - 1, last->at_ns);

	g_autoptr(GArray) stretches = stretches_within(model, &span);
	struct thread_place place = thread_place_of(model, stretches, pieces_length(&span.pieces));

	found.thread = (struct silent_thread){
		.tid = last->tid,
		.name = thread && is_own_name(model, thread->name) ? thread->name : NULL,
		.ns = MAX(silence_end(detector, silence->process), last->at_ns) - last->since_ns,
		.api = span.in_call ? call_of(silence->process, last->tid) : NULL,
		.doing = keep_text(analysis, doing_text(&place)),
		.place = keep_text(analysis,
				   place_text(model->job->symbols, silence->process, place.stack)),
		.holder = keep_text(analysis, holders_text(model, &place, last->tid)),
		.holder_is_guess = place.holder.is_guess,
		.is_deadlock = awaits_itself(&place) || place.holder.awaits == last->tid ||
			       place.root.awaits == last->tid,
		.samples = place.profile ? place.profile->samples : 0,
	};
	found.telling = how_telling(&place, span.in_call, last->tid == detector->last_launcher);
	silence->in_collective |= known_stack(place.stack, ACTIVITY_COLLECTIVE) != NULL;
	thread_place_clear(&place);
	return found;
}

/* Not if it has ended, or made calls since before the silence. */
static bool is_still_there(const struct detector *detector, const struct thread_sample *last,
			   struct interval silence)
{
	const struct thread_state *thread =
		id_table_find(&detector->order->threads, (uint32_t)last->tid);
	int64_t period_ns = MIN((last->at_ns - last->since_ns) / 4, LONGEST_SAMPLE_PERIOD_NS);

	if (silence.end - last->at_ns > period_ns + SAMPLE_SLACK_NS)
		return false;
	return last->at_ns > silence.start || !thread || thread->last_exit_ns <= last->at_ns;
}

static int compare_found(const void *a, const void *b)
{
	const struct found *left = a, *right = b;

	return COMPARE(right->telling, left->telling)
		       ?: COMPARE(left->thread.tid, right->thread.tid);
}

void silence_list_threads(struct analysis *analysis, const struct detector *detector,
			  struct silence *silence)
{
	g_autoptr(GPtrArray) latest = latest_samples(detector->order->model);
	g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct found));
	int64_t end_ns = silence_end(detector, silence->process);

	for (size_t i = 0; i < latest->len; i++) {
		const struct thread_sample *last = latest->pdata[i];

		if (last->since_ns >= end_ns ||
		    !is_still_there(detector, last,
				    (struct interval){ end_ns - silence->ns, end_ns }))
			continue;

		struct found found = describe(analysis, detector, last, silence);

		g_array_append_val(all, found);
	}
	g_array_sort(all, compare_found);
	silence->thread_count = all->len;
	silence->threads = g_new(struct silent_thread, all->len);
	for (size_t i = 0; i < all->len; i++)
		silence->threads[i] = g_array_index(all, struct found, i).thread;
}
