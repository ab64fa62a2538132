/*
 * Aligns the clocks of different hosts on all-reduces, which end together on every rank. A send or
 * a broadcast does not, and is never used.
 */
#include <stdlib.h>

#include "ranks.h"
#include "util/median.h"

/* A rank's numbered all-reduces are thinned out to this many, and the others cut off there. */
#define MAX_SAMPLES 65536
/* Without sequence numbers, each of VOTERS kernels votes for its offset to the nearby ends. */
#define VOTERS 64
#define NEIGHBOURS 64
#define VOTE_WIDTH_NS (100 * US)
#define MIN_VOTES 4
/* How many pairs of ranks vote for each host that numbers do not align. */
#define MAX_TRIES 16

/* What to add to a rank's job time to get the aligned time. */
struct offset {
	int64_t ns, error_ns;
};

/* An all-reduce. */
struct sample {
	uint64_t sequence;
	int64_t end_ns, run_ns; /* the end is aligned, if its rank is */
	const char *name;
};

struct aligner {
	const struct ranks *ranks;
	GPtrArray **hosts;   /* for each rank, those that share its clock */
	GHashTable *visited; /* communicators */
	GPtrArray *aligned;  /* the ranks that have the current clock, in the order found */
	size_t followed;     /* how many of them have led on to others */
	size_t clock;
};

/* Those of one communicator and a multiple of `stride`; with a stride of 0, the unnumbered. */
static GArray *take_samples(const struct aligner *aligner, const struct rank *rank,
			    uint64_t communicator, uint64_t stride)
{
	GArray *samples = g_array_new(FALSE, FALSE, sizeof(struct sample));
	struct collective_block block;
	struct track_reader reader;

	track_reader_init(&reader, rank->track, aligner->ranks->spill, &block);
	for (const struct collective *it;
	     samples->len < MAX_SAMPLES && (it = track_reader_next(&reader));) {
		const struct sample sample = { it->sequence, aligned_time(rank, it->end_ns),
					       it->end_ns - it->start_ns, it->name };

		if (it->is_all_reduce && it->numbered == (stride > 0) &&
		    (!stride || (it->communicator == communicator && it->sequence % stride == 0)))
			g_array_append_val(samples, sample);
	}
	return samples;
}

static const struct sample *sample_at(const GArray *samples, size_t index)
{
	return &g_array_index(samples, struct sample, index);
}

/* The error is the spread of the differences, less the odd one out in twenty on either side. */
static struct offset offset_from(int64_t *differences, size_t count)
{
	int64_t median = sort_for_median(differences, count);
	int64_t low = differences[count / 20], high = differences[count - 1 - count / 20];

	return (struct offset){ median, clamp_time(MAX(median - low, high - median)) };
}

static int compare_sequences(const void *a, const void *b)
{
	return COMPARE(((const struct sample *)a)->sequence, ((const struct sample *)b)->sequence);
}

/* `known` is sorted by sequence. */
static bool offset_by_numbers(const GArray *known, const GArray *other, struct offset *offset)
{
	int64_t *differences = g_new(int64_t, other->len);
	int64_t shortest_ns = END_OF_TIME;
	size_t count = 0;

	for (size_t i = 0; known->len && i < other->len; i++) {
		const struct sample *theirs = sample_at(other, i);
		const struct sample *ours =
			bsearch(theirs, known->data, known->len, sizeof(*ours), compare_sequences);

		if (!ours)
			continue;
		differences[count++] = ours->end_ns - theirs->end_ns;
		shortest_ns = MIN(shortest_ns, MIN(ours->run_ns, theirs->run_ns));
	}
	if (count)
		*offset = offset_from(differences, count);
	/* Too few to show a spread, so bound the error by the shortest collective. */
	if (count && count < MIN_VOTES)
		accumulate(&offset->error_ns, shortest_ns);
	g_free(differences);
	return count;
}

