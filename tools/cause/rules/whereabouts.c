/* Stalls for which the trace says where the thread was, and what it waited for. */
#include <string.h>

#include "cause/rule.h"
#include "model/place.h"

bool lacks_place(const struct stall_context *context, struct verdict *verdict)
{
	if (context->place.is_known)
		return false;
	if (context->process->imported)
		CANNOT_SEE(verdict, "the trace does not say where the thread was during the gap");
	else if (!lacks_capability(context, CUDALAT_CAPABILITY_SAMPLES, verdict))
		CANNOT_SEE(verdict,
			   "no sample speaks for this stall: one of under a few milliseconds is "
			   "sampled only by chance");
	return true;
}

/* For a cause that is a way of waiting, where the thread was not seen to wait that way. */
static void rule_out_wait(const struct stall_context *context, struct verdict *verdict)
{
	const struct thread_place *place = &context->place;
	const struct thread_facts *thread = &context->thread;

	if (place->os_call && place->use != USE_OTHER_WAIT)
		NO(verdict, "the thread was in %s", place->os_call);
	else if (place->use == USE_RUNNING ||
		 covers_most(context, thread->running.least - thread->system_ns))
		NO(verdict, "the thread ran its own code");
	else if (place->profile)
		NO(verdict, "most samples show the thread doing something else");
	else if (!lacks_place(context, verdict))
		CANNOT_SEE(verdict, "the trace shows no call to the OS during the gap");
}

static void test_data_loader(const struct stall_context *context, struct verdict *verdict)
{
	const struct known_code *loader = context->loader;

	if (loader) {
		YES(verdict, true, "the thread was in %s for most of the gap", loader->label);
		BLAME(verdict, "%s", loader->label);
		verdict->advice = loader->advice;
		verdict->by_subject = true;
	} else if (!lacks_place(context, verdict)) {
		NO(verdict, "the thread was in no input pipeline that cudalat knows");
	}
}

const struct rule data_loader_rule = {
	.cause = CAUSE_DATA_LOADER,
	.name = "data-loader",
	.phases = IN(GAP),
	.traits = TRAIT_PROGRAMS_OWN,
	.test = test_data_loader,
	.advice = "use more loader workers, prefetch, or make decoding cheaper",
};

/* Whom a thread waits for matters more than how. If that is another rank, it is not at fault. */
static void advise_on_wait(const struct stall_context *context, struct verdict *verdict)
{
	const struct stack *stack = verdict->in_words ? context->place.stack : NULL;

	verdict->is_symptom = context->awaited.process;
	if (known_stack(stack, ACTIVITY_COLLECTIVE))
		verdict->advice = "it waits for other ranks: look at the one that comes last";
	else if (known_stack(stack, ACTIVITY_CALLING_OUT))
		verdict->advice =
			"do not wait for that call in the loop: make it in the background, "
			"or less often";
	else if (awaits_next_item(stack))
		verdict->advice = "make what it waits for come sooner: more producers, a deeper "
				  "queue, or less work for each item";
}

static void blame_checkpoint(const struct stall_context *context, struct verdict *verdict)
{
	const struct known_code *saver = context->saver;

	if (context->place.is_known)
		YES(verdict, true, "the thread was saving %s for most of the gap", saver->label);
	else
		YES(verdict, false, "the gap ended in the middle of %s", saver->label);
	BLAME(verdict, "%s", saver->label);
	verdict->advice = saver->advice;
	group_by_line(verdict, context, context->place.stack ?: context->stack);
}

static void test_io(const struct stall_context *context, struct verdict *verdict)
{
	const struct thread_place *place = &context->place;
	const char *call = place->os_call ?: "a call to the OS";

	if (context->saver) {
		blame_checkpoint(context, verdict);
		return;
	}
	if (place->use != USE_IO && place->use != USE_INPUT) {
		rule_out_wait(context, verdict);
		return;
	}

	g_autofree char *object = verdict->in_words ? awaited_text(place) : NULL;

	if (object) {
		YES(verdict, true, "the thread spent %s in %s, waiting on %s",
		    DURATION(place->use_ns), call, object);
		BLAME(verdict, "%s on %s", call, object);
	} else {
		YES(verdict, true, "the thread spent %s in %s and calls like it",
		    DURATION(place->use_ns), call);
		BLAME(verdict, "%s", call);
	}
	advise_on_wait(context, verdict);
	if (place->sample.wait == CUDALAT_WAIT_PIPE && g_str_has_prefix(call, "write"))
		verdict->advice = "the pipe is full: make its reader keep up, write less, or write "
				  "on another thread";
}

