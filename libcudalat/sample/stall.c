#include "stall.h"

#include <string.h>

#include "base/clock.h"
#include "bystanders.h"
#include "evidence/peek.h"
#include "interpreter.h"

/* Python's frames are read after the native ones. Any later, they must be as they were before. */
#define MAX_SKEW_NS 500000
#define LONGEST_TICK_NS (10 * MILLISECOND)

static void record_held(struct stall *stall)
{
	for (unsigned i = 0; i < stall->held_count; i++)
		stall->new_bytes += probe_record(&stall->chain[i], &stall->held);
	if (stall->held_count && stall->has_caller)
		stall->new_bytes += probe_record(&stall->caller, &stall->held);
	stall->held_count = 0;
}

static void end_capture(struct stall *stall)
{
	capture_end(stall->capture);
	stall->capture = NULL;
}

void stall_follow(struct stall *stall, struct position position)
{
	if (position_is_same(stall->position, position))
		return;
	record_held(stall);
	end_capture(stall);
	stall->position = position;
	stall->sampled_ns = stall->bystanders_due_ns = 0;
}

/* Returns how many threads it has. */
static unsigned take_chain(struct stall *stall)
{
	enum cudalat_sample_role role = CUDALAT_ROLE_STALLED;
	int32_t tid = stall->position.tid;
	unsigned count = 0;

	while (tid && count < MAX_CHAIN && probe_take(&stall->chain[count], tid, role)) {
		const struct wait *wait = &stall->chain[count++].wait;

		role = wait_owner_role(wait);
		tid = wait->owner;
		/* A deadlock. */
		for (unsigned i = 0; i < count; i++)
			if (stall->chain[i].tid == tid)
				tid = 0;
	}
	/* The owner may have let go before it was read. */
	if (count > 1) {
		const struct probe *waiter = &stall->chain[count - 2];

		peek_forget();
		count -= !wait_keeps_owner(waiter->tid, &waiter->wait);
	}
	return count;
}

/* Of the threads that fell silent before the victim, the last one that runs Python. */
static bool take_caller(struct stall *stall)
{
	struct position best = { 0 };
	const struct ring *ring;
	struct python_frame frame;

	if (stall->chain[0].python_depth || !python_is_here())
		return false;
	for (unsigned i = 0; (ring = ring_at(i)); i++) {
		struct position other = position_of(ring);

		if (!other.is_in_call && other.since_ns > best.since_ns &&
		    other.since_ns < stall->position.since_ns && other.tid != stall->position.tid &&
		    interpreter_frames(other.tid, false, &frame, 1))
			best = other;
	}
	return best.tid && probe_take(&stall->caller, best.tid, CUDALAT_ROLE_PYTHON_CALLER) &&
	       stall->caller.python_depth && stall->caller.wait.futex &&
	       stall->caller.wait.kind != CUDALAT_WAIT_GIL;
}

/* A thread that waits while another launches, as Python's does for autograd's, holds nothing up. */
static bool launched_last(struct position position)
{
	const struct ring *ring;

	for (unsigned i = 0; (ring = ring_at(i)); i++)
		if (ring->has_launched && position_of(ring).since_ns > position.since_ns)
			return false;
	return true;
}

/* They are many, so they are taken only when the stall has grown by half. */
static bool take_bystanders(struct stall *stall, int64_t now)
{
	const struct probe *victim = &stall->chain[0];

	if (victim->wait.kind != CUDALAT_WAIT_FUTEX || !victim->python_depth ||
	    stall->position.is_in_call || now < stall->bystanders_due_ns ||
	    !launched_last(stall->position))
		return false;
	stall->bystanders_due_ns = now + (now - stall->position.since_ns) / 2;
	/* What they do once the victim has woken is not what it waited for. */
	return bystanders_take(victim->tid) && probe_still_holds(victim);
}

/* The GIL's holder is told by its line, and so is spared the signal. */
static bool wants_capture(const struct probe *probe)
{
	return probe->state == CUDALAT_THREAD_RUNNING &&
	       !(probe->role == CUDALAT_ROLE_GIL_HOLDER && probe->python_depth);
}

/* Whether the held sample says only that the victim was running, as would one taken now. */
static bool may_extend_held(const struct stall *stall)
{
	struct task task;

	return stall->held_count == 1 && !stall->chain[0].python_depth &&
	       now_ns() - stall->held.start_ns < LONGEST_TICK_NS &&
	       task_read(stall->position.tid, &task) && task.is_running;
}

void stall_sample(struct stall *stall, const struct ring *ring)
{
	struct position position = stall->position;
	struct cudalat_sample sample = {
		.since_ns = position.since_ns,
		.start_ns = stall->sampled_ns ?: position.since_ns,
		.at_ns = now_ns(),
		.victim = position.tid,
		.flags = position.is_in_call ? CUDALAT_SAMPLE_IN_CALL : 0,
	};
	const struct probe *last;
	bool has_bystanders;
	unsigned count;

	stall->sampled_ns = sample.at_ns;
	if (may_extend_held(stall)) {
		if (position_is_same(position_of(ring), position))
			stall->held.at_ns = sample.at_ns;
		return;
	}
	record_held(stall);
	count = take_chain(stall);
	if (python_is_collecting())
		sample.flags |= CUDALAT_SAMPLE_COLLECTING;
	stall->has_caller = count && take_caller(stall);
	has_bystanders = count == 1 && take_bystanders(stall, sample.at_ns);
	if (!count || !position_is_same(position_of(ring), position)) {
		end_capture(stall);
		return;
	}
	stall->held = sample;
	stall->held_count = count;
	last = &stall->chain[count - 1];
	if (!wants_capture(last) || stall->captured_tid != last->tid)
		end_capture(stall);
	if (wants_capture(last) && !stall->capture) {
		stall->capture = capture_request(last->tid);
		stall->captured_tid = last->tid;
	}
	if (!stall->capture)
		record_held(stall);
	if (has_bystanders)
		stall->new_bytes += bystanders_record(&sample);
}

/* An owner that has woken the thread before it no longer holds that up. */
static bool still_holds_up(const struct stall *stall)
{
	const struct probe *waiter = &stall->chain[stall->held_count - 2];

	return wait_keeps_owner(waiter->tid, &waiter->wait);
}

void stall_collect(struct stall *stall, const struct ring *ring)
{
	struct python_frame python[PYTHON_DEPTH];
	struct native_stack native;
	struct probe *last;
	uint32_t depth;
	bool belong_together, is_within;
	int64_t captured_ns = stall->capture ? capture_time(stall->capture) : 0;

	if (!captured_ns)
		return;
	last = &stall->chain[stall->held_count - 1];
	peek_forget();
	depth = interpreter_frames(last->tid, true, python, PYTHON_DEPTH);
	belong_together = (depth && now_ns() - captured_ns < MAX_SKEW_NS) ||
			  (depth == last->python_depth &&
			   !memcmp(python, last->python, depth * sizeof(*python)));
	is_within = stall->held_count == 1 &&
		    position_is_same(capture_position(stall->capture), stall->position);
	capture_unwind(stall->capture, &native);
	end_capture(stall);
	if (position_is_same(position_of(ring), stall->position) &&
	    (stall->held_count == 1 || still_holds_up(stall)) && belong_together) {
		last->native = native;
		last->python_depth = depth;
		memcpy(last->python, python, depth * sizeof(*python));
	} else if (is_within && (!last->python_depth || native.flags & CUDALAT_SAMPLE_IN_KERNEL)) {
		/* A long system call gives its stack as it returns, which may end the stall. */
		last->native = native;
	}
	record_held(stall);
}
