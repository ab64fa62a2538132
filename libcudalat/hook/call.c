/*
 * An ordinary call costs two readings of the clock and one record in this thread's ring. All that
 * takes longer is in the functions marked cold, and happens only around a call that was slow or
 * new.
 */
#include "call.h"

#include <errno.h>
#include <sys/mman.h>

#include "arguments.h"
#include "base/quick_clock.h"
#include "base/stack_room.h"
#include "base/state.h"
#include "budget.h"
#include "evidence/evidence.h"
#include "forecast.h"
#include "hold.h"
#include "partition.h"
#include "query.h"
#include "record/device_source.h"
#include "record/record.h"
#include "sample/sampler.h"

/* A shorter call is no outlier by default, and evidence would only lengthen the job's tail. */
#define SLOW_CALL_NS (2 * SLOW_NS)
/* For so long after a preemption, the thread counts as competing for its CPU. */
#define CROWDED_NS (20 * MILLISECOND)

struct thread_calls {
	struct raw_call driver;	 /* the driver call under way */
	struct raw_call runtime; /* the runtime call around it, if `api` is set */
	bool runtime_is_filled;
	bool wants_stack;
	unsigned session;
	uintptr_t last_stream, last_context;
	int64_t last_exit_ns;
	int64_t notable_call_ns; /* 0 until the thread has launched work, and then SLOW_CALL_NS */
	int64_t next_reading_ns; /* the thread's counters are stale from then on */
	int64_t crowded_until_ns;
	uint32_t graph_calls; /* since the last reading */
	struct budget budget;
	struct forecast forecast;
	/* Of the last call that was expected to wait. */
	struct {
		int64_t enter_ns, taken_ns;
		uint32_t id;
	} early_stack;
};

static THREAD_LOCAL struct thread_calls calls;

void calls_prepare(void)
{
	arguments_prepare();
	query_prepare();
}

/* Our slow work leaves errno alone, cannot be cancelled, and its CUDA calls are not recorded. */
struct slow_path {
	int saved_errno, cancel_state;
	bool was_busy;
};

static struct slow_path slow_path_begin(void)
{
	struct slow_path slow_path = { .saved_errno = errno, .was_busy = this_thread.busy };

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &slow_path.cancel_state);
	this_thread.busy = true;
	return slow_path;
}

/* Returns the time. */
static int64_t slow_path_end(struct slow_path slow_path, int64_t start_ns)
{
	int64_t end_ns = now_ns(), took = end_ns - start_ns;

	/* Most likely the thread was preempted in here, which no later reading would show. */
	if (took >= SLOW_NS) {
		evidence_read_thread(end_ns, true);
		end_ns = now_ns();
	}
	if (took >= NOTABLE_NS)
		record_span(CUDALAT_SPAN_TRACER, start_ns, 0);
	this_thread.busy = slow_path.was_busy;
	pthread_setcancelstate(slow_path.cancel_state, NULL);
	errno = slow_path.saved_errno;
	return end_ns;
}

static void read_thread(int64_t now, bool slow)
{
	sampler_wake();
	/* Our proxy may have taken the CPU for each graph call. */
	if (evidence_read_thread(now, slow) > calls.graph_calls)
		calls.crowded_until_ns = now + CROWDED_NS;
	calls.graph_calls = 0;
	calls.next_reading_ns = now + STALE_NS;
}

static void tell_sampler(struct ring *ring, int64_t gap_ns, int64_t now)
{
	atomic_store_explicit(&ring->stack_pointer, (uintptr_t)__builtin_frame_address(0),
			      memory_order_relaxed);
	/* It looks more often for short gaps, which is free only if this thread has its own CPU. */
	if (now < calls.crowded_until_ns)
		atomic_store_explicit(&ring->short_gap_ns, 0, memory_order_relaxed);
	else if (gap_ns >= SLOW_CALL_NS && gap_ns < LONG_GAP_NS)
		atomic_store_explicit(&ring->short_gap_ns, now, memory_order_relaxed);
}

