/* A second process, which is not traced, uses the GPU. The two then take turns in time slices. */
#include <sys/socket.h>
#include <sys/wait.h>

#include "example.h"

/* Says that it is ready, then keeps the GPU busy for each length of time that it is sent. */
static int be_neighbour(int peer)
{
	cudaStream_t stream = new_stream();
	int64_t ns = 0;

	send(peer, &ns, sizeof(ns), 0);
	while (recv(peer, &ns, sizeof(ns), 0) > 0)
		step(stream, ns);
	return 0;
}

static int start_neighbour(void)
{
	int64_t ready;
	int ends[2];

	socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends);
	pid_t pid = fork();

	if (pid == 0) {
		dup2(ends[1], STDIN_FILENO);
		unsetenv("LD_PRELOAD");
		execl("/proc/self/exe", "neighbour", NULL);
		_exit(1);
	}
	close(ends[1]);
	if (recv(ends[0], &ready, sizeof(ready), 0) <= 0)
		exit(1);
	printf("neighbour pid=%d\n", pid);
	return ends[0];
}

int main(int argc, char **argv)
{
	struct plan plan = { "other-process", 8 * MS, 30 * MS };

	if (!strcmp(argv[0], "neighbour"))
		return be_neighbour(STDIN_FILENO);
	read_plan(&plan, argc, argv);
	int neighbour = start_neighbour();
	cudaStream_t stream = new_stream();

	while (next_step(&plan)) {
		int64_t end_ns = now_ns() + plan.stall_ns;

		if (plan.stall_ns)
			send(neighbour, &plan.stall_ns, sizeof(plan.stall_ns), 0);
		do
			step(stream);
		while (now_ns() < end_ns);
	}
	close(neighbour);
	wait(NULL);
}
