#include "cost.h"

#include "words.h"

char *tracing_cost_item(const struct analysis *analysis)
{
	const struct cost_estimate *cost = &analysis->tracing_cost.estimate;

	if (!cost->process)
		return NULL;
	return g_strdup_printf("tracing took an estimated %s of a CPU",
			       format_share(cost->host_ns, cost->span_ns).text);
}

static void add_parts(struct table *facts, const struct tracing_cost *cost)
{
	const struct cost_estimate *estimate = &cost->estimate;
	g_autoptr(GString) text = g_string_new(NULL);

	if (estimate->cupti_ns)
		append_item(text, "CUPTI %s", format_duration(estimate->cupti_ns).text);
	append_item(text, "hooks %s at %s a call", format_duration(estimate->calls_ns).text,
		    format_duration(estimate->process->call_cost_ns).text);
	if (estimate->slow_paths_ns)
		append_item(text, "slow paths %s%s", format_duration(estimate->slow_paths_ns).text,
			    cost->slow_paths_partial ? " in what the trace kept" : "");
	add_fact(facts, TONE_PLAIN, "of which", "%s", text->str);
}

void add_tracing_cost(struct table *facts, const struct analysis *analysis)
{
	const struct cost_estimate *cost = &analysis->tracing_cost.estimate;
	bool several = analysis->process_count > 1;

	if (!cost->process) {
		add_fact(facts, TONE_PLAIN, "tracing cost", "not recorded in this trace");
		return;
	}
	add_fact(facts, TONE_PLAIN, "tracing cost",
		 "an estimated %s of host time, %s of a CPU%s%s, which slows the job only where it "
		 "is launch-bound",
		 format_duration(cost->host_ns).text,
		 format_share(cost->host_ns, cost->span_ns).text, several ? ", on " : "",
		 several ? process_label(cost->process).text : "");
	add_parts(facts, &analysis->tracing_cost);
}

void add_short_waits(struct table *facts, const struct analysis *analysis)
{
	if (analysis->tracing_cost.short_wait_ns != UNKNOWN_NS)
		add_fact(facts, TONE_WARNING, "beware",
			 "the GPU often waits about %s for a launch; tracing adds microseconds to "
			 "each such wait, and `cudalat doctor -- CMD` measures how much",
			 format_duration(analysis->tracing_cost.short_wait_ns).text);
}

void add_doubtful_findings(struct table *facts, const struct analysis *analysis)
{
	struct tracing_cost cost = analysis->tracing_cost;

	if (cost.stalls_within)
		add_fact(facts, TONE_WARNING, "beware",
			 "tracing itself can account for half or more of %s (#%u%s)",
			 counted(cost.stalls_within, "stall").text, cost.worst_within,
			 cost.stalls_within > 1 ? " and smaller" : "");
	add_short_waits(facts, analysis);
}
