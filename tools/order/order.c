#include "order.h"

#include <string.h>

/* Above this, a delay is checked against all that is known to have run in its stream. */
#define SUSPICIOUS_DELAY_NS (20 * US)
#define MAX_LOOKAHEAD 4096
#define MAX_THREADS 65536

void job_order_init(struct job_order *job)
{
	job->steps = steps_new();
}

void job_order_clear(struct job_order *job)
{
	g_hash_table_destroy(job->steps);
	coverage_clear(&job->legacy_wait);
}

void order_init(struct order *order, struct job_order *job, struct model *model)
{
	order->model = model;
	order->job = job;
	order->first_launch_ns = END_OF_TIME;
	order->start_up_ns = UNKNOWN_NS;
	order->window.end = END_OF_TIME;
	streams_init(&order->streams);
	history_init(&order->history);
	marks_init(&order->marks, order);
	id_table_init(&order->threads, sizeof(struct thread_state), MAX_THREADS, g_free);
}

void order_clear(struct order *order)
{
	streams_clear(&order->streams);
	history_clear(&order->history);
	marks_clear(&order->marks);
	id_table_clear(&order->threads);
	for (size_t i = 0; i < G_N_ELEMENTS(order->gpus); i++) {
		if (order->gpus[i])
			coverage_clear(&order->gpus[i]->busy);
		g_free(order->gpus[i]);
	}
}

bool order_take(struct order *order, const struct cudalat_event *event)
{
	switch (event->type) {
	case CUDALAT_EVENT_CONTEXT:
	case CUDALAT_EVENT_STREAM:
		return streams_define(&order->streams, event);
	case CUDALAT_EVENT_MARK:
		return marks_note(&order->marks, &event->mark);
	case CUDALAT_EVENT_PROCESS:
		/* Work may have been under way before an attach. */
		if (event->process.attached && !order->model->process.boot_id)
			streams_forget(&order->streams);
		return model_take(order->model, event);
	default:
		return model_take(order->model, event);
	}
}

struct gpu *order_add_gpu(struct order *order, uint8_t ordinal)
{
	struct gpu *gpu = order->gpus[ordinal] = g_new0(struct gpu, 1);

	gpu->device = catalog_device(&order->model->catalog, ordinal);
	gpu->active = (struct interval){ END_OF_TIME, 0 };
	return gpu;
}

static bool is_launch(const struct call *call)
{
	return call_is(call, LAUNCH_CLASSES) && call_took_effect(call);
}

static void find_work(const struct entry *entry, struct launch *launch)
{
	const struct work *work = entry_work(entry), *first = NULL;
	int64_t end_ns = 0;

	for (uint32_t left = entry->work_count; left; left--, work++) {
		if (!work_is_timed(work)) {
			launch->bad_times = true;
			continue;
		}
		if (!first || work->start_ns < first->start_ns)
			first = work;
		end_ns = MAX(end_ns, work->end_ns);
	}
	launch->work = first;
	launch->work_end_ns = end_ns;
}

static void wait_if_before(const struct work *other, const struct work *work, int64_t *ready_ns)
{
	if (other->stream == work->stream && other->device == work->device &&
	    work_is_timed(other) && other->start_ns < work->start_ns)
		*ready_ns = MAX(*ready_ns, MIN(other->end_ns, work->start_ns));
}

/*
 * The order of exits misses work whose call was not seen, and work that another thread put into
 * the stream first but returned from later. The device's own records show both.
 */
static int64_t check_ready(struct order *order, const struct work *work, int64_t ready_ns)
{
	struct history_search search = history_search_work(
		&order->history, HISTORY_RECENT, (struct interval){ ready_ns, work->start_ns });

	for (const struct past_work *past; (past = search_next_work(&search));)
		wait_if_before(&past->work, work, &ready_ns);
	for (uint64_t i = 1; i < MAX_LOOKAHEAD; i++) {
		const struct entry *entry = pending_peek(&order->model->pending, i);

		if (!entry || entry->call.exit_ns > work->start_ns + SUSPICIOUS_DELAY_NS)
			break;
		if (entry->work_count)
			wait_if_before(entry_work(entry), work, &ready_ns);
	}
	return ready_ns;
}

static void count_legacy_wait(struct order *order, const struct launch *launch)
{
	int64_t own_ns = MAX(launch->call->exit_ns, launch->stream->end_ns);
	int64_t end_ns = MIN(launch->turn.ns, launch->work->start_ns);

	if (end_ns > own_ns) {
		order->job->legacy_waits++;
		coverage_add(&order->job->legacy_wait, job_time(&order->model->process, own_ns),
			     job_time(&order->model->process, end_ns));
	}
}

