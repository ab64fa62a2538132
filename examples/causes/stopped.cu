/* Another process stops this one for a while, as a debugger, a profiler or a scheduler may. */
#include <signal.h>

#include "example.h"

/* For each length that it reads, it stops the job for that long and then answers. */
static void supervise(pid_t job, int orders, int answers)
{
	for (int64_t ns; read(orders, &ns, sizeof(ns)) > 0;) {
		kill(job, SIGSTOP);
		sleep_for(ns);
		kill(job, SIGCONT);
		if (write(answers, "", 1) < 0)
			break;
	}
	_exit(0);
}

int main(int argc, char **argv)
{
	struct plan plan = { "stopped", 50 * MS, 150 * MS };
	int orders[2], answers[2];
	char answer;

	read_plan(&plan, argc, argv);
	if (pipe(orders) || pipe(answers))
		return 1;
	if (!fork()) {
		close(orders[1]);
		supervise(getppid(), orders[0], answers[1]);
	}
	cudaStream_t stream = new_stream();

	while (next_step(&plan)) {
		if (plan.stall_ns && (write(orders[1], &plan.stall_ns, sizeof(plan.stall_ns)) < 0 ||
				      read(answers[0], &answer, 1) < 0))
			return 1;
		step(stream);
	}
}
