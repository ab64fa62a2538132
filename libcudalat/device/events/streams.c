#include "streams.h"

#include <string.h>

#include "access.h"
#include "estimate.h"
#include "evidence/evidence.h"
#include "gpu_clock.h"
#include "graph_starts.h"
#include "hook/idle.h"
#include "hook/query.h"
#include "kernels.h"
#include "record/record.h"

#define MAX_STREAMS 128
/* Several times what a stream's queue in the driver holds. */
#define MAX_WORKS 4096
/* A stream that has had no new work for this long is asked whether it has any left. */
#define SILENT_NS (POLL_NS / 4)
/* A synchronize that returns so soon after a poll tells the end more exactly. */
#define SETTLE_NS (3 * POLL_NS)
/* Work that nothing can tell about goes out without times, so that later work is not held back. */
#define GIVE_UP_NS (2 * SECOND)
/* An idle GPU reaches a stamp sooner, and a synchronize with nothing to wait for returns sooner. */
#define PROMPT_NS 10000
/*
 * As measured against CUPTI on Hopper: from telling the GPU to the start of work, from the end of
 * work to a synchronize's return, and from a stamp's earliest time to the end before it and the
 * start after it. A graph gets none of these, since they could make its times late.
 */
#define LAUNCH_NS 3000
#define WAKE_NS 2500
#define STAMP_END_NS 2000
#define STAMP_START_NS 4500
/* The GPU is told before the call returns, with about one part in this many of it left. */
#define LAUNCH_TAIL_PARTS 6
/* For work that has not been timed, and for the host's part in a copy of pageable memory. */
#define GUESSED_NS 2000
#define GUESSED_BYTES_PER_NS 50
#define PAGEABLE_BYTES_PER_NS 10

static struct stream {
	uintptr_t context, handle; /* the handle is 0 once it is destroyed */
	int32_t tid;
	uint32_t number;
	uint8_t device;
	bool can_be_polled;
	uintptr_t last_kernel; /* 0 if a wait came after it */
	int64_t used_ns, free_ns;
	int64_t wake_ns; /* see note_wake() */
	/* When the last poll that found it busy returned, and the bound that this replaced. */
	int64_t polled_ns, bound_before_poll_ns;
	size_t count;
	struct work works[MAX_WORKS];
} * streams;

static size_t stream_count;
static uint32_t last_number;
static int64_t forgot_ns;
static struct ring *ring;

bool event_streams_prepare(struct ring *operations)
{
	ring = operations;
	if (!streams)
		streams = guest_map(MAX_STREAMS * sizeof(*streams), false);
	return streams;
}

/* Times of 0 say that the work was not timed. */
static void put_operation(const struct stream *stream, const struct work *work)
{
	uint32_t bytes = raw_bytes(sizeof(struct raw_operation));
	struct raw_operation *record = ring_reserve(ring, bytes);
	bool is_measured =
		work->end_ns && work->turn_ns && (work->is_stamped || work->action.has_ended);

	if (!record) {
		ring->lost[CUDALAT_LOSS_OPERATIONS]++;
		return;
	}
	record->only_if_paired = true;
	record->arrival_ns = now_ns();
	record->operation = (struct cudalat_operation){
		.start_ns = work->start_ns,
		.end_ns = work->end_ns,
		.correlation = work->correlation,
		.size = work->action.bytes,
		.device_stream = stream->number,
		.channel = CUDALAT_NO_CHANNEL,
		.device = work->action.device,
		.kind = work->action.operation_kind,
		.flags =
			CUDALAT_OPERATION_ESTIMATED | (is_measured ? CUDALAT_OPERATION_STAMPED : 0),
	};
	ring_commit(ring, &record->header, RAW_OPERATION, bytes);
}

static void give_up(struct stream *stream)
{
	for (const struct work *work = stream->works; work < stream->works + stream->count;
	     work++) {
		stamp_free(work->action.before);
		stamp_free(work->action.after);
		put_operation(stream, work);
	}
	stream->count = 0;
}

/*
 * Learns how much later than WAKE_NS a synchronize may return after a stamp. A thread that sleeps
 * in it must be woken, and the stamps of a GPU that is never idle are early.
 */
static void note_wake(struct stream *stream, const struct work *stamped)
{
	int64_t ns = later(stamped->awaited_until_ns - stamped->end_ns, 0);

	if (stamped->awaited_until_ns && ns < SURPRISE_NS)
		stream->wake_ns = later(ns, (3 * stream->wake_ns + ns) / 4);
}

