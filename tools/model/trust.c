#include "trust.h"

#include "model.h"

#define MAX_STATES 4096
#define MAX_UNFINISHED 1024
#define MAX_COMMUNICATORS 1024

struct tally {
	struct totals totals;
	struct histogram calls, queues;
	GArray *apis;
};

static void drop_tally(struct trust *trust)
{
	if (!trust->tally)
		return;
	histogram_clear(&trust->tally->calls);
	histogram_clear(&trust->tally->queues);
	g_array_unref(trust->tally->apis);
	g_clear_pointer(&trust->tally, g_free);
}

void trust_init(struct trust *trust)
{
	static const struct capability_state unseen = { -1, false, "not recorded in this trace" };

	for (int capability = 0; capability < CUDALAT_CAPABILITY_COUNT; capability++) {
		trust->states[capability] =
			g_array_new(FALSE, FALSE, sizeof(struct capability_state));
		g_array_append_val(trust->states[capability], unseen);
	}
	trust->unfinished = g_array_new(FALSE, FALSE, sizeof(struct under_way));
	trust->collectives = g_array_new(FALSE, FALSE, sizeof(struct latest_collective));
}

void trust_clear(struct trust *trust)
{
	for (int capability = 0; capability < CUDALAT_CAPABILITY_COUNT; capability++)
		g_array_unref(trust->states[capability]);
	g_array_unref(trust->unfinished);
	g_array_unref(trust->collectives);
	coverage_clear(&trust->records_lost);
	coverage_clear(&trust->evidence_lost);
	drop_tally(trust);
}

static bool note_capability(struct model *model, const struct cudalat_sight *event)
{
	if (event->sense >= CUDALAT_CAPABILITY_COUNT || !is_time(event->at_ns))
		return false;

	GArray *states = model->trust.states[event->sense];
	const struct capability_state *before =
		trust_capability(&model->trust, event->sense, event->at_ns);
	const struct capability_state *first = &g_array_index(states, struct capability_state, 0);
	struct capability_state state = { event->at_ns, event->seen,
					  names_text(&model->job->names, event->reason) };

	if (!*state.reason)
		state.reason = first->reason;
	if (before != first && before->seen == state.seen && before->reason == state.reason)
		return true;
	if (states->len == MAX_STATES)
		return false;
	g_array_insert_val(states, before - first + 1, state);
	return true;
}

static bool note_loss(struct model *model, const struct cudalat_loss *event)
{
	if (event->kind >= LOSS_KINDS)
		return false;

	struct trust *trust = &model->trust;
	struct loss *loss = &model->process.losses[event->kind];
	/* A loss with no sensible times still counts. */
	int64_t start = clamp_time(event->start_ns),
		end = MAX(clamp_time(event->end_ns), start + 1);

	if (!loss->times++)
		*loss = (struct loss){ 1, 0, start, end,
				       names_text(&model->job->names, event->reason) };
	loss->count += event->count;
	loss->start_ns = MIN(loss->start_ns, start);
	loss->end_ns = MAX(loss->end_ns, end);

	if (event->kind != CUDALAT_LOSS_EVIDENCE)
		coverage_add(&trust->records_lost, start, end);
	coverage_add(&trust->evidence_lost, start, end);
	if (event->kind == CUDALAT_LOSS_CALLS || event->kind == CUDALAT_LOSS_OPERATIONS ||
	    event->kind == CUDALAT_LOSS_OUTPUT)
		model->process.totals.dropped += event->count;
	if (event->kind >= CUDALAT_LOSS_OUTPUT) {
		trust->tally_due = true;
		trust->chunks_gone |= event->kind != CUDALAT_LOSS_OUTPUT;
	}
	return true;
}

