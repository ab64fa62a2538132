/*
 * The drain thread's way to both sinks. Time is divided into epochs, each of which repeats the
 * definitions that it uses: one begins with every chunk, and whenever an LTTng session may lack
 * them.
 */
#ifndef DRAIN_EMIT_H
#define DRAIN_EMIT_H

#include <stdbool.h>

#include <cudalat/events.h>

extern uint32_t emit_epoch;

/* Whether a definition that was last emitted in `*epoch` must be emitted now. */
static inline bool emit_is_due(uint32_t *epoch)
{
	if (*epoch == emit_epoch)
		return false;
	*epoch = emit_epoch;
	return true;
}

void emit(enum cudalat_event_type type, const void *fields);

/* The same for an event that may be a fact, which later epochs must repeat. */
void emit_fact(const struct cudalat_event *event);

/* These emit a definition if it is due. The first returns the id that the api's variants share. */
uint16_t emit_api(unsigned number);
void emit_stack(uint32_t stack);

/* Between records, never between a definition and its use: begins an epoch if one is due. */
void emit_boundary(void);

/* Once a round: follows the wall clock and the LTTng sessions. */
void emit_tick(int64_t now);

#endif
