/* A stamp is a CUDA event of ours in a stream of the job's. It tells when the GPU got that far. */
#ifndef EVENTS_STAMPS_H
#define EVENTS_STAMPS_H

#include <cuda.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct stamp {
	_Atomic int state;
	_Atomic bool is_lost; /* its context may have ended */
	_Atomic(CUevent) event;
	uintptr_t context;
	int64_t recorded_ns;   /* when that call returned */
	int64_t not_before_ns; /* the GPU had not reached it by then */
};

/* False without memory, or if the driver lacks a function. */
bool stamps_prepare(void);

/* On a job's thread, in its current context. NULL if the stream captures, or none is to be had. */
struct stamp *stamp_record(uintptr_t context, unsigned device, uintptr_t stream);

/* Takes NULL too. */
void stamp_free(struct stamp *stamp);

/*
 * Around a call that may end a context of the device, or of any: destroys our events there, and
 * makes no new ones meanwhile. Nobody may be reading them.
 */
void stamps_suspend(unsigned device);
void stamps_resume(void);

#endif
