#include "strata.h"

#include <cudalat/packet.h>

#include "common/retention/reservoir.h"

enum thread_state {
	STATE_UNKNOWN,
	STATE_RUNNING,
	STATE_RUNNABLE,
	STATE_ASLEEP,
	/*
	 * The thread slept, and also waited for a CPU for about half of the time. This state and
	 * the next two are for 3, 4 and 5 eighths. The tool's verdict changes within the second.
	 */
	STATE_MIXED,
};
#define STATE_BITS (7 | GROUP_IN_DOUBT)
#define GROUP_HAS_SPAN 16

static unsigned state_of(const struct cudalat_thread_time *time)
{
	int64_t ns = time->end_ns - time->start_ns;
	int64_t eighths = time->runnable_ns / (ns > 8 ? ns / 8 : 1);

	if (time->running_ns > ns / 2)
		return STATE_RUNNING;
	if (!time->sleeps || eighths > 5)
		return STATE_RUNNABLE;
	if (eighths < 3)
		return STATE_ASLEEP;
	return (STATE_MIXED + (unsigned)eighths - 3) | (eighths == 4 ? GROUP_IN_DOUBT : 0);
}

static void note_reading(struct strata *strata, const struct cudalat_thread_time *time)
{
	const struct cudalat_call *launch = &strata->launch;
	int64_t ns = time->end_ns - time->start_ns, call_ns = launch->exit_ns - launch->enter_ns;

	/* The thread's counters for a slow launch are recorded after its call. */
	if (time->start_ns < launch->exit_ns && time->end_ns - launch->exit_ns < call_ns) {
		if (ns > strata->launch_reading_ns)
			strata->stratum->group =
				(strata->stratum->group & ~STATE_BITS) | state_of(time);
	} else if (ns > strata->since.reading_ns) {
		strata->since.reading_ns = ns;
		strata->since.thread_state = state_of(time);
	}
}

/* A span that names a CPU is the drain thread's. */
static bool holds_up_thread(const struct cudalat_span *span)
{
	return span->end_ns - span->start_ns >= SHORTEST_STALL_NS &&
	       (span->kind == CUDALAT_SPAN_PYTHON_GC ||
		(span->kind == CUDALAT_SPAN_TRACER && !span->detail));
}

static void note_mark(struct strata *strata, const struct cudalat_mark *mark)
{
	if (mark->kind == CUDALAT_MARK_IDLE_BEGIN && !strata->idle_since_ns) {
		strata->idle_since_ns = mark->at_ns;
	} else if (mark->kind == CUDALAT_MARK_IDLE_END && strata->idle_since_ns) {
		strata->since.marked_ns += mark->at_ns - strata->idle_since_ns;
		strata->idle_since_ns = 0;
	}
}

/* A thread that sleeps stays in one place, while one that runs has a new stack each time. */
static void note_sample(struct since_launch *since, const struct cudalat_sample *sample)
{
	if (sample->role != CUDALAT_ROLE_STALLED || !sample->wait ||
	    sample->flags & (CUDALAT_SAMPLE_IN_CALL | CUDALAT_SAMPLE_EARLY))
		return;
	since->sampled_tid = sample->tid;
	since->sampled_stack = sample->stack;
	since->wait = sample->wait;
}

void strata_note_event(struct strata *strata, const struct cudalat_event *event)
{
	if (event->type == CUDALAT_EVENT_THREAD_TIME)
		note_reading(strata, &event->thread_time);
	else if (event->type == CUDALAT_EVENT_MARK)
		note_mark(strata, &event->mark);
	else if (event->type == CUDALAT_EVENT_SAMPLE &&
		 event->sample.at_ns > strata->launch.exit_ns)
		note_sample(&strata->since, &event->sample);
	else if (event->type == CUDALAT_EVENT_SPAN)
		strata->since.spans |= holds_up_thread(&event->span) << event->span.kind % 16;
	else if (event->type == CUDALAT_EVENT_SITE && strata->stratum &&
		 event->site.enter_ns == strata->launch.enter_ns)
		strata->stratum->place =
			cudalat_checksum_step(strata->stratum->place, event->site.stack);
}

void strata_note_call(struct strata *strata, const struct cudalat_call *call, bool waits)
{
	struct since_launch *since = &strata->since;
	int64_t ns = call->exit_ns - call->enter_ns;

	since->has_waited |= waits;
	if (waits || ns < SHORTEST_STALL_NS || ns <= since->slow_call_ns)
		return;
	since->slow_api = call->api;
	since->slow_call_ns = ns;
	since->slow_enter_ns = call->enter_ns;
}

void strata_note_launch(struct strata *strata, const struct cudalat_call *call,
			struct stratum *stratum)
{
	struct since_launch *since = &strata->since;
	bool is_sampled = since->sampled_tid == call->tid;
	uint64_t launch =
		(uint64_t)call->kernel << 32 | (uint32_t)call->api << 16 | since->slow_api;

	if (strata->idle_since_ns && strata->idle_since_ns < call->enter_ns) {
		since->marked_ns += call->enter_ns - strata->idle_since_ns;
		strata->idle_since_ns = call->enter_ns;
	}
	*stratum = (struct stratum){
		.place = cudalat_checksum_step(launch ^ (uint64_t)since->spans << 48,
					       is_sampled ? since->sampled_stack : 0),
		.lead_ns = since->slow_api ? (float)(call->enter_ns - since->slow_enter_ns) : 0,
		.marked_ns = (float)since->marked_ns,
		.group = since->thread_state | since->has_waited << 3 |
			 (since->spans ? GROUP_HAS_SPAN : 0) | !!since->slow_api << 5 |
			 !!since->marked_ns << 6 |
			 !!(call->flags & CUDALAT_CALL_FIRST_LAUNCH) << 7 |
			 (is_sampled ? since->wait : 0) << 8,
	};
	strata->launch_reading_ns = since->reading_ns;
	*since = (struct since_launch){ 0 };
	strata->launch = *call;
	strata->stratum = stratum;
}

void stratum_note_span(struct stratum *stratum, const struct cudalat_span *span)
{
	stratum->group |= GROUP_HAS_SPAN;
	stratum->place ^= span->kind + 1;
}
