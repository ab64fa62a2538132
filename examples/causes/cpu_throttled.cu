/*
 * A burst of worker threads uses up the cgroup's CPU quota, and every thread stops until the next
 * period. It stalls only under a quota:
 *
 *	systemd-run --user --scope -p CPUQuota=150% -p CPUQuotaPeriodSec=20ms cudalat run -- ...
 */
#include "example.h"

#define WORKERS 4

int main(int argc, char **argv)
{
	struct plan plan = { "cpu-throttled", 12 * MS, 25 * MS };
	struct background workers[WORKERS] = {};

	read_plan(&plan, argc, argv);
	cudaStream_t stream = new_stream();

	while (next_step(&plan)) {
		for (int i = 0; plan.stall_ns && i < WORKERS; i++)
			start(&workers[i], compute_for, plan.stall_ns);
		for (int i = 0; i < WORKERS; i++)
			while (is_running(&workers[i]))
				step(stream);
		step(stream);
	}
}
