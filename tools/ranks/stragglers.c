/* Says who came late to each collective, why, and what that cost the others. */
#include <stdlib.h>

#include "ranks.h"
#include "read/symbols.h"

#define LONGER_KERNELS "longer-kernels"

struct judge {
	int64_t threshold_ns;
	struct stragglers *found;
	GPtrArray *stalls;
	GArray *late; /* the costliest so far; their names are still mangled and not their own */
};

static int64_t trace_start(const struct arrival *arrival)
{
	return aligned_time(arrival->rank, arrival->rank->track->first_work_ns);
}

static void compare_compute(struct late_arrival *arrival, const struct arrival *late,
			    const struct arrival *on_time)
{
	const struct compute *its = &late->kernel.before, *usual = &on_time->kernel.before;

	if (its->starved_ns - usual->starved_ns > arrival->late_ns / 2)
		arrival->starved_ns = its->starved_ns - usual->starved_ns;
	if (its->ns - usual->ns <= arrival->late_ns / 2)
		return;
	arrival->longer_ns = its->ns - usual->ns;
	if (its->longest_ns - usual->longest_ns > arrival->longer_ns / 2)
		arrival->kernel = its->longest;
}

static int compare_costs(const void *a, const void *b)
{
	return COMPARE(((const struct late_arrival *)b)->cost_ns,
		       ((const struct late_arrival *)a)->cost_ns);
}

static void keep_costliest(GArray *late)
{
	g_array_sort(late, compare_costs);
	g_array_set_size(late, MIN(late->len, STRAGGLERS_MAX_LISTED));
}

static void note_late(struct judge *judge, const struct arrival *late,
		      const struct arrival *on_time, size_t count, int64_t cost_ns)
{
	const struct collective *kernel = &late->kernel;
	struct rank_row *row = &late->rank->row;
	int64_t wall_offset = row->process->wall_offset_ns;
	int64_t late_ns = late->start_ns - on_time->start_ns;
	/* A kernel may start before the stalled call that launched it returns. */
	struct interval since_met = { late->since_ns,
				      kernel->start_ns + CLOCK_SLACK_NS + late_ns / 10 };
	struct late_arrival arrival = {
		.name = kernel->name,
		.confidence = kernel->numbered ? CONFIDENCE_MEASURED : CONFIDENCE_INFERRED,
		.process = row->process,
		.device = row->device,
		.correlation = kernel->correlation,
		.start_ns = kernel->start_ns,
		.wall_ns = wall_offset == UNKNOWN_NS ? UNKNOWN_NS : kernel->start_ns + wall_offset,
		.ranks = count,
		.late_ns = late_ns,
		.cost_ns = cost_ns,
		.stall = stalls_find(judge->stalls, row->process, row->device, since_met,
				     late_ns / 2),
	};

	compare_compute(&arrival, late, on_time);

	enum manner manner = late_arrival_manner(&arrival);

	row->times_late++;
	accumulate(&row->late_ns, late_ns);
	accumulate(&row->cost_ns, cost_ns);
	accumulate(&row->longer_ns, arrival.stall ? 0 : MIN(arrival.longer_ns, late_ns));
	accumulate(&row->slow_ns, manner == MANNER_COMPUTED_SLOWLY ? late_ns : 0);
	accumulate(&row->starved_ns, manner == MANNER_LAUNCHED_LATE ? late_ns : 0);
	accumulate(&late->rank->late_by_cause[arrival.stall ? arrival.stall->cause
							    : CAUSE_UNEXPLAINED],
		   late_ns);
	if (g_array_append_val(judge->late, arrival)->len == 4 * STRAGGLERS_MAX_LISTED)
		keep_costliest(judge->late);
}

static int compare_starts(const void *a, const void *b)
{
	const struct arrival *left = a, *right = b;

	return left->start_ns != right->start_ns ? COMPARE(left->start_ns, right->start_ns)
						 : COMPARE(left->rank->index, right->rank->index);
}

/*
 * Splits the arrivals, sorted by time, at the pause that costs most. Those after it must be closer
 * to each other than it is long. Returns how many were on time, which may be all.
 */
static size_t count_on_time(const struct judge *judge, const struct arrival *all, size_t count)
{
	size_t on_time = count;
	int64_t error_ns = 0;
	double most = 0;

	for (size_t i = count - 1; i; i--) {
		int64_t pause_ns = all[i].start_ns - all[i - 1].start_ns;

		error_ns = MAX(error_ns, all[i].rank->error_ns);
		if (pause_ns > judge->threshold_ns &&
		    pause_ns > error_ns + all[i - 1].rank->error_ns &&
		    pause_ns > all[count - 1].start_ns - all[i].start_ns &&
		    (double)pause_ns * (double)i > most) {
			most = (double)pause_ns * (double)i;
			on_time = i;
		}
	}
	return on_time;
}

