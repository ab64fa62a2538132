/* The report's sentences and tables, for text and page alike. Each `char *` is for g_free(). */
#ifndef RENDER_FINDINGS_H
#define RENDER_FINDINGS_H

#include "report.h"
#include "table.h"

/* One bin for all under 1 us, some for each decade, and one for all from 1 s. */
#define HISTOGRAM_DECADES 6
#define HISTOGRAM_BINS(per_decade) (HISTOGRAM_DECADES * (per_decade) + 2)
/* From 0 to 1 and logarithmic, so that one slow launch in a million shows; negative if empty. */
void histogram_heights(const struct histogram *histogram, int per_decade, double heights[]);

#define MEASURE_KEY                                                                             \
	"queue: launched to started; delay: ready to started; gap: GPU starved; wake: done to " \
	"seen"

/* The last column is a picture in characters from `draw`, or empty if that is NULL. */
struct table *distribution_table(const struct analysis *analysis, const char *axis,
				 char *(*draw)(const struct histogram *histogram));
/* A page colours causes in the order of time lost; the rest are grey. */
#define LAST_HUE 7
int cause_hue(const struct analysis *analysis, enum cause cause);
struct table *cause_table(const struct analysis *analysis);
struct table *step_table(const struct analysis *analysis, size_t most);

char *lost_summary(const struct analysis *analysis);
/* Time that is not lost, but that a reader may be looking for: warm-up, back-pressure and such. */
struct table *not_lost_facts(const struct analysis *analysis);

/* One line of the list of outliers. */
struct entry {
	const struct outlier *outlier;
	const struct group *group; /* that it stands for; NULL if it stands alone */
};

/* At most report->top: by time lost, groups of stalls; otherwise single outliers of any role. */
GArray *report_entries(const struct report *report);
/* Says what the list holds; and if nothing, whether that can be believed. */
char *outlier_summary(const struct report *report, size_t listed);

#endif
