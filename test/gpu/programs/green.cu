/* Two threads, each in a green context of its own, beside work in the primary context. */
#include <cuda.h>

#include <thread>

#include "example.h"

#define ROUNDS 200
#define LAUNCHES 10

/* The program does not link the driver. */
#define DRIVER(name, ...) require(((decltype(&name))driver_entry(#name))(__VA_ARGS__), #name)

static void *driver_entry(const char *name)
{
	void *entry;

	CHECK(cudaGetDriverEntryPointByVersion(name, &entry, CUDA_VERSION, cudaEnableDefault));
	return entry;
}

static void require(CUresult result, const char *call)
{
	if (result) {
		fprintf(stderr, "%s failed with %d\n", call, result);
		exit(1);
	}
}

__global__ void mix(unsigned *word, unsigned salt)
{
	spin(50 * US);
	*word = *word * 1664525u + salt;
}

static void mix_in(cudaStream_t stream, unsigned *word)
{
	for (unsigned round = 0; round < ROUNDS; round++) {
		for (unsigned i = 0; i < LAUNCHES; i++)
			mix<<<1, 1, 0, stream>>>(word, round + i);
		CHECK(cudaGetLastError());
		/* Time for a tracer's thread to ask about the stream. */
		if (round % 20 == 0)
			sleep_for(20 * MS);
		CHECK(cudaStreamSynchronize(stream));
	}
}

static void mix_in_green_context(CUdevResource part, unsigned *word)
{
	CUdevResourceDesc description;
	CUgreenCtx green;
	CUcontext context;
	CUstream stream;

	DRIVER(cuDevResourceGenerateDesc, &description, &part, 1);
	DRIVER(cuGreenCtxCreate, &green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
	DRIVER(cuCtxFromGreenCtx, &context, green);
	DRIVER(cuCtxSetCurrent, context);
	DRIVER(cuGreenCtxStreamCreate, &stream, green, CU_STREAM_NON_BLOCKING, 0);
	mix_in(stream, word);
	CHECK(cudaStreamDestroy(stream));
	DRIVER(cuCtxSetCurrent, NULL);
	DRIVER(cuGreenCtxDestroy, green);
}

int main(void)
{
	CUdevResource whole, parts[2];
	unsigned count = 2, *words, sums[3];

	CHECK(cudaMalloc(&words, sizeof(sums)));
	CHECK(cudaMemset(words, 0, sizeof(sums)));
	CHECK(cudaDeviceSynchronize());
	DRIVER(cuDeviceGetDevResource, 0, &whole, CU_DEV_RESOURCE_TYPE_SM);
	DRIVER(cuDevSmResourceSplitByCount, parts, &count, &whole, NULL, 0, 8);

	std::thread first(mix_in_green_context, parts[0], words);
	std::thread second(mix_in_green_context, parts[1], words + 1);

	mix_in(new_stream(), words + 2);
	first.join();
	second.join();
	CHECK(cudaMemcpy(sums, words, sizeof(sums), cudaMemcpyDeviceToHost));
	printf("result first=%u second=%u primary=%u\n", sums[0], sums[1], sums[2]);
	/* new_stream() launches two. */
	printf("expected kernels=%d sets=1 copies=1\n", 3 * ROUNDS * LAUNCHES + 2);
}
