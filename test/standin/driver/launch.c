/* Modules and launches. A module has a kernel of any name that is asked for. */
#include <string.h>

#include "driver.h"

/* A CUkernel is the same with another type. */
struct CUfunc_st {
	enum type type;
	_Atomic bool loaded;
	CUfunction next;
	char name[];
};

struct CUmod_st {
	enum type type;
	CUfunction functions;
};

static bool launchable(CUfunction function)
{
	return is(function, FUNCTION) || is(function, KERNEL);
}

static CUresult load(void *handle, const void *image)
{
	CUmodule module;

	if (!handle || !image)
		return BAD_VALUE;
	module = standin_new(sizeof(*module));
	module->type = MODULE;
	*(CUmodule *)handle = module;
	return CUDA_SUCCESS;
}

/* Frees the kernels, so that their handles come back under other names. */
static CUresult unload(CUmodule module)
{
	if (!is(module, MODULE))
		return BAD_HANDLE;
	for (CUfunction function = module->functions, next; function; function = next) {
		next = function->next;
		free(function);
	}
	free(module);
	return CUDA_SUCCESS;
}

static CUresult find(void *handle, CUmodule module, const char *name, enum type type)
{
	CUfunction function;

	if (!is(module, MODULE))
		return BAD_HANDLE;
	function = standin_new(sizeof(*function) + strlen(name) + 1);
	function->type = type;
	memcpy(function->name, name, strlen(name) + 1);
	pthread_mutex_lock(&driver_lock);
	function->next = module->functions;
	module->functions = function;
	pthread_mutex_unlock(&driver_lock);
	*(CUfunction *)handle = function;
	return CUDA_SUCCESS;
}

static CUresult describe_parameter(size_t index, size_t *offset, size_t *size)
{
	if (index || !offset)
		return BAD_VALUE;
	standin_sleep(standin_setting("STANDIN_DESCRIBE_NS", 0));
	*offset = 0;
	if (size)
		*size = sizeof(struct standin_kernel);
	return CUDA_SUCCESS;
}

const char *launched_name(CUpti_CallbackId id, const void *parameters)
{
	CUfunction function = NULL;

	switch (id) {
	case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel:
	case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz:
	case CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel:
	case CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz:
		function = *(const CUfunction *)parameters;
		break;
	case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx:
	case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz:
		function = ((const cuLaunchKernelEx_params *)parameters)->f;
		break;
	default:
		break;
	}
	return launchable(function) ? function->name : NULL;
}

static __attribute__((noinline)) CUresult simulate(const CUlaunchConfig *config,
						   CUfunction function, void **parameters)
{
	struct work work = { .activity = {
				     .kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
				     .grid = { config->gridDimX, config->gridDimY,
					       config->gridDimZ },
				     .block = { config->blockDimX, config->blockDimY,
						config->blockDimZ },
				     .shared_bytes = config->sharedMemBytes,
				     .name = function->name,
			     } };
	CUresult result;

	work.may_overlap =
		config->numAttrs &&
		config->attrs->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
	/* The doctor's kernel. Effects come at once here, so the call lasts until it has started.
	 */
	if (parameters && !strcmp(function->name, "cudalat_raise_flag"))
		work.kernel = (struct standin_kernel){ .sum = *(uint64_t **)parameters[0],
						       .linger_ns = STANDIN_LATENCY_NS };
	else if (parameters)
		work.kernel = *(struct standin_kernel *)parameters[0];
	if (!function->loaded) {
		function->loaded = true;
		report_overhead(CUPTI_ACTIVITY_OVERHEAD_LAZY_FUNCTION_LOADING, standin_now());
	}
	if (work.kernel.call_ns) {
		int64_t start_ns = standin_now();

		standin_sleep(work.kernel.call_ns);
		if (work.kernel.overhead)
			report_overhead(work.kernel.overhead, start_ns);
	}
	tell_launch(strstr(current_call->entry->name, "Cooperative") ? STANDIN_COOPERATIVE_KERNEL
								     : STANDIN_KERNEL);
	result = submit(config->hStream, &work);
	standin_sleep(work.kernel.linger_ns);
	return result;
}

static CUresult launch(const CUlaunchConfig *config, CUfunction function, void **parameters,
		       void **extra)
{
	CUstream stream;

	if (!launchable(function))
		return BAD_HANDLE;
	if (!config || extra || !config->gridDimX || !config->gridDimY || !config->gridDimZ ||
	    config->blockDimX * config->blockDimY * config->blockDimZ - 1 >= 1024)
		return BAD_VALUE;
	/* An empty kernel that no tool watches is only counted, which keeps benchmarks sharp. */
	stream = config->hStream;
	if (parameters || current_call->tool || stream_find(&stream) || stream->capture)
		return simulate(config, function, parameters);
	count_operation();
	return CUDA_SUCCESS;
}

#define SHAPE gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes, hStream
#define CONFIG (&(CUlaunchConfig){ SHAPE, NULL, 0 })
#define ON(handle, type, body) (is(handle, type) ? (body) : BAD_HANDLE)

ENTRY_PTSZ(cuLaunchKernel, 4000, launch(CONFIG, f, kernelParams, extra), f, SHAPE, kernelParams,
	   extra)
ENTRY_PTSZ(cuLaunchCooperativeKernel, 9000, launch(CONFIG, f, kernelParams, NULL), f, SHAPE,
	   kernelParams)
ENTRY_PTSZ(cuLaunchKernelEx, 11060, launch(config, f, kernelParams, extra), config, f, kernelParams,
	   extra)

ENTRY(cuModuleLoad, 2000, load(module, fname), module, fname)
ENTRY(cuModuleLoadData, 2000, load(module, image), module, image)
ENTRY(cuModuleLoadDataEx, 2010, load(module, image), module, image, numOptions, options,
      optionValues)
ENTRY(cuModuleLoadFatBinary, 2000, load(module, fatCubin), module, fatCubin)
ENTRY(cuModuleUnload, 2000, unload(hmod), hmod)
ENTRY(cuModuleGetFunction, 2000, find(hfunc, hmod, name, FUNCTION), hfunc, hmod, name)
ENTRY(cuLibraryLoadData, 12000, load(library, code), library, code, jitOptions, jitOptionsValues,
      numJitOptions, libraryOptions, libraryOptionValues, numLibraryOptions)
ENTRY(cuLibraryLoadFromFile, 12000, load(library, fileName), library, fileName, jitOptions,
      jitOptionsValues, numJitOptions, libraryOptions, libraryOptionValues, numLibraryOptions)
ENTRY(cuLibraryUnload, 12000, unload((CUmodule)library), library)
ENTRY(cuLibraryGetKernel, 12000, find(pKernel, (CUmodule)library, name, KERNEL), pKernel, library,
      name)
ENTRY(cuFuncGetName, 12030, ON(hfunc, FUNCTION, ANSWER(name, hfunc->name)), name, hfunc)
ENTRY(cuKernelGetName, 12030, ON(hfunc, KERNEL, ANSWER(name, ((CUfunction)hfunc)->name)), name,
      hfunc)
ENTRY(cuFuncGetParamInfo, 12040,
      ON(func, FUNCTION, describe_parameter(paramIndex, paramOffset, paramSize)), func, paramIndex,
      paramOffset, paramSize)
ENTRY(cuKernelGetParamInfo, 12040,
      ON(kernel, KERNEL, describe_parameter(paramIndex, paramOffset, paramSize)), kernel,
      paramIndex, paramOffset, paramSize)
