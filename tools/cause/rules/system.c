/* Time that the operating system took. */
#include "cause/rule.h"

static void test_stopped(const struct stall_context *context, struct verdict *verdict)
{
	if (covers_half(context, context->stopped_ns) && context->stopped_by_kernel) {
		YES(verdict, true, "the whole process was stopped for %s",
		    DURATION(context->stopped_ns));
		BLAME(verdict, "a signal, a debugger or a cgroup's freezer");
	} else if (covers_half(context, context->stopped_ns)) {
		YES(verdict, false, "no thread of the process ran for %s, not even cudalat's own",
		    DURATION(context->stopped_ns));
		BLAME(verdict, "a freezer, or a pause of the virtual machine");
	} else if (context->place.use == USE_STOPPED) {
		YES(verdict, true, "a debugger or profiler held the thread for %s",
		    DURATION(context->place.use_ns));
		BLAME(verdict, "a debugger or profiler");
	} else if (covers_half(context, context->thread.running.least)) {
		NO(verdict, "the thread ran");
	} else if (!lacks_place(context, verdict)) {
		if (context->place.profile)
			NO(verdict, "cudalat's own thread went on sampling");
		else
			CANNOT_SEE(verdict, "this profiler does not show stops");
	}
}

const struct rule stopped_rule = {
	.cause = CAUSE_STOPPED,
	.name = "stopped",
	.phases = IN(GAP) | IN(CALL) | IN(WAKE),
	.test = test_stopped,
	.advice = "find who stops it: a debugger, a profiler such as py-spy without --nonblocking, "
		  "a scheduler or `docker pause`",
};

static void blame_sleep(const struct stall_context *context, struct verdict *verdict)
{
	const struct thread_place *place = &context->place;
	const char *channel = place->sample.wait_channel;
	const char *call = place->os_call ?: "a page fault";

	YES(verdict, true, "the thread slept uninterruptibly for %s in %s%s%s",
	    DURATION(place->use_ns), call, *channel ? ", at the kernel's " : "", channel);
	BLAME(verdict, "%s%s%s", call, *channel ? ", in " : "", channel);
	if (place->os_call)
		return;
	/* Any line may be the one that touches a page. */
	verdict->subject = "page faults";
	verdict->by_subject = true;
	verdict->advice =
		"look for what holds the memory map's lock, such as another thread's fork, "
		"mmap or munmap, and for swapping";
}

/* Whether the thread was asleep, or may have been, until another's fork ended. */
static bool waited_for_fork(const struct stall_context *context)
{
	const struct span_facts *forks = &context->spans[CUDALAT_SPAN_FORK];
	const struct thread_facts *thread = &context->thread;
	/* Once woken, it may have had to wait for a CPU. */
	int64_t end_ns = CLAMP(context->stall.during.end, forks->end_ns,
			       forks->end_ns + thread->runnable.most);

	return covers_half(context, forks->other_ns) && ends_with(context, end_ns, 4) &&
	       !covers_half(context, thread->covered_ns - thread->asleep.most);
}

static void blame_fork(const struct stall_context *context, struct verdict *verdict)
{
	const struct span_facts *forks = &context->spans[CUDALAT_SPAN_FORK];
	const struct thread_facts *thread = &context->thread;

	YES(verdict, thread->minor_faults && covers_half(context, thread->asleep.least),
	    "another thread forked for %s, and a page fault must wait until that ends",
	    DURATION(forks->other_ns));
	BLAME(verdict, "fork() on thread %d", forks->tid);
	verdict->subject = "fork";
	verdict->by_subject = true;
	verdict->advice =
		"start children with posix_spawn() or Python's subprocess, or fork before "
		"the job has grown";
}

static void test_os_kernel(const struct stall_context *context, struct verdict *verdict)
{
	const struct thread_place *place = &context->place;
	const struct thread_facts *thread = &context->thread;
	bool can_tell = context->excess_ns >= TWO_TICKS_NS;

	if (waited_for_fork(context)) {
		blame_fork(context, verdict);
	} else if (context->stall.phase == PHASE_WAKE) {
		/* A synchronize spins through system calls as a rule. */
		NO(verdict, "no other thread's fork held it up");
	} else if (place->use == USE_KERNEL &&
		   place->sample.state == CUDALAT_THREAD_UNINTERRUPTIBLE) {
		blame_sleep(context, verdict);
	} else if (place->use == USE_KERNEL) {
		YES(verdict, true, "the thread ran in the kernel for %s, in %s",
		    DURATION(place->use_ns), place->os_call ?: "a system call");
		BLAME(verdict, "%s", place->os_call ?: "a system call");
	} else if (can_tell && covers_half(context, thread->system_ns)) {
		YES(verdict, covers_most(context, thread->system_ns),
		    "the thread spent about %s in the operating system's kernel",
		    DURATION(thread->system_ns));
	} else if (can_tell && covers_half(context, thread->running.least)) {
		NO(verdict, "the thread ran, and system time was %s of it",
		   PART(thread->system_ns));
	} else if (!lacks_place(context, verdict)) {
		if (place->use == USE_RUNNING && !(place->stack && place->stack->native_count))
			CANNOT_SEE(verdict, "the thread ran, too briefly for a native stack");
		else if (place->profile)
			NO(verdict, "most samples show the thread doing something else");
		else
			CANNOT_SEE(verdict, "this profiler does not show the kernel's time");
	}
}

const struct rule os_kernel_rule = {
	.cause = CAUSE_OS_KERNEL,
	.name = "os-kernel",
	.phases = IN(GAP) | IN(CALL) | IN(WAKE),
	.traits = TRAIT_PROGRAMS_OWN | TRAIT_TOOK_ITS_TIME,
	.test = test_os_kernel,
	.advice = "keep that system call out of the loop, or make it on another thread; reuse "
		  "large buffers",
};
