/* The end of a trace that has no good end: the job hangs, was killed or still runs. */
#include <string.h>

#include "model/place.h"
#include "parts.h"
#include "util/units.h"

#define SHORTEST_SILENCE_NS SECOND
/* A silence is a hang once it is this many times the longest gap that the job has by habit. */
#define HABIT_FACTOR 3

/* Up to when all launches are known. */
static int64_t heard_until(const struct model *model, const struct process *process)
{
	int64_t ns = model->pending.settled_ns;

	if (ns == END_OF_TIME)
		ns = model->awaited_from_ns == END_OF_TIME ? 0 : model->awaited_from_ns;
	else if (!process->unfinished_count)
		return ns;
	return MAX(ns, process->last_ns);
}

/* Another process's silence is no habit of this one. */
static int64_t longest_of(const GArray *findings, enum account kind)
{
	int64_t ns = 0;

	for (size_t i = 0; i < findings->len; i++) {
		const struct finding *finding = &g_array_index(findings, struct finding, i);

		if (finding->kind == kind && !finding->is_silence)
			ns = MAX(ns, finding->worst_ns);
	}
	return ns;
}

static struct silence describe(struct analysis *analysis, const struct detector *detector,
			       const struct process *process, int64_t ns)
{
	const struct action *last = detector->loop.last_placed;
	struct silence silence = {
		.process = process,
		.ns = ns,
		.end_ns = silence_end(detector, process),
		.api = detector->last_api ? detector->last_api->name : NULL,
		.step = keep_text(analysis,
				  marks_label(&detector->order->marks, detector->last_tid)),
	};

	for (size_t i = process->unfinished_count; i--;) {
		const struct unfinished *open = &process->unfinished[i];

		silence.in_collective |= open->is_collective;
		silence.in_call |= !open->returned;
		if (!open->returned)
			silence.api = open->api;
	}
	if (last && last->stack)
		silence.place = keep_text(analysis, place_text(detector->order->model->job->symbols,
							       process, last->stack));
	silence_list_threads(analysis, detector, &silence);
	return silence;
}

bool has_work_outstanding(const struct process *process)
{
	for (size_t i = 0; i < process->unfinished_count; i++)
		if (process->unfinished[i].returned)
			return true;
	return process->awaited;
}

/* The silence as a gap that has not ended, so that the rules can judge it. */
static struct stall_context as_gap(const struct detector *detector, const struct silence *silence)
{
	struct model *model = detector->order->model;
	const struct silent_thread *thread = silence->threads;
	const struct thread_state *state =
		id_table_find(&detector->order->threads, (uint32_t)thread->tid);
	int64_t end_ns = silence_end(detector, silence->process);
	struct stall_context context = {
		.stall = { .phase = PHASE_GAP,
			   .during = { end_ns - MIN(silence->ns, thread->ns), end_ns },
			   .call = { end_ns, end_ns, .api = (struct api *)detector->last_api,
				     .tid = thread->tid },
			   .gpu = state ? state->gpu : NULL },
		.detector = detector,
		.model = model,
		.process = &model->process,
	};

	context.excess_ns = length(context.stall.during);
	pieces_add(&context.stall.stalled, context.stall.during.start, end_ns);
	if (context.stall.gpu && context.stall.call.api)
		evidence_gather_unsliced(&context);
	return context;
}

static void explain(struct analysis *analysis, const struct summary *summary,
		    struct finding *finding, const struct stall_context *gap)
{
	struct outlier *outlier = outlier_new(gap, find_cause(gap), ROLE_STALL, 0);

	finding->cause = outlier->cause;
	finding->confidence = outlier->confidence;
	finding->culprit = keep_text(analysis, g_strdup(outlier->culprit));
	finding->evidence = keep_text(
		analysis, g_strdup_printf("until the trace ended, %s", outlier->evidence));
	finding->samples = outlier->profile->samples;
	finding->by_thread_place = true;
	finding_set_place(analysis, summary, finding, outlier->stack, "the end of the trace");
	outlier_unref(outlier);
}

static void describe_unexplained(struct analysis *analysis, const struct summary *summary,
				 struct finding *finding, const struct silence *silence,
				 const struct action *last)
{
	const char *place = silence->thread_count ? silence->threads->place : NULL;

	finding->cause = CAUSE_UNEXPLAINED;
	finding->culprit = silence->in_call ? silence->api : NULL;
	finding->evidence = keep_text(
		analysis, g_strdup_printf("nothing was launched in the last %s of the trace%s",
					  format_duration(silence->ns).text,
					  place ? "" : "; the place is that of the last kernel"));
	finding_set_place(analysis, summary, finding, last && !place ? last->stack : NULL,
			  place ?: "the end of the trace");
}

