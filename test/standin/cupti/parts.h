/* The stand-in CUPTI's parts. STANDIN_CUDA is its major version. */
#ifndef STANDIN_CUPTI_H
#define STANDIN_CUPTI_H

#include "../tool.h"

/* Begins every function that touches state; fails the one named by STANDIN_CUPTI_FAIL. */
CUptiResult begin(const char *function);
#define BEGIN()                                        \
	do {                                           \
		CUptiResult refusal = begin(__func__); \
		if (refusal)                           \
			return refusal;                \
	} while (0)

/* Tells the subscriber, and finalizes. */
void fail_fatally(void);

void activity_start(void);
void activity_stop(void);
void activity_add(const struct activity *activity);
bool activity_has_endless_work(void);
bool activity_end_spoils_graphs(void);
bool activity_traces_whole_graphs(void);

#define MAX_RECORD_BYTES sizeof(CUpti_ActivityKernel10)

/* Writes the record and returns its size. The times are on CUPTI's clock by now. */
size_t record_write(void *record, const struct activity *activity);

void clock_start(void);
/* From CLOCK_MONOTONIC to CUPTI's clock. Work that has not ended gets zeros. */
void clock_convert(struct activity *activities, size_t count);

#endif
