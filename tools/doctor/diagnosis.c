#include "diagnosis.h"

#include <sched.h>

/*
 * Two processes differ by as much as two modes do, so each figure comes from a new one. They run
 * one at a time, and a round's on one CPU, which takes out a good part of that difference.
 */
static void measure_floor(struct diagnosis *diagnosis, const struct lab *lab,
			  void (*progress)(size_t round, enum tracing mode))
{
	struct launch_floor *floor = &diagnosis->floor;
	double ns[TRACING_COUNT][FLOOR_COUNT][MAX_ROUNDS];
	g_autofree char *cpu = g_strdup_printf("%d", sched_getcpu());

	for (size_t turn = 0; turn < floor->rounds * TRACING_COUNT; turn++) {
		size_t round = turn / TRACING_COUNT;
		enum tracing mode = (turn + round) % TRACING_COUNT;
		g_auto(Reply) reply = { 0 };

		if (!floor->measured[mode] || !floor->measured[UNTRACED] || lab_is_interrupted())
			continue;
		progress(round, mode);
		reply = ask_probe(lab, mode, "floor", cpu);
		for (int measure = 0; measure < FLOOR_COUNT; measure++)
			ns[mode][measure][round] = reply.floor_ns[measure];
		if (reply.outcome != PROBE_DONE) {
			floor->measured[mode] = false;
			add_check(diagnosis->checks, "floor", VERDICT_PROBLEM, "%s, round %zu: %s",
				  tracing_names[mode], round + 1, reply.trouble.text);
		}
	}
	if (!floor->measured[UNTRACED] || lab_is_interrupted())
		return;
	for (int measure = 0; measure < FLOOR_COUNT; measure++) {
		const double *untraced = ns[UNTRACED][measure];

		floor->ns[UNTRACED][measure] = estimate_mean(untraced, floor->rounds);
		for (enum tracing mode = TRACED_OFF; mode < TRACING_COUNT; mode++)
			if (floor->measured[mode])
				floor->ns[mode][measure] = estimate_difference(
					ns[mode][measure], untraced, floor->rounds);
	}
}

/* Returns the GPU's NUMA node, or -1. */
static int examine_tracing(struct diagnosis *diagnosis, const struct lab *lab)
{
	g_auto(Reply) traced = ask_probe(lab, TRACED_FULL, "bracket", NULL);
	g_auto(Recording) recording = recording_read(lab);
	bool records = check_library(diagnosis->checks, &traced, &recording);
	bool has_cupti = records && check_cupti(diagnosis->checks, &recording);
	bool *measured = diagnosis->floor.measured;

	if (has_cupti)
		check_clock(diagnosis->checks, traced.brackets, recording.starts);
	if (records)
		check_evidence(diagnosis->checks, &recording, has_cupti);
	diagnosis->call_cost_ns = recording.call_cost_ns;
	measured[UNTRACED] = true;
	/*
	 * A probe that failed may have done so only because of CUPTI, so still measure these modes.
	 * Skip them if it ran and recorded nothing: they would only look cheap.
	 */
	measured[TRACED_OFF] = measured[TRACED_CALLS] = measured[TRACED_LIGHT] =
		records || traced.outcome != PROBE_DONE;
	measured[TRACED_FULL] = has_cupti;
	return recording.numa_node;
}

struct diagnosis diagnose(const struct lab *lab, size_t rounds,
			  void (*progress)(size_t round, enum tracing mode))
{
	struct diagnosis diagnosis = { .checks = checks_new(), .floor.rounds = rounds };
	g_auto(Reply) untraced = ask_probe(lab, UNTRACED, "bracket", NULL);
	int gpu_node = -1;

	diagnosis.has_gpu = check_driver(diagnosis.checks, &untraced);
	if (diagnosis.has_gpu)
		gpu_node = examine_tracing(&diagnosis, lab);
	else
		add_check(diagnosis.checks, "CUPTI", VERDICT_UNKNOWN, "it needs a working driver");
	check_output_folder(diagnosis.checks);
	check_ptrace(diagnosis.checks);
	check_jetson(diagnosis.checks);
	check_shared_memory(diagnosis.checks);
	check_lttng(diagnosis.checks, lab);
	check_cpu_quota(diagnosis.checks);
	check_numa(diagnosis.checks, gpu_node);
	measure_floor(&diagnosis, lab, progress);
	return diagnosis;
}
