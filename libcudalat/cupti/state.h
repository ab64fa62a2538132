/* What client.c, callback.c and share.c have in common. */
#ifndef CUPTI_STATE_H
#define CUPTI_STATE_H

#include <pthread.h>
#include <stdatomic.h>

#include "clock.h"
#include "library.h"

enum client_phase {
	CLIENT_OFF,
	CLIENT_ON,
	CLIENT_ASIDE,	 /* subscribed, while another profiler has the records */
	CLIENT_STOPPING, /* subscribed, until a call of the job's lets us finalize */
	CLIENT_GONE,	 /* CUPTI failed, or another profiler has it for good */
};

struct client {
	/*
	 * Held for changes of phase and for flushes. CUPTI's callbacks only ever try it, as its
	 * holder may be waiting for them. Recursive: a profiler may call CUPTI from a callback.
	 */
	pthread_mutex_t lock;
	_Atomic enum client_phase phase;
	CUpti_SubscriberHandle subscriber;
	_Atomic bool wants_records, wants_all_calls, had_whole_graphs;
	bool has_foreign_clock; /* which CUPTI keeps, once a profiler has registered one */
};

extern struct client client;

/* These need the lock. */
void client_step_aside(void);
void client_resume(void);
void client_give_up(const char *reason);
void client_finalize(void);

/* Without the lock, from any callback. */
void client_note_failure(const char *message);

/* callback.c */
void callback_dispatch(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
		       const void *data);
CUptiResult callbacks_enable(void);

/* share.c */
void share_dispatch(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data);
bool share_request_buffer(uint8_t **buffer, size_t *bytes, size_t *max_records);
void share_complete_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t bytes,
			   size_t used);
/* Without a preload, nothing else brings a profiler's calls to us. */
void share_catch_linked_calls(void);
/* Whether another profiler has used CUPTI's records without us, or uses our subscription. */
bool share_came_first(void);
bool share_has_subscriber(void);
/* With the lock, now and then: takes the records back from a profiler that ended without a flush.
 */
void share_tick(void);

#endif
