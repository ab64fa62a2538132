#include "drain.h"

#include <sched.h>

#include "base/quick_clock.h"
#include "merge.h"
#include "record/api.h"
#include "record/device_source.h"
#include "sink/chunks.h"
#include "sink/writer.h"

/* A job that is killed loses the calls of one round, and of one that is being written. */
#define ROUND_NS (8 * MILLISECOND)
#define CHECK_NS (500 * MILLISECOND)
/* An idle job still moves its watermark, so that a live reader can judge its last stall. */
#define HEARTBEAT_NS (500 * MILLISECOND)
/* A shorter round cannot have kept a job's thread off its CPU long enough for an outlier. */
#define NOTABLE_ROUND_NS 50000

struct drain {
	struct backlog backlog;
	capacity_function *partition_capacity;
	uint32_t last_epoch;

	/* Of the recording under way. */
	struct translator *translator;
	pthread_t thread;
	_Atomic bool stopping, hurried;
	struct bell caught_up;
	_Atomic int64_t ended_until_ns;
	int64_t cut_ns, checked_ns;
	struct cudalat_progress progress; /* the last one emitted */
	struct cursor cursors[MAX_RINGS];
};

/* The earliest entry of a call under way that may start work. */
static int64_t find_horizon(void)
{
	int64_t horizon_ns = now_ns();
	struct ring *ring;

	for (unsigned i = 0; (ring = ring_at(i)); i++) {
		int64_t open_ns = ring->open_ns;
		unsigned api = ring->open_api, call_class = apis[api].call_class;

		if (open_ns && open_ns < horizon_ns &&
		    (class_starts_gpu_work(call_class) ||
		     call_class == CUDALAT_CLASS_HOST_FUNCTION))
			horizon_ns = open_ns;
	}
	return horizon_ns;
}

static void emit_losses(struct drain *drain, _Atomic uint64_t lost[CUDALAT_LOSS_OUTPUT],
			int64_t since_ns)
{
	static const char *const reasons[] = {
		[CUDALAT_LOSS_CALLS] = "a thread made calls faster than they could be written",
		[CUDALAT_LOSS_OPERATIONS] = "device records came faster than they could be read",
		[CUDALAT_LOSS_EVIDENCE] = "a thread made events faster than they could be written",
	};

	for (int kind = 0; kind < CUDALAT_LOSS_OUTPUT; kind++) {
		uint64_t count = lost[kind] ? atomic_exchange(&lost[kind], 0) : 0;

		if (!count)
			continue;
		/* Dropped device records can be of any launch that is still open. */
		emit(&drain->translator->emitter, CUDALAT_EVENT_LOSS,
		     &(struct cudalat_loss){ kind == CUDALAT_LOSS_OPERATIONS
						     ? drain->progress.complete_ns
						     : since_ns,
					     now_ns(), count, kind, reasons[kind] });
		if (kind != CUDALAT_LOSS_EVIDENCE)
			drain->translator->emitter.tally.counts[CUDALAT_TALLY_DROPPED] += count;
	}
}

static void emit_open_calls(struct drain *drain, int64_t now)
{
	struct ring *ring;

	for (unsigned i = 0; (ring = ring_at(i)); i++) {
		int64_t open_ns = ring->open_ns;
		unsigned api = ring->open_api;

		if (open_ns && now - open_ns >= CHECK_NS && open_ns == ring->open_ns)
			emit(&drain->translator->emitter, CUDALAT_EVENT_UNFINISHED,
			     &(struct cudalat_unfinished){
				     .at_ns = now,
				     .enter_ns = open_ns,
				     .tid = ring->tid,
				     .api = emit_api(&drain->translator->emitter, api) });
	}
}

static void emit_progress(struct drain *drain, int64_t cut_ns, bool last, bool had_records)
{
	struct cudalat_progress progress = { .at_ns = cut_ns, .last = last };

	pairing_progress(&drain->translator->pairing, &progress);
	if (last || cut_ns - drain->checked_ns >= CHECK_NS) {
		drain->checked_ns = cut_ns;
		emit_open_calls(drain, cut_ns);
		overdue_check(&drain->translator->pairing.overdue, cut_ns, last);
	}
	if (!last && !had_records && cut_ns - drain->progress.at_ns < HEARTBEAT_NS)
		return;
	if (last) {
		chunks_prepare_end();
		emit_boundary(&drain->translator->emitter);
	}
	emit(&drain->translator->emitter, CUDALAT_EVENT_PROGRESS, &progress);
	drain->progress = progress;
}

