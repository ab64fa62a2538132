/* Another thread keeps a mutex that every step needs, while it does something slow. */
#include "example.h"

static pthread_mutex_t statistics = PTHREAD_MUTEX_INITIALIZER;
static long steps_done;

static void send_statistics(int64_t ns)
{
	pthread_mutex_lock(&statistics);
	sleep_for(ns);
	pthread_mutex_unlock(&statistics);
}

int main(int argc, char **argv)
{
	struct plan plan = { "lock", 5 * MS, 30 * MS };
	struct background reporter = {};

	read_plan(&plan, argc, argv);
	cudaStream_t stream = new_stream();

	while (next_step(&plan)) {
		if (plan.stall_ns)
			start(&reporter, send_statistics, plan.stall_ns);
		do {
			step(stream);
			pthread_mutex_lock(&statistics);
			steps_done++;
			pthread_mutex_unlock(&statistics);
		} while (is_running(&reporter));
	}
}
