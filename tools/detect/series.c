#include "series.h"

#include <string.h>

#define FIRST_SHIFT 10

static void merge_point(struct series_point *into, const struct series_point *from)
{
	for (int i = 0; i < MEASURE_COUNT; i++) {
		if (!from->count[i])
			continue;
		into->max_ns[i] =
			into->count[i] ? MAX(into->max_ns[i], from->max_ns[i]) : from->max_ns[i];
		into->count[i] += from->count[i];
		into->sum_ns[i] += from->sum_ns[i];
	}
	into->lost_ns += from->lost_ns;
}

static void halve(struct series *series)
{
	const size_t half = SERIES_POINTS / 2;

	for (size_t i = 0; i < half; i++) {
		series->points[i] = series->points[2 * i];
		merge_point(&series->points[i], &series->points[2 * i + 1]);
	}
	memset(series->points + half, 0, half * sizeof(*series->points));
	series->count = (series->count + 1) / 2;
}

struct series_point *series_widen(struct series *series, int64_t job_ns)
{
	if (!series->count) {
		series->shift = FIRST_SHIFT;
		series->start_ns = MIN(series->start_ns, job_ns);
	}
	while ((job_ns - series->start_ns) >> series->shift >= SERIES_POINTS) {
		halve(series);
		series->shift++;
	}

	size_t index = (job_ns - series->start_ns) >> series->shift;

	series->step_ns = (int64_t)1 << series->shift;
	series->count = MAX(series->count, index + 1);
	return &series->points[index];
}

static void add_points(struct series *into, const struct series *from)
{
	for (size_t i = from->count; i--;)
		merge_point(series_point(into, from->start_ns + (int64_t)i * from->step_ns),
			    &from->points[i]);
}

void series_merge(struct series *into, const struct series *from)
{
	if (!into->count) {
		*into = *from;
		return;
	}
	if (from->count && from->start_ns < into->start_ns) {
		g_autofree struct series *later = g_memdup2(into, sizeof(*into));

		*into = *from;
		add_points(into, later);
	} else {
		add_points(into, from);
	}
}
