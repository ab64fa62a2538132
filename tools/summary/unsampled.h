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
	int64_t samples;
};

/* Of struct like: those among which this sum is to be divided. NULL if it stands for itself. */
GArray *sampled_like(GHashTable *by_place, const struct sum *sum);

#endif
