/* Turns a stall's context into an outlier that stands alone. */
#include "rule.h"

static void describe_call(struct outlier *outlier, const struct candidate *stall)
{
	const struct call *call = &stall->call;
	const struct work *work = stall->work.name ? &stall->work : NULL;
	struct name *name = work ? work->name : call->kernel ? call->kernel->name : NULL;

	outlier->tid = call->tid;
	outlier->api = call->api->name;
	outlier->name = name ? g_ref_string_acquire((char *)name_full(name)) : NULL;
	outlier->correlation = call->correlation;
	outlier->device = stall->gpu->device->ordinal;
	outlier->stream = stall->stream;
	outlier->enter_ns = call->enter_ns;
	outlier->call_ns = call->exit_ns - call->enter_ns;
	outlier->queue_ns =
		work && !work_is_estimated(work) ? work->start_ns - call->exit_ns : UNKNOWN_NS;
	outlier->delay_ns = outlier->queue_ns != UNKNOWN_NS && stall->ready_ns != UNKNOWN_NS
				    ? MAX(work->start_ns - stall->ready_ns, 0)
				    : UNKNOWN_NS;
	outlier->step = g_strdup(stall->step);
}

/* The parts follow each other from the first one's start to the last one's end. */
static void split_parts(struct outlier *outlier, const struct candidate *stall)
{
	int64_t *parts = outlier->parts_ns;

	for (int phase = 0; phase < PHASE_COUNT; phase++)
		parts[phase] = UNKNOWN_NS;
	if (outlier->phase == PHASE_WAKE) {
		parts[PHASE_WAKE] = length(stall->during);
		parts[PHASE_WAIT] = outlier->call_ns - parts[PHASE_WAKE];
	} else if (outlier->phase == PHASE_WAIT && stall->during.start < stall->call.exit_ns) {
		/* It waited inside the call. */
		parts[PHASE_WAIT] = length(stall->during);
		parts[PHASE_CALL] = outlier->call_ns - parts[PHASE_WAIT];
	} else {
		parts[PHASE_CALL] = outlier->call_ns;
		if (outlier->phase == PHASE_RUN || outlier->phase == PHASE_DELAY)
			parts[outlier->phase] = length(stall->during);
		if (outlier->phase == PHASE_GAP)
			parts[PHASE_GAP] = pieces_length(&stall->stalled);
		if (outlier->delay_ns != UNKNOWN_NS) {
			parts[PHASE_DELAY] = outlier->delay_ns;
			parts[PHASE_WAIT] = MAX(outlier->queue_ns, 0) - outlier->delay_ns;
		}
	}
	for (int phase = 0; phase < PHASE_COUNT; phase++)
		if (parts[phase] != UNKNOWN_NS)
			outlier->total_ns += parts[phase];
}

/* Recording a call costs its thread this much, and the tracer's slow path what its spans say. */
static bool is_within_tracing_cost(const struct stall_context *context, enum cause cause)
{
	int64_t cost = (int64_t)context->process->call_cost_ns * (1 + context->calls);
	int64_t slow_ns = context->spans[CUDALAT_SPAN_TRACER].own_ns;

	if (cause_has(cause, TRAIT_TRACING))
		return true;
	/* What the thread does cannot cause a delay, and waiting for a CPU is not the tracer's
	 * work. */
	if (!is_on_host(context))
		return false;
	accumulate(&slow_ns, context->spans[CUDALAT_SPAN_CUPTI].own_ns);
	accumulate(&cost, MAX(slow_ns - context->thread.runnable.most, 0));
	return context->excess_ns <= cost;
}

static void describe_cause(struct outlier *outlier, const struct stall_context *context)
{
	const struct rule *rule = rule_for(outlier->cause);
	struct verdict verdict = { .in_words = true };

	rule->test(context, &verdict);
	if (context->place.profile && outlier->phase == PHASE_GAP && !verdict.by_subject &&
	    !verdict.culprit_process && rule->traits & TRAIT_PROGRAMS_OWN &&
	    !(rule->traits & TRAIT_SPANS_PLACES))
		group_by_line(&verdict, context, context->place.stack);
	outlier->by_subject = verdict.by_subject;
	outlier->is_origin = verdict.is_origin;
	outlier->confidence = verdict.confidence;
	outlier->evidence = g_strdup(verdict.evidence);
	outlier->culprit = verdict.culprit;
	outlier->subject = g_strdup(verdict.subject ? verdict.subject : verdict.culprit);
	outlier->culprit_stack = stack_ref(verdict.culprit_stack);
	outlier->culprit_stack_of_first_launch = verdict.culprit_stack_of_first_launch;
	outlier->culprit_process = verdict.culprit_process;
	outlier->advice = verdict.advice ? verdict.advice : rule->advice;
}

