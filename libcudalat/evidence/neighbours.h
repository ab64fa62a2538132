/* Records which other processes have a context on the job's GPUs. */
#ifndef EVIDENCE_NEIGHBOURS_H
#define EVIDENCE_NEIGHBOURS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * Records all of NVML's `pids` for a device, less this process. False if the list may lack some,
 * because it shows nobody else and may be limited to this container.
 */
bool neighbours_record(uint8_t device, const uint32_t *pids, size_t count);

#endif
