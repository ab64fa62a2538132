/*
 * Why does a 2 ms control cycle sometimes take 25 ms, in cudaMemcpyAsync()? Here a database thread
 * pins a buffer for its own use, under a lock in the driver that the copy needs too.
 */
#include <nvtx3/nvToolsExt.h>

#include "example.h"

#define CYCLE_NS (2 * MS)
#define SAMPLE_BYTES 4096

static void load_table(int64_t ns)
{
	void *table;

	CHECK(cudaHostAlloc(&table, 2 * ns, cudaHostAllocDefault));
}

static void run_cycle(cudaStream_t stream, char *samples, char *on_device)
{
	int64_t next_ns = now_ns() + CYCLE_NS;

	nvtxRangePushA("cycle");
	CHECK(cudaMemcpyAsync(on_device, samples, SAMPLE_BYTES, cudaMemcpyHostToDevice, stream));
	work<<<1, 32, 0, stream>>>(200 * US);
	CHECK(cudaMemcpyAsync(samples, on_device, SAMPLE_BYTES, cudaMemcpyDeviceToHost, stream));
	CHECK(cudaStreamSynchronize(stream));
	nvtxRangePop();
	while (now_ns() < next_ns)
		;
}

int main(int argc, char **argv)
{
	struct plan plan = { "driver-lock", 20 * MS, 30 * MS, 400 };
	struct background database = {};
	char *samples, *on_device;

	read_plan(&plan, argc, argv);
	cudaStream_t stream = new_stream();
	CHECK(cudaMallocHost(&samples, SAMPLE_BYTES));
	CHECK(cudaMalloc(&on_device, SAMPLE_BYTES));

	while (next_step(&plan)) {
		if (plan.stall_ns)
			start(&database, load_table, plan.stall_ns);
		do
			run_cycle(stream, samples, on_device);
		while (is_running(&database));
	}
}
