/* Uses the runtime, as a program or as a plugin whose main() is called. */
#include "../runtime/runtime.h"
#include "../jobs/check.h"

#define ONE ((dim3){ 1, 1, 1 })

/* Only its address matters, as with the host stubs that nvcc makes. */
static const char kernel;

__attribute__((constructor)) static void register_kernel(void)
{
	standin_register_kernel(&kernel, STANDIN_CUDA == 12 ? "_Z6twelvev" : "_Z8thirteenv");
}

static void add_one(void *sum)
{
	++*(uint64_t *)sum;
}

/* Adds 1,107 in CUDA 12 and one more in 13. */
static void launch_each_way(void **arguments, uint64_t *sum)
{
	CHECK(cudaLaunchKernel(&kernel, (dim3){ 2, 3, 5 }, (dim3){ 1, 5, 7 }, arguments, 54, NULL));
	CHECK(cudaLaunchCooperativeKernel(&kernel, ONE, ONE, arguments, 0, NULL));
	CHECK(cudaLaunchKernelExC(&(cudaLaunchConfig_t){ .gridDim = ONE, .blockDim = ONE }, &kernel,
				  arguments));
#if STANDIN_CUDA >= 13
	cudaKernel_t handle;

	CHECK(__cudaGetKernel(&handle, &kernel));
	CHECK(__cudaLaunchKernel(handle, ONE, ONE, arguments, 0, NULL));
#endif
	CHECK(cudaLaunchHostFunc(NULL, add_one, sum));
	CHECK(cudaStreamSynchronize(NULL));
}

static void *synchronize_for_ever(void *unused)
{
	for (;; standin_sleep(2000000))
		cudaStreamSynchronize(NULL);
	return unused;
}

int main(void)
{
	uint64_t sum = 0, copy = 0;
	void *arguments[] = { &(struct standin_kernel){ .sum = &sum } }, *memory;
	cudaGraphExec_t executable;
	cudaStream_t streams[3];
	cudaGraph_t graph;
	cudaEvent_t event;

	/* The first call starts CUDA from inside a launch. */
	launch_each_way(arguments, &sum);
	EXPECT(sum == 1107 + (STANDIN_CUDA >= 13));

	CHECK(cudaStreamCreate(&streams[0]));
	CHECK(cudaStreamCreateWithFlags(&streams[1], cudaStreamNonBlocking));
	CHECK(cudaStreamCreateWithPriority(&streams[2], 0, -1));
	CHECK(cudaMalloc(&memory, sizeof(copy)));
	CHECK(cudaEventCreate(&event));
	CHECK(cudaMemsetAsync(memory, 0xff, sizeof(copy), streams[0]));
	CHECK(cudaEventRecord(event, streams[0]));
	CHECK(cudaEventRecordWithFlags(event, streams[0], 0));
	CHECK(cudaStreamWaitEvent(streams[1], event, 0));
	CHECK(cudaMemcpyAsync(&copy, memory, sizeof(copy), cudaMemcpyDeviceToHost, streams[1]));
	CHECK(cudaStreamQuery(streams[1]));
	EXPECT(copy == UINT64_MAX);

	CHECK(cudaStreamBeginCapture(streams[2], cudaStreamCaptureModeGlobal));
	CHECK(cudaLaunchKernel(&kernel, ONE, ONE, arguments, 0, streams[2]));
	CHECK(cudaStreamEndCapture(streams[2], &graph));
	CHECK(cudaGraphInstantiate(&executable, graph, 0));
	CHECK(cudaGraphLaunch(executable, streams[2]));
	CHECK(cudaDeviceSynchronize());
	CHECK(cudaStreamDestroy(streams[2]));

	/* An error stays until it is fetched, through calls that succeed. */
	EXPECT(cudaGetLastError() == cudaSuccess);
	EXPECT(cudaLaunchKernel(&sum, ONE, ONE, NULL, 0, NULL) == cudaErrorInvalidResourceHandle);
	CHECK(cudaStreamSynchronize(NULL));
	EXPECT(cudaGetLastError() == cudaErrorInvalidResourceHandle);
	if (standin_setting("STANDIN_UNLOAD_MS", 0))
		standin_start_thread(synchronize_for_ever, NULL);
	return 0;
}
