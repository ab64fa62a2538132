/*
 * As bracket.cu, for a graph: it starts before the host sees its first write, and ends after the
 * host last saw that its second write had not come. Usage: graph_bracket SECONDS
 */
#include "example.h"

#define BURSTS 40
#define LAUNCHES_IN_A_BURST 50

__global__ void set_flag(volatile int *flag, int value, int64_t after_ns)
{
	spin(after_ns);
	*flag = value;
	__threadfence_system();
}

static void launch(cudaGraphExec_t graph, cudaStream_t stream, volatile int *flag)
{
	int64_t before_ns = now_ns(), started_ns, running_ns = before_ns;

	*flag = 0;
	CHECK(cudaGraphLaunch(graph, stream));
	while (!*flag)
		;
	started_ns = now_ns();
	for (int64_t ns = started_ns; *flag != 2; ns = now_ns())
		running_ns = ns;
	CHECK(cudaStreamSynchronize(stream));
	printf("bracket before_ns=%ld started_ns=%ld running_ns=%ld ended_ns=%ld\n", before_ns,
	       started_ns, running_ns, now_ns());
}

int main(int argc, char **argv)
{
	int64_t seconds = argc > 1 ? atol(argv[1]) : 1;
	cudaStream_t stream = new_stream();
	cudaGraphExec_t executable;
	volatile int *flag;
	cudaGraph_t graph;

	CHECK(cudaHostAlloc((void **)&flag, sizeof(*flag), cudaHostAllocMapped));
	CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
	set_flag<<<1, 1, 0, stream>>>(flag, 1, 0);
	set_flag<<<1, 1, 0, stream>>>(flag, 2, 200 * US);
	CHECK(cudaStreamEndCapture(stream, &graph));
	CHECK(cudaGraphInstantiate(&executable, graph));
	for (int burst = 0; burst <= BURSTS; burst++) {
		sleep_for(burst ? seconds * 1000 * MS / BURSTS : 0);
		for (int i = 0; i < LAUNCHES_IN_A_BURST; i++)
			launch(executable, stream, flag);
	}
}
