/* Work that was late although the host had launched it in time, and nothing kept it from starting.
 */
#include "cause/rule.h"
#include "model/place.h"

static void test_slow_kernel(const struct stall_context *context, struct verdict *verdict)
{
	const struct work *node = &context->longest_node, *work = &context->stall.work;
	int64_t run_ns = length(context->stall.during);
	/* Other work on the GPU may have slowed it. */
	bool alone = !covers_half(context, context->kernels.ns + context->forgotten_work_ns);

	if (context->stall.has_small_grid) {
		YES(verdict, false,
		    "%.*s ran for %s with a grid of %s for %u multiprocessors; with larger grids "
		    "it usually takes %s",
		    BRIEF(work->name), DURATION(run_ns), format_count(work->size).text,
		    context->stall.gpu->device->multiprocessors, DURATION(context->stall.usual_ns));
		blame_work(verdict, context, work);
		verdict->advice = "give it more blocks: size the grid by the amount of work";
	} else if (!node->name) {
		YES(verdict, alone, "%.*s ran for %s, and at this size usually takes %s",
		    BRIEF(work->name), DURATION(run_ns), DURATION(context->stall.usual_ns));
		blame_work(verdict, context, work);
	} else if (covers_half(context, node->end_ns - node->start_ns)) {
		YES(verdict, alone, "the graph ran for %s and usually takes %s; %.*s took %s of it",
		    DURATION(run_ns), DURATION(context->stall.usual_ns), BRIEF(node->name),
		    DURATION(node->end_ns - node->start_ns));
		blame_work(verdict, context, node);
	} else {
		YES(verdict, false,
		    "the graph ran for %s and usually takes %s; no single node accounts for that",
		    DURATION(run_ns), DURATION(context->stall.usual_ns));
		BLAME(verdict, "graph on stream %u", work->stream);
	}
}

const struct rule slow_kernel_rule = {
	.cause = CAUSE_SLOW_KERNEL,
	.name = "slow-kernel",
	.phases = IN(RUN),
	.traits = TRAIT_TOOK_ITS_TIME,
	.test = test_slow_kernel,
	.advice = "look at its input in that step, and at whether it spins, or touches managed "
		  "memory",
};

static void blame_host_function(struct verdict *verdict, const struct stall_context *context)
{
	const struct stack *stack = context->host_function;
	int64_t stream = context->stall.hold.stream;
	struct symbol symbol = { 0 };
	GString *text = g_string_new(NULL);

	if (stack && stack->native_count)
		symbol =
			frame_symbol(context->model->job->symbols, context->process, stack->native);
	if (symbol.function) {
		g_string_printf(text, "the host function %s()", symbol.function);
		verdict->subject = symbol.text;
		verdict->culprit_stack = stack;
	} else {
		g_string_printf(text, "%s host function", stream >= 0 ? "the" : "a");
	}
	if (stream >= 0)
		g_string_append_printf(text, " on stream %" G_GINT64_FORMAT, stream);
	verdict->culprit = g_string_free(text, FALSE);
}

static void test_host_function(const struct stall_context *context, struct verdict *verdict)
{
	const struct hold *hold = &context->stall.hold;

	if (hold->kind == HOLD_HOST_FUNCTION) {
		YES(verdict, true, "it waited for a host function, which ran for %s",
		    DURATION(hold->ns));
	} else if (hold->kind == HOLD_HOST_FUNCTION_AHEAD) {
		YES(verdict, true,
		    "its host function had to wait on CUDA's callback thread for another, which "
		    "ran for %s",
		    DURATION(hold->ns));
	} else if (hold->kind == HOLD_CALLBACK_THREAD) {
		YES(verdict, false,
		    "it waited for a host function that CUDA's callback thread started %s late",
		    DURATION(hold->ns));
	} else if (hold->kind == HOLD_HANDOVER) {
		YES(verdict, true,
		    "the stream stood still for %s while CUDA went to the host for a host function",
		    DURATION(length(context->stall.during)));
		verdict->advice = "even a quick host function stops its stream: record an event, "
				  "and wait for it on a thread of yours";
	} else {
		NO(verdict, "it did not wait for a host function");
		return;
	}
	if (verdict->in_words)
		blame_host_function(verdict, context);
}

const struct rule host_function_rule = {
	.cause = CAUSE_HOST_FUNCTION,
	.name = "host-function",
	.phases = IN(WAIT),
	.traits = TRAIT_HELD_BY_OTHERS,
	.test = test_host_function,
	.advice = "let the host function only signal a thread of yours, and do the work there",
};

static void test_default_stream(const struct stall_context *context, struct verdict *verdict)
{
	const struct work *work =
		context->kernels.work.name && covers_half(context, context->kernels.ns)
			? &context->kernels.work
			: &context->last_ended;

	if (context->stall.hold.kind != HOLD_LEGACY_STREAM) {
		NO(verdict, "it did not wait for the legacy default stream alone");
	} else if (work->name) {
		YES(verdict, true,
		    "its own stream was free, but the legacy default stream made it wait for %.*s "
		    "on stream %u",
		    BRIEF(work->name), work->stream);
		blame_work(verdict, context, work);
	} else {
		YES(verdict, true,
		    "its own stream was free, but the legacy default stream made it wait");
	}
}

const struct rule default_stream_rule = {
	.cause = CAUSE_DEFAULT_STREAM,
	.name = "default-stream",
	.phases = IN(WAIT),
	.traits = TRAIT_HELD_BY_OTHERS,
	.test = test_default_stream,
	.advice = "create streams with cudaStreamNonBlocking, and keep work out of the default "
		  "stream",
};

/* Whether the work needs what is copied, no trace can tell. */
static void test_serial_copy(const struct stall_context *context, struct verdict *verdict)
{
	const struct hold *hold = &context->stall.hold;

	if (hold->kind != HOLD_COPY) {
		NO(verdict, "it did not wait for a copy in its own stream");
		return;
	}

	const char *direction = hold->to_host ? "to the host" : "to the GPU";

	YES(verdict, !work_is_estimated(&context->stall.work),
	    "%.*s waited %s for copies in its own stream, and no kernel ran meanwhile",
	    BRIEF(context->stall.work.name), DURATION(length(context->stall.during)));
	BLAME(verdict, "a copy of %s %s on stream %" G_GINT64_FORMAT,
	      format_bytes(hold->bytes).text, direction, hold->stream);
	verdict->subject = direction;
	verdict->by_subject = true;
	if (hold->pageable)
		verdict->advice = "copy less, or with pinned memory in a stream of its own, beside "
				  "kernels that do not need that data";
}

const struct rule serial_copy_rule = {
	.cause = CAUSE_SERIAL_COPY,
	.name = "serial-copy",
	.phases = IN(WAIT),
	.traits = TRAIT_OFTEN_NEEDED,
	.test = test_serial_copy,
	.advice = "copy less, or in a stream of its own, beside kernels that do not need that data",
};
