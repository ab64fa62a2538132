/*
 * Why does one of four GPUs, though idle, now and then start its kernel 175 us late, so that the
 * others wait for it? Here a monitoring kernel in a stream of its own gets there first. With fewer
 * than four GPUs, the ranks share them.
 */
#include "example.h"

#define RANKS 4

int main(int argc, char **argv)
{
	struct plan plan = { "gpu-busy", 170 * US, 190 * US };
	cudaStream_t streams[RANKS], monitors[RANKS];
	int devices;

	read_plan(&plan, argc, argv);
	CHECK(cudaGetDeviceCount(&devices));
	for (int rank = 0; rank < RANKS; rank++) {
		CHECK(cudaSetDevice(rank % devices));
		streams[rank] = new_stream();
		monitors[rank] = rank < devices ? new_stream() : monitors[rank % devices];
	}
	int blocks = blocks_to_fill_gpu();

	while (next_step(&plan)) {
		for (int rank = 0; rank < RANKS; rank++) {
			CHECK(cudaSetDevice(rank % devices));
			if (plan.stall_ns && rank == RANKS - 1)
				hog<<<blocks, HOG_THREADS, 0, monitors[rank]>>>(plan.stall_ns);
			work<<<1, 32, 0, streams[rank]>>>(5 * US);
		}
		/* As in an all-reduce, no rank goes on before all are done. */
		for (int rank = 0; rank < RANKS; rank++)
			CHECK(cudaStreamSynchronize(streams[rank]));
	}
}
