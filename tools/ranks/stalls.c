/* Finds the stall that made a rank late. */
#include "ranks.h"

static int compare_stalls(const void *a, const void *b)
{
	const struct outlier *left = *(struct outlier *const *)a,
			     *right = *(struct outlier *const *)b;

	return left->process != right->process
		       ? COMPARE(left->process->index, right->process->index)
		       : COMPARE(left->end_ns, right->end_ns);
}

static int64_t weight_of(const struct outlier *stall)
{
	return stall->role == ROLE_WARM_UP ? stall->excess_ns : stall->lost_ns;
}

GPtrArray *stalls_index(struct outlier *const outliers[], size_t count)
{
	GPtrArray *stalls = g_ptr_array_new();

	for (size_t i = 0; i < count; i++)
		if (weight_of(outliers[i]))
			g_ptr_array_add(stalls, outliers[i]);
	g_ptr_array_sort(stalls, compare_stalls);
	return stalls;
}

/* What holds up a thread holds up all its GPUs; a delay or a gap is one GPU's own. */
static bool may_hold_up(const struct outlier *stall, int device)
{
	return device < 0 || stall->device == device ||
	       (stall->phase != PHASE_DELAY && stall->phase != PHASE_GAP);
}

const struct outlier *stalls_find(const GPtrArray *stalls, const struct process *process,
				  int device, struct interval during, int64_t least_ns)
{
	const struct outlier key = { .process = process, .end_ns = during.end };
	const struct outlier *const *all = (const struct outlier *const *)stalls->pdata;
	const struct outlier *worst[CAUSE_COUNT] = { 0 }, *pointer = &key;
	int64_t weights[CAUSE_COUNT] = { 0 };
	enum cause heaviest = CAUSE_UNEXPLAINED;
	size_t low = 0, high = stalls->len;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (compare_stalls(&all[middle], &pointer) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	while (low-- && all[low]->process == process && all[low]->end_ns > during.start) {
		const struct outlier *stall = all[low];

		if (!may_hold_up(stall, device))
			continue;
		if (!worst[stall->cause] || weight_of(stall) > weight_of(worst[stall->cause]))
			worst[stall->cause] = stall;
		accumulate(&weights[stall->cause], weight_of(stall));
		if (weights[stall->cause] > weights[heaviest])
			heaviest = stall->cause;
	}
	return weights[heaviest] >= least_ns ? worst[heaviest] : NULL;
}
