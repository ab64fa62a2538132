/* The job's main loop, and where the excess of its slowest steps went. */
#include <stdlib.h>
#include <string.h>

#include "parts.h"

/* A slow step takes half as long again as the usual. Fewer steps than this have no usual. */
#define MIN_STEPS 3

/* A range is the step if it covers half of the time of the steps that were inferred. */
const struct step_series *steps_of_loop(const struct process_summary *process,
					const struct accounts *accounts)
{
	const struct marks *marks = &process->detector->order->marks;
	int64_t end_ns = process->steady.warm_up.end_ns, best_ns = 0;
	const struct step_series *best = NULL, *inferred = process->inferred_steps;
	g_autoptr(GList) all = g_hash_table_get_values(marks->series);

	if (marks->main_series)
		return marks->main_series->count ? marks->main_series : NULL;
	for (const GList *link = all; link; link = link->next) {
		const struct step_series *series = link->data;
		int64_t ns = step_series_steady(series, end_ns).total_ns;

		if (series->count > 1 &&
		    (!best || ns > best_ns ||
		     (ns == best_ns && strcmp(series->name, best->name) < 0))) {
			best = series;
			best_ns = ns;
		}
	}
	if (!inferred || !inferred->count)
		return best;

	struct steady_steps steps = step_series_steady(inferred, end_ns);
	/* Idle time lies between ranges, so it is the usual step that they must fill. */
	double busy_ns = MIN((double)steps.usual_ns * (double)steps.count,
			     (double)(steps.total_ns - accounts->waiting.total));

	return best && (double)best_ns > busy_ns / 2 ? best : inferred;
}

static void describe_loop(struct analysis *analysis, const struct process_summary *process,
			  const struct step_series *series)
{
	struct steady_steps steady = step_series_steady(series, process->steady.warm_up.end_ns);

	analysis->loop = (struct loop){
		.series = keep_text(analysis, g_strdup(series->name)),
		.inferred = series == process->inferred_steps,
		.steps = series->count + step_series_thinned(series),
		.steady_steps = steady.count,
		.usual_ns = steady.usual_ns,
		.total_ns = steady.count ? steady.total_ns : series->total_ns,
	};
}

static int compare_parts(const void *a, const void *b)
{
	return COMPARE(((const struct step_part *)b)->ns, ((const struct step_part *)a)->ns);
}

/* Adds as much as the step's excess has room for. */
static void add_part(struct slow_step *step, struct step_part part)
{
	int64_t left_ns = step->duration_ns - step->usual_ns;
	size_t at = step->part_count;

	for (size_t i = 0; i < step->part_count; i++) {
		left_ns -= step->parts[i].ns;
		if (!strcmp(step->parts[i].cause, part.cause))
			at = i;
	}
	part.ns = MIN(part.ns, left_ns);
	if (part.ns <= 0)
		return;
	if (at < step->part_count)
		step->parts[at].ns += part.ns;
	else
		step->parts[step->part_count++] = part;
}

/* For each cause, how much longer the step's gaps that are no outliers were than a mean step's. */
static void find_longer_gaps(const struct accounts *accounts, size_t process,
			     struct interval during, uint64_t steps, int64_t ns[CAUSE_COUNT])
{
	g_autoptr(GList) sums = g_hash_table_get_values(accounts->sums);

	for (size_t i = 0; i < accounts->usual_gaps->len; i++) {
		const struct usual_gap *gap =
			&g_array_index(accounts->usual_gaps, struct usual_gap, i);

		if (gap->process == process)
			accumulate(&ns[gap->cause],
				   MIN(gap->ns, overlap(gap->during, during.start, during.end)));
	}
	for (const GList *link = sums; link; link = link->next) {
		const struct sum *sum = link->data;

		if (sum->kind == ACCOUNT_RECURRING && sum->worst->process->index == process)
			ns[sum->worst->cause] =
				MAX(ns[sum->worst->cause] - sum->idle_ns / (int64_t)steps, 0);
	}
}

