/*
 * The simulated device. Work gets its start and end as soon as all that it follows has an end,
 * which is at once unless a host function is in the way. Such work is deferred to one thread.
 */
#include <stdatomic.h>
#include <string.h>

#include "driver.h"

#define SHORTEST_RUN_NS 100
#define BYTES_PER_NS 50
#define SPIN_NS 100000

pthread_mutex_t driver_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work_deferred = PTHREAD_COND_INITIALIZER;
static struct work *deferred, **deferred_end = &deferred;

static int64_t later(int64_t a, int64_t b)
{
	return a > b ? a : b;
}

/* The legacy stream and the blocking streams wait for one another. */
static const struct horizon *implicit_horizon(CUstream stream)
{
	if (stream == stream->context->legacy)
		return &stream->context->blocking;
	return stream->flags & CU_STREAM_NON_BLOCKING ? &stream->horizon
						      : &stream->context->legacy->horizon;
}

/* Moves every horizon that `work` is part of. */
static void advance(const struct work *work, int64_t end_ns, int pending)
{
	CUstream stream = work->stream;
	struct horizon *horizons[] = { &stream->horizon, &stream->context->all,
				       &stream->context->blocking };

	for (int i = 0; i < (stream->flags & CU_STREAM_NON_BLOCKING ? 2 : 3); i++) {
		horizons[i]->end_ns = later(horizons[i]->end_ns, end_ns);
		horizons[i]->pending += pending;
	}
	if (work->record) {
		work->record->horizon.end_ns = end_ns;
		work->record->horizon.pending += pending;
	}
}

static int64_t duration(const struct work *work)
{
	if (!work->activity.kind)
		return 0;
	return later(SHORTEST_RUN_NS,
		     work->kernel.run_ns + (int64_t)work->activity.bytes / BYTES_PER_NS);
}

static void take_effect(const struct work *work, CUcontext context)
{
	const struct activity *activity = &work->activity;
	uint64_t threads = 1;

	for (int i = 0; i < 3; i++)
		threads *= (uint64_t)activity->grid[i] * activity->block[i];
	if (work->kernel.sum)
		*work->kernel.sum += threads + activity->shared_bytes;
	if (work->kernel.faults)
		context->faulted = true;
	if (work->target && work->source)
		memmove(work->target, work->source, activity->bytes);
	else if (work->target)
		memset(work->target, work->fill, activity->bytes);
}

static int64_t earliest_start(const struct work *work)
{
	int64_t before =
		later(work->stream->horizon.end_ns, implicit_horizon(work->stream)->end_ns);

	if (work->await)
		before = later(before, work->await->horizon.end_ns);
	return later(work->ready_ns, before + (work->activity.kind ? STANDIN_GAP_NS : 0));
}

static void run(struct work *work)
{
	struct activity *activity = &work->activity;
	CUcontext context = work->stream->context;

	activity->start_ns = earliest_start(work) + work->kernel.delay_ns;
	activity->end_ns = activity->start_ns + (work->graph ? 0 : duration(work));
	take_effect(work, context);
	for (size_t i = 0; work->graph && i < work->graph->count; i++) {
		const struct work *node = &work->graph->nodes[i];

		take_effect(node, context);
		activity->end_ns += duration(node);
		if (node->host_function && !is_value_operation(node))
			node->host_function(node);
	}
	if (work->kernel.faults || activity->end_ns > STANDIN_NEVER)
		activity->end_ns = STANDIN_NEVER;
}

static void report_nodes(const struct tool *tool, const struct work *launch)
{
	int64_t time = launch->activity.start_ns;

	for (size_t i = 0; i < launch->graph->count; i++) {
		struct activity node = launch->graph->nodes[i].activity;

		node.start_ns = time;
		node.end_ns = time += duration(&launch->graph->nodes[i]);
		node.correlation = launch->activity.correlation;
		node.device = launch->activity.device;
		node.context = launch->activity.context;
		node.stream = launch->activity.stream;
		node.graph = launch->activity.graph;
		if (node.kind)
			tool->activity(&node);
	}
}

static void report(const struct tool *tool, const struct work *work)
{
	if (!tool || !work->activity.kind)
		return;
	if (work->graph && !tool->traces_whole_graphs())
		report_nodes(tool, work);
	else if (work->graph && !work->graph->traceable_whole)
		standin_crash("whole-graph records were started after the graph was made");
	else
		tool->activity(&work->activity);
}

