/* What a live view is told, as traces grow. */
#ifndef LIVE_OBSERVER_H
#define LIVE_OBSERVER_H

#include "event.h"
#include "read/symbols.h"
#include "summary/status.h"

enum process_state {
	STATE_RUNNING,
	STATE_WAITING, /* it has nothing to do */
	STATE_HUNG,
	STATE_ENDED,
};

/* One process, as of the latest snapshot. */
struct live_update {
	size_t number; /* counts all processes that were followed, from 0 */
	const struct process *process;
	const struct process_status *status;
	enum process_state state;
	int64_t silent_ns; /* since its last work; 0 if it waits or has ended */
	bool is_last;	   /* no more will come of this process */
};

/* What a function is given is valid during the call. Each may be NULL. */
struct observer {
	void (*on_event)(struct live_event *event, struct symbols *symbols, void *context);
	void (*on_update)(const struct live_update *update, void *context); /* about every second */
	void (*on_warning)(const char *text, void *context);
	void *context;
};

struct live_options {
	int64_t threshold_ns; /* 0 for the default */
	int64_t hang_ns;      /* the shortest silence that is announced */
	bool lists_suspects;  /* of each stall, for a view that explains them */
	struct observer observer;
};

#endif
