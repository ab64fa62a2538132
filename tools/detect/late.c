#include "late.h"

#define BUCKET_BITS 12
#define WAYS 4 /* one cache line */

/* Late work takes this many times the longest that is usual, and this many thresholds more. */
#define LEAST_FACTOR 3
#define LEAST_THRESHOLDS 5
/*
 * One kernel may serve large and small problems with one grid, so all of a step must be seen before
 * any run is judged: some runs and several waits for results, or else more runs than a model has
 * layers.
 */
#define FEW_RUNS 16
#define FEW_WAITS 10
#define MANY_RUNS 200
/* A small grid has blocks for at most one multiprocessor in this many. */
#define SMALL_GRID_PARTS 4
/* The driver takes up to this long to start a host function whose turn has come. */
#define DISPATCH_NS MS
/* Mode light's polls place the end of work no more exactly. */
#define POLLED_NS (3 * MS / 2)
/* The runtime looks a new kernel up no longer than this before it launches it. */
#define LOOKUP_NS MS

struct run_time {
	uint32_t tag;
	uint16_t count; /* up to MANY_RUNS, which also stands for "learnt" */
	uint16_t first_wait;
	float usual_ns, longest_ns;
};

void late_clear(struct late *late)
{
	g_free(late->run_times);
}

static struct run_time *bucket_of(struct late *late, uint64_t key)
{
	if (!late->run_times)
		late->run_times = g_new0(struct run_time, WAYS << BUCKET_BITS);
	return &late->run_times[(key >> (64 - BUCKET_BITS)) * WAYS];
}

/* A full bucket gives up one of its entries, which is then learnt anew. */
static inline struct run_time *run_time_of(struct late *late, uint64_t key)
{
	uint32_t tag = (uint32_t)key | 1;
	struct run_time *bucket = bucket_of(late, key);
	unsigned int way = 0;

	for (; way < WAYS && bucket[way].tag; way++)
		if (bucket[way].tag == tag)
			return &bucket[way];
	if (way == WAYS)
		way = late->evictions++ % WAYS;
	bucket[way] = (struct run_time){ .tag = tag, .first_wait = (uint16_t)late->waits };
	return &bucket[way];
}

static inline void learn(const struct late *late, struct run_time *time, int64_t ns)
{
	float sample = (float)ns;

	if (time->count == MANY_RUNS) {
		time->usual_ns += (sample - time->usual_ns) / 16;
		time->longest_ns =
			MAX(sample, time->longest_ns - (time->longest_ns - sample) / 512);
		return;
	}
	/* The very first is often slow, and would hide the next slow one. */
	time->usual_ns += (sample - time->usual_ns) / (float)MAX(time->count, 1);
	time->longest_ns = time->count > 1 ? MAX(time->longest_ns, sample) : sample;
	if (++time->count >= FEW_RUNS && (uint16_t)(late->waits - time->first_wait) >= FEW_WAITS)
		time->count = MANY_RUNS;
}

static bool is_far_beyond(const struct run_time *time, int64_t ns, int64_t least_ns)
{
	return time->count == MANY_RUNS && (float)ns > LEAST_FACTOR * time->longest_ns &&
	       (float)ns > time->longest_ns + (float)least_ns;
}

/* Returns the usual if `ns` is far beyond it, or else -1. Only what is not late becomes usual. */
static inline int64_t usual_if_late(struct late *late, uint64_t key, int64_t ns, int64_t least_ns)
{
	struct run_time *time = run_time_of(late, key);

	if (is_far_beyond(time, ns, least_ns))
		return (int64_t)time->usual_ns;
	learn(late, time, ns);
	return -1;
}

/*
 * The same for a grid that leaves most of the GPU empty, against the kernel's grids that do not.
 * A smaller grid as a rule means less work, so it has no reason to take longer than all of those.
 */
static int64_t usual_if_grid_is_small(struct late *late, const struct launch *launch, int64_t ns,
				      int64_t least_ns)
{
	const struct work *work = launch->work;
	uint64_t multiprocessors = launch->gpu->device->multiprocessors;
	bool is_large = work->size >= multiprocessors / 2;

	if (!launch->call->kernel || !work->size || work_partition(work) ||
	    (!is_large && (ns <= least_ns || work->size > multiprocessors / SMALL_GRID_PARTS)))
		return -1;

	struct run_time *time = run_time_of(late, hash_pair(launch->signature, 2 + work->device));

	if (is_large)
		learn(late, time, ns);
	return !is_large && is_far_beyond(time, ns, least_ns) ? (int64_t)time->usual_ns : -1;
}

/* A collective runs for as long as the last rank takes to arrive. */
static bool has_collective(const struct entry *entry)
{
	for (uint32_t i = 0; i < entry->work_count; i++)
		if (entry_work(entry)[i].name->collective)
			return true;
	return false;
}

