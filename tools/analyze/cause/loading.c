/* A kernel that was not on the GPU yet: it had to be loaded, or even compiled. */
#include <string.h>

#include "rule.h"

/* The kernel that the stall was for: the call's own, or the one that a load made way for. */
static struct kernel *new_kernel(const struct scene *scene)
{
	const struct past_call *next = &scene->next_launch;

	if (scene->call.flags & CUDALAT_CALL_FIRST_LAUNCH)
		return scene->call.kernel;
	return next->api && next->flags & CUDALAT_CALL_FIRST_LAUNCH ? next->kernel : NULL;
}

static void blame_new_kernel(struct verdict *verdict, const struct scene *scene)
{
	struct kernel *kernel = new_kernel(scene);

	if (!kernel)
		kernel = scene->call.kernel;
	if (kernel)
		BLAME(verdict, "%s", name_brief(kernel->name));
	else if (scene->work.name)
		BLAME(verdict, "%s", name_brief(scene->work.name));
}

/* Loading a binary is quick, or else spent in the kernel; compiling is long and in user code. */
#define SHORTEST_COMPILE_NS (5 * MS)

/* The driver leaves no record of compiling the PTX that a program hands it. */
static bool looks_compiled(const struct scene *scene)
{
	const struct thread_facts *thread = &scene->thread;

	return call_is(&scene->call, CLASS_BIT(MODULE_LOAD)) &&
	       scene->outlier.excess_ns >= SHORTEST_COMPILE_NS &&
	       covers_half(scene, thread->running.least - thread->system_ns) &&
	       !covers_half(scene, own_spans_ns(scene, CUDALAT_SPAN_MODULE_LOAD));
}

static void test_loading_call(const struct scene *scene, struct verdict *verdict)
{
	int64_t ns = MAX(own_spans_ns(scene, CUDALAT_SPAN_FUNCTION_LOAD),
			 own_spans_ns(scene, CUDALAT_SPAN_MODULE_LOAD));
	bool first = scene->call.flags & CUDALAT_CALL_FIRST_LAUNCH;
	bool recorded = scene->spans[CUDALAT_SPAN_FUNCTION_LOAD].in_call ||
			scene->spans[CUDALAT_SPAN_MODULE_LOAD].in_call;
	/* A launch that waited for the GPU to drain spent its time on that. */
	bool drained = scene->drained.name && ends_with(scene, scene->drained.end_ns, 4);

	if (covers_half(scene, MAX(ns, scene->loading_ns))) {
		YES(verdict, (ns || new_kernel(scene)) && !looks_compiled(scene),
		    "loading code onto the GPU took %s of the call",
		    DURATION(MIN(MAX(ns, scene->loading_ns), length(scene->phase))));
		blame_new_kernel(verdict, scene);
	} else if (first && recorded && drained &&
		   scene->spans[CUDALAT_SPAN_FUNCTION_LOAD].end_ns > scene->drained.end_ns &&
		   covers_half(scene, scene->drained.end_ns - scene->phase.start)) {
		YES(verdict, true, "its first launch loaded it, which waited for %.*s on stream %u",
		    BRIEF(scene->drained.name), scene->drained.stream);
		blame_new_kernel(verdict, scene);
	} else if (first && !drained && (recorded || scene->load.api)) {
		YES(verdict, false, "this was the kernel's first launch, which loaded it");
		blame_new_kernel(verdict, scene);
	} else if (!scene->first_use) {
		NO(verdict, "it is not a first use, and no code was seen to be loaded");
	} else if (!is_blind(scene, CUDALAT_SENSE_DRIVER_OVERHEAD, verdict)) {
		NO(verdict, "loading code took %s of the call", PART(ns));
	}
}

static void test_loading_delay(const struct scene *scene, struct verdict *verdict)
{
	const struct work *ender = &scene->ender;
	bool recorded = scene->spans[CUDALAT_SPAN_FUNCTION_LOAD].in_call ||
			scene->spans[CUDALAT_SPAN_MODULE_LOAD].in_call;
	bool first = scene->call.flags & CUDALAT_CALL_FIRST_LAUNCH;
	bool loaded = recorded || (first && scene->load.api);

	if (loaded && ender->name && ends_with(scene, ender->end_ns, 10)) {
		YES(verdict, recorded || !scene->fillers.ns,
		    "its first launch loaded it, which waited for %.*s on stream %u",
		    BRIEF(ender->name), ender->stream);
		blame_new_kernel(verdict, scene);
	} else if (loaded && !scene->foreign.ns && !scene->neighbour.program) {
		YES(verdict, false, "this was the kernel's first launch, which loaded it");
		blame_new_kernel(verdict, scene);
	} else if (loaded) {
		NO(verdict, "it was loaded now, but had none of our work to wait for");
	} else if (!scene->first_use) {
		NO(verdict, "it had been launched before");
	} else if (!is_blind(scene, CUDALAT_SENSE_DRIVER_OVERHEAD, verdict)) {
		NO(verdict, "this was its first launch, but nothing was loaded for it");
	}
}

