/* Streams, events and host functions. */
#include "driver.h"

#define FIRST_STREAM_ID 7

CUstream stream_new(CUcontext context, unsigned int flags, uint64_t owner)
{
	static _Atomic uint32_t next_id = FIRST_STREAM_ID;
	CUstream stream = standin_new(sizeof(*stream));

	*stream = (struct CUstream_st){ STREAM, next_id++, flags, owner, .context = context };
	pthread_mutex_lock(&driver_lock);
	stream->next = context->streams;
	context->streams = stream;
	pthread_mutex_unlock(&driver_lock);
	return stream;
}

static CUstream own_stream(CUcontext context)
{
	static _Atomic uint64_t threads;
	static DRIVER_LOCAL uint64_t self;
	CUstream stream;

	if (!self)
		self = ++threads;
	pthread_mutex_lock(&driver_lock);
	for (stream = context->streams; stream && stream->owner != self; stream = stream->next)
		;
	pthread_mutex_unlock(&driver_lock);
	return stream ? stream : stream_new(context, 0, self);
}

CUresult stream_find(CUstream *stream)
{
	CUcontext context = current_context();

	if (!*stream)
		*stream = current_call->entry->per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
	if (*stream == CU_STREAM_LEGACY || *stream == CU_STREAM_PER_THREAD) {
		if (!is(context, CONTEXT))
			return CUDA_ERROR_INVALID_CONTEXT;
		*stream = *stream == CU_STREAM_LEGACY ? context->legacy : own_stream(context);
	}
	if (!is(*stream, STREAM))
		return BAD_HANDLE;
	return (*stream)->context->faulted ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
}

static CUresult create_stream(CUstream *stream, unsigned int flags)
{
	if (!current_context())
		return CUDA_ERROR_INVALID_CONTEXT;
	if (!stream || flags > CU_STREAM_NON_BLOCKING)
		return BAD_VALUE;
	*stream = stream_new(current_context(), flags, 0);
	notify_resource(CUPTI_CBID_RESOURCE_STREAM_CREATED, current_context(), *stream);
	return CUDA_SUCCESS;
}

/* Frees it, so that its handle comes back as another stream. */
static CUresult destroy_stream(CUstream stream)
{
	CUstream *link;

	if (!is(stream, STREAM))
		return BAD_HANDLE;
	notify_resource(CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING, stream->context, stream);
	await_deferred(&stream->horizon);
	pthread_mutex_lock(&driver_lock);
	for (link = &stream->context->streams; *link != stream; link = &(*link)->next)
		;
	*link = stream->next;
	pthread_mutex_unlock(&driver_lock);
	free(stream);
	return CUDA_SUCCESS;
}

/* The legacy stream is done only when the blocking streams are. */
static CUresult check_stream(CUstream stream, CUresult (*check)(const struct horizon *))
{
	CUresult result = stream_find(&stream);

	if (result)
		return result;
	if (stream->capture && standin_setting("STANDIN_STRICT", 0))
		standin_crash("a stream was asked about its work, which ruins its capture");
	if (stream->capture)
		return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
	return check(stream == stream->context->legacy ? &stream->context->blocking
						       : &stream->horizon);
}

static CUresult create_event(CUevent *event)
{
	if (!event)
		return BAD_VALUE;
	*event = standin_new(sizeof(**event));
	(*event)->type = EVENT;
	(*event)->context = current_context();
	(*event)->context_id = current_context() ? current_context()->id : 0;
	return CUDA_SUCCESS;
}

static bool is_event(CUevent event)
{
	if (is(event, EVENT) && event->context && event->context->id != event->context_id &&
	    standin_setting("STANDIN_STRICT", 0))
		standin_crash("an event was used after its context had ended");
	return is(event, EVENT);
}

static CUresult time_between(float *milliseconds, CUevent start, CUevent end)
{
	CUresult result = query_horizon(&start->horizon) ?: query_horizon(&end->horizon);
	double rate = 1 + (double)standin_setting("STANDIN_DRIFT_PPM", 0) / 1e6;

	if (start->capture || end->capture)
		standin_crash("an event that went into a graph was asked for its time");
	if (start->context != end->context)
		return BAD_HANDLE;
	return result
		       ?: ANSWER(milliseconds,
				 (float)((double)(end->horizon.end_ns - start->horizon.end_ns) *
					 rate / 1e6));
}

static CUresult destroy_event(CUevent event)
{
	if (current_context() && event->was_deferred)
		await_deferred(&current_context()->all);
	free(event);
	return CUDA_SUCCESS;
}

static void call_function(const struct work *work)
{
	((CUhostFn)work->callback)(work->user_data);
}

static void call_callback(const struct work *work)
{
	((CUstreamCallback)work->callback)((CUstream)work->value, CUDA_SUCCESS, work->user_data);
}

