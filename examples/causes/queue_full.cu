/*
 * The host runs so far ahead of a long kernel that the launch queue fills, and a launch blocks.
 * This is back-pressure: the call is slow, but the GPU never lacks work.
 */
#include "example.h"

int main(int argc, char **argv)
{
	struct plan plan = { "queue-full", 20 * MS, 50 * MS };

	read_plan(&plan, argc, argv);
	cudaStream_t stream = new_stream();

	while (next_step(&plan)) {
		if (plan.stall_ns) {
			hog<<<1, 32, 0, stream>>>(plan.stall_ns);
			for (int i = 0; i < 1500; i++)
				work<<<1, 32, 0, stream>>>(0);
		}
		step(stream);
	}
}
