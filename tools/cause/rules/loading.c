/* A kernel that was not on the GPU yet: it had to be loaded, or even compiled. */
#include <string.h>

#include "cause/rule.h"

/* The kernel that the stall was for: the call's own, or the one that a load made way for. */
static struct kernel *new_kernel(const struct stall_context *context)
{
	const struct past_call *next = &context->next_launch;

	if (context->stall.call.flags & CUDALAT_CALL_FIRST_LAUNCH)
		return context->stall.call.kernel;
	return next->api && next->flags & CUDALAT_CALL_FIRST_LAUNCH ? next->kernel : NULL;
}

static void blame_new_kernel(struct verdict *verdict, const struct stall_context *context)
{
	struct kernel *kernel = new_kernel(context);

	if (!kernel)
		kernel = context->stall.call.kernel;
	if (kernel)
		BLAME(verdict, "%s", name_brief(kernel->name));
	else if (context->stall.work.name)
		BLAME(verdict, "%s", name_brief(context->stall.work.name));
}

/* Loading a binary is quick, or else spent in the kernel; compiling is long and in user code. */
#define SHORTEST_COMPILE_NS (5 * MS)

/* The driver leaves no record of compiling the PTX that a program hands it. */
static bool looks_compiled(const struct stall_context *context)
{
	const struct thread_facts *thread = &context->thread;

	return call_is(&context->stall.call, CLASS_BIT(MODULE_LOAD)) &&
	       context->excess_ns >= SHORTEST_COMPILE_NS &&
	       covers_half(context, thread->running.least - thread->system_ns) &&
	       !covers_half(context, own_spans_ns(context, CUDALAT_SPAN_MODULE_LOAD));
}

bool is_held_by_load(const struct stall_context *context)
{
	const struct past_call *holder = &context->holder.call;
	struct interval during = context->holder.during;

	if (!holder->api || context->holder.process != context->process ||
	    (!ends_with(context, during.end, 10) &&
	     !covers_most(context, overlap(context->stall.during, during.start, during.end))))
		return false;
	return api_is(holder->api, LOAD_CLASSES) ||
	       (api_is(holder->api, CLASS_BIT(LAUNCH)) &&
		holder->flags & CUDALAT_CALL_FIRST_LAUNCH &&
		!is_in_force(context, "CUDA_MODULE_LOADING", "EAGER"));
}

static void blame_other_thread(struct verdict *verdict, const struct stall_context *context)
{
	const struct past_call *holder = &context->holder.call;
	bool recorded = api_is(holder->api, LOAD_CLASSES) ||
			context->spans[CUDALAT_SPAN_FUNCTION_LOAD].other_ns ||
			context->spans[CUDALAT_SPAN_MODULE_LOAD].other_ns;

	YES(verdict, recorded,
	    "it was held up by %s on thread %d, which was loading code onto the GPU",
	    holder->api->name, holder->tid);
	BLAME(verdict, "%s on thread %d",
	      holder->kernel ? name_brief(holder->kernel->name) : holder->api->name, holder->tid);
	verdict->subject = "another thread";
	verdict->culprit_stack = context->holder.stack;
}

