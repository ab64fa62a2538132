/* Each step's results are copied out in the stream that computes, so the next step waits. */
#include "example.h"

#define BYTES (128L << 20)

__attribute__((noinline)) static void save_results(char *host, char *results, cudaStream_t stream)
{
	CHECK(cudaMemcpyAsync(host, results, BYTES, cudaMemcpyDeviceToHost, stream));
}

int main(void)
{
	cudaStream_t stream = new_stream();
	char *host, *results;

	CHECK(cudaMallocHost(&host, BYTES));
	CHECK(cudaMalloc(&results, BYTES));
	for (int i = 0; i < 100; i++) {
		save_results(host, results, stream);
		step(stream, 3 * MS);
	}
}
