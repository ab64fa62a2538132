#include "pairing.h"

#include "cupti/client.h"
#include "emit.h"
#include "hook/api.h"
#include "kernels.h"
#include "record.h"
#include "sink/chunks.h"
#include "tally.h"
#include "withheld.h"

/* A record that comes more than this many launches after its own stays unpaired. */
#define LAUNCHES (1U << 17)
/* A flush is asked for long before that: a slow thread's records can lie behind many others. */
#define CROWD_LAUNCHES (LAUNCHES / 6)
/* Host functions number themselves, apart from CUPTI's ids and within what JSON keeps exact. */
#define HOST_FUNCTION_IDS (1ULL << 52)

/* A graph's nodes come one by one, and nothing says which is the last. */
#define NODE_WAIT_NS (2 * SECOND)
#define NODE_WAIT_AFTER_END_NS (400 * MILLISECOND) /* longer than between two flushes */
#define NODE_WAIT_AFTER_NEXT_NS (30 * MILLISECOND)
/* No record is given up sooner. */
#define RECORD_WAIT_NS (5 * SECOND)
#define UNFINISHED_NS SECOND
/* More launches than queues and buffers hold: if all lack records, it is not for a hung kernel. */
#define SILENT_MANY 70000
#define SILENT_FEW 10
#define SILENCE_NS (3 * SECOND)
/* How far a device time may lie beyond the arrival of its record. */
#define CLOCK_SLACK_NS MILLISECOND
/* And how far beyond the return of a synchronize that waited for it. */
#define SYNC_SLACK_NS 100000
/* So many launches before a stall tell what is usual there, and what its stream was doing. */
#define CONTEXT_LAUNCHES 100

/* Launches are numbered from 1, and refer to each other by how far back they lie. */
struct launch {
	int64_t enter_ns, exit_ns;
	int64_t earliest_ns; /* the first exit among this launch and those written after it */
	int64_t start_ns;    /* of its first operation, until that is measured; else 0 */
	int64_t end_ns;	     /* of its work so far, or 0 */
	int64_t settled_ns;  /* from then on no more records are expected; 0 before the first */
	struct stream *stream;
	uint32_t stream_id; /* tells whether `stream` is still the same */
	uint32_t correlation;
	uint32_t same_hash, same_stream;
	int32_t tid;
	uint16_t kernel;
	uint16_t api : 13;
	uint16_t host_function : 1, awaits_others : 1, blocking : 1;
	uint8_t device;
	bool ended_in_call;
	uint32_t ended_within_us; /* of its call's exit, as a synchronize showed; or 0 */
};

static struct launch launches[LAUNCHES];
static uint32_t newest_by_hash[LAUNCHES];

static struct {
	uint64_t next, oldest_open;
	uint64_t next_when_crowded;
	uint64_t awaited, since_last_record;
	uint64_t last_correlation;
	uint64_t first_unmeasured, last_unmeasured; /* 0 if there is none */
	int64_t unanswered_ns;	   /* when the first launch since the last record was entered */
	int64_t few_unanswered_ns; /* when the SILENT_FEW-th returned */
	int64_t device_busy_until_ns[CUDALAT_NO_DEVICE + 1];
	bool silent;
} state = { .next = 1 };

static _Atomic int64_t oldest_awaited_ns = INT64_MAX;
static _Atomic bool became_crowded;
/* Launches before this one belong to an earlier recording. */
static uint64_t first_number;

void pairing_forget(void)
{
	first_number = state.next;
	state = (__typeof__(state)){ .next = first_number, .oldest_open = first_number };
	oldest_awaited_ns = INT64_MAX;
	withheld_forget();
}

int64_t pairing_oldest_awaited_ns(void)
{
	return oldest_awaited_ns;
}

bool pairing_became_crowded(void)
{
	return atomic_exchange(&became_crowded, false);
}

static int64_t later(int64_t a, int64_t b)
{
	return a > b ? a : b;
}

