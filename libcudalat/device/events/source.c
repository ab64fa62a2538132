/* The thread that reads the stamps and polls the streams. */
#include "source.h"

#include "access.h"
#include "calls.h"
#include "device/cupti/client.h"
#include "device/cupti/graphs.h"
#include "drain/drain.h"
#include "estimate.h"
#include "gpu_clock.h"
#include "hook/query.h"
#include "record/record.h"
#include "streams.h"

#define RING_BYTES (4U << 20)
/* After so many rounds without work, they grow rare until a call wakes the thread. */
#define IDLE_ROUNDS 200
#define IDLE_ROUND_NS (100 * MILLISECOND)
#define FLUSH_PATIENCE_NS (100 * MILLISECOND)

static struct ring *_Atomic ring;
static struct backlog *backlog;
static pthread_t thread;
static struct bell bell;
static _Atomic bool is_on, is_running, is_idle;
static _Atomic unsigned rounds;

static bool run_round(bool last)
{
	int64_t start_ns = now_ns();
	struct action action;
	uint64_t position;
	bool had_work = false;

	if (access_take_lost_ending())
		event_streams_forget();
	for (unsigned i = 0; i < QUEUE_SLOTS && queue_take(&action, &position); i++) {
		event_streams_take(&action, correlation_at(position));
		had_work |= action.kind != ACTION_STREAM_DONE;
	}
	had_work |= event_streams_advance(last);
	/* This tells the drain thread that a record which has not come never will. */
	if (!had_work) {
		backlog->flush_start_ns = start_ns;
		backlog->flush_end_ns = now_ns();
	}
	rounds++;
	return had_work;
}

static void *run(void *unused)
{
	int64_t error_due_ns = 0;

	query_ignore_captures();
	for (unsigned idle_rounds = 0; is_on;) {
		is_idle = idle_rounds == IDLE_ROUNDS;
		idle_rounds = run_round(false) ? 0 : idle_rounds + (idle_rounds < IDLE_ROUNDS);
		if (now_ns() >= error_due_ns) {
			gpu_clocks_record_error();
			error_due_ns = now_ns() + SECOND;
		}
		bell_wait(&bell, is_idle && idle_rounds ? IDLE_ROUND_NS : POLL_NS);
	}
	run_round(true);
	gpu_clocks_record_error();
	return unused;
}

HOT static void begin_call(enum api_number number, const word words[MAX_WORDS], int64_t enter_ns)
{
	event_call_begin(number, words, is_on ? enter_ns : 0);
}

HOT static void end_call(const struct raw_call *call, const word words[MAX_WORDS])
{
	enum noting noting = event_call_end(call, words);

	if (SELDOM(noting == NOTING_LOST))
		ring->lost[CUDALAT_LOSS_OPERATIONS]++;
	else if (SELDOM(is_idle) && noting == NOTING_DONE && atomic_exchange(&is_idle, false))
		bell_ring(&bell);
}

static const char *find_obstacle(void)
{
	if (is_running)
		return "cudalat's thread is stuck in the driver";
	if (!ring)
		ring = ring_new(RING_BYTES);
	if (!ring || !queue_prepare() || !event_streams_prepare(ring) || !stamps_prepare())
		return "there is no memory, or the driver has no events";
	/* While CUPTI gave the times, streams and contexts may have gone unseen. */
	event_streams_forget();
	is_on = true;
	is_running = guest_thread_start(&thread, "cudalat-events", run, NULL);
	is_on = is_running;
	return is_on ? NULL : "no thread could be started";
}

static const char *start(const struct device_request *request)
{
	const char *obstacle;

	backlog = drain_backlog(request->drain);
	obstacle = find_obstacle();
	record_no_device_times(obstacle ? obstacle : "the mode is light; use full, or attach");
	record_capability(CUDALAT_CAPABILITY_DEVICE_TIMES, obstacle);
	return obstacle;
}

static void stop(int64_t patience_ns)
{
	is_on = false;
	bell_ring(&bell);
	is_running = is_running && !guest_thread_join(thread, patience_ns);
	/* A thread that is stuck in the driver may come back at any time. */
	access_set_closed(is_running);
}

static const char *detach(int64_t patience_ns)
{
	stop(patience_ns);
	if (!is_running) {
		stamps_suspend(ANY_DEVICE);
		stamps_resume();
	}
	return NULL;
}

/* The round under way may have begun before the last call. */
static void flush(void)
{
	int64_t deadline_ns = now_ns() + FLUSH_PATIENCE_NS;

	for (unsigned first = rounds; is_on && rounds - first < 2 && now_ns() < deadline_ns;) {
		bell_ring(&bell);
		sleep_for(POLL_NS / 20);
	}
}

static bool gives_times(void)
{
	return is_on;
}

static const char *reason_for_silence(void)
{
	return "cudalat's thread did not read its CUDA events in time";
}

static struct ring *operations(void)
{
	return ring;
}

static const char *no_reason(void)
{
	return NULL;
}

/* The last two are CUPTI's, since an attach may bring it at any time, and leave it behind. */
const struct device_source events_source = {
	.is_estimated = true,
	/* Only they keep its thread away from the handles that they destroy. */
	.needs_calls = true,
	.start = start,
	.stop = stop,
	.detach = detach,
	.reason_to_detach = no_reason,
	.gives_times = gives_times,
	.reason_for_silence = reason_for_silence,
	.ring = operations,
	.flush = flush,
	.begin_call = begin_call,
	.end_call = end_call,
	.expect_peer_copies = cupti_expect_peer_copies,
	.forward_graph_call = graphs_forward,
};
