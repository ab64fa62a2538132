/* Recording one call, on the job's thread. */
#ifndef HOOK_CALL_H
#define HOOK_CALL_H

#include "record/api.h"
#include "record/device_source.h"
#include "record/ring.h"
#include "record/words.h"

/* Before the first recording. */
void calls_prepare(void);

/* Libraries ask for a device's attributes before every launch. Only a few are worth a record. */
bool call_attribute_is_slow(int attribute);

/*
 * Around a driver call, with this_thread.busy set. They leave errno alone. The first returns when
 * the call was entered, or the runtime call around it. `observe` may be NULL.
 */
int64_t call_enter(enum api_number number);
void call_exit(enum api_number number, const word words[MAX_WORDS], int result,
	       call_observer *observe);

/* Without hooks, a hold stops a thread here, after its call. */
void call_wait_at_exit(void);

/* Between the two: a record with this id will follow, from CUPTI or from a host function. */
void call_correlate(uint32_t correlation, bool host_function);

/* From an observer: the call counts as having lasted until now. */
void call_extend(void);

/* On a proxy, after its call: the id that CUPTI gave it, if any. */
bool call_take_correlation(uint32_t *correlation);

/* Around a runtime call. The exit is due only if the entry returns true. */
bool runtime_call_enter(enum api_number number);
void runtime_call_exit(int result);

/* What recording one call takes, measured on this thread without recording anything. */
uint32_t call_measure_cost(void);

/* The id of a stack that names a function of the job, or 0. */
uint32_t call_identify_function(word function);

#endif
