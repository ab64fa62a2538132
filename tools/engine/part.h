/* The analysis of one part of a job, whose snapshot is merged with those of the others. */
#ifndef ENGINE_PART_H
#define ENGINE_PART_H

#include "analyzer.h"
#include "ranks/collectives.h"
#include "read/symbols.h"

/* What the parts have in common. None changes it. */
struct whole_job {
	const struct collectives *collectives; /* for their spill; or NULL */
	struct symbols *symbols;
	int64_t first_work_ns;	 /* in job time; END_OF_TIME if it is not known */
	const GArray *elsewhere; /* see ranks/waits.h; or NULL */
	bool reads_ahead;	 /* there is a core to spare for that */
};

/* Without `reads_ahead`, it can be freed at any time. */
struct analyzer *analyzer_new_part(const struct sources *sources,
				   const struct analysis_options *options,
				   const struct whole_job *job);
/* With a window: reads up to the first GPU work, and returns its time or END_OF_TIME. */
int64_t analyzer_find_first_work(struct analyzer *analyzer);
/* Moves its collectives into `into`, where each process has the index that `indexes` gives. */
void analyzer_take_collectives(struct analyzer *analyzer, struct collectives *into,
			       const size_t *indexes);

#endif
