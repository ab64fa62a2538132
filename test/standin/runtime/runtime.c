/*
 * A stand-in CUDA runtime; STANDIN_CUDA is its major version. Like the real one it reaches the
 * driver through dlopen and cuGetProcAddress, and knows only the kernels registered with this copy.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>

#include <cuda.h>
#include <cuda_runtime_api.h>

#include "runtime.h"

#define MAX_KERNELS 16
#define VERSION (STANDIN_CUDA * 1000)

/* clang-format off */
#define DRIVER_CALLS(X) \
	X(cuInit) X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxReset) X(cuCtxGetCurrent) \
	X(cuCtxSetCurrent) X(cuLibraryLoadData) X(cuLibraryGetKernel) X(cuLaunchKernel) \
	X(cuLaunchKernelEx) X(cuLaunchCooperativeKernel) X(cuLaunchHostFunc) X(cuMemAlloc) \
	X(cuMemFree) X(cuMemcpy) X(cuMemcpyAsync) X(cuMemsetD8Async) X(cuEventCreate) \
	X(cuEventDestroy) X(cuEventRecord) X(cuEventRecordWithFlags) X(cuEventQuery) \
	X(cuEventSynchronize) X(cuStreamCreate) X(cuStreamCreateWithPriority) X(cuStreamDestroy) \
	X(cuStreamQuery) X(cuStreamSynchronize) X(cuStreamWaitEvent) X(cuStreamBeginCapture) \
	X(cuStreamEndCapture) X(cuGraphInstantiateWithFlags) X(cuGraphLaunch)
/* clang-format on */

/* For the legacy default stream, then for the per-thread one. */
#define MEMBER(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
static struct driver {
	DRIVER_CALLS(MEMBER)
	/* CUDA 13's takes a context; the older one ignores it. */
	CUresult (*synchronize)(CUcontext context);
} drivers[2];

static struct kernel {
	const void *stub;
	const char *name;
	CUkernel _Atomic handle;
} kernels[MAX_KERNELS];

static size_t kernel_count;
static CUresult start_result = CUDA_ERROR_NOT_FOUND;
static CUlibrary library;
static _Thread_local cudaError_t last_error;
static _Thread_local int device;

static void start(void)
{
	void *handle = dlopen("libcuda.so.1", RTLD_NOW);
	__typeof__(cuGetProcAddress) *look_up =
		handle ? dlsym(handle, "cuGetProcAddress_v2") : NULL;

	if (!look_up)
		return;
	look_up("cuGetProcAddress", (void **)&look_up, VERSION, 0, NULL);
	for (int i = 0; i < 2; i++) {
		cuuint64_t flags = i ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : 0;

#define LOOK_UP(name) look_up(#name, (void **)&drivers[i].name, VERSION, flags, NULL);
		DRIVER_CALLS(LOOK_UP)
		look_up("cuCtxSynchronize", (void **)&drivers[i].synchronize, VERSION, flags, NULL);
	}
	start_result = drivers->cuInit(0);
	if (!start_result)
		start_result =
			drivers->cuLibraryLoadData(&library, "", NULL, NULL, 0, NULL, NULL, 0);
}

static CUresult use_device(int ordinal)
{
	CUcontext context;
	CUresult result = drivers->cuDevicePrimaryCtxRetain(&context, ordinal);

	if (result)
		return result;
	device = ordinal;
	return drivers->cuCtxSetCurrent(context);
}

static _Atomic bool is_unloading;

__attribute__((destructor)) static void unload(void)
{
	is_unloading = standin_setting("STANDIN_UNLOAD_MS", 0);
	standin_sleep(standin_setting("STANDIN_UNLOAD_MS", 0) * 1000000);
	is_unloading = false;
}

static CUresult prepare(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	CUcontext context = NULL;

	if (is_unloading)
		standin_crash("the runtime was called while its destructor ran");
	pthread_once(&once, start);
	if (start_result)
		return start_result;
	drivers->cuCtxGetCurrent(&context);
	return context ? CUDA_SUCCESS : use_device(device);
}

