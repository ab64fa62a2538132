#include "thinned.h"

/* Far more than retention keeps. */
#define MAX_USAGES 4096
#define MAX_STALLS 65536
/* Stalls of other streams and GPUs may end between a phase's end and that of its own. */
#define LOOKAHEAD 64

void thinned_clear(struct thinned *thinned)
{
	if (!thinned->usages)
		return;
	g_array_unref(thinned->usages);
	g_ptr_array_unref(thinned->stalls);
	g_hash_table_unref(thinned->strata);
}

static bool note_usage(struct thinned *thinned, const struct cudalat_usage *usage)
{
	if (!is_interval(usage->start_ns, usage->end_ns) || !is_time(usage->busy_ns) ||
	    !is_time(usage->short_gaps_ns) || usage->short_gaps > END_OF_TIME / MAX_USAGES ||
	    usage->launches > END_OF_TIME / MAX_USAGES)
		return false;
	if (!thinned->usages) {
		thinned->usages = g_array_new(FALSE, FALSE, sizeof(*usage));
		thinned->stalls = g_ptr_array_new_with_free_func(g_free);
		thinned->strata = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
		thinned->during.start = usage->start_ns;
	}
	if (thinned->usages->len == MAX_USAGES)
		return false;
	g_array_append_vals(thinned->usages, usage, 1);
	thinned->during.end = MAX(thinned->during.end, usage->end_ns);
	return true;
}

static bool note_stall(struct thinned *thinned, const struct cudalat_stall *event)
{
	uint64_t key = (uint64_t)event->kind << 48 | (uint64_t)event->group << 32 | event->place;
	struct kept_stall stall = { .during = { event->start_ns, event->end_ns },
				    .weight = event->weight,
				    .correlation = event->correlation,
				    .kind = event->kind,
				    .device = event->device };
	struct stratum *stratum;

	if (!thinned->usages || thinned->stalls->len == MAX_STALLS ||
	    !is_interval(event->start_ns, event->end_ns) || !length(stall.during) ||
	    !is_interval(length(stall.during), event->weight_ns) ||
	    event->weight > END_OF_TIME / MAX_STALLS || event->kind >= CUDALAT_STALL_KINDS)
		return false;
	stall.stratum = stratum = g_hash_table_lookup(thinned->strata, &key);
	if (!stratum) {
		stall.stratum = stratum = g_new0(struct stratum, 1);
		stratum->key = key;
		g_hash_table_insert(thinned->strata, &stratum->key, stratum);
	}
	if (event->kind != CUDALAT_STALL_SHARED_WAIT)
		stall.rest_ns = event->weight_ns - length(stall.during);
	stratum->count += stall.rest_ns > 0;
	stratum->rest_ns += (double)stall.rest_ns;
	stratum->rest_squares += (double)stall.rest_ns * (double)stall.rest_ns;
	g_ptr_array_add(thinned->stalls, g_memdup2(&stall, sizeof(stall)));
	thinned->is_sorted = false;
	return true;
}

bool thinned_note(struct thinned *thinned, const struct cudalat_event *event)
{
	if (event->type == CUDALAT_EVENT_USAGE)
		return !event->usage.stands_in || note_usage(thinned, &event->usage);
	return !event->stall.weight || note_stall(thinned, &event->stall);
}

static int compare_ends(const void *a, const void *b)
{
	return COMPARE((*(struct kept_stall *const *)a)->during.end,
		       (*(struct kept_stall *const *)b)->during.end);
}

const struct kept_stall *thinned_find(struct thinned *thinned, struct stall_query query)
{
	struct kept_stall **all = (struct kept_stall **)thinned->stalls->pdata;
	const struct kept_stall *best = NULL;
	int64_t most_ns = length(query.during) / 2;
	size_t low = 0;

	if (!thinned->is_sorted)
		g_ptr_array_sort(thinned->stalls, compare_ends);
	thinned->is_sorted = true;
	for (size_t high = thinned->stalls->len; low < high;) {
		size_t middle = (low + high) / 2;

		if (all[middle]->during.end <= query.during.start)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t i = low, beyond = 0; i < thinned->stalls->len && beyond < LOOKAHEAD; i++) {
		int64_t ns = overlap(all[i]->during, query.during.start, query.during.end);

		beyond += all[i]->during.end > query.during.end;
		if (query.by_launch >> all[i]->kind & 1 && all[i]->correlation == query.correlation)
			return all[i];
		if (query.by_time >> all[i]->kind & 1 && ns > most_ns &&
		    (query.device == CUDALAT_NO_DEVICE || query.device == all[i]->device)) {
			best = all[i];
			most_ns = ns;
		}
	}
	return best;
}
