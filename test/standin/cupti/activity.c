/* Activity buffers: filling them, withholding them and handing them back. */
#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <string.h>

#include "parts.h"

#define WORKER_PERIOD_NS 2000000
#define SHUFFLE 8

/* The client's memory is written only when it is handed back. */
struct buffer {
	uint8_t *memory;
	size_t bytes, count, capacity;
	int64_t last_end_ns;
	struct buffer *next;
	struct activity activities[];
};

/* The client is asked for buffers under `filling` and gets them back under `delivering`. */
static pthread_mutex_t filling = PTHREAD_MUTEX_INITIALIZER, delivering = PTHREAD_MUTEX_INITIALIZER;
static struct buffer *current, *full;
static CUpti_BuffersCallbackRequestFunc request_buffer;
static CUpti_BuffersCallbackCompleteFunc _Atomic complete_buffer;
static _Atomic bool enabled[CUPTI_ACTIVITY_KIND_COUNT];
static _Atomic bool spoils_graphs, has_endless_work;
static _Atomic size_t dropped;
static _Atomic uintptr_t generation; /* a worker ends with its own */
static _Thread_local bool in_buffer_callback;

/* Faults count GPU operations from 1; 0 is off. */
static int64_t operations, requests;
static int64_t zero_every, drop_every, silent_after, fatal_after, step_after, step_ns;
static int64_t slow_request, slow_request_ns, flush_ns;

static void deliver(struct buffer *buffer)
{
	size_t valid = 0;

	clock_convert(buffer->activities, buffer->count);
	/* Records come unordered: here, each group of a few is reversed. */
	for (size_t group = 0; group < buffer->count; group += SHUFFLE)
		for (size_t i = group + SHUFFLE; i-- > group;)
			if (i < buffer->count)
				valid += record_write(buffer->memory + valid,
						      &buffer->activities[i]);
	in_buffer_callback = true;
	complete_buffer(NULL, 0, buffer->memory, buffer->bytes, valid);
	in_buffer_callback = false;
	free(buffer);
}

static void retire_current(void)
{
	struct buffer **link = &full;

	while (*link)
		link = &(*link)->next;
	*link = current;
	current = NULL;
}

/* Takes a buffer whose work has all ended by `until_ns`. */
static struct buffer *take(int64_t until_ns, bool partial)
{
	struct buffer **link = &full, *buffer;

	pthread_mutex_lock(&filling);
	if (partial && current && current->last_end_ns <= until_ns)
		retire_current();
	while (*link && (*link)->last_end_ns > until_ns)
		link = &(*link)->next;
	buffer = *link;
	if (buffer)
		*link = buffer->next;
	pthread_mutex_unlock(&filling);
	return buffer;
}

static void flush(bool partial, bool forced)
{
	struct buffer *buffer;
	int64_t until_ns;

	pthread_mutex_lock(&delivering);
	until_ns = forced ? INT64_MAX : standin_now();
	for (; (buffer = take(until_ns, partial)); partial = false)
		deliver(buffer);
	pthread_mutex_unlock(&delivering);
}

static void *deliver_full_buffers(void *own_generation)
{
	while (generation == (uintptr_t)own_generation) {
		flush(false, false);
		standin_sleep(WORKER_PERIOD_NS);
	}
	return NULL;
}

void activity_start(void)
{
	zero_every = standin_setting("STANDIN_CUPTI_ZERO_EVERY", 0);
	drop_every = standin_setting("STANDIN_CUPTI_DROP_EVERY", 0);
	silent_after = standin_setting("STANDIN_CUPTI_SILENT_AFTER", 0);
	fatal_after = standin_setting("STANDIN_CUPTI_FATAL_AFTER", 0);
	step_after = standin_setting("STANDIN_CUPTI_STEP_AFTER", 0);
	step_ns = standin_setting("STANDIN_CUPTI_STEP_NS", 0);
	slow_request = standin_setting("STANDIN_CUPTI_SLOW_REQUEST", 0);
	slow_request_ns = standin_setting("STANDIN_CUPTI_SLOW_REQUEST_NS", 0);
	flush_ns = standin_setting("STANDIN_CUPTI_FLUSH_NS", 0);
	standin_start_thread(deliver_full_buffers, (void *)generation);
}

void activity_stop(void)
{
	for (int kind = 0; kind < CUPTI_ACTIVITY_KIND_COUNT; kind++)
		enabled[kind] = false;
	flush(true, true);
	pthread_mutex_lock(&filling);
	request_buffer = NULL;
	pthread_mutex_unlock(&filling);
	dropped++; /* as the real one reports when it is next started */
	generation++;
}

bool activity_end_spoils_graphs(void)
{
	return spoils_graphs;
}

