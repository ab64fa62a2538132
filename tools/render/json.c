/* The report and the explanation of one outlier, for programs. docs/reference.md lists the keys. */
#include "errors.h"
#include "explanation.h"
#include "json_parts.h"
#include "samples.h"
#include "stacks.h"
#include "warnings.h"
#include "words.h"

static void write_totals(yajl_gen json, const struct analysis *analysis)
{
	json_object(json, "totals");
	json_count(json, "processes", analysis->process_count);
	json_totals(json, &analysis->totals);
	json_count(json, "outliers", analysis->outliers_found);
	json_count(json, "removed", analysis->removed);
	json_ns(json, "wall_ns", analysis->wall_ns);
	json_ns(json, "lost_ns", analysis->lost_ns);
	json_ns(json, "lost_idle_ns", analysis->lost_idle_ns);
	json_ns(json, "waiting_ns", analysis->waiting_ns);
	json_ns(json, "legacy_wait_ns", analysis->legacy_wait_ns);
	json_count(json, "legacy_waits", analysis->legacy_waits);
	json_share(json, "gpu_idle_share", analysis->gpu_idle_share);
	json_end_object(json);
}

static void write_warnings(yajl_gen json, const struct analysis *analysis)
{
	json_array(json, "warnings");
	for (size_t i = 0; i < analysis->warnings->len; i++) {
		g_autofree char *text = warning_line(analysis, i);

		json_text(json, NULL, text);
	}
	json_end_array(json);
}

static void write_estimate(yajl_gen json, const struct cost_estimate *estimate)
{
	if (!estimate->process) {
		json_null(json, "estimate");
		return;
	}
	json_object(json, "estimate");
	json_count(json, "process", estimate->process->index);
	json_ns(json, "host_ns", estimate->host_ns);
	json_ns(json, "span_ns", estimate->span_ns);
	json_ns(json, "cupti_ns", estimate->cupti_ns);
	json_ns(json, "calls_ns", estimate->calls_ns);
	json_ns(json, "slow_paths_ns", estimate->slow_paths_ns);
	json_end_object(json);
}

static void write_tracing_cost(yajl_gen json, const struct analysis *analysis)
{
	struct tracing_cost cost = analysis->tracing_cost;

	json_object(json, "tracing_cost");
	write_estimate(json, &cost.estimate);
	json_ns(json, "call_ns", cost.call_ns ? cost.call_ns : UNKNOWN_NS);
	json_ns(json, "slow_paths_ns",
		cost.call_ns || cost.slow_paths_ns ? cost.slow_paths_ns : UNKNOWN_NS);
	json_bool(json, "slow_paths_partial", cost.slow_paths_partial);
	json_bool(json, "plus_cupti", cost.plus_cupti);
	json_count(json, "stalls_within", cost.stalls_within);
	json_ns(json, "short_wait_ns", cost.short_wait_ns);
	json_end_object(json);
}

void json_overview(yajl_gen json, const struct analysis *analysis)
{
	write_totals(json, analysis);
	write_warnings(json, analysis);
	write_tracing_cost(json, analysis);
}

static void write_histogram(yajl_gen json, const struct histogram *histogram)
{
	bool any = histogram->count > 0;

	json_count(json, "count", histogram->count);
	json_ns(json, "min_ns", any ? histogram->min : UNKNOWN_NS);
	json_ns(json, "p50_ns", any ? histogram_quantile(histogram, 0.5) : UNKNOWN_NS);
	json_ns(json, "p99_ns", any ? histogram_quantile(histogram, 0.99) : UNKNOWN_NS);
	json_ns(json, "p999_ns", any ? histogram_quantile(histogram, 0.999) : UNKNOWN_NS);
	json_ns(json, "max_ns", any ? histogram->max : UNKNOWN_NS);
}