/* Returns how many samples voted. */
static size_t cast_votes(const GArray *known, const GArray *other, GArray *votes)
{
	size_t voters = 0, near = 0;

	for (size_t i = 0; i < other->len; i += other->len / VOTERS + 1) {
		const struct sample *theirs = sample_at(other, i);

		voters++;
		while (near < known->len && sample_at(known, near)->end_ns < theirs->end_ns)
			near++;
		for (size_t j = near - MIN(near, NEIGHBOURS);
		     j < MIN(near + NEIGHBOURS, known->len); j++) {
			int64_t vote = sample_at(known, j)->end_ns - theirs->end_ns;

			if (sample_at(known, j)->name == theirs->name)
				g_array_append_val(votes, vote);
		}
	}
	return voters;
}

static size_t votes_from(const int64_t *votes, size_t count, size_t first)
{
	size_t after = first;

	while (after < count && after - first < 2 * VOTERS &&
	       votes[after] - votes[first] <= VOTE_WIDTH_NS)
		after++;
	return after - first;
}

/*
 * A steady loop fits nearly as well when shifted by whole steps. Then the fit nearest to what the
 * wall clocks say is taken, but only if it is much nearer than any other.
 */
static bool count_votes(int64_t *votes, size_t count, size_t voters, struct offset *offset)
{
	size_t most = 0, best = 0;

	sort_for_median(votes, count);
	for (size_t i = 0; i < count; i++)
		most = MAX(most, votes_from(votes, count, i));
	if (most < MAX(MIN_VOTES, voters / 2))
		return false;

	size_t enough = most - most / 5;
	int64_t nearest_ns = INT64_MAX, rival_ns = INT64_MAX;

	for (size_t i = 0; i < count; i++) {
		if (votes_from(votes, count, i) >= enough && ABS(votes[i]) < nearest_ns) {
			nearest_ns = ABS(votes[i]);
			best = i;
		}
	}
	for (size_t i = 0; i < count; i++)
		if (ABS(votes[i] - votes[best]) > 2 * VOTE_WIDTH_NS &&
		    votes_from(votes, count, i) >= enough)
			rival_ns = MIN(rival_ns, ABS(votes[i]));

	size_t first = best;

	while (first && votes[best] - votes[first - 1] <= VOTE_WIDTH_NS)
		first--;
	*offset = offset_from(votes + first, best - first + votes_from(votes, count, best));
	return nearest_ns <= rival_ns / 3;
}

static bool offset_by_votes(const struct aligner *aligner, const struct rank *known,
			    const struct rank *other, struct offset *offset)
{
	g_autoptr(GArray) ours = take_samples(aligner, known, 0, 0);
	g_autoptr(GArray) theirs = take_samples(aligner, other, 0, 0);
	g_autoptr(GArray) votes = g_array_new(FALSE, FALSE, sizeof(int64_t));
	size_t voters = cast_votes(ours, theirs, votes);

	return votes->len && count_votes((int64_t *)votes->data, votes->len, voters, offset);
}

/* Gives the host of `one` the current clock. `known` is the rank that the offset is from, or NULL.
 */
static void align_host(struct aligner *aligner, const struct rank *one, const struct rank *known,
		       struct offset offset)
{
	const GPtrArray *host = aligner->hosts[one->index];

	accumulate(&offset.error_ns, known ? known->error_ns : CLOCK_SLACK_NS);
	for (size_t i = 0; i < host->len; i++) {
		struct rank *rank = host->pdata[i];

		rank->clock = aligner->clock;
		rank->error_ns = offset.error_ns;
		rank->row.clock_shift_ns = offset.ns;
		rank->row.clock_error_ns = aligner->clock == 1 ? offset.error_ns : UNKNOWN_NS;
		g_ptr_array_add(aligner->aligned, rank);
	}
}

