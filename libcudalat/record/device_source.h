/* A source of device times, as the hooks, the drain thread and the session see it. */
#ifndef RECORD_DEVICE_SOURCE_H
#define RECORD_DEVICE_SOURCE_H

#include "api.h"
#include "ring.h"
#include "words.h"

struct drain;

struct device_request {
	struct drain *drain;
	bool device_times;
	bool all_calls; /* nothing is hooked, so the source must report the calls too */
	bool late;	/* the job may have graphs and running work already; its calls are held */
	bool force;	/* start late even if endless work cannot be ruled out */
	const char *last_resort; /* a library to load if the job has none, or NULL */
};

/* Sees a driver call that has returned, with all but the exit of one inside a runtime call. */
typedef void call_observer(const struct raw_call *call, const word words[MAX_WORDS]);

struct device_source {
	bool is_estimated; /* so an attach replaces it for a while */
	bool needs_calls;  /* it must stop while calls are still recorded */

	/* Returns NULL, or why it failed and what would help. */
	const char *(*start)(const struct device_request *request);
	/* At an exit: collects the last records that come in time. */
	void (*stop)(int64_t patience_ns);
	/*
	 * At a detach, while calls are still recorded: collects the last records and ends the
	 * source's cost. Returns NULL, or what remains of it and why.
	 */
	const char *(*detach)(int64_t patience_ns);
	/* Why an attach must end before it harms the job, or NULL. */
	const char *(*reason_to_detach)(void);

	bool (*gives_times)(void);
	/* What is said once its records have stopped while launches went on. */
	const char *(*reason_for_silence)(void);
	/* Where it puts its operations and spans; NULL until it has first started. */
	struct ring *(*ring)(void);
	/* Collects the records that are complete. */
	void (*flush)(void);

	/* Around each driver call that is recorded, on the job's thread. Both may be NULL. */
	void (*begin_call)(enum api_number number, const word words[MAX_WORDS], int64_t enter_ns);
	call_observer *end_call;

	/* Once the job has a second GPU in reach. */
	void (*expect_peer_copies)(void);
	/* Makes a call for which api_uses_graph() holds, whether or not it is recorded. */
	int (*forward_graph_call)(enum api_number number, void *real, const word words[MAX_WORDS]);
};

/* session.c chooses it. It is never NULL, since a call may come before our constructor has run. */
extern const struct device_source *_Atomic device_source;

#endif