/* NULL if it is too old to be remembered. */
static struct launch *launch_at(uint64_t number)
{
	return number >= first_number && number < state.next && state.next - number <= LAUNCHES
		       ? &launches[number % LAUNCHES]
		       : NULL;
}

static struct stream *stream_of(const struct launch *launch)
{
	return launch->stream && launch->stream->id == launch->stream_id ? launch->stream : NULL;
}

/* Shown by a wait that returned, or by later work in its stream. */
static bool has_ended(const struct launch *launch)
{
	const struct stream *stream = stream_of(launch);

	return !stream || launch->ended_in_call ||
	       launch->exit_ns <= later(stream->finished_ns, stream->context->finished_ns);
}

static bool all_work_has_ended(void)
{
	const struct launch *launch;

	for (uint64_t number = state.next - 1;
	     number >= state.oldest_open && (launch = launch_at(number)); number--)
		if (!launch->end_ns && !has_ended(launch))
			return false;
	return true;
}

uint64_t pairing_widen(uint32_t correlation)
{
	int64_t wide = (int64_t)state.last_correlation +
		       (int32_t)(correlation - (uint32_t)state.last_correlation);

	return state.last_correlation && wide > 0 ? (uint64_t)wide : correlation;
}

static uint64_t trace_id(uint32_t correlation, bool host_function)
{
	return host_function ? HOST_FUNCTION_IDS | correlation : pairing_widen(correlation);
}

/* The legacy default stream and the blocking streams wait for each other. */
static bool joins_other_streams(struct stream *stream, uint64_t number)
{
	struct context *context = stream->context;
	bool is_legacy = stream->kind == CUDALAT_STREAM_LEGACY;

	if (stream->kind == CUDALAT_STREAM_NON_BLOCKING)
		return false;
	*(is_legacy ? &context->last_legacy_work : &context->last_blocking_work) = number;
	return (is_legacy ? context->last_blocking_work : context->last_legacy_work) >
	       stream->last_work;
}

/* A call that takes its stack is written late, after calls of other threads that returned later. */
static void hold_watermark(uint64_t number, int64_t exit_ns)
{
	struct launch *ahead;

	while (--number >= state.oldest_open && (ahead = launch_at(number)) &&
	       ahead->earliest_ns > exit_ns)
		ahead->earliest_ns = exit_ns;
}

static void add_launch(const struct cudalat_call *call, const struct raw_call *raw,
		       struct stream *stream)
{
	uint64_t number = state.next++;
	uint32_t *newest = &newest_by_hash[raw->correlation % LAUNCHES];
	struct launch *launch = &launches[number % LAUNCHES];

	*launch = (struct launch){
		.enter_ns = call->enter_ns,
		.exit_ns = call->exit_ns,
		.earliest_ns = call->exit_ns,
		.stream = stream,
		.stream_id = call->stream,
		.correlation = raw->correlation,
		.same_hash = (uint32_t)number - *newest,
		.tid = call->tid,
		.kernel = call->kernel,
		.api = call->api,
		.host_function = raw->host_function,
		.awaits_others = true,
		.blocking = !!(call->flags & CUDALAT_CALL_BLOCKING),
		.ended_in_call = raw->awaits_own_copy,
	};
	*newest = number;
	hold_watermark(number, call->exit_ns);
	state.awaited += !raw->host_function;
	if (!raw->host_function && !state.since_last_record++)
		state.unanswered_ns = call->enter_ns;
	if (state.since_last_record == SILENT_FEW)
		state.few_unanswered_ns = call->exit_ns;
	if (!stream)
		return;
	launch->awaits_others = joins_other_streams(stream, number) || stream->awaits_others;
	if (stream->last_work)
		launch->same_stream =
			number - stream->last_work <= LAUNCHES ? number - stream->last_work : 0;
	stream->last_work = number;
	stream->awaits_others = false;
}

static void note_ended(struct launch *launch, const struct cudalat_call *sync)
{
	int64_t us = (sync->exit_ns - launch->exit_ns) / 1000 + 1;

	if (launch->exit_ns < sync->enter_ns && !launch->ended_within_us)
		launch->ended_within_us = us < UINT32_MAX ? us : 0;
}

