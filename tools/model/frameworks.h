/* All that cudalat knows of frameworks: one table from a frame or range to a label and advice. */
#ifndef MODEL_FRAMEWORKS_H
#define MODEL_FRAMEWORKS_H

#include "catalog.h"

enum activity {
	/* What a thread under such a frame is doing. */
	ACTIVITY_LOADING_DATA,
	ACTIVITY_COMPILING, /* or tuning */
	ACTIVITY_SAVING,
	/* The same as compiling, but only where a sample shows the thread outside CUDA's calls. */
	ACTIVITY_PLANNING,
	/* What a thread that is blocked under such a frame waits for. */
	ACTIVITY_AWAITING,    /* whatever comes next from a queue or an event loop */
	ACTIVITY_CALLING_OUT, /* the answer to a question of its own */
	ACTIVITY_COLLECTIVE,  /* the other ranks */
	/* A process that has such a frame, or a thread of that name, serves no requests. */
	ACTIVITY_TRAINING,
	/* Whose compiler made a module that is loaded from here. No label: it came ready-made. */
	ACTIVITY_LOADING_CODE,
	/* Whose advice fits, if the thread is known to be doing this. */
	ACTIVITY_ALLOCATING,
	ACTIVITY_COPYING,
	ACTIVITY_LAUNCHING,
	/* An allocator that keeps what the program frees, until it is told to or runs out. */
	ACTIVITY_CACHING,
	/* A thread under such a frame, but in no recorded call, is in one that has no hook. */
	ACTIVITY_CUDA,
	/* What a frame is worth as a place. */
	ACTIVITY_SYSTEM,    /* the C library */
	ACTIVITY_PRIMITIVE, /* a wait that many libraries are built on */
	ACTIVITY_LIBRARY,   /* not the user's own */
	ACTIVITY_PLUMBING,  /* says nothing: a wrapper, or generated code */
};

struct known_code {
	enum activity activity;
	/* Part of the path of a Python file or a library, from a '/' on. NULL: any frame. */
	const char *path;
	const char *name;  /* how the function, method, operator or range begins. NULL: any */
	const char *label; /* such as "PyTorch's DataLoader" */
	const char *advice;
	/* If some variable's value has the text `in_force`, `further_advice` is given in its place.
	 */
	const char *in_force, *further_advice;
};

/* These return the row that matches, or NULL. Of a stack, which may be NULL, the innermost. */
const struct known_code *known_frame(const struct frame *frame, enum activity activity);
const struct known_code *known_stack(const struct stack *stack, enum activity activity);

/* The outermost row of a loader, a compiler or a checkpoint, or NULL. Quick when it is repeated. */
const struct known_code *known_task(const struct stack *stack);

static inline enum activity task_activity(const struct known_code *task)
{
	return task->activity == ACTIVITY_PLANNING ? ACTIVITY_COMPILING : task->activity;
}

/* Whether it is at a queue or an event loop, and not in work that one of those has started. */
bool awaits_next_item(const struct stack *stack);

/* The row's advice for a process with these settings. */
const char *known_advice(const struct known_code *code, const struct catalog *catalog);

/* The first advice of the stack's row, or NULL. */
const char *framework_advice(const struct stack *stack, enum activity activity);

#endif
