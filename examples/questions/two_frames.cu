/*
 * Why do two frames in 8,192 take 4.6 ms instead of 0.17 ms, inside a call, and not always the same
 * one? Here a logging thread on the same CPU takes it away, wherever the frame happens to be.
 */
#include <nvtx3/nvToolsExt.h>

#include "example.h"

#define FRAME_BYTES (256 << 10)

static void process_frame(cudaStream_t stream, char *frame, char *on_device)
{
	nvtxRangePushA("frame");
	CHECK(cudaMemcpyAsync(on_device, frame, FRAME_BYTES, cudaMemcpyHostToDevice, stream));
	work<<<1, 32, 0, stream>>>(130 * US);
	CHECK(cudaMemcpyAsync(frame, on_device, FRAME_BYTES, cudaMemcpyDeviceToHost, stream));
	CHECK(cudaStreamSynchronize(stream));
	nvtxRangePop();
}

int main(int argc, char **argv)
{
	struct plan plan = { "cpu-preempted", 4400 * US, 4400 * US, 8192, 2 };
	struct background logger = {};
	char *frame, *on_device;

	read_plan(&plan, argc, argv);
	cudaStream_t stream = new_stream();
	CHECK(cudaMallocHost(&frame, FRAME_BYTES));
	CHECK(cudaMalloc(&on_device, FRAME_BYTES));
	stay_on_this_cpu();

	while (next_step(&plan)) {
		if (plan.stall_ns)
			start(&logger, compute_for, plan.stall_ns);
		do
			process_frame(stream, frame, on_device);
		while (is_running(&logger));
	}
}