void late_begin(struct late *late, const struct launch *launch)
{
	const struct work *work = launch->work;
	bool is_graph = call_is(launch->call, CLASS_BIT(GRAPH_LAUNCH));

	/* A new graph may get the handle of an old one. */
	late->new_graphs += is_graph && launch->first_launch;

	uint64_t *recent = &late->recent[(work->stream + work->device * 7) % LATE_STREAMS];
	uint64_t size = is_graph ? late->new_graphs : work->size ^ (uint64_t)work->kernel << 40;
	uint64_t key = hash_pair(launch->signature, size << 8 | work->device);

	/* The sizes of the stream's last 8 launches tell apart problems that have the same grid. */
	*recent = *recent << 8 ^ key;
	late->run_key = is_graph ? key : hash_pair(*recent, 0);
	__builtin_prefetch(bucket_of(late, late->run_key));
}

static bool find_slow_run(struct late *late, const struct launch *launch, int64_t least_ns,
			  struct lateness *found)
{
	const struct work *work = launch->work;
	bool is_graph = call_is(launch->call, CLASS_BIT(GRAPH_LAUNCH));

	if ((!is_graph && work->kind != CUDALAT_OPERATION_KERNEL) || launch->unseen_work ||
	    launch->bad_times)
		return false;

	/* A programmatic dependent launch starts early, and then waits for its turn. */
	struct interval run = { CLAMP(launch->turn.ns, work->start_ns, launch->work_end_ns),
				launch->work_end_ns };
	int64_t usual_ns = usual_if_late(late, late->run_key, length(run), least_ns);
	bool is_usual_at_size = usual_ns < 0;

	if (is_usual_at_size)
		usual_ns = usual_if_grid_is_small(late, launch, length(run), least_ns);
	if (usual_ns < 0 || has_collective(launch->entry))
		return false;
	*found = (struct lateness){ PHASE_RUN, run, usual_ns, .has_small_grid = is_usual_at_size };
	return true;
}

/* The slow host function that ended last in `(from, to]`, or NULL. */
static struct slow_function *function_ending(struct late *late, int64_t from, int64_t to)
{
	for (uint64_t i = 0; i < MIN(late->function_count, LATE_HOST_FUNCTIONS); i++) {
		struct slow_function *function =
			&late->functions[(late->function_count - 1 - i) % LATE_HOST_FUNCTIONS];

		if (function->holding.end > from && function->holding.end <= to)
			return function;
	}
	return NULL;
}

static void note_host_function(struct late *late, const struct launch *launch, int64_t threshold_ns)
{
	const struct work *work = launch->work;
	int64_t ready_ns = launch->ready_ns == UNKNOWN_NS ? work->start_ns : launch->ready_ns;
	int64_t queued_ns = work->start_ns - ready_ns, run_ns = work->end_ns - work->start_ns;
	struct slow_function slow = {
		.holding = { work->start_ns, work->end_ns },
		.hold = { HOLD_HOST_FUNCTION, launch->stream ? launch->stream->number : -1, run_ns,
			  .start_ns = work->start_ns },
	};

	late->function_ends_ns[launch->call->stream % LATE_STREAMS] = work->end_ns;
	if (queued_ns > MAX(DISPATCH_NS, threshold_ns)) {
		const struct slow_function *ahead =
			function_ending(late, work->start_ns - DISPATCH_NS, work->start_ns);

		slow.holding.start = ready_ns;
		if (queued_ns > run_ns && ahead)
			slow.hold =
				(struct hold){ HOLD_HOST_FUNCTION_AHEAD, ahead->hold.stream,
					       ahead->hold.ns, .start_ns = ahead->hold.start_ns };
		else if (queued_ns > run_ns)
			slow.hold = (struct hold){ HOLD_CALLBACK_THREAD, slow.hold.stream,
						   .ns = queued_ns };
	}
	if (length(slow.holding) <= threshold_ns)
		return;
	late->functions[late->function_count++ % LATE_HOST_FUNCTIONS] = slow;
	late->functions_end_ns = MAX(late->functions_end_ns, work->end_ns);
}

/* A slow host function costs nothing until work or a synchronize has to wait for it. */
static bool find_host_function(struct late *late, const struct launch *launch, int64_t threshold_ns,
			       struct lateness *found)
{
	const struct call *call = launch->call;
	struct slow_function *function =
		function_ending(late, launch->turn.ns - 1, launch->turn.ns);

	if (!function || function->is_blamed ||
	    (launch->work ? launch->ready_ns == UNKNOWN_NS : !call_is(call, SYNC_CLASSES)))
		return false;