static cudaError_t finish(CUresult result)
{
	if (result && result != CUDA_ERROR_NOT_READY)
		last_error = (cudaError_t)result;
	return (cudaError_t)result;
}

cudaError_t cudaGetLastError(void)
{
	cudaError_t error = last_error;

	last_error = cudaSuccess;
	return error;
}

cudaError_t cudaRuntimeGetVersion(int *version)
{
	*version = VERSION;
	return cudaSuccess;
}

void standin_register_kernel(const void *stub, const char *name)
{
	if (kernel_count == MAX_KERNELS)
		standin_crash("too many kernels");
	kernels[kernel_count].stub = stub;
	kernels[kernel_count++].name = name;
}

/* By its host stub or its handle. */
static CUfunction find_kernel(const void *key)
{
	for (struct kernel *kernel = kernels; kernel < kernels + kernel_count; kernel++) {
		CUkernel handle = kernel->handle;

		if (key != kernel->stub && key != handle)
			continue;
		if (!handle && !drivers->cuLibraryGetKernel(&handle, library, kernel->name))
			kernel->handle = handle;
		return (CUfunction)handle;
	}
	return NULL;
}

static CUresult launch_ex(const struct driver *driver, const cudaLaunchConfig_t *from,
			  const void *stub, void **arguments)
{
	CUlaunchConfig config = {
		from->gridDim.x,	from->gridDim.y,  from->gridDim.z,
		from->blockDim.x,	from->blockDim.y, from->blockDim.z,
		from->dynamicSmemBytes, from->stream,	  (CUlaunchAttribute *)from->attrs,
		from->numAttrs
	};

	return driver->cuLaunchKernelEx(&config, find_kernel(stub), arguments, NULL);
}

/* clang-format off */
#define DEFINE(name, per_thread, body, ...) \
	cudaError_t name(__VA_ARGS__); \
	cudaError_t name(__VA_ARGS__) \
	{ \
		const struct driver *driver __attribute__((unused)) = &drivers[per_thread]; \
		CUresult refusal = prepare(); \
		return finish(refusal ? refusal : (body)); \
	}
#define CALL(name, body, ...) DEFINE(name, 0, body, __VA_ARGS__)
#define CALL_PTSZ(name, body, ...) CALL(name, body, __VA_ARGS__) DEFINE(name##_ptsz, 1, body, __VA_ARGS__)
#define CALL_PTDS(name, body, ...) CALL(name, body, __VA_ARGS__) DEFINE(name##_ptds, 1, body, __VA_ARGS__)

#define SHAPE dim3 grid, dim3 block, void **arguments, size_t shared, cudaStream_t stream
#define LAUNCH find_kernel(stub), grid.x, grid.y, grid.z, block.x, block.y, block.z, shared, stream, \
	arguments
#define COPY void *target, const void *source, size_t bytes, enum cudaMemcpyKind kind
#define COPIED(call) (kind > cudaMemcpyDefault ? CUDA_ERROR_INVALID_VALUE : (call))

/* NOLINTBEGIN(readability-redundant-declaration): the headers declare only some variants. */
CALL_PTSZ(cudaLaunchKernel, driver->cuLaunchKernel(LAUNCH, NULL), const void *stub, SHAPE)
CALL_PTSZ(cudaLaunchCooperativeKernel, driver->cuLaunchCooperativeKernel(LAUNCH), const void *stub,
	  SHAPE)
CALL_PTSZ(cudaLaunchKernelExC, launch_ex(driver, config, stub, arguments),
	  const cudaLaunchConfig_t *config, const void *stub, void **arguments)
#if STANDIN_CUDA >= 13
CALL(__cudaGetKernel, (*kernel = (cudaKernel_t)find_kernel(stub)) ? 0 : CUDA_ERROR_NOT_FOUND,
     cudaKernel_t *kernel, const void *stub)
