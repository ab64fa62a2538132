/*
 * Traces of every format, as one source of events for each traced process.
 *
 * A source yields the events of <cudalat/events.h> in the order that the library writes them:
 * `process` first, definitions before their use, calls by exit, an operation after its call, and a
 * `progress` watermark at least every few thousand calls. Readers of other formats translate.
 */
#ifndef READ_SOURCE_H
#define READ_SOURCE_H

#include <stdbool.h>
#include <stddef.h>

#include <cudalat/events.h>

#include "util/error.h"

struct source {
	/*
	 * The next event, valid with its strings until the next call. NULL means the end if
	 * `has_ended` is then true, and otherwise "not yet: ask again later". It never blocks.
	 */
	const struct cudalat_event *(*next)(struct source *source);
	void (*close)(struct source *source);
	const char *path;
	/* How much has been read, from 0 to 1. */
	double done;
	bool has_ended;
	/* Goes back to before the first event, and lets go of its files. NULL if it cannot. */
	void (*rewind)(struct source *source);
};

struct sources {
	struct source **items;
	size_t count;
	char **left_out; /* why, for each file or followed trace in a folder that cannot be read */
	struct search *search; /* private to sources_refresh() */
};

/*
 * Opens each path: a trace folder, a folder of traces or another profiler's file. With no path, the
 * newest trace in the current folder. Damage found later comes as `loss` events, not as an error.
 * These sources never say "not yet".
 */
bool sources_open(struct sources *sources, char *const paths[], size_t count, struct error *error);

/*
 * The same, but cudalat's own traces are followed as they grow, and a folder may still be empty.
 * A source ends when its recording does, or when its process is gone: see ctf/liveness.h.
 */
bool sources_follow(struct sources *sources, char *const paths[], size_t count,
		    struct error *error);

/*
 * After sources_follow(): appends the processes that have appeared since. `items` may move, but the
 * sources do not, and another thread may be reading them. They all stay valid after an error.
 * To take them over, set `count` to 0.
 */
bool sources_refresh(struct sources *sources, struct error *error);

void sources_close(struct sources *sources);

/* Raises the soft limit, since each source holds a file open. Opening sources does this too. */
void allow_many_files(void);

#endif
