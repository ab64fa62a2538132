/* Takes each call in order of exit, works out when its work was ready, and files it away. */
#include "job.h"

/* Above this, a delay is checked against all that is known to have run in its stream. */
#define SUSPICIOUS_DELAY_NS (20 * US)
#define MAX_LOOKAHEAD 4096
/* Scenes move on and history is trimmed between batches, which keeps both small. */
#define MAX_BATCH 1024

static void find_work(const struct entry *entry, struct launch *launch, bool *bad_times)
{
	for (uint32_t i = 0; i < entry->work_count; i++) {
		const struct work *work = &entry_work(entry)[i];

		if (!work_is_timed(work)) {
			*bad_times = true;
			continue;
		}
		if (!launch->work || work->start_ns < launch->work->start_ns)
			launch->work = work;
		launch->work_end_ns = MAX(launch->work_end_ns, work->end_ns);
	}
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
static int64_t check_ready(struct tracee *tracee, const struct work *work, int64_t ready_ns)
{
	struct search search = history_search_work(&tracee->history,
						   (struct interval){ ready_ns, work->start_ns });

	for (const struct past_work *past; (past = search_next_work(&search));)
		wait_if_before(&past->work, work, &ready_ns);
	for (uint64_t i = 1; i < MAX_LOOKAHEAD; i++) {
		const struct entry *entry = pending_peek(&tracee->pending, i);

		if (!entry || entry->call.exit_ns > work->start_ns + SUSPICIOUS_DELAY_NS)
			break;
		if (entry->work_count)
			wait_if_before(entry_work(entry), work, &ready_ns);
	}
	return ready_ns;
}

static void count_legacy_wait(struct tracee *tracee, const struct launch *launch)
{
	int64_t own_ns = MAX(launch->call->exit_ns, launch->stream->end_ns);
	int64_t end_ns = MIN(launch->turn.ns, launch->work->start_ns);

	if (end_ns > own_ns) {
		tracee->job->analysis.legacy_waits++;
		coverage_add(&tracee->job->legacy_wait, job_time(tracee, own_ns),
			     job_time(tracee, end_ns));
	}
}

static void find_ready(struct tracee *tracee, struct launch *launch)
{
	const struct work *work = launch->work;
	int64_t exit_ns = launch->call->exit_ns;

	launch->turn = order_turn(launch->stream, work->start_ns);
	if (launch->stream)
		count_legacy_wait(tracee, launch);
	/* In an import, the first node seen of a graph may not be its first. */
	if (tracee->process.imported && work->flags & CUDALAT_OPERATION_GRAPH_NODE &&
	    work->start_ns - MAX(exit_ns, launch->turn.ns) > SUSPICIOUS_DELAY_NS)
		launch->turn.unsure = true;
	if (launch->turn.unsure ||
	    !trust_sight(&tracee->trust, CUDALAT_SENSE_ORDERING, exit_ns)->seen) {
		tracee->process.totals.unknown_delay += work_is_on_gpu(work);
		return;
	}
	/* Work may overlap what it follows, as a programmatic dependent launch does. */
	launch->ready_ns = MAX(exit_ns, MIN(launch->turn.ns, work->start_ns));
	if (work->start_ns - launch->ready_ns > SUSPICIOUS_DELAY_NS)
		launch->ready_ns = check_ready(tracee, work, launch->ready_ns);
}

static void forget(struct tracee *tracee)
{
	order_forget(&tracee->order);
	for (size_t i = 0; i < G_N_ELEMENTS(tracee->catalog.gpus); i++)
		if (tracee->catalog.gpus[i])
			tracee->catalog.gpus[i]->drained_ns = 0;
	tracee->untimed_work = false;
}

/* Casts doubt on all streams if anything since the last call went unrecorded. */
static void mind_blindness(struct tracee *tracee, struct launch *launch)
{
	const struct call *call = launch->call;
	struct interval since = { MIN(tracee->last_exit_ns, call->enter_ns), call->exit_ns + 1 };

	launch->timed =
		trust_sight(&tracee->trust, CUDALAT_SENSE_DEVICE_TIMES, call->exit_ns)->seen;
	if ((launch->timed && tracee->untimed_work) ||
	    (tracee->trust.records_lost.count &&
	     coverage_within(&tracee->trust.records_lost, since)))
		forget(tracee);
}

static void report_rows(struct tracee *tracee, const struct entry *entry,
			const struct launch *launch)
{
	const struct analysis_options *options = &tracee->job->options;
	const struct call *call = &entry->call;
	struct call_row call_row;

	if (call->api) {
		call_row = (struct call_row){
			&tracee->process,  call->tid,
			call->api->name,   call->kernel ? name_full(call->kernel->name) : NULL,
			call->correlation, call->enter_ns,
			call->exit_ns,	   call->result,
		};
		if (options->on_call)
			options->on_call(&call_row, options->context);
	}
	for (uint32_t i = 0; options->on_operation && i < entry->work_count; i++) {
		const struct work *work = &entry_work(entry)[i];
		bool timed = work_is_timed(work);
		bool known = work == launch->work && launch->ready_ns != UNKNOWN_NS;

		const struct operation_row row = {
			.process = &tracee->process,
			.call = call->api ? &call_row : NULL,
			.kind = work->kind,
			.name = name_full(work->name),
			.correlation = call->correlation,
			.size = work->size,
			.device = work_is_on_gpu(work) && work->device != CUDALAT_NO_DEVICE
					  ? work->device
					  : -1,
			.stream = work->stream,
			.start_ns = timed ? work->start_ns : UNKNOWN_NS,
			.end_ns = timed ? work->end_ns : UNKNOWN_NS,
			.queue_ns = entry_queue_ns(entry, work),
			.wait_ns = known ? launch->ready_ns - call->exit_ns : UNKNOWN_NS,
			.delay_ns = known ? MAX(work->start_ns - launch->ready_ns, 0) : UNKNOWN_NS,
		};

		options->on_operation(&row, options->context);
	}
}

static void file_work(struct tracee *tracee, const struct entry *entry, const struct launch *launch)
{
	const struct call *call = &entry->call;

	/* Other profilers leave out some nodes of a graph, which must not pass for an idle GPU. */
	if (tracee->process.imported && launch->work &&
	    launch->work->flags & CUDALAT_OPERATION_GRAPH_NODE) {
		struct gpu *gpu = catalog_gpu(&tracee->catalog, launch->work->device);

		coverage_add(&gpu->busy, launch->work->start_ns, launch->work_end_ns);
		gpu->unseen_nodes = true;
	}
	for (uint32_t i = 0; i < entry->work_count; i++) {
		const struct work *work = &entry_work(entry)[i];

		if (!work_is_timed(work))
			continue;
		if (!work_is_on_gpu(work)) {
			/* The GPU is idle meanwhile, but not for want of work. */
			if (launch->gpu && launch->gpu->drained_ns)
				launch->gpu->drained_ns =
					MAX(launch->gpu->drained_ns, work->end_ns);
			continue;
		}

		struct gpu *gpu = catalog_gpu(&tracee->catalog, work->device);

		gpu->drained_ns = MAX(gpu->drained_ns, work->end_ns);
		gpu->active.start = MIN(gpu->active.start, work->start_ns);
		gpu->active.end = MAX(gpu->active.end, work->end_ns);
		coverage_add(&gpu->busy, work->start_ns, work->end_ns);
		history_add_work(&tracee->history, work, call->exit_ns,
				 work == launch->work ? launch->ready_ns : UNKNOWN_NS);
		if (work->name->collective)
			collectives_add(tracee, call, work);
		if (tracee->job->options.by_name) {
			histogram_add(&work->name->run, work->end_ns - work->start_ns);
			if (entry_queue_ns(entry, work) != UNKNOWN_NS)
				histogram_add(&work->name->queue, entry_queue_ns(entry, work));
		}
	}
}

/* The device of a launch that has no record of its own. */
static struct gpu *gpu_of_stream(struct tracee *tracee, const struct launch *launch)
{
	return catalog_gpu(&tracee->catalog, launch->stream && launch->timed
						     ? launch->stream->context->device
						     : CUDALAT_NO_DEVICE);
}

static void follow(struct tracee *tracee, struct launch *launch)
{
	const struct context *context = launch->stream ? launch->stream->context : NULL;
	unsigned int unknown_before = context ? context->with_unknown_work : 0;

	launch->turn = order_follow(&tracee->order, launch->call, launch->stream);
	if (call_is(launch->call, CLASS_BIT(STREAM_DESTROY)))
		launch->stream = NULL;
	/* Work without a record is over now, but there is no telling since when. */
	if (context && context->with_unknown_work < unknown_before && launch->gpu)
		launch->gpu->drained_ns = MAX(launch->gpu->drained_ns, launch->call->exit_ns);
}

/* Whether the recording broke off with a launch's record still to come, from a working CUPTI. */
static bool was_awaited(const struct tracee *tracee, int64_t exit_ns)
{
	const struct sight *last =
		trust_sight(&tracee->trust, CUDALAT_SENSE_DEVICE_TIMES, END_OF_TIME);

	return tracee->complete_ns == END_OF_TIME && exit_ns >= tracee->awaited_from_ns &&
	       !tracee->process.imported && last->seen && last->at_ns <= exit_ns;
}

/* None is counted twice: one that may have been dropped is in the count of those. */
static void count_absent_record(struct tracee *tracee, int64_t exit_ns)
{
	bool may_be_lost = coverage_within(&tracee->trust.records_lost,
					   (struct interval){ exit_ns, exit_ns + 1 });

	if (was_awaited(tracee, exit_ns))
		tracee->process.awaited += !(may_be_lost && tracee->process.totals.dropped);
	else
		tracee->process.totals.missing += !may_be_lost;
}

static void settle_call(struct tracee *tracee, const struct entry *entry, struct launch *launch,
			bool bad_times)
{
	const struct call *call = launch->call;
	const struct work *work = launch->work;
	bool launches = call_is(call, LAUNCH_CLASSES) && call_took_effect(call);
	bool missing = !entry->work_count && call->flags & CUDALAT_CALL_EXPECTS_OPERATION;

	mind_blindness(tracee, launch);
	launch->thread = catalog_thread(&tracee->catalog, call->tid);
	launch->stream = order_stream(&tracee->order, call, work);
	if (work && work_is_on_gpu(work)) {
		launch->thread->gpu = catalog_gpu(&tracee->catalog, work->device);
		launch->thread->work_end_ns = launch->work_end_ns;
		launch->thread->work_stream = work->stream;
	} else if (launches && !launch->thread->gpu) {
		launch->thread->gpu = gpu_of_stream(tracee, launch);
	}
	launch->gpu = launch->thread->gpu;

	if (work)
		find_ready(tracee, launch);
	else if (call_is(call, LAUNCH_CLASSES))
		launch->turn = order_turn(launch->stream, END_OF_TIME);
	else
		follow(tracee, launch);
	marks_advance(&tracee->marks, call->enter_ns);
	history_add_call(&tracee->history, call, launch->thread->last_api);
	phases_measure(tracee, launch);

	if (work && launch->stream) {
		order_ran(launch->stream, launch->work_end_ns);
		if (work_is_on_gpu(work) && !(work->flags & CUDALAT_OPERATION_GRAPH_NODE))
			launch->stream->number = work->stream;
	}
	if ((missing || bad_times) && launch->stream)
		order_doubt(launch->stream, DOUBT_WORK);
	else if (missing || bad_times)
		forget(tracee);
	if (missing && launches)
		count_absent_record(tracee, call->exit_ns);
	tracee->untimed_work |= launches && !launch->timed && !work;
}

static void settle_entry(struct tracee *tracee, const struct entry *entry)
{
	const struct pending *pending = &tracee->pending;
	static const struct launch blank = { .ready_ns = UNKNOWN_NS };
	struct launch launch = blank;
	bool bad_times = false;

	launch.call = &entry->call;
	launch.tallied = pending->head < tracee->trust.tallied_entries;

	find_work(entry, &launch, &bad_times);
	if (entry->call.api)
		settle_call(tracee, entry, &launch, bad_times);
	else if (launch.work)
		tracee->first_launch_ns = MIN(tracee->first_launch_ns, launch.work->start_ns);
	file_work(tracee, entry, &launch);
	if (tracee->job->options.on_call || tracee->job->options.on_operation)
		report_rows(tracee, entry, &launch);
}

/* Whatever ran before its work must be known too, and may have been launched up to its start. */
static bool is_complete(const struct tracee *tracee, const struct entry *entry)
{
	const struct work *first = entry_work(entry);

	return entry->call.exit_ns < tracee->complete_ns &&
	       (!entry->work_count || !work_is_timed(first) ||
		first->start_ns < tracee->complete_ns);
}

bool settle(struct tracee *tracee)
{
	struct pending *pending = &tracee->pending;
	/* A full window gives way by a whole batch, since each refill may cost a sort. */
	bool forced = pending_is_full(pending);
	struct entry *entry;
	unsigned int count = 0;

	for (; (entry = pending_peek(pending, 0)) && count < MAX_BATCH; count++) {
		if (!forced && !is_complete(tracee, entry))
			break;
		settle_entry(tracee, entry);
		pending_pop(pending, entry);
	}

	int64_t reached = forced && entry ? entry->call.exit_ns : tracee->complete_ns;

	tracee->settled_ns =
		MAX(tracee->settled_ns, entry ? MIN(reached, entry->call.exit_ns) : reached);
	return count == MAX_BATCH;
}