static int64_t trace_lag(const struct arrival *late, const struct arrival *on_time)
{
	return trace_start(late) - trace_start(on_time);
}

/* Start-up, or starting a profiler, holds up each rank differently until the ranks first meet. */
static bool began_late(const struct arrival *late, const struct arrival *on_time)
{
	int64_t late_ns = late->start_ns - on_time->start_ns;
	int64_t lag_ns = trace_lag(late, on_time);

	return !late->since_ns &&
	       (trace_start(late) > on_time->start_ns || ABS(lag_ns - late_ns) < late_ns / 2);
}

static void note_late_beginning(struct stragglers *found, const struct arrival *late,
				const struct arrival *on_time)
{
	int64_t lag_ns = trace_lag(late, on_time);

	if (!found->began_late++ || lag_ns > found->began_later_ns) {
		found->last_to_begin = late->rank->row.process;
		found->began_later_ns = lag_ns;
	}
}

static void note_company(const struct arrival *late, size_t count, int64_t cost_ns)
{
	g_autoptr(GPtrArray) together = g_ptr_array_sized_new(count);

	for (size_t i = 0; i < count; i++) {
		struct rank *rank = late[i].rank;

		g_ptr_array_add(together, rank);
		if (rank->late_together && cost_ns <= rank->most_cost_ns)
			continue;
		g_clear_pointer(&rank->late_together, g_ptr_array_unref);
		rank->late_together = g_ptr_array_ref(together);
		rank->most_cost_ns = cost_ns;
	}
}

static void judge_arrivals(struct judge *judge, struct arrival *all, size_t count)
{
	int64_t cost_ns = 0;

	qsort(all, count, sizeof(*all), compare_starts);

	size_t on_time = count_on_time(judge, all, count);

	if (on_time == count)
		return;
	for (size_t i = on_time; i < count; i++) {
		if (began_late(&all[i], &all[on_time - 1])) {
			note_late_beginning(judge->found, &all[i], &all[on_time - 1]);
			return;
		}
	}
	for (size_t i = 0; i < on_time; i++) {
		/* The root of a broadcast may have finished without waiting. */
		int64_t waited_ns = MIN(all[count - 1].start_ns, all[i].end_ns) - all[i].start_ns;

		accumulate(&all[i].rank->row.waited_ns, waited_ns);
		accumulate(&cost_ns, waited_ns);
	}
	for (size_t i = on_time; i < count; i++)
		note_late(judge, &all[i], &all[on_time - 1], count,
			  cost_ns / (int64_t)(count - on_time));
	note_company(all + on_time, count - on_time, cost_ns);
}