static void find_ready(struct order *order, struct launch *launch)
{
	const struct work *work = launch->work;
	int64_t exit_ns = launch->call->exit_ns;

	launch->turn = stream_turn(launch->stream, work->start_ns);
	if (launch->stream && launch->turn.ns > launch->stream->end_ns)
		count_legacy_wait(order, launch);
	/* In an import, the first node seen of a graph may not be its first. */
	if (order->model->process.imported && work->flags & CUDALAT_OPERATION_GRAPH_NODE &&
	    work->start_ns - MAX(exit_ns, launch->turn.ns) > SUSPICIOUS_DELAY_NS)
		launch->turn.unsure = true;
	if (launch->turn.unsure ||
	    !trust_capability(&order->model->trust, CUDALAT_CAPABILITY_ORDERING, exit_ns)->seen) {
		order->unknown_delay += work_is_on_gpu(work) &&
					!thinned_covers(&order->model->thinned, work->start_ns);
		return;
	}
	/* Work may overlap what it follows, as a programmatic dependent launch does. */
	launch->ready_ns = MAX(exit_ns, MIN(launch->turn.ns, work->start_ns));
	if (work->start_ns - launch->ready_ns > SUSPICIOUS_DELAY_NS)
		launch->ready_ns = check_ready(order, work, launch->ready_ns);
}

static void forget(struct order *order)
{
	streams_forget(&order->streams);
	for (size_t i = 0; i < G_N_ELEMENTS(order->gpus); i++)
		if (order->gpus[i])
			order->gpus[i]->drained_ns = 0;
	order->untimed_work = false;
}

/* Casts doubt on all streams if anything since the last call went unrecorded. */
static void doubt_after_blind_spot(struct order *order, struct launch *launch)
{
	const struct call *call = launch->call;
	struct interval since = { MIN(order->last_exit_ns, call->enter_ns), call->exit_ns + 1 };

	launch->timed = trust_capability(&order->model->trust, CUDALAT_CAPABILITY_DEVICE_TIMES,
					 call->exit_ns)
				->seen;
	if ((launch->timed && order->untimed_work) ||
	    (order->model->trust.records_lost.count &&
	     coverage_within(&order->model->trust.records_lost, since)))
		forget(order);
}

static void note_progress(struct progress *progress, const struct work *work, int64_t busy_ns)
{
	progress->busy_ns = MIN(progress->busy_ns + busy_ns, END_OF_TIME);
	if (work->name->collective)
		accumulate(&progress->collective_ns, busy_ns);
	progress->end_ns = MAX(progress->end_ns, work->end_ns);
	progress->operations++;
	progress->blocks += work->kind == CUDALAT_OPERATION_KERNEL ? work->size : 0;
}

static void file_work(struct order *order, const struct entry *entry, const struct launch *launch)
{
	const struct call *call = &entry->call;

	if (lacks_nodes(order, launch)) {
		struct gpu *gpu = order_gpu(order, launch->work->device);

		coverage_add(&gpu->busy, launch->work->start_ns, launch->work_end_ns);
		gpu->unseen_nodes = true;
	}

	const struct work *work = entry_work(entry);

	for (uint32_t left = entry->work_count; left; left--, work++) {
		if (!work_is_timed(work))
			continue;
		if (!work_is_on_gpu(work)) {
			/* The GPU is idle meanwhile, but not for want of work. */
			if (launch->gpu && launch->gpu->drained_ns)
				launch->gpu->drained_ns =
					MAX(launch->gpu->drained_ns, work->end_ns);
			continue;
		}

		struct gpu *gpu = order_gpu(order, work->device);

		gpu->drained_ns = MAX(gpu->drained_ns, work->end_ns);
		gpu->active.start = MIN(gpu->active.start, work->start_ns);
		gpu->active.end = MAX(gpu->active.end, work->end_ns);

		int64_t busy_ns = coverage_add(&gpu->busy, work->start_ns, work->end_ns);

		note_progress(&order->progress, work, busy_ns);
		/* In a thinned stretch, the library's own sums already count this busy time. */
		if (launch->thinned)
			gpu->busy.total -= busy_ns;
		history_add_work(&order->history, work, call->exit_ns,
				 work == launch->work ? launch->ready_ns : UNKNOWN_NS);
	}
}

/* The device of a launch that has no record of its own. */
static struct gpu *gpu_of_stream(struct order *order, const struct launch *launch)
{
	return order_gpu(order, launch->stream && launch->timed ? launch->stream->context->device
								: CUDALAT_NO_DEVICE);
}

