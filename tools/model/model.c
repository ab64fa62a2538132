#include "model.h"

#include <string.h>

#include "cupti_cost.h"

#define CUDA_NOT_READY 600
#define MAX_FAILURES 256

void job_model_init(struct job_model *job, struct symbols *shared, bool times_each_api)
{
	names_init(&job->names);
	job->models = g_ptr_array_new();
	job->failures = g_array_new(FALSE, TRUE, sizeof(struct failure));
	job->symbols = shared ? symbols_ref(shared) : symbols_new();
	job->times_each_api = times_each_api;
}

void job_model_clear(struct job_model *job)
{
	names_clear(&job->names);
	g_ptr_array_unref(job->models);
	g_array_unref(job->failures);
	symbols_free(job->symbols);
}

void model_init(struct model *model, struct job_model *job, const char *path, uint64_t window)
{
	model->process = (struct process){
		.index = job->models->len,
		.path = names_text(&job->names, path),
		.rank = -1,
		.mode = "",
		.program = "",
		.host = "",
		.container = "",
		.version = "",
		.first_ns = END_OF_TIME,
		.wall_offset_ns = UNKNOWN_NS,
	};
	model->job = job;
	g_ptr_array_add(job->models, model);
	catalog_init(&model->catalog, &job->names);
	trust_init(&model->trust);
	pending_init(&model->pending, window);
	evidence_init(&model->evidence);
	graphs_init(&model->graphs);
}

void model_clear(struct model *model)
{
	catalog_clear(&model->catalog);
	trust_clear(&model->trust);
	thinned_clear(&model->thinned);
	pending_clear(&model->pending);
	evidence_clear(&model->evidence);
	graphs_clear(&model->graphs);
	histogram_clear(&model->calls);
	histogram_clear(&model->queues);
}

/* Variants of a call share a name, which is kept once, so its address serves as the key. */
static void count_failure(struct model *model, const struct api *api,
			  const struct cudalat_call *call)
{
	GArray *all = model->job->failures;
	struct failure *failure = (struct failure *)all->data;
	int64_t ns = clamp_time(call->enter_ns);
	size_t at = 0;

	while (at < all->len && (failure[at].api != api->name || failure[at].code != call->result))
		at++;
	if (at == MAX_FAILURES)
		return;
	g_array_set_size(all, MAX(all->len, at + 1));
	failure = &g_array_index(all, struct failure, at);
	if (!failure->count++ ||
	    job_time(&model->process, ns) < job_time(failure->process, failure->first_ns))
		*failure = (struct failure){ api->name, call->result, failure->count,
					     &model->process, ns };
}

static void widen_run(struct process *process, int64_t start_ns, int64_t end_ns)
{
	process->first_ns = MIN(process->first_ns, start_ns);
	process->last_ns = MAX(process->last_ns, end_ns);
}

/* Start-up has its own line, and its calls would be the tail of every distribution. */
static void end_start_up(struct model *model)
{
	model->launch_seen = true;
	if (!model->process.attached && !model->process.tallied)
		histogram_clear(&model->calls);
}

bool model_take_call(struct model *model, const struct cudalat_call *event)
{
	struct totals *totals = &model->process.totals;
	struct api *api = catalog_api(&model->catalog, event->api);

	totals->calls++;
	api->count++;
	totals->captured += !!(event->flags & CUDALAT_CALL_CAPTURED);
	if (event->result && event->result != CUDA_NOT_READY) {
		totals->failed++;
		count_failure(model, api, event);
	}
	if (!is_interval(event->enter_ns, event->exit_ns)) {
		totals->bad_timestamps++;
		return true;
	}

	struct kernel *kernel = catalog_kernel(&model->catalog, event->kernel);
	struct entry *entry = pending_next_entry(&model->pending);
	const struct call *call = &entry->call;

	entry->call = (struct call){
		.enter_ns = event->enter_ns,
		.exit_ns = event->exit_ns,
		.correlation = event->correlation,
		.value = event->value,
		.api = api,
		.kernel = kernel,
		.tid = event->tid,
		.stream = event->stream,
		.result = event->result,
		.flags = event->flags,
	};
	pending_add_call(&model->pending, entry);
	widen_run(&model->process, call->enter_ns, call->exit_ns);
	if (!model->launch_seen && call_is(call, LAUNCH_CLASSES))
		end_start_up(model);
	if (!call_waits(call))
		histogram_add(&model->calls, call->exit_ns - call->enter_ns);
	if (call_is(call, CLASS_BIT(GRAPH_BUILD)))
		accumulate(&model->process.graph_build_ns, call->exit_ns - call->enter_ns);
	if (model->job->times_each_api)
		histogram_add(&api->call, call->exit_ns - call->enter_ns);
	return true;
}

