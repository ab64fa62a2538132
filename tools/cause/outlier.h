/*
 * One stall: where its time went and why. It stands alone, and outlives the state that it was found
 * in. Its text comes from the trace and is not sanitised.
 */
#ifndef CAUSE_OUTLIER_H
#define CAUSE_OUTLIER_H

#include "cause.h"
#include "detect/phase.h"
#include "model/profile.h"
#include "util/coverage.h"

enum confidence {
	CONFIDENCE_INFERRED, /* also that of `unexplained` */
	CONFIDENCE_MEASURED,
};

/* Only a stall loses time: the others have lost_ns 0. */
enum role {
	ROLE_STALL,
	ROLE_BACK_PRESSURE, /* a call held up while its own earlier work ran */
	ROLE_WARM_UP,	    /* a first-use cost before the loop became steady */
	ROLE_HARMLESS,	    /* on a thread that launches no work, or after the last launch */
	ROLE_WAITED,	    /* a rank asleep through another rank's stall */
	ROLE_COUNT
};

enum answer {
	ANSWER_NO,
	ANSWER_YES,
	ANSWER_CANNOT_SEE,
};

struct suspect {
	enum cause cause;
	enum answer answer;
	const char *evidence; /* or what would let cudalat see */
};

/* A call on a thread's lane, or an operation on a stream's. */
struct timeline_item {
	int64_t start_ns, end_ns;
	const char *name;
	uint32_t lane; /* the tid or the stream */
	bool on_device;
	bool subject; /* the outlier's own call or operation */
};

#define TIMELINE_MAX_ITEMS 96

/* The longest and nearest calls and operations of the outlier's process. */
struct timeline {
	int64_t start_ns, end_ns;
	size_t count;
	struct timeline_item items[TIMELINE_MAX_ITEMS];
};

/* Timelines are counted references. Both accept NULL. */
const struct timeline *timeline_ref(const struct timeline *timeline);
void timeline_unref(const struct timeline *timeline);

/* The call of a gap is the launch that ended it; that of a wake is the synchronize. */
struct outlier {
	/* Its place by lost time, from 1: the same for one trace and threshold, however ranked. */
	uint32_t id;
	enum phase phase;
	enum role role;
	bool provisional; /* what is still to be read may change its role or cause, or void it */
	const struct process *process;
	int64_t start_ns, end_ns; /* of the phase */
	int64_t wall_ns;	  /* start_ns as time since 1970, or UNKNOWN_NS */
	int64_t usual_ns, excess_ns, lost_ns;
	int64_t lost_idle_ns; /* the part of lost_ns with the GPU idle for us, or UNKNOWN_NS */
	struct pieces excess, lost; /* where excess_ns and lost_ns lie */
	/* They add up to total_ns. UNKNOWN_NS marks a part that it lacks or that is unknown. */
	int64_t parts_ns[PHASE_COUNT], total_ns;

	int32_t tid;
	const char *api;
	const char *name;	    /* the demangled kernel or the kind of copy, or NULL */
	uint64_t correlation;	    /* 0 if it has none */
	int device;		    /* -1 if unknown */
	int64_t stream;		    /* -1 if unknown */
	int64_t enter_ns, call_ns;  /* always known */
	int64_t queue_ns, delay_ns; /* or UNKNOWN_NS */
	const char *step;	    /* such as "frame 812" or "train > forward", or NULL */
	const struct stack *stack;  /* or NULL */
	bool stack_of_first_launch; /* the stack is from the kernel's first launch, not this one */
	const struct profile *profile; /* the samples that fell in it, or NULL */
	bool stack_of_earlier_call;    /* in the gap, and not of the launch that ended it */
	bool python_is_callers;	  /* the Python frames are of a thread that waits for this one */
	bool within_tracing_cost; /* tracing itself can account for half of it or more */
	const struct timeline *timeline; /* for the first options.timelines by lost time */

	enum cause cause;
	enum confidence confidence;
	const char *culprit; /* or NULL */
	const char *subject; /* the culprit less what differs between repeats, or NULL */
	bool by_subject;     /* that alone tells its finding from others of its cause */
	bool is_origin;	     /* what it did makes the rest of its finding necessary */
	const struct stack *culprit_stack;     /* or NULL */
	bool culprit_stack_of_first_launch;    /* which need not be the launch that is to blame */
	const struct process *culprit_process; /* another traced process, or NULL */
	const char *evidence;		       /* one sentence without a full stop */
	const char *advice;		       /* one thing to try */
	/* The answer of every cause that can occur in its phase, its own first. */
	const struct suspect *suspects;
	size_t suspect_count;

	const struct group *group; /* in a snapshot */
};

/* For those of outlier_new(), which are counted references. */
struct outlier *outlier_ref(struct outlier *outlier);
void outlier_unref(struct outlier *outlier);

/* Adds pieces of a process's time to a coverage in job time. Returns how much was new to it. */
int64_t cover_in_job_time(struct coverage *coverage, const struct process *process,
			  const struct pieces *pieces);

/* As users see them: "measured", "back-pressure", "cannot see". */
const char *confidence_name(enum confidence confidence);
const char *role_name(enum role role);
const char *answer_name(enum answer answer);

#endif