/* The stack is taken at the call's exit, so as not to delay the launch. Returns the time. */
COLD static int64_t note_gap(int64_t now)
{
	struct slow_path slow_path = slow_path_begin();
	bool known = calls.session == session_number;
	int64_t gap_ns = now - calls.last_exit_ns;

	calls.session = session_number;
	budget_earn(&calls.budget, now);
	calls.wants_stack = known && budget_allows_stall(&calls.budget, gap_ns);
	if (calls.wants_stack || !known || now >= calls.next_reading_ns)
		read_thread(now, calls.wants_stack);
	if (ring_own())
		tell_sampler(this_thread.ring, gap_ns, now);

	int64_t end_ns = slow_path_end(slow_path, now);

	if (calls.wants_stack)
		budget_charge(&calls.budget, end_ns - now);
	return end_ns;
}

/* The quick clock and the real one differ a little, and a thread's times must not go back. */
static int64_t not_before(int64_t earlier_ns)
{
	int64_t now = quick_now_ns();

	return now > earlier_ns ? now : earlier_ns;
}

/* The call counts as entered only afterwards. Returns that time. */
COLD static int64_t wait_while_held(struct ring *ring, enum api_number number, int64_t now)
{
	struct slow_path slow_path = slow_path_begin();
	int64_t deadline_ns = now + HOLD_LIMIT_NS;

	do {
		ring->open_ns = 0;
		hold_wait(number, deadline_ns);
		ring->open_ns = now_ns();
	} while (hold_stops(number));
	now = slow_path_end(slow_path, now);
	ring->open_ns = now;
	return now;
}

COLD static void take_stack_early(int64_t enter_ns)
{
	struct slow_path slow_path = slow_path_begin();

	calls.early_stack.enter_ns = enter_ns;
	calls.early_stack.id = evidence_stack();
	calls.early_stack.taken_ns = slow_path_end(slow_path, enter_ns);
}

static int64_t open_call(enum api_number number)
{
	int64_t now = not_before(calls.last_exit_ns);

	if (now - calls.last_exit_ns >= SLOW_NS || now >= calls.next_reading_ns)
		now = note_gap(now);

	struct ring *ring = this_thread.ring;

	if (USUALLY(ring)) {
		atomic_store_explicit(&ring->open_api, number, memory_order_relaxed);
		atomic_store_explicit(&ring->open_ns, now, memory_order_release);
		/* Not in CUPTI's callback, where no hold would see this thread before a detach. */
		if (SELDOM(forecast_expects_wait(&calls.forecast, number)) &&
		    session_state() == SESSION_HOOKED)
			take_stack_early(now);
		if (SELDOM(hold_is_on()) && session_state() == SESSION_HOOKED)
			now = wait_while_held(ring, number, now);
	}
	return now;
}

/*
 * Member by member. A wide load of narrow stores must wait until they reach the cache, and here
 * they queue behind the driver's write to the GPU.
 */
static void copy_call(struct raw_call *to, const volatile struct raw_call *from)
{
	*to = (struct raw_call){
		.api = from->api,
		.result = from->result,
		.enter_ns = from->enter_ns,
		.exit_ns = from->exit_ns,
		.context = from->context,
		.stream = from->stream,
		.object = from->object,
		.bytes = from->bytes,
		.correlation = from->correlation,
		.flags = from->flags,
		.host_function = from->host_function,
		.awaits_own_copy = from->awaits_own_copy,
		.partition = from->partition,
	};
}

static void publish(const struct raw_call *call)
{
	struct raw_call *record = ring_reserve_own(sizeof(*record), CUDALAT_LOSS_CALLS);

	if (USUALLY(record)) {
		copy_call(record, call);
		ring_commit(this_thread.ring, &record->header, RAW_CALL, sizeof(*record));
	}
}