static void follow(struct order *order, struct launch *launch)
{
	const struct context *context = launch->stream ? launch->stream->context : NULL;
	unsigned int unknown_before = context ? context->with_unknown_work : 0;

	launch->turn = streams_follow(&order->streams, launch->call, launch->stream);
	if (call_is(launch->call, CLASS_BIT(STREAM_DESTROY)))
		launch->stream = NULL;
	/* Work without a record has ended by now, at an unknown time. */
	if (context && context->with_unknown_work < unknown_before && launch->gpu)
		launch->gpu->drained_ns = MAX(launch->gpu->drained_ns, launch->call->exit_ns);
}

/* Whether the recording broke off while a working source still owed the launch's record. */
static bool was_awaited(const struct order *order, int64_t exit_ns)
{
	const struct capability_state *last = trust_capability(
		&order->model->trust, CUDALAT_CAPABILITY_DEVICE_TIMES, END_OF_TIME);

	return order->model->complete_ns == END_OF_TIME &&
	       exit_ns >= order->model->awaited_from_ns && !order->model->process.imported &&
	       last->seen && last->at_ns <= exit_ns;
}

/* A record that may have been dropped is already counted as dropped. */
static void count_absent_record(struct order *order, int64_t exit_ns)
{
	bool may_be_lost = coverage_within(&order->model->trust.records_lost,
					   (struct interval){ exit_ns, exit_ns + 1 });

	if (was_awaited(order, exit_ns))
		order->awaited += !(may_be_lost && order->model->process.totals.dropped);
	else
		order->missing += !may_be_lost;
}

/* Calls of one kind take about as long: one api, and one graph or one order of size. */
static uint64_t kind_of_call(const struct call *call)
{
	const uint32_t sized = CLASS_BIT(COPY) | CLASS_BIT(ALLOC) | CLASS_BIT(PIN);
	uint64_t detail = 0;

	if (call_is(call, CLASS_BIT(GRAPH_LAUNCH)))
		detail = call->value;
	else if (call_is(call, sized))
		detail = (64 - __builtin_clzll(call->value | 0xffff)) / 2;
	return hash_pair((uint64_t)call->api->id << 48 | 1, detail << 1);
}

/* From then on, what is seen for the first time need not be new. */
static bool has_met_thinned(const struct order *order, int64_t ns)
{
	return order->model->thinned.during.end && ns >= order->model->thinned.during.start;
}

/* A hole casts doubt on every stream, but an excerpt has the last work to end before its stall. */
static void find_turn_in_excerpt(const struct order *order, struct launch *launch)
{
	const struct call *call = launch->call;

	if (launch->turn.unsure && launch->timed &&
	    call_is(call, CLASS_BIT(CONTEXT_SYNC) | CLASS_BIT(STREAM_SYNC)) &&
	    !coverage_within(&order->model->trust.records_lost,
			     (struct interval){ call->enter_ns, call->exit_ns }))
		launch->turn = (struct position){ .ns = order->progress.end_ns };
}

static void begin_call(struct order *order, struct launch *launch)
{
	const struct call *call = launch->call;
	const struct work *work = launch->work;
	struct thread_state *thread = id_table_get_or_forget(&order->threads, (uint32_t)call->tid);

	doubt_after_blind_spot(order, launch);
	launch->thread = thread;
	launch->stream = streams_find(&order->streams, call, work);
	launch->on_gpu = work && work_is_on_gpu(work);
	launch->launches = launch->on_gpu || is_launch(call);
	if (launch->on_gpu) {
		thread->gpu = order_gpu(order, work->device);
		thread->work_end_ns = launch->work_end_ns;
		thread->work_stream = work->stream;
	} else if (launch->launches && !thread->gpu) {
		thread->gpu = gpu_of_stream(order, launch);
	}
	launch->gpu = thread->gpu;

	if (work)
		find_ready(order, launch);
	else if (call_is(call, LAUNCH_CLASSES))
		launch->turn = stream_turn(launch->stream, END_OF_TIME);
	else
		follow(order, launch);
	if (work && call_is(call, CLASS_BIT(GRAPH_LAUNCH)))
		launch->unseen_work = graphs_has_unseen_work(
			&order->model->graphs, &order->model->pending, &order->model->catalog,
			launch->ready_ns == UNKNOWN_NS ? 0 : work->start_ns - launch->ready_ns);
	if (ring_count(&order->marks.waiting) || order->model->thinned.during.end)
		marks_advance(&order->marks, call->enter_ns);
	history_add_call(&order->history, call, thread->last_api);

	launch->measurable = work || !(call->flags & CUDALAT_CALL_NESTED);
	launch->kind = kind_of_call(call);
	launch->signature =
		hash_pair(launch->kind, call->kernel ? call->kernel->id * 0x9e3779b97f4a7c15u : 0);
	launch->first_launch = launch->launches && (call->flags & CUDALAT_CALL_FIRST_LAUNCH ||
						    (call->kernel && !call->kernel->launched &&
						     !has_met_thinned(order, call->exit_ns)));
}

