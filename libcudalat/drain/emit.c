#include "emit.h"

#include <stdlib.h>

#include "base/bell.h"
#include "evidence/evidence.h"
#include "record/api.h"
#include "record/record.h"
#include "sink/chunks.h"
#include "sink/lttng.h"

/* An LTTng session may overwrite its old events. */
#define LTTNG_EPOCH_NS (10 * SECOND)
#define CLOCK_STEP_NS MILLISECOND

void emit(struct emitter *emitter, enum cudalat_event_type type, const void *fields)
{
	chunks_put(type, fields);
	if (emitter->listened_to & CUDALAT_EVENT_BIT(type))
		lttng_sink_put(type, fields);
}

void emit_fact(struct emitter *emitter, const struct cudalat_event *event)
{
	facts_keep(&emitter->facts, event);
	emit(emitter, event->type, &event->process);
}

uint16_t emit_api(struct emitter *emitter, unsigned number)
{
	if (!emitter->api_definitions[number].id)
		emitter->api_definitions[number].id = api_first_variant(number);

	uint16_t id = emitter->api_definitions[number].id;
	unsigned call_class = apis[id].call_class;

	if (emit_is_due(emitter, &emitter->api_definitions[id].epoch))
		emit(emitter, CUDALAT_EVENT_API,
		     &(struct cudalat_api){ id,
					    call_class == CUDALAT_CLASS_CONTEXT_END
						    ? CUDALAT_CLASS_CONTEXT
						    : call_class,
					    apis[id].name });
	return id;
}

static void emit_for_evidence(void *emitter, enum cudalat_event_type type, const void *fields)
{
	emit(emitter, type, fields);
}

void emit_stack(struct emitter *emitter, uint32_t stack)
{
	if (stack)
		evidence_define_stack(stack, emitter->epoch, emit_for_evidence, emitter);
}

void emit_sampled_stack(struct emitter *emitter, uint32_t id, const struct stack *stack)
{
	typeof(*emitter->sampled_stacks) *last =
		&emitter->sampled_stacks[id % SAMPLED_STACK_DEFINITIONS];

	if (!id || (!emit_is_due(emitter, &last->epoch) && last->id == id))
		return;
	last->id = id;
	stack_define(stack, id, emitter->epoch, emit_for_evidence, emitter);
}

static struct cudalat_clock read_clocks(void)
{
	return (struct cudalat_clock){ now_ns(), (int64_t)clock_realtime() };
}

static void emit_clock(struct emitter *emitter, struct cudalat_clock clock)
{
	emitter->wall_offset_ns = clock.wall_ns - clock.at_ns;
	emit(emitter, CUDALAT_EVENT_CLOCK, &clock);
}

void emit_boundary(struct emitter *emitter)
{
	bool new_chunk = chunks_want_new();

	if (!new_chunk && !emitter->epoch_wanted)
		return;

	bool follows_others = new_chunk && chunks_begin_new();

	emitter->epoch++;
	emitter->has_begun = true;
	emitter->epoch_wanted = false;
	emitter->epoch_ns = now_ns();
	for (const struct fact *fact = emitter->facts.items;
	     fact < emitter->facts.items + LASTING_FACTS + THREAD_FACTS; fact++)
		if (fact->payload)
			emit(emitter, fact->event.type, &fact->event.process);
	emit_clock(emitter, read_clocks());
	if (follows_others)
		tally_emit(emitter);
}

void emit_tick(struct emitter *emitter, int64_t now)
{
	cudalat_event_set before = emitter->listened_to;
	struct cudalat_clock clock = read_clocks();

	emitter->listened_to = lttng_sink_listeners(now);
	emitter->epoch_wanted |=
		(emitter->listened_to & ~before) ||
		(emitter->listened_to && now - emitter->epoch_ns > LTTNG_EPOCH_NS) ||
		!emitter->has_begun;
	emit_boundary(emitter);
	if (llabs(clock.wall_ns - clock.at_ns - emitter->wall_offset_ns) > CLOCK_STEP_NS)
		emit_clock(emitter, read_clocks());
}
