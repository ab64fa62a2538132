/*
 * Learns where in its launch call each graph starts, which no stamp can tell. The driver hands most
 * graphs over at the call's end, but some piece by piece from its beginning, as those with memsets.
 * Calls differ in length, and a graph's end keeps its distance from the side at which it starts.
 * For one thread.
 */
#ifndef EVENTS_GRAPH_STARTS_H
#define EVENTS_GRAPH_STARTS_H

#include <stdint.h>

#include "queue.h"

/* For a launch that found its stream idle, and whose end was measured. */
void graph_note_end(const struct action *launch, int64_t end_ns);

/* When the graph started, if its stream was idle. */
int64_t graph_ready_ns(const struct action *launch);

#endif