static void note_launch(struct order *order, const struct launch *launch)
{
	const struct model *model = order->model;
	const struct call *call = launch->call;

	if (order->first_launch_ns == END_OF_TIME && !model->process.attached)
		order->start_up_ns = (launch->work ? launch->work->start_ns : call->exit_ns) -
				     MIN(model->began_ns ? model->began_ns : END_OF_TIME,
					 model->process.first_ns);
	order->first_launch_ns = MIN(order->first_launch_ns, call->enter_ns);
	order->last_launch_ns = MAX(order->last_launch_ns, call->exit_ns);
	if (call->kernel)
		call->kernel->launched = true;
	order->progress.launches += !launch->thinned;
	launch->gpu->last_signature = launch->signature;
}

static void note_call(struct order *order, const struct launch *launch)
{
	const struct call *call = launch->call;

	if (order->first_launch_ns == END_OF_TIME && !call_waits(call))
		accumulate(&order->start_up_calls_ns, call->exit_ns - call->enter_ns);
	if (launch->launches)
		note_launch(order, launch);
	if (call_is(call, HEAVY_CLASSES))
		order->last_heavy_exit_ns = call->exit_ns;
	launch->thread->last_api = call->api;
	if (launch->launches || call_waits(call))
		launch->thread->has_waited = call_waits(call);
	launch->thread->last_signature = launch->signature;
	launch->thread->last_exit_ns = call->exit_ns;
	order->last_exit_ns = MAX(order->last_exit_ns, call->exit_ns);
	order->settled_calls++;
}

static void finish_call(struct order *order, const struct launch *launch)
{
	const struct call *call = launch->call;
	const struct work *work = launch->work;
	bool missing = !launch->entry->work_count && call->flags & CUDALAT_CALL_EXPECTS_OPERATION;

	if (launch->measurable)
		note_call(order, launch);
	if (work && launch->stream) {
		stream_ran(launch->stream, launch->work_end_ns);
		if (launch->on_gpu && !(work->flags & CUDALAT_OPERATION_GRAPH_NODE))
			launch->stream->number = work->stream;
	}
	if (work && !launch->bad_times && !launch->unseen_work)
		return;
	if ((missing || launch->bad_times || launch->unseen_work) && launch->stream)
		stream_doubt(launch->stream, DOUBT_WORK);
	else if (missing || launch->bad_times)
		forget(order);
	if (missing && launch->launches)
		count_absent_record(order, call->exit_ns);
	order->untimed_work |= launch->launches && !launch->timed && !work;
}

/* Work that ran before this call's may have been launched as late as this call's work started. */
static bool is_complete(const struct model *model, const struct entry *entry)
{
	const struct work *first = entry_work(entry);

	return entry->call.exit_ns < model->complete_ns &&
	       (!entry->work_count || !work_is_timed(first) ||
		first->start_ns < model->complete_ns);
}

bool order_begin(struct order *order, bool forced, struct launch *launch)
{
	struct entry *entry = pending_peek(&order->model->pending, 0);

	if (!entry || (!forced && !is_complete(order->model, entry)))
		return false;
	/* In two parts, since gcc clears a struct of this size with a slow string instruction. */
	memset(launch, 0, 64);
	memset((char *)launch + 64, 0, sizeof(*launch) - 64);
	launch->ready_ns = UNKNOWN_NS;
	launch->entry = entry;
	launch->call = &entry->call;
	find_work(entry, launch);
	if (entry->call.api)
		begin_call(order, launch);
	launch->thinned = order->model->thinned.during.end &&
			  thinned_covers(&order->model->thinned, launch_time(launch));
	if (launch->thinned && entry->call.api)
		find_turn_in_excerpt(order, launch);
	return true;
}

void order_finish(struct order *order, const struct launch *launch)
{
	if (launch->call->api)
		finish_call(order, launch);
	else if (launch->work)
		order->first_launch_ns = MIN(order->first_launch_ns, launch->work->start_ns);
	file_work(order, launch->entry, launch);
	pending_pop(&order->model->pending, launch->entry);
}

void order_advance(struct order *order, bool forced)
{
	struct pending *pending = &order->model->pending;
	const struct entry *next = pending_peek(pending, 0);
	int64_t reached = order->model->complete_ns;

	if (next)
		reached = forced ? next->call.exit_ns : MIN(reached, next->call.exit_ns);
	pending->settled_ns = MAX(pending->settled_ns, reached);
	if (reached == END_OF_TIME) {
		pending_clear(pending);
		marks_advance(&order->marks, END_OF_TIME);
	}
}
