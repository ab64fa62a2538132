/* Stalls that tracing itself made. */
#include "cause/rule.h"

/* If its work took longer and the thread was not read, the thread may have lost its CPU in it. */
#define LONGEST_USUAL_NS MS

/* Where the tracer's work spans the stall, say why it is still not the cause. */
static void rule_out(const struct stall_context *context, struct verdict *verdict, int64_t work_ns)
{
	bool in_delay = context->stall.phase == PHASE_DELAY;

	if (in_delay && covers_most(context, work_ns))
		NO(verdict, "cudalat's own thread worked through %s of it, but did not end with it",
		   DURATION(work_ns));
	else if (!in_delay && covers_half(context, work_ns))
		NO(verdict,
		   "the tracer's work spans %s of it, but the thread had no CPU for up to %s",
		   DURATION(work_ns), DURATION(context->thread.runnable.most));
	else
		NO(verdict, "the tracer's own work took %s of it", PART(work_ns));
}

static void test_tracer(const struct stall_context *context, struct verdict *verdict)
{
	const struct span_facts *spans = context->spans, *flush = &spans[CUDALAT_SPAN_TRACER_FLUSH];
	enum phase phase = context->stall.phase;
	int64_t ours_ns = MAX(spans[CUDALAT_SPAN_TRACER].own_ns, flush->own_ns);
	int64_t cupti_ns = spans[CUDALAT_SPAN_CUPTI].own_ns;
	int64_t flush_ns = all_spans_ns(context, CUDALAT_SPAN_TRACER_FLUSH);
	int64_t elsewhere_ns = all_spans_ns(context, CUDALAT_SPAN_CUPTI);
	/* What the thread does once the launch has returned cannot hold up the GPU. */
	bool on_host = phase != PHASE_DELAY;
	const char *profiler = context->process->imported ? "the profiler" : "CUPTI";

	if (context->process->imported)
		verdict->advice = "profile with fewer options, or record with `cudalat run`, and "
				  "see if it remains";
	if (g_strcmp0(context->process->mode, "calls") == 0)
		verdict->advice = "no mode records for less; `cudalat doctor -- CMD` measures what "
				  "this one costs the job";
	/* A thread may lose its CPU in the middle of the tracer's work, as anywhere else. */
	if (on_host &&
	    covers_half(context, MAX(ours_ns, cupti_ns) - context->thread.runnable.most)) {
		const char *who = ours_ns > cupti_ns ? "cudalat" : profiler;

		YES(verdict,
		    covers_half(context, context->thread.covered_ns) || ours_ns < LONGEST_USUAL_NS,
		    "%s's own work took %s of it, on this thread", who,
		    DURATION(MAX(ours_ns, cupti_ns)));
		BLAME(verdict, "%s", who);
	} else if (on_host && covers_half(context, MIN(context->tracer_on_cpu_ns,
						       context->thread.runnable.most))) {
		YES(verdict, true, "cudalat's own thread took this thread's CPU for %s",
		    DURATION(MIN(context->tracer_on_cpu_ns, context->thread.runnable.most)));
		BLAME(verdict, "cudalat's thread");
	} else if (context->place.holder.tid && !context->place.holder.is_guess &&
		   g_str_has_prefix(context->place.holder.name, "cudalat-")) {
		YES(verdict, true, "it waited %s for a lock that cudalat's own thread held",
		    DURATION(context->place.use_ns));
		BLAME(verdict, "cudalat's thread");
	} else if (phase != PHASE_GAP && covers_most(context, flush_ns) &&
		   (ends_with(context, flush->end_ns, 5) ||
		    covers_half(context, context->thread.asleep.most))) {
		bool nvml = flush->detail == CUDALAT_TASK_NVML;

		YES(verdict, false, "cudalat was %s through %s of it",
		    nvml ? "asking NVML who else uses the GPU" : "fetching CUPTI's records",
		    DURATION(flush_ns));
		BLAME(verdict, "%s", nvml ? "cudalat's NVML query" : "CUPTI's flush");
	} else if (phase != PHASE_GAP && covers_most(context, elsewhere_ns) &&
		   ends_with(context, spans[CUDALAT_SPAN_CUPTI].end_ns, 5)) {
		YES(verdict, false, "%s's own work ran through %s of it and ended with it",
		    profiler, DURATION(elsewhere_ns));
		BLAME(verdict, "%s", profiler);
	} else if (!lacks_capability(context, CUDALAT_CAPABILITY_TRACER, verdict)) {
		rule_out(context, verdict, on_host ? MAX(ours_ns, cupti_ns) : flush_ns);
	}
}

const struct rule tracer_rule = {
	.cause = CAUSE_TRACER,
	.name = "tracer",
	.phases = IN(GAP) | IN(CALL) | IN(DELAY) | IN(WAKE),
	.traits = TRAIT_OFTEN_COINCIDES | TRAIT_TRACING,
	.test = test_tracer,
	.advice = "record again with CUDALAT_MODE=calls, which costs less, and see if it remains",
};
