/* Latency over time in a fixed number of points, which merge in pairs as the run goes on. */
#ifndef DETECT_SERIES_H
#define DETECT_SERIES_H

#include <stddef.h>

#include "phase.h"
#include "util/interval.h"

#define SERIES_POINTS 512

/* Point i covers step_ns from start_ns + i * step_ns on, in job time. */
struct series {
	int64_t start_ns, step_ns; /* set the start before the first point is asked for */
	int shift;		   /* step_ns is 1 << shift */
	size_t count;
	struct series_point {
		uint64_t count[MEASURE_COUNT];
		int64_t max_ns[MEASURE_COUNT]; /* void where count is 0 */
		double sum_ns[MEASURE_COUNT];
		int64_t lost_ns;
	} points[SERIES_POINTS];
};

struct series_point *series_widen(struct series *series, int64_t job_ns);

/* Each point goes whole into the one in which it begins. */
void series_merge(struct series *into, const struct series *from);

/* The point that a time falls in. Valid until the next call. */
static inline struct series_point *series_point(struct series *series, int64_t job_ns)
{
	uint64_t index = (uint64_t)MAX(job_ns - series->start_ns, 0) >> series->shift;

	return index < series->count ? &series->points[index] : series_widen(series, job_ns);
}

static inline void series_add(struct series_point *point, enum measure measure, int64_t ns)
{
	point->max_ns[measure] = point->count[measure]++ ? MAX(point->max_ns[measure], ns) : ns;
	point->sum_ns[measure] += (double)ns;
}

#endif
