/* The calls and work around a stall, in its own process and in others. */
#include <string.h>

#include "context.h"

/* Blocked work that is freed within this of a launch's start was freed with it. */
#define TOGETHER_NS (30 * US)
/* A load of a module belongs to a launch that follows within this. */
#define LOAD_REACH_NS MS

/* A longer pause in a capture, or between calls for memory, is the program's own doing. */
#define CHORE_PAUSE_NS MS

/* Gathers a struct cover. */
struct covering {
	struct cover *cover;
	struct coverage covered;
	int64_t most_ns;
};

static void cover_with(struct covering *covering, const struct work *work, struct interval phase)
{
	int64_t ns = overlap(phase, work->start_ns, work->end_ns);

	if (!ns)
		return;
	covering->cover->ns += coverage_add(&covering->covered, MAX(work->start_ns, phase.start),
					    MIN(work->end_ns, phase.end));
	covering->cover->last_end_ns = MAX(covering->cover->last_end_ns, work->end_ns);
	if (ns >= covering->most_ns) {
		covering->most_ns = ns;
		covering->cover->work = *work;
	}
}

static bool blocked_our_channel(const struct stall_context *context, const struct past_work *past)
{
	int64_t start_ns = context->stall.work.start_ns;

	return past->work.channel == context->stall.work.channel &&
	       past->work.channel != CUDALAT_NO_CHANNEL &&
	       work_is_copy(&past->work) == work_is_copy(&context->stall.work) &&
	       past->launched_ns <= context->stall.call.exit_ns && past->ready_ns != UNKNOWN_NS &&
	       ABS(past->ready_ns - start_ns) <= TOGETHER_NS + length(context->stall.during) / 20;
}

static void gather_rivals(struct stall_context *context)
{
	struct interval phase = context->stall.during;
	struct covering kernels = { .cover = &context->kernels },
			fillers = { .cover = &context->fillers };
	struct covering copies = { .cover = &context->copies };
	struct history_search search =
		history_search_work(&context->detector->order->history, HISTORY_RECENT, phase);

	for (const struct past_work *past; (past = search_next_work(&search));) {
		const struct work *work = &past->work;

		if (work->flags & CUDALAT_OPERATION_GRAPH_NODE &&
		    past->launched_ns == context->stall.call.exit_ns) {
			if (work->end_ns - work->start_ns >
			    context->longest_node.end_ns - context->longest_node.start_ns)
				context->longest_node = *work;
			continue;
		}
		if (work->device != context->stall.work.device ||
		    work->stream == context->stall.work.stream)
			continue;
		if (blocked_our_channel(context, past))
			context->channel_blocked = *work;
		if (work->end_ns <= phase.end + CLOCK_SLACK_NS &&
		    work->end_ns > context->last_ended.end_ns)
			context->last_ended = *work;
		if (work_is_copy(work) && work->kind == context->stall.work.kind)
			cover_with(&copies, work, phase);
		if (work->kind != CUDALAT_OPERATION_KERNEL && work->kind != CUDALAT_OPERATION_GRAPH)
			continue;
		if (ABS(work->end_ns - phase.end) < ABS(context->nearest_end.end_ns - phase.end))
			context->nearest_end = *work;
		/* Filling one green context says nothing of the room in another. */
		if (work_partition(work) &&
		    work_partition(work) != work_partition(&context->stall.work)) {
			struct work elsewhere = *work;

			elsewhere.capacity = 0;
			cover_with(&kernels, &elsewhere, phase);
			continue;
		}
		cover_with(&kernels, work, phase);
		if (!work->capacity)
			continue;
		if (work->size >= work->capacity)
			cover_with(&fillers, work, phase);
		context->crowding += MIN((double)work->size / work->capacity, 1) *
				     (double)overlap(phase, work->start_ns, work->end_ns) /
				     (double)length(phase);
	}
	context->forgotten_work_ns = overlap(phase, 0, search.missed_until_ns);
	coverage_clear(&kernels.covered);
	coverage_clear(&fillers.covered);
	coverage_clear(&copies.covered);
}

