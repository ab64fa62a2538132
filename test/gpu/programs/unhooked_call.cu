/* Some steps spend their time in a CUDA function that cudalat does not hook. */
#include "example.h"

static void choose_block_size(int64_t ns)
{
	int blocks;

	for (int64_t end = now_ns() + ns; now_ns() < end;)
		CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, hog, HOG_THREADS, 0));
}

int main(int argc, char **argv)
{
	struct plan plan = { "slow-call", 40 * MS, 80 * MS };

	read_plan(&plan, argc, argv);
	cudaStream_t stream = new_stream();

	while (next_step(&plan)) {
		if (plan.stall_ns)
			choose_block_size(plan.stall_ns);
		step(stream);
	}
}
