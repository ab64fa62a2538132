#include "parts.h"

#include <stdlib.h>

static void free_process(struct process *process)
{
	g_free(process->devices);
	g_free(process->blind_spots);
	g_free(process->unfinished);
	g_free(process->collectives);
	g_free(process->omissions);
	g_free(process->settings);
	g_free(process);
}

static void clear_histograms(struct analysis *analysis)
{
	for (int i = 0; i < MEASURE_COUNT; i++)
		histogram_clear(&analysis->distributions[i].histogram);
	for (size_t i = 0; i < analysis->api_count; i++)
		histogram_clear(&analysis->apis[i].call);
	for (size_t i = 0; i < analysis->step_count; i++)
		histogram_clear(&analysis->steps[i].duration);
	for (size_t i = 0; i < analysis->kernel_count; i++) {
		histogram_clear(&analysis->kernels[i].queue);
		histogram_clear(&analysis->kernels[i].delay);
		histogram_clear(&analysis->kernels[i].run);
	}
}

void part_sums_clear(struct part_sums *sums)
{
	accounts_clear(&sums->accounts);
	coverage_clear(&sums->wall);
	coverage_clear(&sums->legacy_wait);
}

void analysis_free(struct analysis *analysis)
{
	if (!analysis)
		return;
	clear_histograms(analysis);
	for (size_t i = 0; i < analysis->process_count; i++)
		free_process(analysis->processes[i]);
	for (size_t i = 0; i < analysis->outlier_count; i++) {
		timeline_unref(analysis->outliers[i]->timeline);
		g_free(analysis->outliers[i]);
	}
	for (size_t i = 0; i < analysis->finding_count; i++) {
		g_free(analysis->findings[i].frames);
		g_clear_pointer(&analysis->findings[i].shares, g_array_unref);
	}
	for (size_t i = 0; analysis->statuses && i < analysis->process_count; i++)
		status_clear(&analysis->statuses[i]);
	g_free(analysis->statuses);
	for (size_t i = 0; i < analysis->process_count; i++)
		g_free(analysis->silences[i].threads);
	g_free(analysis->silences);
	g_free(analysis->missed_collective.absent);
	g_free(analysis->findings);
	stragglers_clear(&analysis->stragglers);
	g_free(analysis->processes);
	g_free(analysis->apis);
	g_free(analysis->kernels);
	g_free(analysis->steps);
	g_free(analysis->failures);
	g_free(analysis->untraced);
	g_free(analysis->outliers);
	g_free(analysis->groups);
	if (analysis->sums)
		part_sums_clear(analysis->sums);
	g_free(analysis->sums);
	g_clear_pointer(&analysis->warnings, g_array_unref);
	g_ptr_array_unref(analysis->originals);
	g_clear_pointer(&analysis->own_texts, g_string_chunk_free);
	g_clear_pointer(&analysis->texts, g_hash_table_unref);
	g_clear_pointer(&analysis->part_texts, g_ptr_array_unref);
	g_clear_pointer(&analysis->part_own_texts, g_ptr_array_unref);
	g_free(analysis);
}

static int compare_ranks(const void *a, const void *b, void *ranking)
{
	const struct outlier *left = *(struct outlier *const *)a;
	const struct outlier *right = *(struct outlier *const *)b;
	int order = 0;

	if (*(enum ranking *)ranking == RANK_BY_QUEUE)
		order = COMPARE(right->queue_ns, left->queue_ns);
	else if (*(enum ranking *)ranking == RANK_BY_CALL)
		order = COMPARE(right->call_ns, left->call_ns);
	return order ? order : COMPARE(left->id, right->id);
}

void analysis_rank(struct analysis *analysis, enum ranking ranking)
{
	if (analysis->outlier_count)
		qsort_r(analysis->outliers, analysis->outlier_count, sizeof(void *), compare_ranks,
			&ranking);
}

const struct outlier *analysis_outlier(const struct analysis *analysis, uint64_t id)
{
	for (size_t i = 0; i < analysis->outlier_count; i++)
		if (analysis->outliers[i]->id == id)
			return analysis->outliers[i];
	return NULL;
}
