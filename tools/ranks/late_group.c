/* The ranks that held the job up most, and what they have in common. */
#include <string.h>

#include "ranks.h"

/* Each of these names something that a rank has, or gives NULL. Release it with g_free(). */
static char *its_host(const struct rank_row *row)
{
	return *row->process->host ? g_strdup_printf("host %s", row->process->host) : NULL;
}

static const struct device *device_of(const struct rank_row *row)
{
	for (size_t i = 0; i < row->process->device_count; i++)
		if (row->process->devices[i].ordinal == row->device)
			return &row->process->devices[i];
	return NULL;
}

static char *its_gpu(const struct rank_row *row)
{
	const struct device *device = device_of(row);

	return device && *device->uuid ? g_strdup_printf("GPU %s", device->uuid) : NULL;
}

static char *its_numa_node(const struct rank_row *row)
{
	const struct device *device = device_of(row);

	if (!device || device->numa_node < 0 || !*row->process->host)
		return NULL;
	return g_strdup_printf("NUMA node %d of host %s", device->numa_node, row->process->host);
}

static char *its_model(const struct rank_row *row)
{
	const struct device *device = device_of(row);

	return device && *device->name ? g_strdup_printf("the model %s", device->name) : NULL;
}

static char *its_ordinal(const struct rank_row *row)
{
	return g_strdup_printf("GPU number %d", row->device);
}

/* What all of the group have, and the others seldom. Of several, that which fewest others have. */
static char *find_shared(const struct late_group *group, const GPtrArray *ranks)
{
	static char *(*const traits[])(const struct rank_row *row) = {
		its_gpu, its_host, its_numa_node, its_model, its_ordinal,
	};
	/* Two ranks of the eight on one host are still worth a word, in a job of many hosts. */
	size_t fewest = MAX(group->count + 1, ranks->len / 4 + 1);
	char *best = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(traits); i++) {
		g_autofree char *shared = traits[i](&group->members[0]);
		size_t members = 0, in_all = 0;

		for (size_t j = 0; shared && j < group->count + ranks->len; j++) {
			bool is_member = j < group->count;
			g_autofree char *other = traits[i](
				is_member ? &group->members[j] : ranks->pdata[j - group->count]);

			*(is_member ? &members : &in_all) += !g_strcmp0(other, shared);
		}
		/* Any few ranks share an ordinal by chance. */
		if (members < group->count || in_all >= fewest ||
		    (traits[i] == its_ordinal && in_all > members))
			continue;
		g_free(best);
		best = g_steal_pointer(&shared);
		fewest = in_all;
	}
	return best;
}

static int compare_indexes(const void *a, const void *b)
{
	return COMPARE((*(struct rank *const *)a)->index, (*(struct rank *const *)b)->index);
}

static void add_member(struct late_group *group, const struct rank_row *row)
{
	group->members = g_renew(struct rank_row, group->members, group->count + 1);
	group->members[group->count++] = *row;
	accumulate(&group->cost_ns, row->cost_ns);
}

/* Those that were late together with the costliest rank, and cost half as much or more. */
void late_group_of_ranks(struct late_group *group, const GPtrArray *ranks)
{
	const struct rank *worst = ranks->pdata[0];

	for (size_t i = 1; i < ranks->len; i++)
		if (((struct rank *)ranks->pdata[i])->row.cost_ns > worst->row.cost_ns)
			worst = ranks->pdata[i];
	if (!worst->late_together)
		return;
	g_ptr_array_sort(worst->late_together, compare_indexes);
	for (size_t i = 0; i < worst->late_together->len; i++) {
		const struct rank *rank = worst->late_together->pdata[i];

		if (rank == worst)
			group->worst = group->count;
		if (rank->row.cost_ns >= worst->row.cost_ns / 2)
			add_member(group, &rank->row);
	}
	if (group->count > 1)
		group->shared = find_shared(group, ranks);
}

/* Of the time that others slept through one process's stalls. */
struct waits {
	struct rank_row row;
	int64_t by_cause[CAUSE_COUNT];
};

void late_group_of_waits(struct late_group *group, struct outlier *const outliers[], size_t count,
			 const GPtrArray *stalls)
{
	g_autoptr(GHashTable) by_process = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	struct waits *worst = NULL;

	for (size_t i = 0; i < count; i++) {
		const struct outlier *waited = outliers[i];
		const struct process *culprit = waited->culprit_process;

		if (waited->role != ROLE_WAITED || !culprit)
			continue;

		int64_t start_ns = own_time(culprit, job_time(waited->process, waited->start_ns));
		int64_t ns = waited->end_ns - waited->start_ns;
		const struct outlier *stall = stalls_find(
			stalls, culprit, -1, (struct interval){ start_ns, start_ns + ns + ns / 5 },
			waited->excess_ns / 2);
		struct waits *waits = g_hash_table_lookup(by_process, culprit);

		if (!waits) {
			waits = g_new0(struct waits, 1);
			waits->row = (struct rank_row){ .process = culprit,
							.device = -1,
							.cause = CAUSE_UNEXPLAINED };
			g_hash_table_insert(by_process, (void *)culprit, waits);
		}

		enum cause cause = stall ? stall->cause : CAUSE_UNEXPLAINED;

		accumulate(&waits->row.cost_ns, waited->excess_ns);
		accumulate(&waits->by_cause[cause], waited->excess_ns);
		if (waits->by_cause[cause] > waits->by_cause[waits->row.cause])
			waits->row.cause = cause;
		if (!worst || waits->row.cost_ns > worst->row.cost_ns)
			worst = waits;
	}
	if (worst && worst->row.cost_ns > group->cost_ns) {
		late_group_clear(group);
		add_member(group, &worst->row);
	}
}

void late_group_clear(struct late_group *group)
{
	g_free(group->members);
	g_free(group->shared);
	*group = (struct late_group){ 0 };
}