static bool note_unfinished(struct model *model, const struct cudalat_unfinished *event)
{
	if (!is_interval(event->enter_ns, event->at_ns))
		return false;

	GArray *all = model->trust.unfinished;
	const struct kernel *kernel = catalog_kernel(&model->catalog, event->kernel);
	struct under_way now = {
		.stream = event->stream,
		.unfinished = { event->returned, event->tid, event->correlation,
				catalog_api(&model->catalog, event->api)->name,
				kernel ? names_text(&model->job->names, name_full(kernel->name))
				       : NULL,
				event->enter_ns, event->at_ns - event->enter_ns,
				kernel && kernel->name->collective },
	};

	model->process.last_ns = MAX(model->process.last_ns, event->at_ns);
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

void trust_note_collective(struct trust *trust, const struct cudalat_collective *event)
{
	struct latest_collective now = { event->communicator, event->sequence };

	for (size_t i = 0; i < trust->collectives->len; i++) {
		struct latest_collective *known =
			&g_array_index(trust->collectives, struct latest_collective, i);

		if (known->communicator == now.communicator) {
			known->sequence = MAX(known->sequence, now.sequence);
			return;
		}
	}
	if (event->ranks != 1 && trust->collectives->len < MAX_COMMUNICATORS)
		g_array_append_val(trust->collectives, now);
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

/* False, with nothing changed, if the tally has no such distribution. */
static bool replace_distribution(struct histogram *own, const struct histogram *tallied)
{
	if (!tallied->count)
		return false;
	histogram_clear(own);
	histogram_merge(own, tallied);
	return true;
}

static void apply_tally(struct model *model, struct tally *tally)
{
	struct trust *trust = &model->trust;
	struct totals *totals = &model->process.totals;
	GPtrArray *apis = id_table_records(&model->catalog.apis);

	for (size_t i = 0; i < apis->len; i++)
		((struct api *)apis->pdata[i])->count = 0;
	g_ptr_array_unref(apis);
	totals->calls = 0;
	for (size_t i = 0; i < tally->apis->len; i++) {
		const struct cudalat_tally *api =
			&g_array_index(tally->apis, struct cudalat_tally, i);

		catalog_api(&model->catalog, (uint16_t)api->value)->count += api->count;
		totals->calls += api->count;
	}
	totals->operations = tally->totals.operations;
	totals->paired = tally->totals.paired;
	totals->bad_timestamps = tally->totals.bad_timestamps;
	totals->dropped = MAX(totals->dropped, tally->totals.dropped);
	trust->calls_tallied = replace_distribution(&model->calls, &tally->calls);
	trust->queues_tallied = replace_distribution(&model->queues, &tally->queues);
	trust->tally_due = false;
	model->process.tallied = true;
}

/* Tallies are coarser than the events themselves, so they serve only where events are gone. */
static bool note_tally(struct model *model, const struct cudalat_tally *event)
{
	struct trust *trust = &model->trust;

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
	case CUDALAT_TALLY_CALL_NS:
	case CUDALAT_TALLY_QUEUE_NS:
		if (event->value <= -END_OF_TIME || event->value >= END_OF_TIME)
			return false;
		histogram_add_many(event->kind == CUDALAT_TALLY_CALL_NS ? &tally->calls
									: &tally->queues,
				   event->value, event->count);
		return true;
	case CUDALAT_TALLY_END:
		apply_tally(model, tally);
		drop_tally(trust);
		return true;
	default:
		/* Format 1 has the library's estimate of delay, which ignores waits for events. */
		return event->kind < CUDALAT_TALLY_END;
	}
}

bool trust_note(struct model *model, const struct cudalat_event *event)
{
	switch (event->type) {
	case CUDALAT_EVENT_SIGHT:
		return note_capability(model, &event->sight);
	case CUDALAT_EVENT_LOSS:
		/* The rest of a tally that was being read may be among what is gone. */
		if (event->loss.kind >= CUDALAT_LOSS_OUTPUT)
			drop_tally(&model->trust);
		return note_loss(model, &event->loss);
	case CUDALAT_EVENT_UNFINISHED:
		return note_unfinished(model, &event->unfinished);
	default:
		return note_tally(model, &event->tally);
	}
}