static void gather_earlier_work(struct stall_context *context)
{
	struct interval entry = { context->stall.call.enter_ns, context->stall.call.enter_ns };
	struct history_search search =
		history_search_work(&context->detector->order->history, HISTORY_RECENT, entry);
	int64_t last_launch_ns = -1;

	for (const struct past_work *past; (past = search_next_work(&search));) {
		const struct work *work = &past->work;

		if (context->stall.launcher && work->device != context->stall.gpu->device->ordinal)
			continue;
		context->outstanding += past->launched_ns != last_launch_ns;
		last_launch_ns = past->launched_ns;
		if (work->end_ns > context->drained.end_ns)
			context->drained = *work;
		if (!context->head.name || work->end_ns < context->head.end_ns)
			context->head = *work;
	}
}

static struct interval seen_by(const struct process *other, const struct process *process,
			       struct interval interval)
{
	return (struct interval){ own_time(other, job_time(process, interval.start)),
				  own_time(other, job_time(process, interval.end)) };
}

static bool uses_gpu(const struct order *order, const char *uuid)
{
	for (size_t i = 0; *uuid && i < G_N_ELEMENTS(order->gpus); i++) {
		const struct gpu *gpu = order->gpus[i];

		if (gpu && gpu->device->uuid == uuid)
			return gpu->device->operations;
	}
	return false;
}

static void gather_foreign_work(struct stall_context *context, const struct order *order)
{
	const struct process *other = &order->model->process;
	struct interval phase = seen_by(other, context->process, context->stall.during);
	const char *uuid = context->stall.gpu->device->uuid;
	struct cover cover = { 0 };
	struct covering covering = { .cover = &cover };
	struct history_search search =
		history_search_work(&order->history, HISTORY_ALL,
				    (struct interval){ phase.start, phase.end + SURROUNDINGS_NS });

	for (const struct past_work *past; (past = search_next_work(&search));)
		if (order->gpus[past->work.device]->device->uuid == uuid &&
		    (work_is_copy(&past->work) == work_is_copy(&context->stall.work) ||
		     past->work.end_ns - past->work.start_ns < TOGETHER_NS))
			cover_with(&covering, &past->work, phase);
	coverage_clear(&covering.covered);
	if (cover.ns > context->foreign.ns || (cover.ns && cover.ns == context->foreign.ns &&
					       other->index < context->foreign_process->index)) {
		context->foreign = cover;
		context->foreign_process = other;
	}
}

/* A holder is better if it manages resources, is our own process's, and began earlier. */
static bool is_better_holder(const struct stall_context *context, const struct process *process,
			     const struct past_call *call, struct interval during)
{
	const struct past_call *best = &context->holder.call;

	if (!best->api)
		return true;

	bool heavy = api_is(call->api, HEAVY_CLASSES);

	if (heavy != api_is(best->api, HEAVY_CLASSES))
		return heavy;
	if (process != context->holder.process)
		return process == context->process ||
		       (context->holder.process != context->process &&
			process->index < context->holder.process->index);
	return during.start < context->holder.during.start;
}

static void gather_holder(struct stall_context *context, const struct order *order)
{
	const struct process *process = &order->model->process;
	struct interval phase = seen_by(process, context->process, context->stall.during);
	struct history_search search = history_search_calls(
		&order->history, process == context->process ? HISTORY_RECENT : HISTORY_ALL,
		(struct interval){ phase.start + length(phase) / 2, phase.end + SURROUNDINGS_NS });

	for (const struct past_call *call; (call = search_next_call(&search));) {
		bool heavy = api_is(call->api, HEAVY_CLASSES);

		if (overlap(phase, call->enter_ns, call->exit_ns) <= length(phase) / 2 ||
		    api_is(call->api, SYNC_CLASSES) ||
		    (process == context->process ? call->tid == context->stall.call.tid : !heavy))
			continue;
		/* Of two calls of the same weight, the one that began first holds the lock. */
		if (call->enter_ns >= phase.start &&
		    (!heavy || call_is(&context->stall.call, HEAVY_CLASSES)))
			continue;

		struct interval during =
			seen_by(context->process, process,
				(struct interval){ call->enter_ns, call->exit_ns });

		if (is_better_holder(context, process, call, during)) {
			context->holder.call = *call;
			context->holder.process = process;
			context->holder.during = during;
			context->holder.stack = NULL;
		}
	}
}

