/* What a CPython in this process tells, with no link to libpython. */
#ifndef EVIDENCE_PYTHON_H
#define EVIDENCE_PYTHON_H

#include <stdbool.h>
#include <stdint.h>

#include "gate.h"

/* What an omission calls them. */
#define PYTHON_LINES "Python's lines"

struct python_frame {
	uint32_t line;
	uint32_t function; /* ids of text.h */
	uint32_t file;
};

/* Enough for the frames that are kept, with the interpreter's own between them. */
#define MAX_LINKS 80
/* Of a stack that is too deep, so many links from its outer end are kept. */
#define OUTER_LINKS 8

struct python_link {
	uintptr_t frame, code; /* `code` is 0 in the interpreter's own */
	long offset;	       /* into the bytecode */
};

/* Where a thread is in each of its frames, innermost first. Unlike names, these are quick to read.
 */
struct python_links {
	int count, outer_count;
	struct python_link inner[MAX_LINKS], outer[OUTER_LINKS];
};

/* Held while reading frames, and closed before the interpreter frees them. */
extern struct gate python_gate;

/* Has collections recorded from now on. Needs no GIL and waits for none. */
void python_start(void);

/* False, and noted for the report, if the layout of this interpreter's frames is not known. */
bool python_frames_start(void);

/* The calling thread's frames, innermost first. Returns how many. Needs no GIL. */
uint32_t python_frames(struct python_frame *frames, uint32_t most);

/*
 * The same in two steps, for the PyThreadState of another thread, which may go on after the first.
 * Only for the sampling thread. The first returns whether the thread runs Python.
 */
bool python_peek_links(uintptr_t thread, bool is_running, struct python_links *links);
uint32_t python_describe_links(const struct python_links *links, struct python_frame *frames,
			       uint32_t most);

/* Whether python_start() found a Python of any kind. */
bool python_is_here(void);

/* Whether some thread is in the garbage collector. */
bool python_is_collecting(void);

#endif
