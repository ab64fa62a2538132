/* Stalls of the thread itself: it had no CPU, or was busy with something else. */
#include "cause/rule.h"
#include "model/place.h"

#define HOST_PHASES (IN(CALL) | IN(GAP) | IN(WAKE))

/* No minor fault is handled faster, and few slower, unless it clears a huge page. */
#define FASTEST_FAULT_NS 250
#define TYPICAL_FAULT_NS (2 * US)
#define HUGE_FAULT_NS (200 * US)
/* Fewer faults than this are no sign of a buffer being touched, whatever its pages. */
#define FEWEST_HUGE_FAULTS 64
/* Reading a page from a disk takes no longer. */
#define SLOWEST_MAJOR_FAULT_NS (20 * MS)
#define SHORTEST_TICK_NS MS
/* A throttle lasts until its period ends. A shorter stall next to one is its aftermath. */
#define SHORTEST_THROTTLE_NS MS

/* Where the kernel does not count run-queue time, any sleep may have been a wait for a CPU. */
static struct bounds without_cpu(const struct thread_facts *thread)
{
	return thread->runnable_unknown
		       ? (struct bounds){ thread->runnable.least,
					  thread->runnable.most + thread->asleep.most }
		       : thread->runnable;
}

static void test_cpu_throttled(const struct stall_context *context, struct verdict *verdict)
{
	const struct cudalat_throttle *throttle = &context->throttle;
	struct bounds held = without_cpu(&context->thread);

	if (!throttle->cgroup || !covers_half(context, throttle->throttled_ns)) {
		if (!lacks_capability(context, CUDALAT_CAPABILITY_CPU_QUOTA, verdict))
			NO(verdict, "the cgroup was %s around then",
			   throttle->cgroup ? "throttled too briefly" : "not throttled");
		return;
	}

	bool unread = lacks_thread_times(context, verdict);

	if (unread && context->excess_ns < SHORTEST_THROTTLE_NS)
		return;
	if (!unread && !covers_half(context, held.most)) {
		NO(verdict,
		   "the cgroup was throttled around then, but waiting for a CPU took %s of it",
		   PART(held.most));
		return;
	}
	if (covers_half(context, held.least))
		YES(verdict, true,
		    "the cgroup's CPU quota ran out, and the thread had no CPU for %s",
		    DURATION(held.most));
	else
		YES(verdict, false, "the cgroup's CPU quota ran out around then");
	BLAME(verdict, "cgroup %s, quota %s in %s", *throttle->cgroup ? throttle->cgroup : "/",
	      DURATION(throttle->quota_us * US), DURATION(throttle->period_us * US));
}

const struct rule cpu_throttled_rule = {
	.cause = CAUSE_CPU_THROTTLED,
	.name = "cpu-throttled",
	.phases = HOST_PHASES,
	.test = test_cpu_throttled,
	.advice = "raise or remove the CPU limit, or run fewer threads (OMP_NUM_THREADS)",
};

static void blame_cpu(struct verdict *verdict, const struct stall_context *context)
{
	if (!verdict->in_words || context->thread.cpu < 0)
		return;

	GString *text = g_string_new(NULL);
	int node = context->thread.numa_node, gpu_node = context->stall.gpu->device->numa_node;

	g_string_printf(text, "CPU %d", context->thread.cpu);
	if (context->stall.affinity && *context->stall.affinity)
		g_string_append_printf(text, ", affinity %s", context->stall.affinity);
	if (node >= 0)
		g_string_append_printf(text, ", NUMA node %d", node);
	if (node >= 0 && gpu_node >= 0 && node != gpu_node)
		g_string_append_printf(text, " (the GPU is on node %d)", gpu_node);
	verdict->culprit = g_string_free(text, FALSE);
	verdict->subject = context->stall.affinity ? context->stall.affinity : "";
}

static void test_cpu_preempted(const struct stall_context *context, struct verdict *verdict)
{
	const struct call *call = &context->stall.call;
	const struct thread_facts *thread = &context->thread;

	if (lacks_thread_times(context, verdict))
		return;
	if (covers_half(context, thread->runnable.least)) {
		YES(verdict, true, "the thread was runnable and had no CPU for %s",
		    DURATION(thread->runnable.most));
	} else if (covers_most(context, thread->runnable.most)) {
		YES(verdict, false, "the thread was runnable and had no CPU for %s around then%s",
		    DURATION(thread->runnable.most),
		    thread->preemptions ? "" : ": a hypervisor or interrupts took it");
	} else if (covers_half(context, without_cpu(thread).most) && thread->runnable_unknown) {
		CANNOT_SEE(verdict,
			   "the thread did not run, but this kernel does not say whether it "
			   "slept or waited for a CPU");
	} else {
		NO(verdict, "waiting for a CPU took %s%s of it",
		   thread->runnable.most ? "at most " : "", PART(thread->runnable.most));
	}
	if (verdict->answer == ANSWER_YES)
		blame_cpu(verdict, context);
	/* cudalat's thread for graphs may make the call, and then does so on the caller's CPU. */
	verdict->is_symptom = context->stall.phase == PHASE_CALL &&
			      chore_of(call->api, call->flags) == CHORE_GRAPH;
}

