/* The GPU has nothing to do while the launching thread computes, or sleeps as if in I/O. */
#include "example.h"

int main(int argc, char **argv)
{
	struct plan plan = { "host-code", 1 * MS, 20 * MS };

	read_plan(&plan, argc, argv);
	cudaStream_t stream = new_stream();

	while (next_step(&plan)) {
		if (plan.stall_ns && plan.done % 2)
			sleep_for(plan.stall_ns);
		else if (plan.stall_ns)
			compute_for(plan.stall_ns);
		step(stream);
	}
}
