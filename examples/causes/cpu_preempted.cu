/* A busy thread shares our CPU, and the scheduler gives it whole time slices. */
#include "example.h"

int main(int argc, char **argv)
{
	struct plan plan = { "cpu-preempted", 3 * MS, 15 * MS };
	struct background rival = {};

	read_plan(&plan, argc, argv);
	cudaStream_t stream = new_stream();
	stay_on_this_cpu();

	while (next_step(&plan)) {
		if (plan.stall_ns)
			start(&rival, compute_for, plan.stall_ns);
		do
			step(stream);
		while (is_running(&rival));
	}
}
