/* What a live snapshot adds: the ledger of each GPU, and what each process is doing now. */
#ifndef SUMMARY_STATUS_H
#define SUMMARY_STATUS_H

#include "ledger.h"
#include "util/histogram.h"

/* Stands for a GPU's ordinal where all GPUs of a process are meant. */
#define ALL_GPUS (-2)

/* The part of some idle time that fell on one GPU of one process. */
struct gpu_share {
	size_t process;
	int ordinal;
	int64_t ns;
};

/*
 * While its process runs, it leaves out what has no verdict yet: the latest gaps, and a silence
 * that is not waiting. Once all have ended, they add up to the job's ledger and findings.
 */
struct gpu_status {
	int ordinal; /* -1 without device times */
	struct ledger ledger;
	int64_t cause_ns[ACCOUNT_COUNT][CAUSE_COUNT]; /* of the accounts that have findings */
	uint64_t stalls[CAUSE_COUNT];
};

struct process_status {
	GArray *gpus;			/* of struct gpu_status; empty until the first launch */
	struct histogram queues, steps; /* the steps are those of its main loop */
	int64_t heard_ns;		/* how far its trace goes */
	int64_t worked_ns;		/* when its last work ended; 0 if it has had none */
	int64_t silent_ns;		/* for how long after that it is known to have had none */
	const struct finding *silence;	/* if that is a hang, or waiting; else NULL */
	bool has_ended;
};

/* Adds to an array of struct gpu_share, which it makes if there is none. */
void shares_add(GArray **shares, struct gpu_share share);
/* The same for all of `more`, which may be NULL. */
void shares_merge(GArray **shares, const GArray *more);

void status_clear(struct process_status *status);

#endif
