#include <math.h>
#include <string.h>

#include "analysis.h"
#include "model/cupti_cost.h"

/* Profilers have been seen to add tens of microseconds between a result and the next launch. */
#define SHORT_TURN_NS 100000
#define NOTABLE_IDLE_SHARE 0.1
/* In mode light: an event, noting one operation, and how often eager work is timed. */
#define EVENT_NS 1500
#define NOTING_NS 100
#define TIMING_PERIOD_NS (4 * MS)
/* So that the parts of an estimate can be added, whatever a trace claims. */
#define MOST_PART_NS (INT64_MAX >> 3)

/* A loop that waits for each result idles the GPU through every call, and tracing slows those. */
static int64_t find_short_wait(const struct analysis *analysis)
{
	const struct histogram *gaps = &analysis->distributions[MEASURE_GAP].histogram;
	const struct histogram *calls = &analysis->distributions[MEASURE_CALL].histogram;
	int64_t turn_ns = histogram_quantile(gaps, 0.5);
	double share;

	if (!gaps->count || analysis->gpu_idle_share < 0 || turn_ns > SHORT_TURN_NS)
		return UNKNOWN_NS;
	turn_ns += MIN(histogram_quantile(calls, 0.5), SHORT_TURN_NS);
	share = (double)turn_ns * (double)gaps->count / (double)MAX(analysis->wall_ns, 1);
	return turn_ns <= SHORT_TURN_NS && share >= NOTABLE_IDLE_SHARE ? turn_ns : UNKNOWN_NS;
}

static bool has_losses(const struct process *process)
{
	for (size_t kind = 0; kind < LOSS_KINDS; kind++)
		if (process->losses[kind].times)
			return true;
	return false;
}

/* In mode light, an attach brings it for a while. */
static bool used_cupti(const struct process *process)
{
	return !process->imported && process->cupti_ns;
}

static int64_t times(uint64_t count, double each_ns)
{
	return llround(MIN((double)count * each_ns, (double)MOST_PART_NS));
}

/* The totals cover overwritten chunks too, whose operations are taken to be like the rest. */
static double whole_run_factor(const struct process *process)
{
	return (double)process->totals.operations / (double)MAX(process->kept_operations, 1);
}

/* Mode light has two events for each graph, and for a few of the other operations. */
static int64_t events_ns(const struct process *process, int64_t span_ns)
{
	double factor = whole_run_factor(process);
	uint64_t eager = process->totals.estimated -
			 MIN(process->estimated_graphs, process->totals.estimated);
	int64_t eager_ns = MIN(times(eager, factor * 2 * EVENT_NS),
			       times(MAX(span_ns, 0) / TIMING_PERIOD_NS, 2 * EVENT_NS));

	return eager_ns + times(process->estimated_graphs, factor * 2 * EVENT_NS) +
	       times(process->totals.estimated, factor * NOTING_NS);
}

/*
 * Graphs are mostly built at the start, so those in overwritten chunks are not guessed at. In mode
 * light they are mostly built before any attach.
 */
static int64_t cupti_ns(const struct process *process)
{
	double share = strcmp(process->mode, "full") == 0 ? CUPTI_GRAPH_BUILD_SHARE : 0;

	return times(process->cupti_ns, whole_run_factor(process)) +
	       times(process->graph_build_ns, share);
}

static struct cost_estimate estimate(const struct process *process)
{
	bool began_earlier = process->tallied && process->recording_began_ns > 0 &&
			     process->recording_began_ns < process->first_ns;
	struct cost_estimate cost = {
		.process = process,
		.calls_ns = times(process->totals.calls, process->call_cost_ns),
		.slow_paths_ns = MIN(process->tracer_ns, MOST_PART_NS),
		.span_ns = process->last_ns -
			   (began_earlier ? process->recording_began_ns : process->first_ns),
	};

	cost.calls_ns = MIN(cost.calls_ns + events_ns(process, cost.span_ns), MOST_PART_NS);
	if (used_cupti(process))
		cost.cupti_ns = cupti_ns(process);
	cost.host_ns = cost.calls_ns + cost.slow_paths_ns + cost.cupti_ns;
	return cost;
}

struct tracing_cost tracing_cost_find(const struct analysis *analysis)
{
	struct tracing_cost cost = { .short_wait_ns = find_short_wait(analysis) };

	for (size_t i = 0; i < analysis->process_count; i++) {
		const struct process *process = analysis->processes[i];
		struct cost_estimate own = estimate(process);

		if (process->call_cost_ns && own.span_ns > 0 && own.host_ns > cost.estimate.host_ns)
			cost.estimate = own;
		cost.call_ns = MAX(cost.call_ns, process->call_cost_ns);
		cost.slow_paths_ns += process->tracer_ns;
		cost.slow_paths_partial |= has_losses(process);
		cost.plus_cupti |= used_cupti(process);
	}
	for (size_t i = 0; i < analysis->outlier_count; i++) {
		const struct outlier *outlier = analysis->outliers[i];

		if (!outlier->within_tracing_cost || outlier->role != ROLE_STALL)
			continue;
		if (cost.stalls_within++ == 0 || outlier->id < cost.worst_within)
			cost.worst_within = outlier->id;
	}
	return cost;
}
