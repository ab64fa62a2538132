#include "analyzer.h"

#include "feed.h"
#include "part.h"
#include "summary/summary.h"

/* All processes share this many full windows. */
#define WINDOWS 8
/* History is trimmed between batches of this many calls, which keeps it small. */
#define MAX_BATCH 1024
/* While following, history and evidence are kept this long for a process that lags or joins. */
#define LAG_NS (10 * SECOND)
/* For each process, so many steps pass before a source that said "not yet" is asked again. */
#define RETRY_STEPS 64

/* One process's way through the stages. */
struct pipeline {
	struct feed feed;
	struct model model;
	struct order order;
	struct detector detector;
	struct collective_log *collectives; /* NULL in a live analysis */
	int64_t settled_job_ns;
	int64_t written_ns; /* when its latest watermark was written */
	bool awaits_window; /* the user asked for one, and the first GPU work is still to come */
	bool has_begun;	    /* it has been read up to its first watermark, so its clock is known */
	bool wants_input;   /* it has settled all that it can */
	bool is_starved;    /* its source has said "not yet" */
};

struct analyzer {
	const struct sources *sources;
	struct analysis_options options;
	struct feeder *feeder;
	GPtrArray *pipelines;
	size_t begun;
	uint64_t steps;
	int64_t first_work_ns; /* in job time; END_OF_TIME until it is known */

	struct job_model model;
	struct job_order order;
	struct series series;
	struct backlog backlog;
	struct collectives collectives;
	struct summary summary;
};

static bool has_window(const struct analysis_options *options)
{
	return options->from_ns || options->to_ns;
}

static void add_pipeline(struct analyzer *analyzer, struct source *source)
{
	struct pipeline *pipeline = g_new0(struct pipeline, 1);
	uint64_t window = WINDOWS * ANALYSIS_MAX_WINDOW / analyzer->sources->count;

	feed_open(&pipeline->feed, analyzer->feeder, source);
	model_init(&pipeline->model, &analyzer->model, source->path,
		   CLAMP(window, ANALYSIS_MAX_WINDOW / 4, ANALYSIS_MAX_WINDOW));
	order_init(&pipeline->order, &analyzer->order, &pipeline->model);
	detector_init(&pipeline->detector, &pipeline->order, &analyzer->series,
		      analyzer->summary.threshold_ns);
	backlog_add_process(&analyzer->backlog, &pipeline->detector);
	summary_add_process(&analyzer->summary, &pipeline->detector);
	if (!analyzer->options.on_stall)
		pipeline->collectives = collectives_add_process(&analyzer->collectives,
								pipeline->model.process.index);
	pipeline->wants_input = true;
	pipeline->order.has_window = pipeline->awaits_window = has_window(&analyzer->options);
	if (analyzer->options.from_ns)
		pipeline->order.window.start = END_OF_TIME;
	g_ptr_array_add(analyzer->pipelines, pipeline);
}

static void free_pipeline(void *pointer)
{
	struct pipeline *pipeline = pointer;

	feed_close(&pipeline->feed);
	detector_clear(&pipeline->detector);
	order_clear(&pipeline->order);
	model_clear(&pipeline->model);
	g_free(pipeline);
}

static struct pipeline *pipeline_at(const struct analyzer *analyzer, size_t index)
{
	return analyzer->pipelines->pdata[index];
}

static struct analyzer *new_analyzer(const struct sources *sources,
				     const struct analysis_options *options,
				     const struct whole_job *job)
{
	struct analyzer *analyzer = g_new0(struct analyzer, 1);

	analyzer->sources = sources;
	analyzer->options = *options;
	analyzer->first_work_ns = job->first_work_ns;
	analyzer->feeder = job->reads_ahead ? feeder_new(sources->count) : NULL;
	analyzer->pipelines = g_ptr_array_new_with_free_func(free_pipeline);
	job_model_init(&analyzer->model, job->symbols, options->by_name && !has_window(options));
	job_order_init(&analyzer->order);
	backlog_init(&analyzer->backlog, options->timelines > 0);
	collectives_init(&analyzer->collectives, job->collectives);
	analyzer->summary = (struct summary){
		.model = &analyzer->model,
		.order = &analyzer->order,
		.series = &analyzer->series,
		.backlog = &analyzer->backlog,
		.collectives = &analyzer->collectives,
		.threshold_ns = options->threshold_ns > 0 ? options->threshold_ns
							  : ANALYSIS_DEFAULT_THRESHOLD_NS,
		.on_stall = options->on_stall,
		.lists_suspects = options->lists_suspects,
		.context = options->context,
	};
	summary_init(&analyzer->summary, options->timelines);
	return analyzer;
}

