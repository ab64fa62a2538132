/* A job that hangs, or died in a stall, in words. */
#ifndef RENDER_HANG_H
#define RENDER_HANG_H

#include "report.h"
#include "table.h"

/* The verdict's sentence, without its full stop. */
void say_hang(GString *text, const struct analysis *analysis);
/* The same for a job that is silent but still `starting`. */
void say_start(GString *text, const struct analysis *analysis);
/* Such as "thread 662 waits for a mutex at main() job.cu:26, held by thread 670". For g_free(). */
char *silent_thread_text(const struct silent_thread *thread, size_t place_characters);
/* Up to `most` threads of the processes that hang; empty if the verdict says it all. */
struct table *hang_facts(const struct analysis *analysis, size_t most);

/* The key "threads". */
void json_silent_threads(yajl_gen json, const struct silence *silence);
/* The key "hang". */
void json_hang(yajl_gen json, const struct analysis *analysis);

#endif
