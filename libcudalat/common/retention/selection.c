#include "selection.h"

#include <stdlib.h>
#include <sys/param.h>

#include "../payload.h"

/* Readings of the wall clock differ by less than this unless it was set. */
#define CLOCK_STEP_BITS 24
/* A neighbour is looked for rarely, and counts for stalls that are this far from the sighting. */
#define NEIGHBOUR_REACH_NS 17000000000
#define SHORTEST_HOLE_NS 200000
#define CUDA_NOT_READY 600
#define QUICK_CALL_NS 50000

static int by_start(const void *a, const void *b)
{
	int64_t left = ((const struct excerpt *)a)->since_ns;
	int64_t right = ((const struct excerpt *)b)->since_ns;

	return (left > right) - (left < right);
}

static void add_excerpts(struct selection *selection, const struct cudalat_stall *stall,
			 unsigned index)
{
	struct excerpt excerpt = { stall->since_ns, stall->until_ns,
				   stall->device != CUDALAT_NO_DEVICE, stall->start_ns,
				   .stall = index };

	if (stall->start_ns - stall->until_ns > SHORTEST_HOLE_NS) {
		selection->excerpts[selection->count++] = excerpt;
		excerpt.since_ns = stall->start_ns;
	}
	excerpt.until_ns = MAX(stall->until_ns, stall->end_ns);
	selection->excerpts[selection->count++] = excerpt;
}

void selection_begin(struct selection *selection, const struct reservoir *sample,
		     struct excerpt end)
{
	struct excerpt *all = selection->excerpts;

	end.stall = sample->count;
	all[0] = end;
	selection->count = 1;
	for (unsigned i = 0; i < sample->count; i++)
		add_excerpts(selection, &sample->items[i].stall, i);
	qsort(all, selection->count, sizeof(*all), by_start);
	memset(selection->stall_bytes, 0, sizeof(selection->stall_bytes));
	for (unsigned i = 1; i < selection->count; i++) {
		struct excerpt *before = &all[all[i - 1].owner];

		all[i].owner = before->until_ns >= all[i].until_ns ? all[i - 1].owner : i;
		/* Where two overlap, one answers for both. */
		if (before->until_ns >= all[i].since_ns)
			before->work_since_ns = all[i].work_since_ns =
				MIN(before->work_since_ns, all[i].work_since_ns);
	}
	selection->latest = selection->definition_count = 0;
	selection->bytes = 0;
	memset(selection->definitions, 0, sizeof(selection->definitions));
}

/* One that overlaps the interval, or NULL. Events are nearly in order, so it is near the last. */
static struct excerpt *excerpt_at(struct selection *selection, int64_t start_ns, int64_t end_ns)
{
	struct excerpt *all = selection->excerpts;
	unsigned at = selection->latest;

	while (at + 1 < selection->count && all[at + 1].since_ns <= end_ns)
		at++;
	while (at && all[at].since_ns > end_ns)
		at--;
	selection->latest = at;
	return all[at].since_ns <= end_ns && all[all[at].owner].until_ns >= start_ns
		       ? &all[all[at].owner]
		       : NULL;
}

static int64_t shifted(int64_t ns, int64_t by_ns)
{
	return (int64_t)((uint64_t)ns + (uint64_t)by_ns);
}

/* A thread may poll all through a long stall. With device times, its quick calls explain nothing.
 */
static struct excerpt *excerpt_of_call(struct selection *selection, const struct cudalat_call *call)
{
	struct excerpt *excerpt = excerpt_at(selection, call->enter_ns, call->exit_ns);
	bool is_poll = call->result == CUDA_NOT_READY &&
		       call->exit_ns < shifted(call->enter_ns, QUICK_CALL_NS);

	return excerpt && excerpt->is_timed && is_poll ? NULL : excerpt;
}