	/* A copy may block in its call until it has run. */
	bool waits_in_call = !launch->work || function->holding.end <= call->exit_ns;
	struct interval wait = {
		MAX(function->holding.start, waits_in_call ? call->enter_ns : call->exit_ns),
		MIN(function->holding.end, launch->work ? launch->work->start_ns : call->exit_ns)
	};

	if (length(wait) <= threshold_ns)
		return false;
	function->is_blamed = true;
	*found = (struct lateness){ PHASE_WAIT, wait, .hold = function->hold };
	return true;
}

/*
 * Programs also order their own work through the default stream on purpose. So a wait counts only
 * if it is for another thread's work, or if this launch usually has none like it.
 */
static bool find_legacy_wait(struct late *late, const struct launch *launch, int64_t least_ns,
			     struct lateness *found)
{
	const struct stream *stream = launch->stream;
	const int64_t *end_ns = stream->context->end_ns;
	enum cudalat_stream_kind other = CUDALAT_STREAM_LEGACY;

	if (stream->kind == CUDALAT_STREAM_LEGACY)
		other = end_ns[CUDALAT_STREAM_BLOCKING] > end_ns[CUDALAT_STREAM_PER_THREAD]
				? CUDALAT_STREAM_BLOCKING
				: CUDALAT_STREAM_PER_THREAD;
	late->last_tid[stream->kind] = launch->call->tid;
	if (launch->ready_ns == UNKNOWN_NS ||
	    (stream->kind == CUDALAT_STREAM_LEGACY && !end_ns[other]))
		return false;

	struct interval wait = { MAX(launch->call->exit_ns, stream->end_ns),
				 MIN(launch->turn.ns, launch->work->start_ns) };
	int64_t ns = MAX(length(wait), 0);
	bool is_unusual = usual_if_late(late, hash_pair(launch->signature, 1), ns, least_ns) >= 0;
	bool is_others = late->last_tid[other] && late->last_tid[other] != launch->call->tid;

	if (ns <= least_ns || (!is_unusual && !is_others))
		return false;
	*found =
		(struct lateness){ PHASE_WAIT, wait, .hold = { HOLD_LEGACY_STREAM, -1, .ns = ns } };
	return true;
}

/*
 * Loading a kernel waits for the work of all streams. An estimate takes that wait for part of the
 * new kernel's run, which then lasts as long as that work, and ends with it.
 */
static bool find_estimated_load(const struct launch *launch, struct lateness *found)
{
	const struct thread_state *thread = launch->thread;
	const struct call *call = launch->call;

	if (!launch->first_launch || !call_is(call, CLASS_BIT(LAUNCH)) ||
	    launch->ready_ns == UNKNOWN_NS || !thread->last_api ||
	    !api_is(thread->last_api, LOAD_CLASSES) ||
	    call->enter_ns - thread->last_exit_ns >= LOOKUP_NS)
		return false;

	int64_t others_end_ns = launch->gpu->drained_ns;
	struct interval wait = { MAX(call->exit_ns, launch->turn.ns),
				 MIN(others_end_ns, launch->work_end_ns) };

	if (length(wait) <= POLLED_NS || llabs(others_end_ns - launch->work_end_ns) > POLLED_NS)
		return false;
	*found = (struct lateness){ PHASE_DELAY, .during = wait };
	return true;
}

static bool may_block(const struct stream *stream)
{
	return stream && stream->kind != CUDALAT_STREAM_NON_BLOCKING &&
	       stream->kind != CUDALAT_STREAM_UNKNOWN;
}

size_t late_measure(struct late *late, const struct launch *launch, int64_t threshold_ns,
		    struct lateness found[2])
{
	int64_t least_ns = MIN(threshold_ns, END_OF_TIME / LEAST_THRESHOLDS) * LEAST_THRESHOLDS;
	size_t count = 0;

	late->waits += call_waits(launch->call);
	if (launch->call->enter_ns < late->functions_end_ns)
		count += find_host_function(late, launch, threshold_ns, found);
	if (!launch->work)
		return count;
	if (!launch->on_gpu) {
		note_host_function(late, launch, threshold_ns);
		return count;
	}
	if (work_is_estimated(launch->work))
		return count + (find_estimated_load(launch, &found[count]) &&
				length(found[count].during) > threshold_ns);
	if (!count && may_block(launch->stream))
		count += find_legacy_wait(late, launch, least_ns, found);
	return count + find_slow_run(late, launch, least_ns, &found[count]);
}

struct hold late_handover(const struct late *late, const struct launch *launch)
{
	bool follows =
		launch->turn.ns &&
		launch->turn.ns == late->function_ends_ns[launch->call->stream % LATE_STREAMS];

	return (struct hold){ follows ? HOLD_HANDOVER : HOLD_NONE, .stream = launch->work->stream };
}
