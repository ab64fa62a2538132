/*
 * The driver's calls that are hooked.
 *
 * A row gives the name, the suffix of its symbol, the CUDA version from which cuGetProcAddress
 * answers that name with this symbol, the class, the number of arguments and a letter for each:
 *
 *   .  a pointer-sized value       i  an int              w W  the int of a 2- or 4-byte set
 *   s  the stream                  S  a new stream        F    its flags
 *   o  a kernel, graph or event    x  a context           c    a CUlaunchConfig
 *   n  a factor of the size        2  a CUDA_MEMCPY2D     3    a CUDA_MEMCPY3D or _PEER
 *   p  memory, perhaps the host's  h  a host function     H    a stream callback
 *
 * ASYNC rows have a _ptsz twin and BLOCKING rows a _ptds twin. The 32-bit forms from before
 * CUDA 3.2 are left alone, as are calls that are frequent and always quick, and those that take a
 * large struct by value.
 */
#ifndef RECORD_DRIVER_CALLS_H
#define RECORD_DRIVER_CALLS_H

/* clang-format off */
#define DRIVER_ROWS(X, PLAIN, ASYNC, BLOCKING) \
	PLAIN(X, cuGetProcAddress, , 0, LOOKUP, 4, "..i.") \
	PLAIN(X, cuGetProcAddress, _v2, 12000, LOOKUP, 5, "..i..") \
	\
	ASYNC(X, cuLaunchKernel, , 0, LAUNCH, 11, "oiiiiiiis..") \
	ASYNC(X, cuLaunchKernelEx, , 0, LAUNCH, 4, "co..") \
	ASYNC(X, cuLaunchCooperativeKernel, , 0, LAUNCH, 10, "oiiiiiiis.") \
	PLAIN(X, cuLaunchCooperativeKernelMultiDevice, , 0, LAUNCH, 3, ".ii") \
	PLAIN(X, cuLaunch, , 0, LAUNCH, 1, "o") \
	PLAIN(X, cuLaunchGrid, , 0, LAUNCH, 3, "oii") \
	PLAIN(X, cuLaunchGridAsync, , 0, LAUNCH, 4, "oiis") \
	ASYNC(X, cuGraphLaunch, , 0, GRAPH_LAUNCH, 2, "os") \
	ASYNC(X, cuLaunchHostFunc, , 0, HOST_FUNCTION, 3, "sh.") \
	ASYNC(X, cuLaunchHostFunc, _v2, 13010, HOST_FUNCTION, 4, "sh.i") \
	ASYNC(X, cuStreamAddCallback, , 0, HOST_FUNCTION, 4, "sH.i") \
	\
	BLOCKING(X, cuMemcpy, , 0, COPY, 3, "ppn") \
	BLOCKING(X, cuMemcpyPeer, , 0, COPY, 5, "....n") \
	BLOCKING(X, cuMemcpyHtoD, _v2, 3020, COPY, 3, ".pn") \
	BLOCKING(X, cuMemcpyDtoH, _v2, 3020, COPY, 3, "p.n") \
	BLOCKING(X, cuMemcpyDtoD, _v2, 3020, COPY, 3, "..n") \
	BLOCKING(X, cuMemcpyDtoA, _v2, 3020, COPY, 4, "...n") \
	BLOCKING(X, cuMemcpyAtoD, _v2, 3020, COPY, 4, "...n") \
	BLOCKING(X, cuMemcpyHtoA, _v2, 3020, COPY, 4, "..pn") \
	BLOCKING(X, cuMemcpyAtoH, _v2, 3020, COPY, 4, "p..n") \
	BLOCKING(X, cuMemcpyAtoA, _v2, 3020, COPY, 5, "....n") \
	BLOCKING(X, cuMemcpy2D, _v2, 3020, COPY, 1, "2") \
	BLOCKING(X, cuMemcpy2DUnaligned, _v2, 3020, COPY, 1, "2") \
	BLOCKING(X, cuMemcpy3D, _v2, 3020, COPY, 1, "3") \
	BLOCKING(X, cuMemcpy3DPeer, , 0, COPY, 1, "3") \
	ASYNC(X, cuMemcpyAsync, , 0, COPY, 4, "ppns") \
	ASYNC(X, cuMemcpyPeerAsync, , 0, COPY, 6, "....ns") \
	ASYNC(X, cuMemcpyHtoDAsync, _v2, 3020, COPY, 4, ".pns") \
	ASYNC(X, cuMemcpyDtoHAsync, _v2, 3020, COPY, 4, "p.ns") \
	ASYNC(X, cuMemcpyDtoDAsync, _v2, 3020, COPY, 4, "..ns") \
	ASYNC(X, cuMemcpyHtoAAsync, _v2, 3020, COPY, 5, "..pns") \
	ASYNC(X, cuMemcpyAtoHAsync, _v2, 3020, COPY, 5, "p..ns") \
	ASYNC(X, cuMemcpy2DAsync, _v2, 3020, COPY, 2, "2s") \
	ASYNC(X, cuMemcpy3DAsync, _v2, 3020, COPY, 2, "3s") \
	ASYNC(X, cuMemcpy3DPeerAsync, , 0, COPY, 2, "3s") \
	ASYNC(X, cuMemcpyWithAttributesAsync, , 0, COPY, 5, "ppn.s") \
	ASYNC(X, cuMemcpy3DWithAttributesAsync, , 0, COPY, 3, "..s") \
	ASYNC(X, cuMemcpyBatchAsync, , 0, COPY, 9, "........s") \
	ASYNC(X, cuMemcpyBatchAsync, _v2, 13000, COPY, 8, ".......s") \
	ASYNC(X, cuMemcpy3DBatchAsync, , 0, COPY, 5, "....s") \
	ASYNC(X, cuMemcpy3DBatchAsync, _v2, 13000, COPY, 4, "...s") \
	\
	BLOCKING(X, cuMemsetD8, _v2, 3020, SET, 3, ".in") \
	BLOCKING(X, cuMemsetD16, _v2, 3020, SET, 3, ".wn") \
	BLOCKING(X, cuMemsetD32, _v2, 3020, SET, 3, ".Wn") \
	BLOCKING(X, cuMemsetD2D8, _v2, 3020, SET, 5, "..inn") \
	BLOCKING(X, cuMemsetD2D16, _v2, 3020, SET, 5, "..wnn") \
	BLOCKING(X, cuMemsetD2D32, _v2, 3020, SET, 5, "..Wnn") \
	ASYNC(X, cuMemsetD8Async, , 0, SET, 4, ".ins") \
	ASYNC(X, cuMemsetD16Async, , 0, SET, 4, ".wns") \
	ASYNC(X, cuMemsetD32Async, , 0, SET, 4, ".Wns") \
	ASYNC(X, cuMemsetD2D8Async, , 0, SET, 6, "..inns") \
	ASYNC(X, cuMemsetD2D16Async, , 0, SET, 6, "..wnns") \
	ASYNC(X, cuMemsetD2D32Async, , 0, SET, 6, "..Wnns") \
	\
	ASYNC(X, cuEventRecord, , 0, EVENT_RECORD, 2, "os") \
	ASYNC(X, cuEventRecordWithFlags, , 0, EVENT_RECORD, 3, "osi") \
	PLAIN(X, cuEventQuery, , 0, EVENT_QUERY, 1, "o") \
	PLAIN(X, cuEventSynchronize, , 0, EVENT_SYNC, 1, "o") \
	PLAIN(X, cuEventDestroy, _v2, 4000, EVENT_DESTROY, 1, "o") \
	ASYNC(X, cuStreamWaitEvent, , 0, STREAM_WAIT, 3, "soi") \
	PLAIN(X, cuCtxRecordEvent, , 0, CONTEXT_RECORD, 2, ".o") \
	PLAIN(X, cuGreenCtxRecordEvent, , 0, CONTEXT_RECORD, 2, ".o") \
	PLAIN(X, cuCtxWaitEvent, , 0, CONTEXT_WAIT, 2, ".o") \
	PLAIN(X, cuGreenCtxWaitEvent, , 0, CONTEXT_WAIT, 2, ".o") \
	\
	ASYNC(X, cuStreamWaitValue32, , 0, STREAM_OPAQUE, 4, "s.ii") \
	ASYNC(X, cuStreamWaitValue32, _v2, 11070, STREAM_OPAQUE, 4, "s.ii") \
	ASYNC(X, cuStreamWaitValue64, , 0, STREAM_OPAQUE, 4, "s..i") \
	ASYNC(X, cuStreamWaitValue64, _v2, 11070, STREAM_OPAQUE, 4, "s..i") \
	ASYNC(X, cuStreamWriteValue32, , 0, STREAM_OPAQUE, 4, "s.ii") \
	ASYNC(X, cuStreamWriteValue32, _v2, 11070, STREAM_OPAQUE, 4, "s.ii") \
	ASYNC(X, cuStreamWriteValue64, , 0, STREAM_OPAQUE, 4, "s..i") \
	ASYNC(X, cuStreamWriteValue64, _v2, 11070, STREAM_OPAQUE, 4, "s..i") \
	ASYNC(X, cuStreamBatchMemOp, , 0, STREAM_OPAQUE, 4, "si.i") \
	ASYNC(X, cuStreamBatchMemOp, _v2, 11070, STREAM_OPAQUE, 4, "si.i") \
	ASYNC(X, cuSignalExternalSemaphoresAsync, , 0, STREAM_OPAQUE, 4, "..is") \
	ASYNC(X, cuWaitExternalSemaphoresAsync, , 0, STREAM_OPAQUE, 4, "..is") \
	ASYNC(X, cuGraphicsMapResources, , 0, STREAM_OPAQUE, 3, "i.s") \
	ASYNC(X, cuGraphicsUnmapResources, , 0, STREAM_OPAQUE, 3, "i.s") \
	ASYNC(X, cuGraphUpload, , 0, STREAM_OPAQUE, 2, "os") \
	ASYNC(X, cuMemPrefetchAsync, , 0, STREAM_OPAQUE, 4, ".nis") \
	ASYNC(X, cuMemPrefetchAsync, _v2, 12020, STREAM_OPAQUE, 5, ".n.is") \
	ASYNC(X, cuMemPrefetchBatchAsync, , 0, STREAM_OPAQUE, 8, ".......s") \
	ASYNC(X, cuMemDiscardBatchAsync, , 0, STREAM_OPAQUE, 5, "....s") \
	ASYNC(X, cuMemDiscardAndPrefetchBatchAsync, , 0, STREAM_OPAQUE, 8, ".......s") \
	ASYNC(X, cuMemBatchDecompressAsync, , 0, STREAM_OPAQUE, 5, "..i.s") \
	ASYNC(X, cuFabricCpyBatchAsync, , 0, STREAM_OPAQUE, 4, "...s") \
	ASYNC(X, cuMemMapArrayAsync, , 0, STREAM_OPAQUE, 3, ".is") \
	ASYNC(X, cuStreamAttachMemAsync, , 0, STREAM_OPAQUE, 4, "s.ni") \
	\
	PLAIN(X, cuStreamCreate, , 0, STREAM_CREATE, 2, "SF") \
	PLAIN(X, cuStreamCreateWithPriority, , 0, STREAM_CREATE, 3, "SFi") \
	PLAIN(X, cuGreenCtxStreamCreate, , 0, STREAM_CREATE, 4, "S.Fi") \
	PLAIN(X, cuStreamDestroy, , 0, STREAM_DESTROY, 1, "s") \
	PLAIN(X, cuStreamDestroy, _v2, 4000, STREAM_DESTROY, 1, "s") \
	ASYNC(X, cuStreamQuery, , 0, STREAM_QUERY, 1, "s") \
	ASYNC(X, cuStreamSynchronize, , 0, STREAM_SYNC, 1, "s") \
	ASYNC(X, cuStreamBeginCapture, , 0, CAPTURE_BEGIN, 1, "s") \
	ASYNC(X, cuStreamBeginCapture, _v2, 10010, CAPTURE_BEGIN, 2, "si") \
	ASYNC(X, cuStreamBeginCaptureToGraph, , 0, CAPTURE_BEGIN, 6, "s....i") \
	ASYNC(X, cuStreamBeginRecaptureToGraph, , 0, CAPTURE_BEGIN, 5, "si...") \
	ASYNC(X, cuStreamBeginCaptureToCig, , 0, CAPTURE_BEGIN, 2, "s.") \
	ASYNC(X, cuStreamEndCapture, , 0, CAPTURE_END, 2, "s.") \
	ASYNC(X, cuStreamEndCaptureToCig, , 0, CAPTURE_END, 1, "s") \
	\
	PLAIN(X, cuCtxSynchronize, , 0, CONTEXT_SYNC, 0, "") \
	PLAIN(X, cuCtxSynchronize, _v2, 13000, CONTEXT_SYNC, 1, "x") \
	PLAIN(X, cuInit, , 0, CONTEXT, 1, "i") \
	PLAIN(X, cuCtxCreate, _v2, 3020, CONTEXT, 3, ".ii") \
	PLAIN(X, cuCtxCreate, _v3, 11040, CONTEXT, 5, "..iii") \
	PLAIN(X, cuCtxCreate, _v4, 12050, CONTEXT, 4, "..ii") \
	PLAIN(X, cuGreenCtxCreate, , 0, CONTEXT, 4, "..ii") \
	PLAIN(X, cuCtxSetFlags, , 0, CONTEXT, 1, "i") \
	PLAIN(X, cuCtxSetLimit, , 0, CONTEXT, 2, "i.") \
	PLAIN(X, cuCtxEnablePeerAccess, , 0, CONTEXT, 2, ".i") \
	PLAIN(X, cuCtxDisablePeerAccess, , 0, CONTEXT, 1, ".") \
	PLAIN(X, cuDevicePrimaryCtxRetain, , 0, CONTEXT, 2, ".i") \
	PLAIN(X, cuDevicePrimaryCtxSetFlags, , 0, CONTEXT, 2, "ii") \
	PLAIN(X, cuDevicePrimaryCtxSetFlags, _v2, 11000, CONTEXT, 2, "ii") \
	PLAIN(X, cuCtxDetach, , 0, CONTEXT_END, 1, ".") \
	PLAIN(X, cuCtxDestroy, , 0, CONTEXT_END, 1, ".") \
	PLAIN(X, cuCtxDestroy, _v2, 4000, CONTEXT_END, 1, ".") \
	PLAIN(X, cuGreenCtxDestroy, , 0, CONTEXT_END, 1, ".") \
	PLAIN(X, cuDevicePrimaryCtxRelease, , 0, CONTEXT_END, 1, "i") \
	PLAIN(X, cuDevicePrimaryCtxRelease, _v2, 11000, CONTEXT_END, 1, "i") \
	PLAIN(X, cuDevicePrimaryCtxReset, , 0, CONTEXT_END, 1, "i") \
	PLAIN(X, cuDevicePrimaryCtxReset, _v2, 11000, CONTEXT_END, 1, "i") \
	\
	PLAIN(X, cuMemAlloc, _v2, 3020, ALLOC, 2, ".n") \
	PLAIN(X, cuMemAllocPitch, _v2, 3020, ALLOC, 5, "..nni") \
	PLAIN(X, cuMemAllocManaged, , 0, ALLOC, 3, ".ni") \
	PLAIN(X, cuMemCreate, , 0, ALLOC, 4, ".n..") \
	PLAIN(X, cuArrayCreate, _v2, 3020, ALLOC, 2, "..") \
	PLAIN(X, cuArray3DCreate, _v2, 3020, ALLOC, 2, "..") \
	PLAIN(X, cuMipmappedArrayCreate, , 0, ALLOC, 3, "..i") \
	PLAIN(X, cuMemPoolCreate, , 0, ALLOC, 2, "..") \
	ASYNC(X, cuMemAllocAsync, , 0, ALLOC, 3, ".ns") \
	ASYNC(X, cuMemAllocFromPoolAsync, , 0, ALLOC, 4, ".n.s") \
	PLAIN(X, cuMemFree, _v2, 3020, FREE, 1, ".") \
	PLAIN(X, cuMemRelease, , 0, FREE, 1, ".") \
	PLAIN(X, cuArrayDestroy, , 0, FREE, 1, ".") \
	PLAIN(X, cuMemPoolTrimTo, , 0, FREE, 2, "..") \
	PLAIN(X, cuMemPoolDestroy, , 0, FREE, 1, ".") \
	PLAIN(X, cuMipmappedArrayDestroy, , 0, FREE, 1, ".") \
	PLAIN(X, cuDeviceGraphMemTrim, , 0, FREE, 1, "i") \
	ASYNC(X, cuMemFreeAsync, , 0, FREE, 2, ".s") \
	PLAIN(X, cuMemAllocHost, _v2, 3020, PIN, 2, ".n") \
	PLAIN(X, cuMemHostAlloc, , 0, PIN, 3, ".ni") \
	PLAIN(X, cuMemHostRegister, , 0, PIN, 3, ".ni") \
	PLAIN(X, cuMemHostRegister, _v2, 6050, PIN, 3, ".ni") \
	PLAIN(X, cuMemFreeHost, , 0, UNPIN, 1, ".") \
	PLAIN(X, cuMemHostUnregister, , 0, UNPIN, 1, ".") \
	PLAIN(X, cuMemAddressReserve, , 0, MAP, 5, ".n...") \
	PLAIN(X, cuMemAddressFree, , 0, MAP, 2, ".n") \
	PLAIN(X, cuMemMap, , 0, MAP, 5, ".n...") \
	PLAIN(X, cuMemUnmap, , 0, MAP, 2, ".n") \
	PLAIN(X, cuMemSetAccess, , 0, MAP, 4, ".n..") \
	PLAIN(X, cuIpcCloseMemHandle, , 0, MAP, 1, ".") \
	PLAIN(X, cuIpcGetMemHandle, , 0, MAP, 2, "..") \
	PLAIN(X, cuMemExportToShareableHandle, , 0, MAP, 4, "..i.") \
	PLAIN(X, cuMemImportFromShareableHandle, , 0, MAP, 3, "..i") \
	PLAIN(X, cuImportExternalMemory, , 0, MAP, 2, "..") \
	PLAIN(X, cuExternalMemoryGetMappedBuffer, , 0, MAP, 3, "...") \
	PLAIN(X, cuDestroyExternalMemory, , 0, MAP, 1, ".") \
	PLAIN(X, cuMemPoolSetAccess, , 0, MAP, 3, "...") \
	PLAIN(X, cuMemPoolSetAttribute, , 0, MAP, 3, ".i.") \
	PLAIN(X, cuMemAdvise, , 0, MAP, 4, ".nii") \
	PLAIN(X, cuMemAdvise, _v2, 12020, MAP, 4, ".ni.") \
	\
	PLAIN(X, cuModuleLoad, , 0, MODULE_LOAD, 2, "..") \
	PLAIN(X, cuModuleLoadData, , 0, MODULE_LOAD, 2, "..") \
	PLAIN(X, cuModuleLoadDataEx, , 0, MODULE_LOAD, 5, "..i..") \
	PLAIN(X, cuModuleLoadFatBinary, , 0, MODULE_LOAD, 2, "..") \
	PLAIN(X, cuLibraryLoadData, , 0, MODULE_LOAD, 8, "....i..i") \
	PLAIN(X, cuLibraryLoadFromFile, , 0, MODULE_LOAD, 8, "....i..i") \
	PLAIN(X, cuLibraryGetModule, , 0, MODULE_LOAD, 2, "..") \
	PLAIN(X, cuLinkAddData, , 0, MODULE_LOAD, 8, ".i...i..") \
	PLAIN(X, cuLinkAddData, _v2, 6050, MODULE_LOAD, 8, ".i...i..") \
	PLAIN(X, cuLinkAddFile, , 0, MODULE_LOAD, 6, ".i.i..") \
	PLAIN(X, cuLinkAddFile, _v2, 6050, MODULE_LOAD, 6, ".i.i..") \
	PLAIN(X, cuLinkComplete, , 0, MODULE_LOAD, 3, "...") \
	PLAIN(X, cuModuleUnload, , 0, MODULE_UNLOAD, 1, ".") \
	PLAIN(X, cuLibraryUnload, , 0, MODULE_UNLOAD, 1, ".") \
	PLAIN(X, cuModuleGetFunction, , 0, FUNCTION_LOAD, 3, "...") \
	PLAIN(X, cuLibraryGetKernel, , 0, FUNCTION_LOAD, 3, "...") \
	PLAIN(X, cuKernelGetFunction, , 0, FUNCTION_LOAD, 2, "..") \
	PLAIN(X, cuFuncLoad, , 0, FUNCTION_LOAD, 1, ".") \
	PLAIN(X, cuModuleGetGlobal, _v2, 3020, FUNCTION_LOAD, 4, "....") \
	PLAIN(X, cuLibraryGetGlobal, , 0, FUNCTION_LOAD, 4, "....") \
	\
	PLAIN(X, cuGraphInstantiate, , 0, GRAPH_BUILD, 5, ".....") \
	PLAIN(X, cuGraphInstantiate, _v2, 11000, GRAPH_BUILD, 5, ".....") \
	PLAIN(X, cuGraphInstantiateWithFlags, , 0, GRAPH_BUILD, 3, "...") \
	ASYNC(X, cuGraphInstantiateWithParams, , 0, GRAPH_BUILD, 3, "...") \
	PLAIN(X, cuGraphExecUpdate, , 0, GRAPH_BUILD, 4, "o...") \
	PLAIN(X, cuGraphExecUpdate, _v2, 12000, GRAPH_BUILD, 3, "o..") \
	PLAIN(X, cuGraphExecNodeSetParams, , 0, GRAPH_BUILD, 3, "o..") \
	PLAIN(X, cuGraphExecKernelNodeSetParams, , 0, GRAPH_BUILD, 3, "o..") \
	PLAIN(X, cuGraphExecKernelNodeSetParams, _v2, 12000, GRAPH_BUILD, 3, "o..") \
	PLAIN(X, cuGraphExecMemcpyNodeSetParams, , 0, GRAPH_BUILD, 4, "o...") \
	PLAIN(X, cuGraphExecMemsetNodeSetParams, , 0, GRAPH_BUILD, 4, "o...") \
	PLAIN(X, cuGraphExecHostNodeSetParams, , 0, GRAPH_BUILD, 3, "o..") \
	PLAIN(X, cuGraphExecChildGraphNodeSetParams, , 0, GRAPH_BUILD, 3, "o..") \
	PLAIN(X, cuGraphExecBatchMemOpNodeSetParams, , 0, GRAPH_BUILD, 3, "o..") \
	PLAIN(X, cuGraphExecEventRecordNodeSetEvent, , 0, GRAPH_BUILD, 3, "o..") \
	PLAIN(X, cuGraphExecEventWaitNodeSetEvent, , 0, GRAPH_BUILD, 3, "o..") \
	PLAIN(X, cuGraphExecExternalSemaphoresSignalNodeSetParams, , 0, GRAPH_BUILD, 3, "o..") \
	PLAIN(X, cuGraphExecExternalSemaphoresWaitNodeSetParams, , 0, GRAPH_BUILD, 3, "o..") \
	PLAIN(X, cuGraphNodeSetEnabled, , 0, GRAPH_BUILD, 3, "o.i") \
	PLAIN(X, cuGraphExecDestroy, , 0, GRAPH_BUILD, 1, "o") \
	PLAIN(X, cuGraphDestroy, , 0, GRAPH_BUILD, 1, ".") \
	PLAIN(X, cuGraphClone, , 0, GRAPH_BUILD, 2, "..") \
	PLAIN(X, cuGraphConditionalHandleCreate, , 0, GRAPH_BUILD, 5, "...ii") \
	\
	PLAIN(X, cuDeviceGetAttribute, , 0, QUERY, 3, ".ii") \
	PLAIN(X, cuTexObjectCreate, , 0, QUERY, 4, "....") \
	PLAIN(X, cuTexObjectDestroy, , 0, QUERY, 1, ".") \
	PLAIN(X, cuMemGetInfo, _v2, 3020, QUERY, 2, "..")

#define DRIVER_PLAIN(X, name, suffix, ...) X(name##suffix, name, false, __VA_ARGS__)
#define DRIVER_ASYNC(X, name, suffix, ...) \
	X(name##suffix, name, false, __VA_ARGS__) X(name##suffix##_ptsz, name, true, __VA_ARGS__)
#define DRIVER_BLOCKING(X, name, suffix, ...) \
	X(name##suffix, name, false, __VA_ARGS__) X(name##suffix##_ptds, name, true, __VA_ARGS__)

/* X(symbol, name, per_thread, since, class, arity, arguments) for every symbol. */
#define DRIVER_CALLS(X) DRIVER_ROWS(X, DRIVER_PLAIN, DRIVER_ASYNC, DRIVER_BLOCKING)
/* clang-format on */

/* The newest CUDA whose symbols the table was checked against. */
#define DRIVER_CALLS_VERSION 13050

#endif