static void test_loading_call(const struct stall_context *context, struct verdict *verdict)
{
	int64_t ns = MAX(own_spans_ns(context, CUDALAT_SPAN_FUNCTION_LOAD),
			 own_spans_ns(context, CUDALAT_SPAN_MODULE_LOAD));
	bool first = context->stall.call.flags & CUDALAT_CALL_FIRST_LAUNCH;
	bool recorded = context->spans[CUDALAT_SPAN_FUNCTION_LOAD].in_call ||
			context->spans[CUDALAT_SPAN_MODULE_LOAD].in_call;
	/* A launch that waited for the GPU to drain spent its time on that. */
	bool drained = context->drained.name && ends_with(context, context->drained.end_ns, 4);

	if (covers_half(context, MAX(ns, context->loading_ns))) {
		YES(verdict, (ns || new_kernel(context)) && !looks_compiled(context),
		    "loading code onto the GPU took %s of the call",
		    DURATION(MIN(MAX(ns, context->loading_ns), length(context->stall.during))));
		blame_new_kernel(verdict, context);
	} else if (is_held_by_load(context)) {
		blame_other_thread(verdict, context);
	} else if (first && recorded && drained &&
		   context->spans[CUDALAT_SPAN_FUNCTION_LOAD].end_ns > context->drained.end_ns &&
		   covers_half(context, context->drained.end_ns - context->stall.during.start)) {
		YES(verdict, true, "its first launch loaded it, which waited for %.*s on stream %u",
		    BRIEF(context->drained.name), context->drained.stream);
		blame_new_kernel(verdict, context);
	} else if (first && !drained && (recorded || context->load.api)) {
		YES(verdict, false, "this was the kernel's first launch, which loaded it");
		blame_new_kernel(verdict, context);
	} else if (!context->stall.first_use) {
		NO(verdict, "it is not a first use, and no code was seen to be loaded");
	} else if (!lacks_capability(context, CUDALAT_CAPABILITY_DRIVER_OVERHEAD, verdict)) {
		NO(verdict, "loading code took %s of the call", PART(ns));
	}
}

static void test_loading_delay(const struct stall_context *context, struct verdict *verdict)
{
	const struct work *last_ended = &context->last_ended;
	bool recorded = context->spans[CUDALAT_SPAN_FUNCTION_LOAD].in_call ||
			context->spans[CUDALAT_SPAN_MODULE_LOAD].in_call;
	bool first = context->stall.call.flags & CUDALAT_CALL_FIRST_LAUNCH;
	bool loaded = recorded || (first && context->load.api);

	if (loaded && last_ended->name && ends_with(context, last_ended->end_ns, 10)) {
		YES(verdict,
		    recorded || (!context->fillers.ns && !work_is_estimated(&context->stall.work)),
		    "its first launch loaded it, which waited for %.*s on stream %u",
		    BRIEF(last_ended->name), last_ended->stream);
		blame_new_kernel(verdict, context);
	} else if (loaded && !context->foreign.ns && !context->neighbour.program) {
		YES(verdict, false, "this was the kernel's first launch, which loaded it");
		blame_new_kernel(verdict, context);
	} else if (loaded) {
		NO(verdict, "it was loaded now, but had none of our work to wait for");
	} else if (!context->stall.first_use) {
		NO(verdict, "it had been launched before");
	} else if (!lacks_capability(context, CUDALAT_CAPABILITY_DRIVER_OVERHEAD, verdict)) {
		NO(verdict, "this was its first launch, but nothing was loaded for it");
	}
}

static void test_lazy_loading(const struct stall_context *context, struct verdict *verdict)
{
	if (context->stall.phase == PHASE_CALL)
		test_loading_call(context, verdict);
	else
		test_loading_delay(context, verdict);
	/* Eager loading does nothing for explicit loads, and takes a framework seconds. */
	if (verdict->in_words && !is_in_force(context, "CUDA_MODULE_LOADING", "EAGER") &&
	    !call_is(&context->stall.call, LOAD_CLASSES) &&
	    !strstr(context->process->program, "python") &&
	    !known_stack(context->stack, ACTIVITY_LAUNCHING))
		verdict->advice = "set CUDA_MODULE_LOADING=EAGER, or launch it once during warm-up";
}

const struct rule lazy_loading_rule = {
	.cause = CAUSE_LAZY_LOADING,
	.name = "lazy-loading",
	.phases = IN(CALL) | IN(DELAY),
	.traits = TRAIT_LOADS_CODE,
	.test = test_lazy_loading,
	.advice = "run each kernel and each shape once during warm-up",
};

