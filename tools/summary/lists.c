/* The lists by name in a snapshot: calls, kernels, steps and failures. */
#include <stdlib.h>
#include <string.h>

#include "parts.h"

void summary_count_by_name(const struct launch *launch, bool has_window)
{
	const struct call *call = launch->call;

	if (has_window && call->api)
		histogram_add(&call->api->call, call->exit_ns - call->enter_ns);
	for (uint32_t i = 0; i < launch->entry->work_count; i++) {
		const struct work *work = &entry_work(launch->entry)[i];
		int64_t queue_ns = entry_queue_ns(launch->entry, work);

		if (!work_is_timed(work) || !work_is_on_gpu(work))
			continue;
		histogram_add(&work->name->run, work->end_ns - work->start_ns);
		if (queue_ns != UNKNOWN_NS)
			histogram_add(&work->name->queue, queue_ns);
		if (work == launch->work && launch->ready_ns != UNKNOWN_NS)
			histogram_add(&work->name->delay,
				      MAX(work->start_ns - launch->ready_ns, 0));
	}
}

static struct histogram copy_of(const struct histogram *histogram)
{
	struct histogram copy = { 0 };

	histogram_merge(&copy, histogram);
	return copy;
}

static int compare_apis(const void *a, const void *b)
{
	const struct api_summary *left = a, *right = b;

	return left->count != right->count ? COMPARE(right->count, left->count)
					   : strcmp(left->api, right->api);
}

/* Variants of a call share a name, and each process numbers them in its own way. */
static void list_apis(struct analysis *analysis, const struct job_model *job)
{
	GArray *all = g_array_new(FALSE, TRUE, sizeof(struct api_summary));
	GHashTable *places = g_hash_table_new(g_str_hash, g_str_equal);

	for (size_t i = 0; i < job->models->len; i++) {
		const struct model *model = job->models->pdata[i];
		GPtrArray *apis = id_table_records(&model->catalog.apis);

		for (size_t j = 0; j < apis->len; j++) {
			const struct api *api = apis->pdata[j];
			size_t place = GPOINTER_TO_SIZE(g_hash_table_lookup(places, api->name));

			if (!api->count)
				continue;
			if (!place) {
				place = g_array_set_size(all, all->len + 1)->len;
				g_hash_table_insert(places, (char *)api->name,
						    GSIZE_TO_POINTER(place));
			}

			struct api_summary *sum =
				&g_array_index(all, struct api_summary, place - 1);

			sum->api = api->name;
			sum->count += api->count;
			histogram_merge(&sum->call, &api->call);
		}
		g_ptr_array_unref(apis);
	}
	g_hash_table_destroy(places);
	g_array_sort(all, compare_apis);
	analysis->api_count = all->len;
	analysis->apis = (struct api_summary *)g_array_free(all, FALSE);
}

static int compare_kernels(const void *a, const void *b)
{
	const struct kernel_summary *left = a, *right = b;

	return left->run.sum != right->run.sum ? COMPARE(right->run.sum, left->run.sum)
					       : strcmp(left->name, right->name);
}

static void list_kernels(struct analysis *analysis, const struct job_model *job)
{
	GArray *all = g_array_new(FALSE, FALSE, sizeof(struct kernel_summary));
	GHashTableIter iterator;
	void *value;

	g_hash_table_iter_init(&iterator, job->names.kernels);
	while (g_hash_table_iter_next(&iterator, NULL, &value)) {
		struct name *name = value;

		if (!name->run.count)
			continue;

		const struct kernel_summary kernel = {
			g_string_chunk_insert(analysis->own_texts, name_full(name)),
			copy_of(&name->queue), copy_of(&name->delay), copy_of(&name->run)
		};

		g_array_append_val(all, kernel);
	}
	g_array_sort(all, compare_kernels);
	analysis->kernel_count = all->len;
	analysis->kernels = (struct kernel_summary *)g_array_free(all, FALSE);
}

static int compare_steps(const void *a, const void *b)
{
	const struct step_summary *left = a, *right = b;

	return left->duration.sum != right->duration.sum
		       ? COMPARE(right->duration.sum, left->duration.sum)
		       : strcmp(left->name, right->name);
}

static void list_steps(struct analysis *analysis, const struct job_order *job)
{
	GArray *all = g_array_new(FALSE, FALSE, sizeof(struct step_summary));
	GHashTableIter iterator;
	void *value;

	g_hash_table_iter_init(&iterator, job->steps);
	while (g_hash_table_iter_next(&iterator, NULL, &value)) {
		const struct step_summary *step = value;

		/* All lay outside the window. */
		if (!step->duration.count)
			continue;

		const struct step_summary copy = { g_string_chunk_insert(analysis->own_texts,
									 step->name),
						   copy_of(&step->duration) };

		g_array_append_val(all, copy);
	}
	g_array_sort(all, compare_steps);
	analysis->step_count = all->len;
	analysis->steps = (struct step_summary *)g_array_free(all, FALSE);
}

