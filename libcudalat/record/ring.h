/*
 * Rings carry records from the threads that make them to the drain thread. Each has one writer and
 * one reader, and no lock.
 */
#ifndef RECORD_RING_H
#define RECORD_RING_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include <cudalat/events.h>

#include "base/bell.h"
#include "base/state.h"

#define MAX_RINGS 1024

enum raw_type {
	RAW_SKIP, /* fills the end of the ring when the next record does not fit there */
	RAW_THREAD,
	RAW_CALL,
	RAW_KERNEL,
	RAW_CONTEXT,
	RAW_OPERATION,
	RAW_EVENT,
	RAW_SAMPLE,
};

struct raw_header {
	uint16_t bytes; /* with this header; a multiple of 8 */
	uint8_t type;
};

/* A ring passes from a thread that has ended to a new one. The records that follow are `tid`'s. */
struct raw_thread {
	struct raw_header header;
	int32_t tid;
};

/* The driver's values for the two default streams. */
#define STREAM_LEGACY 1
#define STREAM_PER_THREAD 2

/* Handles are as the job passed them. The drain thread gives them ids. */
struct raw_call {
	struct raw_header header;
	uint16_t api;
	uint16_t result;
	int64_t enter_ns, exit_ns;
	uintptr_t context;
	uintptr_t stream; /* 0 if the call has none */
	uintptr_t object; /* a kernel, graph or event */
	uint64_t bytes;	  /* or a new stream's flags */
	uint32_t correlation;
	uint8_t flags; /* enum cudalat_call_flag */
	bool host_function;
	bool awaits_own_copy;
	uint8_t partition; /* see hook/partition.h */
};

/* Precedes the call that first launches `handle`. */
struct raw_kernel {
	struct raw_header header;
	uint32_t stack;
	uintptr_t handle;
	uint32_t parameter_bytes;
	char name[];
};

/* Precedes a thread's first call in a context. */
struct raw_context {
	struct raw_header header;
	uint8_t device, scheduling;
	uintptr_t handle;
};

/* `operation.correlation` has 32 bits. `arrival_ns` is when the record reached us. */
struct raw_operation {
	struct raw_header header;
	bool only_if_paired; /* it may be of a launch made after device times were given up */
	int64_t arrival_ns;
	struct cudalat_operation operation;
};

/* An event as it lies in a trace: its numbers, then its strings. */
struct raw_event {
	struct raw_header header;
	uint8_t type;
	char payload[];
};

/* A struct stack of `stack_bytes`, and then a `sample` as it lies in a trace. */
struct raw_sample {
	struct raw_header header;
	uint32_t stack_bytes;
	int64_t at_ns;
	char data[];
};

enum ring_state {
	RING_FREE, /* though the reader may not have emptied it yet */
	RING_TAKEN,
};

struct ring {
	/* The writer's. */
	alignas(64) _Atomic uint64_t head;
	uint64_t room_until;	   /* the head may go this far without a look at the tail */
	_Atomic int64_t open_ns;   /* when the call under way was entered, or 0 */
	_Atomic uint16_t open_api; /* and which it is */
	_Atomic bool has_launched;
	_Atomic int64_t closed_ns; /* when the last call returned */
	/* When a gap under LONG_GAP_NS last ended; 0 while the thread competes for its CPU. */
	_Atomic int64_t short_gap_ns;
	_Atomic uintptr_t stack_pointer; /* at a recent call, or 0 */
	_Atomic uint64_t lost[CUDALAT_LOSS_OUTPUT];

	/* The reader's. */
	alignas(64) _Atomic uint64_t tail;
	int32_t tail_tid; /* whose records lie there */

	alignas(64) _Atomic int state;
	_Atomic int32_t tid;
	uint32_t capacity;
	alignas(64) char data[];
};

/* Rung when a ring is a quarter full. */
extern struct bell drain_bell;

/* Records lost by threads that could get no ring. */
extern _Atomic uint64_t lost_without_ring[CUDALAT_LOSS_OUTPUT];

/* A ring outside the threads' list. `capacity` is a power of two. NULL without memory. */
struct ring *ring_new(uint32_t capacity);

COLD struct ring *ring_take(void);
COLD bool ring_make_room(struct ring *ring, uint32_t bytes);

/* This thread's ring, or NULL if there is none to be had. */
static inline struct ring *ring_own(void)
{
	return this_thread.ring ? this_thread.ring : ring_take();
}

static inline uint32_t raw_bytes(size_t size)
{
	return (size + 7) & ~7U;
}

/* Room for a record, or NULL if the ring is full. `bytes` comes from raw_bytes(). */
static inline void *ring_reserve(struct ring *ring, uint32_t bytes)
{
	if (atomic_load_explicit(&ring->head, memory_order_relaxed) + bytes > ring->room_until &&
	    !ring_make_room(ring, bytes))
		return NULL;
	return ring->data +
	       (atomic_load_explicit(&ring->head, memory_order_relaxed) & (ring->capacity - 1));
}

static inline void ring_commit(struct ring *ring, struct raw_header *record, enum raw_type type,
			       uint32_t bytes)
{
	uint64_t head = atomic_load_explicit(&ring->head, memory_order_relaxed) + bytes;

	record->bytes = bytes;
	record->type = type;
	atomic_store_explicit(&ring->head, head, memory_order_release);
	/* The reader has had these lines since we last wrote them. */
	__builtin_prefetch(ring->data + ((head + 128) & (ring->capacity - 1)), 1);
}

/* Room in this thread's ring; else NULL, with the loss counted. */
static inline void *ring_reserve_own(uint32_t bytes, enum cudalat_loss_kind loss)
{
	struct ring *ring = ring_own();
	void *record = ring ? ring_reserve(ring, bytes) : NULL;

	if (SELDOM(!record))
		(ring ? ring->lost : lost_without_ring)[loss]++;
	return record;
}

/* For the drain thread: ring number `index`, or NULL past the last. */
struct ring *ring_at(unsigned index);

/* For the drain thread: has a ring ready so that a new thread need not wait. */
void rings_keep_spare(void);

#endif
