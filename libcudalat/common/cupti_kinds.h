/* CUPTI's numbers for kinds of copies and of memory, which Nsight Systems' exports hold too. */
#ifndef COMMON_CUPTI_KINDS_H
#define COMMON_CUPTI_KINDS_H

#include <cudalat/events.h>

#define LAST_CUPTI_COPY_KIND 10

/* By CUpti_ActivityMemcpyKind. An array counts as device memory. */
static inline enum cudalat_operation_kind direction_of(uint64_t kind)
{
	static const uint8_t kinds[] = { CUDALAT_OPERATION_COPY_OTHER, CUDALAT_OPERATION_COPY_HTOD,
					 CUDALAT_OPERATION_COPY_DTOH,  CUDALAT_OPERATION_COPY_HTOD,
					 CUDALAT_OPERATION_COPY_DTOH,  CUDALAT_OPERATION_COPY_DTOD,
					 CUDALAT_OPERATION_COPY_DTOD,  CUDALAT_OPERATION_COPY_DTOD,
					 CUDALAT_OPERATION_COPY_DTOD,  CUDALAT_OPERATION_COPY_HTOH,
					 CUDALAT_OPERATION_COPY_PTOP };

	return kinds[kind < sizeof(kinds) ? kind : 0];
}

/* By CUpti_ActivityMemoryKind. */
static inline enum cudalat_memory memory_of(uint64_t kind)
{
	static const uint8_t kinds[] = { CUDALAT_MEMORY_UNKNOWN, CUDALAT_MEMORY_PAGEABLE,
					 CUDALAT_MEMORY_PINNED,	 CUDALAT_MEMORY_DEVICE,
					 CUDALAT_MEMORY_DEVICE,	 CUDALAT_MEMORY_MANAGED,
					 CUDALAT_MEMORY_DEVICE,	 CUDALAT_MEMORY_MANAGED };

	return kinds[kind < sizeof(kinds) ? kind : 0];
}

#endif
