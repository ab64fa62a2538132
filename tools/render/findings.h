/* The report's sentences and tables, for text and page alike. Each `char *` is for g_free(). */
#ifndef RENDER_FINDINGS_H
#define RENDER_FINDINGS_H

#include "report.h"
#include "table.h"

/* The figures that stand for a distribution. */
#define DISTRIBUTION_HEADINGS ">count|>p50|>p99|>p99.9|>max"
void add_distribution(struct table *table, const struct histogram *histogram);

struct table *step_table(const struct analysis *analysis, size_t most);

char *lost_summary(const struct analysis *analysis);
/* Time that is not lost, but that a reader may be looking for: warm-up, back-pressure and such. */
struct table *not_lost_facts(const struct analysis *analysis);

/* One line of the list of outliers. */
struct entry {
	const struct outlier *outlier;
	const struct group *group; /* that it stands for; NULL if it stands alone */
};

/* By time lost, the groups of stalls; otherwise single outliers of any role. At most report->top.
 */
GArray *report_entries(const struct report *report);
/* Says what the list holds; and if nothing, whether that can be believed. */
char *outlier_summary(const struct report *report, size_t listed);

#endif
