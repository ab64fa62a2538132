/*
 * A stall's context: all that is known around one candidate. The rules see nothing else.
 *
 * It is filled in as the trace is read: surroundings.c adds the calls and work around the stall,
 * and evidence.c and whereabouts.c the events that are written late.
 */
#ifndef CAUSE_CONTEXT_H
#define CAUSE_CONTEXT_H

#include "detect/detector.h"
#include "model/frameworks.h"
#include "model/thread_place.h"
#include "outlier.h"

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
	int32_t tid;
	int64_t end_ns;
};

/* Some work, and how much of the stall it and its like cover together. */
struct cover {
	struct work work; /* the one that covers most */
	int64_t ns;
	int64_t last_end_ns;
};

/* Calls that are slow by themselves, by the cause that each stands for. */
enum chore {
	CHORE_MEMORY,
	CHORE_GRAPH,
	CHORE_OTHER,
	CHORE_COUNT, /* also: an ordinary call */
};

enum chore chore_of(const struct api *api, uint32_t flags);

/* What other ranks need to know of a stall that has been judged. */
struct past_stall {
	const struct process *process; /* NULL stands for no stall */
	struct interval during;	       /* in job time */
	enum cause cause;
	guint name_hash; /* of the work that followed */
	bool asleep;
};

/* What it points to in a catalog must be listed in backlog_mark(), or it may be evicted. */
struct stall_context {
	struct candidate stall;
	const struct detector *detector;
	struct model *model;
	const struct process *process;
	int64_t excess_ns; /* set once the usual is decided, before any rule runs */

	/* Our other work on the GPU. */
	struct cover kernels, fillers; /* of other streams; those that fill the GPU alone */
	double crowding;	       /* the share of the GPU that the kernels held, on average */
	struct cover copies;	       /* of other streams, in the same direction */
	struct work last_ended;	       /* of another stream, the last to end by the phase's end */
	struct work nearest_end;       /* another stream's kernel that ended nearest to that */
	struct work longest_node;      /* of a slow graph that is traced by node */
	struct work channel_blocked;   /* of another stream on our channel: freed as we start */
	struct work drained;	       /* the last to end of all launched before the call */
	struct work head;	       /* the first of them to end during the call */
	unsigned int outstanding;      /* how many were unfinished as the call began */
	int64_t busy_ns;	       /* how much of the phase the GPU ran any of it */
	int64_t exposed_idle_ns;       /* how much of the exposed part it ran none */
	/* How much of the phase's beginning lies beyond the analysis's memory of work, or calls. */
	int64_t forgotten_work_ns, forgotten_calls_ns;
	const struct timeline *timeline; /* or NULL */

	/* Another traced process's work on the same GPU. */
	struct cover foreign;
	const struct process *foreign_process;

	/* Another rank's stall, which this rank slept through. */
	struct past_stall awaited;

	/* The call of another thread or process that most likely held this one up. */
	struct {
		struct past_call call;
		const struct process *process;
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
	struct {
		int64_t ns, longest_ns;
		const struct api *longest;
	} chores[CHORE_COUNT]; /* of a gap */
	bool freed_to_pool;    /* before a wake, and since its last synchronize */

	/* What came late. */
	struct thread_place place; /* the next are what its stack shows, in a gap */
	const struct known_code *loader, *compiler, *saver;
	int64_t stopped_ns; /* how much of the stall the whole process stood still */
	bool stopped_by_kernel;
	/* Of struct stall_context: they are judged in place of the whole gap. Mostly NULL. */
	GArray *slices;
	bool has_evidence; /* of its own process, which evidence_release() frees */
	struct thread_facts thread;
	struct span_facts spans[SPAN_KINDS];
	int64_t tracer_on_cpu_ns; /* the tracer's own thread ran on the stalled thread's CPU */
	struct cudalat_throttle throttle;   /* summed; no `cgroup` if there was none */
	struct cudalat_neighbour neighbour; /* the nearest in time; no `program` if none */
	unsigned int other_neighbours;	    /* listed with it */
	const struct stack *stack;	    /* or NULL */
	const struct stack *host_function;  /* that held its stream, or NULL */
	const struct stack
		*caller; /* the Python that waits for this thread, if it runs none; or NULL */
	bool stack_of_first_launch;
	bool stack_of_earlier_call; /* in the gap, and not of the launch that ended it */
	bool evidence_lost;
	bool evidence_pending; /* it is judged before all that is written late has been read */
	bool refuted;	       /* late records show that it was no stall, or leave that in doubt */
};

/* How far past a stall's end its surroundings reach, and how late its evidence may be written. */
#define SURROUNDINGS_NS (2 * MS)
#define EVIDENCE_DELAY_NS (3 * SECOND)

/*
 * Each adds what one process knows: the stall's own, or another. Processes may come in any order,
 * but for each the surroundings come first.
 */
void surroundings_gather(struct stall_context *context, const struct order *order);
void evidence_gather(struct stall_context *context, struct model *model);
/* The same for its own process alone, and as one whole. */
void evidence_gather_unsliced(struct stall_context *context);
void evidence_release(struct stall_context *context);

/* Parts of evidence_gather(). The first needs the stack and the stops. */
void whereabouts_gather(struct stall_context *context);
GArray *slices_cut(const struct stall_context *context);
/* A slice with its share of the whole's idle time. `repeats` is room for its share of those. */
struct stall_context slice_at(const struct stall_context *whole, size_t index,
			      struct repeats *repeats);

/* Draws the stall's own surroundings. */
const struct timeline *timeline_draw(const struct stall_context *context);

/* The cause that the rules name. */
enum cause find_cause(const struct stall_context *context);

/* Puts a stall into words. Only `stall.exposed` counts as lost. Release it with outlier_unref(). */
struct outlier *outlier_new(const struct stall_context *context, enum cause cause, enum role role,
			    int64_t lost_idle_ns);
/* Adds every rule's answer, which costs more than all the rest. */
void outlier_list_suspects(struct outlier *outlier, const struct stall_context *context);

/* Whether the phase is the thread's time, and not the GPU's. */
static inline bool is_on_host(const struct stall_context *context)
{
	enum phase phase = context->stall.phase;

	return phase == PHASE_GAP || phase == PHASE_CALL || phase == PHASE_WAKE;
}

static inline bool covers_half(const struct stall_context *context, int64_t ns)
{
	return ns > context->excess_ns / 2;
}

static inline bool covers_most(const struct stall_context *context, int64_t ns)
{
	return ns > context->excess_ns - context->excess_ns / 5;
}

/* Whether something that ended at `ns` ended as the stall did, to within `1 / share` of it. */
static inline bool ends_with(const struct stall_context *context, int64_t ns, int share)
{
	return ABS(context->stall.during.end - ns) <=
	       30 * US + length(context->stall.during) / share;
}

#endif
