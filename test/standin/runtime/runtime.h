/* What nvcc's generated code asks of the runtime. */
#ifndef STANDIN_RUNTIME_H
#define STANDIN_RUNTIME_H

#include <cuda_runtime_api.h>

#include "../standin.h"

/* In place of __cudaRegisterFatBinary and __cudaRegisterFunction. */
void standin_register_kernel(const void *stub, const char *name);

/* CUDA 13's form of <<< >>>. */
cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *stub);
cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments,
			       size_t shared, cudaStream_t stream);

#endif
