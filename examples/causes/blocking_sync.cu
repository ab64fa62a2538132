/*
 * With cudaDeviceScheduleBlockingSync a thread sleeps while it waits for the GPU, and must be
 * woken. Use --threshold 20us. The stall's length is the kernel's: the longer it is, the deeper the
 * sleep.
 */
#include "example.h"

int main(int argc, char **argv)
{
	struct plan plan = { "blocking-sync", 5 * MS, 20 * MS };

	read_plan(&plan, argc, argv);
	CHECK(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync));
	cudaStream_t stream = new_stream();

	while (next_step(&plan)) {
		if (plan.stall_ns)
			work<<<1, 32, 0, stream>>>(plan.stall_ns);
		step(stream);
	}
}
