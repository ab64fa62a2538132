/* One stall: where its time went and why. Its text comes from the trace and is not sanitised. */
#ifndef ANALYZE_OUTLIER_H
#define ANALYZE_OUTLIER_H

#include "process.h"

enum phase {
	PHASE_GAP,
	PHASE_CALL,
	PHASE_WAIT, /* never an outlier's own phase */
	PHASE_DELAY,
	PHASE_WAKE,
	PHASE_COUNT
};

enum cause {
	CAUSE_GPU_BUSY,
	CAUSE_COPY_ENGINE_BUSY,
	CAUSE_SHARED_CHANNEL,
	CAUSE_OTHER_PROCESS,
	CAUSE_LAZY_LOADING,
	CAUSE_QUEUE_FULL,
	CAUSE_DRIVER_LOCK,
	CAUSE_IMPLICIT_SYNC,
	CAUSE_PAGEABLE_COPY,
	CAUSE_LARGE_PARAMS,
	CAUSE_CPU_PREEMPTED,
	CAUSE_CPU_THROTTLED,
	CAUSE_PAGE_FAULTS,
	CAUSE_PYTHON_GC,
	CAUSE_JIT,
	CAUSE_COLD_START,
	CAUSE_BLOCKING_SYNC,
	CAUSE_HOST_CODE,
	CAUSE_TRACER,
	CAUSE_UNEXPLAINED,
	CAUSE_COUNT
};

enum confidence {
	CONFIDENCE_INFERRED, /* also that of `unexplained` */
	CONFIDENCE_MEASURED,
};

/* Only a stall loses time: the others have lost_ns 0. */
enum role {
	ROLE_STALL,
	ROLE_BACK_PRESSURE, /* a call held up while its own earlier work ran */
	ROLE_WARM_UP,	    /* a first-use cost before the program settled into its loop */
	ROLE_HARMLESS,	    /* on a thread that launches no work, or after the last launch */
	ROLE_WAITED, /* a rank asleep through another rank's stall, which is charged with the time
		      */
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
	char evidence[400]; /* or what would let cudalat see */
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

/* The call of a gap is the launch that ended it; that of a wake is the synchronize. */
struct outlier {
	/* Its place by lost time, from 1: the same for one trace and threshold, however ranked. */
	uint32_t id;
	enum phase phase;
	enum role role;
	const struct process *process;
	int64_t start_ns, end_ns; /* of the phase */
	int64_t wall_ns;	  /* start_ns as time since 1970, or UNKNOWN_NS */
	int64_t usual_ns, excess_ns, lost_ns;
	int64_t lost_idle_ns; /* the part of lost_ns with the GPU idle for us, or UNKNOWN_NS */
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
	bool within_tracing_cost;   /* tracing itself can account for half of it or more */
	const struct timeline *timeline; /* for the first options.timelines by lost time */

	enum cause cause;
	enum confidence confidence;
	const char *culprit; /* or NULL */
	const char *subject; /* the culprit less what differs between repeats, or NULL */
	const struct stack *culprit_stack;     /* or NULL */
	bool culprit_stack_of_first_launch;    /* which need not be the launch that is to blame */
	const struct process *culprit_process; /* another traced process, or NULL */
	const char *evidence;		       /* one sentence without a full stop */
	const char *advice;		       /* one thing to try */
	const struct group *group;
};

/* Outliers of one role, cause and culprit; where there is no culprit, of one phase and call. */
struct group {
	const struct outlier *worst;
	uint64_t count;
	int64_t lost_ns, excess_ns; /* an instant that several share counts once */
	int64_t period_ns;	    /* 0 unless they come at regular intervals */
	/* Both 0, unless they grow with run time: the median excess of the first and last third. */
	int64_t early_excess_ns, late_excess_ns;
};

/* Tries every cause that can occur in the outlier's phase, its own first. Returns how many. */
size_t outlier_suspects(const struct outlier *outlier, struct suspect suspects[CAUSE_COUNT]);

/* As users see them: "delay", "gpu-busy", "measured", "back-pressure", "cannot see". */
const char *phase_name(enum phase phase);
const char *cause_name(enum cause cause);
const char *confidence_name(enum confidence confidence);
const char *role_name(enum role role);
const char *answer_name(enum answer answer);

#endif
