/* Our own questions to the driver. They only read, and are safe during a capture. */
#ifndef HOOK_QUERY_H
#define HOOK_QUERY_H

#include <cuda.h>

#include "common/occupancy.h"
#include "record/api.h"
#include "record/ring.h"
#include "record/words.h"

/* clang-format off */
#define DRIVER_FUNCTIONS(X) \
	X(cuCtxGetCurrent) X(cuCtxGetDevice) X(cuCtxGetFlags) X(cuDeviceGetAttribute) \
	X(cuDeviceGetName) X(cuDeviceGetPCIBusId) X(cuDeviceGetUuid_v2) X(cuDriverGetVersion) \
	X(cuFuncGetName) X(cuFuncGetParamInfo) X(cuKernelGetName) X(cuKernelGetParamInfo) \
	X(cuPointerGetAttributes) X(cuStreamIsCapturing) X(cuDeviceGetCount) \
	X(cuCtxSetCurrent) X(cuThreadExchangeStreamCaptureMode) X(cuStreamGetGreenCtx) \
	X(cuGreenCtxGetDevResource) X(cuDevicePrimaryCtxGetState) X(cuDevicePrimaryCtxRetain) \
	X(cuDevicePrimaryCtxRelease_v2) X(cuEventCreate) X(cuEventQuery) X(cuEventDestroy_v2) \
	X(cuCtxRecordEvent) X(cuCheckpointProcessLock) X(cuCheckpointProcessUnlock) \
	X(cuEventRecord) X(cuEventElapsedTime) X(cuStreamQuery) X(cuStreamGetCtx) \
	X(cuCtxPushCurrent_v2) X(cuCtxPopCurrent_v2)
/* clang-format on */

/* All that the library calls, past our hooks. Those that an older driver lacks are NULL. */
#define DRIVER_MEMBER(function) __typeof__(function) *(function);
extern struct driver {
	DRIVER_FUNCTIONS(DRIVER_MEMBER)
} driver;

/* Once, with the driver loaded. */
void query_prepare(void);

/* At the start of each recording: everything is new again. */
void query_forget(void);

bool query_is_initialised(void);
int query_driver_version(void);
int query_device_count(void);
bool query_uses_mps(void);
uintptr_t query_current_context(void);
uintptr_t query_stream_context(uintptr_t stream);
unsigned query_device_of(uintptr_t context); /* or CUDALAT_NO_DEVICE */

/* For threads of our own. After the second, none of their calls ruins a capture by its mode. */
void query_set_context(uintptr_t context);
void query_ignore_captures(void);

/* False if the stream is capturing, or may be. */
bool query_runs_at_once(uintptr_t stream);

/* Whether a finished call met a new context or kernel, ended some, or may deserve a note. */
bool query_is_due(enum api_number number, const struct raw_call *call);

/* Records what is new, and sets the call's flags. */
void query_new_objects(struct raw_call *call, const word words[MAX_WORDS]);

/* The green context of a stream, or 0; and how many multiprocessors one has, or 0. */
uintptr_t query_green_context(uintptr_t stream);
unsigned query_green_multiprocessors(uintptr_t green_context);

/* All zeros until a call has used the device. */
const struct gpu_limits *query_limits(unsigned device);

#endif