/* Returns how much of them the GPU was busy, which so is part of the step's own work. */
static int64_t add_stalls(const struct analysis *analysis, struct slow_step *step,
			  struct interval during, const int64_t longer_gaps_ns[CAUSE_COUNT])
{
	/* The other kinds of part need a place each. */
	const size_t most = MAX_STEP_PARTS - PART_OTHER;
	struct step_part by_cause[CAUSE_COUNT] = { 0 };
	int64_t running_ns = 0;

	for (size_t i = 0; i < analysis->outlier_count; i++) {
		const struct outlier *outlier = analysis->outliers[i];
		int64_t ns = pieces_overlap(outlier->role == ROLE_WAITED ? &outlier->excess
									 : &outlier->lost,
					    during.start, during.end);
		struct step_part *part = &by_cause[outlier->cause];

		if (outlier->process != step->process || !ns)
			continue;
		if (!part->ns)
			part->culprit = outlier->culprit;
		accumulate(&part->ns, ns);
		if (outlier->phase == PHASE_RUN)
			accumulate(&running_ns, ns);
	}
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
		by_cause[cause].kind = PART_STALL;
		by_cause[cause].cause = cause_name(cause);
		if (longer_gaps_ns[cause] > analysis->threshold_ns)
			accumulate(&by_cause[cause].ns, longer_gaps_ns[cause]);
	}
	qsort(by_cause, CAUSE_COUNT, sizeof(*by_cause), compare_parts);
	for (size_t i = 0; i < most && by_cause[i].ns; i++)
		add_part(step, by_cause[i]);
	return running_ns;
}

static bool exceeds_median(uint64_t value, const struct histogram *histogram)
{
	int64_t median = histogram_quantile(histogram, 0.5);

	return (int64_t)value > median + median / 10;
}

static void split(const struct analysis *analysis, struct slow_step *step,
		  const struct step_series *series, const struct step_record *record,
		  const int64_t longer_gaps_ns[CAUSE_COUNT])
{
	const struct step_part more_work = { PART_MORE_WORK, "more-work", NULL, 0 };
	struct step_part part = { PART_LONGER_KERNELS, "longer-kernels", NULL, 0 };
	/* A collective runs until the last rank has arrived, so its time is not this rank's own. */
	struct step_part collectives = { PART_LONGER_COLLECTIVES, "longer-collectives", NULL, 0 };
	int64_t usual_busy_ns = histogram_quantile(&series->busy, 0.5);
	bool has_more_launches = exceeds_median(record->operations, &series->operations);

	if (has_more_launches || exceeds_median(record->blocks, &series->blocks))
		part = more_work;
	else
		collectives.ns =
			record->collective_ns - histogram_quantile(&series->collective, 0.5);
	part.ns = record->busy_ns - usual_busy_ns - collectives.ns;
	part.ns -= add_stalls(analysis, step, record->during, longer_gaps_ns);
	if (part.ns > analysis->threshold_ns)
		add_part(step, part);
	if (collectives.ns > analysis->threshold_ns)
		add_part(step, collectives);
	/* It waited for work that earlier steps had queued. */
	part = more_work;
	part.ns = record->queued_ns;
	if (part.ns > analysis->threshold_ns)
		add_part(step, part);
	/* More launches take the host longer, too. */
	if (has_more_launches) {
		double usual = (double)MAX(histogram_quantile(&series->operations, 0.5), 1);

		part.ns = (int64_t)MIN((double)MAX(step->usual_ns - usual_busy_ns, 0) *
					       ((double)record->operations / usual - 1),
				       (double)step->duration_ns);
		add_part(step, part);
	}
	add_part(step, (struct step_part){ PART_OTHER, "other", NULL, END_OF_TIME });
	qsort(step->parts, step->part_count, sizeof(*step->parts), compare_parts);
}

