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
	ACTION_CONTEXT_SYNC, /* all the context's has */
	ACTION_WAIT,	     /* a slow call that may have waited for any of the context's work */
	ACTION_STREAM_END,
	ACTION_CONTEXT_END, /* perhaps, of any context of the device */
};

struct action {
	int64_t enter_ns, exit_ns;
	uintptr_t context, stream;
	uintptr_t kernel; /* or a graph, or a key for copies of one kind and size */
	uint64_t bytes;
	struct stamp *before, *after; /* or NULL */
	uint32_t correlation;
	int32_t tid; /* only for a per-thread default stream */
	uint8_t kind, operation_kind, device;
	bool may_overlap, has_ended;
};

/* False without memory. */
bool queue_prepare(void);

/* From any thread. False if the queue is full. */
bool queue_put(const struct action *action);

/* From one thread. False if the queue is empty. */
bool queue_take(struct action *action);

#endif
