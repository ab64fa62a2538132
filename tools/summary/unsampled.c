#include "unsampled.h"

#include <math.h>

/* A gap without samples is like sampled ones at its place within so many doublings. */
#define ALIKE_DOUBLINGS 2
/* Fewer samples than this speak for only so many gaps each. */
#define ENOUGH_SAMPLES 8
#define MOST_UNSAMPLED 50

/* Unlike the mean length, it is not moved by a few long instances. */
static double usual_size(const struct sum *sum)
{
	return sum->sizes / (double)sum->count;
}

static bool slept(const struct sum *sum)
{
	return sum->slept_ns > sum->cost_ns / 2;
}

/* Early samples are rarer than the others, so the two kinds are never weighed together. */
static uint64_t weight_of(const struct sum *sampled, const struct sum *sum, bool by_early)
{
	if (sampled->kind != sum->kind ||
	    fabs(usual_size(sampled) - usual_size(sum)) >= ALIKE_DOUBLINGS)
		return 0;
	/* Its own samples show what it did, and lack only a stack. */
	if (sum->samples && (slept(sampled) != slept(sum) || !sum_is_placed(sampled) ||
			     (sum->os_call && g_strcmp0(sum->os_call, sampled->os_call))))
		return 0;
	if (by_early)
		return sampled->early_samples;
	return slept(sum) && !slept(sampled) ? 0 : sampled->samples;
}

static GArray *find_likes(const GPtrArray *sampled, const struct sum *sum, bool by_early)
{
	GArray *likes = g_array_new(FALSE, FALSE, sizeof(struct like));
	uint64_t samples = 0, gaps = 0;

	for (size_t i = 0; i < sampled->len; i++) {
		struct like like = { sampled->pdata[i],
				     (int64_t)weight_of(sampled->pdata[i], sum, by_early) };

		if (!like.samples)
			continue;
		g_array_append_val(likes, like);
		samples += like.samples;
		gaps += like.sum->count;
	}
	if (samples < ENOUGH_SAMPLES && gaps * MOST_UNSAMPLED < MAX(sum->count, 1))
		g_clear_pointer(&likes, g_array_unref);
	return likes;
}

GArray *sampled_like(GHashTable *by_place, const struct sum *sum)
{
	const GPtrArray *sampled = g_hash_table_lookup(by_place, sum->place);

	if (!sampled || sum_is_placed(sum) || sum->of_many_places ||
	    !cause_has(sum->worst->cause, TRAIT_REMAINDER))
		return NULL;

	bool is_short = round(usual_size(sum)) <= g_bit_storage(MS);

	return (is_short ? find_likes(sampled, sum, true) : NULL)
		       ?: find_likes(sampled, sum, false);
}

static void add(GHashTable *by_place, const struct sum *sum)
{
	GPtrArray *sampled = g_hash_table_lookup(by_place, sum->place);

	/* A preemption, say, shows nothing of what the other gaps at its place are. */
	if (!sum->place || !cause_has(sum->worst->cause, TRAIT_PROGRAMS_OWN | TRAIT_HELD_BY_OTHERS))
		return;
	if (!sampled)
		g_hash_table_insert(by_place, (void *)sum->place, sampled = g_ptr_array_new());
	g_ptr_array_add(sampled, (void *)sum);
}

GHashTable *sampled_by_place(const GList *sums)
{
	GHashTable *by_place =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);

	for (const GList *link = sums; link; link = link->next)
		if (sum_is_placed(link->data))
			add(by_place, link->data);
	/* Where no stack could be had, the time that the thread ran is not to be given to its
	 * sleeps. */
	for (const GList *link = sums; link; link = link->next) {
		const struct sum *sum = link->data;
		g_autoptr(GArray) likes = sum->samples ? sampled_like(by_place, sum) : NULL;

		if (sum->samples && !sum_is_placed(sum) && !likes)
			add(by_place, sum);
	}
	return by_place;
}
