#include "graph_starts.h"

#include <stdlib.h>

#include "base/clock.h"
#include "evidence/evidence.h"

#define GRAPHS 4093 /* a prime, since handles are aligned */
/* Enough to outvote runs of uneven length, and few enough to follow a graph that changes. */
#define MOST_VOTES 16

/* Each takes the place of another with its hash, and is learnt anew. */
static struct graph {
	uintptr_t handle;
	int64_t call_ns, end_after_call_ns; /* of its last launch */
	int votes;			    /* for the call's end, less those for its beginning */
} graphs[GRAPHS];

void graph_note_end(const struct action *launch, int64_t end_ns)
{
	struct graph *graph = &graphs[launch->kernel % GRAPHS];
	struct graph now = { .handle = launch->kernel,
			     .call_ns = launch->exit_ns - launch->enter_ns,
			     .end_after_call_ns = end_ns - launch->exit_ns };

	if (graph->handle == now.handle) {
		int64_t from_exit_ns = now.end_after_call_ns - graph->end_after_call_ns;
		int64_t from_entry_ns = from_exit_ns + now.call_ns - graph->call_ns;

		now.votes = graph->votes;
		now.votes += llabs(from_exit_ns) < llabs(from_entry_ns) && now.votes < MOST_VOTES;
		now.votes -= llabs(from_exit_ns) > llabs(from_entry_ns) && now.votes > -MOST_VOTES;
	}
	*graph = now;
}

int64_t graph_ready_ns(const struct action *launch)
{
	const struct graph *graph = &graphs[launch->kernel % GRAPHS];
	bool is_known = graph->handle == launch->kernel;

	if (is_known && graph->votes > 0)
		return launch->exit_ns;
	/* A call much longer than the last is taken to have kept the GPU waiting. */
	return later(launch->enter_ns, launch->exit_ns - (is_known ? graph->call_ns : 0) - SLOW_NS);
}
