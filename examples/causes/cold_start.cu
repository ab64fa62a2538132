/*
 * The first launch after a long pause finds caches cold and the hardware asleep. That costs about
 * as much as the default threshold, so use --threshold 20us. The stall's length is the pause.
 */
#include "example.h"

int main(int argc, char **argv)
{
	struct plan plan = { "cold-start", 50 * MS, 200 * MS };

	read_plan(&plan, argc, argv);
	cudaStream_t stream = new_stream();

	while (next_step(&plan)) {
		if (plan.stall_ns) {
			sleep_for(plan.stall_ns);
			stall_starts_here(&plan);
		}
		step(stream);
	}
}
