/* When ranks hang in a collective: which of the others did not reach it. */
#include "parts.h"

struct peer {
	const struct process *process;
	const struct silence *silence;
	bool is_behind; /* on some communicator, it began fewer collectives than one that hangs */
	bool is_ahead;	/* it is such a one */
};

/* From each communicator to the furthest collective that a rank which hangs has begun on it. */
static GHashTable *find_furthest(const struct peer *peers, size_t count)
{
	GHashTable *furthest = g_hash_table_new(g_int64_hash, g_int64_equal);

	for (const struct peer *peer = peers; peer < peers + count; peer++) {
		for (size_t i = 0; peer->silence->is_hang && i < peer->process->collective_count;
		     i++) {
			const struct latest_collective *own = &peer->process->collectives[i];
			const struct latest_collective *best =
				g_hash_table_lookup(furthest, &own->communicator);

			if (!best || own->sequence > best->sequence)
				g_hash_table_replace(furthest, (void *)&own->communicator,
						     (void *)own);
		}
	}
	return furthest;
}

/* Returns whether any is behind. */
static bool compare_numbers(struct peer *peers, size_t count)
{
	g_autoptr(GHashTable) furthest = find_furthest(peers, count);
	g_autoptr(GHashTable) lagging = g_hash_table_new(NULL, NULL);

	for (int pass = 0; pass < 2; pass++) {
		for (struct peer *peer = peers; peer < peers + count; peer++) {
			for (size_t i = 0; i < peer->process->collective_count; i++) {
				const struct latest_collective *own =
					&peer->process->collectives[i];
				struct latest_collective *best =
					g_hash_table_lookup(furthest, &own->communicator);

				if (best && own->sequence < best->sequence) {
					peer->is_behind = true;
					g_hash_table_add(lagging, best);
				}
				peer->is_ahead |= best && g_hash_table_contains(lagging, best) &&
						  own->sequence == best->sequence;
			}
		}
	}
	return g_hash_table_size(lagging);
}

static bool waits(const struct peer *peer)
{
	return peer->silence->is_hang &&
	       (peer->silence->in_collective || (peer->is_ahead && !peer->is_behind));
}

/* One whose work has not ended may be in the collective unseen. */
static bool is_elsewhere(const struct peer *peer)
{
	return peer->process->rank >= 0 && peer->process->totals.calls && !waits(peer) &&
	       (peer->process->clean_end || !has_work_outstanding(peer->process));
}

static const char *awaited_kernel(const struct process *process)
{
	for (size_t i = 0; i < process->unfinished_count; i++)
		if (process->unfinished[i].is_collective)
			return process->unfinished[i].name;
	return NULL;
}

struct missed_collective missed_collective_find(const struct analysis *analysis)
{
	size_t count = analysis->process_count;
	struct peer *peers = g_new(struct peer, count);
	GPtrArray *absent = g_ptr_array_new();
	struct missed_collective missed = { 0 };
	bool all_wait = true;

	for (size_t i = 0; i < count; i++)
		peers[i] =
			(struct peer){ analysis->processes[i], .silence = &analysis->silences[i] };

	bool numbered = compare_numbers(peers, count);

	/* A rank may be behind only since it waits for a third in an earlier collective. */
	for (size_t i = 0; i < count; i++)
		all_wait &= !peers[i].is_behind || waits(&peers[i]);
	for (const struct peer *peer = peers; peer < peers + count; peer++) {
		if (numbered ? peer->is_behind && (all_wait || !waits(peer)) : is_elsewhere(peer)) {
			g_ptr_array_add(absent, (void *)peer->process);
		} else if (waits(peer)) {
			missed.waiting++;
			missed.name = missed.name ?: awaited_kernel(peer->process);
		}
	}
	g_free(peers);
	missed.confidence = numbered ? CONFIDENCE_MEASURED : CONFIDENCE_INFERRED;
	missed.absent_count = missed.waiting ? absent->len : 0;
	missed.absent = (const struct process **)g_ptr_array_free(absent, FALSE);
	return missed;
}
