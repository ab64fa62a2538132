#include "host_function.h"

#include <string.h>

#include "call.h"
#include "evidence/evidence.h"
#include "query.h"
#include "record/device_source.h"
#include "record/record.h"

/* The order of arguments that cuLaunchHostFunc and cuStreamAddCallback share. */
enum {
	STREAM_WORD,
	FUNCTION_WORD,
	DATA_WORD
};

struct closure {
	_Atomic bool taken;
	uint32_t id, stack;
	word function, data;
};

/* One that finds its place still taken goes unwrapped, and what follows it has an unknown delay. */
#define CLOSURES 4096
static struct closure closures[CLOSURES];
static _Atomic uint32_t next_id;

/* Not by way of the source's ring: the job's stream must not wait while a buffer is being read. */
static void record_operation(const struct cudalat_operation *operation)
{
	uint32_t bytes = raw_bytes(sizeof(struct raw_operation));
	struct raw_operation *record =
		recording() ? ring_reserve_own(bytes, CUDALAT_LOSS_EVIDENCE) : NULL;

	if (!record)
		return;
	record->only_if_paired = false;
	record->arrival_ns = operation->end_ns;
	record->operation = *operation;
	ring_commit(this_thread.ring, &record->header, RAW_OPERATION, bytes);
}

static void finish(struct closure *closure, int64_t start_ns)
{
	struct cudalat_operation operation = {
		.start_ns = start_ns,
		.end_ns = now_ns(),
		.correlation = closure->id,
		.channel = CUDALAT_NO_CHANNEL,
		.device = CUDALAT_NO_DEVICE,
		.kind = CUDALAT_OPERATION_HOST_FUNCTION,
	};
	struct cudalat_site site = { .enter_ns = start_ns, .stack = closure->stack };

	closure->taken = false;
	if (site.stack && operation.end_ns - start_ns >= SLOW_NS)
		record_event(CUDALAT_EVENT_SITE, &site);
	record_operation(&operation);
}

static void run_host_function(struct closure *closure)
{
	int64_t start_ns = now_ns();

	((void (*)(word))closure->function)(closure->data);
	finish(closure, start_ns);
}

static void run_stream_callback(word stream, int status, struct closure *closure)
{
	int64_t start_ns = now_ns();

	((void (*)(word, int, word))closure->function)(stream, status, closure->data);
	finish(closure, start_ns);
}

static uint32_t stack_of(word function)
{
	static THREAD_LOCAL word last_function;
	static THREAD_LOCAL uint32_t last_stack;

	if (function != last_function)
		last_stack = call_identify_function(function);
	last_function = function;
	return last_stack;
}

__attribute__((noinline)) int host_function_launch(void *real, enum api_number number,
						   const word words[MAX_WORDS])
{
	word stream = words[STREAM_WORD], wrapped[MAX_WORDS];
	uint32_t id = ++next_id;
	struct closure *closure = &closures[id % CLOSURES];
	int result;

	if (!stream && apis[number].per_thread)
		stream = STREAM_PER_THREAD;
	/* A graph would keep the wrapper, show it to the job, and run it any number of times. */
	if (!device_source->gives_times() || !words[FUNCTION_WORD] || !query_runs_at_once(stream) ||
	    atomic_exchange(&closure->taken, true))
		return forward(real, words);

	closure->id = id;
	closure->stack = stack_of(words[FUNCTION_WORD]);
	closure->function = words[FUNCTION_WORD];
	closure->data = words[DATA_WORD];
	memcpy(wrapped, words, sizeof(wrapped));
	wrapped[FUNCTION_WORD] = apis[number].arguments[FUNCTION_WORD] == 'H'
					 ? (word)run_stream_callback
					 : (word)run_host_function;
	wrapped[DATA_WORD] = (word)closure;
	call_correlate(id, true);
	result = forward(real, wrapped);
	if (result)
		closure->taken = false;
	return result;
}
