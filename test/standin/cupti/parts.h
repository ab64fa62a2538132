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

/* As cuptiGetVersion gives it, from STANDIN_CUPTI_VERSION. */
uint32_t version(void);

/* From 13.3 each interface refuses a process that uses the other. */
CUptiResult begin_on(int interface, const char *function);
#define BEGIN_ON(interface)                                          \
	do {                                                         \
		CUptiResult refusal = begin_on(interface, __func__); \
		if (refusal)                                         \
			return refusal;                              \
	} while (0)
bool is_refused(int interface);

/* The faults of particular versions that a launch can meet. */
void faults_launching(enum standin_launch what);
void faults_forget(void);

/* Tells the subscriber, and finalizes. */
void fail_fatally(void);

void activity_start(void);
void activity_stop(void);
void activity_add(const struct activity *activity);
void activity_register(void *request, void *complete, int interface);
CUptiResult activity_enable(CUpti_ActivityKind kind, bool enable);
size_t activity_take_dropped(void);
CUptiResult activity_set_attribute(CUpti_ActivityAttribute attribute, const void *value);
bool activity_defines_records(void);
bool activity_is_enabled(CUpti_ActivityKind kind);
bool activity_end_spoils_graphs(void);
bool activity_traces_whole_graphs(void);

#define MAX_RECORD_BYTES sizeof(CUpti_ActivityKernel10)

/* Writes the record and returns its size. The times are on CUPTI's clock by now. */
size_t record_write(void *record, const struct activity *activity);
CUptiResult record_next(uint8_t *buffer, size_t valid_bytes, CUpti_Activity **record);

CUptiResult fields_select(CUpti_ActivityKind kind, const CUpti_ActivityConfig *config);
size_t fields_record_bytes(CUpti_ActivityKind kind);
void fields_write(uint8_t *record, const CUpti_Activity *usual);
CUpti_BufferCallbackCompleteInfo fields_describe(void);

void clock_start(void);
/* NULL is the default. */
void clock_set(CUpti_TimestampCallbackFunc clock);
bool clock_is_custom(void);
/* From CLOCK_MONOTONIC to CUPTI's clock. Work that has not ended gets zeros. */
void clock_convert(struct activity *activities, size_t count);

#endif