const struct rule cpu_preempted_rule = {
	.cause = CAUSE_CPU_PREEMPTED,
	.name = "cpu-preempted",
	.phases = HOST_PHASES,
	.test = test_cpu_preempted,
	.advice = "give the launching thread a core of its own, on the GPU's NUMA node",
};

/* How long so many faults take, if each takes `ns`. */
static int64_t fault_time(uint64_t faults, int64_t ns)
{
	return (int64_t)MIN(faults, UINT32_MAX) * ns;
}

static void test_page_faults(const struct stall_context *context, struct verdict *verdict)
{
	const struct thread_facts *thread = &context->thread;
	uint64_t minor = thread->minor_faults, major = thread->major_faults;

	if (lacks_thread_times(context, verdict))
		return;
	if (context->process->imported) {
		CANNOT_SEE(verdict, "this profiler does not count page faults");
		return;
	}

	bool ran = covers_half(context, thread->running.most);
	bool in_kernel = covers_half(context, thread->system_ns);
	/* The faults were counted over the whole reading, of which the stall may be little. */
	bool plenty =
		covers_half(context, fault_time(minor, TYPICAL_FAULT_NS) - thread->outside_ns / 2);
	bool surely =
		covers_half(context, fault_time(minor, FASTEST_FAULT_NS) - thread->outside_ns);
	bool if_huge = in_kernel && context->excess_ns >= SHORTEST_TICK_NS && minor > 1 &&
		       covers_half(context, fault_time(minor, HUGE_FAULT_NS));
	bool huge = if_huge && minor >= FEWEST_HUGE_FAULTS;
	bool can_tell = context->excess_ns >= TWO_TICKS_NS;
	/* Loading code always takes faults, and is then the better cause. */
	bool sure = covers_half(context, thread->running.least) &&
		    (surely || (plenty && in_kernel)) &&
		    !call_is(&context->stall.call, LOAD_CLASSES);

	if (ran && (surely || huge || (plenty && (in_kernel || !can_tell))))
		YES(verdict, sure, "the thread took %s page faults while it ran for %s",
		    format_count(minor).text, DURATION(thread->running.most));
	else if (covers_half(context, thread->asleep.most) && major * 2 >= thread->sleeps &&
		 covers_half(context, fault_time(major, SLOWEST_MAJOR_FAULT_NS)))
		YES(verdict, false, "the thread slept, and had %s pages read from disk",
		    format_count(major).text);
	else if (ran && if_huge)
		CANNOT_SEE(verdict,
			   "%s page faults account for it only if each cleared a huge page",
			   format_count(minor).text);
	else
		NO(verdict, "%s minor and %s major faults cannot account for it",
		   format_count(minor).text, format_count(major).text);
	/* The driver takes faults of its own when it allocates or builds something. */
	if (context->stall.phase == PHASE_CALL)
		verdict->is_symptom =
			chore_of(context->stall.call.api, context->stall.call.flags) != CHORE_COUNT;
	else
		verdict->is_symptom =
			main_chore(context) != CHORE_COUNT || is_in_unhooked_call(context);
}

const struct rule page_faults_rule = {
	.cause = CAUSE_PAGE_FAULTS,
	.name = "page-faults",
	.phases = IN(CALL) | IN(GAP),
	.traits = TRAIT_PROGRAMS_OWN,
	.test = test_page_faults,
	.advice = "allocate and touch host buffers once, before the loop, and reuse them",
};

static void test_python_gc(const struct stall_context *context, struct verdict *verdict)
{
	/* A collection holds the interpreter's lock, whichever thread runs it. */
	int64_t ns = all_spans_ns(context, CUDALAT_SPAN_PYTHON_GC);
	uint32_t generation = context->spans[CUDALAT_SPAN_PYTHON_GC].detail;

	if (covers_half(context, ns)) {
		YES(verdict, true, "Python collected generation %u for %s", generation,
		    DURATION(ns));
		BLAME(verdict, "generation %u", generation);
	} else if (covers_half(context, context->place.collecting_ns)) {
		/* A collection is recorded as it ends, which a job that was killed never saw. */
		YES(verdict, true, "Python was collecting garbage for %s",
		    DURATION(context->place.collecting_ns));
	} else if (!lacks_capability(context, CUDALAT_CAPABILITY_PYTHON, verdict)) {
		NO(verdict, "collections took %s of the gap", PART(ns));
	}
}

const struct rule python_gc_rule = {
	.cause = CAUSE_PYTHON_GC,
	.name = "python-gc",
	.phases = IN(GAP),
	.test = test_python_gc,
	.advice = "call gc.freeze() after warm-up, or gc.disable() and collect between steps",
};