static void follow_stream_sync(struct stream *stream, const struct cudalat_call *sync)
{
	uint64_t number = stream->last_work;

	for (struct launch *launch;
	     (launch = launch_at(number)) && launch->exit_ns > stream->finished_ns;
	     number = launch->same_stream ? number - launch->same_stream : 0)
		note_ended(launch, sync);
	streams_finish_until(stream, sync->enter_ns);
}

/* Of a stream whose creation was not seen, the context is a guess. */
static void follow_context_sync(struct context *context, const struct cudalat_call *sync)
{
	struct launch *launch;

	for (uint64_t number = state.next - 1;
	     number >= state.oldest_open && (launch = launch_at(number)) &&
	     launch->exit_ns > context->finished_ns;
	     number--) {
		const struct stream *stream = stream_of(launch);

		if (stream && stream->context == context && stream->kind != CUDALAT_STREAM_UNKNOWN)
			note_ended(launch, sync);
	}
	context->finished_ns = later(context->finished_ns, sync->enter_ns);
}

void pairing_call(struct cudalat_call *call, const struct raw_call *raw, struct stream *stream)
{
	unsigned call_class = apis[raw->api].call_class;

	withheld_note_call(call->enter_ns, call->exit_ns, all_work_has_ended);
	if (call->flags & CUDALAT_CALL_EXPECTS_OPERATION) {
		call->correlation = trace_id(raw->correlation, raw->host_function);
		if (!raw->host_function)
			state.last_correlation = call->correlation;
		add_launch(call, raw, stream);
	} else if (!stream || call->result || (call->flags & CUDALAT_CALL_CAPTURED)) {
		return;
	} else if (call_class == CUDALAT_CLASS_CONTEXT_SYNC) {
		follow_context_sync(stream->context, call);
	} else if (call_class == CUDALAT_CLASS_STREAM_SYNC ||
		   call_class == CUDALAT_CLASS_STREAM_QUERY) {
		follow_stream_sync(stream, call);
	} else if (call_class != CUDALAT_CLASS_EVENT_RECORD &&
		   call_class != CUDALAT_CLASS_STREAM_CREATE) {
		stream->awaits_others = true;
	}
}

/* The launch's number, or 0. */
static uint64_t find_launch(uint32_t correlation, bool host_function)
{
	uint32_t newest = newest_by_hash[correlation % LAUNCHES];
	uint64_t number = state.next - (uint32_t)((uint32_t)state.next - newest);
	const struct launch *launch;

	for (; (launch = launch_at(number)); number -= launch->same_hash) {
		if (launch->correlation == correlation && launch->host_function == host_function)
			return number;
		if (!launch->same_hash)
			break;
	}
	return 0;
}

static struct launch *previous_in_stream(uint64_t number)
{
	uint32_t back = launch_at(number)->same_stream;

	return back ? launch_at(number - back) : NULL;
}

/* The flight recorder's view of a launch's first operation: for how long did nothing run? */
static void measure(uint64_t number, const struct launch *launch)
{
	const struct launch *previous = previous_in_stream(number), *last = launch_at(number - 1);
	const struct launch *context = launch_at(number - CONTEXT_LAUNCHES);
	int64_t since_ns = (context ? context : launch)->enter_ns;
	int64_t *idle_ns = &state.device_busy_until_ns[launch->device];
	bool is_plain = !launch->awaits_others && (!previous || previous->end_ns);
	int64_t busy_ns = !is_plain ? *idle_ns : previous ? previous->end_ns : 0;
	int64_t delay_ns = later(launch->start_ns - later(launch->exit_ns, busy_ns), 0);

	if (is_plain)
		tally_duration(CUDALAT_TALLY_DELAY_NS, delay_ns);
	chunks_note_stall(STALL_DELAY, launch->start_ns - delay_ns, launch->start_ns, since_ns);
	if (!launch->blocking)
		chunks_note_stall(STALL_CALL, later(launch->enter_ns, busy_ns), launch->exit_ns,
				  since_ns);
	/* Another thread's records may be yet to come. */
	if (*idle_ns)
		chunks_note_stall(STALL_GAP,
				  later(*idle_ns, last && !last->end_ns ? last->exit_ns : 0),
				  launch->enter_ns, since_ns);
	*idle_ns = later(*idle_ns, launch->end_ns);
}

