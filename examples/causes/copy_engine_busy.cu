/* A large upload in another stream holds the copy engine, so our small one waits for it. */
#include "example.h"

#define SMALL_BYTES (1L << 20)
#define LARGE_BYTES (256L << 20)
#define BYTES_PER_NS 50 /* roughly, over PCIe 5 */

int main(int argc, char **argv)
{
	struct plan plan = { "copy-engine-busy", 1 * MS, 5 * MS };
	char *host, *large, *small;

	read_plan(&plan, argc, argv);
	cudaStream_t stream = new_stream(), other = new_stream();
	CHECK(cudaMallocHost(&host, LARGE_BYTES));
	CHECK(cudaMalloc(&large, LARGE_BYTES));
	CHECK(cudaMalloc(&small, SMALL_BYTES));
	CHECK(cudaMemcpyAsync(large, host, LARGE_BYTES, cudaMemcpyHostToDevice, other));
	CHECK(cudaStreamSynchronize(other));

	while (next_step(&plan)) {
		if (plan.stall_ns)
			CHECK(cudaMemcpyAsync(large, host,
					      min(plan.stall_ns * BYTES_PER_NS, LARGE_BYTES),
					      cudaMemcpyHostToDevice, other));
		CHECK(cudaMemcpyAsync(small, host, SMALL_BYTES, cudaMemcpyHostToDevice, stream));
		step(stream);
	}
}