static void take_match(struct arrival *all, size_t count, void *pointer)
{
	struct judge *judge = pointer;
	bool aligned = true;

	judge->found->matched++;
	judge->found->inferred += !all->kernel.numbered;
	for (size_t i = 0; i < count; i++) {
		all[i].rank->row.matched++;
		aligned &= all[i].rank->clock == all->rank->clock;
	}
	if (aligned)
		judge_arrivals(judge, all, count);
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

static void free_rank(void *rank)
{
	g_clear_pointer(&((struct rank *)rank)->late_together, g_ptr_array_unref);
	g_free(rank);
}

static void add_ranks(GPtrArray *ranks, const struct collective_log *log,
		      const struct process *process)
{
	for (size_t device = 0; device < log->track_count; device++) {
		if (!log->tracks[device] || !log->tracks[device]->count)
			continue;

		struct rank *rank = g_new0(struct rank, 1);

		rank->track = log->tracks[device];
		rank->row = (struct rank_row){ .process = process,
					       .device = (int)device,
					       .collectives = rank->track->count };
		g_ptr_array_add(ranks, rank);
	}
}

static void join_communicator(void *id, G_GNUC_UNUSED void *all_reduces, void *pointer)
{
	void **pair = pointer;
	GPtrArray *members = g_hash_table_lookup(pair[0], id);

	if (!members)
		g_hash_table_insert(pair[0], id, members = g_ptr_array_new());
	g_ptr_array_add(members, pair[1]);
}

static void list_rows(struct stragglers *found, const GPtrArray *ranks)
{
	found->rows = g_new(struct rank_row, ranks->len);
	found->row_count = ranks->len;
	for (size_t i = 0; i < ranks->len; i++) {
		struct rank *rank = ranks->pdata[i];

		rank->row.cause = CAUSE_UNEXPLAINED;
		for (int cause = 0; cause < CAUSE_COUNT; cause++)
			if (rank->late_by_cause[cause] > rank->late_by_cause[rank->row.cause])
				rank->row.cause = cause;
		found->rows[i] = rank->row;
		found->unmatched += rank->row.collectives - rank->row.matched;
		found->clock_error_ns = MAX(found->clock_error_ns, rank->row.clock_error_ns);
		found->clock_assumed |= rank->row.clock_assumed;
	}
}

static void list_late(struct stragglers *found, GArray *late)
{
	keep_costliest(late);
	found->late_count = late->len;
	found->late = (struct late_arrival *)g_array_free(late, FALSE);
	for (size_t i = 0; i < found->late_count; i++) {
		g_autofree char *name = demangle_short(found->late[i].name);

		found->late[i].name = g_ref_string_new(name);
		if (found->late[i].kernel)
			g_ref_string_acquire((char *)found->late[i].kernel);
	}
}

static void judge_ranks(struct judge *judge, GPtrArray *all, struct spill *spill)
{
	g_autoptr(GHashTable) communicators =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
	const struct ranks ranks = { all, communicators, spill };

	g_ptr_array_sort(all, compare_ranks);
	for (size_t i = 0; i < all->len; i++) {
		struct rank *rank = all->pdata[i];

		rank->index = i;
		g_hash_table_foreach(rank->track->communicators, join_communicator,
				     (void *[]){ communicators, rank });
	}
	judge->late = g_array_new(FALSE, FALSE, sizeof(struct late_arrival));
	ranks_align(&ranks);
	ranks_match(&ranks, take_match, judge);
	list_rows(judge->found, all);
	list_late(judge->found, judge->late);
	late_group_of_ranks(&judge->found->group, all);
}

struct stragglers stragglers_find(const struct collectives *all, struct process *const processes[],
				  struct outlier *const outliers[], size_t outlier_count,
				  int64_t threshold_ns)
{
	struct stragglers found = { 0 };
	g_autoptr(GPtrArray) ranks = g_ptr_array_new_with_free_func(free_rank);
	g_autoptr(GPtrArray) stalls = stalls_index(outliers, outlier_count);
	size_t with_graphs = 0;

	for (size_t i = 0; i < all->logs->len; i++) {
		const struct collective_log *log = all->logs->pdata[i];
		const struct process *process = processes[log->process];

		add_ranks(ranks, log, process);
		found.left_out += log->left_out;
		found.whole_graphs += process->rank >= 0 ? log->whole_graphs : 0;
		with_graphs += process->rank >= 0 && log->whole_graphs;
	}
	if (with_graphs < 2)
		found.whole_graphs = 0;
	if (ranks->len > 1)
		judge_ranks(&(struct judge){ threshold_ns, &found, stalls, NULL }, ranks,
			    all->spill);
	late_group_of_waits(&found.group, outliers, outlier_count, stalls);
	return found;
}

void stragglers_clear(struct stragglers *stragglers)
{
	for (size_t i = 0; i < stragglers->late_count; i++) {
		g_ref_string_release((char *)stragglers->late[i].name);
		if (stragglers->late[i].kernel)
			g_ref_string_release((char *)stragglers->late[i].kernel);
	}
	g_free(stragglers->late);
	g_free(stragglers->rows);
	late_group_clear(&stragglers->group);
}

const char *rank_row_cause(const struct rank_row *row)
{
	if (!row->times_late && !row->cost_ns)
		return NULL;
	return row->longer_ns > row->late_ns / 2 ? LONGER_KERNELS : cause_name(row->cause);
}

const char *late_arrival_cause(const struct late_arrival *late)
{
	if (late->stall)
		return cause_name(late->stall->cause);
	return late->longer_ns ? LONGER_KERNELS : NULL;
}

enum manner rank_row_manner(const struct rank_row *row)
{
	if (row->slow_ns > row->late_ns / 2)
		return MANNER_COMPUTED_SLOWLY;
	return row->starved_ns > row->late_ns / 2 ? MANNER_LAUNCHED_LATE : MANNER_UNKNOWN;
}

enum manner late_arrival_manner(const struct late_arrival *late)
{
	if (late->longer_ns > late->starved_ns)
		return MANNER_COMPUTED_SLOWLY;
	return late->starved_ns ? MANNER_LAUNCHED_LATE : MANNER_UNKNOWN;
}

const char *manner_name(enum manner manner)
{
	static const char *const names[] = { NULL, "launched-late", "computed-slowly" };

	return names[manner];
}
