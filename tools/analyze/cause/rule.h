/* A rule looks at one scene and says whether its cause is to blame. */
#ifndef ANALYZE_CAUSE_RULE_H
#define ANALYZE_CAUSE_RULE_H

#include "../../util/units.h"
#include "../scene.h"

struct verdict {
	enum answer answer;
	enum confidence confidence;
	/* The rest is filled in only if `in_words`: most verdicts are only counted. */
	bool in_words;
	char evidence[sizeof(((struct suspect *)0)->evidence)];
	char *culprit;
	const char *subject; /* by which repeats are grouped; NULL: the culprit */
	const char *advice;  /* NULL: the rule's own */
	const struct stack *culprit_stack;
	bool culprit_stack_of_first_launch;
	const struct process *culprit_process;
};

#define IN(phase) (1u << PHASE_##phase)

struct rule {
	enum cause cause;
	const char *name;
	unsigned int phases;
	void (*test)(const struct scene *scene, struct verdict *verdict);
	const char *advice;
};

extern const struct rule gpu_busy_rule, copy_engine_busy_rule, shared_channel_rule,
	other_process_rule, lazy_loading_rule, jit_rule, queue_full_rule, large_params_rule,
	driver_lock_rule, implicit_sync_rule, pageable_copy_rule, cold_start_rule,
	blocking_sync_rule, cpu_preempted_rule, cpu_throttled_rule, page_faults_rule,
	python_gc_rule, host_code_rule, tracer_rule;

/* Picks the cause. If `outlier` is not NULL, also puts the verdict into words there. */
enum cause name_cause(const struct scene *scene, struct outlier *outlier);

/* Whether a cause lies in other work or other threads, so that a first use does not excuse it. */
bool is_held_by_others(enum cause cause);

void verdict_say(struct verdict *verdict, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Macros, so that their arguments are formatted only when words are wanted. */
#define ANSWER(verdict, what, how_sure, ...)                 \
	do {                                                 \
		(verdict)->answer = (what);                  \
		(verdict)->confidence = (how_sure);          \
		if ((verdict)->in_words)                     \
			verdict_say((verdict), __VA_ARGS__); \
	} while (0)
#define YES(verdict, measured, ...)                                                         \
	ANSWER(verdict, ANSWER_YES, (measured) ? CONFIDENCE_MEASURED : CONFIDENCE_INFERRED, \
	       __VA_ARGS__)
#define NO(verdict, ...) ANSWER(verdict, ANSWER_NO, CONFIDENCE_INFERRED, __VA_ARGS__)
#define CANNOT_SEE(verdict, ...) \
	ANSWER(verdict, ANSWER_CANNOT_SEE, CONFIDENCE_INFERRED, __VA_ARGS__)
#define BLAME(verdict, ...)                                                \
	do {                                                               \
		if ((verdict)->in_words)                                   \
			(verdict)->culprit = g_strdup_printf(__VA_ARGS__); \
	} while (0)

/* Names some work of the scene's own process as the culprit, with the stack of its first launch. */
void blame_work(struct verdict *verdict, const struct scene *scene, const struct work *work);

/* If the trace lacked the sense during the stall, answers "cannot see" and returns true. */
bool is_blind(const struct scene *scene, enum cudalat_sense sense, struct verdict *verdict);
/* The same if there is no reading of the thread for most of the stall. */
bool lacks_thread_times(const struct scene *scene, struct verdict *verdict);

/* For "%.*s", so that one name cannot fill a sentence. */
#define BRIEF(name) 80, name_brief(name)
#define DURATION(ns) format_duration(ns).text
/* For "%s of the call". */
#define PART(ns) ((ns) ? DURATION(ns) : "none")

static inline bool covers_half(const struct scene *scene, int64_t ns)
{
	return ns > scene->outlier.excess_ns / 2;
}

static inline bool covers_most(const struct scene *scene, int64_t ns)
{
	return ns > scene->outlier.excess_ns - scene->outlier.excess_ns / 5;
}

/* Whether something that ended at `ns` ended as the stall did, to within `1 / share` of it. */
static inline bool ends_with(const struct scene *scene, int64_t ns, int share)
{
	return ABS(scene->phase.end - ns) <= 30 * US + length(scene->phase) / share;
}

/* How much of the stall the spans of a kind cover that may be the stalled thread's. */
static inline int64_t own_spans_ns(const struct scene *scene, enum cudalat_span_kind kind)
{
	return scene->spans[kind].own_ns + scene->spans[kind].unowned_ns;
}

static inline int64_t all_spans_ns(const struct scene *scene, enum cudalat_span_kind kind)
{
	int64_t ns = clamp_time(own_spans_ns(scene, kind)) + scene->spans[kind].other_ns;

	return MIN(ns, length(scene->phase));
}

#endif
