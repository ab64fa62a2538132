/* Carries what the job's threads did in their streams to the thread that times it. No lock. */
#ifndef EVENTS_QUEUE_H
#define EVENTS_QUEUE_H

#include <stdbool.h>
#include <stdint.h>

#define QUEUE_SLOTS 32768U

enum action_kind {
	ACTION_WORK,
	ACTION_HOLD,	     /* the stream now waits for something that is not its own work */
	ACTION_STREAM_SYNC,  /* the stream's earlier work has ended */
	ACTION_STREAM_DONE,  /* a query says so, and did not wait for that */
	ACTION_CONTEXT_SYNC, /* all the context's work has ended */
	ACTION_WAIT,	     /* a slow call that may have waited for any of the context's work */
	ACTION_STREAM_END,
	ACTION_CONTEXT_END, /* perhaps, of any context of the device */
};

struct action {
	int64_t enter_ns, exit_ns;
	uintptr_t context, stream;
	uintptr_t kernel; /* or a graph, or a key for copies of one kind and size */
	uint64_t shape;	  /* the same for work that should take equally long */
	uint64_t bytes;
	struct stamp *before, *after; /* or NULL */
	int32_t tid;		      /* only for a per-thread default stream */
	uint8_t kind, operation_kind, device;
	bool may_overlap, is_green;
	bool may_block, has_ended; /* a copy whose call may wait for it; one that did */
};

/* False without memory. */
bool queue_prepare(void);

/* From any thread: room for an action, or NULL if the queue is full. Fill and commit it at once. */
struct action *queue_reserve(uint64_t *position);
void queue_commit(uint64_t position);

bool queue_is_half_full(void);

/* From one thread. False if the queue is empty. */
bool queue_take(struct action *action, uint64_t *position);

/* An action's id in the trace. It is far from CUPTI's, which an attach brings into the same one. */
static inline uint32_t correlation_at(uint64_t position)
{
	return (uint32_t)position + (1U << 30);
}

#endif
