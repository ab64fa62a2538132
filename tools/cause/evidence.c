/* Adds the evidence that is written late: spans, thread times, throttles and stacks. */
#include "context.h"

/* NVML's list is read rarely; a process seen this long before or after a stall counts. */
#define NEIGHBOUR_REACH_NS (17 * SECOND)

static bool is_own_span(const struct stall_context *context, const struct cudalat_span *span)
{
	if (span->correlation && span->correlation == context->stall.call.correlation)
		return true;
	return span->tid == context->stall.call.tid;
}

/* CUPTI's spans name no thread. One that outlasts a call on either side was not made in it. */
static bool is_others_span(const struct stall_context *context, const struct cudalat_span *span)
{
	return span->tid || (context->stall.phase == PHASE_CALL &&
			     (span->start_ns < context->stall.call.enter_ns - CLOCK_SLACK_NS ||
			      span->end_ns > context->stall.call.exit_ns + CLOCK_SLACK_NS));
}

static void gather_spans(const struct log *log, struct stall_context *context,
			 struct span_facts *facts)
{
	const struct call *call = &context->stall.call;
	struct log_cursor cursor = log_search(log, MIN(context->stall.during.start, call->enter_ns),
					      MAX(context->stall.during.end, call->exit_ns));
	int64_t longest = 0;

	for (const struct cudalat_span *span; (span = log_next(&cursor));) {
		int64_t ns = pieces_overlap(&context->stall.stalled, span->start_ns, span->end_ns);
		bool own = is_own_span(context, span), others = is_others_span(context, span);

		if (span->kind == CUDALAT_SPAN_SWITCHED_OUT &&
		    (int64_t)span->detail != context->stall.gpu->device->ordinal)
			continue;
		if (own || !others)
			facts->in_call |=
				span->start_ns < call->exit_ns && span->end_ns > call->enter_ns;
		accumulate(own	    ? &facts->own_ns
			   : others ? &facts->other_ns
				    : &facts->unowned_ns,
			   ns);
		if (span->kind == CUDALAT_SPAN_TRACER && !own && context->thread.cpu >= 0 &&
		    span->detail == (uint32_t)context->thread.cpu + 1)
			accumulate(&context->tracer_on_cpu_ns, ns);
		if (ns > longest) {
			longest = ns;
			facts->detail = span->detail;
			facts->tid = span->tid;
			facts->end_ns = span->end_ns;
		}
	}
}

/* `ns` fell somewhere in a reading, of which `inside` lies in the stall and `outside` does not. */
static void add_bounds(struct bounds *bounds, int64_t ns, int64_t inside, int64_t outside)
{
	bounds->least += CLAMP(ns - outside, 0, inside);
	bounds->most += CLAMP(ns, 0, inside);
}

static void add_reading(struct thread_facts *facts, const struct cudalat_thread_time *time,
			int64_t inside)
{
	int64_t whole = time->end_ns - time->start_ns, outside = whole - inside;
	int64_t running = MIN(time->running_ns, whole);
	int64_t runnable = CLAMP(time->runnable_ns, 0, whole - running);
	int64_t wanting = reading_wanting_ns(time);
	/* If it was not switched out either, a hypervisor or interrupts took it, unseen. */
	struct bounds surely = { 0 }, perhaps = { 0 };

	add_bounds(&surely, time->preemptions ? wanting : runnable, inside, outside);
	add_bounds(&perhaps, wanting, inside, outside);
	facts->runnable.least += surely.least;
	facts->runnable.most += perhaps.most;
	facts->runnable_unknown |= time->runnable_ns < 0 && time->sleeps;
	facts->covered_ns += inside;
	accumulate(&facts->outside_ns, outside);
	add_bounds(&facts->running, running, inside, outside);
	add_bounds(&facts->asleep, whole - running - wanting, inside, outside);
	facts->preemptions += time->preemptions;
	facts->system_ns += MIN(time->system_ns, inside);
	accumulate(&facts->children_ns, time->children_ns);
	facts->minor_faults += time->minor_faults;
	facts->major_faults += time->major_faults;
	facts->sleeps += time->sleeps;
	facts->cpu = time->cpu;
	facts->numa_node = time->numa_node;
}

static void gather_thread_times(const struct log *log, struct stall_context *context)
{
	struct log_cursor cursor =
		log_search(log, context->stall.during.start, context->stall.during.end);
	int64_t at = context->stall.during.start;

	context->thread.cpu = context->thread.numa_node = -1;
	/* Readings overlap a little. Each counts from the end of the one before. */
	for (const struct cudalat_thread_time *time;
	     at < context->stall.during.end && (time = log_next(&cursor));) {
		if (time->tid != context->stall.call.tid)
			continue;

		int64_t inside = pieces_overlap(&context->stall.stalled, MAX(at, time->start_ns),
						time->end_ns);

		if (inside)
			add_reading(&context->thread, time, inside);
		at = time->end_ns;
	}
}

