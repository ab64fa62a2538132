/* Judges stalls in order of their end, adds up the time that they lost, and keeps the worst. */
#ifndef SUMMARY_ACCOUNTS_H
#define SUMMARY_ACCOUNTS_H

#include "analysis.h"
#include "sums.h"

/* What one process lost on one GPU. */
struct gpu_account {
	size_t process;
	int ordinal;
	struct coverage lost;
	int64_t lost_idle_ns;
	int64_t estimated_ns; /* the part of `lost` that kept stalls stand for */
	struct interval span; /* from its first stall to its last */
	uint32_t stalls[CAUSE_COUNT];
};

/* Idle time that is no outlier at its place, but may still make a step slow. */
struct usual_gap {
	size_t process;
	struct interval during;
	int64_t ns;
	enum cause cause;
};

/* Coverages are in job time. */
struct accounts {
	struct coverage lost, waiting, role_excess[ROLE_COUNT];
	int64_t lost_idle_ns, waiting_ns;
	int64_t estimated_ns; /* the most of any process */
	GHashTable *sums;
	uint64_t role_counts[ROLE_COUNT];
	int64_t role_cause_excess[ROLE_COUNT][CAUSE_COUNT];
	struct cause_summary causes[CAUSE_COUNT];
	GArray *gpus;	     /* of struct gpu_account */
	GArray *usual_gaps;  /* the longest, in order */
	GArray *last_stalls; /* see ranks/waits.h */
	GArray *rank_stalls; /* the same; NULL unless these are to be merged with others */
	const GArray *elsewhere;

	GPtrArray *kept;	       /* of struct outlier */
	const struct outlier *mildest; /* the last that made the cut, once some have been dropped */
	size_t most_timelines, timelines;
	bool is_copy, omits_suspects;
	bool is_provisional; /* what is entered from now on may yet be revised */
	bool is_live;	     /* it keeps few outliers, and the sums say on which GPUs they fell */
};

void accounts_init(struct accounts *accounts, size_t most_timelines);
/* For those of one part of a job: they keep when each stall was. */
void accounts_keep_all(struct accounts *accounts);
void accounts_clear(struct accounts *accounts);
/* Entries into the copy leave the original as it is. */
struct accounts accounts_copy(const struct accounts *accounts);

/*
 * Uses up the context, which must be a copy, and have had revise_usual().
 * Returns the outlier if it is kept, or else NULL.
 * `series` may be NULL.
 */
struct outlier *accounts_enter(struct accounts *accounts, struct stall_context *context,
			       const struct steady *steady, struct series *series);

/* For qsort() on pointers: the worst first, and of equals the earliest. */
int outliers_compare(const void *a, const void *b);
/* Sorts the kept outliers, the worst first, and drops those past the limit. */
void accounts_rank(struct accounts *accounts);
/* Makes an empty one if there is none. Valid until the next call. */
struct gpu_account *accounts_gpu(struct accounts *accounts, size_t process, int ordinal);

#endif
