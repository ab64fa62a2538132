/* Names for people: demangled symbols, and the function, file and line of a return address. */
#ifndef READ_SYMBOLS_H
#define READ_SYMBOLS_H

#include <stdbool.h>
#include <stdint.h>

/* Both return a copy of a name that is not mangled. Release the result with g_free(). */
char *demangle(const char *name);
/* Without return type, template arguments and parameters: "at::native::reduce_kernel". */
char *demangle_short(const char *name);

/* The strings last until symbols_free(). */
struct symbol {
	const char *function; /* in short form; NULL if unknown */
	const char *file;     /* NULL if unknown */
	int line;
	/* Its function may be one that was inlined into `function`. */
	const char *text;    /* "step() model.cu:88", "step() libm.so+0x1a2b" or "libm.so+0x1a2b" */
	bool is_constructor; /* that function is a constructor or a destructor */
	const char *caller;  /* the same for the line that it was inlined at, or NULL */
};

struct symbols;

struct symbols *symbols_new(void);
/* Threads may share them. Each reference needs its symbols_free(). */
struct symbols *symbols_ref(struct symbols *symbols);
void symbols_free(struct symbols *symbols);

/*
 * Takes the fields of a `module` and a `frame` event. Only a file with this build id is believed:
 * the one at `path`, one that the trace in the folder `trace` (a source's path, or NULL) keeps as
 * modules/BUILD_ID, or one under /usr/lib/debug. Nothing is fetched from the network.
 */
struct symbol symbols_resolve(struct symbols *symbols, const char *trace, const char *path,
			      const char *build_id, uint64_t address);

#endif
