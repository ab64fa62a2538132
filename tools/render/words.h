/* Phrases that several renderers use. Each `char *` is for g_free(), and is not yet safe. */
#ifndef RENDER_WORDS_H
#define RENDER_WORDS_H

#include <glib.h>

#include "summary/ledger.h"
#include "util/units.h"

struct phrase {
	char text[80];
};

/* "1 call", "1,024 calls" */
struct phrase counted(uint64_t count, const char *noun);
/* "59 of 60 steps", "5 stalls", "1,024 gaps" */
struct phrase how_often(const struct finding *finding);
/* What to call the evidence: "measured", "inferred", or "known" where the cause is not. */
const char *evidence_label(enum cause cause, enum confidence confidence);
/* Local time, as "14:02:11.482"; "-" if unknown. */
struct phrase time_of_day(int64_t wall_ns);
/* "2026-03-01 14:02:11.482113 UTC"; "-" if unknown. */
struct phrase date_and_time(int64_t wall_ns);
/* A time on a process's clock as time since 1970, or UNKNOWN_NS. */
int64_t wall_time(const struct process *process, int64_t ns);

/* "rank 3" or "pid 4121" */
struct phrase process_label(const struct process *process);
/* With its program, both pids, container and host, as far as they are known. */
char *process_description(const struct process *process);

/* A demangled name without return type and parameters, and without long template arguments. */
char *short_name(const char *name);
/* The same for a narrow column, where a long name also loses its namespaces. */
char *list_name(const char *name);
/* No name or place is shown longer, but in JSON. */
#define NAME_CHARACTERS 240
/* At most `most` characters: template arguments go first, the deepest first, then the middle. */
char *abridge(const char *text, size_t most);
/* The kernel, copy or call that an outlier is about, in short. */
char *subject_name(const struct outlier *outlier);

/* Appends both, unless `words` is NULL or empty. */
void append_abridged(GString *text, const char *before, const char *words, size_t most);
/* Appends to a list that is separated by commas. */
void append_item(GString *list, const char *format, ...) G_GNUC_PRINTF(2, 3);

#endif
