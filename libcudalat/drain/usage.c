#include "usage.h"

#include <cudalat/packet.h>

#include "record/api.h"
#include "record/device_source.h"
#include "record/record.h"

/* The sums are emitted after this long, or after so many launches. */
#define USAGE_NS (100 * MILLISECOND)
#define USAGE_LAUNCHES 256
/* A stall's excerpt reaches back to its stream's previous launch, if that is no further. */
#define FURTHEST_PREVIOUS 256
#define SLOW_RUN_FACTOR 2

static int64_t context_start(const struct usage *usage, int64_t ns)
{
	for (unsigned i = 0; i < CONTEXT_LAUNCHES && i < usage->counted; i++)
		ns = earlier(ns, usage->entries[i]);
	return ns;
}

/* Which took most of a stall: the gap before the launch, its call, or the wait for the GPU. */
enum part {
	PART_GAP,
	PART_CALL,
	PART_QUEUE,
};

static enum part largest_part(const struct launch *launch, const struct cudalat_stall *stall)
{
	int64_t half_ns = (stall->end_ns - stall->start_ns) / 2;

	if (launch->enter_ns - stall->start_ns > half_ns)
		return PART_GAP;
	return stall->end_ns - launch->exit_ns > half_ns ? PART_QUEUE : PART_CALL;
}

/* `previous` is the launch before it in its stream, or NULL. */
static void emit_stall(struct usage *usage, const struct launch *launch,
		       const struct launch *previous, struct cudalat_stall stall)
{
	enum part part = largest_part(launch, &stall);

	stall.since_ns = context_start(usage, earlier(stall.start_ns, launch->enter_ns));
	stall.until_ns = launch->exit_ns + 1;
	stall.device = launch->device;
	/* Keep the stream's previous launch: only it shows when this work was ready to run. */
	if (previous && part != PART_GAP && launch->same_stream <= FURTHEST_PREVIOUS)
		stall.since_ns = earlier(stall.since_ns, previous->enter_ns);
	if (stall.kind != CUDALAT_STALL_IDLE)
		stall.correlation = launches_trace_id(usage->launches, launch->correlation, false);
	if (stall.kind != CUDALAT_STALL_RUN) {
		const struct device_usage *device = &usage->devices[launch->device];

		stall.group = launch->stratum.group | part << GROUP_PART_SHIFT;
		stall.place = launch->stratum.place;
		/* Work that ran meanwhile may be the culprit, whose place the finding then has. */
		if (part != PART_GAP && device->busy_until_ns > launch->enter_ns)
			stall.place = cudalat_checksum_step(stall.place, device->last_kernel + 1);
		stall.excused_ns =
			earlier((int64_t)launch->stratum.marked_ns, stall.end_ns - stall.start_ns);
	}
	emit(usage->emitter, CUDALAT_EVENT_STALL, &stall);
}

/* Time that is lost in several streams at once counts once. */
static void emit_lateness(struct usage *usage, const struct launch *launch,
			  const struct launch *previous, struct cudalat_stall stall)
{
	struct device_usage *device = &usage->devices[launch->device];
	int64_t shared_ns = earlier(stall.end_ns, device->late_end_ns) -
			    later(stall.start_ns, device->late_start_ns);

	if (stall.kind == CUDALAT_STALL_WAIT && shared_ns > (stall.end_ns - stall.start_ns) / 2) {
		stall.kind = CUDALAT_STALL_SHARED_WAIT;
	} else {
		device->late_start_ns = stall.start_ns;
		device->late_end_ns = stall.end_ns;
	}
	emit_stall(usage, launch, previous, stall);
}

static void count_launch(struct usage *usage, const struct launch *launch, int64_t at_ns,
			 int64_t short_ns)
{
	struct cudalat_usage *sums = &usage->devices[launch->device].sums;

	sums->launches++;
	sums->short_gaps_ns += short_ns;
	sums->short_gaps += short_ns > 0;
	usage->entries[usage->counted++ % CONTEXT_LAUNCHES] = launch->enter_ns;
	if (!usage->start_ns)
		usage->start_ns = at_ns;
	usage->end_ns = later(usage->end_ns, at_ns + 1);
}

