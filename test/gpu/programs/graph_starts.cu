/*
 * A second thread notes each graph's first write, which may come before its launch call returns.
 * Both shapes have long calls. With driver 580, one starts at the call's beginning and one at its
 * end. Usage: graph_starts memsets|diamonds
 */
#include "example.h"

#define NODES 800
#define BRANCHES 4
#define LAUNCHES 300

static volatile int *launches;
static int64_t written_ns[LAUNCHES];

__global__ void count_launch(volatile int *total)
{
	static int count;

	*total = ++count;
	__threadfence_system();
}

static void watch(int64_t)
{
	for (int i = 0; i < LAUNCHES; i++) {
		while (*launches <= i)
			;
		written_ns[i] = now_ns();
	}
}

static void add_memsets(cudaStream_t stream, void *bytes)
{
	for (int i = 0; i < NODES; i++)
		if (i % 6)
			work<<<1, 32, 0, stream>>>(0);
		else
			CHECK(cudaMemsetAsync(bytes, 0, 1, stream));
}

static void order(cudaStream_t first, cudaStream_t second, cudaEvent_t event)
{
	CHECK(cudaEventRecord(event, first));
	CHECK(cudaStreamWaitEvent(second, event));
}

static void add_diamonds(cudaStream_t stream, const cudaStream_t *branches, cudaEvent_t event)
{
	for (int diamond = 0; diamond < NODES / BRANCHES / 2; diamond++) {
		for (int i = 0; i < BRANCHES; i++)
			order(stream, branches[i], event);
		for (int i = 0; i < 2 * BRANCHES; i++)
			work<<<1, 32, 0, branches[i % BRANCHES]>>>(0);
		for (int i = 0; i < BRANCHES; i++)
			order(branches[i], stream, event);
	}
}

int main(int argc, char **argv)
{
	cudaStream_t stream = new_stream(), branches[BRANCHES];
	struct background watcher;
	cudaGraphExec_t executable;
	cudaGraph_t graph;
	cudaEvent_t event;
	void *bytes;

	for (cudaStream_t &branch : branches)
		branch = new_stream();
	CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
	CHECK(cudaMalloc(&bytes, 1));
	CHECK(cudaHostAlloc((void **)&launches, sizeof(*launches), cudaHostAllocMapped));
	*launches = 0;

	CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
	count_launch<<<1, 1, 0, stream>>>(launches);
	if (argc > 1 && !strcmp(argv[1], "memsets"))
		add_memsets(stream, bytes);
	else
		add_diamonds(stream, branches, event);
	CHECK(cudaStreamEndCapture(stream, &graph));
	CHECK(cudaGraphInstantiate(&executable, graph));

	start(&watcher, watch, 0);
	for (int i = 0; i < LAUNCHES; i++) {
		CHECK(cudaGraphLaunch(executable, stream));
		CHECK(cudaStreamSynchronize(stream));
	}
	while (is_running(&watcher))
		sleep_for(MS);
	for (int64_t ns : written_ns)
		printf("start written_ns=%ld\n", ns);
}
