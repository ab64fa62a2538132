/* Time that the thread spent in CUDA calls that nothing else held up. */
#include <string.h>

#include "cause/rule.h"
#include "libcudalat/common/notes.h"

/* Without the thread's counters, it may as well have lost its CPU in the call. */
static bool had_a_cpu(const struct stall_context *context)
{
	const struct thread_facts *thread = &context->thread;

	return covers_half(context, thread->covered_ns - thread->runnable.most);
}

enum chore main_chore(const struct stall_context *context)
{
	enum chore most = 0;
	int64_t all_ns = 0;

	for (enum chore chore = 0; chore < CHORE_COUNT; chore++) {
		accumulate(&all_ns, context->chores[chore].ns);
		if (context->chores[chore].ns > context->chores[most].ns)
			most = chore;
	}
	return covers_half(context, all_ns) && context->chores[most].longest ? most : CHORE_COUNT;
}

/* Returns the call that it blames, or NULL. `doing` is such as "building graphs". */
static const struct api *test_chore(const struct stall_context *context, struct verdict *verdict,
				    enum chore chore, const char *doing)
{
	const struct call *call = &context->stall.call;
	const struct api *api = NULL;

	if (context->stall.phase != PHASE_GAP && chore_of(call->api, call->flags) != chore) {
		NO(verdict, "this is no call for %s", doing);
	} else if (context->stall.phase != PHASE_GAP) {
		api = call->api;
		YES(verdict, had_a_cpu(context),
		    "%s took %s%s, and nothing else was seen to hold it up", api->name,
		    DURATION(length(context->stall.during)),
		    call_is(call, CLASS_BIT(GRAPH_LAUNCH)) ? " to upload a new graph" : "");
	} else if (main_chore(context) == chore) {
		api = context->chores[chore].longest;
		YES(verdict, true, "the thread spent %s %s; the longest call was %s",
		    DURATION(context->chores[chore].ns), doing, api->name);
	} else if (covers_half(context, context->chores[chore].ns + context->forgotten_calls_ns) &&
		   context->forgotten_calls_ns) {
		CANNOT_SEE(verdict, "the gap has more calls than the analysis keeps");
	} else if (!lacks_capability(context, CUDALAT_CAPABILITY_ORDERING, verdict)) {
		NO(verdict, "%s took %s of the gap", doing, PART(context->chores[chore].ns));
	}
	if (api)
		BLAME(verdict, "%s", api->name);
	return api;
}

static void advise_on_pool(struct verdict *verdict, const struct stall_context *context)
{
	verdict->advice =
		is_in_force(context, NOTE_POOL_THRESHOLD, "")
			? "the pool has a release threshold: keep its use below that, or allocate "
			  "once before the loop"
			: "raise the pool's release threshold (cudaMemPoolAttrReleaseThreshold), "
			  "so that it keeps its memory";
}

static void test_pool_release(const struct stall_context *context, struct verdict *verdict)
{
	if (!context->freed_to_pool) {
		if (!lacks_capability(context, CUDALAT_CAPABILITY_ORDERING, verdict))
			NO(verdict, "nothing was freed into a pool since the last synchronize");
		return;
	}
	YES(verdict, false,
	    "memory was freed into a pool before it, and a synchronize gives that back to the "
	    "system");
	BLAME(verdict, "the pool's release in %s", context->stall.call.api->name);
	advise_on_pool(verdict, context);
}

/* Whether the stall's stack is that of a call that frees. */
static bool is_freeing(const struct stall_context *context)
{
	const struct api *api =
		context->stall.phase == PHASE_GAP ? context->resumed.api : context->stall.call.api;

	return api && api_is(api, CLASS_BIT(FREE));
}

static void test_allocation(const struct stall_context *context, struct verdict *verdict)
{
	verdict->subject = "device memory";
	if (context->stall.phase == PHASE_WAKE) {
		test_pool_release(context, verdict);
		return;
	}

	const struct api *api =
		test_chore(context, verdict, CHORE_MEMORY, "allocating or freeing memory");

	if (api && strstr(api->name, "Async"))
		advise_on_pool(verdict, context);
	else if (api && api_is(api, CLASS_BIT(PIN) | CLASS_BIT(UNPIN)))
		verdict->subject = "pinned memory";
	else if (api)
		advise_for_framework(verdict, context, ACTIVITY_ALLOCATING);
	/* An allocator with a cache asks the driver again only for what it gave back. */
	verdict->is_origin = verdict->in_words && is_freeing(context) &&
			     known_stack(context->stack, ACTIVITY_CACHING);
}

const struct rule allocation_rule = {
	.cause = CAUSE_ALLOCATION,
	.name = "allocation",
	.phases = IN(CALL) | IN(GAP) | IN(WAKE),
	.traits = TRAIT_PROGRAMS_OWN | TRAIT_TOOK_ITS_TIME | TRAIT_SPANS_PLACES,
	.test = test_allocation,
	.advice = "allocate once, before the loop, and reuse the memory",
};

static void test_graph_build(const struct stall_context *context, struct verdict *verdict)
{
	test_chore(context, verdict, CHORE_GRAPH, "building graphs");
	verdict->subject = "graphs";
}

const struct rule graph_build_rule = {
	.cause = CAUSE_GRAPH_BUILD,
	.name = "graph-build",
	.phases = IN(CALL) | IN(GAP) | IN(DELAY),
	.traits = TRAIT_PROGRAMS_OWN | TRAIT_TOOK_ITS_TIME | TRAIT_SPANS_PLACES,
	.test = test_graph_build,
	.advice = "build a graph for each shape during warm-up, and keep it",
};

static void test_slow_call(const struct stall_context *context, struct verdict *verdict)
{
	const struct candidate *stall = &context->stall;

	if (is_in_unhooked_call(context)) {
		YES(verdict, true,
		    "the thread spent %s in calls that cudalat does not record, such as %s",
		    DURATION(context->place.in_cuda_ns), context->place.cuda_function);
		BLAME(verdict, "%s", context->place.cuda_function);
		return;
	}
	if (stall->phase != PHASE_CALL || !stall->is_usual ||
	    chore_of(stall->call.api, stall->call.flags) != CHORE_COUNT) {
		test_chore(context, verdict, CHORE_OTHER, "querying or setting up CUDA");
		return;
	}
	YES(verdict, true, "%s took %s, and usually takes about as long", stall->call.api->name,
	    DURATION(length(stall->during)));
	BLAME(verdict, "%s", stall->call.api->name);
	verdict->advice = is_in_force(context, "CUDA_LAUNCH_BLOCKING", "1")
				  ? "unset CUDA_LAUNCH_BLOCKING"
				  : "make this call while the GPU still runs earlier work, and "
				    "wait for that afterwards";
}

const struct rule slow_call_rule = {
	.cause = CAUSE_SLOW_CALL,
	.name = "slow-call",
	.phases = IN(CALL) | IN(GAP),
	.traits = TRAIT_PROGRAMS_OWN | TRAIT_TOOK_ITS_TIME,
	.test = test_slow_call,
	.advice = "make this call once, before the loop, and reuse what it gives",
};

/* It is the cause of all gaps under the threshold together, and so of no single stall. */
const struct rule launch_bound_rule = {
	.cause = CAUSE_LAUNCH_BOUND,
	.name = "launch-bound",
	.traits = TRAIT_PROGRAMS_OWN,
	.advice = "launch less often: use a CUDA graph, fuse kernels or raise the batch size",
};

enum cause cause_of_short_gaps(void)
{
	return launch_bound_rule.cause;
}
