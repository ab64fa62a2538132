/* Judged stalls, added up by account, cause and stack. A snapshot merges these into findings. */
#ifndef SUMMARY_SUMS_H
#define SUMMARY_SUMS_H

#include "estimates.h"
#include "roles.h"
#include "status.h"

struct sum {
	uint64_t key;
	enum account kind;
	enum waiting waiting;
	const struct place *place; /* or NULL */
	bool of_many_places;	   /* there were too many sums to tell more apart */
	uint64_t count;
	struct step_set steps;
	int64_t cost_ns, idle_ns, worst_ns;
	struct outlier *worst;	     /* in words, even if the report lists it as no outlier */
	const struct action *anchor; /* by which its step has the number `worst_step` */
	int64_t worst_step;
	const struct stack *thread_place; /* where its thread was, or NULL */
	const char *os_call;		  /* and in which call to the OS, or NULL */
	uint64_t samples, early_samples;
	double sizes;	   /* the sum of its instances' binary logarithms */
	int64_t slept_ns;  /* of `cost_ns`, that of the instances that mostly slept */
	GArray *shares;	   /* of `idle_ns`, for entries `by_gpu`; or NULL */
	GArray *estimates; /* of `cost_ns`; or NULL */
};

/* A sample has no stack if native code ran between ticks, or if its thread woke too soon. */
static inline bool sum_is_placed(const struct sum *sum)
{
	return sum->samples && sum->thread_place;
}

struct verdict_entry {
	enum account kind;
	enum waiting waiting;
	enum cause cause;
	int64_t late_ns;	 /* what it lost, whether or not the GPU was idle */
	struct outlier *outlier; /* if it was kept as one, or NULL */
	bool by_gpu;
};

/* Of struct sum. Release both with g_hash_table_unref(). */
GHashTable *sums_new(void);
GHashTable *sums_copy(GHashTable *sums);

/* Adds the stall, and the repeats that it stands for. */
void sums_add(GHashTable *sums, const struct stall_context *context, struct verdict_entry entry);

#endif
