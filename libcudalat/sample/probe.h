/* One look at one thread, and its way into the trace. */
#ifndef SAMPLE_PROBE_H
#define SAMPLE_PROBE_H

#include "unwind.h"
#include "wait.h"

struct probe {
	int32_t tid; /* 0 if it holds nothing */
	enum cudalat_sample_role role;
	enum cudalat_thread_state state;
	uint8_t flags;
	int64_t cpu_ns; /* of a thread that is not running */
	struct wait wait;
	char name[16];
	struct native_stack native;
	uint32_t python_depth;
	struct python_frame python[PYTHON_DEPTH];
};

/* What a probe's stacks are made from. It is read quickly, since the thread may soon go on. */
struct raw_stacks {
	bool is_new; /* otherwise the probe has them already */
	struct registers registers;
	struct python_links python;
};

/*
 * If `probe` is an earlier one of a thread that has not run since, this is quick. A running thread
 * gets only Python frames. False if the thread has ended, or woke up each time that it was read.
 */
bool probe_take(struct probe *probe, int32_t tid, enum cudalat_sample_role role);

/* The same in two steps. If the thread goes on after the first, it gets only Python frames. */
bool probe_read(struct probe *probe, int32_t tid, enum cudalat_sample_role role,
		struct raw_stacks *stacks);
void probe_describe(struct probe *probe, const struct raw_stacks *stacks);

/* Whether a thread that was asleep has not run since. */
bool probe_still_holds(const struct probe *probe);

/*
 * `stall` has the times, the victim, and whether that is in a call. Returns about how many bytes of
 * trace a new stack will take.
 */
size_t probe_record(const struct probe *probe, const struct cudalat_sample *stall);

#endif
