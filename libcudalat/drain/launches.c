#include "launches.h"

/* Host functions number themselves, apart from CUPTI's ids and within what JSON keeps exact. */
#define HOST_FUNCTION_IDS (1ULL << 52)

void launches_init(struct launches *launches)
{
	launches->next = launches->oldest_open = 1;
}

uint64_t launches_trace_id(struct launches *launches, uint32_t correlation, bool host_function)
{
	int64_t wide = (int64_t)launches->last_correlation +
		       (int32_t)(correlation - (uint32_t)launches->last_correlation);

	if (host_function)
		return HOST_FUNCTION_IDS | correlation;
	return launches->last_correlation && wide > 0 ? (uint64_t)wide : correlation;
}

/* A call may be written after later ones of other threads. The watermark must not pass it. */
static void hold_watermark(struct launches *launches, uint64_t number, int64_t exit_ns)
{
	struct launch *ahead;

	while (--number >= launches->oldest_open && (ahead = launch_at(launches, number)) &&
	       ahead->earliest_ns > exit_ns)
		ahead->earliest_ns = exit_ns;
}

void launches_add(struct launches *launches, struct cudalat_call *call, const struct raw_call *raw,
		  struct stream *stream)
{
	uint64_t number = launches->next++;
	uint32_t *newest = &launches->newest_by_hash[raw->correlation % LAUNCHES];
	struct launch *launch = &launches->items[number % LAUNCHES];

	call->correlation = launches_trace_id(launches, raw->correlation, raw->host_function);
	if (!raw->host_function)
		launches->last_correlation = call->correlation;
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
		.ended_in_call = raw->awaits_own_copy,
		.partition = raw->partition,
	};
	*newest = number;
	hold_watermark(launches, number, call->exit_ns);
	if (!stream)
		return;
	if (stream->last_work)
		launch->same_stream =
			number - stream->last_work <= LAUNCHES ? number - stream->last_work : 0;
	stream->last_work = number;
}

static void note_ended(struct launch *launch, const struct cudalat_call *sync)
{
	int64_t us = (sync->exit_ns - launch->exit_ns) / 1000 + 1;

	if (launch->exit_ns < sync->enter_ns && !launch->ended_within_us)
		launch->ended_within_us = us < UINT32_MAX ? us : 0;
}

void launches_follow_stream_sync(struct launches *launches, struct stream *stream,
				 const struct cudalat_call *sync)
{
	uint64_t number = stream->last_work;

	for (struct launch *launch;
	     (launch = launch_at(launches, number)) && launch->exit_ns > stream->finished_ns;
	     number = launch->same_stream ? number - launch->same_stream : 0)
		note_ended(launch, sync);
	stream_finish_until(stream, sync->enter_ns);
}

/* Of a stream whose creation was not seen, the context is a guess. */
void launches_follow_context_sync(struct launches *launches, struct context *context,
				  const struct cudalat_call *sync)
{
	struct launch *launch;

	for (uint64_t number = launches->next - 1;
	     number >= launches->oldest_open && (launch = launch_at(launches, number)) &&
	     launch->exit_ns > context->finished_ns;
	     number--) {
		const struct stream *stream = stream_of(launch);

		if (stream && stream->context == context && stream->kind != CUDALAT_STREAM_UNKNOWN)
			note_ended(launch, sync);
	}
	context->finished_ns = later(context->finished_ns, sync->enter_ns);
}

uint64_t launches_find(struct launches *launches, uint32_t correlation, bool host_function)
{
	uint32_t newest = launches->newest_by_hash[correlation % LAUNCHES];
	uint64_t number = launches->next - (uint32_t)((uint32_t)launches->next - newest);
	const struct launch *launch;

	for (; (launch = launch_at(launches, number)); number -= launch->same_hash) {
		if (launch->correlation == correlation && launch->host_function == host_function)
			return number;
		if (!launch->same_hash)
			break;
	}
	return 0;
}

bool launches_have_all_ended(struct launches *launches)
{
	const struct launch *launch;

	for (uint64_t number = launches->next - 1;
	     number >= launches->oldest_open && (launch = launch_at(launches, number)); number--)
		if (!launch->end_ns && !has_ended(launch))
			return false;
	return true;
}
