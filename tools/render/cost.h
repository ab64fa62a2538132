/* What tracing cost, in words. */
#ifndef RENDER_COST_H
#define RENDER_COST_H

#include "summary/analysis.h"
#include "table.h"

/* The estimate in a few words, or NULL if there is none. Release it with g_free(). */
char *tracing_cost_item(const struct analysis *analysis);
void add_tracing_cost(struct table *facts, const struct analysis *analysis);
void add_doubtful_findings(struct table *facts, const struct analysis *analysis);
/* Only the doubt about a loop whose gaps are so short that tracing widens them. */
void add_short_waits(struct table *facts, const struct analysis *analysis);

#endif