/* For a gap that ends with a module load and a new kernel. */
static void test_compiler(const struct stall_context *context, struct verdict *verdict)
{
	const struct thread_facts *thread = &context->thread;

	if (!covers_half(context, thread->running.most + thread->children_ns)) {
		NO(verdict,
		   "a module was loaded, but the thread had slept and no compiler had run");
	} else if (thread->children_ns > context->excess_ns / 10) {
		YES(verdict, true,
		    "the thread ran for %s and its child processes for %s; then it loaded a module "
		    "and launched a new kernel",
		    DURATION(thread->running.most), DURATION(thread->children_ns));
	} else if (strstr(context->load.api->name, "Library")) {
		/* This is how cuBLAS and the runtime load the kernels that they were built with. */
		CANNOT_SEE(verdict,
			   "the thread ran and then called %s: a compile and a library's set-up "
			   "look alike",
			   context->load.api->name);
	} else {
		YES(verdict, false,
		    "the thread ran for %s; then it loaded a module and launched a new kernel",
		    DURATION(thread->running.most));
	}
	if (verdict->answer == ANSWER_YES)
		blame_new_kernel(verdict, context);
}

/* The compiler whose module the thread loaded after the gap's longest pause, or NULL. */
static const struct known_code *compiler_of_load(const struct stall_context *context)
{
	const struct api *api = context->resumed.api;
	const struct known_code *code;

	if (!api || !api_is(api, CLASS_BIT(MODULE_LOAD)) ||
	    covers_half(context, context->in_calls_ns))
		return NULL;
	code = known_stack(context->stack, ACTIVITY_LOADING_CODE);
	return code && code->label ? code : NULL;
}

static void test_jit(const struct stall_context *context, struct verdict *verdict)
{
	const struct thread_facts *thread = &context->thread;
	int64_t compile_ns = own_spans_ns(context, CUDALAT_SPAN_COMPILE);
	bool loaded = context->load.api && api_is(context->load.api, CLASS_BIT(MODULE_LOAD));
	const struct known_code *compiler =
		context->compiler ? context->compiler : compiler_of_load(context);

	if (covers_half(context, compile_ns)) {
		YES(verdict, true, "the driver compiled PTX for %s", DURATION(compile_ns));
		blame_new_kernel(verdict, context);
	} else if (compiler) {
		YES(verdict, context->compiler || covers_half(context, thread->running.least),
		    context->compiler
			    ? "the thread was in %s for most of the gap"
			    : "the pause ended as the thread loaded a module that %s had made",
		    compiler->label);
		if (compiler->activity == ACTIVITY_COMPILING && loaded && new_kernel(context))
			BLAME(verdict, "%s, for %.*s", compiler->label,
			      BRIEF(new_kernel(context)->name));
		else
			BLAME(verdict, "%s", compiler->label);
		verdict->subject = compiler->label;
		verdict->advice = compiler->advice;
	} else if (context->stall.phase == PHASE_CALL && looks_compiled(context) &&
		   new_kernel(context)) {
		YES(verdict, false,
		    "the driver ran for %s in user code while it loaded a module, and a new kernel "
		    "followed",
		    DURATION(thread->running.least - thread->system_ns));
		blame_new_kernel(verdict, context);
	} else if (context->stall.phase == PHASE_CALL) {
		if (!call_is(&context->stall.call, LOAD_CLASSES | CLASS_BIT(LAUNCH)))
			NO(verdict, "this call compiles nothing");
		else if (!lacks_capability(context, CUDALAT_CAPABILITY_DRIVER_OVERHEAD, verdict))
			NO(verdict, "compiling took %s of the call", PART(compile_ns));
	} else if (context->process->imported && context->stall.first_use) {
		CANNOT_SEE(verdict,
			   "its kernel may be new, and this profiler does not show compiles");
	} else if (!new_kernel(context)) {
		NO(verdict, "no new kernel followed the gap");
	} else if (!loaded) {
		NO(verdict, "a new kernel followed, but no module was loaded for it");
	} else if (lacks_thread_times(context, verdict)) {
		return;
	} else {
		test_compiler(context, verdict);
	}
}

const struct rule jit_rule = {
	.cause = CAUSE_JIT,
	.name = "jit",
	.phases = IN(GAP) | IN(CALL),
	.test = test_jit,
	.advice = "run every shape once during warm-up, and keep the compiler's cache between runs",
};
