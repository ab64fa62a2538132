/* An outlier's samples as a tree, from the outermost frame inwards. */
#ifndef RENDER_SAMPLES_H
#define RENDER_SAMPLES_H

#include "report.h"
#include "table.h"

/* Empty if it has none. */
struct table *sample_table(const struct report *report, const struct outlier *outlier);
/* The key "sample_tree": its nodes in that order, each with its depth. */
void json_sample_tree(yajl_gen json, const struct report *report, const struct outlier *outlier);

#endif
