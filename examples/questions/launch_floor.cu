/*
 * Is 5 us for a tiny kernel normal, and can it be less? Nothing stalls here: the answer is in the
 * report's distributions, and in `cudalat doctor`. A graph spreads one launch over many kernels.
 */
#include "example.h"

#define LAUNCHES 50000
#define NODES 100

__global__ void tiny(void)
{
}

int main(void)
{
	cudaStream_t stream = new_stream();
	cudaGraphExec_t executable;
	cudaGraph_t graph;

	CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
	for (int i = 0; i < NODES; i++)
		tiny<<<1, 1, 0, stream>>>();
	CHECK(cudaStreamEndCapture(stream, &graph));
	CHECK(cudaGraphInstantiate(&executable, graph));
	CHECK(cudaGraphLaunch(executable, stream));
	tiny<<<1, 1, 0, stream>>>();
	CHECK(cudaStreamSynchronize(stream));

	int64_t start_ns = now_ns();

	for (int i = 0; i < LAUNCHES; i++) {
		tiny<<<1, 1, 0, stream>>>();
		CHECK(cudaStreamSynchronize(stream));
	}
	int64_t middle_ns = now_ns();

	for (int i = 0; i < LAUNCHES / NODES; i++)
		CHECK(cudaGraphLaunch(executable, stream));
	CHECK(cudaStreamSynchronize(stream));
	int64_t end_ns = now_ns();

	printf("loop start_ns=%ld end_ns=%ld\n", start_ns, end_ns);
	printf("floor launch_and_synchronize_ns=%ld graph_node_ns=%ld\n",
	       (middle_ns - start_ns) / LAUNCHES, (end_ns - middle_ns) / LAUNCHES);
}