/* A time is learnt only where no other work can have taken it. */
static void give_out(struct stream *stream, struct work *works, size_t count)
{
	const struct work *last = &works[count - 1];

	for (struct work *work = works; work <= last; work++) {
		work->usual_ns = kernel_usual_ns(work->action.kernel, work->action.shape);
		work->is_guessed = !work->usual_ns;
		work->wake_ns = stream->wake_ns;
		if (work->is_guessed)
			work->usual_ns =
				GUESSED_NS + (int64_t)(work->action.bytes / GUESSED_BYTES_PER_NS);
	}
	estimate(works, count, stream->free_ns);
	if (last->is_stamped)
		note_wake(stream, last);
	if (last->is_stamped && (count == 1 || last->start_ns == last->ready_ns))
		kernel_note_run(last->action.kernel, last->action.shape,
				last->end_ns - last->start_ns);
	if (last->is_stamped && last->action.operation_kind == CUDALAT_OPERATION_GRAPH &&
	    last->turn_ns && last->turn_ns < last->action.exit_ns)
		graph_note_end(&last->action, last->end_ns);
	for (const struct work *work = works; work <= last; work++)
		put_operation(stream, work);
	stream->free_ns = last->end_ns;
}

static bool is_stream_of(const struct stream *stream, const struct action *action)
{
	return stream->handle == action->stream && stream->context == action->context &&
	       stream->tid == action->tid;
}

static struct stream *find_stream(const struct action *action)
{
	static struct stream *last;

	if (last && is_stream_of(last, action))
		return last;
	for (struct stream *stream = streams; stream < streams + stream_count; stream++)
		if (is_stream_of(stream, action))
			return last = stream;
	return NULL;
}

/* It takes the place of the one that was used longest ago. */
static struct stream *add_stream(const struct action *action)
{
	struct stream *added = streams;

	if (stream_count < MAX_STREAMS) {
		added += stream_count++;
	} else {
		for (struct stream *stream = streams; stream < streams + stream_count; stream++)
			if (stream->used_ns < added->used_ns)
				added = stream;
		give_up(added);
	}
	memset(added, 0, offsetof(struct stream, works));
	added->context = action->context;
	added->handle = action->stream;
	added->tid = action->tid;
	added->device = action->device;
	added->number = ++last_number;
	return added;
}

static struct work *last_work(struct stream *stream)
{
	return stream->count ? &stream->works[stream->count - 1] : NULL;
}

static int64_t plus_lag(const struct work *work, int64_t ns, int64_t lag_ns)
{
	return work->action.operation_kind == CUDALAT_OPERATION_GRAPH ? ns : ns + lag_ns;
}

static void bound_end(struct work *work, int64_t most_ns)
{
	work->most_end_ns = work->most_end_ns ? earlier(work->most_end_ns, most_ns) : most_ns;
}

/* A time by which the stream had got past this work, or 0. */
static int64_t done_by(const struct stream *stream, const struct work *work)
{
	for (; work < stream->works + stream->count; work++)
		if (work->most_end_ns && !work->action.has_ended)
			return work->most_end_ns;
	return 0;
}

/* Gives the stamp's time, or 0 if there is none. False while the GPU has not reached it. */
static bool read_stamp(const struct stream *stream, const struct work *work, struct stamp **stamp,
		       int64_t *at_ns)
{
	*at_ns = 0;
	if (!*stamp)
		return true;

	bool needs_driver = !(*stamp)->is_lost;
	enum reading reading;

	if (needs_driver && !access_begin(stream->device, stream->context))
		return false;
	reading = gpu_clock_read(*stamp, done_by(stream, work), at_ns);
	if (needs_driver)
		access_end();
	if (reading != READING_PENDING)
		*stamp = NULL;
	return !*stamp;
}

/* A stamp that the GPU reached late waited for the work before it, and so tells its end. */
static bool read_stamp_before(struct stream *stream, struct work *work, struct work *previous)
{
	int64_t recorded_ns = work->action.before ? work->action.before->recorded_ns : 0, at_ns;

	if (!read_stamp(stream, work, &work->action.before, &at_ns))
		return false;
	if (!at_ns)
		return true;
	work->turn_ns = at_ns;
	work->ready_ns = later(work->ready_ns, plus_lag(work, at_ns, STAMP_START_NS));
	if (previous)
		bound_end(previous, plus_lag(work, at_ns, STAMP_END_NS));
	if (previous && !previous->is_held && at_ns - recorded_ns > PROMPT_NS)
		previous->least_end_ns = previous->most_end_ns;
	return true;
}

