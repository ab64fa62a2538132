#include "copies.h"

/* A pageable copy keeps its thread in the call, even if it is asynchronous by name. */
static void note_wait(struct copy_run *run, const struct call *call)
{
	if (call->tid == run->longest.tid)
		accumulate(&run->awaited_ns, overlap(run->during, call->enter_ns, call->exit_ns));
}

static bool is_in_stream(const struct copy_run *run, const struct work *work)
{
	return run->during.end && run->stream == work->stream && run->device == work->device;
}

static void note_copy(struct copy_run *run, const struct launch *launch, int64_t threshold_ns)
{
	const struct work *work = launch->work;
	int64_t ns = work->end_ns - work->start_ns;

	/* A thread that waits for each copy needs a moment to begin the next. */
	if (!is_in_stream(run, work) ||
	    work->start_ns - run->during.end > MAX(threshold_ns, run->awaited_ns / 2))
		*run = (struct copy_run){ .during.start = work->start_ns,
					  .stream = work->stream,
					  .device = work->device };
	run->during.end = MAX(run->during.end, work->end_ns);
	if (ns >= run->longest.ns)
		run->longest =
			(struct hold){ .kind = HOLD_COPY,
				       .stream = work->stream,
				       .ns = ns,
				       .start_ns = launch->call->enter_ns,
				       .tid = launch->call->tid,
				       .bytes = work->size,
				       .to_host = work->kind == CUDALAT_OPERATION_COPY_DTOH,
				       .pageable = work->pageable ||
						   launch->call->flags & CUDALAT_CALL_PAGEABLE };
	note_wait(run, launch->call);
}

/* The work was in the queue, or its thread waited for the copies and then launched it at once. */
static int64_t time_held(const struct copy_run *run, const struct launch *launch)
{
	int64_t ns = overlap(run->during, launch->call->exit_ns, launch->work->start_ns);

	if (launch->call->tid == run->longest.tid &&
	    launch->work->start_ns - run->during.end < run->awaited_ns)
		accumulate(&ns, run->awaited_ns);
	return MIN(ns, length(run->during));
}

bool copies_measure_any(struct copies *copies, const struct launch *launch, int64_t threshold_ns,
			struct lateness *found)
{
	struct copy_run *run = copy_run_of(copies, launch->thread->work_stream);
	const struct work *work = launch->work;

	if (!launch->on_gpu) {
		if (call_waits(launch->call))
			note_wait(run, launch->call);
		return false;
	}
	if (is_host_copy(work) && work_is_estimated(work) && !work_is_stamped(work))
		return false;
	if (is_host_copy(work) && launch->entry->work_count == 1) {
		note_copy(run, launch, threshold_ns);
		return false;
	}
	if (!is_in_stream(run, work))
		return false;

	int64_t ns = time_held(run, launch), end_ns = run->during.end;

	run->during.end = 0;
	if (ns <= threshold_ns)
		return false;
	*found = (struct lateness){ PHASE_WAIT, { end_ns - ns, end_ns }, .hold = run->longest };
	return true;
}