static void await_value(const struct work *work)
{
	while (__atomic_load_n((uint32_t *)work->user_data, __ATOMIC_ACQUIRE) < work->value)
		standin_sleep(10000);
}

static void write_value(const struct work *work)
{
	__atomic_store_n((uint32_t *)work->user_data, work->value, __ATOMIC_RELEASE);
}

static CUresult on_host(CUstream stream, void (*run)(const struct work *), void *callback,
			void *user_data, uint64_t value)
{
	return submit(stream, &(struct work){ .host_function = run,
					      .callback = callback,
					      .user_data = user_data,
					      .value = value });
}

#define ON_STREAM(stream, body) (stream_find(&(stream)) ? BAD_HANDLE : (body))
#define ON_EVENT(event, body) (is_event(event) ? (body) : BAD_HANDLE)
#define ORDER(stream, how, event) ON_EVENT(event, submit(stream, &(struct work){ .how = (event) }))
#define VALUE_ENTRIES(name, action)                                                              \
	ENTRY_PTSZ(name, 8000, on_host(stream, action, NULL, (void *)addr, value), stream, addr, \
		   value, flags)                                                                 \
	ENTRY_PTSZ(name##_v2, 11070, on_host(stream, action, NULL, (void *)addr, value), stream, \
		   addr, value, flags)

ENTRY(cuStreamCreate, 2000, create_stream(phStream, Flags), phStream, Flags)
ENTRY(cuStreamCreateWithPriority, 5050, create_stream(phStream, flags), phStream, flags, priority)
ENTRY(cuStreamDestroy_v2, 4000, destroy_stream(hStream), hStream)
ENTRY_PTSZ(cuStreamQuery, 2000, check_stream(hStream, query_horizon), hStream)
ENTRY_PTSZ(cuStreamSynchronize, 2000, check_stream(hStream, await_horizon), hStream)
ENTRY_PTSZ(cuStreamGetFlags, 5050, ON_STREAM(hStream, ANSWER(flags, hStream->flags)), hStream,
	   flags)
ENTRY_PTSZ(cuStreamGetCtx, 9020, ON_STREAM(hStream, ANSWER(pctx, hStream->context)), hStream, pctx)
ENTRY_PTSZ(cuStreamIsCapturing, 10000,
	   ON_STREAM(hStream, ANSWER(captureStatus, !!hStream->capture)), hStream, captureStatus)
ENTRY_PTSZ(cuStreamWaitEvent, 3020, ORDER(hStream, await, hEvent), hStream, hEvent, Flags)
VALUE_ENTRIES(cuStreamWaitValue32, await_value)
VALUE_ENTRIES(cuStreamWaitValue64, await_value)
VALUE_ENTRIES(cuStreamWriteValue32, write_value)
VALUE_ENTRIES(cuStreamWriteValue64, write_value)
ENTRY_PTSZ(cuStreamBatchMemOp_v2, 11070, submit_marker(stream), stream, count, paramArray, flags)
ENTRY_PTSZ(cuLaunchHostFunc, 10000,
	   fn ? on_host(hStream, call_function, fn, userData, 0) : BAD_VALUE, hStream, fn, userData)
ENTRY_PTSZ(cuLaunchHostFunc_v2, 13010,
	   fn &&syncMode <= CU_HOST_TASK_SPINWAIT ? on_host(hStream, call_function, fn, userData, 0)
						  : BAD_VALUE,
	   hStream, fn, userData, syncMode)
ENTRY_PTSZ(cuStreamAddCallback, 5000,
	   callback && !flags
		   ? on_host(hStream, call_callback, callback, userData, (uintptr_t)hStream)
		   : BAD_VALUE,
	   hStream, callback, userData, flags)

ENTRY(cuEventCreate, 2000, create_event(phEvent), phEvent, Flags)
ENTRY(cuEventDestroy_v2, 4000, ON_EVENT(hEvent, destroy_event(hEvent)), hEvent)
ENTRY(cuEventQuery, 2000, ON_EVENT(hEvent, query_horizon(&hEvent->horizon)), hEvent)
ENTRY(cuEventElapsedTime, 2000,
      ON_EVENT(hStart, ON_EVENT(hEnd, time_between(pMilliseconds, hStart, hEnd))), pMilliseconds,
      hStart, hEnd)
ENTRY(cuEventSynchronize, 2000, ON_EVENT(hEvent, await_horizon(&hEvent->horizon)), hEvent)
ENTRY_PTSZ(cuEventRecord, 2000, ORDER(hStream, record, hEvent), hEvent, hStream)
ENTRY_PTSZ(cuEventRecordWithFlags, 11010, ORDER(hStream, record, hEvent), hEvent, hStream, flags)
