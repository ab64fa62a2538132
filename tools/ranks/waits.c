#include "waits.h"

/* Shorter stalls of different ranks coincide by chance. */
#define SHORTEST_WAIT_NS MS
/* So do long ones in a large job. So many ranks must sleep together, or a quarter of all. */
#define SURE_SLEEPERS 8
/* Only so many stalls are looked at, on either side of a sleep's end. */
#define NEAREST 32

bool cause_may_be_wait(enum cause cause)
{
	return cause != CAUSE_UNEXPLAINED && cause_has(cause, TRAIT_REMAINDER);
}

static bool may_involve_ranks(const struct stall_context *context)
{
	return context->process->rank >= 0 && context->excess_ns >= SHORTEST_WAIT_NS;
}

static struct past_stall describe(const struct stall_context *context, enum cause cause)
{
	const struct candidate *stall = &context->stall;

	return (struct past_stall){
		.process = context->process,
		.during = { job_time(context->process, stall->during.start),
			    job_time(context->process, stall->during.end) },
		.cause = cause,
		.name_hash = stall->work.name ? g_str_hash(stall->work.name->raw) : 0,
		.asleep = stall->phase == PHASE_GAP &&
			  covers_most(context, context->thread.asleep.least),
	};
}

/* Two ranks asleep before the same kernel both wait for something else. */
static bool slept_through(const struct past_stall *sleep, int64_t excess_ns,
			  const struct past_stall *other)
{
	return other->process && other->process->rank != sleep->process->rank &&
	       !(other->asleep && other->name_hash == sleep->name_hash) &&
	       overlap(sleep->during, other->during.start, other->during.end) >
		       excess_ns - excess_ns / 5 &&
	       ABS(sleep->during.end - other->during.end) <= 30 * US + length(sleep->during) / 5;
}

/* Of `stalls`, in order of their end: the last that the sleeper slept through, or NULL. */
static struct past_stall *find_awaited(const GArray *stalls, const struct past_stall *sleep,
				       int64_t excess_ns)
{
	struct past_stall *all = (struct past_stall *)stalls->data;
	size_t low = 0, high = stalls->len;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (all[middle].during.end < sleep->during.end)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t i = MIN(low + NEAREST, stalls->len); i > low - MIN(low, NEAREST); i--)
		if (slept_through(sleep, excess_ns, &all[i - 1]))
			return &all[i - 1];
	return NULL;
}

void waits_find(const GArray *last_stalls, const GArray *elsewhere, struct stall_context *context)
{
	if (!may_involve_ranks(context))
		return;

	const struct past_stall sleep = describe(context, CAUSE_UNEXPLAINED);
	const struct past_stall *other;

	if (!sleep.asleep)
		return;
	if (elsewhere && (other = find_awaited(elsewhere, &sleep, context->excess_ns))) {
		context->awaited = *other;
		return;
	}
	for (size_t i = 0; i < last_stalls->len; i++) {
		other = &g_array_index(last_stalls, struct past_stall, i);
		if (slept_through(&sleep, context->excess_ns, other) &&
		    other->during.end > context->awaited.during.end)
			context->awaited = *other;
	}
}

void waits_note(GArray *last_stalls, GArray *rank_stalls, const struct stall_context *context,
		enum cause cause)
{
	if (!may_involve_ranks(context))
		return;

	const struct past_stall stall = describe(context, cause);
	struct past_stall *last =
		&g_array_index(last_stalls, struct past_stall, context->process->index);

	if (rank_stalls)
		g_array_append_vals(
			rank_stalls,
			&(struct rank_stall){ stall, context->process->index, 0, context->excess_ns,
					      stall.asleep && cause_may_be_wait(cause) },
			1);
	/* Small stalls often follow a long one, and must not replace it before the others wake. */
	if (!last->process || stall.during.end - last->during.end >= length(last->during) / 4)
		*last = stall;
}

static int compare_ends(const void *a, const void *b)
{
	return COMPARE(((const struct past_stall *)a)->during.end,
		       ((const struct past_stall *)b)->during.end);
}

/* Stalls that others may have waited for, in order of their end. */
struct suspects {
	GArray *stalls, *tallies;
};

struct sleepers {
	size_t part, count; /* of the stall; and of the ranks elsewhere that slept through it */
};

static void add_suspect(struct suspects *suspects, const struct rank_stall *stall)
{
	g_array_append_vals(suspects->stalls, &stall->stall, 1);
	g_array_append_vals(suspects->tallies, &(struct sleepers){ stall->part, 0 }, 1);
}

static bool count_sleeper(struct suspects *suspects, const struct rank_stall *sleep)
{
	const struct past_stall *found =
		find_awaited(suspects->stalls, &sleep->stall, sleep->excess_ns);

	if (found) {
		struct sleepers *sleepers =
			&g_array_index(suspects->tallies, struct sleepers,
				       found - (struct past_stall *)suspects->stalls->data);

		sleepers->count += sleepers->part != sleep->part;
	}
	return found;
}

static void free_stand_in(void *stall)
{
	g_free((void *)((struct past_stall *)stall)->process);
}

static void list_awaited(GArray *awaited, const struct suspects *suspects, size_t least,
			 size_t process_count)
{
	for (size_t i = 0; i < suspects->stalls->len; i++) {
		struct past_stall stall = g_array_index(suspects->stalls, struct past_stall, i);
		const struct process stand_in = { .index = stall.process->index + process_count,
						  .pid = stall.process->pid,
						  .rank = stall.process->rank };

		if (g_array_index(suspects->tallies, struct sleepers, i).count < least)
			continue;
		stall.process = g_memdup2(&stand_in, sizeof(stand_in));
		g_array_append_val(awaited, stall);
	}
}

GArray *waits_across(GArray *rank_stalls, struct process *const processes[], size_t count)
{
	GArray *awaited = g_array_new(FALSE, FALSE, sizeof(struct past_stall));
	/* Those that were no wait for sure come first; then the sleeps that waited for nobody. */
	struct suspects kinds[2];
	size_t ranks = 0;

	for (size_t i = 0; i < count; i++)
		ranks += processes[i]->rank >= 0;
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		kinds[i] = (struct suspects){ g_array_new(FALSE, FALSE, sizeof(struct past_stall)),
					      g_array_new(FALSE, FALSE, sizeof(struct sleepers)) };
	g_array_sort(rank_stalls, compare_ends);
	for (size_t i = 0; i < rank_stalls->len; i++)
		if (!g_array_index(rank_stalls, struct rank_stall, i).may_have_waited)
			add_suspect(&kinds[0], &g_array_index(rank_stalls, struct rank_stall, i));
	for (size_t i = 0; i < rank_stalls->len; i++) {
		const struct rank_stall *sleep = &g_array_index(rank_stalls, struct rank_stall, i);

		if (sleep->may_have_waited && !count_sleeper(&kinds[0], sleep) &&
		    !count_sleeper(&kinds[1], sleep))
			add_suspect(&kinds[1], sleep);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		list_awaited(awaited, &kinds[i], CLAMP(ranks / 4, 1, SURE_SLEEPERS), count);
		g_array_unref(kinds[i].stalls);
		g_array_unref(kinds[i].tallies);
	}
	g_array_sort(awaited, compare_ends);
	g_array_set_clear_func(awaited, free_stand_in);
	return awaited;
}
