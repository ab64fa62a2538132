/* The end of a trace that has no good end: the job hangs, was killed or still runs. */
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

static int64_t longest_of(const GArray *findings, enum account kind)
{
	int64_t ns = 0;

	for (size_t i = 0; i < findings->len; i++)
		if (g_array_index(findings, struct finding, i).kind == kind)
			ns = MAX(ns, g_array_index(findings, struct finding, i).worst_ns);
	return ns;
}

static struct silence describe(struct analysis *analysis, const struct detector *detector,
			       const struct process *process, int64_t ns)
{
	struct silence silence = {
		.process = process,
		.ns = ns,
		.api = detector->last_api ? detector->last_api->name : NULL,
		.step = keep_text(analysis,
				  marks_label(&detector->order->marks, detector->last_tid)),
	};

	for (size_t i = 0; i < process->unfinished_count && !silence.in_call; i++) {
		silence.in_call = !process->unfinished[i].returned;
		if (silence.in_call)
			silence.api = process->unfinished[i].api;
	}
	return silence;
}

static bool has_work_outstanding(const struct process *process)
{
	for (size_t i = 0; i < process->unfinished_count; i++)
		if (process->unfinished[i].returned)
			return true;
	return process->awaited;
}

static void add_finding(struct analysis *analysis, const struct summary *summary, GArray *findings,
			const struct detector *detector, struct finding finding)
{
	struct silence silence = describe(analysis, detector, finding.process, finding.worst_ns);
	const struct action *last = detector->loop.last_placed;

	finding.cause = CAUSE_UNEXPLAINED;
	finding.is_silence = true;
	finding.count = finding.steps = 1;
	finding.cost_ns = MAX(finding.idle_ns, finding.worst_ns);
	finding.culprit = silence.in_call ? silence.api : NULL;
	finding.worst_step = silence.step;
	finding.evidence = keep_text(
		analysis, g_strdup_printf("nothing was launched in the last %s of the trace; the "
					  "place is that of the last kernel",
					  format_duration(silence.ns).text));
	if (finding.kind == ACCOUNT_STALL)
		finding.advice = "if it still runs, look at its threads with py-spy dump or gdb";
	finding_set_place(analysis, summary, &finding, last ? last->stack : NULL,
			  "the end of the trace");
	g_array_append_val(findings, finding);
	if (last && last->stack)
		silence.place = finding.place;
	if (finding.kind == ACCOUNT_STALL && silence.ns > analysis->silence.ns)
		analysis->silence = silence;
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
	struct finding finding = { .kind = ACCOUNT_STALL,
				   .process = process,
				   .worst_ns = ns,
				   .idle_ns = is_idle ? idle_ns : 0 };

	if (!since_ns || ns <= 0)
		return false;
	if (is_idle && (marks_end_idle(&order->marks) ||
			ns / HABIT_FACTOR < longest_of(findings, ACCOUNT_WAITING)))
		finding.kind = ACCOUNT_WAITING;
	else if (ns < SHORTEST_SILENCE_NS ||
		 ns / HABIT_FACTOR <
			 MAX(longest_of(findings, ACCOUNT_RECURRING), analysis->loop.usual_ns))
		return false;
	add_finding(analysis, summary, findings, detector, finding);
	return is_idle;
}