static void test_lazy_loading(const struct scene *scene, struct verdict *verdict)
{
	if (scene->outlier.phase == PHASE_CALL)
		test_loading_call(scene, verdict);
	else
		test_loading_delay(scene, verdict);
}

const struct rule lazy_loading_rule = {
	.cause = CAUSE_LAZY_LOADING,
	.name = "lazy-loading",
	.phases = IN(CALL) | IN(DELAY),
	.test = test_lazy_loading,
	.advice = "set CUDA_MODULE_LOADING=EAGER, or launch it once during warm-up",
};

/* For a gap that ends with a module load and a new kernel. */
static void test_compiler(const struct scene *scene, struct verdict *verdict)
{
	const struct thread_facts *thread = &scene->thread;

	if (!covers_half(scene, thread->running.most + thread->children_ns)) {
		NO(verdict,
		   "a module was loaded, but the thread had slept and no compiler had run");
	} else if (thread->children_ns > scene->outlier.excess_ns / 10) {
		YES(verdict, true,
		    "the thread ran for %s and its child processes for %s; then it loaded a module "
		    "and launched a new kernel",
		    DURATION(thread->running.most), DURATION(thread->children_ns));
	} else if (strstr(scene->load.api->name, "Library")) {
		/* This is how cuBLAS and the runtime load the kernels that they were built with. */
		CANNOT_SEE(verdict,
			   "the thread ran and then called %s: a compile and a library's set-up "
			   "look alike",
			   scene->load.api->name);
	} else {
		YES(verdict, false,
		    "the thread ran for %s; then it loaded a module and launched a new kernel",
		    DURATION(thread->running.most));
	}
	if (verdict->answer == ANSWER_YES)
		blame_new_kernel(verdict, scene);
}

static void test_jit(const struct scene *scene, struct verdict *verdict)
{
	const struct thread_facts *thread = &scene->thread;
	int64_t compile_ns = own_spans_ns(scene, CUDALAT_SPAN_COMPILE);
	bool loaded = scene->load.api && api_is(scene->load.api, CLASS_BIT(MODULE_LOAD));

	if (covers_half(scene, compile_ns)) {
		YES(verdict, true, "the driver compiled PTX for %s", DURATION(compile_ns));
		blame_new_kernel(verdict, scene);
	} else if (scene->outlier.phase == PHASE_CALL && looks_compiled(scene) &&
		   new_kernel(scene)) {
		YES(verdict, false,
		    "the driver ran for %s in user code while it loaded a module, and a new kernel "
		    "followed",
		    DURATION(thread->running.least - thread->system_ns));
		blame_new_kernel(verdict, scene);
	} else if (scene->outlier.phase == PHASE_CALL) {
		if (!call_is(&scene->call, LOAD_CLASSES | CLASS_BIT(LAUNCH)))
			NO(verdict, "this call compiles nothing");
		else if (!is_blind(scene, CUDALAT_SENSE_DRIVER_OVERHEAD, verdict))
			NO(verdict, "compiling took %s of the call", PART(compile_ns));
	} else if (scene->outlier.process->imported && scene->first_use) {
		CANNOT_SEE(verdict,
			   "its kernel may be new, and this profiler does not show compiles");
	} else if (!new_kernel(scene)) {
		NO(verdict, "no new kernel followed the gap");
	} else if (!loaded) {
		NO(verdict, "a new kernel followed, but no module was loaded for it");
	} else if (lacks_thread_times(scene, verdict)) {
		return;
	} else {
		test_compiler(scene, verdict);
	}
}

const struct rule jit_rule = {
	.cause = CAUSE_JIT,
	.name = "jit",
	.phases = IN(GAP) | IN(CALL),
	.test = test_jit,
	.advice = "run every shape once during warm-up, and keep the compiler's cache between runs",
};
