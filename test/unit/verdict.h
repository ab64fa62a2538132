/* For the tests of causes: each is named on its evidence, and not on what only looks like it. */
#ifndef TEST_VERDICT_H
#define TEST_VERDICT_H

#include "scenario.h"

#define MEASURED CONFIDENCE_MEASURED
#define INFERRED CONFIDENCE_INFERRED

/* Goes on for long enough that the late evidence has to catch up with a streaming analysis. */
const struct outlier *judge(struct scenario *s, struct acted acted, enum phase phase);

void expect(const struct outlier *outlier, const char *cause, enum confidence confidence,
	    const char *culprit);
void expect_unexplained(const struct outlier *outlier);
struct suspect suspect_of(const struct outlier *outlier, enum cause cause);
enum answer answer_for(const struct outlier *outlier, enum cause cause);

/* A stall of 4 ms in a call, a gap or a wake, with the thread's counters read around it. */
struct acted stall(struct scenario *s, enum phase phase, struct cudalat_thread_time time);
extern const struct cudalat_thread_time runnable, running, asleep;

#endif