static int compare_failures(const void *a, const void *b)
{
	const struct failure *left = a, *right = b;

	if (left->count != right->count)
		return COMPARE(right->count, left->count);
	return strcmp(left->api, right->api) ?: COMPARE(left->code, right->code);
}

static void list_failures(struct analysis *analysis, const struct job_model *job)
{
	GArray *all = g_array_copy(job->failures);

	g_array_sort(all, compare_failures);
	analysis->failure_count = all->len;
	analysis->failures = (struct failure *)g_array_free(all, FALSE);
	for (size_t i = 0; i < analysis->failure_count; i++)
		analysis->failures[i].process =
			analysis->processes[analysis->failures[i].process->index];
}

void lists_summarize(struct analysis *analysis, const struct summary *summary)
{
	list_apis(analysis, summary->model);
	list_kernels(analysis, summary->model);
	list_steps(analysis, summary->order);
	list_failures(analysis, summary->model);
}

/* One of the lists of a snapshot. Its items begin with their name. */
struct list_kind {
	size_t item_bytes;
	GCompareFunc by_name, by_rank;
	void (*absorb)(void *kept, void *gone);
};

static void move_histogram(struct histogram *into, struct histogram *from)
{
	histogram_merge(into, from);
	histogram_clear(from);
}

static void absorb_api(void *kept, void *gone)
{
	struct api_summary *into = kept, *from = gone;

	into->count += from->count;
	move_histogram(&into->call, &from->call);
}

static void absorb_kernel(void *kept, void *gone)
{
	struct kernel_summary *into = kept, *from = gone;

	move_histogram(&into->queue, &from->queue);
	move_histogram(&into->delay, &from->delay);
	move_histogram(&into->run, &from->run);
}

static void absorb_step(void *kept, void *gone)
{
	move_histogram(&((struct step_summary *)kept)->duration,
		       &((struct step_summary *)gone)->duration);
}

static void absorb_failure(void *kept, void *gone)
{
	struct failure *into = kept, *from = gone;
	uint64_t count = into->count + from->count;

	if (job_time(from->process, from->first_ns) < job_time(into->process, into->first_ns))
		*into = *from;
	into->count = count;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int compare_errors(const void *a, const void *b)
{
	return compare_names(a, b)
		       ?: COMPARE(((const struct failure *)a)->code,
				  ((const struct failure *)b)->code);
}

/* Takes `items`, empties `more`, and returns the new items. */
static void *merge_list(struct list_kind kind, void *items, size_t *count, const void *more,
			size_t *more_count)
{
	GArray *all = g_array_new(FALSE, FALSE, kind.item_bytes);
	size_t kept = 0;

	g_array_append_vals(all, items, *count);
	g_array_append_vals(all, more, *more_count);
	g_free(items);
	*more_count = 0;
	g_array_sort(all, kind.by_name);
	for (size_t i = 0; i < all->len; i++) {
		char *item = all->data + i * kind.item_bytes,
		     *next = all->data + kept * kind.item_bytes;

		if (kept && !kind.by_name(next - kind.item_bytes, item)) {
			kind.absorb(next - kind.item_bytes, item);
		} else {
			memmove(next, item, kind.item_bytes);
			kept++;
		}
	}
	g_array_sort(g_array_set_size(all, kept), kind.by_rank);
	*count = kept;
	return g_array_free(all, FALSE);
}

void lists_merge(struct analysis *analysis, struct analysis *part)
{
	analysis->apis = merge_list(
		(struct list_kind){ sizeof(*part->apis), compare_names, compare_apis, absorb_api },
		analysis->apis, &analysis->api_count, part->apis, &part->api_count);
	analysis->kernels = merge_list((struct list_kind){ sizeof(*part->kernels), compare_names,
							   compare_kernels, absorb_kernel },
				       analysis->kernels, &analysis->kernel_count, part->kernels,
				       &part->kernel_count);
	analysis->steps =
		merge_list((struct list_kind){ sizeof(*part->steps), compare_names, compare_steps,
					       absorb_step },
			   analysis->steps, &analysis->step_count, part->steps, &part->step_count);
	analysis->failures = merge_list((struct list_kind){ sizeof(*part->failures), compare_errors,
							    compare_failures, absorb_failure },
					analysis->failures, &analysis->failure_count,
					part->failures, &part->failure_count);
}