struct analyzer *analyzer_new(const struct sources *sources, const struct analysis_options *options)
{
	const struct whole_job alone = { .first_work_ns = END_OF_TIME,
					 .reads_ahead = !options->following };

	return new_analyzer(sources, options, &alone);
}

void analyzer_free(struct analyzer *analyzer)
{
	g_clear_pointer(&analyzer->feeder, feeder_free);
	summary_clear(&analyzer->summary);
	collectives_clear(&analyzer->collectives);
	backlog_clear(&analyzer->backlog);
	g_ptr_array_unref(analyzer->pipelines);
	job_order_clear(&analyzer->order);
	job_model_clear(&analyzer->model);
	g_free(analyzer);
}

static bool take(struct pipeline *pipeline, const struct cudalat_event *event)
{
	if (event->type == CUDALAT_EVENT_CALL)
		return model_take_call(&pipeline->model, &event->call);
	if (event->type == CUDALAT_EVENT_OPERATION)
		return model_take_operation(&pipeline->model, &event->operation);
	if (event->type != CUDALAT_EVENT_COLLECTIVE)
		return order_take(&pipeline->order, event);
	trust_note_collective(&pipeline->model.trust, &event->collective);
	if (pipeline->collectives)
		numbering_note(&pipeline->collectives->numbering, &event->collective);
	return true;
}

/*
 * Reads up to the next watermark, or until the window is full. False if the source runs dry before.
 * Nothing is settled meanwhile, so the sizes of the pieces in which input comes change no result.
 */
static bool read_events(struct pipeline *pipeline)
{
	struct model *model = &pipeline->model;

	while (!pending_is_full(&model->pending)) {
		const struct cudalat_event *event = feed_next(&pipeline->feed);

		if (!event) {
			if (pipeline->feed.has_ended)
				model->complete_ns = END_OF_TIME;
			return pipeline->feed.has_ended;
		}
		if (!take(pipeline, event))
			model->process.totals.invalid++;
		if (event->type == CUDALAT_EVENT_PROGRESS) {
			pipeline->written_ns = clamp_time(event->progress.at_ns);
			break;
		}
	}
	return true;
}

static bool starts_work(const struct entry *entry)
{
	return entry->work_count ||
	       (call_is(&entry->call, LAUNCH_CLASSES) && call_took_effect(&entry->call));
}

static void set_window(struct analyzer *analyzer, struct pipeline *pipeline)
{
	const struct analysis_options *options = &analyzer->options;
	int64_t first_ns = own_time(&pipeline->model.process, analyzer->first_work_ns);
	struct interval *window = &pipeline->order.window;

	if (options->from_ns)
		window->start = clamp_time(first_ns + MIN(options->from_ns, END_OF_TIME));
	if (options->to_ns)
		window->end = clamp_time(first_ns + MIN(options->to_ns, END_OF_TIME));
	pipeline->awaits_window = false;
}

/*
 * Each process stops before its first GPU work. The one that is furthest behind goes on first, and
 * so has the job's. Returns how many calls the batch may settle.
 */
static unsigned int approach_window(struct analyzer *analyzer, struct pipeline *pipeline)
{
	struct model *model = &pipeline->model;
	const struct entry *next = pending_peek(&model->pending, 0);
	unsigned int count = 1;

	if (analyzer->first_work_ns == END_OF_TIME && next && starts_work(next) &&
	    next->call.exit_ns < model->complete_ns) {
		bool is_timed = next->work_count && work_is_timed(entry_work(next));

		if (model->pending.settled_ns < next->call.exit_ns)
			return 0;
		analyzer->first_work_ns =
			job_time(&model->process,
				 is_timed ? entry_work(next)->start_ns : next->call.enter_ns);
	}
	if (analyzer->first_work_ns < END_OF_TIME) {
		set_window(analyzer, pipeline);
		return MAX_BATCH;
	}
	while (count < MAX_BATCH && (next = pending_peek(&model->pending, count)) &&
	       !starts_work(next))
		count++;
	return count;
}

static bool is_in_window(const struct order *order, const struct launch *launch)
{
	return order_covers(order, launch->work ? launch->work->start_ns : launch->call->exit_ns);
}

