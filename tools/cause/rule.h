/* A rule looks at one stall's context and says whether its cause is to blame. */
#ifndef CAUSE_RULE_H
#define CAUSE_RULE_H

#include "context.h"
#include "util/safe.h"
#include "util/units.h"

struct verdict {
	enum answer answer;
	enum confidence confidence;
	bool is_symptom; /* it holds, but is part of what another rule names */
	/* The rest is filled in only if `in_words`: most verdicts are only counted. */
	bool in_words;
	char evidence[400];
	char *culprit;
	const char *subject; /* by which repeats are grouped; NULL: the culprit */
	bool by_subject;     /* and findings too, wherever the thread was */
	bool is_origin;	     /* see struct outlier */
	const char *advice;  /* NULL: the rule's own */
	const struct stack *culprit_stack;
	bool culprit_stack_of_first_launch;
	const struct process *culprit_process;
};

/* System time is counted in ticks of 1 to 10 ms, so less than two mean nothing alone. */
#define TWO_TICKS_NS (20 * MS)

#define IN(phase) (1u << PHASE_##phase)

struct rule {
	enum cause cause;
	const char *name;
	unsigned int phases;
	unsigned int traits; /* of enum trait */
	void (*test)(const struct stall_context *context, struct verdict *verdict);
	const char *advice;
};

extern const struct rule gpu_busy_rule, copy_engine_busy_rule, shared_channel_rule,
	other_process_rule, lazy_loading_rule, jit_rule, queue_full_rule, large_params_rule,
	driver_lock_rule, implicit_sync_rule, pageable_copy_rule, cold_start_rule,
	blocking_sync_rule, cpu_preempted_rule, cpu_throttled_rule, page_faults_rule,
	python_gc_rule, slow_kernel_rule, host_function_rule, default_stream_rule, allocation_rule,
	graph_build_rule, slow_call_rule, launch_bound_rule, data_loader_rule, io_rule,
	python_gil_rule, lock_rule, os_kernel_rule, stopped_rule, host_code_rule, tracer_rule,
	serial_copy_rule;

const struct rule *rule_for(enum cause cause);

static inline bool rule_applies(const struct rule *rule, enum phase phase)
{
	return rule->phases & 1u << phase;
}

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

/* Names some work of the stall's own process as the culprit, with the stack of its first launch. */
void blame_work(struct verdict *verdict, const struct stall_context *context,
		const struct work *work);

/* If the trace lacked the capability during the stall, answers "cannot see" and returns true. */
bool lacks_capability(const struct stall_context *context, enum cudalat_capability capability,
		      struct verdict *verdict);
/* The same if there is no reading of the thread for most of the stall. */
bool lacks_thread_times(const struct stall_context *context, struct verdict *verdict);
/* The same if neither samples nor an import say where the thread was. */
bool lacks_place(const struct stall_context *context, struct verdict *verdict);

/* Makes one finding of all that have the stack's line of the user's code, if it has one. */
void group_by_line(struct verdict *verdict, const struct stall_context *context,
		   const struct stack *stack);

/* The kind of call that took most of a gap, if such calls together took half of it. */
enum chore main_chore(const struct stall_context *context);

static inline bool is_in_unhooked_call(const struct stall_context *context)
{
	return context->place.profile && context->place.in_cuda_ns > context->place.profile->ns / 2;
}

/* Whether another thread's call was loading code, and held this one up. */
bool is_held_by_load(const struct stall_context *context);

/* Whether the job has this setting, and its value contains `value`. */
bool is_in_force(const struct stall_context *context, const char *name, const char *value);

/* Advises what suits the framework that the stall's stack lies in, if that is known. */
void advise_for_framework(struct verdict *verdict, const struct stall_context *context,
			  enum activity activity);

/* For "%.*s", so that one name cannot fill a sentence. */
#define BRIEF(name) whole_characters(name_brief(name), 80), name_brief(name)
#define DURATION(ns) format_duration(ns).text
/* For "%s of the call". */
#define PART(ns) ((ns) ? DURATION(ns) : "none")

/* How much of the stall the spans of a kind cover that may be the stalled thread's. */
static inline int64_t own_spans_ns(const struct stall_context *context, enum cudalat_span_kind kind)
{
	return context->spans[kind].own_ns + context->spans[kind].unowned_ns;
}

static inline int64_t all_spans_ns(const struct stall_context *context, enum cudalat_span_kind kind)
{
	int64_t ns = clamp_time(own_spans_ns(context, kind)) + context->spans[kind].other_ns;

	return MIN(ns, length(context->stall.during));
}

#endif
