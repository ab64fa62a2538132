/*
 * A stamp goes only next to a call's own work, in the same stream, and so adds no order that the
 * call did not have. The driver may start a kernel before the one ahead of it has ended, if the job
 * asks for that. So no stamp goes before such a kernel, nor after one that such a kernel may
 * follow.
 */
#include "calls.h"

#include "access.h"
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
	int64_t enter_ns; /* 0 if this call is not noted */
	struct stamp *before;
	bool wants_after, follows_host_function;
	int64_t due_ns;
	uint32_t launches, skips;
} self;

/* Far from CUPTI's, which an attach brings into the same trace. */
static _Atomic uint32_t last_correlation = 1U << 30;
static _Atomic unsigned endings = 1;

/* The stream that this thread used last. It need not be of the current context. */
static THREAD_LOCAL struct owner {
	uintptr_t stream, current, context;
	unsigned device, endings;
} owner;

static const struct owner *owner_of(uintptr_t stream)
{
	uintptr_t current = query_current_context();

	if (USUALLY(owner.stream == stream && owner.current == current && owner.endings == endings))
		return &owner;
	owner = (struct owner){ stream, current, current, .endings = endings };
	if (stream > STREAM_PER_THREAD)
		owner.context = query_stream_context(stream) ?: current;
	owner.device = query_device_of(owner.context);
	return &owner;
}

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

/* An event is made in the current context, and can go only into its streams. */
static struct stamp *stamp(uintptr_t stream)
{
	const struct owner *of = owner_of(stream);

	return of->context == of->current ? stamp_record(of->context, of->device, stream) : NULL;
}

static bool needs_ban(unsigned call_class)
{
	return call_class == CUDALAT_CLASS_CONTEXT_END ||
	       call_class == CUDALAT_CLASS_CAPTURE_BEGIN ||
	       call_class == CUDALAT_CLASS_STREAM_DESTROY;
}

COLD static void ban(enum api_number number, const word words[MAX_WORDS])
{
	struct action ending = { .stream = words[0], .kind = ACTION_STREAM_END };

	if (apis[number].call_class == CUDALAT_CLASS_CONTEXT_END) {
		ending.kind = ACTION_CONTEXT_END;
		ending.device = apis[number].arguments[0] == 'i' ? (uint8_t)words[0] : ANY_DEVICE;
		access_ban(ending.device, &ending);
		stamps_suspend(ending.device);
	} else {
		access_ban(owner_of(words[0])->device,
			   apis[number].call_class == CUDALAT_CLASS_CAPTURE_BEGIN ? NULL : &ending);
	}
}

COLD static void allow(enum api_number number)
{
	if (apis[number].call_class == CUDALAT_CLASS_CONTEXT_END)
		stamps_resume();
	endings++;
	access_allow();
}

void event_call_begin(enum api_number number, const word words[MAX_WORDS], bool is_noted)
{
	unsigned call_class = apis[number].call_class;
	struct raw_call call = { 0 };
	bool is_timed = call_class == CUDALAT_CLASS_GRAPH_LAUNCH;

	if (SELDOM(needs_ban(call_class)))
		ban(number, words);
	self.enter_ns = is_noted ? quick_now_ns() : 0;
	self.before = NULL;
	if (!is_noted || !class_starts_gpu_work(call_class))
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
	/* A copy may prove to be of nothing. */
	if ((is_timed || self.follows_host_function) && call.object &&
	    !(call.flags & CUDALAT_CALL_MAY_OVERLAP))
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
	action->may_overlap = call->flags & CUDALAT_CALL_MAY_OVERLAP;
	action->has_ended = call->awaits_own_copy;
	if (self.wants_after && !action->has_ended)
		action->after = stamp(call->stream);
	action->correlation = ++last_correlation;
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

enum noting event_call_end(enum api_number number, const word words[MAX_WORDS], int result)
{
	struct raw_call call = { .result = result, .flags = CUDALAT_CALL_EXPECTS_OPERATION };
	struct action action = { self.enter_ns, quick_now_ns(), .before = self.before };
	bool tells;

	if (SELDOM(needs_ban(apis[number].call_class)))
		allow(number);
	arguments_read(&call, number, words);
	tells = self.enter_ns && !result && describe(&action, number, &call);
	if (tells) {
		const struct owner *of = owner_of(call.stream);

		action.context = call.context ? call.context : of->context;
		action.device = of->device;
		action.stream = call.stream;
		action.tid = call.stream == STREAM_PER_THREAD ? thread_id() : 0;
	}
	if (!tells || SELDOM(!queue_put(&action))) {
		stamp_free(action.before);
		stamp_free(action.after);
		return tells ? NOTING_LOST : NOTING_NOTHING;
	}
	if (action.kind == ACTION_WORK)
		call_correlate(action.correlation, false);
	return NOTING_DONE;
}
