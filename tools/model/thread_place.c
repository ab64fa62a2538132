#include "thread_place.h"

#include "place.h"
#include "vote.h"

#define EACH_STRETCH(each, array)                                                  \
	for (const struct stretch *(each) = (const struct stretch *)(array)->data; \
	     (each) < (const struct stretch *)(array)->data + (array)->len; (each)++)

static const struct known_code *task_of(const struct stretch *stretch)
{
	return known_task(stretch->python) ?: known_task(stretch->native);
}

/* The rows of one activity count together, since a compiler has many. */
static const struct known_code *main_task(const GArray *stretches, int64_t half_ns)
{
	struct {
		int64_t ns, longest_ns;
		const struct known_code *longest;
	} tasks[ACTIVITY_SAVING + 1] = { 0 };

	EACH_STRETCH (stretch, stretches) {
		const struct known_code *task = task_of(stretch);

		if (!task)
			continue;

		__typeof__(&tasks[0]) sum = &tasks[task_activity(task)];

		accumulate(&sum->ns, stretch->ns);
		if (stretch->ns > sum->longest_ns) {
			sum->longest_ns = stretch->ns;
			sum->longest = task;
		}
	}
	for (size_t i = 0; i < G_N_ELEMENTS(tasks); i++)
		if (tasks[i].ns > half_ns)
			return tasks[i].longest;
	return NULL;
}

static void find_use(const GArray *stretches, int64_t half_ns, struct thread_place *place)
{
	int64_t ns[USE_COUNT] = { 0 }, longest_ns = 0, idle_ns = 0, work_ns = 0, seen_ns = 0;

	EACH_STRETCH (stretch, stretches)
		accumulate(&ns[stretch->use], stretch->ns);
	for (enum time_use use = USE_UNKNOWN + 1; use < USE_COUNT; use++)
		if (ns[use] > half_ns)
			place->use = use;
	if (!place->use)
		return;
	place->use_ns = ns[place->use];
	EACH_STRETCH (stretch, stretches) {
		if (stretch->use != place->use)
			continue;
		seen_ns += stretch->others_seen ? stretch->ns : 0;
		idle_ns += stretch->others_idle ? stretch->ns : 0;
		work_ns += stretch->others_work ? stretch->ns : 0;
		place->others_listen |= stretch->others_listen;
		if (stretch->ns <= longest_ns)
			continue;
		longest_ns = stretch->ns;
		place->os_call = stretch->os_call;
		if (stretch->sample)
			place->sample = *stretch->sample;
	}
	place->others_idle = idle_ns > seen_ns / 2;
	place->others_work = work_ns > seen_ns / 2;
}

static const struct thread_sample *holder_in(const struct stretch *stretch, enum time_use use,
					     bool root)
{
	return stretch->use != use ? NULL : root ? stretch->root : stretch->holder;
}

/* The thread that was seen to hold it for longest, and where that was meanwhile. */
static struct holder find_holder(struct model *model, const GArray *stretches, enum time_use use,
				 bool root)
{
	g_autoptr(GHashTable) times = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) own = g_array_new(FALSE, FALSE, sizeof(struct stretch));
	struct holder holder = { 0 };
	gsize most_ns = 0;
	int64_t longest_ns = 0, guess_lead_ns = 0;

	EACH_STRETCH (stretch, stretches) {
		const struct thread_sample *sample = holder_in(stretch, use, root);
		void *key = GINT_TO_POINTER(sample ? sample->tid : 0);
		gsize ns = GPOINTER_TO_SIZE(g_hash_table_lookup(times, key)) + stretch->ns;

		g_hash_table_insert(times, key, GSIZE_TO_POINTER(ns));
		if (stretch->use == use && stretch->others_seen)
			guess_lead_ns += sample ? stretch->ns : -stretch->ns;
		if (sample && ns > most_ns) {
			most_ns = ns;
			holder = (struct holder){ sample->tid,
						  sample->role == CUDALAT_ROLE_BYSTANDER,
						  .name = sample->name };
		}
	}
	/* Any thread stands out for a moment, as when it wakes. */
	if (holder.is_guess && guess_lead_ns < 0)
		return (struct holder){ 0 };
	EACH_STRETCH (stretch, stretches) {
		const struct thread_sample *sample = holder_in(stretch, use, root);

		if (!sample || sample->tid != holder.tid)
			continue;

		struct stretch doing = stretch_of(model, sample);

		doing.ns = stretch->ns;
		g_array_append_val(own, doing);
		if (doing.ns > longest_ns) {
			longest_ns = doing.ns;
			holder.awaits = sample->owner;
		}
	}
	holder.stack = own->len ? vote_on_stack(model, own, 0) : NULL;
	return holder;
}