static struct name *name_of(struct model *model, const struct cudalat_operation *event,
			    const struct call *call)
{
	const struct kernel *kernel = NULL;

	if (event->kind == CUDALAT_OPERATION_KERNEL)
		kernel = !event->kernel || (call->kernel && call->kernel->id == event->kernel)
				 ? call->kernel
				 : catalog_kernel(&model->catalog, event->kernel);
	return kernel ? kernel->name : model->job->names.kinds[event->kind];
}

static void count_work(struct model *model, const struct work *work, const struct entry *entry)
{
	struct totals *totals = &model->process.totals;

	totals->operations++;
	totals->paired += entry->call.api || work->flags & CUDALAT_OPERATION_PAIRED;
	catalog_device(&model->catalog, work->device)->operations++;
	if (!work_is_timed(work)) {
		totals->bad_timestamps++;
		return;
	}
	totals->estimated += work_is_estimated(work);
	widen_run(&model->process, work->start_ns, work->end_ns);
	if (entry_queue_ns(entry, work) != UNKNOWN_NS)
		histogram_add(&model->queues, entry_queue_ns(entry, work));
}

/* For an operation whose call is not in the trace. The library may have seen the call. */
static struct entry *add_callless_entry(struct model *model, const struct cudalat_operation *event,
					bool timed)
{
	int64_t ns = timed ? event->start_ns : model->pending.settled_ns;
	struct entry *entry = pending_next_entry(&model->pending);
	bool has_queue = event->flags & CUDALAT_OPERATION_PAIRED &&
			 event->queue_ns > -END_OF_TIME && event->queue_ns < END_OF_TIME;

	entry->call =
		(struct call){ .enter_ns = ns, .exit_ns = ns, .correlation = event->correlation };
	pending_add_call(&model->pending, entry);
	entry->queue_ns = has_queue ? event->queue_ns : UNKNOWN_NS;
	return entry;
}

bool model_take_operation(struct model *model, const struct cudalat_operation *event)
{
	if (event->kind >= OPERATION_KINDS)
		return false;

	struct entry *entry = pending_find(&model->pending, event->correlation);
	bool timed = !(event->flags & CUDALAT_OPERATION_BAD_TIME) && event->start_ns &&
		     is_interval(event->start_ns, event->end_ns) &&
		     (!entry || event->start_ns >= entry->call.enter_ns - CLOCK_SLACK_NS);

	if (!entry)
		entry = add_callless_entry(model, event, timed);

	struct work *work = pending_add_work(&model->pending, entry);

	*work = (struct work){
		.start_ns = event->start_ns,
		.end_ns = event->end_ns,
		.name = name_of(model, event, &entry->call),
		.size = event->size,
		.kernel = event->kernel,
		.stream = event->device_stream,
		.capacity = event->capacity,
		.channel = event->channel,
		.device = event->device,
		.kind = event->kind,
		.flags = event->flags | (timed ? 0 : CUDALAT_OPERATION_BAD_TIME),
		.pageable = event->source_memory == CUDALAT_MEMORY_PAGEABLE ||
			    event->target_memory == CUDALAT_MEMORY_PAGEABLE,
		.memory_known = event->source_memory && event->target_memory,
	};
	if (work_is_on_gpu(work)) {
		count_work(model, work, entry);
		model->process.estimated_graphs +=
			work_is_estimated(work) && work->kind == CUDALAT_OPERATION_GRAPH;
		model->process.kept_operations++;
		model->process.cupti_ns +=
			cupti_cost_ns(event, entry->call.exit_ns - entry->call.enter_ns);
	}
	if (model->trust.unfinished->len && timed)
		trust_finished(&model->trust, event->correlation);
	return true;
}

static bool take_process(struct model *model, const struct cudalat_process *event)
{
	struct names *names = &model->job->names;
	struct process *process = &model->process;

	/* Every chunk repeats it, and a rank may become known late. */
	process->rank = MAX(event->rank, -1);
	process->call_cost_ns = MAX(process->call_cost_ns, event->call_cost_ns);
	process->mode = names_text(names, event->mode);
	process->imported = *process->mode && strcmp(process->mode, "full") != 0 &&
			    strcmp(process->mode, "light") != 0 &&
			    strcmp(process->mode, "calls") != 0;
	if (model->process.boot_id)
		return true;
	process->pid = event->process_id;
	process->host_pid = event->host_process_id;
	process->program = names_text(names, event->program);
	process->host = names_text(names, event->host);
	process->container = names_text(names, event->container);
	process->version = names_text(names, event->version);
	process->attached = event->attached;
	process->recording_began_ns = clamp_time(event->began_ns);
	model->process.boot_id = names_text(names, event->boot_id);
	model->began_ns = clamp_time(event->born_ns ? event->born_ns : event->began_ns);
	model->clock_offset_ns = CLAMP(event->clock_offset_ns, -END_OF_TIME / 4, END_OF_TIME / 4);
	process->job_offset_ns = -model->clock_offset_ns;
	return true;
}

