/*
 * CUPTI's two sets of functions, as one. The second, whose names end in _v2, came with 13.2. From
 * 13.3 the two cannot be mixed, and a process can go from the second to the first but not back. So
 * we use the second where it exists, until another profiler needs the first.
 */
#ifndef DEVICE_CUPTI_INTERFACE_H
#define DEVICE_CUPTI_INTERFACE_H

#include "clock.h"
#include "library.h"

/* Once CUPTI is loaded, and before anything redirects its symbols. */
void interface_prepare(void);

CUptiResult interface_subscribe(CUpti_CallbackFunc callback, bool needs_first);
void interface_unsubscribe(void);
CUpti_SubscriberHandle interface_subscriber(void);
bool interface_is_second(void);

/* `info` is CUPTI's, for a profiler on the second interface; NULL on the first. */
typedef void buffer_request_function(uint8_t **buffer, size_t *bytes, size_t *max_records,
				     void *info);
typedef void buffer_complete_function(uint8_t *buffer, size_t bytes, size_t used, void *info);

CUptiResult interface_register_buffers(buffer_request_function *request,
				       buffer_complete_function *complete);

/* Whether our records are user-defined; see fields.h. It may change only while none is enabled. */
CUptiResult interface_define_records(bool define);
bool interface_defines_records(void);

CUptiResult interface_enable(unsigned kind);
CUptiResult interface_disable(unsigned kind);
CUptiResult interface_set_flag(unsigned attribute, uint8_t value);
CUptiResult interface_set_clock(clock_function *clock);
CUptiResult interface_next_record(uint8_t *buffer, size_t used, CUpti_Activity **record);

/* How many records CUPTI has dropped since this was last asked. */
size_t interface_take_dropped(void);

/* The clock that CUPTI uses until it is given another. */
clock_function *interface_default_clock(void);

#endif
