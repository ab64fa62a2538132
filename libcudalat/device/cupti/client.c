#include "client.h"

#include <stdio.h>

#include "activity.h"
#include "base/settings.h"
#include "buffers.h"
#include "callback.h"
#include "drain/drain.h"
#include "finalize.h"
#include "graphs.h"
#include "hook/hold.h"
#include "hook/query.h"
#include "late_start.h"
#include "record/record.h"
#include "records.h"
#include "share.h"
#include "share_hooks.h"
#include "state.h"
#include "versions.h"

/* Full buffers come by themselves. The rest are asked for once a launch has waited this long. */
#define FLUSH_NS (250 * MILLISECOND)
#define TICK_NS (50 * MILLISECOND)
/* For the calls under way, when the records change their form. */
#define OPEN_CALLS_NS (100 * MILLISECOND)

struct client client = { .lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP };

static struct {
	pthread_t thread;
	_Atomic bool running;
	_Atomic bool is_overdue; /* it did not stop in time */
	_Atomic enum {
		KEEP_ON,
		STOP_FOR_DETACH,
		STOP_FOR_EXIT
	} order;
	struct bell bell;
	const char *obstacle; /* to finalizing, after a detach */
} flusher;

static bool has_our_clock;

bool cupti_gives_device_times(void)
{
	return atomic_load_explicit(&client.phase, memory_order_relaxed) == CLIENT_ON &&
	       atomic_load_explicit(&client.wants_records, memory_order_relaxed);
}

