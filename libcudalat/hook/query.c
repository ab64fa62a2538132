#include "query.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cudalat/packet.h>

#include "base/loader.h"
#include "common/notes.h"
#include "evidence/evidence.h"
#include "launched.h"
#include "partition.h"
#include "record/api.h"
#include "record/device_source.h"
#include "record/record.h"

#define RESOLVE(function) driver.function = loader_symbol(handle, #function);
#define ASK(function, ...) (driver.function && driver.function(__VA_ARGS__) == CUDA_SUCCESS)

struct driver driver;

static struct {
	_Atomic bool claimed, known;
	struct gpu_limits limits;
} devices[CUDALAT_NO_DEVICE];
static _Atomic bool device_recorded[CUDALAT_NO_DEVICE];

/* Rises whenever a context may have changed, so that every thread describes its own again. */
static _Atomic unsigned context_changes = 1;

/* A thread that drives several GPUs goes back and forth between their contexts. */
#define REMEMBERED_CONTEXTS 8
static THREAD_LOCAL struct {
	uintptr_t handles[REMEMBERED_CONTEXTS];
	unsigned next, changes;
} described;

void query_prepare(void)
{
	void *handle = loader_open("libcuda.so.1", RTLD_NOLOAD | RTLD_NODELETE);

	if (!handle)
		handle = RTLD_NEXT;
	DRIVER_FUNCTIONS(RESOLVE)
}

void query_forget(void)
{
	context_changes++;
	launched_forget_all();
	for (int i = 0; i < CUDALAT_NO_DEVICE; i++)
		device_recorded[i] = false;
}

bool query_is_initialised(void)
{
	CUcontext context;

	return ASK(cuCtxGetCurrent, &context);
}

int query_driver_version(void)
{
	int version;

	return ASK(cuDriverGetVersion, &version) ? version : 0;
}

uintptr_t query_current_context(void)
{
	CUcontext context;

	return ASK(cuCtxGetCurrent, &context) ? (uintptr_t)context : 0;
}

uintptr_t query_stream_context(uintptr_t stream)
{
	CUcontext context;

	return ASK(cuStreamGetCtx, (CUstream)stream, &context) ? (uintptr_t)context : 0;
}

unsigned query_device_of(uintptr_t context)
{
	bool is_current = context == query_current_context();
	CUdevice device = -1;

	if (is_current || ASK(cuCtxPushCurrent_v2, (CUcontext)context)) {
		(void)ASK(cuCtxGetDevice, &device);
		(void)(is_current || ASK(cuCtxPopCurrent_v2, &(CUcontext){ 0 }));
	}
	return device >= 0 && device < CUDALAT_NO_DEVICE ? (unsigned)device : CUDALAT_NO_DEVICE;
}

void query_set_context(uintptr_t context)
{
	(void)ASK(cuCtxSetCurrent, (CUcontext)context);
}

void query_ignore_captures(void)
{
	(void)ASK(cuThreadExchangeStreamCaptureMode,
		  &(CUstreamCaptureMode){ CU_STREAM_CAPTURE_MODE_RELAXED });
}

int query_device_count(void)
{
	int count;

	return ASK(cuDeviceGetCount, &count) ? count : 0;
}

/* A driver before 12.3 does not say, but a client finds the daemon by this file. */
bool query_uses_mps(void)
{
	const char *folder = getenv("CUDA_MPS_PIPE_DIRECTORY");
	char control[512];

	for (int device = 0, enabled; device < query_device_count(); device++) {
		if (!ASK(cuDeviceGetAttribute, &enabled, CU_DEVICE_ATTRIBUTE_MPS_ENABLED, device)) {
			snprintf(control, sizeof(control), "%s/control",
				 folder ? folder : "/tmp/nvidia-mps");
			return !access(control, F_OK);
		}
		if (enabled)
			return true;
	}
	return false;
}

bool query_runs_at_once(uintptr_t stream)
{
	CUstreamCaptureStatus status;

	return ASK(cuStreamIsCapturing, (CUstream)stream, &status) &&
	       status == CU_STREAM_CAPTURE_STATUS_NONE;
}

uintptr_t query_green_context(uintptr_t stream)
{
	CUgreenCtx green;

	return ASK(cuStreamGetGreenCtx, (CUstream)stream, &green) ? (uintptr_t)green : 0;
}

unsigned query_green_multiprocessors(uintptr_t green_context)
{
	/* A newer driver may fill in a longer struct than our header has. */
	CUdevResource resource[2] = { 0 };

	return ASK(cuGreenCtxGetDevResource, (CUgreenCtx)green_context, resource,
		   CU_DEV_RESOURCE_TYPE_SM)
		       ? resource->sm.smCount
		       : 0;
}

