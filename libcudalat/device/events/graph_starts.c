#include "graph_starts.h"

#include <stdlib.h>

#include "base/clock.h"
#include "evidence/evidence.h"

#define GRAPHS 4093 /* a prime, since handles are aligned */
/* Enough to outweigh runs of uneven length, and little enough to follow a graph that changes. */
#define MOST_EVIDENCE_NS 400000
/* One call that was held up must not decide. */
#define MOST_EVIDENCE_AT_ONCE_NS 50000

/* Each takes the place of another with its hash, and is learnt anew. */
static struct graph {
	uintptr_t handle;
	int64_t call_ns, end_after_call_ns; /* of its last launch */
	int64_t usual_call_ns;		    /* the same, but slow to rise */
	int64_t evidence_ns;		    /* for the call's end, less that for its beginning */
} graphs[GRAPHS];

static int64_t within(int64_t ns, int64_t most_ns)
{
	return later(earlier(ns, most_ns), -most_ns);
}

void graph_note_end(const struct action *launch, int64_t end_ns)
{
	struct graph *graph = &graphs[launch->kernel % GRAPHS];
	int64_t call_ns = launch->exit_ns - launch->enter_ns;
	struct graph now = { launch->kernel, call_ns, end_ns - launch->exit_ns, call_ns, 0 };

	if (graph->handle == now.handle) {
		/* How much the run has changed, if it starts at either side of the call. */
		int64_t from_exit_ns = now.end_after_call_ns - graph->end_after_call_ns;
		int64_t from_entry_ns = from_exit_ns + call_ns - graph->call_ns;
		int64_t new_ns = within(llabs(from_entry_ns) - llabs(from_exit_ns),
					MOST_EVIDENCE_AT_ONCE_NS);

		now.evidence_ns = within(graph->evidence_ns + new_ns, MOST_EVIDENCE_NS);
		now.usual_call_ns = earlier(call_ns, graph->usual_call_ns + SLOW_NS);
	}
	*graph = now;
}

int64_t graph_ready_ns(const struct action *launch)
{
	const struct graph *graph = &graphs[launch->kernel % GRAPHS];
	bool is_known = graph->handle == launch->kernel;

	if (is_known && graph->evidence_ns > 0)
		return launch->exit_ns;
	/* A call much longer than usual is taken to have kept the GPU waiting. */
	return later(launch->enter_ns,
		     launch->exit_ns - (is_known ? graph->usual_call_ns : 0) - SLOW_NS);
}
