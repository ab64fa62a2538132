/* The thread that reads the stamps, and what keeps it away from handles that are going. */
#include "source.h"

#include <errno.h>

#include "calls.h"
#include "device/cupti/client.h"
#include "device/cupti/graphs.h"
#include "estimate.h"
#include "gpu_clock.h"
#include "hook/idle.h"
#include "hook/query.h"
#include "record/record.h"
#include "streams.h"

#define RING_BYTES (4U << 20)
/* After so many rounds without work, they grow rarer. */
#define IDLE_ROUNDS 200
#define IDLE_ROUND_NS (10 * MILLISECOND)
#define FLUSH_PATIENCE_NS (100 * MILLISECOND)

/* Held for a round. A job's thread takes it only to destroy a stream or context, or to capture. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ring *_Atomic ring;
static pthread_t thread;
static struct bell bell;
static _Atomic bool is_on, is_running;
static _Atomic unsigned rounds, captures_beginning;

/* Asking a stream that captures would ruin the capture. */
static bool run_round(bool last)
{
	struct action action;
	bool had_work = false;

	pthread_mutex_lock(&lock);
	for (unsigned i = 0; i < QUEUE_SLOTS && queue_take(&action); i++, had_work = true)
		event_streams_take(&action);
	had_work |= event_streams_advance(!captures_beginning && !idle_has_open_capture(), last);
	pthread_mutex_unlock(&lock);
	rounds++;
	return had_work;
}

static void *run(void *unused)
{
	int64_t error_due_ns = 0;

	query_ignore_captures();
	for (unsigned idle_rounds = 0; is_on;) {
		idle_rounds = run_round(false) ? 0 : idle_rounds + (idle_rounds < IDLE_ROUNDS);
		if (now_ns() >= error_due_ns) {
			gpu_clocks_record_error();
			error_due_ns = now_ns() + SECOND;
		}
		bell_wait(&bell, idle_rounds < IDLE_ROUNDS ? POLL_NS : IDLE_ROUND_NS);
	}
	run_round(true);
	gpu_clocks_record_error();
	return unused;
}

static void forget_contexts(void)
{
	int saved_errno = errno;

	pthread_mutex_lock(&lock);
	event_streams_forget(0);
	stamps_suspend();
	gpu_clocks_forget();
	pthread_mutex_unlock(&lock);
	errno = saved_errno;
}

static void begin_call(enum api_number number, const word words[MAX_WORDS])
{
	unsigned call_class = apis[number].call_class;

	if (SELDOM(call_class == CUDALAT_CLASS_CONTEXT_END)) {
		forget_contexts();
	} else if (SELDOM(call_class == CUDALAT_CLASS_CAPTURE_BEGIN ||
			  call_class == CUDALAT_CLASS_STREAM_DESTROY)) {
		pthread_mutex_lock(&lock);
		if (call_class == CUDALAT_CLASS_CAPTURE_BEGIN)
			captures_beginning++;
		else
			event_streams_forget(words[0]);
		pthread_mutex_unlock(&lock);
	}
	event_call_begin(number, words);
}

static void end_call(enum api_number number, const word words[MAX_WORDS], int result)
{
	if (SELDOM(apis[number].call_class == CUDALAT_CLASS_CONTEXT_END))
		stamps_resume();
	else if (SELDOM(apis[number].call_class == CUDALAT_CLASS_CAPTURE_BEGIN))
		captures_beginning--;
	if (SELDOM(!event_call_end(number, words, result)))
		ring->lost[CUDALAT_LOSS_OPERATIONS]++;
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
	forget_contexts();
	stamps_resume();
	is_on = true;
	is_running = guest_thread_start(&thread, "cudalat-events", run, NULL);
	is_on = is_running;
	return is_on ? NULL : "no thread could be started";
}

static const char *start(const struct device_request *request)
{
	const char *obstacle = find_obstacle();

	(void)request;
	record_no_device_times(obstacle ? obstacle : "the mode is light; use full, or attach");
	record_capability(CUDALAT_CAPABILITY_DEVICE_TIMES, obstacle);
	return obstacle;
}

static void stop(int64_t patience_ns)
{
	is_on = false;
	bell_ring(&bell);
	is_running = is_running && !guest_thread_join(thread, patience_ns);
}

static const char *detach(int64_t patience_ns)
{
	stop(patience_ns);
	if (!is_running) {
		forget_contexts();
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
	.start = start,
	.stop = stop,
	.detach = detach,
	.reason_to_detach = no_reason,
	.gives_times = gives_times,
	.ring = operations,
	.flush = flush,
	.begin_call = begin_call,
	.end_call = end_call,
	.expect_peer_copies = cupti_expect_peer_copies,
	.forward_graph_call = graphs_forward,
};
