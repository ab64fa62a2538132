#include "steps.h"

#include "order.h"
#include "util/median.h"

#define MAX_FIRST 1024
/* Far more than a report lists, since many may prove to be warm-up or waiting. */
#define MAX_SLOWEST 256

struct step_series *step_series_new(const char *name, const struct order *order)
{
	struct step_series *series = g_new0(struct step_series, 1);

	series->name = g_strdup(name);
	series->order = order;
	series->first = g_array_new(FALSE, FALSE, sizeof(struct interval));
	series->slowest = g_array_new(FALSE, FALSE, sizeof(struct step_record));
	return series;
}

void step_series_restart(struct step_series *series)
{
	histogram_clear(&series->duration);
	histogram_clear(&series->busy);
	histogram_clear(&series->collective);
	histogram_clear(&series->operations);
	histogram_clear(&series->blocks);
	g_array_set_size(series->first, 0);
	g_array_set_size(series->slowest, 0);
	heap_clear(&series->by_length);
	series->since_steady = 0;
	series->total_ns = 0;
	series->launches = series->measured = 0;
}

void step_series_free(struct step_series *series)
{
	if (!series)
		return;
	step_series_restart(series);
	g_array_unref(series->first);
	g_array_unref(series->slowest);
	g_free(series->name);
	g_free(series);
}

static void keep_if_slow(struct step_series *series, const struct step_record *step)
{
	struct heap *by_length = &series->by_length;

	if (series->slowest->len < MAX_SLOWEST) {
		heap_push(by_length, length(step->during), series->slowest->len);
		g_array_append_vals(series->slowest, step, 1);
	} else if (length(step->during) > by_length->items[0].key) {
		g_array_index(series->slowest, struct step_record, by_length->items[0].index) =
			*step;
		heap_update(by_length, length(step->during));
	}
}

static int64_t queued_at(const struct step_boundary *boundary)
{
	return MAX(boundary->progress.end_ns - boundary->ns, 0);
}

void step_series_skip(struct step_series *series, uint64_t count, struct interval during)
{
	if (!count)
		return;
	series->end_ns = during.end;
	during.end -= overlap(series->order->model->thinned.during, during.start, during.end);

	int64_t ns = count > 1 ? length(during) / (int64_t)count : length(during);

	series->count += count;
	series->since_steady += count;
	accumulate(&series->total_ns, length(during));
	for (; count && series->first->len < MAX_FIRST; count--, during.start += ns)
		g_array_append_vals(series->first,
				    &(struct interval){ during.start, during.start + ns }, 1);
}

void step_series_add(struct step_series *series, uint64_t number, const struct step_boundary *start,
		     const struct step_boundary *end)
{
	const struct step_record step = {
		.number = number,
		.during = { start->ns, MAX(start->ns, end->ns) },
		.busy_ns = end->progress.busy_ns - start->progress.busy_ns,
		.collective_ns = end->progress.collective_ns - start->progress.collective_ns,
		.queued_ns = queued_at(start) - queued_at(end),
		.operations = end->progress.operations - start->progress.operations,
		.blocks = MIN(end->progress.blocks - start->progress.blocks, END_OF_TIME),
	};
	const struct model *model = series->order->model;
	bool follows = series->measured && !order_lacks(series->order, series->end_ns, start->ns);

	if (order_lacks(series->order, start->ns, end->ns))
		return;
	series->launches += end->progress.launches -
			    (follows ? MIN(series->launches_at_end, end->progress.launches)
				     : start->progress.launches);
	series->launches_at_end = end->progress.launches;
	series->measured++;
	step_series_skip(series, 1, step.during);
	histogram_add(&series->duration, length(step.during));
	histogram_add(&series->busy, step.busy_ns);
	histogram_add(&series->collective, step.collective_ns);
	histogram_add(&series->operations, (int64_t)step.operations);
	histogram_add(&series->blocks, (int64_t)step.blocks);
	usage_add_step(&series->usage, job_time(&model->process, step.during.end),
		       length(step.during));
	keep_if_slow(series, &step);
}

uint64_t step_series_thinned(const struct step_series *series)
{
	struct interval thinned = series->order->model->thinned.during;
	int64_t since_end_ns = thinned.start - series->end_ns;
	bool is_past = series->order->last_exit_ns / 2 - series->duration.max > thinned.end / 2;

	/* A series that ended before or inside the thinned stretch gets no estimate. */
	if (!series->launches || since_end_ns / 2 > series->duration.max ||
	    (is_past && series->end_ns < thinned.end))
		return 0;
	return (uint64_t)MIN((double)series->order->passed.launches * (double)series->measured /
					     (double)series->launches +
				     0.5,
			     (double)END_OF_TIME);
}

uint64_t step_series_number(const struct step_series *series, uint64_t number, int64_t ns)
{
	bool is_after = ns >= series->order->model->thinned.during.end;

	return number + (is_after && !series->is_numbered ? step_series_thinned(series) : 0);
}

struct steady_steps step_series_steady(const struct step_series *series, int64_t warm_up_end_ns)
{
	struct steady_steps steady = { series->since_steady, series->total_ns,
				       histogram_quantile(&series->duration, 0.5) };
	int64_t durations[MAX_FIRST];
	size_t count = 0;
	uint64_t thinned = step_series_thinned(series);

	steady.count += thinned;
	accumulate(&steady.total_ns, thinned ? series->order->passed.ns : 0);
	for (size_t i = 0; i < series->first->len; i++) {
		struct interval step = g_array_index(series->first, struct interval, i);

		if (is_steady_step(step, warm_up_end_ns)) {
			durations[count++] = length(step);
		} else {
			steady.count--;
			steady.total_ns = clamp_time(steady.total_ns - length(step));
		}
	}
	if (count && series->first->len < MAX_FIRST)
		steady.usual_ns = sort_for_median(durations, count);
	return steady;
}
