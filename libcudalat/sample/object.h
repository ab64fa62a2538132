/*
 * Finds the loaded object that holds an address. It peeks at the loader's list and does not take
 * its lock, so it neither waits for the job nor holds it up, and an unloading only makes it fail.
 */
#ifndef SAMPLE_OBJECT_H
#define SAMPLE_OBJECT_H

#include <stdint.h>

struct object {
	uintptr_t start, end; /* of its code */
	uintptr_t bias;
	uintptr_t frame_index; /* .eh_frame_hdr, or 0 */
	uint32_t module;       /* its id in the trace, or 0 */
	uint32_t serial;       /* another for each object that is found; never 0 */
};

/* NULL if there is none, as for generated code. Good until the next call. */
const struct object *object_at(uintptr_t address);

#endif