static const struct frame *outermost_in_cuda(const struct stack *stack)
{
	for (size_t i = stack ? stack->native_count : 0; i--;)
		if ((i + 1 == stack->native_count ||
		     stack->native[i].module != stack->native[i + 1].module) &&
		    known_frame(&stack->native[i], ACTIVITY_CUDA))
			return &stack->native[i];
	return NULL;
}

static void find_cuda_function(struct model *model, const GArray *stretches,
			       struct thread_place *place)
{
	const struct frame *longest = NULL;
	int64_t longest_ns = 0;

	EACH_STRETCH (stretch, stretches) {
		const struct frame *frame = outermost_in_cuda(stretch->native);

		if (!frame || stretch->sample->flags & CUDALAT_SAMPLE_IN_CALL)
			continue;
		accumulate(&place->in_cuda_ns, stretch->ns);
		if (stretch->ns > longest_ns) {
			longest_ns = stretch->ns;
			longest = frame;
		}
	}
	if (longest)
		place->cuda_function =
			frame_symbol(model->job->symbols, &model->process, longest).function
				?: base_name(longest->module);
}

static void add_samples(struct model *model, const GArray *stretches, struct thread_place *place)
{
	place->profile = profile_new(stretches);
	find_cuda_function(model, stretches, place);
	if (place->use == USE_GIL || place->use == USE_LOCK) {
		place->holder = find_holder(model, stretches, place->use, false);
		place->root = find_holder(model, stretches, place->use, true);
	}
	EACH_STRETCH (stretch, stretches) {
		place->python_is_callers |= stretch->python_is_callers;
		if (stretch->sample->flags & CUDALAT_SAMPLE_COLLECTING)
			place->collecting_ns += stretch->ns;
	}
}

struct thread_place thread_place_of(struct model *model, const GArray *stretches, int64_t ns)
{
	struct thread_place place = { 0 };
	int64_t covered_ns = 0;

	if (!stretches)
		return place;
	EACH_STRETCH (stretch, stretches)
		accumulate(&covered_ns, stretch->ns);
	if (covered_ns <= ns / 2)
		return place;

	bool sampled = g_array_index(stretches, struct stretch, 0).sample;

	place.stack = vote_on_stack(model, stretches, sampled ? 0 : ns);
	place.task = main_task(stretches, (sampled ? covered_ns : ns) / 2);
	find_use(stretches, (sampled ? covered_ns : ns) / 2, &place);
	if (sampled)
		add_samples(model, stretches, &place);
	place.is_known = sampled || place.stack || place.use;
	return place;
}

void thread_place_clear(struct thread_place *place)
{
	stack_unref(place->stack);
	stack_unref(place->holder.stack);
	stack_unref(place->root.stack);
	profile_unref(place->profile);
	*place = (struct thread_place){ 0 };
}

char *awaited_text(const struct thread_place *place)
{
	static const char *const objects[CUDALAT_WAIT_COUNT] = {
		[CUDALAT_WAIT_TIME] = "a timer",
		[CUDALAT_WAIT_GIL] = "the GIL",
		[CUDALAT_WAIT_MUTEX] = "a mutex",
		[CUDALAT_WAIT_FUTEX] = "a lock, condition or queue",
		[CUDALAT_WAIT_THREAD] = "the end of a thread",
		[CUDALAT_WAIT_CHILD] = "a child process",
		[CUDALAT_WAIT_FILE] = "a file",
		[CUDALAT_WAIT_FILE_LOCK] = "a file's lock",
		[CUDALAT_WAIT_PIPE] = "a pipe",
		[CUDALAT_WAIT_SOCKET] = "a socket",
		[CUDALAT_WAIT_TERMINAL] = "a terminal",
		[CUDALAT_WAIT_GPU] = "the GPU's driver",
		[CUDALAT_WAIT_DESCRIPTOR] = "a descriptor",
	};
	const struct thread_sample *sample = &place->sample;

	/* The kernel's numbers for pipes and sockets tell a reader nothing. */
	if (*sample->target == '/' || *sample->target == '.')
		return g_strdup(sample->target);
	return g_strdup(objects[sample->wait]);
}

bool is_own_name(const struct model *model, const char *name)
{
	/* Before 3.14, Python's threads all have the program's name. */
	return name && *name && !g_str_has_prefix(name, "python") &&
	       !g_str_has_prefix(name, "pt_main") &&
	       !g_str_has_prefix(model->process.program, name);
}

char *holder_text(struct model *model, const struct holder *holder)
{
	struct symbols *symbols = model->job->symbols;
	g_autofree char *place = users_place(symbols, &model->process, holder->stack, GRAIN_LINE)
					 ?: place_text(symbols, &model->process, holder->stack);
	GString *text = g_string_new(NULL);

	g_string_append_printf(text, "thread %d", holder->tid);
	if (is_own_name(model, holder->name))
		g_string_append_printf(text, " (%s)", holder->name);
	if (place)
		g_string_append_printf(text, " in %s", place);
	return g_string_free(text, FALSE);
}
