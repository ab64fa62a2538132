#include "translate.h"

#include <sys/mman.h>

#include "common/payload.h"
#include "sink/chunks.h"

/* Mapped, so that the tables take memory only as far as they are used. */
struct translator *translator_new(const struct cudalat_process *process, uint32_t epoch,
				  struct backlog *backlog, capacity_function *partition_capacity)
{
	struct translator *self = guest_map(sizeof(*self), false);

	if (!self)
		return NULL;
	self->began_ns = process->began_ns;
	self->end_ns = INT64_MAX;
	self->emitter.epoch = epoch;
	facts_keep(&self->emitter.facts,
		   &(struct cudalat_event){ CUDALAT_EVENT_PROCESS, .process = *process });
	kernels_init(&self->kernels, &self->emitter);
	streams_init(&self->streams, &self->emitter);
	waits_init(&self->waits);
	pairing_init(&self->pairing, &self->streams, &self->kernels, backlog, partition_capacity);
	return self;
}

void translator_free(struct translator *self)
{
	facts_free(&self->emitter.facts);
	munmap(self, sizeof(*self));
}

static void measure_call(struct translator *self, const struct cudalat_call *call,
			 unsigned call_class)
{
	bool waits = class_synchronizes(call_class) || (call->flags & CUDALAT_CALL_BLOCKING);

	self->emitter.tally.calls[call->api]++;
	if (!waits)
		tally_duration(&self->emitter.tally, CUDALAT_TALLY_CALL_NS,
			       call->exit_ns - call->enter_ns);
	usage_note_call(&self->pairing.usage, call, call_class);
}

static void translate_call(struct translator *self, const struct raw_call *raw, int32_t tid)
{
	unsigned call_class = apis[raw->api].call_class;
	uint8_t flags = raw->flags;
	struct stream *stream = streams_follow(&self->streams, raw, tid, &flags);
	struct cudalat_call call = {
		.enter_ns = raw->enter_ns,
		.exit_ns = raw->exit_ns,
		.value = call_class == CUDALAT_CLASS_LAUNCH ? 0 : raw->object | raw->bytes,
		.tid = tid,
		.stream = stream ? stream->id : 0,
		.result = raw->result,
		.flags = flags,
	};
	bool first = false;

	chunks_advance(call.exit_ns);
	call.api = emit_api(&self->emitter, raw->api);
	if (call_class == CUDALAT_CLASS_LAUNCH && !raw->result)
		call.kernel = kernels_launch(&self->kernels, raw->object, &first);
	if (first)
		call.flags |= CUDALAT_CALL_FIRST_LAUNCH;
	if (stream)
		streams_define(&self->streams, stream);
	kernels_define(&self->kernels, call.kernel);
	pairing_call(&self->pairing, &call, raw, stream);
	waits_follow(&self->waits, raw, stream);
	emit(&self->emitter, CUDALAT_EVENT_CALL, &call);
	measure_call(self, &call, call_class);
}

static void correlate_span(struct launches *launches, struct cudalat_span *span)
{
	struct launch *launch =
		launch_at(launches, launches_find(launches, span->correlation, false));

	if (launch)
		stratum_note_span(&launch->stratum, span);
	span->correlation = launches_trace_id(launches, span->correlation, false);
}

static void translate_event(struct translator *self, const struct raw_event *raw)
{
	struct cudalat_event event = { 0 };

	payload_decode(&event, raw->type, raw->payload);
	if (event.type == CUDALAT_EVENT_SITE)
		emit_stack(&self->emitter, event.site.stack);
	if (event.type == CUDALAT_EVENT_SPAN && event.span.correlation)
		correlate_span(&self->pairing.launches, &event.span);
	strata_note_event(&self->pairing.usage.strata, &event);
	emit_fact(&self->emitter, &event);
}

static void translate_sample(struct translator *self, const struct raw_sample *raw)
{
	struct cudalat_event event = { 0 };

	payload_decode(&event, CUDALAT_EVENT_SAMPLE, raw->data + raw->stack_bytes);
	emit_sampled_stack(&self->emitter, event.sample.stack, (const void *)raw->data);
	strata_note_event(&self->pairing.usage.strata, &event);
	emit(&self->emitter, CUDALAT_EVENT_SAMPLE, &event.sample);
}

/* Returns false if it must wait. */
static bool translate_operation(struct translator *self, const struct raw_operation *raw,
				int64_t horizon_ns)
{
	int64_t start_ns = raw->operation.start_ns;
	bool is_outside = raw->only_if_paired ||
			  (start_ns ? start_ns < self->began_ns || start_ns > self->end_ns
				    : raw->arrival_ns > self->end_ns);
	bool call_may_come = raw->arrival_ns >= horizon_ns;

	return pairing_operation(&self->pairing, raw, is_outside || call_may_come) ||
	       !call_may_come;
}

void translate(struct translator *self, const struct raw_header *record, int32_t tid,
	       int64_t horizon_ns)
{
	const struct raw_operation *operation = (const void *)record;
	const struct raw_call *call = (const void *)record;

	emit_boundary(&self->emitter);
	switch (record->type) {
	case RAW_CALL:
		if (call->exit_ns >= self->began_ns)
			translate_call(self, call, tid);
		break;
	case RAW_KERNEL:
		kernels_learn(&self->kernels, (const void *)record);
		break;
	case RAW_CONTEXT:
		streams_learn_context(&self->streams, (const void *)record);
		break;
	case RAW_OPERATION:
		if (!translate_operation(self, operation,
					 self->waiting_count < MAX_WAITING ? horizon_ns
									   : INT64_MAX))
			self->waiting[self->waiting_count++] = *operation;
		break;
	case RAW_EVENT:
		translate_event(self, (const void *)record);
		break;
	case RAW_SAMPLE:
		translate_sample(self, (const void *)record);
		break;
	default:
		break;
	}
}

void translate_waiting_operations(struct translator *self, int64_t horizon_ns)
{
	unsigned kept = 0;

	for (unsigned i = 0; i < self->waiting_count; i++)
		if (!translate_operation(self, &self->waiting[i], horizon_ns))
			self->waiting[kept++] = self->waiting[i];
	self->waiting_count = kept;
}
