/*
 * While it records kernels, CUPTI 13.0 to 13.3 leaks heap at every launch on a thread that has
 * instantiated a graph. Nothing frees it, so it is counted, and device times end at a bound.
 */
#ifndef CUPTI_LEAK_H
#define CUPTI_LEAK_H

#include <stdbool.h>

#define LEAK_REASON                                                                        \
	"this CUPTI leaks memory beside CUDA graphs; set CUDALAT_CUPTI to 13.4 or later, " \
	"or raise CUDALAT_MAX_CUPTI_LEAK"

/* For each call that CUPTI reports, on the caller's thread. */
void leak_note_call(unsigned call_class);

bool leak_is_too_large(void);

#endif
