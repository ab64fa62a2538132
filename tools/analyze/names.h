/* The text that all processes of a job share, each string kept once. */
#ifndef ANALYZE_NAMES_H
#define ANALYZE_NAMES_H

#include <glib.h>

#include "process.h"

#define OPERATION_KINDS (CUDALAT_OPERATION_COPY_OTHER + 1)

/* A kernel's name, or a kind of copy. */
struct name {
	const char *raw;
	char *full, *brief; /* made when first asked for */
	bool collective;
	struct histogram queue, delay, run;
};

struct names {
	GHashTable *texts, *kernels;
	size_t bytes;
	struct name *kinds[OPERATION_KINDS];
};

void names_init(struct names *names);
void names_clear(struct names *names);

/* Past a limit on all text together, both give a name that says so. */
const char *names_text(struct names *names, const char *text);
struct name *names_kernel(struct names *names, const char *mangled);

/* Demangled, in full or without arguments. NULL for NULL. */
const char *name_full(struct name *name);
const char *name_brief(struct name *name);

#endif
