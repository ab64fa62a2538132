/* Collects each process's collective kernels, and gives them the numbers that the trace has. */
#include "collectives.h"

#include <stdlib.h>

/* In all processes together, and as many notes. */
#define MAX_COLLECTIVES 400000

static void append(GArray **array, const void *item, size_t size)
{
	if (!*array)
		*array = g_array_new(FALSE, FALSE, size);
	g_array_append_vals(*array, item, 1);
}

void collectives_add(struct tracee *tracee, const struct call *call, const struct work *work)
{
	const struct collective collective = {
		.start_ns = work->start_ns,
		.end_ns = work->end_ns,
		.enter_ns = call->enter_ns,
		.correlation = call->correlation,
		.name = work->name,
		.tid = call->tid,
		.device = work->device,
	};

	if (tracee->job->collective_count == MAX_COLLECTIVES) {
		tracee->job->analysis.stragglers.left_out++;
		return;
	}
	tracee->job->collective_count++;
	append(&tracee->collectives, &collective, sizeof(collective));
}

bool collectives_note(struct tracee *tracee, const struct cudalat_collective *event)
{
	if (tracee->job->collective_note_count < MAX_COLLECTIVES) {
		tracee->job->collective_note_count++;
		append(&tracee->collective_notes, event, sizeof(*event));
	}
	return true;
}

static int compare_correlations(const void *a, const void *b)
{
	return COMPARE(((const struct collective *)a)->correlation,
		       ((const struct collective *)b)->correlation);
}

static int compare_launches(const void *a, const void *b)
{
	const struct collective *left = a, *right = b;

	return left->tid != right->tid ? COMPARE(left->tid, right->tid)
				       : COMPARE(left->enter_ns, right->enter_ns);
}

static int compare_ends(const void *a, const void *b)
{
	const struct collective *left = a, *right = b;

	return left->device != right->device ? COMPARE(left->device, right->device)
					     : COMPARE(left->end_ns, right->end_ns);
}

/* The first that is not before `key`, or NULL. */
static struct collective *first_from(GArray *all, const struct collective *key,
				     GCompareFunc compare)
{
	size_t low = 0, high = all->len;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (compare(&g_array_index(all, struct collective, middle), key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low < all->len ? &g_array_index(all, struct collective, low) : NULL;
}

static void apply_notes(struct tracee *tracee, bool by_correlation)
{
	GCompareFunc compare = by_correlation ? compare_correlations : compare_launches;

	g_array_sort(tracee->collectives, compare);
	for (size_t i = 0; i < tracee->collective_notes->len; i++) {
		const struct cudalat_collective *note =
			&g_array_index(tracee->collective_notes, struct cudalat_collective, i);
		const struct collective key = { .correlation = note->correlation,
						.tid = note->tid,
						.enter_ns = note->at_ns };
		struct collective *found = by_correlation == (note->correlation != 0)
						   ? first_from(tracee->collectives, &key, compare)
						   : NULL;

		if (!found || (by_correlation ? found->correlation != key.correlation
					      : found->tid != key.tid))
			continue;
		/* One kernel may run a group of collectives: the last one names it. */
		if (found->numbered && found->sequence > note->sequence)
			continue;
		found->numbered = true;
		found->communicator = note->communicator;
		found->sequence = note->sequence;
	}
}

static void add_ranks(struct tracee *tracee, GPtrArray *ranks)
{
	struct rank *rank = NULL;

	if (tracee->collective_notes) {
		apply_notes(tracee, false);
		apply_notes(tracee, true);
	}
	g_array_sort(tracee->collectives, compare_ends);
	for (size_t i = 0; i < tracee->collectives->len; i++) {
		struct collective *collective =
			&g_array_index(tracee->collectives, struct collective, i);

		if (!rank || rank->row.device != collective->device) {
			rank = g_new0(struct rank, 1);
			rank->row = (struct rank_row){ .process = &tracee->process,
						       .device = collective->device,
						       .clock_error_ns = UNKNOWN_NS };
			rank->tracee = tracee;
			rank->collectives = collective;
			g_ptr_array_add(ranks, rank);
		}
		collective->rank = rank;
		rank->row.collectives = ++rank->count;
	}
}

static int compare_ranks(const void *a, const void *b)
{
	const struct rank_row *left = *(struct rank_row *const *)a;
	const struct rank_row *right = *(struct rank_row *const *)b;

	if (left->process->rank != right->process->rank)
		return COMPARE((uint32_t)left->process->rank, (uint32_t)right->process->rank);
	if (left->process != right->process)
		return COMPARE(left->process->index, right->process->index);
	return COMPARE(left->device, right->device);
}

GPtrArray *ranks_list(struct job *job)
{
	GPtrArray *ranks = g_ptr_array_new_with_free_func(g_free);

	for (size_t i = 0; i < job->tracee_count; i++)
		if (job->tracees[i]->collectives)
			add_ranks(job->tracees[i], ranks);
	g_ptr_array_sort(ranks, compare_ranks);
	return ranks;
}
