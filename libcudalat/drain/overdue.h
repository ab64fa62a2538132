/* Tells of the records that have not come: work that is unfinished, or a source fallen silent. */
#ifndef DRAIN_OVERDUE_H
#define DRAIN_OVERDUE_H

#include "drain.h"
#include "kernels.h"
#include "launches.h"

/*
 * A flush skips each buffer that has unfinished work, so only one that finds the job at rest shows
 * that a record is missing. It takes several, as a launch or its record may have been under way.
 */
#define PROVING_FLUSHES 4

struct overdue {
	struct emitter *emitter;
	struct kernels *kernels;
	struct streams *streams;
	struct launches *launches;
	const struct backlog *backlog;
	uint64_t since_last_record;
	int64_t unanswered_ns;	   /* when the first launch since the last record was entered */
	int64_t few_unanswered_ns; /* when the SILENT_FEW-th returned */
	bool silent, has_said_so;
	int64_t last_exit_ns, judged_end_ns;
	int64_t restful_ns[PROVING_FLUSHES]; /* when the latest flushes at rest began */
	unsigned oldest;
};

/* Takes every call before it has any effect, and now and then a moment between calls. */
void overdue_note_call(struct overdue *overdue, const struct cudalat_call *call);
void overdue_note_time(struct overdue *overdue, int64_t at_ns);

/* For each launch that the source owes a record, and each record that it gives. */
void overdue_note_launch(struct overdue *overdue, const struct cudalat_call *call);
void overdue_note_record(struct overdue *overdue);

/* Whether the record of a launch that returned at `exit_ns` is still worth waiting for. */
bool overdue_may_yet_come(struct overdue *overdue, int64_t exit_ns);

/* Emits each stream's oldest unfinished launch, and notices if the source has fallen silent. */
void overdue_check(struct overdue *overdue, int64_t now, bool last);

#endif