static void say_how_spent(struct verdict *verdict, const struct stall_context *context)
{
	const struct thread_facts *thread = &context->thread;
	bool sure = covers_half(context, thread->covered_ns - without_cpu(thread).most);
	const char *slept = thread->runnable_unknown ? "slept or had no CPU" : "slept";
	int64_t running_ns = thread->running.most, asleep_ns = thread->asleep.most;

	if (covers_half(context, thread->system_ns) && context->excess_ns >= 2 * SHORTEST_TICK_NS)
		YES(verdict, sure,
		    "outside CUDA, the thread spent about %s in the operating system's kernel",
		    DURATION(thread->system_ns));
	else if (asleep_ns < running_ns / 10)
		YES(verdict, sure, "the thread ran outside CUDA for %s", DURATION(running_ns));
	else if (running_ns < asleep_ns / 10)
		YES(verdict, sure, "the thread %s outside CUDA for %s", slept, DURATION(asleep_ns));
	else
		YES(verdict, sure, "outside CUDA, the thread ran for up to %s and %s for up to %s",
		    DURATION(running_ns), slept, DURATION(asleep_ns));
}

static void say_what_samples_show(struct verdict *verdict, const struct stall_context *context)
{
	const struct thread_place *place = &context->place;
	const char *call = place->os_call ?: "a system call";

	if (place->use == USE_RUNNING)
		YES(verdict, true, "the thread ran outside CUDA for %s", DURATION(place->use_ns));
	else if (place->use == USE_CHILD)
		YES(verdict, true, "the thread waited %s for a child process, in %s",
		    DURATION(place->use_ns), call);
	else if (place->use == USE_SLEEP || place->use == USE_OTHER_WAIT)
		YES(verdict, true, "the thread slept outside CUDA for %s, in %s",
		    DURATION(place->use_ns), call);
	else
		YES(verdict, true, "the thread was outside CUDA for %s",
		    DURATION(place->profile->ns));
}

static void blame_line(struct verdict *verdict, const struct stall_context *context)
{
	struct symbols *symbols = context->model->job->symbols;

	if (verdict->in_words)
		verdict->culprit =
			users_place(symbols, context->process, context->place.stack, GRAIN_LINE)
				?: place_text(symbols, context->process, context->place.stack);
}

static void blame_rank(struct verdict *verdict, const struct stall_context *context)
{
	const struct past_stall *awaited = &context->awaited;
	const struct process *process = awaited->process;

	YES(verdict, false, "the thread slept while rank %d stalled for %s (%s), and woke after it",
	    process->rank, DURATION(length(awaited->during)), cause_name(awaited->cause));
	BLAME(verdict, "rank %d, pid %d", process->rank, process->pid);
	verdict->culprit_process = process;
	verdict->advice = "mend that rank's stall: this one seems only to have waited for it";
}

static void test_host_code(const struct stall_context *context, struct verdict *verdict)
{
	const struct thread_facts *thread = &context->thread;
	const struct past_call *resumed = &context->resumed;
	int64_t outside_ns = pieces_length(&context->stall.stalled) - context->in_calls_ns;

	if (!covers_half(context, outside_ns)) {
		NO(verdict, "the thread spent %s of the gap in CUDA calls",
		   DURATION(context->in_calls_ns));
	} else if (is_in_unhooked_call(context)) {
		NO(verdict, "the thread was in %s", context->place.cuda_function);
	} else if (context->place.profile && !context->awaited.process &&
		   !covers_half(context, thread->runnable.least)) {
		say_what_samples_show(verdict, context);
		blame_line(verdict, context);
		return;
	} else if (!covers_half(context, outside_ns - context->forgotten_calls_ns)) {
		CANNOT_SEE(verdict, "the gap has more calls than the analysis keeps");
	} else if (!covers_half(context, thread->covered_ns)) {
		if (!lacks_capability(context, CUDALAT_CAPABILITY_ORDERING, verdict))
			YES(verdict, false, "the thread was outside CUDA for %s",
			    DURATION(outside_ns));
		/* With no work on the GPU, a synchronize that was left out cannot have lasted. */
		else if (context->stall.timed && !context->evidence_lost)
			YES(verdict, false,
			    "the thread launched nothing for %s, with no work to wait for; the "
			    "trace "
			    "may leave out its other calls",
			    DURATION(outside_ns));
	} else if (!covers_half(context, thread->covered_ns - thread->runnable.least)) {
		NO(verdict, "the thread was waiting for a CPU");
	} else if (context->awaited.process) {
		blame_rank(verdict, context);
		return;
	} else {
		say_how_spent(verdict, context);
	}
	if (verdict->answer == ANSWER_YES && context->place.os_call)
		BLAME(verdict, "%s", context->place.os_call);
	else if (verdict->answer == ANSWER_YES && !context->place.is_known && resumed->api &&
		 resumed->previous)
		BLAME(verdict, "the code between %s and %s", resumed->previous->name,
		      resumed->api->name);
	/* So that only stalls in one function count as repeats. */
	if (context->place.stack && context->place.stack->python_count)
		verdict->subject = context->place.stack->python[0].function;
}

const struct rule host_code_rule = {
	.cause = CAUSE_HOST_CODE,
	.name = "host-code",
	.phases = IN(GAP),
	.traits = TRAIT_PROGRAMS_OWN | TRAIT_REMAINDER,
	.test = test_host_code,
	.advice = "move that work off the launching thread, or launch ahead before doing it",
};
