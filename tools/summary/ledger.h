/* Where the GPUs' time went: the accounts, the findings in them, and the job's loop. */
#ifndef SUMMARY_LEDGER_H
#define SUMMARY_LEDGER_H

#include "cause/outlier.h"
#include "util/step_set.h"
#include "util/usage.h"

enum account {
	ACCOUNT_BUSY,	      /* it ran this job's work */
	ACCOUNT_STALL,	      /* idle through something that the steady loop does not do */
	ACCOUNT_RECURRING,    /* idle at a place where it is in a tenth of the steps or more */
	ACCOUNT_LAUNCH_BOUND, /* idle in gaps under the threshold */
	ACCOUNT_WAITING,      /* idle because the job had nothing to do */
	ACCOUNT_WARM_UP,      /* idle before the loop became steady */
	ACCOUNT_UNKNOWN,
	ACCOUNT_COUNT
};

/* As users see them: "busy", "launch-bound", "warm-up" and so on. */
const char *account_name(enum account account);

/* Summed over the GPUs of all processes. The accounts add up to the span exactly. */
struct ledger {
	int64_t span_ns;
	int64_t ns[ACCOUNT_COUNT];
	/* The part of the span whose idle time is divided by a sample, and the errors of that. */
	int64_t thinned_ns;
	int64_t error_ns[ACCOUNT_COUNT];
};

/* The time of one account that has one cause and one place. */
struct finding {
	enum account kind; /* never ACCOUNT_BUSY or ACCOUNT_UNKNOWN */
	/* A stall, a recurring gap, or launch-bound time above a quarter of the span. */
	bool accuses;
	enum cause cause;
	enum confidence confidence;
	const char *culprit; /* or NULL */
	const char *place;   /* such as "forward() model.py:12, from train.py:21"; never NULL */
	/* The place's frames, the outermost first. There is at least one. */
	const char **frames;
	size_t frame_count;
	bool by_thread_place; /* it is where the thread was, and not just the launch that followed
			       */

	uint64_t count;
	uint64_t samples;  /* of the thread, in all its instances */
	int64_t cost_ns;   /* idle time, or lateness where the GPU stayed busy */
	int64_t idle_ns;   /* the part of the cost that the ledger has in the account `kind` */
	int64_t error_ns;  /* of a cost that is in part estimated; else 0. See estimates_error() */
	GArray *estimates; /* only until that is known */
	uint64_t steps;	   /* in how many of the `of_steps` steady steps; both 0 without a loop */
	uint64_t of_steps;
	struct step_set own_steps; /* those of `process` */
	GArray *shares;	 /* in a live snapshot, how `idle_ns` divides among the GPUs; or NULL */
	const char *key; /* findings of one kind and key, on different hosts, are one; or NULL */
	bool is_silence; /* it is the time since its process's last work */

	const struct outlier *worst;   /* among the analysis's outliers, or NULL */
	int64_t worst_ns;	       /* the cost of the worst instance */
	const char *worst_step;	       /* such as "frame 812", or NULL */
	const struct process *process; /* of the worst instance */
	const char *evidence;	       /* one sentence without a full stop; never NULL */
	const char *advice;	       /* one thing to try, or NULL */
};

/* The job's main loop. Of several processes, that of the one with most steps. */
struct loop {
	const char *series; /* NULL if no loop was found; "step" if it was inferred */
	bool inferred;	    /* from the order of launches, since no marks give steps */
	uint64_t steps, steady_steps;
	/* Of the steady steps, or of all if none is steady. */
	int64_t usual_ns; /* the median */
	int64_t total_ns;
};

#define MAX_SLOW_STEPS 10
#define MAX_STEP_PARTS 7

enum part_kind {
	PART_STALL,
	PART_LONGER_KERNELS,
	PART_LONGER_COLLECTIVES,
	PART_MORE_WORK,
	PART_OTHER, /* idle time in short or recurring gaps, beyond that of a usual step */
};

struct step_part {
	enum part_kind kind;
	const char *cause;   /* a cause's name, or else that of its kind, as in "more-work" */
	const char *culprit; /* or NULL */
	int64_t ns;
};

struct slow_step {
	const char *series;
	uint64_t number;
	const struct process *process;
	int64_t start_ns, duration_ns, usual_ns;
	/* The largest first. They add up to duration_ns - usual_ns. */
	struct step_part parts[MAX_STEP_PARTS];
	size_t part_count;
};

#endif