static void write_distributions(yajl_gen json, const struct analysis *analysis)
{
	json_object(json, "distributions");
	for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
		json_object(json, measure_name(measure));
		write_histogram(json, &analysis->distributions[measure].histogram);
		json_bool(json, "kept_chunks_only",
			  analysis->distributions[measure].kept_chunks_only);
		json_end_object(json);
	}
	json_end_object(json);

	json_array(json, "steps");
	for (size_t i = 0; i < analysis->step_count; i++) {
		json_object(json, NULL);
		json_text(json, "name", analysis->steps[i].name);
		write_histogram(json, &analysis->steps[i].duration);
		json_end_object(json);
	}
	json_end_array(json);

	json_array(json, "apis");
	for (size_t i = 0; i < analysis->api_count; i++) {
		json_object(json, NULL);
		json_text(json, "api", analysis->apis[i].api);
		json_count(json, "count", analysis->apis[i].count);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_causes(yajl_gen json, const struct analysis *analysis)
{
	json_array(json, "causes");
	for (size_t i = 0; i < analysis->cause_count; i++) {
		json_object(json, NULL);
		json_text(json, "cause", cause_name(analysis->causes[i].cause));
		json_count(json, "count", analysis->causes[i].count);
		json_count(json, "stalls", analysis->causes[i].stalls);
		json_ns(json, "lost_ns", analysis->causes[i].lost_ns);
		json_end_object(json);
	}
	json_end_array(json);

	json_object(json, "roles");
	for (enum role role = 0; role < ROLE_COUNT; role++) {
		const struct role_summary *summary = &analysis->roles[role];

		json_object(json, role_name(role));
		json_count(json, "count", summary->count);
		json_ns(json, "excess_ns", summary->excess_ns);
		json_text(json, "cause", summary->count ? cause_name(summary->cause) : NULL);
		json_end_object(json);
	}
	json_end_object(json);
}

static void write_errors(yajl_gen json, const struct analysis *analysis)
{
	json_array(json, "errors");
	for (size_t i = 0; i < analysis->failure_count; i++) {
		const struct failure *failure = &analysis->failures[i];

		json_object(json, NULL);
		json_text(json, "api", failure->api);
		json_count(json, "code", failure->code);
		json_text(json, "meaning", error_meaning(failure->code));
		json_count(json, "count", failure->count);
		json_owner(json, failure->process);
		json_ns(json, "time_ns", wall_time(failure->process, failure->first_ns));
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_untraced(yajl_gen json, const struct analysis *analysis)
{
	json_array(json, "untraced");
	for (size_t i = 0; i < analysis->untraced_count; i++) {
		const struct untraced *child = &analysis->untraced[i];

		json_object(json, NULL);
		json_index(json, "pid", child->pid);
		json_text(json, "program", child->program);
		json_text(json, "host", child->seen_by->host);
		json_bool(json, "used_gpu", child->used_gpu);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_site(yajl_gen json, const char *key, const struct report *report,
		       const struct process *process, const struct stack *stack)
{
	g_autofree char *site = stack_site(report->symbols, process, stack);

	json_text(json, key, site);
}

void json_outlier(yajl_gen json, const struct report *report, const struct outlier *outlier)
{
	json_id(json, "id", outlier->id);
	json_text(json, "phase", phase_name(outlier->phase));
	json_text(json, "role", role_name(outlier->role));
	json_bool(json, "warm_up", outlier->role == ROLE_WARM_UP);
	json_ns(json, "excess_ns", outlier->excess_ns);
	json_ns(json, "lost_ns", outlier->lost_ns);
	json_ns(json, "lost_idle_ns", outlier->lost_idle_ns);
	json_ns(json, "usual_ns", outlier->usual_ns);
	json_text(json, "cause", cause_name(outlier->cause));
	json_text(json, "confidence", confidence_name(outlier->confidence));
	json_text(json, "culprit", outlier->culprit);
	json_index(json, "culprit_pid",
		   outlier->culprit_process ? outlier->culprit_process->pid : -1);
	write_site(json, "culprit_site", report, culprit_process(outlier), outlier->culprit_stack);
	json_bool(json, "culprit_site_of_first_launch", outlier->culprit_stack_of_first_launch);
	json_text(json, "evidence", outlier->evidence);
	json_count(json, "samples", outlier->profile ? outlier->profile->samples : 0);
	json_text(json, "advice", outlier->advice);
	json_bool(json, "within_tracing_cost", outlier->within_tracing_cost);
	json_id(json, "group", outlier->group ? outlier->group->worst->id : 0);
	json_owner(json, outlier->process);
	json_index(json, "tid", outlier->tid);
	json_text(json, "api", outlier->api);
	json_text(json, "name", outlier->name);
	json_id(json, "correlation", outlier->correlation);
	json_index(json, "device", outlier->device);
	json_index(json, "stream", outlier->stream);
	json_text(json, "step", outlier->step);
	write_site(json, "site", report, outlier->process, outlier->stack);
	json_bool(json, "site_of_first_launch", outlier->stack_of_first_launch);
	json_ns(json, "time_ns", outlier->wall_ns);
	json_ns(json, "start_ns", outlier->start_ns);
	json_ns(json, "end_ns", outlier->end_ns);
	json_ns(json, "enter_ns", outlier->enter_ns);
	json_ns(json, "call_ns", outlier->call_ns);
	json_ns(json, "queue_ns", outlier->queue_ns);
	json_ns(json, "delay_ns", outlier->delay_ns);
	json_object(json, "parts_ns");
	for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
		json_ns(json, phase_name(phase), outlier->parts_ns[phase]);
	json_end_object(json);
	json_ns(json, "total_ns", outlier->total_ns);
}

static void write_outliers(yajl_gen json, const struct report *report)
{
	const struct analysis *analysis = report->analysis;

	json_array(json, "outliers");
	for (size_t i = 0; i < MIN(report->top, analysis->outlier_count); i++) {
		json_object(json, NULL);
		json_outlier(json, report, analysis->outliers[i]);
		json_end_object(json);
	}
	json_end_array(json);

	json_array(json, "groups");
	for (size_t i = 0; i < MIN(report->top, analysis->group_count); i++) {
		const struct group *group = &analysis->groups[i];
		bool grows = group->late_excess_ns != 0;

		json_object(json, NULL);
		json_count(json, "worst", group->worst->id);
		json_text(json, "role", role_name(group->worst->role));
		json_text(json, "cause", cause_name(group->worst->cause));
		json_text(json, "culprit", group->worst->culprit);
		json_count(json, "count", group->count);
		json_ns(json, "lost_ns", group->lost_ns);
		json_ns(json, "excess_ns", group->excess_ns);
		json_ns(json, "period_ns", group->period_ns ? group->period_ns : UNKNOWN_NS);
		json_ns(json, "early_excess_ns", grows ? group->early_excess_ns : UNKNOWN_NS);
		json_ns(json, "late_excess_ns", grows ? group->late_excess_ns : UNKNOWN_NS);
		json_end_object(json);
	}
	json_end_array(json);
}

void json_report(FILE *file, const struct report *report)
{
	const struct analysis *analysis = report->analysis;
	yajl_gen json = json_begin(file, true);

	json_count(json, "schema", JSON_SCHEMA);
	json_ns(json, "threshold_ns", analysis->threshold_ns);
	json_answer(json, analysis);
	json_overview(json, analysis);
	write_distributions(json, analysis);
	write_errors(json, analysis);
	write_untraced(json, analysis);
	write_causes(json, analysis);
	write_outliers(json, report);
	json_stragglers(json, &analysis->stragglers);
	json_array(json, "processes");
	for (size_t i = 0; i < analysis->process_count; i++)
		json_process(json, analysis->processes[i]);
	json_end_array(json);
	json_finish(json);
}

static void write_stack(yajl_gen json, const char *key, GPtrArray *lines)
{
	json_array(json, key);
	for (size_t i = 0; i < lines->len; i++)
		json_text(json, NULL, lines->pdata[i]);
	json_end_array(json);
	g_ptr_array_unref(lines);
}

void json_explanation(FILE *file, const struct report *report, const struct outlier *outlier)
{
	const struct suspect *suspects = outlier->suspects;
	yajl_gen json = json_begin(file, true);

	json_count(json, "schema", JSON_SCHEMA);
	json_outlier(json, report, outlier);
	write_tracing_cost(json, report->analysis);
	json_array(json, "suspects");
	for (size_t i = 0; i < outlier->suspect_count; i++) {
		json_object(json, NULL);
		json_text(json, "cause", cause_name(suspects[i].cause));
		json_text(json, "answer", answer_name(suspects[i].answer));
		json_text(json, "evidence", suspects[i].evidence);
		json_end_object(json);
	}
	json_end_array(json);
	json_sample_tree(json, report, outlier);
	write_stack(json, "stack", stack_lines(report->symbols, outlier->process, outlier->stack));
	write_stack(json, "culprit_stack",
		    stack_lines(report->symbols, culprit_process(outlier), outlier->culprit_stack));
	json_finish(json);
}