enum chore chore_of(const struct api *api, uint32_t flags)
{
	const uint32_t memory = CLASS_BIT(ALLOC) | CLASS_BIT(FREE) | CLASS_BIT(PIN) |
				CLASS_BIT(UNPIN) | CLASS_BIT(MAP);
	const uint32_t graph =
		CLASS_BIT(GRAPH_BUILD) | CLASS_BIT(CAPTURE_BEGIN) | CLASS_BIT(CAPTURE_END);

	/* A graph's first launch uploads it. */
	if (api_is(api, graph) || flags & CUDALAT_CALL_CAPTURED ||
	    (api_is(api, CLASS_BIT(GRAPH_LAUNCH)) && flags & CUDALAT_CALL_FIRST_LAUNCH) ||
	    (api_is(api, CLASS_BIT(STREAM_OPAQUE)) && strstr(api->name, "GraphUpload")))
		return CHORE_GRAPH;
	if (api_is(api, memory))
		return CHORE_MEMORY;
	return api_is(api, (HEAVY_CLASSES & ~LOAD_CLASSES) | CLASS_BIT(OTHER)) ? CHORE_OTHER
									       : CHORE_COUNT;
}

/* `later` is the thread's next call. */
static void add_chore(struct stall_context *context, const struct past_call *call, int64_t ns,
		      const struct past_call *later)
{
	enum chore chore = chore_of(call->api, call->flags);

	if (chore == CHORE_COUNT)
		return;
	if (ns > context->chores[chore].longest_ns) {
		context->chores[chore].longest_ns = ns;
		context->chores[chore].longest = call->api;
	}
	accumulate(&context->chores[chore].ns, ns);
	/* The code between captured launches is part of building the graph. */
	if (later->api && later->flags & CUDALAT_CALL_CAPTURED && context->chores[chore].longest &&
	    later->enter_ns - call->exit_ns < CHORE_PAUSE_NS)
		accumulate(&context->chores[chore].ns,
			   pieces_overlap(&context->stall.stalled, call->exit_ns, later->enter_ns));
}

/* A gap's calls for memory, with those that are judged on their own. */
struct memory_calls {
	int64_t ns, pauses_ns, longest_ns;
	const struct api *longest;
};

static void note_memory_call(struct memory_calls *calls, const struct candidate *stall,
			     const struct past_call *call, const struct past_call *later)
{
	int64_t ns = overlap(stall->during, call->enter_ns, call->exit_ns);

	if (!ns || chore_of(call->api, call->flags) != CHORE_MEMORY)
		return;
	accumulate(&calls->ns, ns);
	if (ns > calls->longest_ns) {
		calls->longest_ns = ns;
		calls->longest = call->api;
	}
	if (later->api && later->enter_ns - call->exit_ns < CHORE_PAUSE_NS)
		calls->pauses_ns += pieces_overlap(&stall->stalled, call->exit_ns, later->enter_ns);
}

/* Short pauses after such calls are the allocator's own code, if the calls far outweigh them. */
static void add_allocators_code(struct stall_context *context, const struct memory_calls *calls)
{
	if (!calls->pauses_ns || calls->pauses_ns > calls->ns / 2)
		return;
	accumulate(&context->chores[CHORE_MEMORY].ns, calls->pauses_ns);
	context->chores[CHORE_MEMORY].longest = calls->longest;
}

/* A synchronize gives back to the system what was freed into a pool before it. */
static void gather_pool_free(struct stall_context *context)
{
	const struct call *own = &context->stall.call;
	struct history_search search =
		history_search_calls(&context->detector->order->history, HISTORY_RECENT,
				     (struct interval){ 0, own->enter_ns });

	for (const struct past_call *call;
	     !context->freed_to_pool && (call = search_next_call(&search));) {
		if (call->tid == own->tid && api_is(call->api, SYNC_CLASSES))
			break;
		context->freed_to_pool =
			api_is(call->api, CLASS_BIT(FREE)) && strstr(call->api->name, "Async");
	}
}

