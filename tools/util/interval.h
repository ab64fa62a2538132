/* Times and stretches of time. */
#ifndef UTIL_INTERVAL_H
#define UTIL_INTERVAL_H

#include <stdbool.h>
#include <stdint.h>

#include <glib.h>

#define US ((int64_t)1000)
#define MS (1000 * US)
#define SECOND (1000 * MS)

/* A time or duration that the trace does not give. */
#define UNKNOWN_NS INT64_MIN

/* Times past this are refused, so that no sum or difference of two can overflow. */
#define END_OF_TIME ((int64_t)4000000000 * SECOND)

struct interval {
	int64_t start, end;
};

static inline bool is_time(int64_t ns)
{
	return ns >= 0 && ns < END_OF_TIME;
}

static inline bool is_interval(int64_t start, int64_t end)
{
	return is_time(start) && is_time(end) && start <= end;
}

static inline int64_t clamp_time(int64_t ns)
{
	return CLAMP(ns, 0, END_OF_TIME - 1);
}

static inline int64_t length(struct interval interval)
{
	return interval.end - interval.start;
}

static inline int64_t overlap(struct interval interval, int64_t start, int64_t end)
{
	return MAX(MIN(interval.end, end) - MAX(interval.start, start), 0);
}

/* Adds to a total of durations without overflowing. */
static inline void accumulate(int64_t *total, int64_t ns)
{
	*total = clamp_time(*total + clamp_time(ns));
}

/* `amount` times `part` over `whole`, rounded down, without overflowing. */
static inline int64_t scale_by(int64_t amount, int64_t part, int64_t whole)
{
	return (int64_t)((__int128)amount * part / whole);
}

/* For qsort(). */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#endif