/* Settles what the watermark allows, or a full window needs. True if more may follow. */
static bool settle_batch(struct analyzer *analyzer, struct pipeline *pipeline)
{
	const struct analysis_options *options = &analyzer->options;
	const struct process *process = &pipeline->model.process;
	struct order *order = &pipeline->order;
	/* A full window forces out a whole batch, since each refill may cost a sort. */
	bool forced = pending_is_full(&pipeline->model.pending);
	bool wants_rows = options->on_call || options->on_operation;
	struct launch launch;
	unsigned int most =
		pipeline->awaits_window ? approach_window(analyzer, pipeline) : MAX_BATCH;
	unsigned int count = 0;

	for (; count < most && order_begin(order, forced, &launch); count++) {
		bool is_reported = !order->has_window || is_in_window(order, &launch);

		detector_measure(&pipeline->detector, &launch);
		if (pipeline->collectives)
			collective_log_add(pipeline->collectives, process, &launch, is_reported);
		if (options->by_name && is_reported && !launch.thinned)
			summary_count_by_name(&launch, order->has_window);
		if (wants_rows && is_reported)
			rows_report(options, process, &launch);
		order_finish(order, &launch);
	}
	order_advance(order, forced);
	return count == most;
}

/* Marks all that any stage points to, and frees the process's other idle kernels and stacks. */
static void evict(struct analyzer *analyzer, struct pipeline *pipeline)
{
	for (size_t i = 0; i < analyzer->pipelines->len; i++) {
		pending_mark(&pipeline_at(analyzer, i)->model.pending);
		history_mark(&pipeline_at(analyzer, i)->order.history);
	}
	backlog_mark(&analyzer->backlog);
	catalog_evict(&pipeline->model.catalog);
	for (size_t i = 0; i < analyzer->pipelines->len; i++)
		catalog_mark_names(&pipeline_at(analyzer, i)->model.catalog);
	names_evict(&analyzer->model.names);
}

static void forget_the_past(struct analyzer *analyzer, struct pipeline *pipeline)
{
	const struct analysis_options *options = &analyzer->options;
	int64_t settled_ns = pipeline->model.pending.settled_ns;
	int64_t recent_ns = settled_ns - 2 * SURROUNDINGS_NS;
	int64_t lag_ns = options->following ? LAG_NS : 0;

	history_trim(&pipeline->order.history, recent_ns, recent_ns - lag_ns);
	evidence_trim(&pipeline->model.evidence, settled_ns - EVIDENCE_DELAY_NS - SECOND - lag_ns);
	if (catalog_wants_eviction(&pipeline->model.catalog) && !options->by_name &&
	    !options->on_call && !options->on_operation)
		evict(analyzer, pipeline);
}

/* The series begins with the first thing that any process recorded. */
static void start_series(struct analyzer *analyzer)
{
	analyzer->series.start_ns = END_OF_TIME;
	for (size_t i = 0; i < analyzer->pipelines->len; i++) {
		const struct process *process = &pipeline_at(analyzer, i)->model.process;

		if (process->first_ns < END_OF_TIME)
			analyzer->series.start_ns = MIN(analyzer->series.start_ns,
							job_time(process, process->first_ns));
	}
}

static bool is_done(const struct pipeline *pipeline)
{
	return pipeline->model.pending.settled_ns == END_OF_TIME;
}

static void begin(struct analyzer *analyzer, struct pipeline *pipeline)
{
	pipeline->has_begun = true;
	pipeline->feed.offset_ns = pipeline->model.process.job_offset_ns;
	if (++analyzer->begun == analyzer->sources->count && analyzer->feeder)
		feeder_start(analyzer->feeder);
}

static void advance(struct analyzer *analyzer, struct pipeline *pipeline)
{
	const struct process *process = &pipeline->model.process;

	if (!pipeline->wants_input) {
		summary_advance(&analyzer->summary, pipeline->settled_job_ns);
		forget_the_past(analyzer, pipeline);
		if (!analyzer->series.count)
			start_series(analyzer);
		pipeline->wants_input = !settle_batch(analyzer, pipeline);
		backlog_add_settled(&analyzer->backlog, process->index);
	}
	if (pipeline->wants_input)
		pipeline->is_starved = pipeline->wants_input = !read_events(pipeline);
	pipeline->settled_job_ns = job_time(process, pipeline->model.pending.settled_ns);
	if (pipeline->is_starved)
		return;
	if (!pipeline->has_begun)
		begin(analyzer, pipeline);
	backlog_add_evidence(&analyzer->backlog, process->index);
}

/* Of those that may have input. New ones come first, since their clocks are not yet known. */
static struct pipeline *furthest_behind(const struct analyzer *analyzer)
{
	struct pipeline *last = NULL;

