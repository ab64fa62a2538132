/*
 * CUPTI 13.0 to 13.3 leaks heap at every kernel launch of a thread that has instantiated a graph,
 * or has launched one that is traced whole. Only finalizing stops it, so it is counted.
 */
#ifndef CUPTI_LEAK_H
#define CUPTI_LEAK_H

#include <stdbool.h>

#define LEAK_REASON "this CUPTI leaks memory beside CUDA graphs, and reached CUDALAT_MAX_CUPTI_LEAK"

/* For each call that CUPTI reports, on the caller's thread. */
void leak_note_call(unsigned call_class);

/* Whether the user has set a bound, and this CUPTI could reach it. */
bool leak_is_bounded(void);
bool leak_is_too_large(void);

/* Says once that it has become large, and goes on. */
void leak_complain(void);

/* Finalizing frees it. */
void leak_forget(void);

#endif
