/*
 * A stamp goes only next to a call's own work, in the same stream, and so adds no order that the
 * call did not have. The driver may start a kernel before the one ahead of it has ended, if the job
 * asks for that. So no stamp goes before such a kernel, nor after one that such a kernel may
 * follow.
 */
#include "calls.h"

#include <string.h>

#include "access.h"
#include "base/quick_clock.h"
#include "evidence/evidence.h"
#include "hook/arguments.h"
#include "hook/call.h"
#include "hook/idle.h"
#include "hook/partition.h"
#include "hook/query.h"
#include "kernels.h"
#include "queue.h"
#include "stamps.h"

/* A thread times one eager launch in about twice this period, and more while they are new. */
#define PERIOD_NS (2 * MILLISECOND)
#define BURST_NS (500 * PERIOD_NS)
/* A copy to or from the host of this size holds up its stream for about the default threshold. */
#define LARGE_COPY_BYTES (4 << 20)

static THREAD_LOCAL struct {
	int64_t enter_ns; /* 0 if this call is not noted */
	struct stamp *before;
	bool wants_after, follows_host_function, has_ban;
	int64_t due_ns;
	uint32_t launches, skips;
	uint32_t last_blocks; /* of the last kernel */
} self;

static _Atomic unsigned endings = 1;

/* The stream that this thread used last. It need not be of the current context. */
static THREAD_LOCAL struct owner {
	uintptr_t stream, current, context;
	unsigned device, endings;
	/* CUDA lets only one thread at a time use a green context, so ours never does. */
	bool is_green;
} owner;

COLD static void find_owner(uintptr_t stream, uintptr_t current)
{
	owner = (struct owner){ stream, current, current, .endings = endings };
	if (stream > STREAM_PER_THREAD)
		owner.context = query_stream_context(stream) ?: current;
	owner.device = query_device_of(owner.context);
	owner.is_green = partitions_exist && query_green_context(stream);
}

static const struct owner *owner_of(uintptr_t stream, uintptr_t current)
{
	if (SELDOM(owner.stream != stream || owner.current != current || owner.endings != endings))
		find_owner(stream, current);
	return &owner;
}

/* After each period it skips a random number, or it would favour launches that follow a pause. */
static bool is_due(void)
{
	self.launches += self.launches < UINT32_MAX;
	if (self.enter_ns < self.due_ns + BURST_NS || (self.skips && self.skips--))
		return false;
	self.skips =
		(uint32_t)((uint64_t)self.enter_ns * 0x9e3779b97f4a7c15u >> 40) % self.launches;
	self.launches = 0;
	self.due_ns = self.enter_ns - BURST_NS + PERIOD_NS;
	return true;
}

/* An event is made in the current context, and can go only into its streams. */
COLD static struct stamp *stamp(uintptr_t stream)
{
	const struct owner *of = owner_of(stream, query_current_context());

	if (of->context != of->current || of->is_green)
		return NULL;
	return stamp_record(of->context, of->device, stream);
}

/* A long wait here, as for the driver's lock, is no gap in the job's own code. */
COLD static struct stamp *stamp_after(uintptr_t stream)
{
	int64_t start_ns = quick_now_ns();
	struct stamp *after = stamp(stream);

	if (quick_now_ns() - start_ns >= SLOW_NS)
		call_extend();
	return after;
}

/* Waiting for a captured event draws a stream into the capture, also one of another GPU. */
static bool needs_ban(unsigned call_class)
{
	return call_class == CUDALAT_CLASS_CONTEXT_END ||
	       call_class == CUDALAT_CLASS_CAPTURE_BEGIN ||
	       call_class == CUDALAT_CLASS_STREAM_DESTROY ||
	       (call_class == CUDALAT_CLASS_STREAM_WAIT && idle_has_open_capture());
}

COLD static void ban(enum api_number number, const word words[MAX_WORDS])
{
	struct action ending = { .stream = words[0], .kind = ACTION_STREAM_END };

	self.has_ban = true;
	if (apis[number].call_class == CUDALAT_CLASS_CONTEXT_END) {
		ending.kind = ACTION_CONTEXT_END;
		ending.device = apis[number].arguments[0] == 'i' ? (uint8_t)words[0] : ANY_DEVICE;
		access_ban(ending.device, &ending);
		stamps_suspend(ending.device);
	} else {
		bool ends = apis[number].call_class == CUDALAT_CLASS_STREAM_DESTROY;

		access_ban(owner_of(words[0], query_current_context())->device,
			   ends ? &ending : NULL);
	}
}