/* The usual run follows the median, by a small step toward each new one. */
static void check_run(struct usage *usage, const struct launch *launch)
{
	uint32_t key = (uint32_t)launch->kernel << 8 | launch->stratum.shape;
	struct usual_run *usual = &usage->usual_runs[cudalat_checksum_step(key, 0) % USUAL_RUNS];
	float ns = launch->run_ns;

	if (usual->key != key || ns < usual->ns / SLOW_RUN_FACTOR || usual->ns < 1)
		*usual = (struct usual_run){ key, ns };
	if (ns > SLOW_RUN_FACTOR * usual->ns && ns - usual->ns >= SHORTEST_STALL_NS)
		emit_lateness(usage, launch, NULL,
			      (struct cudalat_stall){ launch->start_ns, launch->end_ns,
						      .excused_ns = (int64_t)usual->ns,
						      .place = key, .kind = CUDALAT_STALL_RUN });
	usual->ns *= ns > usual->ns ? 1.01F : 0.99F;
}

static void count_work(struct usage *usage, uint64_t number)
{
	const struct launch *launch = launch_at(usage->launches, number);

	if (!launch)
		return;

	const struct launch *previous = previous_in_stream(usage->launches, number);
	struct device_usage *device = &usage->devices[launch->device];
	int64_t start_ns = launch->start_ns, busy_until_ns = device->busy_until_ns ?: start_ns;
	int64_t idle_ns = later(start_ns - busy_until_ns, 0);
	int64_t wanted_ns = later(launch->enter_ns - (int64_t)launch->stratum.lead_ns,
				  previous ? previous->end_ns : 0);
	int64_t added_ns = later(launch->end_ns - later(start_ns, busy_until_ns), 0);
	/* Between a graph's nodes. */
	int64_t within_ns = launch->has_nodes ? later(added_ns - (int64_t)launch->run_ns, 0) : 0;

	if (start_ns - wanted_ns - idle_ns >= later(idle_ns, SHORTEST_STALL_NS))
		emit_lateness(
			usage, launch, previous,
			(struct cudalat_stall){ wanted_ns, start_ns, .kind = CUDALAT_STALL_WAIT });
	else if (idle_ns >= SHORTEST_STALL_NS)
		emit_stall(usage, launch, previous,
			   (struct cudalat_stall){ busy_until_ns, start_ns,
						   .kind = CUDALAT_STALL_IDLE });
	check_run(usage, launch);
	count_launch(usage, launch, start_ns,
		     within_ns + (idle_ns < SHORTEST_STALL_NS ? idle_ns : 0));
	device->sums.busy_ns += added_ns - within_ns;
	if (launch->end_ns > busy_until_ns)
		device->last_kernel = launch->kernel;
	device->busy_until_ns = later(busy_until_ns, launch->end_ns);
}

static void count_first_queued(struct usage *usage)
{
	struct queued *heap = usage->queued, last = heap[--usage->queued_count];
	unsigned at = 0, child;

	count_work(usage, heap[0].number);
	for (; (child = 2 * at + 1) < usage->queued_count; at = child) {
		child += child + 1 < usage->queued_count &&
			 heap[child + 1].start_ns < heap[child].start_ns;
		if (last.start_ns <= heap[child].start_ns)
			break;
		heap[at] = heap[child];
	}
	heap[at] = last;
}

static void count_queued_before(struct usage *usage, int64_t ns)
{
	while (usage->queued_count &&
	       (usage->queued[0].start_ns < ns || usage->queued_count == MAX_QUEUED))
		count_first_queued(usage);
}