/* Records come unordered, so a round's are measured together, in the order of their launches. */
static void measure_round(void)
{
	for (uint64_t number = state.first_unmeasured; number && number <= state.last_unmeasured;
	     number++) {
		struct launch *launch = launch_at(number);

		if (!launch || !launch->start_ns)
			continue;
		measure(number, launch);
		launch->start_ns = 0;
	}
	state.first_unmeasured = state.last_unmeasured = 0;
}

/* Work runs between its call and the synchronize that waited for it, unless a clock has strayed. */
static bool is_possible(const struct cudalat_operation *operation, const struct launch *launch)
{
	return operation->start_ns >= launch->enter_ns &&
	       (!launch->ended_within_us ||
		operation->end_ns <=
			launch->exit_ns + launch->ended_within_us * 1000LL + SYNC_SLACK_NS);
}

static void pair(struct cudalat_operation *operation, uint64_t number, int64_t arrival_ns)
{
	struct launch *launch = launch_at(number);
	struct launch *previous = previous_in_stream(number);
	struct stream *stream = stream_of(launch);
	bool is_first = !launch->settled_ns,
	     is_node = operation->flags & CUDALAT_OPERATION_GRAPH_NODE;

	operation->flags |= CUDALAT_OPERATION_PAIRED;
	launch->settled_ns = arrival_ns;
	if (is_node)
		launch->settled_ns += has_ended(launch) ? NODE_WAIT_AFTER_END_NS : NODE_WAIT_NS;
	state.awaited -= is_first && !launch->host_function;
	if (is_first && previous && previous->settled_ns > arrival_ns + NODE_WAIT_AFTER_NEXT_NS)
		previous->settled_ns = arrival_ns + NODE_WAIT_AFTER_NEXT_NS;
	if (!is_possible(operation, launch))
		operation->flags |= CUDALAT_OPERATION_BAD_TIME;
	if (operation->flags & CUDALAT_OPERATION_BAD_TIME)
		return;

	operation->queue_ns = operation->start_ns - launch->exit_ns;
	launch->end_ns = later(launch->end_ns, operation->end_ns);
	if (stream)
		streams_finish_until(stream, launch->enter_ns);
	if (launch->host_function)
		return;
	if (is_first)
		tally_duration(CUDALAT_TALLY_QUEUE_NS, operation->queue_ns);
	if (is_first || operation->start_ns < launch->start_ns)
		launch->start_ns = operation->start_ns;
	launch->device = operation->device;
	if (!launch->start_ns) {
		/* More nodes of a graph that was measured in an earlier round. */
		int64_t *idle_ns = &state.device_busy_until_ns[launch->device];

		*idle_ns = later(*idle_ns, operation->end_ns);
		return;
	}
	if (!state.first_unmeasured || number < state.first_unmeasured)
		state.first_unmeasured = number;
	if (number > state.last_unmeasured)
		state.last_unmeasured = number;
}

static void emit_sight(int64_t at_ns, const char *reason)
{
	emit_fact(&(struct cudalat_event){
		CUDALAT_EVENT_SIGHT,
		.sight = { at_ns, CUDALAT_SENSE_DEVICE_TIMES, !reason, reason } });
}

static void count_operation(const struct cudalat_operation *operation)
{
	tally_count(CUDALAT_TALLY_OPERATIONS, 1);
	tally_count(CUDALAT_TALLY_PAIRED, !!(operation->flags & CUDALAT_OPERATION_PAIRED));
	tally_count(CUDALAT_TALLY_BAD_TIMES, !!(operation->flags & CUDALAT_OPERATION_BAD_TIME));
	state.since_last_record = 0;
	if (state.silent && cupti_gives_device_times())
		emit_sight(now_ns(), NULL);
	state.silent = false;
}

