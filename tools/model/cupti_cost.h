/* An estimate of the host time that CUPTI takes, which a trace cannot measure. */
#ifndef MODEL_CUPTI_COST_H
#define MODEL_CUPTI_COST_H

#include <cudalat/events.h>

#include <glib.h>

/* The figures are those of docs/performance.md, under "The estimate in a report". */
#define UNTRACED_LAUNCH_NS 3100
#define CUPTI_LAUNCH_LEAST_NS 900
#define CUPTI_LAUNCH_MOST_NS 2300
#define CUPTI_GRAPH_LEAST_NS 3800
#define CUPTI_GRAPH_MOST_NS 252000
#define CUPTI_NODE_NS 800
#define CUPTI_GRAPH_BUILD_SHARE 0.25

/*
 * For one operation, whose call took `call_ns`. CUPTI works inside the call, and for longer when
 * caches are cold or a graph is large. So it is charged what the call took beyond an untraced
 * launch, within the least and the most that it was measured to take.
 */
static inline int64_t cupti_cost_ns(const struct cudalat_operation *operation, int64_t call_ns)
{
	int64_t beyond_ns = call_ns - UNTRACED_LAUNCH_NS;

	if (operation->flags & CUDALAT_OPERATION_ESTIMATED)
		return 0;
	if (operation->flags & CUDALAT_OPERATION_GRAPH_NODE)
		return CUPTI_NODE_NS;
	if (operation->kind == CUDALAT_OPERATION_GRAPH)
		return CLAMP(beyond_ns, CUPTI_GRAPH_LEAST_NS, CUPTI_GRAPH_MOST_NS);
	return CLAMP(beyond_ns, CUPTI_LAUNCH_LEAST_NS, CUPTI_LAUNCH_MOST_NS);
}

#endif
