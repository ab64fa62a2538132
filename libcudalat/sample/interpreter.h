/* The threads of this process's Python, and its GIL. Only the main interpreter is looked at. */
#ifndef SAMPLE_INTERPRETER_H
#define SAMPLE_INTERPRETER_H

#include <stdbool.h>
#include <stdint.h>

#include "evidence/python.h"

/* Why the GIL cannot be watched; NULL if it can, or if there is no Python. */
const char *gil_obstacle(void);

/* Whether a thread that waits on this futex waits for the GIL. */
bool gil_has_futex(uintptr_t address);

/* The thread that holds it, or 0. */
int32_t gil_holder(void);

/* The threads that Python knows. Returns how many, or 0 if there are more than `most`. */
unsigned interpreter_threads(int32_t *tids, unsigned most);

/* False for a thread that runs no Python. */
bool interpreter_links(int32_t tid, bool is_running, struct python_links *links);

/* Innermost first; none for a thread that runs no Python. Returns how many. */
uint32_t interpreter_frames(int32_t tid, bool is_running, struct python_frame *frames,
			    uint32_t most);

#endif
