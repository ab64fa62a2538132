/* A kernel in another stream fills the GPU, so ours cannot start until it ends. */
#include "example.h"

int main(int argc, char **argv)
{
	struct plan plan = { "gpu-busy", 1 * MS, 20 * MS };

	read_plan(&plan, argc, argv);
	cudaStream_t stream = new_stream(), other = new_stream();
	int blocks = blocks_to_fill_gpu();

	while (next_step(&plan)) {
		if (plan.stall_ns)
			hog<<<blocks, HOG_THREADS, 0, other>>>(plan.stall_ns);
		step(stream);
	}
}
