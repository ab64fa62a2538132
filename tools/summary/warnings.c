#include "analysis.h"

#define MAX_UNFINISHED_LISTED 3

static void add(GArray *warnings, struct warning warning)
{
	g_array_append_val(warnings, warning);
}

static void add_if_any(GArray *warnings, enum warning_kind kind, uint64_t count)
{
	if (count)
		add(warnings, (struct warning){ .kind = kind, .count = count });
}

static void add_unfinished(GArray *warnings, const struct analysis *analysis)
{
	size_t count = 0;

	for (size_t i = 0; i < analysis->process_count; i++) {
		const struct process *process = analysis->processes[i];

		for (size_t j = 0; j < process->unfinished_count; j++)
			if (count++ < MAX_UNFINISHED_LISTED)
				add(warnings,
				    (struct warning){ .kind = WARNING_UNFINISHED,
						      .affected = { process, 1 },
						      .unfinished = &process->unfinished[j] });
	}
	add_if_any(warnings, WARNING_MORE_UNFINISHED, count - MIN(count, MAX_UNFINISHED_LISTED));
}

static void add_no_end(GArray *warnings, const struct analysis *analysis)
{
	struct warning warning = { .kind = WARNING_NO_END };

	for (size_t i = 0; i < analysis->process_count; i++) {
		/* An import lacks its end only if the file is damaged, which has its own warning.
		 */
		if (!analysis->processes[i]->clean_end && !analysis->processes[i]->imported) {
			affected_add(&warning.affected, analysis->processes[i]);
			warning.count += analysis->processes[i]->awaited;
		}
	}
	if (warning.affected.count)
		add(warnings, warning);
}

static void add_untraced(GArray *warnings, const struct analysis *analysis)
{
	size_t on_gpu = 0;

	for (size_t i = 0; i < analysis->untraced_count; i++)
		on_gpu += analysis->untraced[i].used_gpu;
	add_if_any(warnings, WARNING_UNTRACED_ON_GPU, on_gpu);
	add_if_any(warnings, WARNING_UNTRACED_DRIVER, analysis->untraced_count - on_gpu);
}

static void add_losses(GArray *warnings, const struct analysis *analysis)
{
	uint64_t unlisted = analysis->totals.dropped;

	for (enum cudalat_loss_kind kind = 0; kind < LOSS_KINDS; kind++) {
		struct warning warning = { .kind = WARNING_LOSS, .loss_kind = kind };

		for (size_t i = 0; i < analysis->process_count; i++) {
			if (analysis->processes[i]->losses[kind].times) {
				affected_add(&warning.affected, analysis->processes[i]);
				warning.count += analysis->processes[i]->losses[kind].count;
			}
		}
		if (warning.affected.first) {
			warning.reason = warning.affected.first->losses[kind].reason;
			add(warnings, warning);
		}
		if (kind == CUDALAT_LOSS_CALLS || kind == CUDALAT_LOSS_OPERATIONS ||
		    kind == CUDALAT_LOSS_OUTPUT)
			unlisted -= MIN(warning.count, unlisted);
	}
	add_if_any(warnings, WARNING_DROPPED_EARLIER, unlisted);
}

const struct blind_spot *find_blind_spot(const struct analysis *analysis,
					 enum cudalat_capability capability,
					 struct affected *affected)
{
	const struct blind_spot *first = NULL;

	for (size_t i = 0; i < analysis->process_count; i++) {
		const struct process *process = analysis->processes[i];

		for (size_t j = 0; j < process->blind_spot_count; j++) {
			if (process->blind_spots[j].capability == capability) {
				first = first ? first : &process->blind_spots[j];
				affected_add(affected, process);
				break;
			}
		}
	}
	return first;
}

GArray *warnings_find(const struct analysis *analysis)
{
	const struct totals *totals = &analysis->totals;
	GArray *warnings = g_array_new(FALSE, FALSE, sizeof(struct warning));

	add_unfinished(warnings, analysis);
	add_no_end(warnings, analysis);
	add_untraced(warnings, analysis);
	add_if_any(warnings, WARNING_REMOVED, analysis->removed);
	add_losses(warnings, analysis);
	add_if_any(warnings, WARNING_MISSING, totals->missing);
	add_if_any(warnings, WARNING_UNPAIRED,
		   totals->operations - MIN(totals->paired, totals->operations));
	add_if_any(warnings, WARNING_BAD_TIMES, totals->bad_timestamps);
	add_if_any(warnings, WARNING_INVALID, totals->invalid);
	add_if_any(warnings, WARNING_UNKNOWN_DELAY, totals->unknown_delay);
	add_if_any(warnings, WARNING_ESTIMATED, totals->estimated);
	for (enum cudalat_capability capability = 0; capability < CUDALAT_CAPABILITY_COUNT;
	     capability++) {
		struct warning warning = { .kind = WARNING_BLIND_SPOT };

		warning.blind_spot = find_blind_spot(analysis, capability, &warning.affected);
		if (warning.blind_spot && is_vital(capability))
			add(warnings, warning);
	}
	if (!warnings->len && !totals->operations)
		add(warnings, (struct warning){ .kind = WARNING_NO_WORK });
	return warnings;
}
