#include "ranks.h"

#include <string.h>

#include "findings.h"
#include "words.h"

#define MAX_NAMED 3
#define SHARED_CHARACTERS 60

/* One row of either table. */
struct listing {
	const struct process *process;
	const void *row;
	int64_t weight;
};

static int by_weight(const void *a, const void *b)
{
	const struct listing *left = a, *right = b;

	return (left->weight < right->weight) - (left->weight > right->weight);
}

static int by_rank(const void *a, const void *b)
{
	const struct process *left = ((const struct listing *)a)->process;
	const struct process *right = ((const struct listing *)b)->process;

	return (left->rank > right->rank) - (left->rank < right->rank);
}

static void keep_heaviest(GArray *listings, size_t most)
{
	if (listings->len > most) {
		g_array_sort(listings, by_weight);
		g_array_set_size(listings, (guint)most);
	}
	g_array_sort(listings, by_rank);
}

static int64_t heaviest(const GArray *listings)
{
	int64_t most = 0;

	for (size_t i = 0; i < listings->len; i++)
		most = MAX(most, g_array_index(listings, struct listing, i).weight);
	return most;
}

static void add_gpu(struct table *table, int ordinal)
{
	if (ordinal < 0)
		add_text(table, "-");
	else
		add_count(table, (uint64_t)ordinal);
}

static GArray *device_listings(const struct analysis *analysis)
{
	GArray *listings = g_array_new(FALSE, FALSE, sizeof(struct listing));

	for (size_t i = 0; i < analysis->process_count; i++) {
		const struct process *process = analysis->processes[i];

		for (size_t j = 0; j < process->device_count; j++) {
			const struct device *device = &process->devices[j];
			struct listing listing = { process, device, device->lost_ns };

			if (device->operations || device->ordinal < 0)
				g_array_append_val(listings, listing);
		}
	}
	return listings;
}

/* The cause of a process's worst stall on a device. */
static const struct outlier *worst_stall(const struct analysis *analysis,
					 const struct listing *listing)
{
	const struct device *device = listing->row;
	const struct outlier *worst = NULL;

	for (size_t i = 0; i < analysis->outlier_count; i++) {
		const struct outlier *outlier = analysis->outliers[i];

		if (outlier->process == listing->process && outlier->role == ROLE_STALL &&
		    (outlier->device == device->ordinal || listing->process->device_count == 1) &&
		    (!worst || outlier->id < worst->id))
			worst = outlier;
	}
	return worst;
}

static void add_stall(struct table *table, const struct outlier *stall)
{
	if (stall)
		add_cell(table, TONE_PLAIN, "#%u %s", stall->id, cause_name(stall->cause));
	else
		add_text(table, "-");
}

static void add_host(struct table *table, const struct process *process)
{
	/* Docker names a container's host after its id, which the first column has. */
	bool is_said = g_str_has_prefix(process->container, process->host);

	if (process->host_pid <= 0 || process->host_pid == process->pid)
		add_text(table, *process->host ? process->host : "-");
	else if (is_said)
		add_cell(table, TONE_PLAIN, "pid %d", process->host_pid);
	else
		add_cell(table, TONE_PLAIN, "%s pid %d", process->host, process->host_pid);
}

struct table *device_table(const struct analysis *analysis, size_t most)
{
	struct table *table =
		table_new("process|>GPU|uuid|>operations|>busy|>lost|worst stall|host|");
	g_autoptr(GArray) listings = device_listings(analysis);
	int64_t most_lost_ns = heaviest(listings);

	if (listings->len < 2)
		return table;
	keep_heaviest(listings, most);
	for (size_t i = 0; i < listings->len; i++) {
		const struct listing *listing = &g_array_index(listings, struct listing, i);
		const struct process *process = listing->process;
		const struct device *device = listing->row;
		const struct outlier *stall = worst_stall(analysis, listing);
		const char *uuid = device->uuid + (g_str_has_prefix(device->uuid, "GPU-") ? 4 : 0);

		add_text(table, process_label(process).text);
		add_gpu(table, device->ordinal);
		add_cell(table, TONE_PLAIN, "%.8s", *uuid ? uuid : "-");
		add_count(table, device->operations);
		add_text(table, device->ordinal < 0
					? "-"
					: format_share(device->busy_ns, device->wall_ns).text);
		add_duration(table, device->lost_ns);
		add_stall(table, stall);
		add_host(table, process);
		add_bar(table, device->lost_ns, most_lost_ns,
			stall ? cause_hue(analysis, stall->cause) : LAST_HUE);
	}
	return table;
}

char *device_summary(const struct analysis *analysis, size_t most)
{
	g_autoptr(GArray) listings = device_listings(analysis);

	if (listings->len > most)
		return g_strdup_printf("the %zu of %u that lost most", most, listings->len);
	return g_strdup("each process on each GPU; bars show time lost");
}

static char *longer_text(const struct late_arrival *late)
{
	g_autofree char *kernel = late->kernel ? short_name(late->kernel) : NULL;

	return g_strdup_printf("its %s%s ran %s longer", kernel ? "kernel " : "kernels",
			       kernel ?: "", format_duration(late->longer_ns).text);
}

static bool is_run_of_ranks(const struct late_group *group)
{
	for (size_t i = 0; i < group->count; i++)
		if (group->members[i].process->rank < 0 ||
		    group->members[i].process->rank - group->members[0].process->rank != (int64_t)i)
			return false;
	return true;
}