const struct gpu_limits *query_limits(unsigned device)
{
	static const struct gpu_limits unknown;

	return device < CUDALAT_NO_DEVICE && devices[device].known ? &devices[device].limits
								   : &unknown;
}

static int attribute(CUdevice device, CUdevice_attribute which)
{
	int value;

	return ASK(cuDeviceGetAttribute, &value, which, device) ? value : 0;
}

static void learn_limits(CUdevice device)
{
	struct gpu_limits *own = &devices[device].limits;

	if (atomic_exchange(&devices[device].claimed, true))
		return;
	own->multiprocessors = attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
	own->threads = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
	own->blocks = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR);
	own->registers = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR);
	own->shared_bytes =
		attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
	own->shared_reserved =
		attribute(device, CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK);
	devices[device].known = true;
}

static void record_device(CUdevice id)
{
	char name[128] = "", bus[32] = "", uuid_text[48] = "";
	struct cudalat_device device = {
		.id = id,
		.multiprocessors = attribute(id, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
		.copy_engines = attribute(id, CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT),
		.numa_node = -1,
		.uuid = uuid_text,
		.name = name,
	};
	CUuuid uuid;

	(void)ASK(cuDeviceGetName, name, sizeof(name), id);
	(void)ASK(cuDeviceGetPCIBusId, bus, sizeof(bus), id);
	if (ASK(cuDeviceGetUuid_v2, &uuid, id))
		for (int i = 0, at = sprintf(uuid_text, "GPU"); i < 16; i++)
			at += sprintf(uuid_text + at, "%s%02x",
				      i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-" : "",
				      (unsigned char)uuid.bytes[i]);
	if (query_uses_mps())
		record_setting(NOTE_MPS, "on");
	evidence_device(&device, bus);
}

static bool is_described(uintptr_t context)
{
	if (SELDOM(described.changes !=
		   atomic_load_explicit(&context_changes, memory_order_relaxed)))
		return false;
	if (USUALLY(described.handles[0] == context))
		return true;
	for (int i = 1; i < REMEMBERED_CONTEXTS; i++)
		if (described.handles[i] == context)
			return true;
	return false;
}

static void record_context(uintptr_t handle)
{
	unsigned changes = context_changes, flags;
	struct raw_context *record;
	static _Atomic CUdevice first_device = -1;
	CUdevice device, first = -1;

	if (described.changes != changes)
		memset(&described, 0, sizeof(described));
	described.changes = changes;
	described.handles[described.next++ % REMEMBERED_CONTEXTS] = handle;
	if (!handle || !ASK(cuCtxGetDevice, &device) || device < 0 || device >= CUDALAT_NO_DEVICE)
		return;
	if (!atomic_compare_exchange_strong(&first_device, &first, device) && first != device)
		device_source->expect_peer_copies();
	learn_limits(device);
	if (!atomic_exchange(&device_recorded[device], true))
		record_device(device);
	if (!(record = ring_reserve_own(sizeof(*record), CUDALAT_LOSS_EVIDENCE)))
		return;
	record->handle = handle;
	record->device = device;
	record->scheduling =
		ASK(cuCtxGetFlags, &flags) ? flags & CU_CTX_SCHED_MASK : CUDALAT_SCHEDULING_UNKNOWN;
	ring_commit(this_thread.ring, &record->header, RAW_CONTEXT, sizeof(*record));
}

/* A launch takes either a function or a kernel, and each has its own questions. */
static bool record_kernel(uintptr_t handle)
{
	const char *name = "";
	bool is_function = ASK(cuFuncGetName, &name, (CUfunction)handle);
	bool is_kernel = !is_function && ASK(cuKernelGetName, &name, (CUkernel)handle);
	size_t offset = 0, size = 0, parameter_bytes = 0;
	uint32_t stack = evidence_stack();

	for (size_t i = 0;
	     (is_function && ASK(cuFuncGetParamInfo, (CUfunction)handle, i, &offset, &size)) ||
	     (is_kernel && ASK(cuKernelGetParamInfo, (CUkernel)handle, i, &offset, &size));
	     i++)
		parameter_bytes = offset + size;

	size_t length =
		(is_function || is_kernel) && name ? strnlen(name, CUDALAT_TEXT_MAX_BYTES - 1) : 0;
	uint32_t bytes = raw_bytes(offsetof(struct raw_kernel, name) + length + 1);
	struct raw_kernel *record = ring_reserve_own(bytes, CUDALAT_LOSS_EVIDENCE);

	if (!record)
		return false;
	record->handle = handle;
	record->stack = stack;
	record->parameter_bytes = parameter_bytes;
	memcpy(record->name, length ? name : "", length);
	record->name[length] = '\0';
	ring_commit(this_thread.ring, &record->header, RAW_KERNEL, bytes);
	return true;
}

/* Memory that the driver has never heard of has no type. */
static bool touches_pageable(const char *letters, const word words[MAX_WORDS])
{
	CUpointer_attribute which = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;

	for (int i = 0; letters[i]; i++) {
		unsigned type = CU_MEMORYTYPE_DEVICE;
		void *answer = &type;

		if (letters[i] == 'p' &&
		    ASK(cuPointerGetAttributes, 1, &which, &answer, words[i]) && !type)
			return true;
	}
	return false;
}

/* Inside a runtime call the copy has no times of its own, so the clock must be read. */
static bool is_slow_copy(const struct raw_call *call)
{
	int64_t since = this_thread.ring ? this_thread.ring->open_ns : 0;

	return since && (call->exit_ns ? call->exit_ns : now_ns()) - since >= SLOW_NS;
}

/* The setting that a successful call puts in force, or NULL. */
static const char *note_for(enum api_number number, const word words[MAX_WORDS])
{
	const CUDA_GRAPH_INSTANTIATE_PARAMS *parameters = (const void *)words[2];
	const cuuint64_t *threshold = (const void *)words[2];

	switch (number) {
	case API_cuGraphConditionalHandleCreate:
		return NOTE_DYNAMIC_GRAPHS;
	case API_cuGraphInstantiateWithFlags:
		return words[2] & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH ? NOTE_DYNAMIC_GRAPHS
									    : NULL;
	case API_cuGraphInstantiateWithParams:
	case API_cuGraphInstantiateWithParams_ptsz:
		return parameters && parameters->flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH
			       ? NOTE_DYNAMIC_GRAPHS
			       : NULL;
	case API_cuMemPoolSetAttribute:
		return (int)words[1] == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD && threshold && *threshold
			       ? NOTE_POOL_THRESHOLD
			       : NULL;
	default:
		return NULL;
	}
}

bool query_is_due(enum api_number number, const struct raw_call *call)
{
	switch (apis[number].call_class) {
	case CUDALAT_CLASS_LAUNCH:
	case CUDALAT_CLASS_GRAPH_LAUNCH:
		if (!call->result && !launched_before(call->object))
			return true;
		break;
	case CUDALAT_CLASS_COPY:
		if (!call->result && is_slow_copy(call))
			return true;
		break;
	case CUDALAT_CLASS_CONTEXT:
	case CUDALAT_CLASS_CONTEXT_END:
	case CUDALAT_CLASS_MODULE_UNLOAD:
		return true;
	case CUDALAT_CLASS_GRAPH_BUILD:
		if (number == API_cuGraphExecDestroy ||
		    number == API_cuGraphConditionalHandleCreate ||
		    (number >= API_cuGraphInstantiateWithFlags &&
		     number <= API_cuGraphInstantiateWithParams_ptsz))
			return true;
		break;
	case CUDALAT_CLASS_MAP:
		if (number == API_cuMemPoolSetAttribute)
			return true;
		break;
	default:
		break;
	}
	return !is_described(call->context);
}

void query_new_objects(struct raw_call *call, const word words[MAX_WORDS])
{
	const struct api *api = &apis[call->api];
	bool ends_context = api->call_class == CUDALAT_CLASS_CONTEXT_END;

	if (ends_context || api->call_class == CUDALAT_CLASS_CONTEXT)
		context_changes++;
	/* The driver reuses the handles of what it has freed. */
	if (ends_context || api->call_class == CUDALAT_CLASS_MODULE_UNLOAD)
		launched_forget_all();
	if (call->api == API_cuGreenCtxCreate)
		partitions_exist = true;
	if (call->api == API_cuGreenCtxDestroy)
		partition_forget(words[0]);
	if (call->api == API_cuCtxEnablePeerAccess)
		device_source->expect_peer_copies();
	if (call->api == API_cuGraphExecDestroy)
		launched_forget(call->object);

	if (!is_described(call->context) && call->context == query_current_context())
		record_context(call->context);
	if (call->result)
		return;

	const char *note = note_for(call->api, words);

	if (note)
		record_setting(note, "on");
	if (api->call_class == CUDALAT_CLASS_COPY && touches_pageable(api->arguments, words))
		call->flags |= CUDALAT_CALL_PAGEABLE;
	/* This is how an attach learns that the job has green contexts. */
	if (api->call_class == CUDALAT_CLASS_LAUNCH ||
	    api->call_class == CUDALAT_CLASS_GRAPH_LAUNCH)
		partition_of(call->stream);
	/* The record comes first, so that no other thread's launch is written ahead of it. */
	if (api->call_class == CUDALAT_CLASS_LAUNCH && !launched_before(call->object) &&
	    record_kernel(call->object))
		launched_add(call->object);
	if (api->call_class == CUDALAT_CLASS_GRAPH_LAUNCH && launched_add(call->object))
		call->flags |= CUDALAT_CALL_FIRST_LAUNCH;
}
