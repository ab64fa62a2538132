/* An analysis, as text, JSON or a page. */
#ifndef RENDER_REPORT_H
#define RENDER_REPORT_H

#include <stdio.h>
#include <yajl/yajl_gen.h>

#include "read/symbols.h"
#include "summary/analysis.h"

struct report {
	const struct analysis *analysis; /* ranked by `ranking` */
	enum ranking ranking;
	size_t top; /* how many findings, outliers or groups of them to list */
	struct symbols *symbols;
	/* What follows `cudalat explain ID` to reach the same outliers, quoted for a shell. */
	const char *arguments;
};

/* The answer, on one screen. */
void text_report(FILE *file, const struct report *report);
/* The answer with `top` findings, however long that is. */
void text_findings(FILE *file, const struct report *report);
/* The same, and then the distributions, the outliers and all that could not be seen. */
void text_details(FILE *file, const struct report *report);
void text_explanation(FILE *file, const struct report *report, const struct outlier *outlier);

/* The keys "totals" and "warnings". */
void json_overview(yajl_gen json, const struct analysis *analysis);
/* The keys of an outlier. It needs only the report's symbols. */
void json_outlier(yajl_gen json, const struct report *report, const struct outlier *outlier);
void json_report(FILE *file, const struct report *report);
void json_explanation(FILE *file, const struct report *report, const struct outlier *outlier);

void html_report(FILE *file, const struct report *report);

#endif
