/* Processes side by side, and who came late to the collectives. */
#ifndef RENDER_RANKS_H
#define RENDER_RANKS_H

#include "summary/analysis.h"
#include "table.h"

/* A row for each process and GPU; of more than `most`, those that lost most. Empty for just one. */
struct table *device_table(const struct analysis *analysis, size_t most);
/* For g_free(). */
char *device_summary(const struct analysis *analysis, size_t most);

/* Such as "ranks 8 to 15, which share host node1,". For g_free(). */
char *late_group_name(const struct late_group *group);
/* For g_free(). NULL if fewer than two ranks ran collectives, or graphs that may hide them. */
char *straggler_summary(const struct stragglers *stragglers);
/* A row for each rank and GPU; of more than `most`, those that cost the others most. */
struct table *straggler_table(const struct stragglers *stragglers, size_t most);
struct table *late_arrival_table(const struct stragglers *stragglers, size_t most);

#endif