static void *run_deferred(void *unused)
{
	for (;;) {
		struct work *work;

		pthread_mutex_lock(&driver_lock);
		while (!deferred)
			pthread_cond_wait(&work_deferred, &driver_lock);
		work = deferred;
		deferred = work->next;
		if (!deferred)
			deferred_end = &deferred;
		run(work);
		pthread_mutex_unlock(&driver_lock);

		if (work->host_function) {
			standin_sleep(work->activity.start_ns - standin_now());
			work->host_function(work);
			work->activity.end_ns = standin_now();
		}
		report(attached_tool, work);

		pthread_mutex_lock(&driver_lock);
		advance(work, work->activity.end_ns, -1);
		pthread_mutex_unlock(&driver_lock);
		free(work);
	}
	return unused;
}

static void defer(const struct work *work)
{
	static bool started;
	struct work *copy = standin_new(sizeof(*copy));

	*copy = *work;
	if (work->record || work->await)
		(work->record ? work->record : work->await)->was_deferred = true;
	*deferred_end = copy;
	deferred_end = &copy->next;
	advance(copy, 0, 1);
	pthread_cond_signal(&work_deferred);
	if (!started)
		standin_start_thread(run_deferred, NULL);
	started = true;
}

/* Whether `work` went into a graph. Waiting for a captured event pulls a stream in. */
static bool capture(CUstream stream, const struct work *work)
{
	if (work->await && work->await->capture)
		stream->capture = work->await->capture;
	if (work->record)
		work->record->capture = stream->capture;
	if (stream->capture && (work->activity.kind || work->host_function))
		graph_add(stream->capture, work);
	return stream->capture;
}

CUresult submit(CUstream stream, struct work *work)
{
	CUresult result = stream_find(&stream);
	bool runs;

	if (result)
		return result;
	if (atomic_exchange(&stream->ends_with_event, work->record) && work->may_overlap &&
	    standin_setting("STANDIN_STRICT", 0))
		standin_crash("an event came between two kernels that were to overlap");
	work->stream = stream;
	work->ready_ns = standin_now() + (work->activity.kind ? STANDIN_LATENCY_NS : 0);
	work->activity.correlation = current_call->tool ? current_call->data.correlationId : 0;
	work->activity.device = stream->context->device;
	work->activity.context = stream->context->id;
	work->activity.stream = stream->id;

	pthread_mutex_lock(&driver_lock);
	if (capture(stream, work)) {
		pthread_mutex_unlock(&driver_lock);
		return CUDA_SUCCESS;
	}
	/* The event may be recorded again before deferred work looks at it. */
	if (work->await && !work->await->horizon.pending) {
		work->ready_ns = later(work->ready_ns, work->await->horizon.end_ns);
		work->await = NULL;
	}
	runs = !work->host_function && !work->await && !stream->horizon.pending &&
	       !implicit_horizon(stream)->pending &&
	       !(work->record && work->record->horizon.pending);
	if (runs) {
		run(work);
		advance(work, work->activity.end_ns, 0);
	} else {
		defer(work);
	}
	pthread_mutex_unlock(&driver_lock);

	if (work->activity.kind)
		count_operation();
	if (runs)
		report(current_call->tool, work);
	return CUDA_SUCCESS;
}

CUresult submit_marker(CUstream stream)
{
	return submit(stream, &(struct work){ 0 });
}

CUresult submit_and_wait(struct work *work)
{
	CUresult result = submit(NULL, work);

	return result ? result : await_horizon(&work->stream->horizon);
}

static struct horizon read_horizon(const struct horizon *horizon)
{
	struct horizon copy;

	pthread_mutex_lock(&driver_lock);
	copy = *horizon;
	pthread_mutex_unlock(&driver_lock);
	return copy;
}

static bool faulted(void)
{
	return current_context() && current_context()->faulted;
}

CUresult query_horizon(const struct horizon *horizon)
{
	struct horizon seen = read_horizon(horizon);

	if (faulted())
		return CUDA_ERROR_ILLEGAL_ADDRESS;
	return seen.pending || seen.end_ns > standin_now() ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

void await_deferred(const struct horizon *horizon)
{
	while (read_horizon(horizon).pending)
		standin_sleep(SPIN_NS / 10);
}

CUresult await_horizon(const struct horizon *horizon)
{
	int64_t end_ns, left_ns;

	await_deferred(horizon);
	end_ns = read_horizon(horizon).end_ns;
	while (!faulted() && (left_ns = end_ns - standin_now()) > 0)
		if (left_ns > 2 * SPIN_NS)
			standin_sleep(left_ns - 2 * SPIN_NS);
	return faulted() ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
}
