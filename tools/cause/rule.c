/* The order in which rules are tried, and what they share. */
#include "rule.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "model/place.h"
#include "util/safe.h"

/*
 * The first measured cause wins, or else the first inferred one. Where two can hold at once, the
 * one that explains the other comes first: a throttled thread is also runnable, and a call behind
 * another thread's cudaFree also returns as the GPU drains.
 */
static const struct rule *const rules[] = {
	&cpu_throttled_rule,	&stopped_rule,	      &tracer_rule,	   &cpu_preempted_rule,
	&python_gc_rule,	&python_gil_rule,     &data_loader_rule,   &large_params_rule,
	&queue_full_rule,	&driver_lock_rule,    &jit_rule,	   &io_rule,
	&lazy_loading_rule,	&pageable_copy_rule,  &implicit_sync_rule, &gpu_busy_rule,
	&copy_engine_busy_rule, &shared_channel_rule, &other_process_rule, &host_function_rule,
	&default_stream_rule,	&page_faults_rule,    &blocking_sync_rule, &allocation_rule,
	&graph_build_rule,	&slow_call_rule,      &cold_start_rule,	   &lock_rule,
	&os_kernel_rule,	&slow_kernel_rule,    &launch_bound_rule,  &host_code_rule,
	&serial_copy_rule,
};

G_STATIC_ASSERT(G_N_ELEMENTS(rules) == CAUSE_UNEXPLAINED);

/* Says where the time went, if that is known, even though the reason is not. */
static void test_unexplained(const struct stall_context *context, struct verdict *verdict)
{
	const struct api *api = context->longest_call.api;

	if (context->stall.phase == PHASE_GAP && api &&
	    covers_half(context, context->in_calls_ns)) {
		YES(verdict, false,
		    "the thread spent %s of it in CUDA calls, the longest a %s; none was an "
		    "outlier",
		    DURATION(context->in_calls_ns), api->name);
		BLAME(verdict, "%s", api->name);
	} else if (context->stall.phase == PHASE_WAIT) {
		YES(verdict, false,
		    "it waited for its turn while this GPU was idle, as behind another GPU's work");
	} else {
		YES(verdict, false, "nothing in the trace accounts for it");
	}
}

static const struct rule unexplained_rule = {
	.cause = CAUSE_UNEXPLAINED,
	.name = "unexplained",
	.traits = TRAIT_PROGRAMS_OWN | TRAIT_REMAINDER,
	.test = test_unexplained,
	.advice = "run `cudalat explain` on it for what was ruled out and what could not be seen",
};

const struct rule *rule_for(enum cause cause)
{
	for (size_t i = 0; i < G_N_ELEMENTS(rules); i++)
		if (rules[i]->cause == cause)
			return rules[i];
	return &unexplained_rule;
}

bool cause_has(enum cause cause, enum trait trait)
{
	return rule_for(cause)->traits & trait;
}

enum cause find_cause(const struct stall_context *context)
{
	const struct rule *inferred = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(rules); i++) {
		bool is_remainder = rules[i]->traits & TRAIT_REMAINDER;
		struct verdict verdict;

		verdict.in_words = verdict.is_symptom = false;
		if (!rule_applies(rules[i], context->stall.phase))
			continue;
		rules[i]->test(context, &verdict);
		if (verdict.answer != ANSWER_YES || verdict.is_symptom)
			continue;
		if (verdict.confidence == CONFIDENCE_MEASURED &&
		    !(rules[i]->traits & (TRAIT_REMAINDER | TRAIT_TOOK_ITS_TIME)))
			return rules[i]->cause;
		if (!inferred || (inferred->traits & TRAIT_OFTEN_COINCIDES && !is_remainder))
			inferred = rules[i];
	}
	return inferred ? inferred->cause : CAUSE_UNEXPLAINED;
}

void verdict_say(struct verdict *verdict, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(verdict->evidence, sizeof(verdict->evidence), format, arguments);
	va_end(arguments);
	end_at_character(verdict->evidence);
}

void blame_work(struct verdict *verdict, const struct stall_context *context,
		const struct work *work)
{
	if (!verdict->in_words)
		return;

	struct catalog *catalog = &context->model->catalog;
	const struct kernel *kernel = catalog_kernel(catalog, work->kernel);

	if (work_is_copy(work))
		BLAME(verdict, "%s of %s on stream %u", name_brief(work->name),
		      format_bytes(work->size).text, work->stream);
	else
		BLAME(verdict, "%s on stream %u", name_brief(work->name), work->stream);
	verdict->subject = name_brief(work->name);
	verdict->culprit_stack = kernel ? catalog_stack(catalog, kernel->stack) : NULL;
	verdict->culprit_stack_of_first_launch = verdict->culprit_stack != NULL;
}

void group_by_line(struct verdict *verdict, const struct stall_context *context,
		   const struct stack *stack)
{
	if (!verdict->in_words)
		return;

	struct job_model *job = context->model->job;
	g_autofree char *place = users_place(job->symbols, context->process, stack, GRAIN_FUNCTION);

	/* Samples scatter over the lines of a function that computes. The loop's own stay apart. */
	if (place && (context->place.use != USE_RUNNING || context->saver ||
		      passes_through(job->symbols, context->process, context->stack, place))) {
		g_free(place);
		place = users_place(job->symbols, context->process, stack, GRAIN_LINE);
	}
	if (place) {
		verdict->subject = names_text(&job->names, place);
		verdict->by_subject = true;
	}
}

bool lacks_capability(const struct stall_context *context, enum cudalat_capability capability,
		      struct verdict *verdict)
{
	const struct trust *trust = &context->model->trust;
	const struct capability_state *state =
		trust_capability(trust, capability, context->stall.during.end);
	bool comes_late = capability != CUDALAT_CAPABILITY_DEVICE_TIMES &&
			  capability != CUDALAT_CAPABILITY_ORDERING;

	if (state->seen)
		state = trust_capability(trust, capability, context->stall.during.start);
	if (!state->seen)
		CANNOT_SEE(verdict, "%s: %s", capability_name(capability), state->reason);
	else if (context->evidence_lost)
		CANNOT_SEE(verdict, "events were lost during the stall");
	else if (context->evidence_pending && comes_late)
		CANNOT_SEE(verdict, "it was judged before all of its evidence had been read");
	else
		return false;
	return true;
}

bool is_in_force(const struct stall_context *context, const char *name, const char *value)
{
	const char *set = catalog_setting(&context->model->catalog, name);

	return set && strstr(set, value);
}

void advise_for_framework(struct verdict *verdict, const struct stall_context *context,
			  enum activity activity)
{
	const struct known_code *code =
		verdict->in_words ? known_stack(context->stack, activity) : NULL;

	if (code)
		verdict->advice = known_advice(code, &context->model->catalog);
}

bool lacks_thread_times(const struct stall_context *context, struct verdict *verdict)
{
	if (covers_half(context, context->thread.covered_ns))
		return false;
	if (!lacks_capability(context, CUDALAT_CAPABILITY_THREAD_TIMES, verdict))
		CANNOT_SEE(verdict, "the thread's counters were not read for this stall: they are "
				    "read for single calls and pauses, and short ones are sampled");
	return true;
}

const char *cause_name(enum cause cause)
{
	return rule_for(cause)->name;
}

const char *cause_advice(enum cause cause)
{
	return rule_for(cause)->advice;
}
