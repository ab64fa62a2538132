/* Where a verb writes. A file is replaced only once all of the new one is written. */
#ifndef CMD_OUTPUT_H
#define CMD_OUTPUT_H

#include <stdio.h>

#include "read/source.h"

struct output {
	FILE *file;
	const char *name;
	char *target, *draft; /* NULL unless it is a regular file */
};

/*
 * A `path` of NULL or "-" is standard output. An existing file is replaced only if it is none of
 * the `sources`, and is empty or begins with `signature`, which may be NULL.
 */
bool output_open(struct output *output, const char *path, const char *signature,
		 const struct sources *sources);
/* Keeps what was written only if it is `complete`. Returns the exit status. Both complain. */
int output_close(struct output *output, bool complete);

/* For verbs that only write to standard output. */
int finish_standard_output(void);

/* False if a write would still have to wait for the reader after `wait_ms`. */
bool has_room(int descriptor, int wait_ms);

#endif
