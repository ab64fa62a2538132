/*
 * A rarely needed kernel is loaded at its first launch, and loading waits for whatever runs on the
 * GPU. With CUDA_MODULE_LOADING=EAGER the stall is gone.
 */
#include "example.h"

template <int N> __global__ void rare(void)
{
	spin((N + 1) * US);
}

int main(int argc, char **argv)
{
	void (*kernels[MAX_STALLS])(void) = { rare<0>, rare<1>, rare<2>, rare<3>,
					      rare<4>, rare<5>, rare<6>, rare<7> };
	struct plan plan = { "lazy-loading", 2 * MS, 20 * MS };

	read_plan(&plan, argc, argv);
	cudaStream_t stream = new_stream(), other = new_stream();

	while (next_step(&plan)) {
		if (plan.stall_ns) {
			hog<<<1, 32, 0, other>>>(plan.stall_ns);
			kernels[plan.done]<<<1, 32, 0, stream>>>();
		}
		step(stream);
	}
}
