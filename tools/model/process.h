/* What a trace says about each process, and how far to trust it. */
#ifndef MODEL_PROCESS_H
#define MODEL_PROCESS_H

#include <stddef.h>

#include <cudalat/events.h>

#include "util/interval.h"

/* A native frame has a `module`; a Python frame has `function`, `file` and `line` instead. */
struct frame {
	const char *module, *build_id;
	uint64_t address;
	const char *function, *file;
	uint32_t line;
	enum cudalat_frame_kind kind; /* imports put operators and ranges among Python's frames */
};

/* Innermost first. */
struct stack {
	struct frame *native, *python;
	size_t native_count, python_count;
	unsigned int extra_refs;
	bool in_use; /* since the last eviction */
	/* What known_task() found, when it had so many frames. */
	const struct known_code *task;
	size_t task_frames;
};

/* A reference keeps a stack alive after its table has evicted it. Both accept NULL. */
const struct stack *stack_ref(const struct stack *stack);
void stack_unref(const struct stack *stack);

struct totals {
	uint64_t calls;
	uint64_t operations; /* on the GPU: host functions are left out */
	uint64_t paired;
	uint64_t dropped; /* calls and device records that the recording lost */
	uint64_t bad_timestamps;
	uint64_t estimated;	/* operations whose times are from mode light */
	uint64_t missing;	/* launches whose device record never came */
	uint64_t captured;	/* calls that went into a graph and did not run */
	uint64_t failed;	/* calls that returned an error */
	uint64_t unknown_delay; /* operations that may have awaited something unrecorded */
	uint64_t invalid;	/* events that make no sense, or lie past a limit: left out */
};

/* One GPU as one process uses it. Without device times there is one, with `ordinal` -1. */
struct device {
	int ordinal;
	int numa_node; /* -1 if unknown */
	unsigned int multiprocessors;
	const char *uuid, *name; /* empty if unknown */
	uint64_t operations;
	int64_t wall_ns; /* from the start of its first operation to the end of its last */
	int64_t busy_ns; /* running this process's work */
	int64_t lost_ns;
	int64_t lost_idle_ns; /* the part of lost_ns in which it ran none of this process's work */
};

/* All losses of one kind. */
struct loss {
	uint64_t times; /* 0: there were none */
	uint64_t count; /* see enum cudalat_loss_kind */
	int64_t start_ns, end_ns;
	const char *reason; /* of the first */
};
#define LOSS_KINDS (CUDALAT_LOSS_DAMAGE + 1)

/* A stretch in which a capability was missing. */
struct blind_spot {
	enum cudalat_capability capability;
	bool whole_run;
	int64_t start_ns, end_ns;
	const char *reason; /* with the remedy; never empty */
};

/* Still under way when the trace ends. */
struct unfinished {
	bool returned; /* the call did; its work is not known to have ended */
	int32_t tid;
	uint64_t correlation;
	const char *api;
	const char *name; /* NULL if no kernel is known */
	int64_t enter_ns, age_ns;
	bool is_collective;
};

/* The last that the process has begun on one communicator. */
struct latest_collective {
	uint64_t communicator, sequence;
};

struct setting {
	const char *name, *value;
};

/* Evidence that was partly left out, as when a table was full. */
struct omission {
	const char *what, *reason;
};

/* The calls of one function that returned one error. */
struct failure {
	const char *api;
	uint16_t code;
	uint64_t count;
	const struct process *process; /* of the first */
	int64_t first_ns;
};

/*
 * Times are on the process's own clock, and strings may be empty. The model fills in what the
 * trace states outright; the copy in a snapshot also has what the later stages found.
 */
struct process {
	size_t index; /* in analysis.processes */
	const char *path;
	int32_t pid, host_pid, rank; /* rank is -1 if unknown */
	const char *mode, *program, *host, *container, *version;
	const char *boot_id; /* NULL until the trace has introduced the process */
	bool attached;
	bool imported;	/* from another profiler */
	bool clean_end; /* otherwise it was killed, still runs, or its trace was cut */
	bool device_times;
	/* Old chunks were overwritten: counts cover the whole run all the same. */
	bool tallied;
	struct interval thinned; /* the stretch of which only excerpts are left; or all zeros */

	int64_t first_ns, last_ns; /* of all that it recorded */
	int64_t wall_offset_ns;	   /* added to a time, gives that since 1970; or UNKNOWN_NS */
	int64_t job_offset_ns;	   /* added to a time, gives the job's: one clock for all */
	int64_t start_up_ns;	   /* up to its first GPU operation; or UNKNOWN_NS */
	int64_t start_up_calls_ns; /* the part of that spent in CUDA calls */
	int64_t lost_ns;

	struct totals totals;
	uint32_t awaited; /* device records that had not come by the end */
	struct loss losses[LOSS_KINDS];
	struct blind_spot *blind_spots;
	size_t blind_spot_count;
	struct unfinished *unfinished; /* oldest first */
	size_t unfinished_count;
	struct latest_collective *collectives;
	size_t collective_count;
	struct omission *omissions;
	size_t omission_count;

	/* What tracing cost. */
	uint32_t call_cost_ns; /* for each call; 0 if unknown */
	int64_t tracer_ns;     /* the tracer's timed work on the job's own threads */
	/* CUPTI's estimated cost, in all, for the operations that the trace still has one by one.
	 */
	int64_t cupti_ns;
	int64_t graph_build_ns; /* of the calls that the trace still has */
	uint64_t kept_operations;
	uint64_t estimated_graphs;
	int64_t recording_began_ns; /* before first_ns if old chunks are gone; 0 if unknown */

	struct device *devices;
	size_t device_count;
	struct setting *settings;
	size_t setting_count;
};

/* Such as "device times". */
const char *capability_name(enum cudalat_capability capability);

/* False also if the traces do not say. */
bool share_a_host(const struct process *a, const struct process *b);
/* Equal for the processes that do; one with no host has its `index`. Release it with g_free(). */
char *host_key(const char *boot_id, const char *host, size_t index);

static inline int64_t job_time(const struct process *process, int64_t ns)
{
	return clamp_time(ns + process->job_offset_ns);
}

static inline int64_t own_time(const struct process *process, int64_t job_ns)
{
	return clamp_time(job_ns - process->job_offset_ns);
}

#endif