static int compare_steps(const void *a, const void *b)
{
	const struct slow_step *left = a, *right = b;
	int order =
		COMPARE(right->duration_ns - right->usual_ns, left->duration_ns - left->usual_ns);

	if (!order)
		order = COMPARE(left->process->index, right->process->index);
	if (!order)
		order = COMPARE(left->start_ns, right->start_ns);
	return order ? order : strcmp(left->series, right->series);
}

static bool is_among_slowest(const struct analysis *analysis, const struct slow_step *step)
{
	return analysis->slow_step_count < MAX_SLOW_STEPS ||
	       compare_steps(step, &analysis->slow_steps[MAX_SLOW_STEPS - 1]) <= 0;
}

void slow_steps_add(struct analysis *analysis, const struct slow_step *step)
{
	if (!is_among_slowest(analysis, step))
		return;
	analysis->slow_step_count += analysis->slow_step_count < MAX_SLOW_STEPS;

	struct slow_step *kept = &analysis->slow_steps[analysis->slow_step_count - 1];

	*kept = *step;
	kept->series = keep_text(analysis, g_strdup(step->series));
	for (size_t i = 0; i < step->part_count; i++)
		kept->parts[i].culprit = keep_text(analysis, g_strdup(step->parts[i].culprit));
	qsort(analysis->slow_steps, analysis->slow_step_count, sizeof(*kept), compare_steps);
}

static void list_slow_steps(struct analysis *analysis, const struct accounts *accounts,
			    const struct process_summary *summary, const struct step_series *series)
{
	const struct process *process =
		analysis->processes[summary->detector->order->model->process.index];
	struct steady_steps steady = step_series_steady(series, summary->steady.warm_up.end_ns);

	for (size_t i = 0; steady.count >= MIN_STEPS && i < series->slowest->len; i++) {
		const struct step_record *record =
			&g_array_index(series->slowest, struct step_record, i);
		struct interval during = { job_time(process, record->during.start),
					   job_time(process, record->during.end) };
		struct slow_step step = {
			.series = series->name,
			.number = step_series_number(series, record->number, record->during.start),
			.process = process,
			.start_ns = record->during.start,
			.duration_ns = length(during) - coverage_within(&accounts->waiting, during),
			.usual_ns = steady.usual_ns,
		};

		if (step.duration_ns - step.usual_ns <=
			    MAX(step.usual_ns / 2, analysis->threshold_ns) ||
		    !is_steady_step(record->during, summary->steady.first_pass_end_ns))
			continue;
		if (!is_among_slowest(analysis, &step))
			continue;

		int64_t longer_gaps_ns[CAUSE_COUNT] = { 0 };

		find_longer_gaps(accounts, process->index, record->during, steady.count,
				 longer_gaps_ns);
		split(analysis, &step, series, record, longer_gaps_ns);
		slow_steps_add(analysis, &step);
	}
}

void steps_summarize(struct analysis *analysis, const struct summary *summary,
		     const struct accounts *accounts)
{
	const struct step_series *loop = NULL;

	for (size_t i = 0; i < summary->processes->len; i++) {
		const struct process_summary *process = summary->processes->pdata[i];
		const struct step_series *series = steps_of_loop(process, accounts);
		const struct order *order = process->detector->order;
		g_autoptr(GList) marked = g_hash_table_get_values(order->marks.series);

		if (series && (!loop || series->count > loop->count)) {
			loop = series;
			describe_loop(analysis, process, series);
		}
		if (series && series == process->inferred_steps)
			list_slow_steps(analysis, accounts, process, series);
		/* Beside an import's steps, its ranges are mostly the framework's own. */
		if (order->marks.main_series && order->model->process.imported)
			list_slow_steps(analysis, accounts, process, order->marks.main_series);
		else
			for (const GList *link = marked; link; link = link->next)
				list_slow_steps(analysis, accounts, process, link->data);
	}
	if (loop)
		usage_merge(&analysis->usage, &loop->usage);
}