	for (size_t i = 0; i < analyzer->pipelines->len; i++) {
		struct pipeline *pipeline = pipeline_at(analyzer, i);

		if (is_done(pipeline) || pipeline->is_starved)
			continue;
		if (!pipeline->has_begun)
			return pipeline;
		if (!last || pipeline->settled_job_ns < last->settled_job_ns)
			last = pipeline;
	}
	return last;
}

/* Lets those whose source said "not yet" ask again. */
static void retry_starved(struct analyzer *analyzer)
{
	for (size_t i = 0; i < analyzer->pipelines->len; i++)
		pipeline_at(analyzer, i)->is_starved = false;
}

static bool has_ended(const struct analyzer *analyzer)
{
	for (size_t i = 0; i < analyzer->pipelines->len; i++)
		if (!is_done(pipeline_at(analyzer, i)))
			return false;
	return true;
}

static void report_progress(const struct analyzer *analyzer)
{
	double done = 0;

	for (size_t i = 0; i < analyzer->pipelines->len; i++)
		done += feed_done(&pipeline_at(analyzer, i)->feed);
	analyzer->options.on_progress(done / analyzer->pipelines->len, analyzer->options.context);
}

enum step analyzer_step(struct analyzer *analyzer)
{
	while (analyzer->pipelines->len < analyzer->sources->count)
		add_pipeline(analyzer, analyzer->sources->items[analyzer->pipelines->len]);

	struct pipeline *pipeline = furthest_behind(analyzer);

	if (!pipeline) {
		retry_starved(analyzer);
		return has_ended(analyzer) ? STEP_ENDED : STEP_WAITING;
	}
	advance(analyzer, pipeline);
	analyzer->steps++;
	/* One that never runs dry must not shut the others out. */
	if (analyzer->steps % (RETRY_STEPS * analyzer->pipelines->len) == 0)
		retry_starved(analyzer);
	if (analyzer->options.on_progress && analyzer->steps % analyzer->pipelines->len == 0)
		report_progress(analyzer);
	return STEP_MORE;
}

int64_t analyzer_time(const struct analyzer *analyzer)
{
	return summary_trace_time(&analyzer->summary);
}

int64_t analyzer_written_time(const struct analyzer *analyzer)
{
	int64_t latest_ns = analyzer_time(analyzer);

	for (size_t i = 0; i < analyzer->pipelines->len; i++) {
		const struct pipeline *pipeline = pipeline_at(analyzer, i);

		latest_ns =
			MAX(latest_ns, job_time(&pipeline->model.process, pipeline->written_ns));
	}
	return latest_ns;
}

/* History is most of a process's memory, and an ended one keeps it only for others that lag. */
static void forget_the_ended(struct analyzer *analyzer)
{
	int64_t trace_ns = analyzer_time(analyzer);

	for (size_t i = 0; i < analyzer->pipelines->len; i++) {
		struct pipeline *pipeline = pipeline_at(analyzer, i);
		const struct process *process = &pipeline->model.process;

		if (is_done(pipeline) && job_time(process, process->last_ns) < trace_ns - LAG_NS)
			history_clear(&pipeline->order.history);
	}
}

void analyzer_announce(struct analyzer *analyzer, int64_t job_ns, bool is_stuck)
{
	int64_t passed_ns = is_stuck ? END_OF_TIME : analyzer_time(analyzer) - SURROUNDINGS_NS;

	forget_the_ended(analyzer);
	summary_announce(&analyzer->summary, MIN(job_ns - VERDICT_DELAY_NS, passed_ns));
}

struct symbols *analyzer_symbols(const struct analyzer *analyzer)
{
	return analyzer->model.symbols;
}

struct analysis *analyzer_snapshot(struct analyzer *analyzer)
{
	return summary_snapshot(&analyzer->summary, has_ended(analyzer));
}

struct analyzer *analyzer_new_part(const struct sources *sources,
				   const struct analysis_options *options,
				   const struct whole_job *job)
{
	struct analyzer *analyzer = new_analyzer(sources, options, job);

	analyzer->order.legacy_wait.keeps_all = true;
	accounts_keep_all(&analyzer->summary.accounts);
	analyzer->summary.accounts.elsewhere = job->elsewhere;
	return analyzer;
}

int64_t analyzer_find_first_work(struct analyzer *analyzer)
{
	while (analyzer->first_work_ns == END_OF_TIME && analyzer_step(analyzer) == STEP_MORE)
		continue;
	return analyzer->first_work_ns;
}

void analyzer_take_collectives(struct analyzer *analyzer, struct collectives *into,
			       const size_t *indexes)
{
	collectives_move(into, &analyzer->collectives, indexes);
}