/* Processes of one boot share a clock. Different hosts meet on the wall clock. */
static void join_job_clock(struct model *model)
{
	const GPtrArray *models = model->job->models;
	int64_t offset = model->process.wall_offset_ns;

	for (size_t i = 0; i < models->len; i++) {
		const struct model *other = models->pdata[i];

		if (other != model && other->process.wall_offset_ns != UNKNOWN_NS &&
		    other->process.boot_id && *other->process.boot_id &&
		    other->process.boot_id == model->process.boot_id) {
			offset = other->process.job_offset_ns + other->clock_offset_ns -
				 model->clock_offset_ns;
			break;
		}
	}
	model->process.job_offset_ns = CLAMP(offset, -END_OF_TIME, END_OF_TIME);
}

static bool take_clock(struct model *model, const struct cudalat_clock *event)
{
	bool first = model->process.wall_offset_ns == UNKNOWN_NS;

	if (!is_time(event->at_ns) || !is_time(event->wall_ns))
		return false;
	model->process.wall_offset_ns = event->wall_ns - event->at_ns;
	/* A later step of the wall clock must not move the process among the others. */
	if (first && !model->pending.settled_ns)
		join_job_clock(model);
	return true;
}

static bool take_progress(struct model *model, const struct cudalat_progress *event)
{
	/* The watermark may step back, for a call that was written late. */
	model->complete_ns = clamp_time(MIN(event->at_ns, event->complete_ns));
	model->awaited_from_ns = event->last ? END_OF_TIME : model->complete_ns;
	model->process.clean_end = event->last;
	return true;
}

static bool take_evidence(struct model *model, const struct cudalat_event *event)
{
	const struct cudalat_span *span = &event->span;

	if (!evidence_note(&model->evidence, &model->job->names, event))
		return false;
	/* This keeps its stack from being evicted. */
	if (event->type == CUDALAT_EVENT_SITE)
		catalog_stack(&model->catalog, event->site.stack);
	if (event->type == CUDALAT_EVENT_THREAD_PLACE)
		catalog_stack(&model->catalog, event->thread_place.stack);
	if (event->type == CUDALAT_EVENT_SAMPLE)
		catalog_stack(&model->catalog, event->sample.stack);
	/* A span that names a CPU is the drain thread's, and costs the job's threads nothing. */
	if (event->type == CUDALAT_EVENT_SPAN && span->kind == CUDALAT_SPAN_TRACER && !span->detail)
		accumulate(&model->process.tracer_ns, span->end_ns - span->start_ns);
	return true;
}

bool model_take(struct model *model, const struct cudalat_event *event)
{
	switch (event->type) {
	case CUDALAT_EVENT_PROGRESS:
		return take_progress(model, &event->progress);
	case CUDALAT_EVENT_PROCESS:
		return take_process(model, &event->process);
	case CUDALAT_EVENT_CLOCK:
		return take_clock(model, &event->clock);
	case CUDALAT_EVENT_SPAN:
	case CUDALAT_EVENT_THREAD_TIME:
	case CUDALAT_EVENT_THREAD_PLACE:
	case CUDALAT_EVENT_SAMPLE:
	case CUDALAT_EVENT_STOP:
	case CUDALAT_EVENT_SITE:
	case CUDALAT_EVENT_THROTTLE:
	case CUDALAT_EVENT_NEIGHBOUR:
		return take_evidence(model, event);
	case CUDALAT_EVENT_SIGHT:
	case CUDALAT_EVENT_LOSS:
	case CUDALAT_EVENT_UNFINISHED:
	case CUDALAT_EVENT_TALLY:
		return trust_note(model, event);
	case CUDALAT_EVENT_USAGE:
	case CUDALAT_EVENT_STALL:
		return thinned_note(&model->thinned, event);
	default:
		return catalog_define(&model->catalog, event);
	}
}

const struct stack *model_site(struct model *model, int32_t tid, int64_t enter_ns)
{
	struct log_cursor cursor = log_search(&model->evidence.sites, enter_ns, enter_ns);

	for (const struct cudalat_site *site; (site = log_next(&cursor));)
		if (site->tid == tid)
			return catalog_stack(&model->catalog, site->stack);
	return NULL;
}