/* Work stays with its call, and with any stall that it may have caused by running. */
static struct excerpt *excerpt_of_work(struct selection *selection,
				       const struct cudalat_operation *work)
{
	int64_t exit_ns = (int64_t)((uint64_t)work->start_ns - (uint64_t)work->queue_ns);
	struct excerpt *excerpt = excerpt_at(selection, exit_ns, exit_ns);

	if (excerpt)
		return excerpt;
	excerpt = excerpt_at(selection, work->start_ns, work->end_ns);
	return excerpt && work->end_ns >= excerpt->work_since_ns ? excerpt : NULL;
}

static struct excerpt *excerpt_of(struct selection *selection, const struct cudalat_event *event)
{
#define FROM_TO(name, start, end) excerpt_at(selection, event->name.start, event->name.end)
	switch (event->type) {
	case CUDALAT_EVENT_CALL:
		return excerpt_of_call(selection, &event->call);
	case CUDALAT_EVENT_OPERATION:
		return excerpt_of_work(selection, &event->operation);
	case CUDALAT_EVENT_SPAN:
		return FROM_TO(span, start_ns, end_ns);
	case CUDALAT_EVENT_THREAD_TIME:
		return FROM_TO(thread_time, start_ns, end_ns);
	case CUDALAT_EVENT_SITE:
		return FROM_TO(site, enter_ns, enter_ns);
	case CUDALAT_EVENT_MARK:
		return FROM_TO(mark, at_ns, at_ns);
	case CUDALAT_EVENT_THROTTLE:
		return FROM_TO(throttle, start_ns, end_ns);
	case CUDALAT_EVENT_COLLECTIVE:
		return FROM_TO(collective, at_ns, at_ns);
	case CUDALAT_EVENT_SAMPLE:
		return FROM_TO(sample, start_ns, at_ns);
	case CUDALAT_EVENT_STOP:
		return FROM_TO(stop, start_ns, end_ns);
	case CUDALAT_EVENT_LOSS:
		/* An earlier hole that only touches an excerpt is part of a new one. */
		return excerpt_at(selection, shifted(event->loss.start_ns, 1),
				  shifted(event->loss.end_ns, -1));
	case CUDALAT_EVENT_NEIGHBOUR:
		return excerpt_at(selection, shifted(event->neighbour.at_ns, -NEIGHBOUR_REACH_NS),
				  shifted(event->neighbour.at_ns, NEIGHBOUR_REACH_NS));
	default:
		return NULL;
	}
#undef FROM_TO
}

static uint64_t key_of(enum cudalat_event_type type, uint64_t id)
{
	return id << 6 | (type + 1);
}

static uint64_t hash_of(const struct cudalat_event *event)
{
	const unsigned char *numbers = (const void *)&event->process;
	uint64_t hash = 0;

	for (unsigned i = 0; i < cudalat_layouts[event->type].number_bytes; i++)
		hash = cudalat_checksum_step(hash, numbers[i] + 1);
	for (int i = 0; i < cudalat_layouts[event->type].texts; i++)
		for (const char *text = payload_text(event->type, numbers, i); *text; text++)
			hash = cudalat_checksum_step(hash, (unsigned char)*text);
	return hash;
}

/* 0 if the event is no definition. Those that are known by an id stay only if they are used. */
static uint64_t definition_key(const struct cudalat_event *event, bool *has_id)
{
	*has_id = true;
	switch (event->type) {
	case CUDALAT_EVENT_STREAM:
		return key_of(event->type, event->stream.id);
	case CUDALAT_EVENT_KERNEL:
		return key_of(event->type, event->kernel.id);
	case CUDALAT_EVENT_THREAD:
		return key_of(event->type, (uint32_t)event->thread.tid);
	case CUDALAT_EVENT_FRAME:
		return key_of(CUDALAT_EVENT_FRAME, event->frame.stack);
	case CUDALAT_EVENT_PYTHON_FRAME:
		return key_of(CUDALAT_EVENT_FRAME, event->python_frame.stack);
	default:
		break;
	}
	*has_id = false;
	if (event->type == CUDALAT_EVENT_CLOCK)
		return key_of(event->type,
			      ((uint64_t)event->clock.wall_ns - (uint64_t)event->clock.at_ns) >>
				      CLOCK_STEP_BITS);
	if (event->type <= CUDALAT_EVENT_THREAD ||
	    (event->type == CUDALAT_EVENT_MARK && event->mark.kind == CUDALAT_MARK_STEADY))
		return key_of(event->type, hash_of(event));
	return 0;
}

