/* Label sets in Prometheus's text format. docs/live.md lists the metrics. */
#ifndef LIVE_EXPOSITION_H
#define LIVE_EXPOSITION_H

#include "counters.h"

/* The GPUs and processes that have the same labels. */
struct label_set {
	char *labels; /* as they stand between the braces */
	bool has_gpus, has_processes;
	struct counters counters;
	struct gauges {
		int64_t processes, hung, silent_ns;
	} gauges;
	size_t users;
	int64_t left_ns; /* when one of them last left */
};

/* Both are for g_free(). A negative ordinal leaves the GPU's label empty. */
char *labels_of(const struct process *process, int ordinal);
char *exposition_of(const GPtrArray *sets, int64_t behind_ns);

#endif
