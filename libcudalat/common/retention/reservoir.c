#include "reservoir.h"

#include <float.h>
#include <stdlib.h>
#include <sys/param.h>

#include <cudalat/packet.h>

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))
#define SURELY_KEPT 24
/* The worst take an eighth of a large sample, and half of a small one. */
#define AMPLE_WORST (3 * SURELY_KEPT)
/* Beyond so many strata for each stall that may stay, the lightest are pooled within their group.
 */
#define STALLS_PER_STRATUM 4
#define OTHER_SIZE_PENALTY 16
/* Nearly all of an estimate's error comes from strata in doubt. This keeps eight times as many. */
#define DOUBT_PENALTY 4096

static int64_t length_of(const struct sampled *item)
{
	return item->stall.end_ns - item->stall.start_ns;
}

static int size_of(const struct sampled *item)
{
	return 63 - __builtin_clzll(length_of(item));
}

static uint64_t group_of(const struct sampled *item)
{
	return (uint64_t)item->stall.kind << 16 | item->stall.group;
}

static uint64_t stratum_of(const struct sampled *item)
{
	return group_of(item) << 32 | item->stall.place;
}

static int by_stratum(const void *a, const void *b)
{
	const struct sampled *left = a, *right = b;

	if (left->is_worst != right->is_worst)
		return ORDER(left->is_worst, right->is_worst);
	if (stratum_of(left) != stratum_of(right))
		return ORDER(stratum_of(left), stratum_of(right));
	if (size_of(left) != size_of(right))
		return ORDER(size_of(left), size_of(right));
	return ORDER(left->stall.start_ns, right->stall.start_ns);
}

static int by_harm(const void *a, const void *b)
{
	const struct sampled *left = a, *right = b;

	return ORDER(length_of(right) - right->stall.excused_ns,
		     length_of(left) - left->stall.excused_ns);
}

static int ascending(const void *a, const void *b)
{
	return ORDER(*(const double *)a, *(const double *)b);
}

/*
 * Sorts the first `count` stalls, the worst last, and numbers the strata of the others. Leaves
 * their totals in `sorted`, and returns how many there are.
 */
static unsigned find_strata(struct reservoir *sample, unsigned count)
{
	struct sampled *items = sample->items;
	unsigned strata = 0, groups = 0;

	qsort(items, count, sizeof(*items), by_stratum);
	for (unsigned first = 0, after; first < count && !items[first].is_worst; first = after) {
		double ns = 0;

		for (after = first; after < count && !items[after].is_worst &&
				    stratum_of(&items[after]) == stratum_of(&items[first]);
		     after++)
			ns += (double)items[after].stall.weight_ns;
		groups += first && group_of(&items[first]) != group_of(&items[first - 1]);
		for (unsigned i = first; i < after; i++) {
			items[i].stratum = strata;
			items[i].group = groups;
			items[i].stratum_ns = ns;
		}
		sample->sorted[strata++] = ns;
	}
	return strata;
}

/*
 * The longest stalls may all be a server's waits for requests, or a gap that is in every step. So
 * beyond the first few, no stratum or group may have more than a share of the places, and the
 * longest of each group comes before the second of any.
 */
static void choose_worst(struct reservoir *sample, unsigned places)
{
	const struct limits {
		unsigned all, of_group, of_stratum;
	} rounds[] = {
		{ MIN(SURELY_KEPT, places * 3 / 4), places, places },
		{ places * 3 / 4, 1, 1 },
		{ places, MAX(places / 2, SURELY_KEPT), MAX(places / 4, SURELY_KEPT) },
	};
	unsigned chosen = 0;

	for (unsigned i = 0; i < sample->count; i++) {
		sample->items[i].is_worst = false;
		sample->in_stratum[i] = sample->in_group[i] = 0;
	}
	find_strata(sample, sample->count);
	qsort(sample->items, sample->count, sizeof(*sample->items), by_harm);
	for (const struct limits *most = rounds; most < rounds + sizeof(rounds) / sizeof(*rounds);
	     most++) {
		for (unsigned i = 0; i < sample->count && chosen < most->all; i++) {
			struct sampled *item = &sample->items[i];

			if (item->is_worst || sample->in_group[item->group] >= most->of_group ||
			    sample->in_stratum[item->stratum] >= most->of_stratum)
				continue;
			item->is_worst = true;
			sample->in_group[item->group]++;
			sample->in_stratum[item->stratum]++;
			chosen++;
		}
	}
}