COLD static void allow(enum api_number number)
{
	if (apis[number].call_class == CUDALAT_CLASS_CONTEXT_END)
		stamps_resume();
	self.has_ban = false;
	endings++;
	access_allow();
}

/* Some kernels have one grid for all problems, and then the grid before tells those apart. */
static uint64_t shape_of(uintptr_t kernel, uint64_t size, uint32_t blocks_before)
{
	return (kernel * 0x9e3779b97f4a7c15u + size) * 0xff51afd7ed558ccdu + blocks_before;
}

/* Only some calls say which way they copy. */
static uint8_t copy_kind(enum api_number number)
{
	const char *letters = apis[number].arguments;

	if (!strncmp(letters, "p.n", 3))
		return CUDALAT_OPERATION_COPY_DTOH;
	return strncmp(letters, ".pn", 3) ? CUDALAT_OPERATION_COPY_OTHER
					  : CUDALAT_OPERATION_COPY_HTOD;
}

/* Kernels of a new shape, and large copies to or from the host, are timed out of turn. */
static bool claim_extra_timing(const struct raw_call *call, const word words[MAX_WORDS])
{
	bool is_wanted;

	if (self.enter_ns < self.due_ns)
		return false;
	if (call->object)
		is_wanted = kernel_can_be_stamped(call->object) &&
			    shape_claim_early_timing(shape_of(call->object,
							      arguments_blocks(call->api, words),
							      self.last_blocks));
	else
		is_wanted = call->bytes >= LARGE_COPY_BYTES &&
			    copy_kind(call->api) != CUDALAT_OPERATION_COPY_OTHER;
	if (is_wanted)
		self.due_ns = later(self.due_ns, self.enter_ns - BURST_NS) + PERIOD_NS;
	return is_wanted;
}

COLD static void plan_stamps(enum api_number number, const word words[MAX_WORDS], bool is_timed)
{
	bool follows_host_function = self.follows_host_function;
	struct raw_call call = { .api = number };

	self.follows_host_function = false;
	/* Such a launch names its streams elsewhere. */
	if (number == API_cuLaunchCooperativeKernelMultiDevice)
		return;
	arguments_read_target(&call, number, words);
	is_timed = is_timed || claim_extra_timing(&call, words);
	self.wants_after = is_timed && (apis[number].call_class != CUDALAT_CLASS_LAUNCH ||
					kernel_can_be_stamped(call.object));
	/* A copy of unknown size may prove to be of nothing, and leave the stamp between two
	 * kernels. */
	if ((is_timed || follows_host_function) && !(call.flags & CUDALAT_CALL_MAY_OVERLAP) &&
	    (call.object || call.bytes))
		self.before = stamp(call.stream);
}

void event_call_begin(enum api_number number, const word words[MAX_WORDS], int64_t enter_ns)
{
	unsigned call_class = apis[number].call_class;

	if (SELDOM(needs_ban(call_class)))
		ban(number, words);
	self.enter_ns = enter_ns;
	self.before = NULL;
	self.wants_after = false;
	if (!enter_ns || !class_starts_gpu_work(call_class))
		return;

	bool is_timed = call_class == CUDALAT_CLASS_GRAPH_LAUNCH || is_due();

	if (SELDOM(is_timed || self.follows_host_function || call_class == CUDALAT_CLASS_COPY ||
		   (enter_ns >= self.due_ns && kernels_want_timing(enter_ns))))
		plan_stamps(number, words, is_timed);
}

/* False if it went into a graph, or is a copy of nothing. */
static bool has_started_work(const struct raw_call *call)
{
	return (call->object || call->bytes || !strpbrk(apis[call->api].arguments, "n23")) &&
	       (!idle_has_open_capture() || query_runs_at_once(call->stream));
}

/* False if the call says nothing of any stream. */
static bool classify(const struct raw_call *call, int64_t ns, enum action_kind *kind)
{
	unsigned call_class = apis[call->api].call_class;

	*kind = ACTION_WORK;
	if (USUALLY(class_starts_gpu_work(call_class)))
		return has_started_work(call);
	switch (call_class) {
	case CUDALAT_CLASS_HOST_FUNCTION:
		self.follows_host_function = true;
		/* fallthrough */
	case CUDALAT_CLASS_STREAM_WAIT:
	case CUDALAT_CLASS_STREAM_OPAQUE:
		*kind = ACTION_HOLD;
		return true;
	case CUDALAT_CLASS_STREAM_SYNC:
		*kind = ACTION_STREAM_SYNC;
		return true;
	case CUDALAT_CLASS_STREAM_QUERY:
		*kind = ACTION_STREAM_DONE;
		/* A loop of queries must leave room for work. */
		return !queue_is_half_full();
	case CUDALAT_CLASS_CONTEXT_SYNC:
		*kind = ACTION_CONTEXT_SYNC;
		return true;
	case CUDALAT_CLASS_EVENT_SYNC:
	case CUDALAT_CLASS_FREE:
		*kind = ACTION_WAIT;
		return call_class == CUDALAT_CLASS_EVENT_SYNC || ns > SLOW_NS;
	default:
		return false;
	}
}

