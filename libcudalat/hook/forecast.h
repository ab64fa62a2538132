/*
 * Which call will next wait long for the GPU. When such a wait ends the GPU is idle, so a stack
 * taken then delays the job's next step. Taken as the wait begins, it costs nothing.
 */
#ifndef HOOK_FORECAST_H
#define HOOK_FORECAST_H

#include "evidence/evidence.h"
#include "record/api.h"

/* One thread's. Zeroed at first. A loop may make quick calls of the function that waits, too. */
struct forecast {
	enum api_number api; /* of the last long wait */
	uint32_t period;     /* its calls from the long wait before to that one; 0 if unknown */
	uint32_t calls;	     /* since then */
};

/* For each call, as it is entered. */
static inline bool forecast_expects_wait(struct forecast *forecast, enum api_number number)
{
	return number == forecast->api && ++forecast->calls == forecast->period;
}

static inline void forecast_learn(struct forecast *forecast, enum api_number number,
				  int64_t call_ns)
{
	unsigned call_class = apis[number].call_class;

	if (call_ns < LONG_GAP_NS ||
	    !(class_synchronizes(call_class) || call_class == CUDALAT_CLASS_COPY))
		return;
	*forecast = (struct forecast){ number, number == forecast->api ? forecast->calls : 0, 0 };
}

#endif
