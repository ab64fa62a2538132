/* cudaMemcpyAsync() into memory from malloc() is not asynchronous: it returns when it is done. */
#include "example.h"

#define SNAPSHOT_BYTES (128L << 20)
#define BYTES_PER_NS 10 /* roughly */

int main(int argc, char **argv)
{
	struct plan plan = { "pageable-copy", 1 * MS, 12 * MS };
	char *snapshot = (char *)malloc(SNAPSHOT_BYTES), *pinned, *state;

	read_plan(&plan, argc, argv);
	cudaStream_t stream = new_stream();
	CHECK(cudaMalloc(&state, SNAPSHOT_BYTES));
	CHECK(cudaMallocHost(&pinned, 4096));
	memset(snapshot, 1, SNAPSHOT_BYTES); /* so that page faults play no part */

	while (next_step(&plan)) {
		if (plan.stall_ns)
			CHECK(cudaMemcpyAsync(snapshot, state,
					      min(plan.stall_ns * BYTES_PER_NS, SNAPSHOT_BYTES),
					      cudaMemcpyDeviceToHost, stream));
		CHECK(cudaMemcpyAsync(pinned, state, 4096, cudaMemcpyDeviceToHost, stream));
		step(stream);
	}
}
