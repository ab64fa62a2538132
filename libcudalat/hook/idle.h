/*
 * Whether all of a running job's GPU work ends, told without CUPTI and without harm to the job.
 * Waiting for a whole context ruins any capture that is open in it, and most calls that wait do so
 * with the driver locked, so that an endless kernel would hang every thread.
 */
#ifndef HOOK_IDLE_H
#define HOOK_IDLE_H

#include "record/api.h"
#include "record/words.h"

enum idle_answer {
	IDLE_YES,
	IDLE_NO,
	IDLE_CANNOT_TELL,
};

/* Unless the answer is no, it leaves the job's calls held. `hooked` if we saw all earlier ones. */
enum idle_answer idle_await(bool hooked);

bool idle_has_open_capture(void);

static inline bool idle_call_matters(enum api_number number)
{
	return apis[number].call_class == CUDALAT_CLASS_CAPTURE_BEGIN ||
	       apis[number].call_class == CUDALAT_CLASS_CAPTURE_END ||
	       (number >= API_cuCtxCreate_v2 && number <= API_cuCtxCreate_v4);
}

/* From the hooks, recording or not: makes a call that matters. */
int idle_forward(enum api_number number, void *real, const word words[MAX_WORDS]);

#endif
