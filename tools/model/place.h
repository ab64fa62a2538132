/* The frames of a stack that tell a user where something happened. */
#ifndef MODEL_PLACE_H
#define MODEL_PLACE_H

#include <glib.h>

#include "process.h"
#include "read/symbols.h"

struct symbol frame_symbol(struct symbols *symbols, const struct process *process,
			   const struct frame *frame);
const char *base_name(const char *path);
/* Such as "main() train.py:21". For g_free(). */
char *python_text(const struct frame *frame);

/*
 * The innermost library frame that says something, and the user's own frame that led to it, as in
 * "_next_data() dataloader.py:1412, from main() train.py:21". Either may be all there is. NULL if
 * the stack is NULL or empty. For g_free().
 */
char *place_text(struct symbols *symbols, const struct process *process, const struct stack *stack);

/* For a flame graph: the user's frames, outermost first, and then that library frame. */
GPtrArray *place_frames(struct symbols *symbols, const struct process *process,
			const struct stack *stack);

/* How much of the user's code counts as one place. */
enum grain {
	GRAIN_LINE,	/* its innermost line */
	GRAIN_FUNCTION, /* the function of that line */
	GRAIN_ENTRY,	/* the function through which a library or the thread's start led there */
};

/* Such as "main() train.py:21", or "main() train.py". NULL if none is the user's. For g_free(). */
char *users_place(struct symbols *symbols, const struct process *process, const struct stack *stack,
		  enum grain grain);
/* Whether the stack, which may be NULL, passes through a function as users_place() gives it. */
bool passes_through(struct symbols *symbols, const struct process *process,
		    const struct stack *stack, const char *function);

/* The index of the innermost Python frame that is the user's, or else their count. */
size_t first_users_frame(const struct stack *stack);
/* That frame of a stack, which may be NULL; or NULL. */
const struct frame *users_frame(const struct stack *stack);

/* Whether a Python frame is neither a library's nor generated. */
bool is_users_frame(const struct frame *frame);

/* The first native frame past CUDA, and past the functions that nvcc makes for each kernel. */
size_t first_frame_past_cuda(struct symbols *symbols, const struct process *process,
			     const struct stack *stack);

#endif
