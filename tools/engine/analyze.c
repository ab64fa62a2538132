/*
 * Analyses a finished job part by part, on all cores. The parts are merged in a fixed order, so the
 * result does not depend on how many cores there are.
 */
#include <malloc.h>
#include <sched.h>

#include "hosts.h"
#include "part.h"
#include "ranks/waits.h"
#include "summary/merge.h"

/* Each takes a few megabytes. So many are read at once, or one in this many of a larger job. */
#define MOST_PROCESSES_AT_ONCE 48
#define SHARE_AT_ONCE 24
/* A little more than a usual part takes, and than the largest of its arrays. */
#define KEPT_HEAP_BYTES (64 << 20)
#define LARGEST_IN_HEAP_BYTES (4 << 20)

struct part {
	struct crew *crew;
	const GArray *indexes;
	struct analysis *analysis; /* from when it is done until it is merged */
	double done;
};

/* The threads that make one pass over the parts. */
struct crew {
	const struct sources *sources;
	const struct analysis_options *options;
	struct whole_job job;
	size_t threads, part_count;

	GMutex lock; /* for the rest */
	GCond has_finished;
	struct part *parts;
	size_t taken, merged, processes_at_work;
	double done;
	struct collectives collectives;
	struct job_merger *merger;
};

static struct sources sources_of(const struct sources *all, const GArray *indexes)
{
	struct sources sources = { .items = g_new(struct source *, indexes->len),
				   .count = indexes->len };

	for (size_t i = 0; i < indexes->len; i++)
		sources.items[i] = all->items[g_array_index(indexes, size_t, i)];
	return sources;
}

/* This also closes their files. */
static void put_back(struct sources *sources)
{
	for (size_t i = 0; i < sources->count; i++)
		sources->items[i]->rewind(sources->items[i]);
	g_free(sources->items);
}

static void report_progress(double done, void *pointer)
{
	struct part *part = pointer;
	struct crew *crew = part->crew;

	if (!g_mutex_trylock(&crew->lock))
		return;
	crew->done += (done - part->done) / (double)crew->part_count;
	part->done = done;
	crew->options->on_progress(CLAMP(crew->done, 0, 1), crew->options->context);
	g_mutex_unlock(&crew->lock);
}

static struct analysis *analyze_part(struct crew *crew, struct part *part)
{
	struct sources sources = sources_of(crew->sources, part->indexes);
	struct analysis_options options = *crew->options;

	options.on_progress = options.on_progress ? report_progress : NULL;
	options.context = part;

	struct analyzer *analyzer = analyzer_new_part(&sources, &options, &crew->job);

	while (analyzer_step(analyzer) == STEP_MORE)
		continue;

	struct analysis *analysis = analyzer_snapshot(analyzer);

	g_mutex_lock(&crew->lock);
	analyzer_take_collectives(analyzer, &crew->collectives, (size_t *)part->indexes->data);
	g_mutex_unlock(&crew->lock);
	analyzer_free(analyzer);
	put_back(&sources);
	return analysis;
}

/* Results that wait behind a slow part take memory too. */
static bool has_room(const struct crew *crew)
{
	size_t most = MAX(MOST_PROCESSES_AT_ONCE, crew->sources->count / SHARE_AT_ONCE);

	return !crew->processes_at_work ||
	       (crew->processes_at_work + crew->parts[crew->taken].indexes->len <= most &&
		crew->taken < crew->merged + 2 * crew->threads);
}

static void *work(void *pointer)
{
	struct crew *crew = pointer;

	g_mutex_lock(&crew->lock);
	while (crew->taken < crew->part_count) {
		if (!has_room(crew)) {
			g_cond_wait(&crew->has_finished, &crew->lock);
			continue;
		}

		struct part *part = &crew->parts[crew->taken++];

		crew->processes_at_work += part->indexes->len;
		g_mutex_unlock(&crew->lock);

		struct analysis *analysis = analyze_part(crew, part);

		g_mutex_lock(&crew->lock);
		part->analysis = analysis;
		crew->processes_at_work -= part->indexes->len;
		for (; crew->merged < crew->taken && crew->parts[crew->merged].analysis;
		     crew->merged++) {
			part = &crew->parts[crew->merged];
			merger_add(crew->merger, part->analysis, (size_t *)part->indexes->data);
		}
		g_cond_broadcast(&crew->has_finished);
	}
	g_mutex_unlock(&crew->lock);
	return NULL;
}

