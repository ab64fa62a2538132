#include "pairing.h"

#include "record/api.h"

/* This many open launches ask for a flush, well before the table forgets the oldest. */
#define CROWD_LAUNCHES (LAUNCHES / 6)

/* A graph's nodes come one by one, and nothing says which is the last. */
#define NODE_WAIT_NS (2 * SECOND)
#define NODE_WAIT_AFTER_END_NS (400 * MILLISECOND) /* longer than between two flushes */
#define NODE_WAIT_AFTER_NEXT_NS (30 * MILLISECOND)
/* No record is given up sooner. */
#define RECORD_WAIT_NS (5 * SECOND)
/* How far a device time may lie beyond the arrival of its record. */
#define CLOCK_SLACK_NS MILLISECOND
/* And how far beyond the return of a synchronize that waited for it. */
#define SYNC_SLACK_NS 100000

void pairing_init(struct pairing *pairing, struct streams *streams, struct kernels *kernels,
		  struct backlog *backlog, capacity_function *partition_capacity)
{
	pairing->emitter = streams->emitter;
	pairing->kernels = kernels;
	pairing->backlog = backlog;
	pairing->partition_capacity = partition_capacity;
	launches_init(&pairing->launches);
	pairing->usage.emitter = streams->emitter;
	pairing->usage.launches = &pairing->launches;
	pairing->overdue = (struct overdue){ .emitter = streams->emitter,
					     .kernels = kernels,
					     .streams = streams,
					     .launches = &pairing->launches,
					     .backlog = backlog,
					     .judged_end_ns = backlog->flush_end_ns };
	backlog->oldest_awaited_ns = INT64_MAX;
}

static bool leaves_work(const struct cudalat_call *call, const struct raw_call *raw)
{
	unsigned call_class = apis[raw->api].call_class;

	return !call->result && !(call->flags & CUDALAT_CALL_CAPTURED) && !raw->awaits_own_copy &&
	       (class_starts_gpu_work(call_class) || call_class == CUDALAT_CLASS_HOST_FUNCTION ||
		call_class == CUDALAT_CLASS_STREAM_OPAQUE);
}

void pairing_call(struct pairing *pairing, struct cudalat_call *call, const struct raw_call *raw,
		  struct stream *stream)
{
	unsigned call_class = apis[raw->api].call_class;

	overdue_note_call(&pairing->overdue, call);
	if (stream && leaves_work(call, raw))
		stream_note_work(stream, call);
	if (call->flags & CUDALAT_CALL_EXPECTS_OPERATION) {
		launches_add(&pairing->launches, call, raw, stream);
		if (!raw->host_function) {
			pairing->awaited++;
			overdue_note_launch(&pairing->overdue, call);
		}
	} else if (!stream || call->result || (call->flags & CUDALAT_CALL_CAPTURED)) {
		return;
	} else if (call_class == CUDALAT_CLASS_CONTEXT_SYNC) {
		launches_follow_context_sync(&pairing->launches, stream->context, call);
	} else if (call_class == CUDALAT_CLASS_STREAM_SYNC ||
		   call_class == CUDALAT_CLASS_STREAM_QUERY) {
		launches_follow_stream_sync(&pairing->launches, stream, call);
	}
}

/* Work runs between its call and the synchronize that waited for it, unless a clock has strayed. */
static bool is_possible(const struct cudalat_operation *operation, const struct launch *launch)
{
	return operation->start_ns >= launch->enter_ns &&
	       (!launch->ended_within_us ||
		operation->end_ns <=
			launch->exit_ns + launch->ended_within_us * 1000LL + SYNC_SLACK_NS);
}

