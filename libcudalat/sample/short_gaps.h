/*
 * Samples gaps that end too soon for stall.h. One is caught only if a look happens to fall in it,
 * so over many gaps the samples show where their time goes.
 */
#ifndef SAMPLE_SHORT_GAPS_H
#define SAMPLE_SHORT_GAPS_H

#include "capture.h"
#include "probe.h"

/* Those of one thread. Zeroed at first. */
struct short_gaps {
	struct probe victim, holder;

	/* While native code that was found running is being sought; see short_gaps.c. */
	struct capture *capture;
	int64_t seek_until_ns, requested_ns;
	uint64_t seeks, finds, credit;
};

/* For each recording. It earns samples `haste` times as fast as usual. */
void short_gaps_start(int haste);

/* At each look. */
void short_gaps_look(struct short_gaps *gaps, const struct ring *ring);

/* When to look again for the sake of these; INT64_MAX if the usual looks will do. */
int64_t short_gaps_next_look(void);

void short_gaps_stop(struct short_gaps *gaps);

#endif