static void make_pass(struct crew *crew, const GPtrArray *parts)
{
	g_autoptr(GPtrArray) threads = g_ptr_array_new();

	crew->taken = crew->merged = 0;
	crew->done = 0;
	crew->merger = merger_new(crew->sources->count, crew->options->timelines);
	collectives_init(&crew->collectives, NULL);
	for (size_t i = 0; i < parts->len; i++)
		crew->parts[i] = (struct part){ .crew = crew, .indexes = parts->pdata[i] };
	/* A container at its limit of tasks gives no thread, and still gets its report. */
	for (GThread *thread; threads->len + 1 < crew->threads &&
			      (thread = g_thread_try_new("cudalat-host", work, crew, NULL));)
		g_ptr_array_add(threads, thread);
	work(crew);
	for (size_t i = 0; i < threads->len; i++)
		g_thread_join(threads->pdata[i]);
}

static int64_t find_first_work(const struct crew *crew, const GPtrArray *parts)
{
	const struct analysis_options options = { .from_ns = 1 };
	const struct whole_job job = { .symbols = crew->job.symbols, .first_work_ns = END_OF_TIME };
	int64_t first_ns = END_OF_TIME;

	for (size_t i = 0; i < parts->len; i++) {
		struct sources sources = sources_of(crew->sources, parts->pdata[i]);
		struct analyzer *analyzer = analyzer_new_part(&sources, &options, &job);
		int64_t ns = analyzer_find_first_work(analyzer);

		first_ns = MIN(first_ns, ns);
		analyzer_free(analyzer);
		put_back(&sources);
	}
	return first_ns;
}

static size_t count_cores(void)
{
	cpu_set_t cores;

	return sched_getaffinity(0, sizeof(cores), &cores) ? g_get_num_processors()
							   : (size_t)CPU_COUNT(&cores);
}

/* More would only wait for room, and each keeps a heap of its own. */
static size_t count_threads(const struct sources *sources, size_t cores, size_t parts)
{
	size_t most = MAX(MOST_PROCESSES_AT_ONCE, sources->count / SHARE_AT_ONCE);

	return CLAMP(most * parts / sources->count, 1, MIN(cores, parts));
}

static struct analysis *analyze_parts(const struct sources *sources,
				      const struct analysis_options *options,
				      const GPtrArray *parts)
{
	size_t cores = options->threads ? options->threads : count_cores();
	g_autofree struct part *all = g_new(struct part, parts->len);
	struct crew crew = {
		.sources = sources,
		.options = options,
		.job = { &crew.collectives, symbols_new(), END_OF_TIME, NULL,
			 .reads_ahead = cores >= 2 * (size_t)parts->len &&
					sources->count <= MOST_PROCESSES_AT_ONCE },
		.threads = count_threads(sources, cores, parts->len),
		.part_count = parts->len,
		.parts = all,
	};

	/* Otherwise each part returns its memory to the kernel, and the next faults it in again. */
	mallopt(M_TRIM_THRESHOLD, KEPT_HEAP_BYTES);
	mallopt(M_MMAP_THRESHOLD, LARGEST_IN_HEAP_BYTES);
	g_mutex_init(&crew.lock);
	g_cond_init(&crew.has_finished);
	if (options->from_ns || options->to_ns)
		crew.job.first_work_ns = find_first_work(&crew, parts);
	make_pass(&crew, parts);

	/* Ranks that slept through a stall on another host are judged again, with that known. */
	g_autoptr(GArray) elsewhere = merger_find_awaited(crew.merger);

	if (elsewhere->len) {
		analysis_free(merger_finish(crew.merger, NULL));
		collectives_clear(&crew.collectives);
		crew.job.elsewhere = elsewhere;
		make_pass(&crew, parts);
	}

	struct analysis *analysis = merger_finish(crew.merger, &crew.collectives);

	collectives_clear(&crew.collectives);
	symbols_free(crew.job.symbols);
	g_cond_clear(&crew.has_finished);
	g_mutex_clear(&crew.lock);
	return analysis;
}

/* Rows come in order of time, and so from all processes side by side. */
static bool may_divide(const struct sources *sources, const struct analysis_options *options)
{
	for (size_t i = 0; i < sources->count; i++)
		if (!sources->items[i]->rewind)
			return false;
	return sources->count > 1 && !options->on_call && !options->on_operation &&
	       !options->on_stall && !options->following;
}

struct analysis *analyze(const struct sources *sources, const struct analysis_options *options)
{
	g_autoptr(GPtrArray) parts = may_divide(sources, options) ? hosts_divide(sources) : NULL;

	if (parts && parts->len > 1)
		return analyze_parts(sources, options, parts);

	struct analyzer *analyzer = analyzer_new(sources, options);

	while (analyzer_step(analyzer) == STEP_MORE)
		continue;

	struct analysis *analysis = analyzer_snapshot(analyzer);

	analyzer_free(analyzer);
	return analysis;
}