COLD static void note_slow_call(const struct raw_call *call)
{
	int64_t now = now_ns();
	struct slow_path slow_path = slow_path_begin();
	int64_t call_ns = call->exit_ns - call->enter_ns;
	bool slow = call_ns >= SLOW_CALL_NS && budget_allows_stall(&calls.budget, call_ns);
	bool has_stack = calls.early_stack.enter_ns == call->enter_ns;

	/* A slow stack must not pass for a wait, and so call for the next one. */
	forecast_learn(&calls.forecast, call->api,
		       has_stack ? call->exit_ns - calls.early_stack.taken_ns : call_ns);
	if (slow)
		read_thread(now, true);
	if (slow || calls.wants_stack) {
		struct cudalat_site site = { call->enter_ns, thread_id(),
					     has_stack ? calls.early_stack.id : evidence_stack() };

		if (site.stack)
			record_event(CUDALAT_EVENT_SITE, &site);
	}
	calls.last_exit_ns = slow_path_end(slow_path, now);
	if (slow || calls.wants_stack)
		budget_charge(&calls.budget, calls.last_exit_ns - now);
	calls.wants_stack = false;
}

COLD static void note_call(const struct raw_call *call)
{
	if (!calls.notable_call_ns && this_thread.ring &&
	    class_starts_gpu_work(apis[call->api].call_class)) {
		this_thread.ring->has_launched = true;
		calls.notable_call_ns = SLOW_CALL_NS;
	}
	calls.wants_stack |= budget_allows_copy(&calls.budget, call);
	if (call->exit_ns - call->enter_ns >= SLOW_CALL_NS || calls.wants_stack)
		note_slow_call(call);
}

static void close_call(const struct raw_call *call)
{
	struct ring *ring;

	publish(call);
	ring = this_thread.ring;
	if (USUALLY(ring)) {
		/* The release lets the sampler, once it sees no open call, see this one's exit. */
		atomic_store_explicit(&ring->closed_ns, call->exit_ns, memory_order_relaxed);
		atomic_store_explicit(&ring->open_ns, 0, memory_order_release);
	}
	calls.last_exit_ns = call->exit_ns;
	if (call->exit_ns - call->enter_ns >= calls.notable_call_ns || calls.wants_stack ||
	    call->bytes >= LARGE_COPY_BYTES)
		note_call(call);
}

/* What only the driver can tell, and is asked once. */
COLD static void describe_new_objects(struct raw_call *call, const word words[MAX_WORDS])
{
	int64_t now = now_ns();
	struct slow_path slow_path = slow_path_begin();

	query_new_objects(call, words);
	slow_path_end(slow_path, now);
}

COLD static void flush_device_records(void)
{
	int64_t now = now_ns();
	struct slow_path slow_path = slow_path_begin();

	stack_call_with_room(device_source->flush);
	slow_path_end(slow_path, now);
}

COLD uint32_t call_identify_function(word function)
{
	int64_t now = now_ns();
	struct slow_path slow_path = slow_path_begin();
	uint32_t stack = evidence_function(function);

	slow_path_end(slow_path, now);
	return stack;
}

bool call_attribute_is_slow(int attribute)
{
	return attribute == CU_DEVICE_ATTRIBUTE_CLOCK_RATE ||
	       attribute == CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE ||
	       attribute == CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT ||
	       attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_MODE ||
	       attribute == CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO;
}

int64_t call_enter(enum api_number number)
{
	/* CUPTI's records of a context end with it. */
	if (apis[number].call_class == CUDALAT_CLASS_CONTEXT_END &&
	    session_state() == SESSION_HOOKED)
		flush_device_records();
	calls.driver = (struct raw_call){ .api = number };
	if (USUALLY(!calls.runtime.api))
		calls.driver.enter_ns = open_call(number);
	else if (calls.runtime_is_filled ||
		 apis[number].call_class != apis[calls.runtime.api].call_class)
		calls.driver.enter_ns = not_before(calls.runtime.enter_ns);
	return calls.driver.enter_ns ?: calls.runtime.enter_ns;
}

COLD void call_wait_at_exit(void)
{
	int64_t now = now_ns();
	struct slow_path slow_path = slow_path_begin();

	hold_wait(API_NONE, now + HOLD_LIMIT_NS);
	slow_path_end(slow_path, now);
}

void call_correlate(uint32_t correlation, bool host_function)
{
	if (calls.driver.flags & CUDALAT_CALL_EXPECTS_OPERATION)
		return;
	calls.driver.flags |= CUDALAT_CALL_EXPECTS_OPERATION;
	calls.driver.correlation = correlation;
	calls.driver.host_function = host_function;
}

