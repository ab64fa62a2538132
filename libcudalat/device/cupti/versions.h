/*
 * What each version of CUPTI does safely. The source of a rule is CUPTI's release notes, unless it
 * says "measured". docs/cupti.md has the same as a table.
 */
#ifndef DEVICE_CUPTI_VERSIONS_H
#define DEVICE_CUPTI_VERSIONS_H

#include "library.h"

/* As cuptiGetVersion numbers them. Before 12.9, an update has the number of its release. */
#define CUPTI_12_4 22
#define CUPTI_12_5 23
#define CUPTI_12_9 27
#define CUPTI_13_0 130000
#define CUPTI_13_0_UPDATE_1 130001
#define CUPTI_13_1 130100
#define CUPTI_13_2 130200
#define CUPTI_13_4 130400
#define CUPTI_13_5 130500

/*
 * Measured: 32 bytes at each kernel launch of a thread that has built or changed a graph, or has
 * launched one that is traced whole. It needs no record or callback to be on.
 */
static inline bool cupti_leaks_beside_graphs(void)
{
	return cupti.version >= CUPTI_13_0 && cupti.version < CUPTI_13_4;
}

/*
 * CUPTI 12 can crash on a graph with copies, or mistime it, and (measured) never completes some of
 * these records. From 13.5 they cannot be undone, so a later profiler would see inside no graph.
 */
static inline bool cupti_traces_whole_graphs_safely(void)
{
	return cupti.version >= CUPTI_13_0 && cupti.version < CUPTI_13_5;
}

/* Before that, it can deadlock. */
static inline bool cupti_can_disable_kernels(void)
{
	return cupti.version >= CUPTI_13_0_UPDATE_1;
}

/* Before that, it crashes a job with graphs. */
static inline bool cupti_can_finalize(void)
{
	return cupti.version >= CUPTI_12_5;
}

/* Measured: from 13.1, finalizing crashes any other thread that is inside a callback. */
static inline bool cupti_can_finalize_during_callbacks(void)
{
	return cupti_can_finalize() && cupti.version < CUPTI_13_1;
}

/* Before that, it crashes. */
static inline bool cupti_can_be_refused_buffers(void)
{
	return cupti.version >= CUPTI_12_9;
}

/* Before that, tracing a cooperative kernel under MPS can hang it. */
static inline bool cupti_traces_under_mps(void)
{
	return cupti.version >= CUPTI_13_0;
}

/* Records of loading began in 12.3, and those of a full queue in 12.4. */
static inline bool cupti_reports_driver_overhead(void)
{
	return cupti.version >= CUPTI_12_4;
}

static inline bool cupti_has_second_interface(void)
{
	return cupti.version >= CUPTI_13_2;
}

/* Before that, the usual records may go wrong after user-defined ones, so we use none. */
static inline bool cupti_recovers_from_user_defined_records(void)
{
	return cupti.version >= CUPTI_13_4;
}

#endif