static void pair(struct pairing *pairing, struct cudalat_operation *operation, uint64_t number,
		 int64_t arrival_ns)
{
	struct launch *launch = launch_at(&pairing->launches, number);
	struct launch *previous = previous_in_stream(&pairing->launches, number);
	struct stream *stream = stream_of(launch);
	bool is_first = !launch->settled_ns,
	     is_node = operation->flags & CUDALAT_OPERATION_GRAPH_NODE,
	     is_estimated = operation->flags & CUDALAT_OPERATION_ESTIMATED;

	operation->flags |= CUDALAT_OPERATION_PAIRED | launch->partition << CUDALAT_PARTITION_SHIFT;
	if (is_estimated)
		operation->kernel = launch->kernel;
	if (launch->partition)
		operation->capacity = pairing->partition_capacity(
			launch->partition, operation->device, operation->capacity);
	launch->settled_ns = arrival_ns;
	if (is_node)
		launch->settled_ns += has_ended(launch) ? NODE_WAIT_AFTER_END_NS : NODE_WAIT_NS;
	pairing->awaited -= is_first && !launch->host_function;
	if (is_first && previous && previous->settled_ns > arrival_ns + NODE_WAIT_AFTER_NEXT_NS)
		previous->settled_ns = arrival_ns + NODE_WAIT_AFTER_NEXT_NS;
	/* A node's record does not show that its graph has ended: later nodes may have none. */
	if (stream && operation->end_ns && !is_node && stream->submitted_ns == launch->exit_ns)
		stream->submitted_ns = 0;
	if (!is_possible(operation, launch))
		operation->flags |= CUDALAT_OPERATION_BAD_TIME;
	if (operation->flags & CUDALAT_OPERATION_BAD_TIME)
		return;

	operation->queue_ns = operation->start_ns - launch->exit_ns;
	launch->end_ns = later(launch->end_ns, operation->end_ns);
	if (stream)
		stream_finish_until(stream, launch->enter_ns);
	if (launch->host_function)
		return;
	if (is_first && !is_estimated)
		tally_duration(&pairing->emitter->tally, CUDALAT_TALLY_QUEUE_NS,
			       operation->queue_ns);
	usage_note_work(launch, operation);
}

static void count_operation(struct pairing *pairing, const struct cudalat_operation *operation)
{
	uint64_t *counts = pairing->emitter->tally.counts;

	counts[CUDALAT_TALLY_OPERATIONS]++;
	counts[CUDALAT_TALLY_PAIRED] += !!(operation->flags & CUDALAT_OPERATION_PAIRED);
	counts[CUDALAT_TALLY_BAD_TIMES] += !!(operation->flags & CUDALAT_OPERATION_BAD_TIME);
	overdue_note_record(&pairing->overdue);
}

bool pairing_operation(struct pairing *pairing, const struct raw_operation *raw, bool may_wait)
{
	struct cudalat_operation operation = raw->operation;
	bool host_function = operation.kind == CUDALAT_OPERATION_HOST_FUNCTION;
	uint64_t number = launches_find(&pairing->launches, operation.correlation, host_function);

	if (!number && may_wait)
		return false;
	if (operation.start_ns <= 0 || operation.end_ns < operation.start_ns ||
	    operation.end_ns > raw->arrival_ns + CLOCK_SLACK_NS)
		operation.flags |= CUDALAT_OPERATION_BAD_TIME;
	operation.correlation =
		launches_trace_id(&pairing->launches, operation.correlation, host_function);
	emit_boundary(pairing->emitter);
	if (number)
		pair(pairing, &operation, number, raw->arrival_ns);
	if (!host_function)
		count_operation(pairing, &operation);
	kernels_define(pairing->kernels, operation.kernel);
	emit(pairing->emitter, CUDALAT_EVENT_OPERATION, &operation);
	return true;
}

static bool is_open(struct pairing *pairing, const struct launch *launch, int64_t now)
{
	if (launch->settled_ns)
		return now < launch->settled_ns;
	return now - launch->exit_ns < RECORD_WAIT_NS ||
	       overdue_may_yet_come(&pairing->overdue, launch->exit_ns);
}

void pairing_progress(struct pairing *pairing, struct cudalat_progress *progress)
{
	const struct launch *oldest = NULL;

	overdue_note_time(&pairing->overdue, progress->at_ns);
	if (pairing->launches.next - pairing->launches.oldest_open > LAUNCHES)
		pairing->launches.oldest_open = pairing->launches.next - LAUNCHES;
	while ((oldest = launch_at(&pairing->launches, pairing->launches.oldest_open)) &&
	       !is_open(pairing, oldest, progress->at_ns))
		usage_note_complete(&pairing->usage, pairing->launches.oldest_open++);
	progress->complete_ns = oldest && !progress->last ? oldest->earliest_ns : progress->at_ns;
	usage_advance(&pairing->usage, progress);
	progress->awaited = pairing->awaited < UINT32_MAX ? pairing->awaited : UINT32_MAX;
	pairing->backlog->oldest_awaited_ns = oldest ? oldest->exit_ns : INT64_MAX;
	if (pairing->launches.next - pairing->launches.oldest_open >= CROWD_LAUNCHES &&
	    pairing->launches.next - pairing->next_when_crowded >= CROWD_LAUNCHES) {
		pairing->next_when_crowded = pairing->launches.next;
		pairing->backlog->is_crowded = true;
	}
}
