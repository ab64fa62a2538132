/* From a verb's operands to an analysis. */
#ifndef CMD_INPUT_H
#define CMD_INPUT_H

#include <glib.h>

#include "engine/analyzer.h"
#include "render/report.h"

#define THRESHOLD_OPTION(text)                                                              \
	VALUE_OPTION("threshold", 0, text, "TIME",                                          \
		     "How much longer than usual something must take to be an outlier; by " \
		     "default 100us")

#define WINDOW_OPTIONS(window)                                                            \
	VALUE_OPTION("from", 0, &(window)->from, "TIME",                                  \
		     "Leave out what came before TIME, counted from the first GPU work"), \
		VALUE_OPTION("to", 0, &(window)->to, "TIME", "Leave out what came after TIME")

struct window_texts {
	char *from, *to;
};

/* All zeros is an empty one. */
struct input {
	struct sources sources;
	struct analysis *analysis;
	struct symbols *symbols;
	GString *arguments;
};

void input_clear(struct input *input);
typedef struct input Input;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Input, input_clear)

/* These four complain when they fail; the last two show progress on a terminal. */
bool option_threshold(const char *text, int64_t *ns);
bool option_window(const struct window_texts *texts, struct analysis_options *options);
bool input_open(struct input *input, char *const paths[], size_t count);
/* Fails if the trace holds no CUDA activity. */
bool input_analyze(struct input *input, struct analysis_options options);

/* It lives as long as the input. */
struct report input_report(struct input *input, enum ranking ranking, size_t top);
/* Tells standard error what the trace lacks, for outputs that have no place for it. */
void input_warn(const struct input *input);

#endif