bool activity_has_endless_work(void)
{
	return has_endless_work;
}

bool activity_traces_whole_graphs(void)
{
	return enabled[CUPTI_ACTIVITY_KIND_GRAPH_TRACE];
}

/* Records outlive modules, so they point to CUPTI's own copy of each name. */
static const char *keep_name(const char *name)
{
	static void *names;
	int (*compare)(const void *, const void *) = (int (*)(const void *, const void *))strcmp;
	const char **kept = tfind(name, &names, compare);

	return *(kept ? kept : (const char **)tsearch(strdup(name), &names, compare));
}

static void append(const struct activity *activity)
{
	current->activities[current->count++] = *activity;
	if (activity->end_ns > current->last_end_ns)
		current->last_end_ns = activity->end_ns;
	if (current->count == current->capacity)
		retire_current();
}

static bool open_buffer(uint32_t correlation)
{
	struct activity overhead = { .kind = CUPTI_ACTIVITY_KIND_OVERHEAD,
				     .overhead = CUPTI_ACTIVITY_OVERHEAD_ACTIVITY_BUFFER_REQUEST,
				     .start_ns = standin_now(),
				     .correlation = correlation,
				     .thread = (uint32_t)pthread_self() };
	size_t bytes = 0, max_records = 0, capacity;
	uint8_t *memory = NULL;

	if (!request_buffer)
		return false;
	in_buffer_callback = true;
	request_buffer(&memory, &bytes, &max_records);
	in_buffer_callback = false;
	if (++requests == slow_request)
		standin_sleep(slow_request_ns);
	overhead.end_ns = standin_now();

	capacity = bytes / MAX_RECORD_BYTES;
	if (!memory || capacity < 2) {
		if (STANDIN_CUDA == 12)
			standin_crash("a buffer was declined before CUPTI 12.9");
		return false;
	}
	if ((uintptr_t)memory % 8)
		standin_crash("an activity buffer is not aligned");
	current = malloc(sizeof(*current) + capacity * sizeof(struct activity));
	if (!current)
		standin_crash("out of memory");
	*current = (struct buffer){ .memory = memory, .bytes = bytes, .capacity = capacity };
	if (enabled[CUPTI_ACTIVITY_KIND_OVERHEAD])
		append(&overhead);
	return true;
}

static bool strikes(int64_t every, int64_t number)
{
	return every && number && number % every == 0;
}

void activity_add(const struct activity *original)
{
	struct activity activity = *original;
	int64_t number;

	if (activity.end_ns >= STANDIN_NEVER)
		has_endless_work = true;
	if (!enabled[activity.kind])
		return;
	pthread_mutex_lock(&filling);
	number = activity.kind == CUPTI_ACTIVITY_KIND_OVERHEAD ? 0 : ++operations;
	if (activity.name)
		activity.name = keep_name(activity.name);
	if (strikes(zero_every, number))
		activity.start_ns = activity.end_ns = 0;
	if (number > step_after)
		activity.step_ns = step_ns;
	if (!silent_after || operations <= silent_after) {
		if (strikes(drop_every, number) || (!current && !open_buffer(activity.correlation)))
			dropped++;
		else
			append(&activity);
	}
	pthread_mutex_unlock(&filling);
	if (number && number == fatal_after)
		fail_fatally();
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
					   CUpti_BuffersCallbackCompleteFunc complete)
{
	BEGIN();
	if (!request || !complete)
		return CUPTI_ERROR_INVALID_PARAMETER;
	pthread_mutex_lock(&filling);
	request_buffer = request;
	complete_buffer = complete;
	pthread_mutex_unlock(&filling);
	return CUPTI_SUCCESS;
}

static CUptiResult enable_kind(CUpti_ActivityKind kind, bool enable)
{
	if (kind >= CUPTI_ACTIVITY_KIND_COUNT)
		return CUPTI_ERROR_INVALID_KIND;
	spoils_graphs |= enable ? kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE : enabled[kind];
	enabled[kind] = enable;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
	BEGIN();
	return enable_kind(kind, true);
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
	BEGIN();
	return enable_kind(kind, false);
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
	BEGIN();
	if (in_buffer_callback)
		standin_crash("a flush inside a buffer callback");
	if (flush_ns)
		standin_sleep(flush_ns);
	flush(true, flag & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *count)
{
	*count = context || stream ? 0 : atomic_exchange(&dropped, 0);
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attribute, size_t *bytes, void *value)
{
	BEGIN();
	if (attribute > CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_SIZE_DEVICE_GRAPHS || !bytes || !value)
		return CUPTI_ERROR_INVALID_PARAMETER;
	return CUPTI_SUCCESS;
}
