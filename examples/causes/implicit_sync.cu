/* cudaFree() waits for the work of every stream, also for work that has nothing to do with ours. */
#include "example.h"

int main(int argc, char **argv)
{
	struct plan plan = { "implicit-sync", 3 * MS, 20 * MS };
	void *weights, *scratch;

	read_plan(&plan, argc, argv);
	cudaStream_t stream = new_stream(), other = new_stream();
	/* Small allocations come from one block, which this one keeps mapped. */
	CHECK(cudaMalloc(&weights, 4096));

	while (next_step(&plan)) {
		CHECK(cudaMalloc(&scratch, 4096));
		if (plan.stall_ns)
			hog<<<1, 32, 0, other>>>(plan.stall_ns);
		step(stream);
		CHECK(cudaFree(scratch));
	}
}
