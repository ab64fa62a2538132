/*
 * Streams share a few hardware channels. A launch that waits for earlier work in its own stream
 * blocks its channel, and with it our stream, though the GPU is nearly empty.
 */
#include "example.h"

int main(int argc, char **argv)
{
	struct plan plan = { "shared-channel", 1 * MS, 20 * MS };

	read_plan(&plan, argc, argv);
	/* With the default of 8, it takes about a dozen busy streams. */
	setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
	cudaStream_t stream = new_stream(), other = new_stream();

	while (next_step(&plan)) {
		if (plan.stall_ns) {
			hog<<<1, 32, 0, other>>>(plan.stall_ns);
			hog<<<1, 32, 0, other>>>(0);
		}
		step(stream);
	}
}