/* Whether it idles where it has idled before. Without samples, only the length can tell. */
static bool idles_as_before(const GArray *findings, const struct silence *silence,
			    const struct stall_context *gap)
{
	const char *place = gap->place.profile ? silence->threads->place : NULL;
	bool has_samples = false;

	for (size_t i = 0; place && i < findings->len; i++) {
		const struct finding *finding = &g_array_index(findings, struct finding, i);

		if (finding->kind != ACCOUNT_WAITING || !finding->samples || finding->is_silence)
			continue;
		if (!strcmp(finding->place, place) && !silence->in_collective)
			return true;
		has_samples = true;
	}
	return !has_samples && silence->ns / HABIT_FACTOR < longest_of(findings, ACCOUNT_WAITING);
}

static bool is_hang(const struct analysis *analysis, const GArray *findings, int64_t ns)
{
	return ns >= SHORTEST_SILENCE_NS &&
	       ns / HABIT_FACTOR >=
		       MAX(longest_of(findings, ACCOUNT_RECURRING), analysis->loop.usual_ns);
}

int64_t silence_end(const struct detector *detector, const struct process *process)
{
	if (process->clean_end || process->imported)
		return 0;
	return MIN(heard_until(detector->order->model, process), detector->order->window.end);
}

bool silence_find(struct analysis *analysis, const struct summary *summary, GArray *findings,
		  const struct detector *detector, int64_t idle_ns)
{
	const struct order *order = detector->order;
	const struct process *process = analysis->processes[order->model->process.index];
	int64_t since_ns = MAX(order->progress.end_ns, order->last_launch_ns);
	int64_t ns = silence_end(detector, process) - MAX(since_ns, order->window.start);
	bool is_idle = process->device_times ? !has_work_outstanding(process)
					     : detector->idle.synchronized_ns != 0;
	struct silence *silence = &analysis->silences[process->index];
	struct stall_context gap = { 0 };

	if (!since_ns || ns <= 0)
		return false;
	*silence = describe(analysis, detector, process, ns);
	if (silence->thread_count && !silence->threads->api && !silence->in_collective)
		gap = as_gap(detector, silence);

	bool waits = is_idle && (marks_end_idle(&order->marks) ||
				 (gap.place.profile && waiting_by_samples(&gap)) ||
				 idles_as_before(findings, silence, &gap));
	struct finding finding = { .kind = waits ? ACCOUNT_WAITING : ACCOUNT_STALL,
				   .process = process,
				   .is_silence = true,
				   .count = 1,
				   .steps = 1,
				   .worst_ns = ns,
				   .worst_step = silence->step,
				   .idle_ns = is_idle ? idle_ns : 0 };

	silence->is_hang = !waits && is_hang(analysis, findings, ns);
	if (silence->is_hang && gap.place.use == USE_RUNNING && !analysis->loop.steady_steps) {
		silence->is_hang = false;
		silence->is_starting = true;
		finding.kind = ACCOUNT_WARM_UP;
	}

	bool counts = waits || silence->is_hang || silence->is_starting;

	finding.cost_ns = MAX(finding.idle_ns, ns);
	if (counts) {
		if (gap.place.profile)
			explain(analysis, summary, &finding, &gap);
		else
			describe_unexplained(analysis, summary, &finding, silence,
					     detector->loop.last_placed);
		if (!waits && !silence->thread_count)
			finding.advice =
				"if it still runs, look at its threads with py-spy dump or gdb";
		g_array_append_val(findings, finding);
	}
	evidence_release(&gap);
	return is_idle && counts;
}

void silence_choose(struct analysis *analysis)
{
	const struct missed_collective *missed = &analysis->missed_collective;

	for (size_t i = 0; i < analysis->process_count; i++)
		if (analysis->silences[i].is_hang &&
		    analysis->silences[i].ns > analysis->silence.ns)
			analysis->silence = analysis->silences[i];
	for (size_t i = analysis->process_count; i--;)
		if (analysis->silences[i].is_starting)
			analysis->starting = &analysis->silences[i];
	if (!analysis->silence.process || analysis->process_count < 2)
		return;
	analysis->missed_collective = missed_collective_find(analysis);
	for (size_t i = missed->absent_count; i--;)
		if (analysis->silences[missed->absent[i]->index].is_hang)
			analysis->silence = analysis->silences[missed->absent[i]->index];
}