/* If the thread was held up before it set the stamp, the work may have ended long before. */
static bool read_stamp_after(struct stream *stream, struct work *work)
{
	int64_t recorded_ns = work->action.after ? work->action.after->recorded_ns : 0, at_ns;

	if (!read_stamp(stream, work, &work->action.after, &at_ns))
		return false;
	if (!at_ns)
		return true;
	bound_end(work, plus_lag(work, at_ns, STAMP_END_NS));
	work->is_stamped =
		at_ns - recorded_ns > PROMPT_NS ||
		recorded_ns - work->action.exit_ns < (work->action.may_block ? SLOW_NS : PROMPT_NS);
	if (work->is_stamped)
		work->least_end_ns = work->most_end_ns;
	return true;
}

/* Returns whether it stopped at a stamp that is pending. */
static bool give_out_ended(struct stream *stream, int64_t settled_ns)
{
	struct work *first = stream->works, *end = first + stream->count, *work;

	for (work = first; work < end; work++) {
		if (!read_stamp_before(stream, work, work > first ? work - 1 : NULL))
			break;
		if (work > first && work[-1].most_end_ns) {
			give_out(stream, first, work - first);
			first = work;
		}
		if (!read_stamp_after(stream, work))
			break;
		if (work->most_end_ns &&
		    (work->is_stamped || work < end - 1 || work->most_end_ns < settled_ns)) {
			give_out(stream, first, work + 1 - first);
			first = work + 1;
		}
	}
	stream->count = end - first;
	if (first != stream->works)
		memmove(stream->works, first, stream->count * sizeof(*first));
	return work < end;
}

/* Other threads may have launched meanwhile. */
static struct work *last_work_before(struct stream *stream, const struct action *action)
{
	struct work *work = last_work(stream);

	while (work && work->action.exit_ns > action->enter_ns)
		work = work > stream->works ? work - 1 : NULL;
	return work;
}

/* Earlier work has a bound of its own if a poll saw it end, and a poll can be held up. */
static void note_done(struct stream *stream, struct work *last, int64_t by_ns)
{
	if (!last || last->is_seen_done)
		return;
	last->is_seen_done = true;
	for (struct work *work = stream->works; work <= last; work++)
		if (work == last || work->most_end_ns)
			bound_end(work, by_ns);
}

static void note_wait(struct stream *stream, const struct action *wait, bool has_ended)
{
	struct work *work = last_work_before(stream, wait);

	if (work && wait->exit_ns - wait->enter_ns > PROMPT_NS && !work->is_held &&
	    (!work->most_end_ns || work->most_end_ns > wait->enter_ns))
		work->awaited_until_ns = wait->exit_ns - WAKE_NS;
	if (has_ended)
		note_done(stream, work, wait->exit_ns);
}

static void note_follower(struct stream *stream, const struct action *action)
{
	if (stream->last_kernel)
		kernel_note_follower(stream->last_kernel, action->may_overlap);
	stream->last_kernel = action->kernel;
}

/* A copy that blocks waits for earlier work, and then runs inside its call. */
static void place_in_call(struct stream *stream, struct work *work)
{
	const struct action *copy = &work->action;
	int64_t ns = GUESSED_NS + (int64_t)(copy->bytes / PAGEABLE_BYTES_PER_NS);

	work->ready_ns = copy->before ? copy->enter_ns : later(copy->enter_ns, copy->exit_ns - ns);
	work->least_end_ns = copy->exit_ns - WAKE_NS;
	work->most_end_ns = copy->has_ended ? copy->exit_ns : 0;
	note_wait(stream, &(struct action){ .enter_ns = copy->enter_ns, .exit_ns = work->ready_ns },
		  false);
}

