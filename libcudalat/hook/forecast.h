/*
 * Which call will next wait long for the GPU. When such a wait ends the GPU is idle, so a stack
 * taken then delays the job's next step. One taken as it begins is hidden behind the GPU's work.
 */
#ifndef HOOK_FORECAST_H
#define HOOK_FORECAST_H

#include "evidence/evidence.h"
#include "record/api.h"

/* One thread's. Zeroed at first. A loop may make quick calls of the function that waits, too. */
struct forecast {
	enum api_number api; /* of the last long wait */
	uint32_t calls;	     /* of that function, since then */
	uint32_t period;     /* its calls from the long wait before to that one; 0 if unknown */
	bool has_repeated;   /* the period before was the same */
};

/* For each call, as it is entered. */
static inline bool forecast_expects_wait(struct forecast *forecast, enum api_number number)
{
	return number == forecast->api && ++forecast->calls == forecast->period &&
	       forecast->has_repeated;
}

static inline void forecast_learn(struct forecast *forecast, enum api_number number,
				  int64_t waited_ns)
{
	unsigned call_class = apis[number].call_class;
	uint32_t period = number == forecast->api ? forecast->calls : 0;

	if (waited_ns >= LONG_GAP_NS &&
	    (class_synchronizes(call_class) || call_class == CUDALAT_CLASS_COPY))
		*forecast = (struct forecast){ number, 0, period, period == forecast->period };
}

#endif
