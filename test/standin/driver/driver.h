/* The stand-in driver's objects. */
#ifndef STANDIN_DRIVER_H
#define STANDIN_DRIVER_H

#include <pthread.h>

#include "entry.h"

/* Each handle begins with its type, so that a wrong argument is refused. */
enum type {
	CONTEXT = 0x57a4d100,
	STREAM,
	EVENT,
	MODULE,
	FUNCTION,
	KERNEL,
	GRAPH,
	GRAPH_EXEC,
	GREEN_CONTEXT
};

static inline bool is(const void *handle, enum type type)
{
	return (uintptr_t)handle > 4096 && *(const enum type *)handle == type;
}

/* When some work ends. While `pending` pieces wait for the host, that is not known yet. */
struct horizon {
	int64_t end_ns;
	unsigned int pending;
};

struct CUstream_st {
	enum type type;
	uint32_t id;
	unsigned int flags;
	uint64_t owner; /* the thread whose default stream it is */
	CUcontext context;
	CUgreenCtx green;
	CUgraph _Atomic capture;
	_Atomic bool ends_with_event;
	struct horizon horizon;
	CUstream next;
};

struct CUctx_st {
	enum type type;
	uint32_t id;
	CUdevice device;
	unsigned int flags;
	_Atomic bool faulted;
	CUstream legacy, streams;
	struct horizon blocking, all;
	CUcontext next;
};

struct CUgreenCtx_st {
	enum type type;
	CUcontext context;
};

struct CUevent_st {
	enum type type;
	struct horizon horizon;
	CUgraph capture;
	CUcontext context; /* in which it was made, if any */
	uint32_t context_id;
	_Atomic bool was_deferred; /* so that such work may point to it */
};

/* One piece of work in a stream. Without an activity kind it only orders other work. */
struct work {
	struct activity activity;
	struct standin_kernel kernel;
	void *target;
	const void *source; /* NULL for a set */
	int fill;
	bool may_overlap;
	CUevent record, await;
	void (*host_function)(const struct work *work);
	void *callback, *user_data;
	uint64_t value;
	CUgraph graph;
	/* Filled in when it is submitted. */
	CUstream stream;
	int64_t ready_ns;
	struct work *next;
};

/* In a graph these run after its other nodes, since one may wait for ever. */
static inline bool is_value_operation(const struct work *work)
{
	return work->host_function && !work->callback;
}

struct CUgraph_st {
	enum type type;
	uint32_t id;
	bool traceable_whole, has_copies;
	size_t count;
	struct work *nodes;
};

/* Guards every horizon and list. No tool is called under it. */
extern pthread_mutex_t driver_lock;

CUcontext current_context(void);
void notify_resource(CUpti_CallbackId id, CUcontext context, CUstream stream);
void count_operation(void);
void tell_launch(enum standin_launch what);

/* When all work of all contexts ends; STANDIN_NEVER if the host must act first. */
int64_t all_work_ends_ns(void);
/* Before anything waits for a whole context. */
void refuse_open_captures(CUcontext context);

/* While it is locked for a checkpoint, calls wait. */
void await_unlock(void);
bool is_locked(void);
extern _Atomic bool had_tool;
void report_overhead(CUpti_ActivityOverheadKind kind, int64_t start_ns);

CUstream stream_new(CUcontext context, unsigned int flags, uint64_t owner);
/* Turns the default streams' names into streams. */
CUresult stream_find(CUstream *stream);

CUresult submit(CUstream stream, struct work *work);
CUresult submit_and_wait(struct work *work);
CUresult submit_marker(CUstream stream);
CUresult query_horizon(const struct horizon *horizon);
CUresult await_horizon(const struct horizon *horizon);
/* Before freeing what deferred work may point to. */
void await_deferred(const struct horizon *horizon);
void graph_add(CUgraph graph, const struct work *work);

const char *launched_name(CUpti_CallbackId id, const void *parameters);
CUpti_ActivityMemoryKind memory_kind(const void *address);

#endif
