/* How many blocks of a kernel a GPU holds at once. */
#ifndef COMMON_OCCUPANCY_H
#define COMMON_OCCUPANCY_H

#include <stdint.h>

/* All but the first are for one multiprocessor, and 0 if unknown. */
struct gpu_limits {
	uint32_t multiprocessors, threads, blocks, registers, shared_bytes, shared_reserved;
};

/* `blocks`, or fewer if only that many have their `share` of `total`. */
static inline uint32_t fit_blocks(uint32_t blocks, uint32_t total, uint32_t share)
{
	return total && share && total / share < blocks ? total / share : blocks;
}

/* 0 if that cannot be told. Threads come in warps of 32, and their registers in eights. */
static inline uint16_t occupancy(const struct gpu_limits *gpu, uint16_t threads,
				 uint16_t registers_per_thread, uint32_t shared_bytes)
{
	uint32_t warp_threads = (threads + 31U) & ~31U;

	if (!gpu->threads || !threads)
		return 0;

	uint64_t blocks = fit_blocks(gpu->threads / warp_threads, gpu->blocks ?: 32, 1);

	blocks = fit_blocks(blocks, gpu->registers,
			    warp_threads * ((registers_per_thread + 7U) & ~7U));
	blocks = (fit_blocks(blocks, gpu->shared_bytes, shared_bytes + gpu->shared_reserved) ?: 1) *
		 (uint64_t)gpu->multiprocessors;
	return blocks < UINT16_MAX ? blocks : UINT16_MAX;
}

#endif
