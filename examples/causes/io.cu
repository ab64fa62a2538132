/* The log goes into a pipe whose reader has fallen behind, so a write blocks. */
#include <fcntl.h>

#include "example.h"

#define PIPE_BYTES 65536

static int log_pipe[2];
static char text[PIPE_BYTES + 1], received[sizeof(text)];

static void read_log_after(int64_t ns)
{
	sleep_for(ns);
	for (ssize_t left = sizeof(text), got = 1; left && got > 0; left -= got)
		got = read(log_pipe[0], received, left);
}

int main(int argc, char **argv)
{
	struct plan plan = { "io", 5 * MS, 30 * MS };
	struct background collector = {};

	read_plan(&plan, argc, argv);
	if (pipe(log_pipe) || fcntl(log_pipe[1], F_SETPIPE_SZ, PIPE_BYTES) < 0)
		return 1;
	cudaStream_t stream = new_stream();

	while (next_step(&plan)) {
		if (plan.stall_ns) {
			start(&collector, read_log_after, plan.stall_ns);
			if (write(log_pipe[1], text, sizeof(text)) < 0)
				return 1;
		}
		do
			step(stream);
		while (is_running(&collector));
	}
}
