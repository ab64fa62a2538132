/* Another thread pins memory, holding a lock in the driver that our launches need. */
#include "example.h"

/* Pinning takes very roughly a nanosecond for two bytes. */
static void pin_buffer(int64_t ns)
{
	void *buffer;

	CHECK(cudaHostAlloc(&buffer, 2 * ns, cudaHostAllocDefault));
}

int main(int argc, char **argv)
{
	struct plan plan = { "driver-lock", 5 * MS, 30 * MS };
	struct background loader = {};

	read_plan(&plan, argc, argv);
	cudaStream_t stream = new_stream();

	while (next_step(&plan)) {
		if (plan.stall_ns)
			start(&loader, pin_buffer, plan.stall_ns);
		do
			step(stream);
		while (is_running(&loader));
	}
}
