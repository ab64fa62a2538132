/* One outlier in words, for text and page alike. */
#ifndef RENDER_EXPLANATION_H
#define RENDER_EXPLANATION_H

#include "report.h"
#include "table.h"

/* Cause, place and advice, for under its line in the report. */
struct table *brief_facts(const struct report *report, const struct outlier *outlier,
			  bool with_advice);

/* Such as "19.97 ms lost in the delay of gemm_tail". For g_free(). */
char *outlier_headline(const struct outlier *outlier);
struct table *cause_facts(const struct report *report, const struct outlier *outlier);
struct table *place_facts(const struct outlier *outlier);
/* In microseconds, and in percentages that add up to 100. */
struct table *part_table(const struct outlier *outlier);
struct table *suspect_table(const struct outlier *outlier);
/* Its stack and its culprit's. */
struct table *stack_facts(const struct report *report, const struct outlier *outlier);

/* The process that the culprit's stack belongs to. */
const struct process *culprit_process(const struct outlier *outlier);

#endif
