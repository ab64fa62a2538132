/*
 * The drain thread's way to both sinks. Time is divided into epochs, each of which repeats the
 * definitions that it uses: one begins with every chunk, and whenever an LTTng session may lack
 * them.
 */
#ifndef DRAIN_EMIT_H
#define DRAIN_EMIT_H

#include <stdbool.h>

#include "evidence/stack.h"
#include "facts.h"
#include "tally.h"

#define SAMPLED_STACK_DEFINITIONS 4096

struct emitter {
	uint32_t epoch;
	bool has_begun, epoch_wanted;
	int64_t epoch_ns, wall_offset_ns;
	cudalat_event_set listened_to;
	struct {
		uint16_t id;
		uint32_t epoch;
	} api_definitions[API_COUNT];
	struct {
		uint32_t id, epoch;
	} sampled_stacks[SAMPLED_STACK_DEFINITIONS]; /* one that is pushed out is defined again */
	struct facts facts;
	struct tally tally;
};

/* Whether a definition that was last emitted in `*epoch` must be emitted now. */
static inline bool emit_is_due(struct emitter *emitter, uint32_t *epoch)
{
	if (*epoch == emitter->epoch)
		return false;
	*epoch = emitter->epoch;
	return true;
}

void emit(struct emitter *emitter, enum cudalat_event_type type, const void *fields);

/* The same for an event that may be a fact, which later epochs must repeat. */
void emit_fact(struct emitter *emitter, const struct cudalat_event *event);

/* These emit a definition if it is due. The first returns the id that the api's variants share. */
uint16_t emit_api(struct emitter *emitter, unsigned number);
void emit_stack(struct emitter *emitter, uint32_t stack);
void emit_sampled_stack(struct emitter *emitter, uint32_t id, const struct stack *stack);

/* Between records, never between a definition and its use: begins an epoch if one is due. */
void emit_boundary(struct emitter *emitter);

/* Once a round: follows the wall clock and the LTTng sessions. */
void emit_tick(struct emitter *emitter, int64_t now);

#endif
