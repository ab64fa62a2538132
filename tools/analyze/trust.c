#include "trust.h"

#include "job.h"

#define MAX_SIGHTS 4096
#define MAX_UNFINISHED 1024

struct tally {
	struct totals totals;
	struct histogram measures[MEASURE_COUNT];
	GArray *apis;
};

struct under_way {
	struct unfinished unfinished;
	uint32_t stream;
};

const char *sense_name(enum cudalat_sense sense)
{
	static const char *const names[CUDALAT_SENSE_COUNT] = {
		[CUDALAT_SENSE_DEVICE_TIMES] = "device times",
		[CUDALAT_SENSE_ORDERING] = "event and synchronize calls",
		[CUDALAT_SENSE_DRIVER_OVERHEAD] = "driver overhead records",
		[CUDALAT_SENSE_THREAD_TIMES] = "thread scheduling",
		[CUDALAT_SENSE_CPU_QUOTA] = "CPU quota",
		[CUDALAT_SENSE_STACKS] = "stacks",
		[CUDALAT_SENSE_PYTHON] = "Python's collections",
		[CUDALAT_SENSE_NEIGHBOURS] = "other users of the GPU",
		[CUDALAT_SENSE_GPU_SWITCHES] = "GPU context switches",
		[CUDALAT_SENSE_MARKS] = "NVTX ranges and marks",
		[CUDALAT_SENSE_TRACER] = "the tracer's own work",
	};

	return names[sense];
}

static void drop_tally(struct trust *trust)
{
	if (!trust->tally)
		return;
	for (int i = 0; i < MEASURE_COUNT; i++)
		histogram_clear(&trust->tally->measures[i]);
	g_array_unref(trust->tally->apis);
	g_clear_pointer(&trust->tally, g_free);
}

void trust_init(struct trust *trust)
{
	static const struct sight unseen = { -1, false, "not recorded in this trace" };

	for (int sense = 0; sense < CUDALAT_SENSE_COUNT; sense++) {
		trust->sights[sense] = g_array_new(FALSE, FALSE, sizeof(struct sight));
		g_array_append_val(trust->sights[sense], unseen);
	}
	trust->unfinished = g_array_new(FALSE, FALSE, sizeof(struct under_way));
}

void trust_clear(struct trust *trust)
{
	for (int sense = 0; sense < CUDALAT_SENSE_COUNT; sense++)
		g_array_unref(trust->sights[sense]);
	g_array_unref(trust->unfinished);
	coverage_clear(&trust->records_lost);
	coverage_clear(&trust->evidence_lost);
	drop_tally(trust);
}

static bool note_sight(struct tracee *tracee, const struct cudalat_sight *event)
{
	if (event->sense >= CUDALAT_SENSE_COUNT || !is_time(event->at_ns))
		return false;

	GArray *sights = tracee->trust.sights[event->sense];
	const struct sight *before = trust_sight(&tracee->trust, event->sense, event->at_ns);
	const struct sight *first = &g_array_index(sights, struct sight, 0);
	struct sight sight = { event->at_ns, event->seen,
			       names_text(&tracee->job->names, event->reason) };

	if (!*sight.reason)
		sight.reason = first->reason;
	if (before != first && before->seen == sight.seen && before->reason == sight.reason)
		return true;
	if (sights->len == MAX_SIGHTS)
		return false;
	g_array_insert_val(sights, before - first + 1, sight);
	return true;
}

static bool note_loss(struct tracee *tracee, const struct cudalat_loss *event)
{
	if (event->kind >= LOSS_KINDS)
		return false;

	struct trust *trust = &tracee->trust;
	struct loss *loss = &tracee->process.losses[event->kind];
	/* A loss with no sensible times still counts. */
	int64_t start = clamp_time(event->start_ns),
		end = MAX(clamp_time(event->end_ns), start + 1);

	if (!loss->times++)
		*loss = (struct loss){ 1, 0, start, end,
				       names_text(&tracee->job->names, event->reason) };
	loss->count += event->count;
	loss->start_ns = MIN(loss->start_ns, start);
	loss->end_ns = MAX(loss->end_ns, end);

	if (event->kind != CUDALAT_LOSS_EVIDENCE)
		coverage_add(&trust->records_lost, start, end);
	coverage_add(&trust->evidence_lost, start, end);
	if (event->kind == CUDALAT_LOSS_CALLS || event->kind == CUDALAT_LOSS_OPERATIONS ||
	    event->kind == CUDALAT_LOSS_OUTPUT)
		tracee->process.totals.dropped += event->count;
	if (event->kind >= CUDALAT_LOSS_OUTPUT) {
		trust->tally_due = true;
		trust->chunks_gone |= event->kind != CUDALAT_LOSS_OUTPUT;
	}
	return true;
}