char *late_group_name(const struct late_group *group)
{
	const struct rank_row *members = group->members;
	GString *text = g_string_new(NULL);

	if (group->count > MAX_NAMED && is_run_of_ranks(group)) {
		g_string_printf(text, "ranks %d to %d", members[0].process->rank,
				members[group->count - 1].process->rank);
	} else {
		for (size_t i = 0; i < MIN(group->count, MAX_NAMED); i++)
			g_string_append_printf(text, "%s%s", i ? " and " : "",
					       process_label(members[i].process).text);
		if (group->count > MAX_NAMED)
			g_string_append_printf(text, " and %zu more", group->count - MAX_NAMED);
	}
	if (group->shared) {
		g_autofree char *shared = abridge(group->shared, SHARED_CHARACTERS);

		g_string_append_printf(text, ", which share %s,", shared);
	}
	return g_string_free(text, FALSE);
}

static void say_who_was_late(GString *text, const struct stragglers *stragglers)
{
	const struct late_group *group = &stragglers->group;
	const struct rank_row *worst = &group->members[group->worst];
	const struct late_arrival *late = stragglers->late;
	g_autofree char *name = late_group_name(group);

	if (!worst->times_late) {
		g_string_printf(text, "the other ranks slept for %s while %s stalled",
				format_duration(group->cost_ns).text, name);
		return;
	}
	g_string_printf(text,
			"%s came last to %s of %s, by %s on average, which cost the others %s",
			name, format_count(worst->times_late).text,
			counted(worst->matched, "matched collective").text,
			format_duration(worst->late_ns / (int64_t)worst->times_late).text,
			format_duration(group->cost_ns).text);
	if (rank_row_manner(worst) == MANNER_LAUNCHED_LATE)
		g_string_append_printf(text, "; %s launched late",
				       group->count > 1 ? "they" : "it");
	for (size_t i = 0;
	     i < stragglers->late_count && rank_row_manner(worst) == MANNER_COMPUTED_SLOWLY; i++) {
		if (late[i].process == worst->process && late[i].longer_ns) {
			g_autofree char *why = longer_text(&late[i]);

			g_string_append_printf(text, "; on %s, %s",
					       process_label(worst->process).text, why);
			break;
		}
	}
}

char *straggler_summary(const struct stragglers *stragglers)
{
	GString *text;

	if (!stragglers->row_count && !stragglers->whole_graphs)
		return NULL;
	text = g_string_new(NULL);
	if (stragglers->group.count)
		say_who_was_late(text, stragglers);
	else if (stragglers->matched)
		g_string_printf(text, "no rank was seen late to %s",
				counted(stragglers->matched, "matched collective").text);
	else
		g_string_printf(text, "stragglers are unknown: no collective could be matched");
	if (stragglers->whole_graphs)
		g_string_append_printf(text,
				       "; any collectives inside %s are unseen, unless traced with "
				       "CUDALAT_GRAPHS=nodes",
				       counted(stragglers->whole_graphs, "graph").text);
	if (stragglers->began_late)
		g_string_append_printf(text, "; %s left out, since the trace of %s began %s later",
				       counted(stragglers->began_late, "collective").text,
				       process_label(stragglers->last_to_begin).text,
				       format_duration(stragglers->began_later_ns).text);
	if (stragglers->inferred)
		g_string_append_printf(text, "; %s inferred from their ends",
				       stragglers->inferred == stragglers->matched
					       ? "matches are"
					       : counted(stragglers->inferred, "pairing").text);
	if (stragglers->unmatched + stragglers->left_out)
		g_string_append_printf(
			text, "; %s unmatched",
			counted(stragglers->unmatched + stragglers->left_out, "kernel").text);
	if (stragglers->clock_assumed)
		g_string_append(text, "; clocks are assumed to agree, since nothing aligns them");
	else if (stragglers->clock_error_ns > 0)
		g_string_append_printf(text, "; clocks agree to %s",
				       format_duration(stragglers->clock_error_ns).text);
	return g_string_free(text, FALSE);
}

struct table *straggler_table(const struct stragglers *stragglers, size_t most)
{
	struct table *table =
		table_new("process|>GPU|>matched|>late|>by|>cost others|>waited|how|cause");
	g_autoptr(GArray) listings = g_array_new(FALSE, FALSE, sizeof(struct listing));

	for (size_t i = 0; i < stragglers->row_count && stragglers->late_count; i++) {
		const struct rank_row *row = &stragglers->rows[i];
		struct listing listing = { row->process, row, row->cost_ns };

		g_array_append_val(listings, listing);
	}
	keep_heaviest(listings, most);
	for (size_t i = 0; i < listings->len; i++) {
		const struct rank_row *row = g_array_index(listings, struct listing, i).row;

		add_text(table, process_label(row->process).text);
		add_gpu(table, row->device);
		add_count(table, row->matched);
		add_count(table, row->times_late);
		add_duration(table, row->late_ns);
		add_duration(table, row->cost_ns);
		add_duration(table, row->waited_ns);
		add_text(table, manner_name(rank_row_manner(row)) ?: "-");
		add_text(table, rank_row_cause(row) ?: "-");
	}
	return table;
}

struct table *late_arrival_table(const struct stragglers *stragglers, size_t most)
{
	struct table *table = table_new("came late|>by|>cost others|when|why|collective");

	for (size_t i = 0; i < MIN(most, stragglers->late_count); i++) {
		const struct late_arrival *late = &stragglers->late[i];

		add_text(table, process_label(late->process).text);
		add_duration(table, late->late_ns);
		add_duration(table, late->cost_ns);
		add_text(table, time_of_day(late->wall_ns).text);
		if (late->stall || !late->longer_ns)
			add_stall(table, late->stall);
		else
			add_owned(table, longer_text(late));
		add_owned(table, short_name(late->name));
	}
	return table;
}
