/* One known stall, for programs that are about something else. */
#ifndef GPU_STALL_H
#define GPU_STALL_H

#include "example.h"

static inline void stall_behind_hog(cudaStream_t stream, cudaStream_t other, int64_t ns)
{
	int blocks = blocks_to_fill_gpu();
	int64_t start_ns = now_ns();

	hog<<<blocks, HOG_THREADS, 0, other>>>(ns);
	step(stream);
	printf("injected cause=gpu-busy length_us=%ld tid=%d start_ns=%ld end_ns=%ld\n", ns / US,
	       getpid(), start_ns, now_ns());
}

#endif
