/*
 * Samples miss most short gaps. Those that they do fall in are a fair draw of the time at their
 * place, so the rest is divided as they are.
 */
#ifndef SUMMARY_UNSAMPLED_H
#define SUMMARY_UNSAMPLED_H

#include "sums.h"

/* From a place to a GPtrArray of its sums that speak for others. `sums` are of struct sum. */
GHashTable *sampled_by_place(const GList *sums);

/* A sampled sum, and its weight among those that are like another. */
struct like {
	const struct sum *sum;
	uint64_t samples;
};

/* Of struct like: those among which this sum is to be divided. NULL if it stands for itself. */
GArray *sampled_like(GHashTable *by_place, const struct sum *sum);

/* That between `from` and `to` of `whole` equal parts. Parts that follow each other add up exactly.
 */
int64_t portion_of(int64_t amount, uint64_t from, uint64_t to, uint64_t whole);

#endif
