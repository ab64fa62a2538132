/* The system's clocks. All times in the library are on CLOCK_MONOTONIC. */
#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include "common/clock.h"

typedef uint64_t clock_function(void);

uint64_t clock_realtime(void);
uint64_t clock_raw(void);

/* One instant on another clock and on ours. */
struct instant {
	uint64_t theirs;
	int64_t ours;
};

struct instant clock_read_both(clock_function *clock);

static inline int64_t earlier(int64_t a, int64_t b)
{
	return a < b ? a : b;
}

static inline int64_t later(int64_t a, int64_t b)
{
	return a > b ? a : b;
}

#endif