static bool note_unfinished(struct tracee *tracee, const struct cudalat_unfinished *event)
{
	if (!is_interval(event->enter_ns, event->at_ns))
		return false;

	GArray *all = tracee->trust.unfinished;
	const struct kernel *kernel = catalog_kernel(&tracee->catalog, event->kernel);
	struct under_way now = {
		.stream = event->stream,
		.unfinished = { event->returned, event->tid, event->correlation,
				catalog_api(&tracee->catalog, event->api)->name,
				kernel ? name_full(kernel->name) : NULL, event->enter_ns,
				event->at_ns - event->enter_ns },
	};

	tracee->process.last_ns = MAX(tracee->process.last_ns, event->at_ns);
	/* A thread is in one call at a time, and a stream has one oldest launch. */
	for (size_t i = 0; i < all->len; i++) {
		struct under_way *known = &g_array_index(all, struct under_way, i);

		if (known->unfinished.returned == now.unfinished.returned &&
		    (event->returned ? known->stream == event->stream
				     : known->unfinished.tid == event->tid)) {
			*known = now;
			return true;
		}
	}
	if (all->len == MAX_UNFINISHED)
		g_array_remove_index(all, 0);
	g_array_append_val(all, now);
	return true;
}

void trust_finished(struct trust *trust, uint64_t correlation)
{
	for (size_t i = 0; i < trust->unfinished->len; i++) {
		const struct unfinished *known =
			&g_array_index(trust->unfinished, struct under_way, i).unfinished;

		if (known->returned && known->correlation == correlation) {
			g_array_remove_index(trust->unfinished, i);
			return;
		}
	}
}

static void apply_tally(struct tracee *tracee, struct tally *tally)
{
	struct trust *trust = &tracee->trust;
	struct totals *totals = &tracee->process.totals;
	GPtrArray *apis = table_records(&tracee->catalog.apis);

	for (size_t i = 0; i < apis->len; i++)
		((struct api *)apis->pdata[i])->count = 0;
	g_ptr_array_unref(apis);
	totals->calls = 0;
	for (size_t i = 0; i < tally->apis->len; i++) {
		const struct cudalat_tally *api =
			&g_array_index(tally->apis, struct cudalat_tally, i);

		catalog_api(&tracee->catalog, (uint16_t)api->value)->count += api->count;
		totals->calls += api->count;
	}
	totals->operations = tally->totals.operations;
	totals->paired = tally->totals.paired;
	totals->bad_timestamps = tally->totals.bad_timestamps;
	totals->dropped = MAX(totals->dropped, tally->totals.dropped);
	for (int i = 0; i < MEASURE_COUNT; i++) {
		trust->tallied[i] = tally->measures[i].count > 0;
		if (trust->tallied[i]) {
			histogram_clear(&tracee->measures[i]);
			histogram_merge(&tracee->measures[i], &tally->measures[i]);
		}
	}
	trust->tallied_entries = tracee->pending.tail;
	trust->tally_due = false;
	tracee->process.tallied = true;
}

/* Tallies are coarser than the events themselves, so they serve only where events are gone. */
static bool note_tally(struct tracee *tracee, const struct cudalat_tally *event)
{
	struct trust *trust = &tracee->trust;

	if (event->kind == CUDALAT_TALLY_BEGIN && trust->tally_due) {
		drop_tally(trust);
		trust->tally = g_new0(struct tally, 1);
		trust->tally->apis = g_array_new(FALSE, FALSE, sizeof(struct cudalat_tally));
	}

	struct tally *tally = trust->tally;

	if (!tally)
		return event->kind <= CUDALAT_TALLY_END;
	switch (event->kind) {
	case CUDALAT_TALLY_BEGIN:
		return true;
	case CUDALAT_TALLY_API:
		if (event->value < 0 || event->value > UINT16_MAX || tally->apis->len > UINT16_MAX)
			return false;
		g_array_append_vals(tally->apis, event, 1);
		return true;
	case CUDALAT_TALLY_OPERATIONS:
		tally->totals.operations = event->count;
		return true;
	case CUDALAT_TALLY_PAIRED:
		tally->totals.paired = event->count;
		return true;
	case CUDALAT_TALLY_BAD_TIMES:
		tally->totals.bad_timestamps = event->count;
		return true;
	case CUDALAT_TALLY_DROPPED:
		tally->totals.dropped = event->count;
		return true;
	case CUDALAT_TALLY_CALL_NS ... CUDALAT_TALLY_WAKE_NS:
		if (event->value <= -END_OF_TIME || event->value >= END_OF_TIME)
			return false;
		histogram_add_many(&tally->measures[event->kind - CUDALAT_TALLY_CALL_NS],
				   event->value, event->count);
		return true;
	case CUDALAT_TALLY_END:
		apply_tally(tracee, tally);
		drop_tally(trust);
		return true;
	default:
		return false;
	}
}

