/* Another thread forks. That holds the memory map's lock, which the loop needs to touch a page. */
#include <sys/mman.h>
#include <sys/wait.h>

#include "example.h"

/* A fork copies the page tables of this much in 10 to 30 ms. */
#define HEAP_BYTES (2L << 30)
#define PAGE_BYTES 4096

static void run_child(int64_t)
{
	pid_t child = fork();

	if (!child)
		_exit(0);
	waitpid(child, NULL, 0);
}

int main(int argc, char **argv)
{
	struct plan plan = { "os-kernel", 10 * MS, 10 * MS };
	struct background forker = {};
	char *heap = (char *)mmap(NULL, 2 * HEAP_BYTES, PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	long touched = HEAP_BYTES;

	read_plan(&plan, argc, argv);
	if (heap == MAP_FAILED)
		return 1;
	madvise(heap, 2 * HEAP_BYTES, MADV_NOHUGEPAGE);
	memset(heap, 1, HEAP_BYTES);
	cudaStream_t stream = new_stream();

	while (next_step(&plan)) {
		if (plan.stall_ns)
			start(&forker, run_child, 0);
		do {
			heap[touched % (2 * HEAP_BYTES)] = 1;
			touched += PAGE_BYTES;
			step(stream, 100 * US);
		} while (is_running(&forker));
	}
}