const struct rule io_rule = {
	.cause = CAUSE_IO,
	.name = "io",
	.phases = IN(GAP),
	.traits = TRAIT_PROGRAMS_OWN,
	.test = test_io,
	.advice = "read ahead or write behind on another thread",
};

/* ", at main() train.py:21", or "". For g_free(). */
static char *own_line(const struct stall_context *context, const struct verdict *verdict)
{
	g_autofree char *line =
		verdict->in_words ? users_place(context->model->job->symbols, context->process,
						context->place.stack, GRAIN_LINE)
				  : NULL;

	return line ? g_strconcat(", at ", line, NULL) : g_strdup("");
}

/* The victim's line differs each time, so repeats are told by the holder's place. */
static void blame_holder(const struct stall_context *context, struct verdict *verdict,
			 enum grain grain)
{
	const struct holder *holder = &context->place.holder;

	if (!verdict->in_words || !holder->tid)
		return;

	g_autofree char *text = holder_text(context->model, holder);

	BLAME(verdict, "%s%s", holder->is_guess ? "probably " : "", text);
	if (holder->is_guess)
		return;

	struct symbols *symbols = context->model->job->symbols;
	g_autofree char *place = users_place(symbols, context->process, holder->stack, grain);

	/* A library's workers come and go, but keep their name. */
	if (!place)
		place = *holder->name ? g_strdup(holder->name)
				      : g_strdup_printf("thread %d", holder->tid);
	verdict->subject = names_text(&context->model->job->names, place);
	verdict->by_subject = true;
	verdict->culprit_stack = holder->stack;
}

static void test_python_gil(const struct stall_context *context, struct verdict *verdict)
{
	const struct thread_place *place = &context->place;

	if (place->use == USE_GIL) {
		g_autofree char *line = own_line(context, verdict);

		YES(verdict, true, "the thread waited %s for the GIL%s", DURATION(place->use_ns),
		    line);
		verdict->by_subject = true;
		blame_holder(context, verdict, GRAIN_ENTRY);
	} else if (place->use != USE_LOCK ||
		   !lacks_capability(context, CUDALAT_CAPABILITY_GIL, verdict)) {
		rule_out_wait(context, verdict);
	}
}

const struct rule python_gil_rule = {
	.cause = CAUSE_PYTHON_GIL,
	.name = "python-gil",
	.phases = IN(GAP),
	.traits = TRAIT_HELD_BY_OTHERS,
	.test = test_python_gil,
	.advice = "move the holder's work to another process, or into code that releases the GIL",
};

static void test_lock(const struct stall_context *context, struct verdict *verdict)
{
	const struct thread_place *place = &context->place;
	const struct holder *holder = &place->holder;
	bool in_gap = context->stall.phase == PHASE_GAP;

	if (place->use != USE_LOCK) {
		rule_out_wait(context, verdict);
		return;
	}

	g_autofree char *line = own_line(context, verdict);
	g_autofree char *object = verdict->in_words ? awaited_text(place) : NULL;

	/* Inside a call, what is known of the driver's locks says more. */
	YES(verdict, in_gap, "the thread waited %s%s%s %s %s%s", DURATION(place->use_ns), line,
	    *line ? "," : "", object ? "for" : "in", object ?: place->os_call,
	    holder->is_guess ? ", which names no owner; the culprit is the busiest other thread"
			     : "");
	blame_holder(context, verdict, GRAIN_FUNCTION);
	if (!holder->tid && place->os_call && !object)
		BLAME(verdict, "%s", place->os_call);
	advise_on_wait(context, verdict);
}

const struct rule lock_rule = {
	.cause = CAUSE_LOCK,
	.name = "lock",
	.phases = IN(GAP) | IN(CALL),
	.traits = TRAIT_PROGRAMS_OWN,
	.test = test_lock,
	.advice = "hold the lock only to hand data over, and do slow work outside it",
};
