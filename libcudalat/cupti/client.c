#include "client.h"

#include <stdio.h>

#include "buffers.h"
#include "drain/pairing.h"
#include "drain/withheld.h"
#include "leak.h"
#include "record.h"
#include "records.h"
#include "settings.h"
#include "state.h"

/* Full buffers come by themselves. The rest are asked for once a launch has waited this long. */
#define FLUSH_NS (250 * MILLISECOND)
#define TICK_NS (50 * MILLISECOND)
#define LOCK_PATIENCE_NS SECOND
#define LONG_WORK_NS SECOND

struct client client = { .lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP };

static const CUpti_ActivityKind needed_kinds[] = {
	CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
	CUPTI_ACTIVITY_KIND_MEMCPY,
	CUPTI_ACTIVITY_KIND_MEMSET,
};

static const CUpti_ActivityKind optional_kinds[] = {
	CUPTI_ACTIVITY_KIND_MEMCPY2,
	CUPTI_ACTIVITY_KIND_OVERHEAD,
	CUPTI_ACTIVITY_KIND_GRAPH_TRACE,
	ACTIVITY_KIND_CONTEXT_SWITCH,
};

static _Atomic bool has_peers;

/* Under the lock. Records stay on after a detach, until CUPTI is finalized. */
static bool records_are_on;
/* Finalizing after any kind of record was disabled makes the next graph launch fail. */
static bool was_disabled;

static struct {
	pthread_t thread;
	_Atomic bool running;
	_Atomic enum {
		KEEP_ON,
		STOP,
		STOP_FOR_EXIT
	} order;
	struct bell bell;
} flusher;

bool cupti_gives_device_times(void)
{
	return atomic_load_explicit(&client.phase, memory_order_relaxed) == CLIENT_ON &&
	       atomic_load_explicit(&client.wants_records, memory_order_relaxed);
}

static void request_buffer(uint8_t **buffer, size_t *bytes, size_t *max_records)
{
	int64_t start_ns = now_ns();

	if (client.phase == CLIENT_ASIDE && share_request_buffer(buffer, bytes, max_records))
		return;
	/* An older CUPTI crashes when it is refused. */
	*buffer = buffer_take(cupti.version < CUPTI_12_9, bytes);
	*max_records = 0;
	if (now_ns() - start_ns > NOTABLE_NS)
		record_span(CUDALAT_SPAN_TRACER, start_ns, 0);
}

static void count_dropped(CUcontext context, uint32_t stream)
{
	size_t dropped = 0;

	if (!cupti.ActivityGetNumDroppedRecords(context, stream, &dropped) && dropped)
		records_ring()->lost[CUDALAT_LOSS_OPERATIONS] += dropped;
}

static void complete_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t bytes,
			    size_t used)
{
	if (!buffer_is_ours(buffer)) {
		share_complete_buffer(context, stream, buffer, bytes, used);
		return;
	}
	if (recording()) {
		records_read(buffer, used);
		count_dropped(context, stream);
	}
	buffer_return(buffer, used);
}

static void promise_zeroed_buffers(uint8_t zeroed)
{
	size_t size = sizeof(zeroed);

	cupti.ActivitySetAttribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &size, &zeroed);
}

void cupti_record_blindness(const char *reason)
{
	record_sight(CUDALAT_SENSE_DEVICE_TIMES, reason);
	record_sight(CUDALAT_SENSE_DRIVER_OVERHEAD, reason);
	record_sight(CUDALAT_SENSE_GPU_SWITCHES, reason);
}

static CUptiResult enable_records(bool whole_graphs)
{
	CUptiResult result = CUPTI_SUCCESS;

	records_are_on = true;
	promise_zeroed_buffers(true);
	for (size_t i = 0; !result && i < sizeof(needed_kinds) / sizeof(*needed_kinds); i++)
		result = cupti.ActivityEnable(needed_kinds[i]);
	if (result)
		return result;
	if (has_peers)
		cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY2);
	if (whole_graphs) {
		client.had_whole_graphs = true;
		cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
	}
	record_sight(CUDALAT_SENSE_DRIVER_OVERHEAD,
		     cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_OVERHEAD)
			     ? "CUPTI refused its overhead records"
			     : NULL);
	record_sight(CUDALAT_SENSE_GPU_SWITCHES,
		     cupti.version < CUPTI_13_1 ? "this needs CUPTI 13.1 or later"
		     : cupti.ActivityEnable(ACTIVITY_KIND_CONTEXT_SWITCH)
			     ? "CUPTI has none for this GPU or driver"
			     : NULL);
	record_sight(CUDALAT_SENSE_DEVICE_TIMES, NULL);
	return CUPTI_SUCCESS;
}