static void gather_own_calls(struct stall_context *context)
{
	const struct call *own = &context->stall.call;
	int64_t from = MIN(context->stall.during.start, own->enter_ns - LOAD_REACH_NS);
	struct history_search search =
		history_search_calls(&context->detector->order->history, HISTORY_RECENT,
				     (struct interval){ from, own->exit_ns + LOAD_REACH_NS });
	struct past_call later = { 0 };
	struct memory_calls memory = { 0 };
	int64_t longest_pause = 0, longest_call = 0;
	bool is_gap = context->stall.phase == PHASE_GAP;

	for (const struct past_call *call; (call = search_next_call(&search));) {
		if (call->tid != own->tid)
			continue;
		if (call->exit_ns >= own->exit_ns && api_is(call->api, CLASS_BIT(LAUNCH)))
			context->next_launch = *call;
		if (call->exit_ns > own->exit_ns)
			continue;

		int64_t ns = pieces_overlap(&context->stall.stalled, call->enter_ns, call->exit_ns);

		if (api_is(call->api, LOAD_CLASSES)) {
			context->loading_ns =
				MIN(context->loading_ns + ns, length(context->stall.during));
			if (!context->load.api ||
			    (!api_is(context->load.api, CLASS_BIT(MODULE_LOAD)) &&
			     api_is(call->api, CLASS_BIT(MODULE_LOAD))))
				context->load = *call;
		}
		if (!is_gap || call->flags & CUDALAT_CALL_NESTED)
			continue;
		accumulate(&context->in_calls_ns, ns);
		context->calls += ns > 0;
		add_chore(context, call, ns, &later);
		note_memory_call(&memory, &context->stall, call, &later);
		if (ns > longest_call) {
			longest_call = ns;
			context->longest_call = *call;
		}
		if (later.api && pieces_overlap(&context->stall.stalled, call->exit_ns,
						later.enter_ns) > longest_pause) {
			longest_pause = pieces_overlap(&context->stall.stalled, call->exit_ns,
						       later.enter_ns);
			context->resumed = later;
		}
		later = *call;
	}
	if (later.api && pieces_overlap(&context->stall.stalled, 0, later.enter_ns) > longest_pause)
		context->resumed = later;
	add_allocators_code(context, &memory);
	context->forgotten_calls_ns =
		pieces_overlap(&context->stall.stalled, 0, search.missed_until_ns);
}

static void gather_own(struct stall_context *context)
{
	int64_t exposed_busy_ns = 0;

	if (context->stall.phase == PHASE_CALL)
		gather_earlier_work(context);
	/* A call that starts nothing holds nothing up while earlier work is still to run. */
	if (context->drained.name && !call_is(&context->stall.call, LAUNCH_CLASSES))
		pieces_keep_last(&context->stall.exposed,
				 pieces_overlap(&context->stall.exposed, context->drained.end_ns,
						END_OF_TIME));
	context->busy_ns = coverage_within(&context->stall.gpu->busy, context->stall.during);
	for (size_t i = 0; i < context->stall.exposed.count; i++)
		exposed_busy_ns +=
			coverage_within(&context->stall.gpu->busy, context->stall.exposed.items[i]);
	/* What the GPU did before its coverage's floor is forgotten, and must not pass for idling.
	 */
	context->exposed_idle_ns = pieces_overlap(&context->stall.exposed,
						  context->stall.gpu->busy.floor, END_OF_TIME) -
				   exposed_busy_ns;

	gather_own_calls(context);
	if (!is_on_host(context) && context->stall.work.name)
		gather_rivals(context);
	if (context->stall.phase == PHASE_WAKE)
		gather_pool_free(context);
}

void surroundings_gather(struct stall_context *context, const struct order *order)
{
	const struct process *process = &order->model->process;
	bool own = process == context->process;

	if (own)
		gather_own(context);
	else if (!share_a_host(process, context->process))
		return;
	if (context->stall.phase == PHASE_CALL &&
	    (own || job_time(process, order->last_heavy_exit_ns) >
			    job_time(context->process, context->stall.during.start)))
		gather_holder(context, order);
	if ((context->stall.phase == PHASE_DELAY || context->stall.phase == PHASE_RUN) && !own &&
	    uses_gpu(order, context->stall.gpu->device->uuid))
		gather_foreign_work(context, order);
}
