/*
 * An oracle for device times that needs no profiler: a kernel starts after its launch is entered,
 * and before the host sees what it writes to mapped memory.
 */
#include "example.h"

#define LAUNCHES 4000

__global__ void raise_flag(volatile int *flag, int value)
{
	*flag = value;
	__threadfence_system();
}

int main(void)
{
	static int64_t before_ns[LAUNCHES], seen_ns[LAUNCHES];
	cudaStream_t stream = new_stream();
	volatile int *flag;

	CHECK(cudaHostAlloc((void **)&flag, sizeof(*flag), cudaHostAllocMapped));
	*flag = -1;
	for (int i = 0; i < LAUNCHES; i++) {
		before_ns[i] = now_ns();
		raise_flag<<<1, 1, 0, stream>>>(flag, i);
		while (*flag != i && now_ns() < before_ns[i] + 1000 * MS)
			;
		seen_ns[i] = now_ns();
		CHECK(cudaGetLastError());
		CHECK(cudaStreamSynchronize(stream));
		/* Bursts, spread over enough time for drift between the clocks to show. */
		if (i % 10 == 0)
			sleep_for(7 * MS);
	}
	for (int i = 0; i < LAUNCHES; i++)
		printf("bracket before_ns=%ld seen_ns=%ld\n", before_ns[i], seen_ns[i]);
}