/* Leaves about `most` strata their places. With none, the groups go too. */
static void pool_light_strata(struct reservoir *sample, unsigned most)
{
	unsigned strata = find_strata(sample, sample->count);
	double least_ns;

	if (strata <= most)
		return;
	qsort(sample->sorted, strata, sizeof(double), ascending);
	least_ns = most ? sample->sorted[strata - most] : DBL_MAX;
	for (unsigned i = 0; i < sample->count; i++) {
		struct sampled *item = &sample->items[i];

		if (!item->is_worst && item->stratum_ns < least_ns) {
			item->stall.place = 0;
			item->stall.group *= most > 0;
		}
	}
	find_strata(sample, sample->count);
}

/*
 * The product of the weights is the variance that a merge can add. It is taken relative to the
 * stratum, whose share of the sample so grows only as the fourth root of its time: hours of waiting
 * must not take the sample from seconds of stalls.
 */
static double cost_of_merge(const struct sampled *left, const struct sampled *right)
{
	double variance = (double)left->stall.weight_ns * (double)right->stall.weight_ns;
	double cost = variance / left->stratum_ns;

	if (left->is_worst || right->is_worst || left->stratum != right->stratum)
		return DBL_MAX;
	return cost * cost / left->stratum_ns *
	       (size_of(left) == size_of(right) ? 1 : OTHER_SIZE_PENALTY) *
	       (left->stall.group & GROUP_IN_DOUBT ? DOUBT_PENALTY : 1);
}

static void merge(struct sampled *left, const struct sampled *right)
{
	uint64_t ns = (uint64_t)left->stall.weight_ns + (uint64_t)right->stall.weight_ns;
	uint64_t weight = left->stall.weight + right->stall.weight;
	/* The nanoseconds are as good as random. */
	uint64_t chance = cudalat_checksum_step(cudalat_checksum_step(left->stall.end_ns, ns),
						right->stall.end_ns);

	if (chance % ns >= (uint64_t)left->stall.weight_ns)
		*left = *right;
	left->stall.weight_ns = (int64_t)MIN(ns, INT64_MAX);
	left->stall.weight = weight;
}

/* Merges some of the cheapest pairs. False if no two can be. */
static bool merge_cheapest(struct reservoir *sample, unsigned most)
{
	struct sampled *items = sample->items;
	unsigned pairs = 0, kept = 0, surplus = sample->count - most;
	double limit;

	for (unsigned i = 0; i + 1 < sample->count; i++)
		if ((sample->costs[i] = cost_of_merge(&items[i], &items[i + 1])) < DBL_MAX)
			sample->sorted[pairs++] = sample->costs[i];
	if (!pairs)
		return false;
	qsort(sample->sorted, pairs, sizeof(double), ascending);
	limit = sample->sorted[MIN(surplus - 1, pairs / 2)];
	for (unsigned i = 0; i < sample->count; i++, kept++) {
		items[kept] = items[i];
		if (surplus && i + 1 < sample->count && sample->costs[i] <= limit) {
			merge(&items[kept], &items[++i]);
			surplus--;
		}
	}
	sample->count = kept;
	return true;
}

void reservoir_shrink(struct reservoir *sample, unsigned most)
{
	unsigned strata = most / STALLS_PER_STRATUM;

	if (sample->count <= most)
		return;
	choose_worst(sample, MAX(most / 8, MIN(most / 2, AMPLE_WORST)));
	pool_light_strata(sample, strata);
	while (sample->count > most) {
		if (merge_cheapest(sample, most))
			continue;
		if (strata) {
			pool_light_strata(sample, strata /= 2);
			continue;
		}
		/* So few fit that even a kind must go, and its time be unknown. */
		qsort(sample->items, sample->count, sizeof(*sample->items), by_harm);
		sample->count = most;
	}
}

void reservoir_add(struct reservoir *sample, const struct cudalat_stall *stall)
{
	struct cudalat_stall *added;

	if (stall->since_ns < 0 || stall->start_ns < stall->since_ns ||
	    stall->end_ns <= stall->start_ns || stall->until_ns < stall->since_ns ||
	    stall->excused_ns < 0)
		return;
	if (sample->count == 2 * MAX_SAMPLED)
		reservoir_shrink(sample, MAX_SAMPLED);
	added = &sample->items[sample->count++].stall;
	*added = *stall;
	added->weight = MAX(stall->weight, 1);
	added->weight_ns = MAX(stall->weight_ns, stall->end_ns - stall->start_ns);
}