void usage_note_complete(struct usage *usage, uint64_t number)
{
	const struct launch *launch = launch_at(usage->launches, number);
	struct queued *heap = usage->queued;
	unsigned at;

	if (!launch->start_ns)
		return;
	count_queued_before(usage, launch->enter_ns);
	for (at = usage->queued_count++; at && heap[(at - 1) / 2].start_ns > launch->start_ns;
	     at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = (struct queued){ launch->start_ns, number };
}

void usage_note_work(struct launch *launch, const struct cudalat_operation *operation)
{
	launch->has_nodes = launch->start_ns != 0;
	launch->start_ns = earlier(launch->start_ns ?: INT64_MAX, operation->start_ns);
	launch->run_ns += (float)(operation->end_ns - operation->start_ns);
	launch->device = operation->device;
	launch->stratum.shape = cudalat_checksum_step(operation->size << 8, operation->kind);
}

static void count_untimed(struct usage *usage)
{
	const struct launch *launch = &usage->untimed;
	int64_t end_ns = launch->start_ns;
	bool is_stall =
		usage->untimed_since_ns && end_ns - usage->untimed_since_ns >= SHORTEST_STALL_NS;

	if (!usage->is_untimed_due)
		return;
	usage->is_untimed_due = false;
	if (is_stall)
		emit_stall(usage, launch, NULL,
			   (struct cudalat_stall){ usage->untimed_since_ns, end_ns,
						   .kind = CUDALAT_STALL_IDLE });
	count_launch(usage, launch, end_ns, is_stall ? 0 : usage->untimed_idle_ns);
}

/* Without device times, a stall is the time from one launch or synchronize to the next launch. */
static void note_untimed(struct usage *usage, const struct cudalat_call *call, bool waits)
{
	int64_t handed_over_ns = waits ? call->enter_ns : call->exit_ns;

	count_untimed(usage);
	usage->untimed = (struct launch){ .enter_ns = call->enter_ns,
					  .exit_ns = call->exit_ns,
					  .start_ns = handed_over_ns,
					  .device = CUDALAT_NO_DEVICE };
	usage->is_untimed_due = true;
	usage->untimed_since_ns = usage->silent_since_ns;
	usage->untimed_idle_ns =
		usage->synchronized_ns ? later(handed_over_ns - usage->synchronized_ns, 0) : 0;
	strata_note_launch(&usage->strata, call, &usage->untimed.stratum);
}

void usage_note_call(struct usage *usage, const struct cudalat_call *call, unsigned call_class)
{
	struct launch *launch = call->flags & CUDALAT_CALL_EXPECTS_OPERATION
					? launch_at(usage->launches, usage->launches->next - 1)
					: NULL;
	bool waits = class_synchronizes(call_class) || call->flags & CUDALAT_CALL_BLOCKING;
	bool launches = class_starts_gpu_work(call_class) && !call->result &&
			!(call->flags & (CUDALAT_CALL_CAPTURED | CUDALAT_CALL_NESTED));

	if (launch && !launch->host_function)
		strata_note_launch(&usage->strata, call, &launch->stratum);
	else if (launches && !device_source->gives_times())
		note_untimed(usage, call, waits);
	else
		strata_note_call(&usage->strata, call, waits);
	if (launches || (waits && usage->silent_since_ns)) {
		usage->silent_since_ns = call->exit_ns;
		usage->synchronized_ns = waits ? call->exit_ns : 0;
	}
}

static void emit_sums(struct usage *usage)
{
	int64_t since_ns = context_start(usage, usage->end_ns);

	for (unsigned i = 0; i < usage->queued_count; i++) {
		const struct launch *launch = launch_at(usage->launches, usage->queued[i].number);

		since_ns = earlier(since_ns, launch ? launch->enter_ns : since_ns);
	}
	for (unsigned device = 0; device <= CUDALAT_NO_DEVICE; device++) {
		struct cudalat_usage *sums = &usage->devices[device].sums;

		if (!sums->launches)
			continue;
		sums->start_ns = usage->start_ns;
		sums->end_ns = usage->end_ns;
		sums->since_ns = since_ns;
		sums->device = device;
		emit(usage->emitter, CUDALAT_EVENT_USAGE, sums);
		*sums = (struct cudalat_usage){ 0 };
	}
	usage->start_ns = usage->end_ns;
	usage->emitted = usage->counted;
}

void usage_advance(struct usage *usage, const struct cudalat_progress *progress)
{
	uint64_t fresh;

	count_untimed(usage);
	count_queued_before(usage, progress->complete_ns);
	fresh = usage->counted - usage->emitted;
	if (fresh >= USAGE_LAUNCHES || (fresh && progress->at_ns - usage->start_ns >= USAGE_NS))
		emit_sums(usage);
}
