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
static struct buffer *current, *closed;
static void *request_buffer, *_Atomic complete_buffer;
static _Atomic int callbacks_interface;
static _Atomic bool enabled[CUPTI_ACTIVITY_KIND_COUNT];
static _Atomic bool spoils_graphs, has_begun, had_whole_graphs;
static _Atomic bool defines_records, has_defined_records;
static _Atomic size_t dropped;
static _Atomic uintptr_t generation; /* a worker ends with its own */
static _Thread_local bool in_buffer_callback;

/* Faults count GPU operations from 1; 0 is off. */
static int64_t operations, requests;
static int64_t zero_every, drop_every, silent_after, fatal_after, step_after, step_ns;
static int64_t slow_request, slow_request_ns, flush_ns, record_ns;

static void deliver(struct buffer *buffer)
{
	CUpti_BufferCallbackCompleteInfo info = fields_describe();
	size_t valid = 0;

	clock_convert(buffer->activities, buffer->count);
	/* Records come unordered: here, each group of a few is reversed. */
	for (size_t group = 0; group < buffer->count; group += SHUFFLE)
		for (size_t i = group + SHUFFLE; i-- > group;)
			if (i < buffer->count)
				valid += record_write(buffer->memory + valid,
						      &buffer->activities[i]);
	in_buffer_callback = true;
	if (callbacks_interface == 1)
		((CUpti_BuffersCallbackCompleteFunc)complete_buffer)(NULL, 0, buffer->memory,
								     buffer->bytes, valid);
	else
		((CUpti_BuffersCallbackCompleteFunc_v2)complete_buffer)(
			buffer->memory, buffer->bytes, valid, &info);
	in_buffer_callback = false;
	free(buffer);
}

static void retire_current(void)
{
	struct buffer **link = &closed;

	while (*link)
		link = &(*link)->next;
	*link = current;
	current = NULL;
}

/* Takes a buffer whose work has all ended by `until_ns`. Only a flush gets a partial one. */
static struct buffer *take(int64_t until_ns, bool partial)
{
	struct buffer **link = &closed, *buffer;

	pthread_mutex_lock(&filling);
	while (*link && ((*link)->last_end_ns > until_ns ||
			 (!partial && (*link)->count < (*link)->capacity)))
		link = &(*link)->next;
	buffer = *link;
	if (buffer)
		*link = buffer->next;
	pthread_mutex_unlock(&filling);
	return buffer;
}

/* It closes a buffer that it must withhold too: a GPU that never idles gets it the next time. */
static void flush(bool partial, bool forced)
{
	struct buffer *buffer;
	int64_t until_ns;

	pthread_mutex_lock(&delivering);
	pthread_mutex_lock(&filling);
	if (partial && current)
		retire_current();
	pthread_mutex_unlock(&filling);
	until_ns = forced ? INT64_MAX : standin_now();
	while ((buffer = take(until_ns, partial)))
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
	record_ns = standin_setting("STANDIN_CUPTI_RECORD_NS", 0);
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
	has_begun = had_whole_graphs = false;
	dropped++; /* as the real one reports when it is next started */
	generation++;
}

bool activity_end_spoils_graphs(void)
{
	return spoils_graphs;
}

bool activity_is_enabled(CUpti_ActivityKind kind)
{
	return enabled[kind];
}

/* From 13.5, disabling their records does not bring those of the nodes back. */
bool activity_traces_whole_graphs(void)
{
	return enabled[CUPTI_ACTIVITY_KIND_GRAPH_TRACE] ||
	       (had_whole_graphs && version() >= 130500);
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
	((CUpti_BuffersCallbackRequestFunc_v2)request_buffer)(
		&memory, &bytes, &max_records, &(CUpti_BufferCallbackRequestInfo){ 8 });
	in_buffer_callback = false;
	if (++requests == slow_request)
		standin_sleep(slow_request_ns);
	overhead.end_ns = standin_now();

	capacity = bytes / MAX_RECORD_BYTES;
	if (!memory || capacity < 2) {
		if (version() < 27)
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

/* From 12.6 until 13.1 a custom clock can do that. It has not been seen, so a test must ask. */
static bool loses_time_to_clock(int64_t number)
{
	return strikes(100, number) && version() >= 24 && version() < 130100 && clock_is_custom() &&
	       getenv("STANDIN_CUPTI_CLOCK_FAULT");
}

void activity_add(const struct activity *original)
{
	struct activity activity = *original;
	bool is_defined = defines_records;
	int64_t number;

	if (!enabled[activity.kind] || (activity.overhead && version() < 22))
		return;
	if (record_ns)
		standin_sleep(record_ns);
	pthread_mutex_lock(&filling);
	if (is_defined != defines_records)
		standin_crash("records changed their form in the middle of a launch");
	number = activity.kind == CUPTI_ACTIVITY_KIND_OVERHEAD ? 0 : ++operations;
	if (activity.name)
		activity.name = keep_name(activity.name);
	if (strikes(zero_every, number) || loses_time_to_clock(number))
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

void activity_register(void *request, void *complete, int interface)
{
	pthread_mutex_lock(&delivering);
	pthread_mutex_lock(&filling);
	request_buffer = request;
	complete_buffer = complete;
	callbacks_interface = interface;
	pthread_mutex_unlock(&filling);
	pthread_mutex_unlock(&delivering);
}

CUptiResult activity_enable(CUpti_ActivityKind kind, bool enable)
{
	if (kind >= CUPTI_ACTIVITY_KIND_COUNT)
		return CUPTI_ERROR_INVALID_KIND;
	if (!enable && kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && version() < 130001)
		standin_crash("disabling kernel records can deadlock, before 13.0 Update 1");
	if (!enable && enabled[kind] && kind == CUPTI_ACTIVITY_KIND_COMPUTE_ENGINE_CTX_SWITCH)
		standin_crash("disabling the records of context switches can hang");
	if (enable && has_defined_records && !defines_records && version() < 130400)
		standin_crash(
			"the usual records can go wrong after user-defined ones, before 13.4");
	spoils_graphs |= enable ? kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE : enabled[kind];
	had_whole_graphs |= enable && kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE;
	has_begun |= enable;
	enabled[kind] = enable;
	return CUPTI_SUCCESS;
}

bool activity_defines_records(void)
{
	return defines_records;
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

size_t activity_take_dropped(void)
{
	return atomic_exchange(&dropped, 0);
}

static CUptiResult define_records(bool define)
{
	for (int kind = 0; kind < CUPTI_ACTIVITY_KIND_COUNT; kind++)
		if (enabled[kind])
			return CUPTI_ERROR_INVALID_OPERATION;
	if (getenv("STANDIN_CUPTI_REFUSE_FIELDS"))
		return CUPTI_ERROR_NOT_SUPPORTED;
	pthread_mutex_lock(&filling);
	if (define != defines_records && (current || closed))
		standin_crash("records changed their form without a forced flush");
	defines_records = define;
	has_defined_records |= define;
	pthread_mutex_unlock(&filling);
	return CUPTI_SUCCESS;
}

CUptiResult activity_set_attribute(CUpti_ActivityAttribute attribute, const void *value)
{
	if (attribute == CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER && has_begun)
		standin_crash("per-thread buffers were switched in the middle of a session");
	if (attribute == CUPTI_ACTIVITY_ATTR_USER_DEFINED_RECORDS)
		return define_records(*(const uint8_t *)value);
	if (attribute == CUPTI_ACTIVITY_ATTR_TIMESTAMP_CALLBACK)
		clock_set(*(const CUpti_TimestampCallbackFunc *)value);
	return CUPTI_SUCCESS;
}
