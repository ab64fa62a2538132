/*
 * All that is known around one stall. The rules in cause/ see nothing else.
 *
 * It is filled in three steps, as the trace is read: phases.c finds the stall, surroundings.c adds
 * the calls and work around it, and evidence.c adds the events that come late.
 */
#ifndef ANALYZE_SCENE_H
#define ANALYZE_SCENE_H

#include "evidence.h"
#include "history.h"
#include "outlier.h"
#include "usual.h"

/* A thread's counters are read around a stall, so they only bound what fell inside it. */
struct bounds {
	int64_t least, most;
};

struct thread_facts {
	int64_t covered_ns; /* how much of the stall the readings speak for */
	int64_t outside_ns; /* and how much time besides */
	struct bounds running, runnable, asleep;
	bool runnable_unknown; /* then it is part of `asleep` */
	int64_t system_ns, children_ns;
	uint64_t minor_faults, major_faults, sleeps, preemptions;
	int cpu, numa_node; /* -1 if unknown */
};

/* The spans of one kind, and how much of the stall they cover. */
struct span_facts {
	int64_t own_ns, other_ns, unowned_ns; /* on the stalled thread, on another, on none */
	bool in_call;			      /* one of its own or nobody's fell in the call */
	uint32_t detail;		      /* of the one that covers most */
	int64_t end_ns;
};

/* Some work, and how much of the stall it and its like cover together. */
struct cover {
	struct work work; /* the one that covers most */
	int64_t ns;
	int64_t last_end_ns;
};

/* What other ranks need to know of a stall that has been judged. */
struct past_stall {
	const struct process *process; /* NULL stands for no stall */
	struct interval during;	       /* in job time */
	enum cause cause;
	const struct name *name; /* of the work that followed */
	bool asleep;
};

struct scene {
	struct outlier outlier; /* first: a kept outlier leads back to its scene */
	struct tracee *tracee;
	struct gpu *gpu;

	/* The stall itself. */
	struct interval phase;
	struct pieces stalled; /* the phase, less the share that slow calls took of a gap */
	struct pieces exposed; /* the parts of it in which the stream had nothing else to run */
	struct call call;
	struct work work; /* the call's first operation */
	int64_t turn_ns;  /* when the stream's earlier work ended; 0 if unknown */
	int64_t thread_stream,
		thread_end_ns; /* of the thread's latest work; the end is 0 if none */
	int64_t idle_ns;       /* how long the GPU had had none of our work when the call began */
	bool timed;	       /* there were device times */
	bool launcher;	       /* its thread launches work */
	bool first_use;	       /* of this kernel, call or place */
	bool unsettled;	       /* the program had not yet settled into its loop */
	struct habit habit;    /* of the call or place, before the stall */
	struct watch watch;    /* and after it */
	uint8_t scheduling;
	unsigned int slice_delays; /* of the GPU's latest launches, those a time slice late */
	const char *affinity;	   /* or NULL */

	/* Our other work on the GPU. */
	struct cover kernels, fillers; /* of other streams; those that fill the GPU alone */
	double crowding;	       /* the share of the GPU that the kernels held, on average */
	struct cover copies;	       /* of other streams, in the same direction */
	struct work ender;	       /* of another stream, the last to end by the phase's end */
	struct work channel_blocked;   /* of another stream on our channel: freed as we start */
	struct work drained;	       /* the last to end of all launched before the call */
	struct work head;	       /* the first of them to end during the call */
	unsigned int outstanding;      /* how many were unfinished as the call began */
	int64_t busy_ns;	       /* how much of the phase the GPU ran any of it */

	/* Another traced process's work on the same GPU. */
	struct cover foreign;
	struct tracee *foreign_tracee;

	/* Another rank's stall, which this rank slept through. */
	struct past_stall awaited;

	/* The call of another thread or process that most likely held this one up. */
	struct {
		struct past_call call;
		struct tracee *tracee;
		struct interval during; /* on our clock */
		const struct stack *stack;
	} holder;

	/* The stalled thread's other calls. */
	int64_t in_calls_ns;	       /* how much of the stall they cover */
	unsigned int calls;	       /* how many fell in it */
	struct past_call longest_call; /* of those in a gap */
	struct past_call resumed;      /* the one after the longest pause in a gap */
	struct past_call load;	       /* the last load of a module in the stall or just before */
	int64_t loading_ns;	       /* how much of the stall such loads cover */
	struct past_call next_launch;  /* the first launch of a kernel from the phase's end on */

	/* What came late. */
	struct thread_facts thread;
	struct span_facts spans[SPAN_KINDS];
	int64_t tracer_on_cpu_ns; /* the tracer's own thread ran on the stalled thread's CPU */
	struct cudalat_throttle throttle;   /* summed; no `cgroup` if there was none */
	struct cudalat_neighbour neighbour; /* the nearest in time; no `program` if none */
	unsigned int other_neighbours;	    /* listed with it */
	bool evidence_lost;
};

/* Looks at the calls and work around the stall, in every process. */
void surroundings_gather(struct scene *scene);

/* Draws them. Release the result with g_free(). */
struct timeline *timeline_draw(const struct scene *scene);

/* How far past a stall's end its surroundings reach. */
#define SURROUNDINGS_NS (2 * MS)

#endif
