/* A video loop in which four frames of 4,000 are late, each for a reason of its own. */
#include <cudalat/mark.h>

#include "example.h"

#define FRAMES 4000
#define FRAME_BYTES (256 << 10)
#define CLIP_BYTES (24 << 20)

__global__ void sharpen(void)
{
	spin(20 * US);
}

static void pin_next_clip(int64_t bytes)
{
	void *clip;

	CHECK(cudaHostAlloc(&clip, bytes, cudaHostAllocDefault));
}

int main(void)
{
	cudaStream_t stream = new_stream(), analytics = new_stream();
	int whole_gpu = blocks_to_fill_gpu();
	struct background loader = {};
	char *pixels, *on_device;

	CHECK(cudaMallocHost(&pixels, FRAME_BYTES));
	CHECK(cudaMalloc(&on_device, FRAME_BYTES));

	for (int frame = 0; frame < FRAMES; frame++) {
		cudalat_step("frame", frame);
		CHECK(cudaMemcpyAsync(on_device, pixels, FRAME_BYTES, cudaMemcpyDefault, stream));
		switch (frame) {
		case 1200: /* a rare kernel is loaded, and loading waits for the other stream */
			hog<<<1, 32, 0, analytics>>>(20 * MS);
			sharpen<<<1, 32, 0, stream>>>();
			break;
		case 1900: /* another thread takes a lock in the driver */
			start(&loader, pin_next_clip, CLIP_BYTES);
			break;
		case 2700: /* the other stream fills the GPU */
			hog<<<whole_gpu, HOG_THREADS, 0, analytics>>>(5 * MS);
			break;
		case 3400: /* the program itself takes its time */
			compute_for(2 * MS);
			break;
		}
		step(stream, 130 * US);
	}
	pthread_join(loader.thread, NULL);
}
