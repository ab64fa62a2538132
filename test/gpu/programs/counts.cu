/* Starts work in every common way, from several threads. Prints its own count and a checksum. */
#include "example.h"

#define THREADS 4
#define ROUNDS 100
#define WORDS 256
#define BYTES (WORDS * sizeof(unsigned))

/* Makes the call, and counts it as one operation. */
#define COUNT(kind, call) (CHECK(call), __sync_fetch_and_add(&kind, 1))

static unsigned kernels, copies, sets, graphs, host_functions, checksum;

__global__ void mix(unsigned *words, unsigned salt)
{
	words[threadIdx.x] = words[threadIdx.x] * 1664525u + salt + threadIdx.x;
}

static void count_host_function(void *)
{
	__sync_fetch_and_add(&host_functions, 1);
}

static void launch_in_every_way(cudaStream_t stream, unsigned *words, unsigned salt)
{
	cudaLaunchConfig_t config = { dim3(1), dim3(WORDS), 0, stream };
	void *arguments[] = { &words, &salt };

	mix<<<1, WORDS, 0, stream>>>(words, salt);
	COUNT(kernels, cudaGetLastError());
	COUNT(kernels, cudaLaunchKernel((void *)mix, 1, WORDS, arguments, 0, stream));
	COUNT(kernels, cudaLaunchKernelEx(&config, mix, words, salt));
	COUNT(kernels, cudaLaunchCooperativeKernel((void *)mix, 1, WORDS, arguments, 0, stream));
	CHECK(cudaLaunchHostFunc(stream, count_host_function, NULL));
}

/* Captured launches do not run, so they are not counted. */
static cudaGraphExec_t capture(cudaStream_t stream, unsigned *words)
{
	cudaGraphExec_t executable;
	cudaGraph_t graph;

	CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
	for (unsigned i = 0; i < 5; i++)
		mix<<<1, WORDS, 0, stream>>>(words, i);
	CHECK(cudaStreamEndCapture(stream, &graph));
	CHECK(cudaGraphInstantiate(&executable, graph));
	CHECK(cudaGraphDestroy(graph));
	return executable;
}

static void run_rounds(int64_t salt)
{
	unsigned *words, *spare, *pinned, pageable[WORDS];
	cudaStream_t stream;
	cudaEvent_t event;

	CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
	CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
	CHECK(cudaMalloc(&words, BYTES));
	CHECK(cudaMalloc(&spare, BYTES));
	CHECK(cudaMallocHost(&pinned, BYTES));
	memset(pinned, (int)salt, BYTES);
	cudaGraphExec_t graph = capture(stream, words);

	for (unsigned round = 0; round < ROUNDS; round++) {
		COUNT(copies,
		      cudaMemcpyAsync(words, pinned, BYTES, cudaMemcpyHostToDevice, stream));
		COUNT(sets, cudaMemsetAsync(words, round, 16, stream));
		launch_in_every_way(stream, words, round);
		COUNT(graphs, cudaGraphLaunch(graph, stream));
		COUNT(copies,
		      cudaMemcpyAsync(spare, words, BYTES, cudaMemcpyDeviceToDevice, stream));
		CHECK(cudaEventRecord(event, stream));

		/* The default stream: the legacy one or this thread's own, as compiled. */
		CHECK(cudaStreamWaitEvent(0, event));
		launch_in_every_way(0, spare, round);
		COUNT(sets, cudaMemset(spare, round, 8));
		COUNT(copies, cudaMemcpyAsync(pinned, spare, BYTES, cudaMemcpyDeviceToHost));
		COUNT(copies, cudaMemcpy(pageable, spare, BYTES, cudaMemcpyDeviceToHost));
		CHECK(cudaStreamSynchronize(0));
	}
	for (unsigned i = 0; i < WORDS; i++)
		__sync_fetch_and_add(&checksum, pageable[i] * (i + 1));
	CHECK(cudaGraphExecDestroy(graph));
	CHECK(cudaStreamDestroy(stream));
}

int main(void)
{
	struct background threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		start(&threads[i], run_rounds, i);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i].thread, NULL);
	CHECK(cudaDeviceSynchronize());
	printf("expected kernels=%u copies=%u sets=%u graphs=%u\n", kernels, copies, sets, graphs);
	printf("result checksum=%u host_functions=%u\n", checksum, host_functions);
}