/* The slot that has the key, or else an empty one. */
static struct definition *slot_of(struct selection *selection, uint64_t key)
{
	struct definition *all = selection->definitions;
	uint64_t at = cudalat_checksum_step(key, 0);

	while (all[at % DEFINITION_SLOTS].key && all[at % DEFINITION_SLOTS].key != key)
		at++;
	return &all[at % DEFINITION_SLOTS];
}

static void use(struct selection *selection, enum cudalat_event_type type, uint32_t id)
{
	struct definition *definition = slot_of(selection, key_of(type, id));

	if (!definition->key || definition->is_used)
		return;
	definition->is_used = true;
	selection->bytes += definition->bytes;
	if (definition->stack)
		use(selection, CUDALAT_EVENT_FRAME, definition->stack);
}

static void use_definitions(struct selection *selection, const struct cudalat_event *event)
{
	if (event->type == CUDALAT_EVENT_CALL) {
		use(selection, CUDALAT_EVENT_KERNEL, event->call.kernel);
		use(selection, CUDALAT_EVENT_STREAM, event->call.stream);
		use(selection, CUDALAT_EVENT_THREAD, event->call.tid);
	} else if (event->type == CUDALAT_EVENT_OPERATION) {
		use(selection, CUDALAT_EVENT_KERNEL, event->operation.kernel);
	} else if (event->type == CUDALAT_EVENT_SITE) {
		use(selection, CUDALAT_EVENT_FRAME, event->site.stack);
	} else if (event->type == CUDALAT_EVENT_SAMPLE) {
		use(selection, CUDALAT_EVENT_FRAME, event->sample.stack);
		use(selection, CUDALAT_EVENT_THREAD, event->sample.tid);
	}
}

static void measure_definition(struct selection *selection, const struct scan *scan, uint64_t key,
			       bool has_id)
{
	struct definition *definition = slot_of(selection, key);

	if (!definition->key && selection->definition_count < DEFINITION_SLOTS / 4 * 3) {
		*definition = (struct definition){ key, scan->file, .is_used = !has_id };
		selection->definition_count++;
	}
	if (definition->key && definition->file != scan->file)
		return;
	if (!definition->key || definition->is_used)
		selection->bytes += scan->bytes;
	definition->bytes += definition->key ? scan->bytes : 0;
	if (definition->key && scan->event.type == CUDALAT_EVENT_KERNEL)
		definition->stack = scan->event.kernel.stack;
}

void selection_measure(struct selection *selection, const struct scan *scan)
{
	bool has_id;
	uint64_t key = definition_key(&scan->event, &has_id);
	struct excerpt *excerpt = key ? NULL : excerpt_of(selection, &scan->event);

	if (key)
		measure_definition(selection, scan, key, has_id);
	if (!excerpt)
		return;
	selection->stall_bytes[excerpt->stall] += scan->bytes;
	selection->bytes += scan->bytes;
	use_definitions(selection, &scan->event);
}

bool selection_has(struct selection *selection, const struct scan *scan)
{
	bool has_id;
	uint64_t key = definition_key(&scan->event, &has_id);
	const struct definition *definition = key ? slot_of(selection, key) : NULL;

	if (!definition)
		return excerpt_of(selection, &scan->event);
	return !definition->key || (definition->is_used && definition->file == scan->file);
}