static void gather_throttles(const struct log *log, struct stall_context *context)
{
	/* The kernel adds to a cgroup's throttled time only as the throttling ends. */
	struct log_cursor cursor =
		log_search(log, context->stall.during.start, context->stall.during.end + MS);

	for (const struct cudalat_throttle *throttle; (throttle = log_next(&cursor));) {
		if (throttle->start_ns > context->stall.during.end + MS)
			continue;

		int64_t sum = context->throttle.throttled_ns;

		accumulate(&sum, throttle->throttled_ns);
		context->throttle = *throttle;
		context->throttle.throttled_ns = sum;
	}
}

static void gather_neighbour(const struct log *log, struct stall_context *context)
{
	int64_t at = context->stall.during.end, nearest = NEIGHBOUR_REACH_NS;
	struct log_cursor cursor = log_search(log, at - nearest, at + nearest);

	for (const struct cudalat_neighbour *neighbour; (neighbour = log_next(&cursor));) {
		if (neighbour->device != context->stall.gpu->device->ordinal)
			continue;
		if (ABS(neighbour->at_ns - at) < nearest) {
			nearest = ABS(neighbour->at_ns - at);
			context->neighbour = *neighbour;
			context->other_neighbours = 0;
		} else if (context->neighbour.program &&
			   neighbour->at_ns == context->neighbour.at_ns) {
			context->other_neighbours++;
		}
	}
}

static void gather_stack(struct stall_context *context)
{
	const struct call *call = &context->stall.call;
	const struct hold *hold = &context->stall.hold;

	if (is_behind_copy(&context->stall))
		context->stack = model_site(context->model, hold->tid, hold->start_ns);
	else if (hold->start_ns)
		context->host_function = model_site(context->model, 0, hold->start_ns);
	if (context->resumed.api)
		context->stack = model_site(context->model, call->tid, context->resumed.enter_ns);
	context->stack_of_earlier_call = context->stack && context->resumed.api &&
					 context->resumed.enter_ns != call->enter_ns;
	if (!context->stack && !is_behind_copy(&context->stall))
		context->stack = model_site(context->model, call->tid, call->enter_ns);
	if (!context->stack && call->kernel) {
		context->stack = catalog_stack(&context->model->catalog, call->kernel->stack);
		context->stack_of_first_launch =
			context->stack && !(call->flags & CUDALAT_CALL_FIRST_LAUNCH);
	}
	if (context->stack && !context->stack->python_count)
		context->caller = python_caller_at(context->model, call->tid, call->enter_ns);
}

static void gather_stops(const struct log *log, struct stall_context *context)
{
	struct log_cursor cursor =
		log_search(log, context->stall.during.start, context->stall.during.end);

	for (const struct cudalat_stop *stop; (stop = log_next(&cursor));) {
		int64_t ns = pieces_overlap(&context->stall.stalled, stop->start_ns, stop->end_ns);

		accumulate(&context->stopped_ns, ns);
		context->stopped_by_kernel |= ns && stop->by_kernel;
	}
}

static bool is_refuted(const struct stall_context *context)
{
	int64_t ns = pieces_length(&context->stall.stalled);

	if (context->stall.phase == PHASE_CALL)
		return false;
	if (coverage_within(&context->model->trust.records_lost, context->stall.during))
		return true;
	/* The job does overlap its work, so the GPU was not left without kernels. */
	if (is_behind_copy(&context->stall))
		return context->kernels.ns || context->forgotten_work_ns;
	if (context->stall.has_small_grid)
		return context->kernels.ns + context->forgotten_work_ns > ns / 2;
	if (context->stall.phase != PHASE_GAP)
		return false;
	return (context->stall.timed ? context->busy_ns
				     : coverage_within(&context->detector->long_calls,
						       context->stall.during)) > ns / 10;
}

void evidence_gather_unsliced(struct stall_context *context)
{
	const struct evidence *evidence = &context->model->evidence;

	gather_stack(context);
	if (!is_on_host(context)) {
		context->thread.cpu = -1;
		gather_neighbour(&evidence->neighbours, context);
	} else {
		gather_thread_times(&evidence->thread_times, context);
		gather_throttles(&evidence->throttles, context);
		gather_stops(&evidence->stops, context);
		whereabouts_gather(context);
	}
	for (int kind = 0; kind < SPAN_KINDS; kind++)
		gather_spans(&evidence->spans[kind], context, &context->spans[kind]);
	context->evidence_lost =
		coverage_within(&context->model->trust.evidence_lost, context->stall.during) > 0;
}

void evidence_gather(struct stall_context *context, struct model *model)
{
	const struct past_call *holder = &context->holder.call;

	if (context->holder.process == &model->process)
		context->holder.stack = model_site(model, holder->tid, holder->enter_ns);
	if (model != context->model)
		return;
	context->refuted = is_refuted(context);
	context->slices = slices_cut(context);
	context->has_evidence = true;
	if (!context->slices)
		evidence_gather_unsliced(context);
	for (size_t i = 0; context->slices && i < context->slices->len; i++)
		evidence_gather_unsliced(&g_array_index(context->slices, struct stall_context, i));
}

void evidence_release(struct stall_context *context)
{
	thread_place_clear(&context->place);
	for (size_t i = 0; context->slices && i < context->slices->len; i++)
		thread_place_clear(&g_array_index(context->slices, struct stall_context, i).place);
	g_clear_pointer(&context->slices, g_array_unref);
}
