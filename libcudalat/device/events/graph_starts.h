/*
 * Learns where in its launch call each graph starts, which no stamp can tell. The driver hands most
 * graphs over at the call's end, so that a longer call makes them end later. Some, as those with
 * memsets, it hands over piece by piece from the beginning. For one thread.
 */
#ifndef EVENTS_GRAPH_STARTS_H
#define EVENTS_GRAPH_STARTS_H

#include <stdint.h>

#include "queue.h"

/* For a launch whose turn came before its call returned, and whose end was measured. */
void graph_note_end(const struct action *launch, int64_t end_ns);

/* When the graph started, unless its turn came later. */
int64_t graph_ready_ns(const struct action *launch);

#endif
