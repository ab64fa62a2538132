/* What changed between two analyses, and whether there are enough events to tell. */
#ifndef SUMMARY_COMPARE_H
#define SUMMARY_COMPARE_H

#include "analysis.h"

enum verdict {
	VERDICT_SAME, /* no change beyond chance and 10% */
	VERDICT_MORE,
	VERDICT_LESS,
	VERDICT_TOO_FEW,
	VERDICT_ONLY_BEFORE,
	VERDICT_ONLY_AFTER,
};

enum subject {
	SUBJECT_JOB,
	SUBJECT_STEP,
	SUBJECT_API,
	SUBJECT_KERNEL,
};

#define COMPARED_PERCENTILES 3

/* In each pair, 0 is before and 1 after. */
struct distribution_change {
	enum subject subject;
	const char *name;    /* NULL for the job */
	const char *measure; /* a measure's name, "run" or "duration" */
	uint64_t counts[2];
	struct percentile_change {
		const char *name; /* "p50", "p99" or "p99.9" */
		int64_t ns[2];	  /* UNKNOWN_NS without events */
		enum verdict verdict;
	} percentiles[COMPARED_PERCENTILES];
	double weight_ns; /* about how much time the changes add up to */
};

struct cause_change {
	enum cause cause;
	uint64_t stalls[2];
	int64_t lost_ns[2];
	double shares[2];     /* of each side's wall time */
	enum verdict verdict; /* on stalls for each call */
};

/* The steady steps of the main loop. A side without a loop has UNKNOWN_NS. */
struct step_change {
	int64_t mean_ns[2];
	enum verdict verdict;
};

/* Findings that accuse, matched by cause and place. Either side may be NULL. */
struct finding_change {
	const struct finding *sides[2]; /* the largest, where several match */
	int64_t cost_ns[2];
	double shares[2]; /* of each side's span */
	double error;	  /* of their difference, if they are estimates */
	/* One that has shrunk to under a tenth of its share counts as gone. */
	enum verdict verdict;
};

struct comparison {
	const struct analysis *sides[2];
	struct step_change steps;
	GArray *findings; /* of struct finding_change, by the change in share */
	/* The job's measures first, then the rest by weight. */
	struct distribution_change *distributions;
	size_t distribution_count;
	struct cause_change causes[CAUSE_COUNT]; /* those with stalls, by the change in share */
	size_t cause_count;
};

/* Both need options.by_name, and must outlive the comparison. */
struct comparison *compare(const struct analysis *before, const struct analysis *after);
void comparison_free(struct comparison *comparison);

#endif
