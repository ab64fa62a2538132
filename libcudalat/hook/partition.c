#include "partition.h"

#include <cudalat/events.h>

#include "evidence/omission.h"
#include "query.h"

/* All that come once the numbers have run out. Its size stays unknown. */
#define OTHERS CUDALAT_MAX_PARTITION
#define DESTROYED UINTPTR_MAX

_Atomic bool partitions_exist;

/* A number is never reused, since the drain thread looks it up later. */
static struct {
	_Atomic uintptr_t handle;
	_Atomic unsigned multiprocessors;
} partitions[CUDALAT_MAX_PARTITION + 1];

__attribute__((noinline)) uint8_t partition_of(uintptr_t stream)
{
	static struct omission full = OMISSION(
		"green contexts", "the job has made more than 30; the size of new ones is unknown");
	uintptr_t handle = query_green_context(stream);

	if (!handle)
		return 0;
	partitions_exist = true;
	for (uint8_t number = 1; number < OTHERS; number++) {
		uintptr_t held = partitions[number].handle;

		if (!held &&
		    atomic_compare_exchange_strong(&partitions[number].handle, &held, handle)) {
			partitions[number].multiprocessors = query_green_multiprocessors(handle);
			return number;
		}
		if (held == handle)
			return number;
	}
	omission_note(&full);
	return OTHERS;
}

void partition_forget(uintptr_t handle)
{
	for (int number = 1; handle && number < OTHERS; number++)
		if (partitions[number].handle == handle)
			partitions[number].handle = DESTROYED;
}

unsigned partition_capacity(uint8_t partition, unsigned device, unsigned device_capacity)
{
	unsigned all = query_limits(device)->multiprocessors;

	return all ? device_capacity / all * partitions[partition].multiprocessors : 0;
}