__attribute__((noinline)) static void describe_transfer(struct action *action,
							const struct raw_call *call)
{
	const struct api *api = &apis[call->api];

	action->kernel = call->api << 6 | __builtin_clzll(call->bytes | 1);
	action->shape = shape_of(action->kernel, call->bytes, 0);
	action->bytes = call->bytes;
	action->operation_kind = CUDALAT_OPERATION_SET;
	if (api->call_class != CUDALAT_CLASS_COPY)
		return;
	action->operation_kind = copy_kind(call->api);
	action->has_ended = call->awaits_own_copy;
	/* Nobody asks whether a copy in two or three dimensions is of pageable memory. */
	action->may_block = call->flags & (CUDALAT_CALL_BLOCKING | CUDALAT_CALL_PAGEABLE) ||
			    strpbrk(api->arguments, "23");
}

static void describe_work(struct action *action, const struct raw_call *call,
			  const word words[MAX_WORDS])
{
	unsigned call_class = apis[call->api].call_class;

	if (USUALLY(call_class == CUDALAT_CLASS_LAUNCH)) {
		uint32_t blocks = arguments_blocks(call->api, words);

		action->operation_kind = CUDALAT_OPERATION_KERNEL;
		action->kernel = call->object;
		action->shape = shape_of(call->object, blocks, self.last_blocks);
		action->may_overlap = call->flags & CUDALAT_CALL_MAY_OVERLAP;
		self.last_blocks = blocks;
	} else if (call_class == CUDALAT_CLASS_GRAPH_LAUNCH) {
		action->operation_kind = CUDALAT_OPERATION_GRAPH;
		action->shape = action->kernel = call->object;
	} else {
		describe_transfer(action, call);
	}
}

/* Our thread cannot get past a reserved action, so the driver is asked first. */
static bool pass_on(const struct raw_call *call, const word words[MAX_WORDS], enum action_kind kind,
		    int64_t exit_ns)
{
	struct stamp *after =
		self.wants_after && !call->awaits_own_copy ? stamp_after(call->stream) : NULL;
	bool has_stream = kind != ACTION_CONTEXT_SYNC && kind != ACTION_WAIT;
	uintptr_t context =
		has_stream ? owner_of(call->stream, call->context)->context : call->context;
	int32_t tid = call->stream == STREAM_PER_THREAD ? thread_id() : 0;
	uint64_t position;
	struct action *action = queue_reserve(&position);

	if (SELDOM(!action)) {
		stamp_free(after);
		return false;
	}
	/* Member by member, since clearing it first is a slow string instruction. */
	action->enter_ns = self.enter_ns;
	action->exit_ns = exit_ns;
	action->context = context;
	action->stream = call->stream;
	action->kernel = action->shape = action->bytes = 0;
	action->before = self.before;
	action->after = after;
	action->tid = tid;
	action->kind = kind;
	action->device = owner.device;
	action->is_green = owner.is_green;
	action->may_overlap = action->may_block = action->has_ended = false;
	if (kind == ACTION_WORK) {
		describe_work(action, call, words);
		call_correlate(correlation_at(position), false);
	}
	queue_commit(position);
	return true;
}

enum noting event_call_end(const struct raw_call *call, const word words[MAX_WORDS])
{
	int64_t exit_ns = call->exit_ns ?: quick_now_ns();
	enum action_kind kind;

	if (SELDOM(self.has_ban))
		allow(call->api);

	bool tells =
		self.enter_ns && !call->result && classify(call, exit_ns - self.enter_ns, &kind);

	/* A query alone is no reason to wake our thread. */
	if (USUALLY(tells && pass_on(call, words, kind, exit_ns)))
		return kind == ACTION_STREAM_DONE ? NOTING_NOTHING : NOTING_DONE;
	stamp_free(self.before);
	return tells ? NOTING_LOST : NOTING_NOTHING;
}
