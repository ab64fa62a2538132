#include "idle.h"

#include "base/exit_budget.h"
#include "hold.h"
#include "query.h"
#include "record/record.h"

#define MAX_DEVICES 64
#define CAPTURE_PAUSE_NS (10 * MILLISECOND)

static _Atomic int open_captures;
static _Atomic bool has_own_contexts;

/* A capture that is never ended counts for good, and then we only do less. */
__attribute__((noinline)) int idle_forward(enum api_number number, void *real,
					   const word words[MAX_WORDS])
{
	bool begins = apis[number].call_class == CUDALAT_CLASS_CAPTURE_BEGIN;
	bool ends = apis[number].call_class == CUDALAT_CLASS_CAPTURE_END;
	int result;

	open_captures += begins;
	if (!begins && !ends)
		has_own_contexts = true;
	result = forward(real, words);
	if (begins ? result
		   : ends && (!result || result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
			      result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED))
		open_captures--;
	return result;
}

bool idle_has_open_capture(void)
{
	return open_captures;
}

static bool is_active(CUdevice device)
{
	unsigned flags;
	int active;

	return !driver.cuDevicePrimaryCtxGetState(device, &flags, &active) && active;
}

/* Lets a capture that is open run to its end. */
static bool hold_outside_captures(int64_t deadline_ns)
{
	while (now_ns() < deadline_ns && !exit_has_begun()) {
		hold_begin(HOLD_ALL);
		if (!hold_await_calls(deadline_ns))
			return false;
		if (!open_captures)
			return true;
		hold_end();
		sleep_for(CAPTURE_PAUSE_NS);
	}
	return false;
}

/* An event behind all the work of one primary context. */
struct marker {
	CUcontext context;
	CUevent event;
};

static CUresult set_marker(CUdevice device, struct marker *marker)
{
	CUresult result = driver.cuDevicePrimaryCtxRetain(&marker->context, device);

	if (result)
		return result;
	query_set_context((uintptr_t)marker->context);
	result = driver.cuEventCreate(&marker->event, CU_EVENT_DISABLE_TIMING);
	return result ? result : driver.cuCtxRecordEvent(marker->context, marker->event);
}

static CUresult await_marker(const struct marker *marker, int64_t deadline_ns)
{
	CUresult result;

	while ((result = driver.cuEventQuery(marker->event)) == CUDA_ERROR_NOT_READY &&
	       now_ns() < deadline_ns && !exit_has_begun())
		sleep_for(MILLISECOND / 4);
	return result;
}

static enum idle_answer answer_of(CUresult result)
{
	return !result ? IDLE_YES : result == CUDA_ERROR_NOT_READY ? IDLE_NO : IDLE_CANNOT_TELL;
}

static enum idle_answer ask_by_events(bool keeps_holding)
{
	int64_t deadline_ns = now_ns() + HOLD_PATIENCE_NS;
	struct marker markers[MAX_DEVICES] = { 0 };
	int count = query_device_count();
	CUresult result = CUDA_SUCCESS;

	if (count > MAX_DEVICES || !hold_outside_captures(deadline_ns))
		return IDLE_CANNOT_TELL;
	for (int i = 0; i < count && !result; i++)
		if (is_active(i))
			result = set_marker(i, &markers[i]);
	if (!keeps_holding)
		hold_end();
	for (int i = 0; i < count; i++) {
		if (markers[i].event && !result)
			result = await_marker(&markers[i], deadline_ns);
		if (markers[i].event)
			driver.cuEventDestroy_v2(markers[i].event);
		if (markers[i].context)
			driver.cuDevicePrimaryCtxRelease_v2(i);
	}
	query_set_context(0);
	return answer_of(result);
}

/*
 * The first step of a checkpoint waits for all work, for a bounded time, and spares captures. The
 * driver refuses it once CUPTI has ever started, and then refuses the unlocking too. So the caller
 * must keep everyone from starting CUPTI meanwhile.
 */
static enum idle_answer ask_by_checkpoint_lock(void)
{
	CUcheckpointLockArgs lock = { .timeoutMs = HOLD_PATIENCE_NS / MILLISECOND };
	CUresult result = driver.cuCheckpointProcessLock(getpid(), &lock);

	if (!result)
		driver.cuCheckpointProcessUnlock(getpid(), &(CUcheckpointUnlockArgs){ 0 });
	return answer_of(result);
}

enum idle_answer idle_await(bool hooked)
{
	enum idle_answer answer = IDLE_CANNOT_TELL;

	query_ignore_captures();
	/* First with the job running on, so that an endless kernel costs it no pause. */
	if (hooked && !has_own_contexts && driver.cuCtxRecordEvent &&
	    (answer = ask_by_events(false)) == IDLE_YES)
		answer = ask_by_events(true);
	if (answer != IDLE_CANNOT_TELL)
		return answer;
	hold_begin(HOLD_ALL);
	if (!hold_await_calls(now_ns() + HOLD_PATIENCE_NS))
		return IDLE_NO;
	return driver.cuCheckpointProcessLock ? ask_by_checkpoint_lock() : IDLE_CANNOT_TELL;
}
