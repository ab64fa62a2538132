#include "overdue.h"

#include "record/device_source.h"
#include "record/record.h"

#define UNFINISHED_NS SECOND
/* More launches than CUPTI can withhold behind a hung kernel. */
#define SILENT_MANY 70000
#define SILENT_FEW 10
#define SILENCE_NS (3 * SECOND)

void overdue_note_time(struct overdue *overdue, int64_t at_ns)
{
	int64_t end_ns = overdue->backlog->flush_end_ns, start_ns;

	if (end_ns == overdue->judged_end_ns || at_ns < end_ns)
		return;
	overdue->judged_end_ns = end_ns;
	/* If another flush has just ended, this start is that one's, and later than `end_ns`. */
	start_ns = overdue->backlog->flush_start_ns;
	if (overdue->last_exit_ns < start_ns && start_ns <= end_ns &&
	    launches_have_all_ended(overdue->launches)) {
		overdue->restful_ns[overdue->oldest] = start_ns;
		overdue->oldest = (overdue->oldest + 1) % PROVING_FLUSHES;
	}
}

void overdue_note_call(struct overdue *overdue, const struct cudalat_call *call)
{
	overdue_note_time(overdue, call->enter_ns);
	overdue->last_exit_ns = later(overdue->last_exit_ns, call->exit_ns);
}

/* Whether the record of a launch that returned at `exit_ns` may still lie in a buffer. */
static bool may_be_withheld(const struct overdue *overdue, int64_t exit_ns)
{
	return exit_ns >= overdue->restful_ns[overdue->oldest];
}

void overdue_note_launch(struct overdue *overdue, const struct cudalat_call *call)
{
	if (!overdue->since_last_record++)
		overdue->unanswered_ns = call->enter_ns;
	if (overdue->since_last_record == SILENT_FEW)
		overdue->few_unanswered_ns = call->exit_ns;
}

static void emit_capability(struct overdue *overdue, int64_t at_ns, const char *reason)
{
	emit_fact(overdue->emitter,
		  &(struct cudalat_event){
			  CUDALAT_EVENT_SIGHT,
			  .sight = { at_ns, CUDALAT_CAPABILITY_DEVICE_TIMES, !reason, reason } });
}

void overdue_note_record(struct overdue *overdue)
{
	overdue->since_last_record = 0;
	if (overdue->silent && device_source->gives_times())
		emit_capability(overdue, now_ns(), NULL);
	overdue->silent = false;
}

bool overdue_may_yet_come(struct overdue *overdue, int64_t exit_ns)
{
	return may_be_withheld(overdue, exit_ns) && device_source->gives_times() &&
	       !overdue->silent;
}

static void emit_unfinished(struct overdue *overdue, const struct launch *launch, int64_t now)
{
	emit_boundary(overdue->emitter);
	streams_define(overdue->streams, launch->stream);
	kernels_define(overdue->kernels, launch->kernel);
	emit(overdue->emitter, CUDALAT_EVENT_UNFINISHED,
	     &(struct cudalat_unfinished){
		     .at_ns = now,
		     .enter_ns = launch->enter_ns,
		     .correlation = launches_trace_id(overdue->launches, launch->correlation,
						      launch->host_function),
		     .tid = launch->tid,
		     .stream = launch->stream_id,
		     .kernel = launch->kernel,
		     .api = emit_api(overdue->emitter, launch->api),
		     .returned = true,
	     });
}

static void note_silence(struct overdue *overdue, int64_t since_ns)
{
	const char *reason = device_source->reason_for_silence();

	overdue->silent = true;
	emit_capability(overdue, since_ns, reason);
	if (!overdue->has_said_so)
		say("no device times: %s", reason);
	overdue->has_said_so = true;
}

static void emit_all_unfinished(struct overdue *overdue, int64_t now)
{
	const struct launch *launch;

	for (uint64_t number = overdue->launches->oldest_open;
	     (launch = launch_at(overdue->launches, number)) &&
	     now - launch->exit_ns >= UNFINISHED_NS;
	     number++) {
		if (launch->end_ns || has_ended(launch) || launch->stream->reported_ns == now)
			continue;
		launch->stream->reported_ns = now;
		emit_unfinished(overdue, launch, now);
	}
}

/* One missing record is no silence: some work has none, such as an empty graph. */
void overdue_check(struct overdue *overdue, int64_t now, bool last)
{
	if (!overdue->silent)
		emit_all_unfinished(overdue, now);
	if (overdue->silent || overdue->since_last_record < SILENT_FEW ||
	    !(last || device_source->gives_times()))
		return;
	if (last || (now - overdue->unanswered_ns > SILENCE_NS &&
		     (!may_be_withheld(overdue, overdue->few_unanswered_ns) ||
		      overdue->since_last_record > SILENT_MANY)))
		note_silence(overdue, overdue->unanswered_ns);
}