static void align_communicator(struct aligner *aligner, const struct rank *known, void *id)
{
	const GPtrArray *members = g_hash_table_lookup(aligner->ranks->communicators, id);
	size_t all_reduces = GPOINTER_TO_SIZE(g_hash_table_lookup(known->track->communicators, id));
	uint64_t stride = 2 * all_reduces / MAX_SAMPLES + 1;
	g_autoptr(GArray) ours = NULL;

	if (!all_reduces || !g_hash_table_add(aligner->visited, id))
		return;
	for (size_t i = 0; i < members->len; i++) {
		const struct rank *other = members->pdata[i];
		struct offset offset;

		if (other->clock)
			continue;
		if (!ours) {
			ours = take_samples(aligner, known, (uintptr_t)id, stride);
			g_array_sort(ours, compare_sequences);
		}

		g_autoptr(GArray) theirs = take_samples(aligner, other, (uintptr_t)id, stride);

		if (offset_by_numbers(ours, theirs, &offset))
			align_host(aligner, other, known, offset);
	}
}

/* Spreads the current clock through the communicators of the ranks that have it. */
static void align_by_numbers(struct aligner *aligner)
{
	while (aligner->followed < aligner->aligned->len) {
		const struct rank *known = aligner->aligned->pdata[aligner->followed++];
		g_autoptr(GList) ids = g_hash_table_get_keys(known->track->communicators);

		for (const GList *link = ids; link; link = link->next)
			align_communicator(aligner, known, link->data);
	}
}

static bool can_vote(const struct rank *rank)
{
	return rank->track->all_reduces > rank->track->numbered_all_reduces;
}

/* Ranks in the same place on their hosts are the likeliest to share a collective. */
static void align_by_votes(struct aligner *aligner, const GPtrArray *host)
{
	for (size_t i = 0; i < MIN(MAX(aligner->aligned->len, host->len), MAX_TRIES); i++) {
		const struct rank *known = aligner->aligned->pdata[i % aligner->aligned->len];
		const struct rank *other = host->pdata[i % host->len];
		struct offset offset;

		if (can_vote(known) && can_vote(other) &&
		    offset_by_votes(aligner, known, other, &offset)) {
			align_host(aligner, other, known, offset);
			align_by_numbers(aligner);
			return;
		}
	}
}

static void start_clock(struct aligner *aligner, const struct rank *first)
{
	aligner->clock++;
	aligner->followed = 0;
	g_ptr_array_set_size(aligner->aligned, 0);
	align_host(aligner, first, NULL, (struct offset){ 0 });
	align_by_numbers(aligner);
}

static GHashTable *list_hosts(const GPtrArray *ranks, GPtrArray **hosts)
{
	GHashTable *by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
						    (GDestroyNotify)g_ptr_array_unref);

	for (size_t i = 0; i < ranks->len; i++) {
		const struct process *process = ((struct rank *)ranks->pdata[i])->row.process;
		char *name = host_key(process->boot_id, process->host, process->index);

		hosts[i] = g_hash_table_lookup(by_name, name);
		if (hosts[i])
			g_free(name);
		else
			g_hash_table_insert(by_name, name, hosts[i] = g_ptr_array_new());
		g_ptr_array_add(hosts[i], ranks->pdata[i]);
	}
	return by_name;
}

void ranks_align(const struct ranks *ranks)
{
	struct rank **all = (struct rank **)ranks->all->pdata;
	size_t count = ranks->all->len;
	GPtrArray **hosts = g_new(GPtrArray *, count);
	g_autoptr(GHashTable) by_name G_GNUC_UNUSED = list_hosts(ranks->all, hosts);
	g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) aligned = g_ptr_array_new();
	struct aligner aligner = { ranks, hosts, visited, aligned, 0, 0 };

	start_clock(&aligner, all[0]);
	for (size_t i = 0; i < count; i++)
		if (!all[i]->clock && hosts[i]->pdata[0] == all[i])
			align_by_votes(&aligner, hosts[i]);
	/* Traces that name no host, and give nothing to align on, are taken at their word. */
	for (size_t i = 0; i < count; i++) {
		if (!all[i]->clock && !share_a_host(all[i]->row.process, all[i]->row.process)) {
			align_host(&aligner, all[i], NULL, (struct offset){ 0 });
			all[i]->row.clock_assumed = true;
		}
	}
	/* The rest, such as another stage of a pipeline, can still be compared among themselves. */
	for (size_t i = 0; i < count; i++)
		if (!all[i]->clock)
			start_clock(&aligner, all[i]);
	g_free(hosts);
}
