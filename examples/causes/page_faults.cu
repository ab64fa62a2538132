/* Between two launches the host fills a fresh buffer, and takes a fault for every page. */
#include <sys/mman.h>

#include "example.h"

#define BUFFER_BYTES (1L << 30)

static void touch_fresh_pages(int64_t ns)
{
	int64_t end_ns = now_ns() + ns;
	char *buffer = (char *)mmap(NULL, BUFFER_BYTES, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (buffer == MAP_FAILED) {
		perror("mmap");
		exit(1);
	}
	madvise(buffer, BUFFER_BYTES, MADV_NOHUGEPAGE);
	for (long at = 0; at < BUFFER_BYTES && now_ns() < end_ns; at += 4096)
		buffer[at] = 1;
}

int main(int argc, char **argv)
{
	struct plan plan = { "page-faults", 2 * MS, 20 * MS };

	read_plan(&plan, argc, argv);
	cudaStream_t stream = new_stream();

	while (next_step(&plan)) {
		if (plan.stall_ns)
			touch_fresh_pages(plan.stall_ns);
		step(stream);
	}
}