static void disable_records(void)
{
	if (!records_are_on)
		return;
	records_are_on = false;
	was_disabled = true;
	/* Disabling kernel records, the first kind, could deadlock in older versions. */
	for (size_t i = cupti.version < CUPTI_13_0_UPDATE_1;
	     i < sizeof(needed_kinds) / sizeof(*needed_kinds); i++)
		cupti.ActivityDisable(needed_kinds[i]);
	for (size_t i = 0; i < sizeof(optional_kinds) / sizeof(*optional_kinds); i++)
		if (optional_kinds[i] != ACTIVITY_KIND_CONTEXT_SWITCH ||
		    cupti.version >= CUPTI_13_1)
			cupti.ActivityDisable(optional_kinds[i]);
}

static void flush(uint32_t flag)
{
	int64_t start_ns = now_ns();

	cupti.ActivityFlushAll(flag);
	withheld_note_flush(start_ns, now_ns());
	count_dropped(NULL, 0);
	record_span(CUDALAT_SPAN_TRACER_FLUSH, start_ns, 0);
}

void cupti_flush(void)
{
	if (!cupti_gives_device_times() || !guest_lock(&client.lock, LOCK_PATIENCE_NS))
		return;
	if (cupti_gives_device_times())
		flush(0);
	pthread_mutex_unlock(&client.lock);
}

/* Their records cost every graph launch 3 to 11 us, so a job with one GPU goes without. */
void cupti_expect_peer_copies(void)
{
	if (has_peers || !guest_lock(&client.lock, LOCK_PATIENCE_NS))
		return;
	has_peers = true;
	if (cupti_gives_device_times())
		cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY2);
	pthread_mutex_unlock(&client.lock);
}

void client_step_aside(void)
{
	if (client.phase != CLIENT_ON && client.phase != CLIENT_STOPPING)
		return;
	bool had_records = records_are_on;

	if (client.wants_records)
		cupti_record_blindness("another profiler was using CUPTI");
	disable_records();
	/* It will disable its own kinds too. */
	was_disabled = true;
	client.phase = CLIENT_ASIDE;
	if (had_records)
		flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
	promise_zeroed_buffers(false);
	/* It will expect CUPTI's own clock, unless it brings another. */
	if (!client.has_foreign_clock && !settings.realtime_clock) {
		cupti.ActivityRegisterTimestampCallback(clock_realtime);
		records_follow_clock(clock_realtime);
	}
}

void client_give_up(const char *reason)
{
	if (client.phase == CLIENT_OFF || client.phase == CLIENT_GONE)
		return;
	client_step_aside();
	client.phase = CLIENT_GONE;
	cupti.Unsubscribe(client.subscriber);
	cupti_record_blindness(reason);
	say("no more device times: %s", reason);
}

/* Whole-graph records would crash CUPTI on graphs that were made while they were off. */
void client_resume(void)
{
	if (client.phase != CLIENT_ASIDE)
		return;
	client.phase = flusher.running ? CLIENT_ON : CLIENT_STOPPING;
	if (client.wants_records && enable_records(false))
		client_give_up("CUPTI would not start again after another profiler");
}

/* A graph that was traced whole would fault at its next launch. Before 12.5, any graph did. */
static bool may_finalize(void)
{
	return !was_disabled && !client.had_whole_graphs && !share_has_subscriber() &&
	       cupti.version >= CUPTI_12_5;
}

void client_finalize(void)
{
	if (client.phase != CLIENT_STOPPING || !may_finalize())
		return;
	if (records_are_on)
		cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
	client.phase = CLIENT_OFF;
	client.has_foreign_clock = records_are_on = false;
	cupti.Finalize();
	leak_forget();
}

/* CUPTI has finalized itself by now. */
COLD void client_note_failure(const char *message)
{
	char reason[300];

	if (atomic_exchange(&client.phase, CLIENT_GONE) == CLIENT_GONE)
		return;
	snprintf(reason, sizeof(reason), "CUPTI failed: %s",
		 message ? message : "it gave no reason");
	cupti_record_blindness(reason);
	say("no more device times: %s", reason);
}

