#include "sums.h"

#define MAX_SUMS 8192

static void free_sum(void *pointer)
{
	struct sum *sum = pointer;

	outlier_unref(sum->worst);
	stack_unref(sum->thread_place);
	g_clear_pointer(&sum->shares, g_array_unref);
	g_clear_pointer(&sum->estimates, g_array_unref);
	g_free(sum);
}

GHashTable *sums_new(void)
{
	return g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_sum);
}

static void copy_sum(G_GNUC_UNUSED void *key, void *original, void *sums)
{
	struct sum *sum = g_memdup2(original, sizeof(*sum));

	outlier_ref(sum->worst);
	stack_ref(sum->thread_place);
	if (sum->shares)
		sum->shares = g_array_copy(sum->shares);
	if (sum->estimates)
		sum->estimates = g_array_copy(sum->estimates);
	g_hash_table_insert(sums, &sum->key, sum);
}

GHashTable *sums_copy(GHashTable *sums)
{
	GHashTable *copy = sums_new();

	g_hash_table_foreach(sums, copy_sum, copy);
	return copy;
}

/* Equal texts of one job have one address. */
static uint64_t hash_stack(uint64_t hash, const struct stack *stack)
{
	for (size_t i = 0; stack && i < stack->python_count; i++)
		hash = hash_pair(hash_pair(hash, (uintptr_t)stack->python[i].function),
				 (uintptr_t)stack->python[i].file ^ (uint64_t)stack->python[i].line
									    << 48);
	for (size_t i = 0; stack && !stack->python_count && i < stack->native_count; i++)
		hash = hash_pair(hash, stack->native[i].address);
	return hash;
}

static uint64_t key_of_place(uint64_t key, const struct stall_context *context,
			     const struct outlier *outlier)
{
	const struct candidate *stall = &context->stall;

	key = hash_pair(key, context->process->index + 1);
	key = hash_pair(key, stall->place ? stall->place->number : (uintptr_t)stall->call.api);
	key = hash_stack(key, context->place.stack ? context->place.stack : context->stack);
	key = hash_stack(key, context->place.holder.stack);
	key = hash_pair(key, context->place.profile != NULL);
	return outlier && outlier->subject ? hash_pair(key, g_str_hash(outlier->subject)) : key;
}

static struct sum *sum_for(GHashTable *sums, const struct stall_context *context,
			   struct verdict_entry entry)
{
	uint64_t kind_key = hash_pair(entry.kind << 16 | entry.waiting << 8 | entry.cause, 0);
	uint64_t key = key_of_place(kind_key, context, entry.outlier);
	struct sum *sum = g_hash_table_lookup(sums, &key);

	if (!sum && g_hash_table_size(sums) >= MAX_SUMS) {
		key = kind_key;
		sum = g_hash_table_lookup(sums, &key);
	}
	if (sum)
		return sum;
	sum = g_new(struct sum, 1);
	*sum = (struct sum){ .key = key,
			     .kind = entry.kind,
			     .waiting = entry.waiting,
			     .place = context->stall.place,
			     .of_many_places = key == kind_key };
	g_hash_table_insert(sums, &sum->key, sum);
	return sum;
}

/* Work that was launched later may have run in the meantime, and the span may have ended before. */
static int64_t idle_time_of(const struct stall_context *context)
{
	const struct candidate *stall = &context->stall;
	const struct gpu_time *time =
		idle_gpu_time(&context->detector->idle, stall->gpu, stall->timed);

	if (!stall->place || !time)
		return 0;
	return CLAMP(overlap(stall->during, time->span.start, time->span.end) - context->busy_ns, 0,
		     stall->charged_ns);
}

static bool mostly_slept(const struct stall_context *context)
{
	return context->place.profile ? context->place.sample.state > CUDALAT_THREAD_RUNNING
				      : covers_half(context, context->thread.asleep.least);
}

void sums_add(GHashTable *sums, const struct stall_context *context, struct verdict_entry entry)
{
	static const struct repeats none;
	const struct candidate *stall = &context->stall;
	const struct repeats *repeats = stall->repeats ? stall->repeats : &none;
	int64_t idle_ns = idle_time_of(context), cost_ns = MAX(idle_ns, entry.late_ns);

	if (!cost_ns && !repeats->ns)
		return;

	struct sum *sum = sum_for(sums, context, entry);
	int64_t repeats_idle_ns = is_behind_copy(stall) ? 0 : repeats->ns;
	int64_t all_idle_ns = clamp_time(idle_ns + repeats_idle_ns) + rest_of(stall->kept, idle_ns);
	int64_t all_cost_ns = clamp_time(cost_ns + repeats->ns) + rest_of(stall->kept, cost_ns);

	step_set_unite(&sum->steps, stall->kept ? (struct step_set){ .count = stall->kept->weight }
						: step_set_of(stall->step_count));
	step_set_unite(&sum->steps, repeats->steps);
	if (context->place.profile) {
		sum->samples += context->place.profile->samples;
		sum->early_samples += context->place.profile->early_samples;
	}
	sum->count += weight_of_stall(stall->kept) + repeats->count;
	sum->sizes += (double)weight_of_stall(stall->kept) * g_bit_storage(cost_ns) +
		      (double)repeats->count * g_bit_storage(repeats->ns / MAX(repeats->count, 1));
	accumulate(&sum->idle_ns, all_idle_ns);
	accumulate(&sum->cost_ns, all_cost_ns);
	accumulate(&sum->slept_ns, mostly_slept(context) ? all_cost_ns : 0);
	estimates_add(&sum->estimates, context->process->index, stall->kept, cost_ns);
	if (entry.by_gpu)
		shares_add(&sum->shares,
			   (struct gpu_share){ context->process->index, stall->gpu->device->ordinal,
					       all_idle_ns });
	cost_ns = MAX(cost_ns, repeats->longest_ns);
	if (sum->worst && cost_ns <= sum->worst_ns)
		return;
	if (sum->worst)
		outlier_unref(sum->worst);
	stack_unref(sum->thread_place);
	sum->worst = entry.outlier ? outlier_ref(entry.outlier)
				   : outlier_new(context, entry.cause, ROLE_STALL, idle_ns);
	sum->thread_place = stall->phase == PHASE_GAP ? stack_ref(context->place.stack) : NULL;
	sum->worst_ns = cost_ns;
	sum->os_call = stall->phase == PHASE_GAP ? context->place.os_call : NULL;
	sum->anchor = stall->anchor;
	sum->worst_step = stall->inferred_step;
}
