/*
 * Records a made-up process with the library's own pairing, strata and retention, but with no
 * clock or thread. So the same records always give the same two traces, one whole and one bounded.
 */
#ifndef TEST_BOUND_RECORDER_H
#define TEST_BOUND_RECORDER_H

#include "libcudalat/record/ring.h"

#define BEGAN_NS 100000000000
#define THREAD 7

void recorder_start(const char *whole, const char *bounded, uint64_t max_bytes);
void recorder_stop(int64_t ns);

/* A stack's id is the line of its innermost frame. The kernel's handle is that line too. */
void recorder_kernel(uint32_t line, const char *name);
void recorder_call(struct raw_call call);
void recorder_event(const struct cudalat_event *event);
/* Operations are held back until the next flush, as CUPTI does. */
void recorder_operation(struct cudalat_operation operation);
void recorder_flush(int64_t ns);

#define RECORD(NAME, name, ...) \
	recorder_event(&(struct cudalat_event){ CUDALAT_EVENT_##NAME, .name = { __VA_ARGS__ } })

#endif
