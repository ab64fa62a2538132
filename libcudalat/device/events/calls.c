/*
 * A stamp goes only next to a call's own work, in the same stream, and so adds no order that the
 * call did not have. The driver may start a kernel before the one ahead of it has ended, if the job
 * asks for that. So no stamp goes before such a kernel, nor after one that such a kernel may
 * follow.
 */
#include "calls.h"

#include "base/quick_clock.h"
#include "evidence/evidence.h"
#include "hook/arguments.h"
#include "hook/call.h"
#include "hook/idle.h"
#include "hook/query.h"
#include "kernels.h"
#include "queue.h"
#include "stamps.h"

/* A thread times one eager launch in about twice this period, and more while they are new. */
#define PERIOD_NS (2 * MILLISECOND)
#define BURST_NS (500 * PERIOD_NS)

static THREAD_LOCAL struct {
	int64_t enter_ns;
	struct stamp *before;
	bool wants_after, follows_host_function;
	int64_t due_ns;
	uint32_t launches, skips;
} self;

static _Atomic uint32_t last_correlation;

/* After each period it skips a random number, or it would favour launches that follow a pause. */
static bool is_due(void)
{
	if (self.enter_ns < self.due_ns + BURST_NS || (self.skips && self.skips--))
		return false;
	self.skips =
		(uint32_t)((uint64_t)self.enter_ns * 0x9e3779b97f4a7c15u >> 40) % self.launches;
	self.launches = 0;
	self.due_ns = self.enter_ns - BURST_NS + PERIOD_NS;
	return true;
}

static bool is_early_timing(uintptr_t kernel)
{
	if (self.enter_ns < self.due_ns || !kernel_claim_early_timing(kernel))
		return false;
	self.due_ns = later(self.due_ns, self.enter_ns - BURST_NS) + PERIOD_NS;
	return true;
}

static struct stamp *stamp(uintptr_t stream)
{
	return stamp_record(query_current_context(), query_current_device(), stream);
}

void event_call_begin(enum api_number number, const word words[MAX_WORDS])
{
	unsigned call_class = apis[number].call_class;
	struct raw_call call = { 0 };
	bool is_timed = call_class == CUDALAT_CLASS_GRAPH_LAUNCH;

	self.enter_ns = quick_now_ns();
	self.before = NULL;
	if (!class_starts_gpu_work(call_class))
		return;
	arguments_read_target(&call, number, words);
	self.wants_after = call_class != CUDALAT_CLASS_LAUNCH || kernel_can_be_stamped(call.object);
	if (!is_timed) {
		self.launches += self.launches < UINT32_MAX;
		is_timed = is_due() || (call_class == CUDALAT_CLASS_LAUNCH && self.wants_after &&
					is_early_timing(call.object));
	}
	/* Such a launch names its streams elsewhere. */
	if (number == API_cuLaunchCooperativeKernelMultiDevice)
		is_timed = self.follows_host_function = false;
	self.wants_after &= is_timed;
	if ((is_timed || self.follows_host_function) && !(call.flags & CUDALAT_CALL_MAY_OVERLAP))
		self.before = stamp(call.stream);
	self.follows_host_function = false;
}

static uint8_t operation_kind(unsigned call_class)
{
	switch (call_class) {
	case CUDALAT_CLASS_LAUNCH:
		return CUDALAT_OPERATION_KERNEL;
	case CUDALAT_CLASS_GRAPH_LAUNCH:
		return CUDALAT_OPERATION_GRAPH;
	case CUDALAT_CLASS_SET:
		return CUDALAT_OPERATION_SET;
	default:
		return CUDALAT_OPERATION_COPY_OTHER;
	}
}

/* False if it went into a graph, or is a copy of nothing. */
static bool describe_work(struct action *action, enum api_number number,
			  const struct raw_call *call)
{
	if (!(call->flags & CUDALAT_CALL_EXPECTS_OPERATION) ||
	    (idle_has_open_capture() && !query_runs_at_once(call->stream)))
		return false;
	action->kernel =
		call->object ? call->object : number << 6 | __builtin_clzll(call->bytes | 1);
	action->bytes = call->bytes;
	action->operation_kind = operation_kind(apis[number].call_class);
	action->device = query_current_device();
	action->may_overlap = call->flags & CUDALAT_CALL_MAY_OVERLAP;
	action->has_ended = call->awaits_own_copy;
	if (self.wants_after && !action->has_ended)
		action->after = stamp(call->stream);
	action->correlation = ++last_correlation;
	call_correlate(action->correlation, false);
	return true;
}

/* False if the call says nothing of any stream. */
static bool describe(struct action *action, enum api_number number, const struct raw_call *call)
{
	switch (apis[number].call_class) {
	case CUDALAT_CLASS_HOST_FUNCTION:
		self.follows_host_function = true;
		/* fallthrough */
	case CUDALAT_CLASS_STREAM_WAIT:
	case CUDALAT_CLASS_STREAM_OPAQUE:
		action->kind = ACTION_HOLD;
		return true;
	case CUDALAT_CLASS_STREAM_SYNC:
		action->kind = ACTION_STREAM_SYNC;
		return true;
	case CUDALAT_CLASS_CONTEXT_SYNC:
		action->kind = ACTION_CONTEXT_SYNC;
		return true;
	case CUDALAT_CLASS_EVENT_SYNC:
		action->kind = ACTION_WAIT;
		return true;
	case CUDALAT_CLASS_FREE:
		action->kind = ACTION_WAIT;
		return action->exit_ns - action->enter_ns > SLOW_NS;
	default:
		return class_starts_gpu_work(apis[number].call_class) &&
		       describe_work(action, number, call);
	}
}

bool event_call_end(enum api_number number, const word words[MAX_WORDS], int result)
{
	struct raw_call call = { .result = result, .flags = CUDALAT_CALL_EXPECTS_OPERATION };
	struct action action = { self.enter_ns, quick_now_ns(), .before = self.before };
	bool tells;

	arguments_read(&call, number, words);
	tells = !result && describe(&action, number, &call);
	if (tells) {
		action.context = call.context ? call.context : query_current_context();
		action.stream = call.stream;
		action.tid = call.stream == STREAM_PER_THREAD ? thread_id() : 0;
		if (USUALLY(queue_put(&action)))
			return true;
	}
	stamp_free(action.before);
	stamp_free(action.after);
	return !tells;
}
