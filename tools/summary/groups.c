/* Groups the repeats of a stall, and says whether they are periodic or grow with run time. */
#include <stdlib.h>
#include <string.h>

#include "parts.h"
#include "util/median.h"

#define MIN_PERIODIC 5
#define MIN_GROWING 9

static int compare_kinds(const struct outlier *left, const struct outlier *right)
{
	if (left->role != right->role)
		return COMPARE(left->role, right->role);
	if (left->cause != right->cause)
		return COMPARE(left->cause, right->cause);
	if (left->subject || right->subject)
		return g_strcmp0(left->subject, right->subject);
	if (left->phase != right->phase)
		return COMPARE(left->phase, right->phase);
	return strcmp(left->api, right->api);
}

static int64_t start_of(const struct outlier *outlier)
{
	return job_time(outlier->process, outlier->start_ns);
}

static int compare_members(const void *a, const void *b)
{
	const struct outlier *left = *(struct outlier *const *)a,
			     *right = *(struct outlier *const *)b;
	int order = compare_kinds(left, right);

	if (order)
		return order;
	if (start_of(left) != start_of(right))
		return COMPARE(start_of(left), start_of(right));
	return COMPARE(left->id, right->id);
}

/* For one process: four in five of the intervals lie within a tenth of their median. */
static int64_t find_own_period(struct outlier *const *members, size_t count, int64_t *scratch)
{
	size_t intervals = 0, regular = 0;
	int64_t last = start_of(members[0]);

	/* Stalls of several streams at one moment are one event. */
	for (size_t i = 1; i < count; i++) {
		if (start_of(members[i]) - last >
		    (members[i - 1]->end_ns - members[i - 1]->start_ns) / 2) {
			scratch[intervals++] = start_of(members[i]) - last;
			last = start_of(members[i]);
		}
	}
	if (intervals + 1 < MIN_PERIODIC)
		return 0;

	int64_t median = sort_for_median(scratch, intervals);

	for (size_t i = 0; i < intervals; i++)
		regular += ABS(scratch[i] - median) <= median / 10;
	return regular * 5 >= intervals * 4 ? median : 0;
}

static int compare_owners(const void *a, const void *b)
{
	const struct outlier *left = *(struct outlier *const *)a,
			     *right = *(struct outlier *const *)b;

	return COMPARE(left->process->index, right->process->index) ?: compare_members(a, b);
}

/*
 * The period that most of the stalls keep, each in its own process. Taken together, the random
 * stalls of many ranks fill every step, and look regular.
 */
static int64_t find_period(struct outlier *const *members, size_t count, int64_t *scratch)
{
	g_autofree struct outlier **sorted = g_memdup2(members, count * sizeof(void *));
	g_autofree int64_t *periods = g_new(int64_t, count);
	size_t alike = 0;

	qsort(sorted, count, sizeof(void *), compare_owners);
	for (size_t first = 0, after = 0; first < count; first = after) {
		while (after < count && sorted[after]->process == sorted[first]->process)
			after++;

		int64_t period_ns = find_own_period(sorted + first, after - first, scratch);

		for (size_t i = first; i < after; i++)
			periods[i] = period_ns;
	}

	int64_t median = sort_for_median(periods, count);

	for (size_t i = 0; i < count; i++)
		alike += ABS(periods[i] - median) <= median / 10;
	return alike * 2 > count ? median : 0;
}

/* Growth: the thirds' medians rise, and the last third's range lies above the first's. */
static void find_growth(struct group *group, struct outlier *const *members, int64_t *scratch)
{
	size_t count = group->count, third = count / 3;

	if (count < MIN_GROWING)
		return;
	for (size_t i = 0; i < count; i++)
		scratch[i] = members[i]->excess_ns;

	int64_t *last = scratch + count - third;
	int64_t early = sort_for_median(scratch, third), late = sort_for_median(last, third);
	int64_t middle = sort_for_median(scratch + third, count - 2 * third);

	if (early < middle && middle < late && late - early >= early / 2 &&
	    last[third / 4] > scratch[third - 1 - third / 4]) {
		group->early_excess_ns = early;
		group->late_excess_ns = late;
	}
}

static struct group form_group(struct outlier *const *members, size_t count)
{
	struct group group = { .worst = members[0], .count = count };
	struct coverage lost = { 0 }, excess = { 0 };
	int64_t *scratch = g_new(int64_t, count);

	for (size_t i = 0; i < count; i++) {
		const struct outlier *outlier = members[i];

		cover_in_job_time(&excess, outlier->process, &outlier->excess);
		cover_in_job_time(&lost, outlier->process, &outlier->lost);
		if (outlier->id < group.worst->id)
			group.worst = outlier;
	}
	group.lost_ns = lost.total;
	group.excess_ns = excess.total;
	group.period_ns = find_period(members, count, scratch);
	find_growth(&group, members, scratch);
	coverage_clear(&lost);
	coverage_clear(&excess);
	g_free(scratch);
	return group;
}

static int compare_groups(const void *a, const void *b)
{
	const struct group *left = a, *right = b;

	if (left->lost_ns != right->lost_ns)
		return COMPARE(right->lost_ns, left->lost_ns);
	if (left->excess_ns != right->excess_ns)
		return COMPARE(right->excess_ns, left->excess_ns);
	return COMPARE(left->worst->id, right->worst->id);
}

void groups_form(struct analysis *analysis)
{
	size_t count = analysis->outlier_count;

	if (!count)
		return;

	struct outlier **sorted = g_memdup2(analysis->outliers, count * sizeof(void *));
	size_t *leaders = g_new(size_t, count);
	struct group *groups = g_new(struct group, count);

	qsort(sorted, count, sizeof(void *), compare_members);
	for (size_t first = 0, after = 0; first < count; first = after) {
		while (after < count && !compare_kinds(sorted[first], sorted[after]))
			after++;
		groups[analysis->group_count] = form_group(sorted + first, after - first);
		for (size_t i = first; i < after; i++)
			leaders[i] = groups[analysis->group_count].worst->id - 1;
		analysis->group_count++;
	}
	qsort(groups, analysis->group_count, sizeof(*groups), compare_groups);
	for (size_t i = 0; i < analysis->group_count; i++)
		analysis->outliers[groups[i].worst->id - 1]->group = &groups[i];
	for (size_t i = 0; i < count; i++)
		sorted[i]->group = analysis->outliers[leaders[i]]->group;
	analysis->groups = groups;
	g_free(leaders);
	g_free(sorted);
}
