/* Giving a large buffer back keeps the thread in the kernel, which frees it page by page. */
#include <sys/mman.h>

#include "example.h"

/* The kernel frees very roughly this much in a nanosecond. */
#define BYTES_PER_NS 16

static void *touched_buffer(size_t bytes)
{
	void *buffer =
		mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (buffer == MAP_FAILED)
		exit(1);
	madvise(buffer, bytes, MADV_NOHUGEPAGE);
	return memset(buffer, 1, bytes);
}

int main(int argc, char **argv)
{
	struct plan plan = { "os-kernel", 20 * MS, 30 * MS };
	void *buffers[MAX_STALLS];

	read_plan(&plan, argc, argv);
	for (int i = 0; i < plan.count; i++)
		buffers[i] = touched_buffer(plan.stalls[i].length_ns * BYTES_PER_NS);
	cudaStream_t stream = new_stream();

	while (next_step(&plan)) {
		if (plan.stall_ns)
			munmap(buffers[plan.done], plan.stall_ns * BYTES_PER_NS);
		step(stream);
	}
}
