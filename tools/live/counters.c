#include "counters.h"

#define FIGURE_COUNT (sizeof(struct figures) / sizeof(int64_t))

/* Waiting has causes too, but they accuse nobody, and a silence gets its own only at its end. */
bool account_has_causes(enum account account)
{
	return account != ACCOUNT_BUSY && account != ACCOUNT_WAITING && account != ACCOUNT_UNKNOWN;
}

struct figures figures_of_gpu(const struct gpu_status *gpu)
{
	struct figures figures = { 0 };

	for (int account = 0; account < ACCOUNT_COUNT; account++) {
		if (account_has_causes(account))
			memcpy(figures.gpu_ns[account], gpu->cause_ns[account],
			       sizeof(gpu->cause_ns[account]));
		else
			figures.gpu_ns[account][NO_CAUSE] = gpu->ledger.ns[account];
	}
	for (int cause = 0; cause < CAUSE_COUNT; cause++)
		figures.stalls[cause] = (int64_t)gpu->stalls[cause];
	return figures;
}

int64_t bucket_bound(int64_t first_ns, int index)
{
	static const int steps[] = { 1, 2, 5 };

	for (; index >= 3; index -= 3)
		first_ns *= 10;
	return first_ns * steps[index];
}

static int64_t within_range(uint64_t count)
{
	return (int64_t)MIN(count, END_OF_TIME);
}

static struct buckets buckets_of(const struct histogram *histogram, int64_t first_ns)
{
	struct buckets buckets = { .sum_ns =
					   (int64_t)CLAMP(histogram->sum, 0, (double)END_OF_TIME) };
	uint64_t before = 0;

	for (int i = 0; i <= BUCKET_BOUNDS; i++) {
		uint64_t count = i < BUCKET_BOUNDS
					 ? histogram_below(histogram, bucket_bound(first_ns, i) + 1)
					 : histogram->count;

		buckets.counts[i] = within_range(count - before);
		before = count;
	}
	return buckets;
}

struct figures figures_of_process(const struct process *process,
				  const struct process_status *status)
{
	return (struct figures){ .queues = buckets_of(&status->queues, FIRST_QUEUE_BOUND_NS),
				 .steps = buckets_of(&status->steps, FIRST_STEP_BOUND_NS),
				 .operations = within_range(process->totals.operations),
				 .dropped = within_range(process->totals.dropped) };
}

static int64_t *figure(struct figures *figures, size_t index)
{
	return (int64_t *)figures + index;
}

/* Sets a part of a sum. */
static void replace(int64_t *sum, int64_t *part, int64_t value)
{
	*sum = CLAMP(*sum + (value - *part), 0, END_OF_TIME);
	*part = value;
}

void counters_raise(struct counters *counters, struct contribution *contribution,
		    const struct figures *latest, bool is_final)
{
	struct figures *now = &contribution->recent[contribution->snapshots++ % SETTLING_SNAPSHOTS];
	struct counters *counted = &contribution->counted;

	*now = *latest;
	for (size_t i = 0; i < FIGURE_COUNT; i++) {
		int64_t value = clamp_time(*figure(now, i)), settled = value;

		for (size_t j = 0; !is_final && j < SETTLING_SNAPSHOTS; j++)
			settled = MIN(settled, *figure(&contribution->recent[j], i));
		settled = MAX(settled, *figure(&counted->total, i));
		replace(figure(&counters->total, i), figure(&counted->total, i), settled);
		replace(figure(&counters->revised, i), figure(&counted->revised, i),
			MAX(settled - value, 0));
	}
}
