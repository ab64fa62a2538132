/* The order in which rules are tried, and what they share. */
#include "rule.h"

#include <stdarg.h>
#include <stdio.h>

#include "../job.h"

/*
 * The first measured cause wins, or else the first inferred one. Where two can hold at once, the
 * one that explains the other comes first: a throttled thread is also runnable, and a call behind
 * another thread's cudaFree also returns as the GPU drains.
 */
static const struct rule *const rules[] = {
	&cpu_throttled_rule,	&tracer_rule,	      &cpu_preempted_rule, &python_gc_rule,
	&large_params_rule,	&queue_full_rule,     &driver_lock_rule,   &jit_rule,
	&lazy_loading_rule,	&pageable_copy_rule,  &implicit_sync_rule, &gpu_busy_rule,
	&copy_engine_busy_rule, &shared_channel_rule, &other_process_rule, &page_faults_rule,
	&blocking_sync_rule,	&cold_start_rule,     &host_code_rule,
};

G_STATIC_ASSERT(G_N_ELEMENTS(rules) == CAUSE_UNEXPLAINED);

/* Where the time went may be plain, even though nothing shows why it took so long. */
static void test_unexplained(const struct scene *scene, struct verdict *verdict)
{
	const struct api *api = scene->longest_call.api;

	if (scene->outlier.phase == PHASE_GAP && api && covers_half(scene, scene->in_calls_ns)) {
		YES(verdict, false,
		    "the thread spent %s of it in CUDA calls, the longest a %s; none was an "
		    "outlier",
		    DURATION(scene->in_calls_ns), api->name);
		BLAME(verdict, "%s", api->name);
	} else if (scene->outlier.phase == PHASE_CALL && call_is(&scene->call, HEAVY_CLASSES)) {
		api = scene->call.api;
		YES(verdict, false,
		    "%s can take this long by itself, and nothing else was seen to hold it up",
		    api->name);
	} else {
		api = NULL;
		YES(verdict, false, "nothing in the trace accounts for it");
	}
	if (api && api_is(api, HEAVY_CLASSES))
		verdict->advice = "make this call once, before the loop, and reuse what it gives";
}

static const struct rule unexplained_rule = {
	.cause = CAUSE_UNEXPLAINED,
	.name = "unexplained",
	.test = test_unexplained,
	.advice = "run `cudalat explain` on it for what was ruled out and what could not be seen",
};

static const struct rule *rule_for(enum cause cause)
{
	for (size_t i = 0; i < G_N_ELEMENTS(rules); i++)
		if (rules[i]->cause == cause)
			return rules[i];
	return &unexplained_rule;
}

static bool applies(const struct rule *rule, const struct scene *scene)
{
	return rule->phases & 1u << scene->outlier.phase;
}

static const struct rule *pick_rule(const struct scene *scene)
{
	const struct rule *inferred = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(rules); i++) {
		struct verdict verdict;

		verdict.in_words = false;
		if (!applies(rules[i], scene))
			continue;
		rules[i]->test(scene, &verdict);
		if (verdict.answer != ANSWER_YES)
			continue;
		/* Host code is what remains of a gap, however surely it is measured. */
		if (verdict.confidence == CONFIDENCE_MEASURED && rules[i] != &host_code_rule)
			return rules[i];
		/* The tracer is busy so often that, unless measured, it gives way to any real
		 * suspect. */
		if (!inferred || (inferred == &tracer_rule && rules[i] != &host_code_rule))
			inferred = rules[i];
	}
	return inferred ? inferred : &unexplained_rule;
}

enum cause name_cause(const struct scene *scene, struct outlier *outlier)
{
	if (!outlier)
		return pick_rule(scene)->cause;

	const struct rule *rule = rule_for(outlier->cause);
	struct verdict verdict = { .in_words = true };

	rule->test(scene, &verdict);
	outlier->confidence = verdict.confidence;
	outlier->evidence = g_strdup(verdict.evidence);
	outlier->culprit = verdict.culprit;
	outlier->subject = verdict.subject ? verdict.subject : verdict.culprit;
	outlier->culprit_stack = verdict.culprit_stack;
	outlier->culprit_stack_of_first_launch = verdict.culprit_stack_of_first_launch;
	outlier->culprit_process = verdict.culprit_process;
	outlier->advice = verdict.advice ? verdict.advice : rule->advice;
	return rule->cause;
}

static struct suspect question(const struct rule *rule, const struct scene *scene)
{
	struct verdict verdict = { .in_words = true };
	struct suspect suspect = { .cause = rule->cause };

	rule->test(scene, &verdict);
	suspect.answer = verdict.answer;
	g_strlcpy(suspect.evidence, verdict.evidence, sizeof(suspect.evidence));
	g_free(verdict.culprit);
	return suspect;
}

size_t outlier_suspects(const struct outlier *outlier, struct suspect suspects[CAUSE_COUNT])
{
	const struct scene *scene = (const struct scene *)outlier;
	size_t count = 0;

	if (outlier->cause != CAUSE_UNEXPLAINED)
		suspects[count++] = question(rule_for(outlier->cause), scene);
	for (enum cause cause = 0; cause < CAUSE_UNEXPLAINED; cause++)
		if (cause != outlier->cause && applies(rule_for(cause), scene))
			suspects[count++] = question(rule_for(cause), scene);
	return count;
}

bool is_held_by_others(enum cause cause)
{
	switch (cause) {
	case CAUSE_GPU_BUSY:
	case CAUSE_COPY_ENGINE_BUSY:
	case CAUSE_SHARED_CHANNEL:
	case CAUSE_OTHER_PROCESS:
	case CAUSE_QUEUE_FULL:
	case CAUSE_DRIVER_LOCK:
	case CAUSE_IMPLICIT_SYNC:
	case CAUSE_PAGEABLE_COPY:
		return true;
	default:
		return false;
	}
}

void verdict_say(struct verdict *verdict, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(verdict->evidence, sizeof(verdict->evidence), format, arguments);
	va_end(arguments);
}

void blame_work(struct verdict *verdict, const struct scene *scene, const struct work *work)
{
	if (!verdict->in_words)
		return;

	struct catalog *catalog = &scene->tracee->catalog;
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

bool is_blind(const struct scene *scene, enum cudalat_sense sense, struct verdict *verdict)
{
	const struct sight *sight = trust_sight(&scene->tracee->trust, sense, scene->phase.end);

	if (!sight->seen)
		CANNOT_SEE(verdict, "%s: %s", sense_name(sense), sight->reason);
	else if (scene->evidence_lost)
		CANNOT_SEE(verdict, "events were lost during the stall");
	return !sight->seen || scene->evidence_lost;
}

bool lacks_thread_times(const struct scene *scene, struct verdict *verdict)
{
	if (covers_half(scene, scene->thread.covered_ns))
		return false;
	if (!is_blind(scene, CUDALAT_SENSE_THREAD_TIMES, verdict))
		CANNOT_SEE(verdict, "the thread's counters were not read for this stall: they are "
				    "read for single calls and pauses, and short ones are sampled");
	return true;
}

const char *cause_name(enum cause cause)
{
	return rule_for(cause)->name;
}

const char *confidence_name(enum confidence confidence)
{
	return confidence == CONFIDENCE_MEASURED ? "measured" : "inferred";
}

const char *answer_name(enum answer answer)
{
	return answer == ANSWER_YES ? "yes" : answer == ANSWER_NO ? "no" : "cannot see";
}