static void run_round(struct drain *drain, bool last)
{
	struct cursor *cursors = drain->cursors;
	struct cursor device = { 0 };
	unsigned count = 0;
	struct ring *ring;

	/* The device's ring first: each record's call is then open, or in its thread's ring. */
	if ((ring = device_source->ring()))
		device = cursor_of(ring);

	int64_t start_ns = now_ns(), horizon_ns = find_horizon(), cut_ns = now_ns();

	for (unsigned i = 0; (ring = ring_at(i)); i++)
		if (ring->head != ring->tail)
			cursors[count++] = cursor_of(ring);
	emit_tick(&drain->translator->emitter, cut_ns);
	/* A host function may end before its call returns, so it waits for all of this round. */
	merge_rings(drain->translator, cursors, count, cut_ns, 0);
	chunks_advance(cut_ns);
	translate_waiting_operations(drain->translator, last ? INT64_MAX : horizon_ns);
	if (device.ring) {
		count += device.at != device.end;
		merge_rings(drain->translator, &device, 1, cut_ns, last ? INT64_MAX : horizon_ns);
		emit_losses(drain, device.ring->lost, drain->cut_ns);
	}
	for (unsigned i = 0; (ring = ring_at(i)); i++)
		emit_losses(drain, ring->lost, drain->cut_ns);
	emit_losses(drain, lost_without_ring, drain->cut_ns);
	drain->cut_ns = cut_ns;

	if (!last)
		rings_keep_spare();
	if (count && now_ns() - start_ns > NOTABLE_ROUND_NS)
		emit(&drain->translator->emitter, CUDALAT_EVENT_SPAN,
		     &(struct cudalat_span){ start_ns, now_ns(), 0, thread_id(), sched_getcpu() + 1,
					     CUDALAT_SPAN_TRACER });
	emit_progress(drain, cut_ns, last, count);
}

static void *run_drain(void *argument)
{
	struct drain *drain = argument;

	guest_enlarge_descriptor_table();
	while (!drain->stopping) {
		bool hurried = atomic_exchange(&drain->hurried, false);

		quick_clock_adjust();
		run_round(drain, false);
		chunks_submit(hurried);
		if (hurried) {
			drain->ended_until_ns = streams_ended_until(&drain->translator->streams);
			writer_wait_idle(SECOND);
			bell_ring(&drain->caught_up);
		}
		writer_complain();
		bell_wait(&drain_bell, ROUND_NS);
	}
	run_round(drain, true);
	chunks_submit(true);
	drain->last_epoch = drain->translator->emitter.epoch;
	/* Here, since a job's thread that exits from a signal handler may hold malloc's lock. */
	translator_free(drain->translator);
	return NULL;
}

static void empty(struct ring *ring)
{
	ring->tail = ring->head;
	ring->tail_tid = ring->tid;
	ring->open_ns = 0;
	for (int kind = 0; kind < CUDALAT_LOSS_OUTPUT; kind++)
		ring->lost[kind] = lost_without_ring[kind] = 0;
}

struct drain *drain_new(capacity_function *partition_capacity)
{
	struct drain *drain = guest_map(sizeof(*drain), false);

	if (drain)
		drain->partition_capacity = partition_capacity;
	return drain;
}

bool drain_start(struct drain *drain, const struct cudalat_process *process)
{
	struct ring *ring;

	for (unsigned i = 0; (ring = ring_at(i)); i++)
		empty(ring);
	if (device_source->ring())
		empty(device_source->ring());
	chunks_forget();
	drain->stopping = false;
	drain->cut_ns = process->began_ns;
	drain->progress = (struct cudalat_progress){ .complete_ns = process->began_ns };
	drain->translator = translator_new(process, drain->last_epoch, &drain->backlog,
					   drain->partition_capacity);
	if (!drain->translator)
		return false;
	if (guest_thread_start(&drain->thread, "cudalat-drain", run_drain, drain))
		return true;
	translator_free(drain->translator);
	return false;
}

struct backlog *drain_backlog(struct drain *drain)
{
	return &drain->backlog;
}

void drain_end_at(struct drain *drain, int64_t ns)
{
	drain->translator->end_ns = ns;
}

void drain_catch_up(struct drain *drain, int64_t ns)
{
	bell_wait(&drain->caught_up, 0);
	drain->hurried = true;
	bell_ring(&drain_bell);
	bell_wait(&drain->caught_up, ns);
}

int64_t drain_ended_until(struct drain *drain, int64_t ns)
{
	drain->ended_until_ns = 0;
	drain_catch_up(drain, ns);
	return drain->ended_until_ns;
}

bool drain_stop(struct drain *drain, int64_t ns)
{
	drain->stopping = true;
	bell_ring(&drain_bell);
	return guest_thread_join(drain->thread, ns);
}