void outlier_list_suspects(struct outlier *outlier, const struct stall_context *context)
{
	struct suspect suspects[CAUSE_COUNT];
	size_t count = 0;

	if (outlier->cause != CAUSE_UNEXPLAINED)
		suspects[count++] =
			(struct suspect){ outlier->cause, ANSWER_YES, g_strdup(outlier->evidence) };
	for (enum cause cause = 0; cause < CAUSE_UNEXPLAINED; cause++) {
		const struct rule *rule = rule_for(cause);

		if (cause == outlier->cause || !rule_applies(rule, outlier->phase))
			continue;

		struct verdict verdict = { .in_words = true };

		rule->test(context, &verdict);
		suspects[count++] =
			(struct suspect){ cause, verdict.answer, g_strdup(verdict.evidence) };
		g_free(verdict.culprit);
	}
	outlier->suspects = g_memdup2(suspects, count * sizeof(*suspects));
	outlier->suspect_count = count;
}

/* A call's own stack is exact, but lacks the line of Python that waits for its thread. */
static const struct stack *best_stack(const struct stall_context *context)
{
	const struct stack *sampled = context->place.stack, *own = context->stack;

	if (sampled && context->stall.phase != PHASE_GAP && own && !context->stack_of_first_launch)
		return own->python_count || !sampled->python_count ? own : sampled;
	return sampled ?: own;
}

/* For stack_unref(). */
static const struct stack *under_caller(const struct stack *own, const struct stack *caller)
{
	if (!caller || (own && own->python_count))
		return stack_ref(own);

	struct stack both = { .native_count = own ? own->native_count : 0,
			      .python_count = caller->python_count };

	both.native = own ? g_memdup2(own->native, both.native_count * sizeof(*both.native)) : NULL;
	both.python = g_memdup2(caller->python, both.python_count * sizeof(*both.python));
	return g_memdup2(&both, sizeof(both));
}

struct outlier *outlier_new(const struct stall_context *context, enum cause cause, enum role role,
			    int64_t lost_idle_ns)
{
	const struct candidate *stall = &context->stall;
	struct outlier *outlier = g_rc_box_new(struct outlier);

	*outlier = (struct outlier){
		.phase = stall->phase,
		.role = role,
		.process = context->process,
		.start_ns = stall->during.start,
		.end_ns = stall->during.end,
		.wall_ns = stall->wall_ns,
		.usual_ns = stall->usual_ns,
		.excess_ns = context->excess_ns,
		.lost_ns = pieces_length(&stall->exposed),
		.lost_idle_ns = lost_idle_ns,
		.excess = stall->stalled,
		.lost = stall->exposed,
		.stack = under_caller(best_stack(context), context->caller),
		.stack_of_earlier_call = context->stack_of_earlier_call,
		.stack_of_first_launch = context->stack_of_first_launch && !context->place.stack,
		.profile = profile_ref(context->place.profile),
		.python_is_callers = context->place.python_is_callers,
		.within_tracing_cost = is_within_tracing_cost(context, cause),
		.timeline = timeline_ref(context->timeline),
		.cause = cause,
	};
	pieces_keep_last(&outlier->excess, outlier->excess_ns);
	describe_call(outlier, stall);
	split_parts(outlier, stall);
	describe_cause(outlier, context);
	return outlier;
}

struct outlier *outlier_ref(struct outlier *outlier)
{
	return g_rc_box_acquire(outlier);
}

static void clear_outlier(void *pointer)
{
	struct outlier *outlier = pointer;

	if (outlier->name)
		g_ref_string_release((char *)outlier->name);
	g_free((char *)outlier->step);
	g_free((char *)outlier->culprit);
	g_free((char *)outlier->subject);
	g_free((char *)outlier->evidence);
	for (size_t i = 0; i < outlier->suspect_count; i++)
		g_free((char *)outlier->suspects[i].evidence);
	g_free((struct suspect *)outlier->suspects);
	stack_unref(outlier->stack);
	stack_unref(outlier->culprit_stack);
	profile_unref(outlier->profile);
	timeline_unref(outlier->timeline);
}

void outlier_unref(struct outlier *outlier)
{
	g_rc_box_release_full(outlier, clear_outlier);
}

int64_t cover_in_job_time(struct coverage *coverage, const struct process *process,
			  const struct pieces *pieces)
{
	int64_t fresh = 0;

	for (size_t i = 0; i < pieces->count; i++)
		fresh += coverage_add(coverage, job_time(process, pieces->items[i].start),
				      job_time(process, pieces->items[i].end));
	return fresh;
}

const char *role_name(enum role role)
{
	static const char *const names[] = { "stall", "back-pressure", "warm-up", "harmless",
					     "waited" };

	return names[role];
}

const char *confidence_name(enum confidence confidence)
{
	return confidence == CONFIDENCE_MEASURED ? "measured" : "inferred";
}

const char *answer_name(enum answer answer)
{
	return answer == ANSWER_YES ? "yes" : answer == ANSWER_NO ? "no" : "cannot see";
}