/* Inside a runtime call, the exit is still to come. */
void call_extend(void)
{
	if (calls.driver.exit_ns)
		calls.driver.exit_ns = not_before(calls.driver.exit_ns);
}

bool call_take_correlation(uint32_t *correlation)
{
	bool has_one = calls.driver.flags & CUDALAT_CALL_EXPECTS_OPERATION;

	*correlation = calls.driver.correlation;
	calls.driver.flags = 0;
	return has_one;
}

/* A stream of the job's own stays in its context, so the driver is asked only when it changes. */
static void note_context(enum api_number number, struct raw_call *call)
{
	if (SELDOM(call->context))
		return;
	if (SELDOM(call->stream <= STREAM_PER_THREAD || call->stream != calls.last_stream ||
		   apis[number].call_class == CUDALAT_CLASS_STREAM_CREATE))
		calls.last_context = query_current_context();
	calls.last_stream = call->stream;
	call->context = calls.last_context;
}

void call_exit(enum api_number number, const word words[MAX_WORDS], int result,
	       call_observer *observe)
{
	struct raw_call *call = &calls.driver;
	bool stands_alone = call->enter_ns;

	if (USUALLY(stands_alone))
		call->exit_ns = not_before(call->enter_ns);
	call->result = result;
	if (api_uses_graph(number))
		calls.graph_calls++;
	arguments_read(call, number, words);
	note_context(number, call);
	if (query_is_due(number, call) && recording())
		describe_new_objects(call, words);
	if (SELDOM(observe))
		observe(call, words);
	if (SELDOM(!recording()))
		return;
	if (SELDOM(atomic_load_explicit(&partitions_exist, memory_order_relaxed)) && !result &&
	    class_starts_gpu_work(apis[number].call_class))
		call->partition = partition_of(call->stream);

	if (USUALLY(!calls.runtime.api)) {
		close_call(call);
	} else if (stands_alone) {
		call->flags |= CUDALAT_CALL_NESTED;
		publish(call);
	} else {
		call->api = calls.runtime.api;
		call->enter_ns = calls.runtime.enter_ns;
		copy_call(&calls.runtime, call);
		calls.runtime_is_filled = true;
	}
}

HOT bool runtime_call_enter(enum api_number number)
{
	if (this_thread.busy || calls.runtime.api)
		return false;
	calls.runtime = (struct raw_call){ .api = number };
	calls.runtime_is_filled = false;
	/* This may be the call that starts CUDA, and recording with it. */
	calls.runtime.enter_ns = session_state() == SESSION_HOOKED ? open_call(number) : now_ns();
	return true;
}

HOT void runtime_call_exit(int result)
{
	calls.runtime.exit_ns = not_before(calls.runtime.enter_ns);
	calls.runtime.result = result;
	if (session_state() == SESSION_HOOKED)
		close_call(&calls.runtime);
	calls.runtime.api = API_NONE;
}

uint32_t call_measure_cost(void)
{
	enum {
		ROUNDS = 8,
		CALLS = 32,
		RING_BYTES = 4096
	};
	static const word no_words[MAX_WORDS];
	struct ring *scratch = ring_new(RING_BYTES), *own = this_thread.ring;
	struct thread_calls saved = calls;
	int64_t least = INT64_MAX;

	if (!scratch)
		return 0;
	this_thread.ring = scratch;
	for (int round = 0; round < ROUNDS; round++) {
		int64_t start = now_ns();

		for (int i = 0; i < CALLS; i++) {
			struct raw_call call = { .api = API_cuLaunchKernel,
						 .enter_ns = not_before(start) };

			call.exit_ns = not_before(call.enter_ns);
			arguments_read(&call, API_cuLaunchKernel, no_words);
			note_context(API_cuLaunchKernel, &call);
			publish(&call);
			scratch->tail = scratch->head;
		}
		if (now_ns() - start < least)
			least = now_ns() - start;
	}
	calls = saved;
	this_thread.ring = own;
	munmap(scratch, sizeof(*scratch) + RING_BYTES);
	return least / CALLS;
}