CALL_PTSZ(__cudaLaunchKernel, driver->cuLaunchKernel(LAUNCH, NULL), cudaKernel_t stub, SHAPE)
#endif
CALL_PTSZ(cudaLaunchHostFunc, driver->cuLaunchHostFunc(stream, function, data), cudaStream_t stream,
	  cudaHostFn_t function, void *data)
CALL(cudaSetDevice, use_device(ordinal), int ordinal)
CALL(cudaDeviceSynchronize, driver->synchronize(NULL), void)
CALL(cudaDeviceReset, driver->cuDevicePrimaryCtxReset(device), void)

CALL(cudaMalloc, driver->cuMemAlloc((CUdeviceptr *)pointer, bytes), void **pointer, size_t bytes)
CALL(cudaFree, pointer ? driver->cuMemFree((CUdeviceptr)pointer) : CUDA_SUCCESS, void *pointer)
CALL_PTDS(cudaMemcpy, COPIED(driver->cuMemcpy((CUdeviceptr)target, (CUdeviceptr)source, bytes)), COPY)
CALL_PTSZ(cudaMemcpyAsync,
	  COPIED(driver->cuMemcpyAsync((CUdeviceptr)target, (CUdeviceptr)source, bytes, stream)),
	  COPY, cudaStream_t stream)
CALL_PTSZ(cudaMemsetAsync, driver->cuMemsetD8Async((CUdeviceptr)target, value, bytes, stream),
	  void *target, int value, size_t bytes, cudaStream_t stream)

CALL(cudaEventCreate, driver->cuEventCreate(event, 0), cudaEvent_t *event)
CALL(cudaEventDestroy, driver->cuEventDestroy(event), cudaEvent_t event)
CALL(cudaEventQuery, driver->cuEventQuery(event), cudaEvent_t event)
CALL(cudaEventSynchronize, driver->cuEventSynchronize(event), cudaEvent_t event)
CALL_PTSZ(cudaEventRecord, driver->cuEventRecord(event, stream), cudaEvent_t event,
	  cudaStream_t stream)
CALL_PTSZ(cudaEventRecordWithFlags, driver->cuEventRecordWithFlags(event, stream, flags),
	  cudaEvent_t event, cudaStream_t stream, unsigned int flags)

CALL(cudaStreamCreate, driver->cuStreamCreate(stream, 0), cudaStream_t *stream)
CALL(cudaStreamCreateWithFlags, driver->cuStreamCreate(stream, flags), cudaStream_t *stream,
     unsigned int flags)
CALL(cudaStreamCreateWithPriority, driver->cuStreamCreateWithPriority(stream, flags, priority),
     cudaStream_t *stream, unsigned int flags, int priority)
CALL(cudaStreamDestroy, driver->cuStreamDestroy(stream), cudaStream_t stream)
CALL_PTSZ(cudaStreamQuery, driver->cuStreamQuery(stream), cudaStream_t stream)
CALL_PTSZ(cudaStreamSynchronize, driver->cuStreamSynchronize(stream), cudaStream_t stream)
CALL_PTSZ(cudaStreamWaitEvent, driver->cuStreamWaitEvent(stream, event, flags), cudaStream_t stream,
	  cudaEvent_t event, unsigned int flags)
CALL_PTSZ(cudaStreamBeginCapture, driver->cuStreamBeginCapture(stream, (CUstreamCaptureMode)mode),
	  cudaStream_t stream, enum cudaStreamCaptureMode mode)
CALL_PTSZ(cudaStreamEndCapture, driver->cuStreamEndCapture(stream, graph), cudaStream_t stream,
	  cudaGraph_t *graph)
CALL(cudaGraphInstantiate, driver->cuGraphInstantiateWithFlags(executable, graph, flags),
     cudaGraphExec_t *executable, cudaGraph_t graph, unsigned long long flags)
CALL_PTSZ(cudaGraphLaunch, driver->cuGraphLaunch(executable, stream), cudaGraphExec_t executable,
	  cudaStream_t stream)
/* NOLINTEND(readability-redundant-declaration) */
/* clang-format on */
