/* Who came late to collectives, in JSON. */
#include "json_parts.h"
#include "words.h"

static void write_late_group(yajl_gen json, const struct late_group *group)
{
	if (!group->count) {
		json_text(json, "group", NULL);
		return;
	}

	const struct rank_row *worst = &group->members[group->worst];

	json_object(json, "group");
	json_array(json, "members");
	for (size_t i = 0; i < group->count; i++) {
		json_object(json, NULL);
		json_owner(json, group->members[i].process);
		json_index(json, "device", group->members[i].device);
		json_end_object(json);
	}
	json_end_array(json);
	json_text(json, "shared", group->shared);
	json_ns(json, "cost_ns", group->cost_ns);
	json_text(json, "cause", rank_row_cause(worst));
	json_text(json, "how", manner_name(rank_row_manner(worst)));
	json_end_object(json);
}

void json_stragglers(yajl_gen json, const struct stragglers *stragglers)
{
	json_object(json, "stragglers");
	json_count(json, "matched", stragglers->matched);
	json_count(json, "inferred", stragglers->inferred);
	json_count(json, "unmatched", stragglers->unmatched);
	json_count(json, "left_out", stragglers->left_out);
	json_count(json, "began_late", stragglers->began_late);
	json_count(json, "whole_graphs", stragglers->whole_graphs);
	write_late_group(json, &stragglers->group);
	json_ns(json, "clock_error_ns",
		stragglers->clock_assumed ? UNKNOWN_NS : stragglers->clock_error_ns);
	json_array(json, "ranks");
	for (size_t i = 0; i < stragglers->row_count; i++) {
		const struct rank_row *row = &stragglers->rows[i];

		json_object(json, NULL);
		json_owner(json, row->process);
		json_index(json, "device", row->device);
		json_count(json, "collectives", row->collectives);
		json_count(json, "matched", row->matched);
		json_count(json, "times_late", row->times_late);
		json_ns(json, "late_ns", row->late_ns);
		json_ns(json, "cost_ns", row->cost_ns);
		json_ns(json, "waited_ns", row->waited_ns);
		json_text(json, "cause", rank_row_cause(row));
		json_text(json, "how", manner_name(rank_row_manner(row)));
		json_ns(json, "clock_shift_ns", row->clock_shift_ns);
		json_ns(json, "clock_error_ns",
			row->clock_assumed ? UNKNOWN_NS : row->clock_error_ns);
		json_end_object(json);
	}
	json_end_array(json);
	json_array(json, "late");
	for (size_t i = 0; i < stragglers->late_count; i++) {
		const struct late_arrival *late = &stragglers->late[i];

		json_object(json, NULL);
		json_owner(json, late->process);
		json_index(json, "device", late->device);
		json_text(json, "name", late->name);
		json_id(json, "correlation", late->correlation);
		json_text(json, "confidence", confidence_name(late->confidence));
		json_count(json, "ranks", late->ranks);
		json_ns(json, "time_ns", late->wall_ns);
		json_ns(json, "start_ns", late->start_ns);
		json_ns(json, "late_ns", late->late_ns);
		json_ns(json, "cost_ns", late->cost_ns);
		json_id(json, "outlier", late->stall ? late->stall->id : 0);
		json_text(json, "cause", late_arrival_cause(late));
		json_text(json, "how", manner_name(late_arrival_manner(late)));
		json_ns(json, "longer_ns", late->longer_ns);
		json_text(json, "kernel", late->kernel);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}