static void end_records(void)
{
	bool had_records = activity_is_on();

	if (client.wants_records)
		record_no_device_times("another profiler was using CUPTI");
	activity_disable();
	client.phase = CLIENT_ASIDE;
	if (had_records)
		activity_flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

/*
 * For good, so that CUPTI changes the form of its records only once. The job's calls wait
 * meanwhile: a record of ours that came after the flush would be garbage to the other profiler.
 */
static void end_user_defined_records(void)
{
	hold_begin(HOLD_WORK);
	hold_await_calls(now_ns() + OPEN_CALLS_NS);
	end_records();
	interface_define_records(false);
	hold_end();
}

void client_step_aside(void)
{
	if (client.phase != CLIENT_ON && client.phase != CLIENT_IDLE)
		return;
	if (interface_defines_records())
		end_user_defined_records();
	else
		end_records();
	interface_set_flag(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, false);
	/* It will expect CUPTI's own clock, unless it brings another. */
	if (has_our_clock) {
		has_our_clock = false;
		interface_set_clock(client.default_clock);
		records_follow_clock(client.default_clock);
	}
}

static void say_gone(const char *reason)
{
	record_no_device_times(reason);
	say("no more device times: %s", reason);
}

void client_give_up(const char *reason)
{
	if (client.phase == CLIENT_OFF || client.phase == CLIENT_GONE)
		return;
	client_step_aside();
	client.phase = CLIENT_GONE;
	interface_unsubscribe();
	say_gone(reason);
}

void client_resume(void)
{
	if (client.phase != CLIENT_ASIDE)
		return;
	client.phase = client.is_wanted ? CLIENT_ON : CLIENT_IDLE;
	if (client.wants_records && activity_enable())
		client_give_up("CUPTI would not start again after another profiler");
}

void client_use_first_interface(void)
{
	client_step_aside();
	interface_unsubscribe();
	if (interface_subscribe(callback_dispatch, true) || callbacks_update() ||
	    activity_register())
		client_give_up("CUPTI would not change to the interface of another profiler");
}

/* CUPTI has finalized itself by now. */
COLD void client_note_failure(const char *message)
{
	char reason[300];

	if (atomic_exchange(&client.phase, CLIENT_GONE) == CLIENT_GONE)
		return;
	snprintf(reason, sizeof(reason), "CUPTI failed: %s",
		 message ? message : "it gave no reason");
	say_gone(reason);
}

static void collect_last_records(void)
{
	activity_flush(0);
	activity_flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

static void wind_down(bool exiting)
{
	bool had_records = cupti_gives_device_times();

	flusher.obstacle = exiting ? NULL : finalize_if_safe();
	client.is_wanted = client.wants_records = client.wants_all_calls = false;
	if (client.phase == CLIENT_ON)
		client.phase = CLIENT_IDLE;
	if (client.phase == CLIENT_OFF || client.phase == CLIENT_GONE)
		return;
	if (!exiting) {
		callbacks_update();
		activity_disable();
	}
	if (!had_records)
		return;
	/* Lets running kernels end, whose times a forced flush would lose. */
	if (!exiting)
		sleep_for(2 * TICK_NS);
	collect_last_records();
}

/* A thread of its own, since CUPTI may block for as long as the job hangs. */
static void *run_flusher(void *unused)
{
	struct backlog *backlog = drain_backlog(client.drain);
	int64_t flushed_ns = now_ns();

	(void)unused;
	while (flusher.order == KEEP_ON) {
		bell_wait(&flusher.bell, TICK_NS);
		pthread_mutex_lock(&client.lock);
		share_tick();
		if (cupti_gives_device_times()) {
			int64_t now = now_ns();

			buffers_warm();
			if (atomic_exchange(&backlog->is_crowded, false) ||
			    (backlog->oldest_awaited_ns < now - FLUSH_NS &&
			     flushed_ns < now - FLUSH_NS)) {
				activity_flush(0);
				flushed_ns = now;
			}
		}
		pthread_mutex_unlock(&client.lock);
	}
	pthread_mutex_lock(&client.lock);
	wind_down(flusher.order == STOP_FOR_EXIT);
	pthread_mutex_unlock(&client.lock);
	return NULL;
}

static const char *explain(const char *step, CUptiResult result)
{
	static char reason[200];
	const char *name = "an unknown error";

	if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
		return "another profiler or a debugger has CUPTI; run without it";
	cupti.GetResultString(result, &name);
	snprintf(reason, sizeof(reason),
		 "%s failed with %s; set CUDALAT_CUPTI to a libcupti.so that suits the driver",
		 step, name);
	return reason;
}

/*
 * By default CUPTI keeps its own clock. One of ours can zero kernels' times from 12.6 to 13.0, and
 * changing back makes another profiler's times less accurate.
 */
static void choose_clock(void)
{
	client.default_clock = interface_default_clock();
	has_our_clock = settings.monotonic_clock && !interface_set_clock(clock_monotonic);
	records_follow_clock(has_our_clock ? clock_monotonic : client.default_clock);
}

static const char *load(const struct device_request *request)
{
	if (settings.other_tool)
		return "another tool has CUPTI, through CUDA_INJECTION64_PATH; run without it";
	if (client.phase == CLIENT_GONE || client.phase == CLIENT_ASIDE || flusher.running ||
	    (client.phase == CLIENT_OFF && share_came_first()))
		return "CUPTI has failed or another profiler has it; run without one";
	if (!cupti_load(request->last_resort))
		return *settings.cupti ? "CUDALAT_CUPTI names no CUPTI that can be loaded"
				       : "CUPTI was not found; pip install nvidia-cuda-cupti, or "
					 "set CUDALAT_CUPTI to a libcupti.so";
	if (request->device_times && !cupti_traces_under_mps() && query_uses_mps())
		return "under MPS, CUPTI 12 can hang a cooperative kernel; use CUPTI 13 or later, "
		       "or mode calls";
	interface_prepare();
	if (request->all_calls)
		share_catch_calls();
	return buffers_prepare() && records_prepare() ? NULL
						      : "there is no memory for CUPTI's records";
}

static const char *subscribe(const struct device_request *request)
{
	const char *obstacle =
		request->late ? late_start(!request->all_calls, request->force) : NULL;
	CUptiResult result;

	if (obstacle)
		return obstacle;
	if ((result = interface_subscribe(callback_dispatch, share_used_first_interface())))
		return explain("cuptiSubscribe", result);
	client.phase = CLIENT_IDLE;
	graphs_begin(request->late);
	choose_clock();
	/* An attach is short, and may have to leave CUPTI behind. A refusal leaves the usual ones.
	 */
	if (!request->late && interface_is_second() && cupti_recovers_from_user_defined_records())
		interface_define_records(true);
	return NULL;
}

static const char *start_locked(const struct device_request *request)
{
	const char *obstacle = load(request);
	CUptiResult result;

	if (obstacle || (client.phase == CLIENT_OFF && (obstacle = subscribe(request))))
		return obstacle;
	client.is_wanted = true;
	client.wants_all_calls = request->all_calls;
	result = callbacks_update();
	if (!result)
		result = activity_register();
	if (!result && request->device_times)
		result = activity_enable();
	flusher.order = KEEP_ON;
	flusher.running =
		!result && guest_thread_start(&flusher.thread, "cudalat-cupti", run_flusher, NULL);
	if (!flusher.running) {
		client.is_wanted = client.wants_all_calls = false;
		activity_disable();
		callbacks_update();
		return result ? explain("starting CUPTI", result) : "no thread could be started";
	}
	/* A CUPTI that was finalized comes back with one dropped record, which is none of ours. */
	interface_take_dropped();
	client.wants_records = request->device_times;
	client.phase = CLIENT_ON;
	return NULL;
}

static const char *cupti_start(const struct device_request *request)
{
	int64_t start_ns = now_ns();
	const char *failure = "CUPTI is busy; try again";
	char version[16];

	if (guest_lock(&client.lock, CLIENT_LOCK_PATIENCE_NS)) {
		client.drain = request->drain;
		failure = start_locked(request);
		pthread_mutex_unlock(&client.lock);
	}
	if (failure) {
		record_no_device_times(failure);
		return failure;
	}
	snprintf(version, sizeof(version), "%u", cupti.version);
	record_setting("CUPTI version", version);
	record_span(CUDALAT_SPAN_TRACER_FLUSH, start_ns, 0);
	return NULL;
}

static bool stop_flusher(int order, int64_t patience_ns)
{
	if (!flusher.running)
		return true;
	flusher.order = order;
	bell_ring(&flusher.bell);
	flusher.running = !guest_thread_join(flusher.thread, patience_ns);
	flusher.is_overdue = flusher.running;
	return !flusher.running;
}

static const char *reason_for_silence(void)
{
	if (flusher.is_overdue)
		return "the last flush of CUPTI's records did not end in time";
	return "CUPTI stopped giving records; another profiler may have taken them";
}

static void cupti_stop(int64_t patience_ns)
{
	stop_flusher(STOP_FOR_EXIT, patience_ns);
}

static const char *cupti_detach(int64_t patience_ns)
{
	static char remains[500];
	bool may_leak = client.wants_all_calls && cupti_leaks_beside_graphs();

	if (!stop_flusher(STOP_FOR_DETACH, patience_ns))
		return "CUPTI does not answer, and may go on tracing";
	if (!flusher.obstacle)
		return NULL;
	snprintf(remains, sizeof(remains),
		 "CUPTI stays in it, because %s. That costs about %s a launch%s", flusher.obstacle,
		 cupti_can_disable_kernels() ? "0.5 us" : "1 us",
		 may_leak ? ", and leaks 32 bytes at each from a thread that builds a CUDA graph"
			  : "");
	return remains;
}

const struct device_source cupti_source = {
	.start = cupti_start,
	.stop = cupti_stop,
	.detach = cupti_detach,
	.reason_to_detach = cupti_reason_to_detach,
	.gives_times = cupti_gives_device_times,
	.reason_for_silence = reason_for_silence,
	.ring = records_ring,
	.flush = cupti_flush,
	.expect_peer_copies = cupti_expect_peer_copies,
	.forward_graph_call = graphs_forward,
};
