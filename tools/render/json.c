/* The report and the explanation of one outlier, for programs. docs/reference.md lists the keys. */
#include "errors.h"
#include "explanation.h"
#include "hang.h"
#include "json_writer.h"
#include "samples.h"
#include "stacks.h"
#include "verdict.h"
#include "warnings.h"
#include "words.h"

static void write_counts(yajl_gen json, const struct totals *totals)
{
	json_count(json, "calls", totals->calls);
	json_count(json, "operations", totals->operations);
	json_count(json, "paired", totals->paired);
	json_count(json, "dropped", totals->dropped);
	json_count(json, "bad_timestamps", totals->bad_timestamps);
	json_count(json, "estimated", totals->estimated);
	json_count(json, "missing", totals->missing);
	json_count(json, "captured", totals->captured);
	json_count(json, "failed", totals->failed);
	json_count(json, "unknown_delay", totals->unknown_delay);
	json_count(json, "invalid", totals->invalid);
}

static void write_totals(yajl_gen json, const struct analysis *analysis)
{
	json_object(json, "totals");
	json_count(json, "processes", analysis->process_count);
	write_counts(json, &analysis->totals);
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

static void write_id(yajl_gen json, const char *key, uint64_t id)
{
	if (id)
		json_count(json, key, id);
	else
		json_null(json, key);
}

static void write_owner(yajl_gen json, const struct process *process)
{
	json_count(json, "process", process->index);
	json_index(json, "pid", process->pid);
	json_index(json, "rank", process->rank);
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
		write_owner(json, failure->process);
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
	write_id(json, "id", outlier->id);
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
	write_id(json, "group", outlier->group ? outlier->group->worst->id : 0);
	write_owner(json, outlier->process);
	json_index(json, "tid", outlier->tid);
	json_text(json, "api", outlier->api);
	json_text(json, "name", outlier->name);
	write_id(json, "correlation", outlier->correlation);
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

static void write_late_group(yajl_gen json, const struct late_group *group)
{
	if (!group->count) {
		json_text(json, "group", NULL);
		return;
	}

	const struct rank_row *worst = &group->members[group->worst];

	json_object(json, "group");
	json_array(json, "members");
	for (size_t i = 0; i < group->count; i++) {
		json_object(json, NULL);
		write_owner(json, group->members[i].process);
		json_index(json, "device", group->members[i].device);
		json_end_object(json);
	}
	json_end_array(json);
	json_text(json, "shared", group->shared);
	json_ns(json, "cost_ns", group->cost_ns);
	json_text(json, "cause", rank_row_cause(worst));
	json_text(json, "how", manner_name(rank_row_manner(worst)));
	json_end_object(json);
}

static void write_stragglers(yajl_gen json, const struct stragglers *stragglers)
{
	json_object(json, "stragglers");
	json_count(json, "matched", stragglers->matched);
	json_count(json, "inferred", stragglers->inferred);
	json_count(json, "unmatched", stragglers->unmatched);
	json_count(json, "left_out", stragglers->left_out);
	json_count(json, "began_late", stragglers->began_late);
	json_count(json, "whole_graphs", stragglers->whole_graphs);
	write_late_group(json, &stragglers->group);
	json_ns(json, "clock_error_ns",
		stragglers->clock_assumed ? UNKNOWN_NS : stragglers->clock_error_ns);
	json_array(json, "ranks");
	for (size_t i = 0; i < stragglers->row_count; i++) {
		const struct rank_row *row = &stragglers->rows[i];

		json_object(json, NULL);
		write_owner(json, row->process);
		json_index(json, "device", row->device);
		json_count(json, "collectives", row->collectives);
		json_count(json, "matched", row->matched);
		json_count(json, "times_late", row->times_late);
		json_ns(json, "late_ns", row->late_ns);
		json_ns(json, "cost_ns", row->cost_ns);
		json_ns(json, "waited_ns", row->waited_ns);
		json_text(json, "cause", rank_row_cause(row));
		json_text(json, "how", manner_name(rank_row_manner(row)));
		json_ns(json, "clock_shift_ns", row->clock_shift_ns);
		json_ns(json, "clock_error_ns",
			row->clock_assumed ? UNKNOWN_NS : row->clock_error_ns);
		json_end_object(json);
	}
	json_end_array(json);
	json_array(json, "late");
	for (size_t i = 0; i < stragglers->late_count; i++) {
		const struct late_arrival *late = &stragglers->late[i];

		json_object(json, NULL);
		write_owner(json, late->process);
		json_index(json, "device", late->device);
		json_text(json, "name", late->name);
		write_id(json, "correlation", late->correlation);
		json_text(json, "confidence", confidence_name(late->confidence));
		json_count(json, "ranks", late->ranks);
		json_ns(json, "time_ns", late->wall_ns);
		json_ns(json, "start_ns", late->start_ns);
		json_ns(json, "late_ns", late->late_ns);
		json_ns(json, "cost_ns", late->cost_ns);
		write_id(json, "outlier", late->stall ? late->stall->id : 0);
		json_text(json, "cause", late_arrival_cause(late));
		json_text(json, "how", manner_name(late_arrival_manner(late)));
		json_ns(json, "longer_ns", late->longer_ns);
		json_text(json, "kernel", late->kernel);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

/* What a process's trace lacks. */
static void write_what_is_missing(yajl_gen json, const struct process *process)
{
	static const char *const kinds[LOSS_KINDS] = {
		[CUDALAT_LOSS_CALLS] = "calls",
		[CUDALAT_LOSS_OPERATIONS] = "operations",
		[CUDALAT_LOSS_EVIDENCE] = "evidence",
		[CUDALAT_LOSS_OUTPUT] = "output",
		[CUDALAT_LOSS_OVERWRITTEN] = "overwritten",
		[CUDALAT_LOSS_DAMAGE] = "damage",
	};

	json_array(json, "losses");
	for (size_t kind = 0; kind < LOSS_KINDS; kind++) {
		const struct loss *loss = &process->losses[kind];

		if (!loss->times)
			continue;
		json_object(json, NULL);
		json_text(json, "kind", kinds[kind]);
		json_count(json, "times", loss->times);
		json_count(json, "count", loss->count);
		json_ns(json, "start_ns", loss->start_ns);
		json_ns(json, "end_ns", loss->end_ns);
		json_text(json, "reason", loss->reason);
		json_end_object(json);
	}
	json_end_array(json);
	json_array(json, "cannot_see");
	for (size_t i = 0; i < process->blind_spot_count; i++) {
		const struct blind_spot *spot = &process->blind_spots[i];

		json_object(json, NULL);
		json_text(json, "what", capability_name(spot->capability));
		json_bool(json, "whole_run", spot->whole_run);
		json_ns(json, "start_ns", spot->whole_run ? process->first_ns : spot->start_ns);
		json_ns(json, "end_ns", spot->whole_run ? process->last_ns : spot->end_ns);
		json_text(json, "reason", spot->reason);
		json_end_object(json);
	}
	json_end_array(json);
	json_array(json, "incomplete");
	for (size_t i = 0; i < process->omission_count; i++) {
		json_object(json, NULL);
		json_text(json, "what", process->omissions[i].what);
		json_text(json, "reason", process->omissions[i].reason);
		json_end_object(json);
	}
	json_end_array(json);
	json_array(json, "unfinished");
	for (size_t i = 0; i < process->unfinished_count; i++) {
		const struct unfinished *open = &process->unfinished[i];

		json_object(json, NULL);
		json_bool(json, "returned", open->returned);
		json_index(json, "tid", open->tid);
		json_text(json, "api", open->api);
		json_text(json, "name", open->name);
		write_id(json, "correlation", open->correlation);
		json_ns(json, "enter_ns", open->enter_ns);
		json_ns(json, "age_ns", open->age_ns);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_devices(yajl_gen json, const struct process *process)
{
	json_array(json, "devices");
	for (size_t i = 0; i < process->device_count; i++) {
		const struct device *device = &process->devices[i];

		json_object(json, NULL);
		json_index(json, "device", device->ordinal);
		json_text(json, "name", device->name);
		json_text(json, "uuid", device->uuid);
		json_index(json, "numa_node", device->numa_node);
		json_count(json, "operations", device->operations);
		json_ns(json, "wall_ns", device->wall_ns);
		json_ns(json, "busy_ns", device->ordinal < 0 ? UNKNOWN_NS : device->busy_ns);
		json_ns(json, "lost_ns", device->lost_ns);
		json_ns(json, "lost_idle_ns", device->lost_idle_ns);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_process(yajl_gen json, const struct process *process)
{
	json_object(json, NULL);
	write_owner(json, process);
	json_index(json, "host_pid", process->host_pid > 0 ? process->host_pid : -1);
	json_text(json, "program", process->program);
	json_text(json, "host", process->host);
	json_text(json, "container", process->container);
	json_text(json, "path", process->path);
	json_text(json, "mode", process->mode);
	json_text(json, "version", process->version);
	json_bool(json, "attached", process->attached);
	json_bool(json, "imported", process->imported);
	json_bool(json, "clean_end", process->clean_end);
	json_bool(json, "device_times", process->device_times);
	json_bool(json, "tallied", process->tallied);
	write_counts(json, &process->totals);
	json_count(json, "awaited", process->awaited);
	json_ns(json, "time_ns", wall_time(process, process->first_ns));
	json_ns(json, "first_ns", process->first_ns);
	json_ns(json, "last_ns", process->last_ns);
	json_ns(json, "start_up_ns", process->start_up_ns);
	json_ns(json, "lost_ns", process->lost_ns);
	write_id(json, "call_cost_ns", process->call_cost_ns);
	json_ns(json, "tracer_ns", process->tracer_ns);
	write_devices(json, process);
	write_what_is_missing(json, process);
	json_array(json, "settings");
	for (size_t i = 0; i < process->setting_count; i++) {
		json_object(json, NULL);
		json_text(json, "name", process->settings[i].name);
		json_text(json, "value", process->settings[i].value);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void write_accounts(yajl_gen json, const int64_t ns[ACCOUNT_COUNT])
{
	for (enum account account = 0; account < ACCOUNT_COUNT; account++) {
		g_autofree char *key = g_strconcat(account_name(account), "_ns", NULL);

		json_ns(json, g_strdelimit(key, "-", '_'), ns[account]);
	}
}

static void write_ledger(yajl_gen json, const struct ledger *ledger)
{
	json_object(json, "ledger");
	json_ns(json, "span_ns", ledger->span_ns);
	write_accounts(json, ledger->ns);
	json_end_object(json);
	json_ns(json, "thinned_ns", ledger->thinned_ns);
	json_object(json, "ledger_error");
	write_accounts(json, ledger->error_ns);
	json_end_object(json);
}

static void write_finding(yajl_gen json, const struct finding *finding)
{
	json_object(json, NULL);
	json_text(json, "kind", account_name(finding->kind));
	json_text(json, "cause", cause_name(finding->cause));
	json_text(json, "confidence", confidence_name(finding->confidence));
	json_text(json, "culprit", finding->culprit);
	json_text(json, "place", finding->place);
	json_count(json, "count", finding->count);
	json_ns(json, "cost_ns", finding->cost_ns);
	json_ns(json, "error_ns", finding->error_ns);
	json_ns(json, "idle_ns", finding->idle_ns);
	json_index(json, "steps", finding->of_steps ? (int64_t)finding->steps : -1);
	json_index(json, "worst", finding->worst ? (int64_t)finding->worst->id : -1);
	json_ns(json, "worst_ns", finding->worst_ns);
	json_text(json, "step", finding->worst_step);
	json_count(json, "process", finding->process->index);
	json_text(json, "evidence", finding->evidence);
	json_count(json, "samples", finding->samples);
	json_text(json, "advice", finding->advice);
	json_end_object(json);
}

static void write_loop(yajl_gen json, const struct loop *loop)
{
	if (!loop->series) {
		json_null(json, "loop");
		return;
	}
	json_object(json, "loop");
	json_text(json, "series", loop->series);
	json_bool(json, "inferred", loop->inferred);
	json_count(json, "steps", loop->steps);
	json_count(json, "steady_steps", loop->steady_steps);
	json_ns(json, "usual_ns", loop->usual_ns);
	json_ns(json, "total_ns", loop->total_ns);
	json_end_object(json);
}

static void write_slow_step(yajl_gen json, const struct slow_step *step)
{
	json_object(json, NULL);
	json_text(json, "series", step->series);
	json_count(json, "number", step->number);
	json_count(json, "process", step->process->index);
	json_ns(json, "start_ns", step->start_ns);
	json_ns(json, "duration_ns", step->duration_ns);
	json_ns(json, "usual_ns", step->usual_ns);
	json_array(json, "parts");
	for (size_t i = 0; i < step->part_count; i++) {
		json_object(json, NULL);
		json_text(json, "cause", step->parts[i].cause);
		json_text(json, "culprit", step->parts[i].culprit);
		json_ns(json, "ns", step->parts[i].ns);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void write_answer(yajl_gen json, const struct analysis *analysis)
{
	g_autofree char *verdict = verdict_sentence(analysis);

	json_text(json, "verdict", verdict);
	json_hang(json, analysis);
	write_ledger(json, &analysis->ledger);
	json_array(json, "findings");
	for (size_t i = 0; i < analysis->finding_count; i++)
		write_finding(json, &analysis->findings[i]);
	json_end_array(json);
	write_loop(json, &analysis->loop);
	json_array(json, "slow_steps");
	for (size_t i = 0; i < analysis->slow_step_count; i++)
		write_slow_step(json, &analysis->slow_steps[i]);
	json_end_array(json);
}

void json_report(FILE *file, const struct report *report)
{
	const struct analysis *analysis = report->analysis;
	yajl_gen json = json_begin(file, true);

	json_count(json, "schema", JSON_SCHEMA);
	json_ns(json, "threshold_ns", analysis->threshold_ns);
	write_answer(json, analysis);
	json_overview(json, analysis);
	write_distributions(json, analysis);
	write_errors(json, analysis);
	write_untraced(json, analysis);
	write_causes(json, analysis);
	write_outliers(json, report);
	write_stragglers(json, &analysis->stragglers);
	json_array(json, "processes");
	for (size_t i = 0; i < analysis->process_count; i++)
		write_process(json, analysis->processes[i]);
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