bool trust_note(struct tracee *tracee, const struct cudalat_event *event)
{
	switch (event->type) {
	case CUDALAT_EVENT_SIGHT:
		return note_sight(tracee, &event->sight);
	case CUDALAT_EVENT_LOSS:
		/* The rest of a tally that was being read may be among what is gone. */
		if (event->loss.kind >= CUDALAT_LOSS_OUTPUT)
			drop_tally(&tracee->trust);
		return note_loss(tracee, &event->loss);
	case CUDALAT_EVENT_UNFINISHED:
		return note_unfinished(tracee, &event->unfinished);
	default:
		return note_tally(tracee, &event->tally);
	}
}

static void find_blind_spots(struct tracee *tracee, enum cudalat_sense sense, GArray *spots)
{
	const GArray *sights = tracee->trust.sights[sense];
	const struct sight *all = &g_array_index(sights, struct sight, 0);
	/* Senses come up one by one during start-up, which hides nothing. */
	struct interval run = { MIN(tracee->first_launch_ns, tracee->process.last_ns),
				tracee->process.last_ns };
	bool ever_seen = false;

	for (size_t i = 0; i < sights->len; i++)
		ever_seen |= all[i].seen;
	if (sense == CUDALAT_SENSE_DEVICE_TIMES)
		tracee->process.device_times = ever_seen;
	for (size_t i = ever_seen ? 1 : sights->len - 1; i < sights->len; i++) {
		struct blind_spot spot = {
			.sense = sense,
			.whole_run = !ever_seen,
			.start_ns = ever_seen ? MAX(all[i].at_ns, run.start) : run.start,
			.end_ns = i + 1 < sights->len ? MIN(all[i + 1].at_ns, run.end) : run.end,
			.reason = all[i].reason,
		};

		if (!all[i].seen && (spot.whole_run || spot.start_ns < spot.end_ns))
			g_array_append_val(spots, spot);
	}
}

static int compare_ages(const void *a, const void *b)
{
	return COMPARE(((const struct unfinished *)a)->enter_ns,
		       ((const struct unfinished *)b)->enter_ns);
}

void trust_conclude(struct tracee *tracee)
{
	struct process *process = &tracee->process;
	const struct trust *trust = &tracee->trust;
	GArray *spots = g_array_new(FALSE, FALSE, sizeof(struct blind_spot));
	GArray *open = g_array_new(FALSE, FALSE, sizeof(struct unfinished));

	for (int sense = 0; sense < CUDALAT_SENSE_COUNT; sense++)
		/* A launcher such as torchrun has no GPU on which to miss a neighbour. */
		if (sense != CUDALAT_SENSE_NEIGHBOURS || tracee->first_launch_ns < END_OF_TIME)
			find_blind_spots(tracee, sense, spots);
	process->blind_spot_count = spots->len;
	process->blind_spots = (struct blind_spot *)g_array_free(spots, FALSE);

	for (size_t i = 0; i < trust->unfinished->len; i++) {
		struct unfinished it =
			g_array_index(trust->unfinished, struct under_way, i).unfinished;
		struct interval since = { it.enter_ns + it.age_ns, END_OF_TIME };
		bool ended = !it.returned &&
			     catalog_thread(&tracee->catalog, it.tid)->last_exit_ns > it.enter_ns;
		/* Its end may have been lost, if it was not heard of after the loss. */
		bool stale = process->last_ns - since.start > 5 * SECOND ||
			     coverage_within(&trust->records_lost, since) > SECOND;

		if (!ended && !stale)
			g_array_append_val(open, it);
	}
	g_array_sort(open, compare_ages);
	process->unfinished_count = open->len;
	process->unfinished = (struct unfinished *)g_array_free(open, FALSE);
}