static void collect_last_records(bool patiently)
{
	/* Lets running kernels end, whose times a forced flush would lose. */
	if (patiently)
		sleep_for(2 * TICK_NS);
	flush(0);
	flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

static void wind_down(bool exiting)
{
	bool had_records = cupti_gives_device_times();

	records_reopen();
	if (client.phase == CLIENT_ON)
		client.phase = CLIENT_STOPPING;
	client.wants_records = client.wants_all_calls = false;
	if (!had_records)
		return;
	/* Finalizing would hold the job until that work ends, which may be never. */
	if (!exiting && (!may_finalize() || pairing_oldest_awaited_ns() < now_ns() - LONG_WORK_NS))
		disable_records();
	collect_last_records(!exiting);
}

static void watch_leak(void)
{
	/* Callbacks that stand in for the hooks would end too. */
	if (!leak_is_bounded() || client.wants_all_calls || !may_finalize()) {
		leak_complain();
	} else if (cupti_gives_device_times() && leak_is_too_large()) {
		cupti_record_blindness(LEAK_REASON);
		say("no more device times: %s", LEAK_REASON);
		wind_down(false);
	}
}

/* A thread of its own, since CUPTI may block for as long as the job hangs. */
static void *run_flusher(void *unused)
{
	int64_t flushed_ns = now_ns();

	(void)unused;
	while (flusher.order == KEEP_ON) {
		bell_wait(&flusher.bell, TICK_NS);
		pthread_mutex_lock(&client.lock);
		share_tick();
		watch_leak();
		if (cupti_gives_device_times()) {
			int64_t now = now_ns();

			buffers_warm();
			if (pairing_became_crowded() ||
			    (pairing_oldest_awaited_ns() < now - FLUSH_NS &&
			     flushed_ns < now - FLUSH_NS)) {
				flush(0);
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

static void choose_clock(void)
{
	if (client.has_foreign_clock)
		return;
	if (settings.realtime_clock || cupti.ActivityRegisterTimestampCallback(clock_monotonic))
		records_follow_clock(clock_realtime);
	else
		records_follow_clock(clock_monotonic);
}

static const char *start_locked(const struct cupti_wish *wish)
{
	CUptiResult result;

	if (settings.other_tool)
		return "another tool has CUPTI, through CUDA_INJECTION64_PATH; run without it";
	if (client.phase == CLIENT_GONE || client.phase == CLIENT_ASIDE || flusher.running ||
	    (client.phase == CLIENT_OFF && share_came_first()))
		return "CUPTI has failed or another profiler has it; run without one";
	if (!cupti_load(wish->last_resort))
		return *settings.cupti ? "CUDALAT_CUPTI names no CUPTI that can be loaded"
				       : "CUPTI was not found; pip install nvidia-cuda-cupti, or "
					 "set CUDALAT_CUPTI to a libcupti.so";
	if (wish->all_calls)
		share_catch_linked_calls();
	if (!buffers_prepare() || !records_prepare())
		return "there is no memory for CUPTI's records";
	if (client.phase == CLIENT_OFF) {
		if ((result = cupti.Subscribe(&client.subscriber, callback_dispatch, NULL)))
			return explain("cuptiSubscribe", result);
		choose_clock();
	}
	client.wants_all_calls = wish->all_calls;
	result = callbacks_enable();
	if (!result)
		result = cupti.ActivityRegisterCallbacks(request_buffer, complete_buffer);
	if (!result && wish->device_times)
		result = enable_records(!wish->late && !settings.graph_nodes && !leak_is_bounded());
	if (!wish->device_times)
		disable_records();
	flusher.order = KEEP_ON;
	flusher.running =
		!result && guest_thread_start(&flusher.thread, "cudalat-cupti", run_flusher, NULL);
	if (!flusher.running) {
		disable_records();
		cupti.Unsubscribe(client.subscriber);
		client.phase = CLIENT_OFF;
		return result ? explain("starting CUPTI", result) : "no thread could be started";
	}
	/* A CUPTI that was finalized comes back with one dropped record, which is none of ours. */
	cupti.ActivityGetNumDroppedRecords(NULL, 0, &(size_t){ 0 });
	client.wants_records = wish->device_times;
	client.phase = CLIENT_ON;
	return NULL;
}

const char *cupti_start(const struct cupti_wish *wish)
{
	int64_t start_ns = now_ns();
	const char *failure = "CUPTI is busy; try again";
	char version[16];

	if (guest_lock(&client.lock, LOCK_PATIENCE_NS)) {
		failure = start_locked(wish);
		pthread_mutex_unlock(&client.lock);
	}
	if (failure) {
		cupti_record_blindness(failure);
		return failure;
	}
	snprintf(version, sizeof(version), "%u", cupti.version);
	record_fact(CUDALAT_EVENT_SETTING, &(struct cudalat_setting){ "CUPTI version", version });
	record_span(CUDALAT_SPAN_TRACER_FLUSH, start_ns, 0);
	return NULL;
}

void cupti_stop(bool exiting, int64_t patience_ns)
{
	if (!flusher.running)
		return;
	flusher.order = exiting ? STOP_FOR_EXIT : STOP;
	bell_ring(&flusher.bell);
	if (guest_thread_join(flusher.thread, patience_ns))
		flusher.running = false;
}