static void add_work(struct stream *stream, const struct action *action, uint32_t correlation)
{
	struct work work = { .action = *action, .correlation = correlation };
	int64_t call_ns = action->exit_ns - action->enter_ns;

	kernel_note_launch(action->kernel, action->shape, action->exit_ns);
	if (action->operation_kind == CUDALAT_OPERATION_GRAPH)
		work.ready_ns = graph_ready_ns(action);
	else
		work.ready_ns = action->exit_ns + later(LAUNCH_NS - call_ns / LAUNCH_TAIL_PARTS, 0);
	if (action->has_ended || (action->may_block && call_ns > SLOW_NS))
		place_in_call(stream, &work);
	if (stream->count == MAX_WORKS)
		give_out_ended(stream, 0);
	if (stream->count == MAX_WORKS)
		give_up(stream);
	stream->works[stream->count++] = work;
	/* The handle was good at the call. No other thread can reach a per-thread stream. */
	stream->can_be_polled |= action->enter_ns > forgot_ns && !action->tid && !action->is_green;
}

/* The driver may give its handle to another stream. */
static void note_ending(const struct action *action)
{
	for (struct stream *stream = streams; stream < streams + stream_count; stream++) {
		bool is_gone =
			action->kind == ACTION_STREAM_END && stream->handle == action->stream;

		if (is_gone)
			stream->handle = 0;
		if (is_gone || (action->kind == ACTION_CONTEXT_END &&
				(action->device == ANY_DEVICE || action->device == stream->device)))
			stream->can_be_polled = false;
	}
	access_note_ending();
}

void event_streams_take(const struct action *action, uint32_t correlation)
{
	if (action->kind == ACTION_STREAM_END || action->kind == ACTION_CONTEXT_END) {
		note_ending(action);
		return;
	}
	if (action->kind == ACTION_CONTEXT_SYNC || action->kind == ACTION_WAIT) {
		for (struct stream *stream = streams; stream < streams + stream_count; stream++)
			if (stream->context == action->context)
				note_wait(stream, action, action->kind == ACTION_CONTEXT_SYNC);
		return;
	}

	struct stream *stream = find_stream(action);

	if (action->kind == ACTION_STREAM_DONE) {
		if (stream)
			note_done(stream, last_work_before(stream, action), action->exit_ns);
		return;
	}
	if (!stream)
		stream = add_stream(action);

	struct work *last = last_work(stream);

	stream->used_ns = action->exit_ns;
	note_follower(stream, action);
	if (action->kind == ACTION_STREAM_SYNC) {
		note_wait(stream, action, true);
		return;
	}
	/* It may be this that the poll saw. */
	if (last && action->enter_ns < stream->polled_ns)
		last->least_end_ns = stream->bound_before_poll_ns;
	stream->polled_ns = 0;
	if (action->kind == ACTION_WORK)
		add_work(stream, action, correlation);
	else if (last)
		last->is_held = true;
}

static void poll_stream(struct stream *stream)
{
	struct work *last = last_work(stream);
	int64_t asked_ns = now_ns();

	if (last->most_end_ns || last->action.after ||
	    asked_ns - last->action.exit_ns < SILENT_NS ||
	    !access_begin(stream->device, stream->context))
		return;

	/* Asking a stream that captures would ruin the capture, and a capture can spread. */
	bool may_ask = !idle_has_open_capture() && query_runs_at_once(stream->handle);
	CUresult result = may_ask ? driver.cuStreamQuery((CUstream)stream->handle) : CUDA_SUCCESS;

	access_end();
	if (!may_ask)
		return;
	if (!result) {
		bound_end(last, now_ns());
	} else if (result != CUDA_ERROR_NOT_READY) {
		stream->can_be_polled = false;
	} else if (!last->is_held) {
		stream->bound_before_poll_ns = last->least_end_ns;
		stream->polled_ns = now_ns();
		last->least_end_ns = asked_ns;
	}
}

bool event_streams_advance(bool last)
{
	bool has_work = false;

	for (struct stream *stream = streams; stream < streams + stream_count; stream++) {
		bool polls = stream->can_be_polled && !idle_has_open_capture();
		int64_t now;

		if (!stream->count)
			continue;
		if (polls)
			poll_stream(stream);
		now = now_ns();

		bool awaits_stamp = give_out_ended(stream, last ? INT64_MAX : now - SETTLE_NS);

		if (last || (!polls && !awaits_stamp && now - stream->used_ns > GIVE_UP_NS))
			give_up(stream);
		has_work |= stream->count;
	}
	return has_work;
}

void event_streams_forget(void)
{
	forgot_ns = now_ns();
	for (struct stream *stream = streams; stream < streams + stream_count; stream++) {
		stream->handle = 0;
		stream->can_be_polled = false;
	}
}
