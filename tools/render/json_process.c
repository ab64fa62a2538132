/* One process in JSON: who it is, its counts and GPUs, and what its trace lacks. */
#include "json_parts.h"
#include "words.h"

void json_owner(yajl_gen json, const struct process *process)
{
	json_count(json, "process", process->index);
	json_index(json, "pid", process->pid);
	json_index(json, "rank", process->rank);
}

void json_totals(yajl_gen json, const struct totals *totals)
{
	json_count(json, "calls", totals->calls);
	json_count(json, "operations", totals->operations);
	json_count(json, "paired", totals->paired);
	json_count(json, "dropped", totals->dropped);
	json_count(json, "bad_timestamps", totals->bad_timestamps);
	json_count(json, "estimated", totals->estimated);
	json_count(json, "missing", totals->missing);
	json_count(json, "captured", totals->captured);
	json_count(json, "failed", totals->failed);
	json_count(json, "unknown_delay", totals->unknown_delay);
	json_count(json, "invalid", totals->invalid);
}

/* What a process's trace lacks. */
static void write_what_is_missing(yajl_gen json, const struct process *process)
{
	static const char *const kinds[LOSS_KINDS] = {
		[CUDALAT_LOSS_CALLS] = "calls",
		[CUDALAT_LOSS_OPERATIONS] = "operations",
		[CUDALAT_LOSS_EVIDENCE] = "evidence",
		[CUDALAT_LOSS_OUTPUT] = "output",
		[CUDALAT_LOSS_OVERWRITTEN] = "overwritten",
		[CUDALAT_LOSS_DAMAGE] = "damage",
	};

	json_array(json, "losses");
	for (size_t kind = 0; kind < LOSS_KINDS; kind++) {
		const struct loss *loss = &process->losses[kind];

		if (!loss->times)
			continue;
		json_object(json, NULL);
		json_text(json, "kind", kinds[kind]);
		json_count(json, "times", loss->times);
		json_count(json, "count", loss->count);
		json_ns(json, "start_ns", loss->start_ns);
		json_ns(json, "end_ns", loss->end_ns);
		json_text(json, "reason", loss->reason);
		json_end_object(json);
	}
	json_end_array(json);
	json_array(json, "cannot_see");
	for (size_t i = 0; i < process->blind_spot_count; i++) {
		const struct blind_spot *spot = &process->blind_spots[i];

		json_object(json, NULL);
		json_text(json, "what", capability_name(spot->capability));
		json_bool(json, "whole_run", spot->whole_run);
		json_ns(json, "start_ns", spot->whole_run ? process->first_ns : spot->start_ns);
		json_ns(json, "end_ns", spot->whole_run ? process->last_ns : spot->end_ns);
		json_text(json, "reason", spot->reason);
		json_end_object(json);
	}
	json_end_array(json);
	json_array(json, "incomplete");
	for (size_t i = 0; i < process->omission_count; i++) {
		json_object(json, NULL);
		json_text(json, "what", process->omissions[i].what);
		json_text(json, "reason", process->omissions[i].reason);
		json_end_object(json);
	}
	json_end_array(json);
	json_array(json, "unfinished");
	for (size_t i = 0; i < process->unfinished_count; i++) {
		const struct unfinished *open = &process->unfinished[i];

		json_object(json, NULL);
		json_bool(json, "returned", open->returned);
		json_index(json, "tid", open->tid);
		json_text(json, "api", open->api);
		json_text(json, "name", open->name);
		json_id(json, "correlation", open->correlation);
		json_ns(json, "enter_ns", open->enter_ns);
		json_ns(json, "age_ns", open->age_ns);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_devices(yajl_gen json, const struct process *process)
{
	json_array(json, "devices");
	for (size_t i = 0; i < process->device_count; i++) {
		const struct device *device = &process->devices[i];

		json_object(json, NULL);
		json_index(json, "device", device->ordinal);
		json_text(json, "name", device->name);
		json_text(json, "uuid", device->uuid);
		json_index(json, "numa_node", device->numa_node);
		json_count(json, "operations", device->operations);
		json_ns(json, "wall_ns", device->wall_ns);
		json_ns(json, "busy_ns", device->ordinal < 0 ? UNKNOWN_NS : device->busy_ns);
		json_ns(json, "lost_ns", device->lost_ns);
		json_ns(json, "lost_idle_ns", device->lost_idle_ns);
		json_end_object(json);
	}
	json_end_array(json);
}

void json_process(yajl_gen json, const struct process *process)
{
	json_object(json, NULL);
	json_owner(json, process);
	json_index(json, "host_pid", process->host_pid > 0 ? process->host_pid : -1);
	json_text(json, "program", process->program);
	json_text(json, "host", process->host);
	json_text(json, "container", process->container);
	json_text(json, "path", process->path);
	json_text(json, "mode", process->mode);
	json_text(json, "version", process->version);
	json_bool(json, "attached", process->attached);
	json_bool(json, "imported", process->imported);
	json_bool(json, "clean_end", process->clean_end);
	json_bool(json, "device_times", process->device_times);
	json_bool(json, "tallied", process->tallied);
	json_totals(json, &process->totals);
	json_count(json, "awaited", process->awaited);
	json_ns(json, "time_ns", wall_time(process, process->first_ns));
	json_ns(json, "first_ns", process->first_ns);
	json_ns(json, "last_ns", process->last_ns);
	json_ns(json, "start_up_ns", process->start_up_ns);
	json_ns(json, "lost_ns", process->lost_ns);
	json_id(json, "call_cost_ns", process->call_cost_ns);
	json_ns(json, "tracer_ns", process->tracer_ns);
	write_devices(json, process);
	write_what_is_missing(json, process);
	json_array(json, "settings");
	for (size_t i = 0; i < process->setting_count; i++) {
		json_object(json, NULL);
		json_text(json, "name", process->settings[i].name);
		json_text(json, "value", process->settings[i].value);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}
