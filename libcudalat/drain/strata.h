/*
 * Sorts launches by what came before them, so that retention can sample like stalls together. This
 * names no cause: a poor stratum only widens the error of an estimate.
 */
#ifndef DRAIN_STRATA_H
#define DRAIN_STRATA_H

#include <stdbool.h>

#include <cudalat/events.h>

/* Anything shorter is no `stall` event. It is the tool's default threshold. */
#define SHORTEST_STALL_NS 100000

/* A stratum leaves the two bits of its `group` from here on to the stall. */
#define GROUP_PART_SHIFT 13

/* Small, since each remembered launch has one. */
struct __attribute__((packed)) stratum {
	uint32_t place : 24; /* a hash of the launch, and of where its thread was */
	uint32_t shape : 8;  /* a hash of its work's kind and size */
	float lead_ns;	     /* from the entry of a slow call before it to its own; or 0 */
	float marked_ns;     /* the time before it that the program marked as idle */
	uint16_t group;	     /* what its thread did meanwhile */
};

/* All that has happened since the last launch. */
struct strata {
	struct since_launch {
		bool has_waited;
		uint8_t wait;
		uint16_t thread_state, slow_api, spans;
		int32_t sampled_tid;
		uint32_t sampled_stack;
		int64_t reading_ns, slow_call_ns, slow_enter_ns, marked_ns;
	} since;
	int64_t idle_since_ns; /* 0 outside the idle marks */
	struct cudalat_call launch;
	int64_t launch_reading_ns; /* the length of the one that gave it its thread's state */
	struct stratum *stratum;   /* of that launch, or NULL */
};

/* Takes the events of the job's threads. */
void strata_note_event(struct strata *strata, const struct cudalat_event *event);
/* Takes each call that is no launch. */
void strata_note_call(struct strata *strata, const struct cudalat_call *call, bool waits);
/* Fills in `stratum`, and may refine it until the next launch. */
void strata_note_launch(struct strata *strata, const struct cudalat_call *call,
			struct stratum *stratum);
/* Takes the driver's work within the launch. */
void stratum_note_span(struct stratum *stratum, const struct cudalat_span *span);

#endif
