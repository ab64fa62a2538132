/* Where a thread was for most of some time, and what it waited for. */
#ifndef MODEL_THREAD_PLACE_H
#define MODEL_THREAD_PLACE_H

#include "frameworks.h"
#include "stretches.h"

/* The thread that had what another waited for. */
struct holder {
	int32_t tid;	  /* 0 if none is known */
	bool is_guess;	  /* the lock names no owner, but no other Python thread was as busy */
	int32_t awaits;	  /* the thread that has what it waits for itself, or 0 */
	const char *name; /* may be empty */
	const struct stack *stack; /* or NULL */
};

/* All zeros says that the trace does not tell. It stands alone, but for the job's texts. */
struct thread_place {
	bool is_known;
	const struct stack *stack;     /* see vote_on_stack(); or NULL */
	const struct known_code *task; /* see known_task(); or NULL */
	bool python_is_callers;	       /* the thread runs none, and another waits for it */
	int64_t collecting_ns;	       /* some thread was in Python's garbage collector */
	int64_t in_cuda_ns; /* it was in one of NVIDIA's libraries, by the longest sample in: */
	const char *cuda_function; /* the outermost function there, or else the library */

	/* How it spent over half of the time; otherwise USE_UNKNOWN, and the rest is zeros. */
	enum time_use use;
	int64_t use_ns;
	const char *os_call;	     /* the longest of those calls, such as "read"; or NULL */
	struct thread_sample sample; /* the longest of those; zeros in an import */
	struct holder holder;
	struct holder root; /* the last of those that the holder waited for in turn */
	bool others_idle, others_work, others_listen; /* mostly; see struct stretch */

	const struct profile *profile; /* NULL in an import */
};

/* `stretches` are those of `ns` of the thread's time, or NULL. */
struct thread_place thread_place_of(struct model *model, const GArray *stretches, int64_t ns);
void thread_place_clear(struct thread_place *place);

/* Such as "the GIL", "a mutex" or "a pipe". NULL unless the thread was blocked. For g_free(). */
char *awaited_text(const struct thread_place *place);
/* Whether a thread's name, which may be NULL, tells it from the others. */
bool is_own_name(const struct model *model, const char *name);
/* Such as "thread 1179 (loader) in decode() data.py:12". For g_free(). */
char *holder_text(struct model *model, const struct holder *holder);

#endif
