/* What is usual for one call or one place in the loop: its latest durations. */
#ifndef ANALYZE_USUAL_H
#define ANALYZE_USUAL_H

#include "interval.h"

#define USUAL_WINDOW 32
/* With fewer, a median is not trusted. */
#define USUAL_MIN_SAMPLES 20

/* One duration against the window around it. */
struct habit {
	unsigned int samples;
	int64_t median_ns;
	bool recurring; /* durations of its order are common, and it breaks no steady rhythm */
};

/* Waits for the window that follows a duration, which tells a new habit from an outlier. */
struct watch {
	struct usual *usual; /* NULL once `habit` is filled in */
	struct watch *next;
	uint64_t due;
	int64_t ns;
	struct habit habit;
};

/* All zeros is an empty one. */
struct usual {
	uint64_t count;
	struct watch *watches; /* the first due first */
	float samples[USUAL_WINDOW];
};

struct habit usual_habit(const struct usual *usual, int64_t ns);

/* Call it before adding `ns` itself. */
void watch_begin(struct watch *watch, struct usual *usual, int64_t ns);
/* Makes do with the samples so far. Harmless on a watch that has ended or never began. */
void watch_end(struct watch *watch);

static inline void usual_add(struct usual *usual, int64_t ns)
{
	usual->samples[usual->count++ % USUAL_WINDOW] = (float)ns;
	if (usual->watches && usual->watches->due <= usual->count)
		watch_end(usual->watches);
}

#endif