bool pairing_operation(const struct raw_operation *raw, bool may_wait)
{
	struct cudalat_operation operation = raw->operation;
	bool host_function = operation.kind == CUDALAT_OPERATION_HOST_FUNCTION;
	uint64_t number = find_launch(operation.correlation, host_function);

	if (!number && may_wait)
		return false;
	if (operation.start_ns <= 0 || operation.end_ns < operation.start_ns ||
	    operation.end_ns > raw->arrival_ns + CLOCK_SLACK_NS)
		operation.flags |= CUDALAT_OPERATION_BAD_TIME;
	operation.correlation = trace_id(operation.correlation, host_function);
	emit_boundary();
	if (number)
		pair(&operation, number, raw->arrival_ns);
	if (!host_function)
		count_operation(&operation);
	kernels_define(operation.kernel);
	emit(CUDALAT_EVENT_OPERATION, &operation);
	return true;
}

static bool is_open(const struct launch *launch, int64_t now)
{
	if (launch->settled_ns)
		return now < launch->settled_ns;
	return now - launch->exit_ns < RECORD_WAIT_NS ||
	       (may_be_withheld(launch->exit_ns) && cupti_gives_device_times() && !state.silent);
}

void pairing_progress(struct cudalat_progress *progress)
{
	const struct launch *oldest = NULL;

	measure_round();
	withheld_note_time(progress->at_ns, all_work_has_ended);
	if (state.next - state.oldest_open > LAUNCHES)
		state.oldest_open = state.next - LAUNCHES;
	while ((oldest = launch_at(state.oldest_open)) && !is_open(oldest, progress->at_ns))
		state.oldest_open++;
	progress->complete_ns = oldest && !progress->last ? oldest->earliest_ns : progress->at_ns;
	progress->awaited = state.awaited < UINT32_MAX ? state.awaited : UINT32_MAX;
	oldest_awaited_ns = oldest ? oldest->exit_ns : INT64_MAX;
	if (state.next - state.oldest_open >= CROWD_LAUNCHES &&
	    state.next - state.next_when_crowded >= CROWD_LAUNCHES) {
		state.next_when_crowded = state.next;
		became_crowded = true;
	}
}

static void emit_unfinished(const struct launch *launch, int64_t now)
{
	emit_boundary();
	streams_define(launch->stream);
	kernels_define(launch->kernel);
	emit(CUDALAT_EVENT_UNFINISHED,
	     &(struct cudalat_unfinished){
		     .at_ns = now,
		     .enter_ns = launch->enter_ns,
		     .correlation = trace_id(launch->correlation, launch->host_function),
		     .tid = launch->tid,
		     .stream = launch->stream_id,
		     .kernel = launch->kernel,
		     .api = emit_api(launch->api),
		     .returned = true,
	     });
}

static void note_silence(int64_t since_ns)
{
	static const char reason[] =
		"CUPTI stopped giving records; another profiler may have taken them";
	static bool said;

	state.silent = true;
	emit_sight(since_ns, reason);
	if (!said)
		say("no device times: %s", reason);
	said = true;
}

static void emit_all_unfinished(int64_t now)
{
	const struct launch *launch;

	for (uint64_t number = state.oldest_open;
	     (launch = launch_at(number)) && now - launch->exit_ns >= UNFINISHED_NS; number++) {
		if (launch->end_ns || has_ended(launch) || launch->stream->reported_ns == now)
			continue;
		launch->stream->reported_ns = now;
		emit_unfinished(launch, now);
	}
}

/* One missing record is no silence: some work has none, such as an empty graph. */
void pairing_check(int64_t now, bool last)
{
	if (!state.silent)
		emit_all_unfinished(now);
	if (state.silent || state.since_last_record < SILENT_FEW ||
	    !(last || cupti_gives_device_times()))
		return;
	if (last ||
	    (now - state.unanswered_ns > SILENCE_NS &&
	     (!may_be_withheld(state.few_unanswered_ns) || state.since_last_record > SILENT_MANY)))
		note_silence(state.unanswered_ns);
}
