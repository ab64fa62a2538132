/*
 * Merges the final snapshots of a job's parts into one. What a snapshot holds for each process,
 * outlier or finding is taken over as it is; only a sum over the job needs a line in merge.c.
 */
#ifndef SUMMARY_MERGE_H
#define SUMMARY_MERGE_H

#include "analysis.h"
#include "ranks/collectives.h"

struct job_merger *merger_new(size_t processes, size_t timelines);
/* Takes the snapshot over. `indexes` has the index in the job of each of its processes. */
void merger_add(struct job_merger *merger, struct analysis *part, const size_t *indexes);
/* Once all are added: see waits_across(). */
GArray *merger_find_awaited(struct job_merger *merger);
/* Frees the merger. With no collectives, the result is good only for analysis_free(). */
struct analysis *merger_finish(struct job_merger *merger, const struct collectives *collectives);

#endif
