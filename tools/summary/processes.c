/* Each process in a snapshot: its counts, its GPUs and what its trace lacks. */
#include "parts.h"

void totals_add(struct totals *sum, const struct totals *part)
{
	sum->calls += part->calls;
	sum->operations += part->operations;
	sum->paired += part->paired;
	sum->dropped += part->dropped;
	sum->bad_timestamps += part->bad_timestamps;
	sum->estimated += part->estimated;
	sum->missing += part->missing;
	sum->captured += part->captured;
	sum->failed += part->failed;
	sum->unknown_delay += part->unknown_delay;
	sum->invalid += part->invalid;
}

static void find_blind_spots(struct process *process, const struct order *order,
			     enum cudalat_capability capability, GArray *spots)
{
	const GArray *states = order->model->trust.states[capability];
	const struct capability_state *all = &g_array_index(states, struct capability_state, 0);
	/* Capabilities come up one by one during start-up, which hides nothing. */
	struct interval run = { MIN(order->first_launch_ns, process->last_ns), process->last_ns };
	bool ever_seen = false;

	for (size_t i = 0; i < states->len; i++)
		ever_seen |= all[i].seen;
	if (capability == CUDALAT_CAPABILITY_DEVICE_TIMES)
		process->device_times = ever_seen;
	for (size_t i = ever_seen ? 1 : states->len - 1; i < states->len; i++) {
		struct blind_spot spot = {
			.capability = capability,
			.whole_run = !ever_seen,
			.start_ns = ever_seen ? MAX(all[i].at_ns, run.start) : run.start,
			.end_ns = i + 1 < states->len ? MIN(all[i + 1].at_ns, run.end) : run.end,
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

static void list_what_is_missing(struct process *process, struct order *order)
{
	const struct trust *trust = &order->model->trust;
	GArray *spots = g_array_new(FALSE, FALSE, sizeof(struct blind_spot));
	GArray *open = g_array_new(FALSE, FALSE, sizeof(struct unfinished));

	for (int capability = 0; capability < CUDALAT_CAPABILITY_COUNT; capability++)
		/* A launcher such as torchrun has no GPU on which to miss a neighbour. */
		if (capability != CUDALAT_CAPABILITY_NEIGHBOURS ||
		    order->first_launch_ns < END_OF_TIME)
			find_blind_spots(process, order, capability, spots);
	process->blind_spot_count = spots->len;
	process->blind_spots = (struct blind_spot *)g_array_free(spots, FALSE);

	for (size_t i = 0; i < trust->unfinished->len; i++) {
		struct unfinished it =
			g_array_index(trust->unfinished, struct under_way, i).unfinished;
		struct interval since = { it.enter_ns + it.age_ns, END_OF_TIME };
		const struct thread_state *thread =
			id_table_find(&order->threads, (uint32_t)it.tid);
		bool ended = !it.returned && thread && thread->last_exit_ns > it.enter_ns;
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

/* From a GPU's first operation or stall to its last. */
static struct interval active_span(const struct gpu *gpu, const struct gpu_account *account)
{
	return (struct interval){ MIN(gpu->active.start, account->span.start),
				  MAX(gpu->active.end, account->span.end) };
}

static void list_devices(struct process *process, const struct order *order,
			 struct accounts *accounts)
{
	static const struct gpu unused = { .active = { END_OF_TIME, 0 } };
	GArray *devices = g_array_new(FALSE, FALSE, sizeof(struct device));

	for (size_t i = 0; i < G_N_ELEMENTS(order->gpus); i++) {
		const struct device *known = order->model->catalog.devices[i];
		const struct gpu *gpu = order->gpus[i] ? order->gpus[i] : &unused;
		bool stands_for_all = i == CUDALAT_NO_DEVICE && !devices->len;

		if (!known || (!known->operations && !stands_for_all))
			continue;

		const struct gpu_account *account =
			accounts_gpu(accounts, process->index, known->ordinal);
		struct device device = *known;

		device.wall_ns = device.operations ? MAX(length(active_span(gpu, account)), 0)
						   : process->last_ns - process->first_ns;
		device.busy_ns = gpu->busy.total;
		device.lost_ns = account->lost.total;
		device.lost_idle_ns = account->lost_idle_ns;
		g_array_append_val(devices, device);
	}
	process->device_count = devices->len;
	process->devices = (struct device *)g_array_free(devices, FALSE);
}

static void add_distributions(struct analysis *analysis, const struct detector *detector)
{
	const struct model *model = detector->order->model;
	const struct trust *trust = &model->trust;
	bool has_window = detector->order->has_window;
	const struct {
		const struct histogram *histogram;
		bool tallied;
	} parts[MEASURE_COUNT] = {
		[MEASURE_CALL] = { has_window ? &detector->calls : &model->calls,
				   trust->calls_tallied && !has_window },
		[MEASURE_QUEUE] = { has_window ? &detector->queues : &model->queues,
				    trust->queues_tallied && !has_window },
		[MEASURE_DELAY] = { &detector->delays, false },
		[MEASURE_GAP] = { &detector->gaps, false },
		[MEASURE_WAKE] = { &detector->wakes, false },
	};

	for (int i = 0; i < MEASURE_COUNT; i++) {
		struct distribution *distribution = &analysis->distributions[i];

		histogram_merge(&distribution->histogram, parts[i].histogram);
		distribution->kept_chunks_only |=
			trust->chunks_gone && (trust->tally_due || !parts[i].tallied);
	}
}

static struct process *describe_process(struct order *order, struct accounts *accounts)
{
	struct process *process = g_memdup2(&order->model->process, sizeof(*process));
	const GArray *collectives = order->model->trust.collectives;

	process->first_ns = MIN(process->first_ns, process->last_ns);
	process->thinned = order->model->thinned.during;
	process->start_up_ns = order->start_up_ns;
	process->start_up_calls_ns = order->start_up_calls_ns;
	process->totals.unknown_delay = order->unknown_delay;
	process->totals.missing = order->missing;
	process->awaited = order->awaited;
	process->lost_ns = accounts_gpu(accounts, process->index, ALL_GPUS)->lost.total;
	process->collective_count = collectives->len;
	process->collectives =
		g_memdup2(collectives->data, collectives->len * sizeof(*process->collectives));
	list_devices(process, order, accounts);
	list_what_is_missing(process, order);
	return process;
}

static void add_gpu_use(struct gpu_use *use, const struct process *process,
			const struct order *order, struct accounts *accounts)
{
	const struct coverage *lost = &order->model->trust.records_lost;
	/* Where nothing was recorded, the GPU is not known to have been idle. */
	struct coverage unseen = { 0 };

	for (size_t i = 0; i < lost->count; i++) {
		coverage_add(&unseen, lost->items[i].start,
			     MIN(lost->items[i].end, process->thinned.start));
		coverage_add(&unseen, MAX(lost->items[i].start, process->thinned.end),
			     lost->items[i].end);
	}
	for (size_t i = 0; i < process->blind_spot_count; i++)
		if (process->blind_spots[i].capability == CUDALAT_CAPABILITY_DEVICE_TIMES)
			coverage_add(&unseen, process->blind_spots[i].start_ns,
				     process->blind_spots[i].end_ns);
	for (size_t i = 0; i < G_N_ELEMENTS(order->gpus); i++) {
		const struct gpu *gpu = order->gpus[i];

		if (!gpu || !gpu->busy.total || gpu->unseen_nodes)
			continue;

		struct interval active = active_span(
			gpu, accounts_gpu(accounts, process->index, gpu->device->ordinal));

		use->busy_ns += (double)gpu->busy.total;
		use->wall_ns += (double)MAX(length(active) - coverage_within(&unseen, active),
					    gpu->busy.total);
	}
	coverage_clear(&unseen);
}

static struct detector *detector_at(const struct summary *summary, size_t index)
{
	return ((struct process_summary *)summary->processes->pdata[index])->detector;
}

void processes_summarize(struct analysis *analysis, const struct summary *summary,
			 struct accounts *accounts)
{
	struct coverage wall = { 0 };
	struct gpu_use use = { 0 };

	analysis->process_count = summary->processes->len;
	analysis->processes = g_new(struct process *, analysis->process_count);
	for (size_t i = 0; i < analysis->process_count; i++)
		analysis->processes[i] = describe_process(detector_at(summary, i)->order, accounts);
	for (size_t i = 0; i < analysis->process_count; i++) {
		const struct order *order = detector_at(summary, i)->order;
		struct process *process = analysis->processes[i];
		int64_t start_ns = process->attached ? process->first_ns : order->first_launch_ns;

		notes_summarize(analysis, process, order);
		totals_add(&analysis->totals, &process->totals);
		add_distributions(analysis, detector_at(summary, i));
		add_gpu_use(&use, process, order, accounts);
		coverage_add(&wall, job_time(process, MAX(start_ns, order->window.start)),
			     job_time(process, MIN(process->last_ns, order->window.end)));
	}
	processes_conclude(analysis, &wall, use);
	if (analysis->sums) {
		analysis->sums->use = use;
		coverage_unite(&analysis->sums->wall, &wall);
	}
	coverage_clear(&wall);
}

void processes_conclude(struct analysis *analysis, const struct coverage *wall, struct gpu_use use)
{
	analysis->wall_ns = wall->total;
	analysis->gpu_idle_share = use.wall_ns > 0 ? 1 - use.busy_ns / use.wall_ns : -1;
	if (use.wall_ns <= 0)
		analysis->lost_idle_ns = UNKNOWN_NS;
}
