#include "backlog.h"

/* A process has added its part to the candidates that ended before these job times. */
struct cursor {
	struct detector *detector;
	int64_t surroundings_ns, evidence_ns;
};

static void clear_entry(void *pointer)
{
	struct stall_context *context = ((struct backlog_entry *)pointer)->context;

	candidate_clear(&context->stall);
	timeline_unref(context->timeline);
	evidence_release(context);
	g_free(context);
}

void backlog_init(struct backlog *backlog, bool draws_timelines)
{
	backlog->entries = g_array_new(FALSE, FALSE, sizeof(struct backlog_entry));
	backlog->cursors = g_array_new(FALSE, FALSE, sizeof(struct cursor));
	backlog->draws_timelines = draws_timelines;
	g_array_set_clear_func(backlog->entries, clear_entry);
}

void backlog_clear(struct backlog *backlog)
{
	g_array_unref(backlog->entries);
	g_array_unref(backlog->cursors);
}

void backlog_add_process(struct backlog *backlog, struct detector *detector)
{
	g_array_append_vals(backlog->cursors, &(struct cursor){ .detector = detector }, 1);
}

static struct cursor *cursor_at(const struct backlog *backlog, size_t process)
{
	return &g_array_index(backlog->cursors, struct cursor, process);
}

size_t backlog_count_before(const struct backlog *backlog, int64_t job_ns)
{
	size_t low = 0, high = backlog->entries->len;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (backlog_entry(backlog, middle)->end_ns < job_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* For candidates that end together, so that their order does not depend on which came first. */
static int compare_ties(const struct stall_context *left, const struct stall_context *right)
{
	if (left->process != right->process)
		return COMPARE(left->process->index, right->process->index);
	if (left->stall.call.enter_ns != right->stall.call.enter_ns)
		return COMPARE(left->stall.call.enter_ns, right->stall.call.enter_ns);
	if (left->stall.call.tid != right->stall.call.tid)
		return COMPARE(left->stall.call.tid, right->stall.call.tid);
	return COMPARE(left->stall.phase, right->stall.phase);
}

static void add_surroundings(const struct backlog *backlog, const struct cursor *cursor,
			     struct stall_context *context)
{
	surroundings_gather(context, cursor->detector->order);
	if (backlog->draws_timelines && context->detector == cursor->detector)
		context->timeline = timeline_draw(context);
}

static void admit(struct backlog *backlog, const struct detector *detector,
		  const struct candidate *candidate)
{
	struct stall_context *context = g_new0(struct stall_context, 1);

	context->stall = *candidate;
	context->detector = detector;
	context->model = detector->order->model;
	context->process = &context->model->process;

	const struct backlog_entry entry = {
		.end_ns = job_time(context->process, candidate->during.end), .context = context
	};
	size_t at = backlog_count_before(backlog, entry.end_ns + 1);

	while (at && backlog_entry(backlog, at - 1)->end_ns == entry.end_ns &&
	       compare_ties(context, backlog_entry(backlog, at - 1)->context) < 0)
		at--;
	g_array_insert_val(backlog->entries, at, entry);
	for (size_t i = 0; i < backlog->cursors->len; i++) {
		const struct cursor *cursor = cursor_at(backlog, i);

		if (entry.end_ns < cursor->surroundings_ns)
			add_surroundings(backlog, cursor, context);
		if (entry.end_ns < cursor->evidence_ns)
			evidence_gather(context, cursor->detector->order->model);
	}
}

/* The candidates that ended before the result have been due for `delay_ns`. */
static int64_t due_until(const struct cursor *cursor, int64_t delay_ns)
{
	const struct model *model = cursor->detector->order->model;
	int64_t settled_ns = model->pending.settled_ns;

	return settled_ns == END_OF_TIME ? END_OF_TIME
					 : job_time(&model->process, settled_ns) - delay_ns;
}

void backlog_add_settled(struct backlog *backlog, size_t process)
{
	struct cursor *cursor = cursor_at(backlog, process);
	GArray *found = cursor->detector->found;
	int64_t until_ns = MAX(due_until(cursor, SURROUNDINGS_NS), cursor->surroundings_ns);

	for (size_t i = 0; i < found->len; i++)
		admit(backlog, cursor->detector, &g_array_index(found, struct candidate, i));
	g_array_set_size(found, 0);
	for (size_t i = backlog_count_before(backlog, cursor->surroundings_ns);
	     i < backlog->entries->len && backlog_entry(backlog, i)->end_ns < until_ns; i++)
		add_surroundings(backlog, cursor, backlog_entry(backlog, i)->context);
	cursor->surroundings_ns = until_ns;
}

void backlog_add_evidence(struct backlog *backlog, size_t process)
{
	struct cursor *cursor = cursor_at(backlog, process);
	/* An import's evidence is never late, and can be too dense to keep for long. */
	int64_t delay_ns = cursor->detector->order->model->process.imported ? SURROUNDINGS_NS
									    : EVIDENCE_DELAY_NS;
	int64_t until_ns =
		CLAMP(due_until(cursor, delay_ns), cursor->evidence_ns, cursor->surroundings_ns);

	for (size_t i = backlog_count_before(backlog, cursor->evidence_ns);
	     i < backlog->entries->len && backlog_entry(backlog, i)->end_ns < until_ns; i++)
		evidence_gather(backlog_entry(backlog, i)->context, cursor->detector->order->model);
	cursor->evidence_ns = until_ns;
}

struct stall_context backlog_peek(const struct backlog *backlog, size_t index)
{
	const struct backlog_entry *entry = backlog_entry(backlog, index);
	struct stall_context context = *entry->context;

	for (size_t i = 0; i < backlog->cursors->len; i++) {
		const struct cursor *cursor = cursor_at(backlog, i);

		if (entry->end_ns >= cursor->surroundings_ns)
			surroundings_gather(&context, cursor->detector->order);
		if (entry->end_ns < cursor->evidence_ns)
			continue;
		evidence_gather(&context, cursor->detector->order->model);
		context.evidence_pending |= cursor->detector == context.detector;
	}
	return context;
}

void backlog_release(const struct backlog *backlog, size_t index, struct stall_context *copy)
{
	if (!backlog_entry(backlog, index)->context->has_evidence)
		evidence_release(copy);
}

void backlog_drop_first(struct backlog *backlog, size_t count)
{
	if (count)
		g_array_remove_range(backlog->entries, 0, count);
}

static void stack_mark(const struct stack *stack)
{
	if (stack)
		((struct stack *)stack)->in_use = true;
}

static void mark_context(const struct stall_context *context)
{
	const struct work *const work[] = {
		&context->stall.work,	   &context->kernels.work, &context->fillers.work,
		&context->copies.work,	   &context->foreign.work, &context->last_ended,
		&context->channel_blocked, &context->drained,	   &context->head,
		&context->nearest_end,	   &context->longest_node
	};
	const struct past_call *const calls[] = { &context->holder.call, &context->longest_call,
						  &context->resumed, &context->load,
						  &context->next_launch };

	mark_kernel(context->stall.call.kernel);
	for (size_t i = 0; i < G_N_ELEMENTS(work); i++)
		mark_name(work[i]->name);
	for (size_t i = 0; i < G_N_ELEMENTS(calls); i++)
		mark_kernel(calls[i]->kernel);
	stack_mark(context->stack);
	stack_mark(context->holder.stack);
	stack_mark(context->host_function);
	stack_mark(context->caller);
	for (size_t i = 0; context->slices && i < context->slices->len; i++) {
		stack_mark(g_array_index(context->slices, struct stall_context, i).stack);
		stack_mark(g_array_index(context->slices, struct stall_context, i).caller);
	}
}

void backlog_mark(const struct backlog *backlog)
{
	for (size_t i = 0; i < backlog->entries->len; i++)
		mark_context(backlog_entry(backlog, i)->context);
}
