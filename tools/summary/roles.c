#include "roles.h"

#include "ranks/waits.h"

/* This much time in calls before the first launch shows that CUDA was starting up. */
#define SHORTEST_START_UP_NS (100 * MS)

/* An import may be a few steps from the middle of a run, in which all seems new. */
static bool is_from_start(const struct order *order)
{
	const struct process *process = &order->model->process;

	return !process->attached ||
	       (process->imported && order->start_up_calls_ns >= SHORTEST_START_UP_NS);
}

struct steady find_steady(const struct detector *detector, struct loop_choice choice,
			  const struct step_series *steps)
{
	const struct order *order = detector->order;
	struct steady steady = { .first_pass_end_ns = choice.warm_up.end_ns };

	if (is_from_start(order) || detector->loop.has_steady_mark)
		steady.warm_up = choice.warm_up;
	if (order->marks.main_series)
		steps = order->marks.main_series;
	if (steps)
		steady.steps = step_series_steady(steps, steady.warm_up.end_ns).count;
	steady.all_steps = steady.steps;
	if (order->has_window && order->marks.main_series)
		steady.all_steps = MAX(steady.steps, steps->marked);
	else if (order->has_window && choice.anchor)
		steady.all_steps = MAX(steady.steps, choice.anchor->count);
	return steady;
}

bool revise_usual(struct stall_context *context)
{
	struct candidate *stall = &context->stall;

	if (stall->before.samples >= BASELINE_MIN_SAMPLES)
		return true;

	struct baseline_fit after = follow_up_fit(stall->after);

	if (after.samples < BASELINE_MIN_SAMPLES)
		return true;
	stall->usual_ns = after.median_ns;
	return exceeds_usual(pieces_length(&stall->stalled), stall->usual_ns,
			     context->detector->threshold_ns);
}

static bool may_have_idled(const struct stall_context *context)
{
	const struct thread_facts *thread = &context->thread;

	if (context->place.profile)
		return context->place.use != USE_RUNNING && context->place.use != USE_CHILD &&
		       !known_stack(context->place.stack, ACTIVITY_CALLING_OUT);
	return !thread->covered_ns || thread->asleep.most > thread->covered_ns / 2;
}

/* On a futex or a descriptor that another thread or process must signal, with no known owner. */
static bool awaits_signal(const struct stall_context *context)
{
	const struct thread_sample *sample = &context->place.sample;

	if (context->model->catalog.trains || context->place.task ||
	    known_stack(context->place.stack, ACTIVITY_CALLING_OUT))
		return false;
	return sample->wait == CUDALAT_WAIT_FUTEX ||
	       ((sample->wait == CUDALAT_WAIT_PIPE || sample->wait == CUDALAT_WAIT_DESCRIPTOR) &&
		!g_str_has_prefix(sample->system_call, "write"));
}

/* Python's locks are futexes too, but its frames tell them from queues. */
static bool is_at_queue(const struct stall_context *context)
{
	const struct thread_place *place = &context->place;

	return awaits_signal(context) &&
	       (place->use == USE_IO || !place->stack || !place->stack->python_count ||
		place->others_idle || awaits_next_item(place->stack));
}

enum waiting waiting_by_samples(const struct stall_context *context)
{
	const struct thread_place *place = &context->place;

	/* Training has its work before it, and uses a socket only to fetch or report something. */
	if (place->use == USE_INPUT && !place->task &&
	    !(place->sample.wait == CUDALAT_WAIT_SOCKET && context->model->catalog.trains))
		return WAITING_FOR_INPUT;
	if (awaits_signal(context) && place->others_idle && place->others_listen &&
	    awaits_next_item(place->stack))
		return WAITING_AS_A_WHOLE;
	return WAITING_NOT;
}

static bool awaits_requests(const struct stall_context *context, const struct steady *steady)
{
	return context->stall.is_pause && !context->model->catalog.trains &&
	       place_awaits_requests(context->stall.place, steady->all_steps);
}

static enum waiting waiting_at_queue(const struct stall_context *context,
				     const struct steady *steady)
{
	const struct candidate *stall = &context->stall;
	bool is_at_work = context->place.others_work;

	/* A slow producer sets a steady pace too, but one that drifts. */
	if (stall->is_usual && place_period(stall->place) && place_keeps_time(stall->place))
		return WAITING_FOR_TIMER;
	if (!stall->is_pause)
		return WAITING_NOT;
	/* A server's other threads have work of their own. Elsewhere they make what comes next. */
	if (awaits_requests(context, steady) &&
	    (!is_at_work || context->model->evidence.uses_sockets))
		return WAITING_FOR_REQUESTS;
	return place_pauses_vary(stall->place) && !is_at_work ? WAITING_AT_QUEUE : WAITING_NOT;
}

enum waiting find_waiting(const struct stall_context *context, enum cause cause,
			  const struct steady *steady)
{
	const struct candidate *stall = &context->stall;

	if (stall->is_marked_idle)
		return WAITING_MARKED;
	if (stall->phase != PHASE_GAP || !stall->place || context->loader)
		return WAITING_NOT;
	if (waiting_by_samples(context))
		return waiting_by_samples(context);
	if (is_at_queue(context))
		return waiting_at_queue(context, steady);
	if (!cause_has(cause, TRAIT_REMAINDER))
		return WAITING_NOT;
	/* A pause that is far longer than the others has missed its beat. */
	if (stall->is_usual && place_period(stall->place))
		return WAITING_FOR_TIMER;
	if (may_have_idled(context) && awaits_requests(context, steady))
		return WAITING_FOR_REQUESTS;
	return WAITING_NOT;
}

static bool is_warm_up(const struct stall_context *context, enum cause cause,
		       const struct steady *steady)
{
	const struct candidate *stall = &context->stall;
	const struct process *process = context->process;

	if (context->detector->loop.has_steady_mark)
		return !is_steady_step(stall->during, steady->warm_up.end_ns);
	if (!is_from_start(context->detector->order))
		return process->imported && stall->phase == PHASE_CALL && stall->first_use &&
		       (call_is(&stall->call, HEAVY_CLASSES) ||
			cause_has(cause, TRAIT_LOADS_CODE) ||
			(cause == CAUSE_UNEXPLAINED && stall->call.kernel &&
			 stall->call.exit_ns <= steady->first_pass_end_ns));
	/* A first use does not excuse waiting for other work on the GPU. */
	return stall->call.exit_ns <= steady->warm_up.end_ns &&
	       (is_on_host(context) || !cause_has(cause, TRAIT_HELD_BY_OTHERS));
}

enum role find_role(const struct stall_context *context, enum cause cause,
		    const struct steady *steady)
{
	int64_t exposed_ns = pieces_length(&context->stall.exposed);
	int64_t threshold = context->detector->threshold_ns;
	bool after_last_launch =
		context->detector->order->last_launch_ns <= context->stall.during.start;

	if (is_warm_up(context, cause, steady))
		return ROLE_WARM_UP;
	if (context->awaited.process && cause_may_be_wait(cause))
		return ROLE_WAITED;
	if (!context->stall.launcher && context->stall.phase != PHASE_GAP)
		return ROLE_HARMLESS;
	if (exposed_ns < MIN(threshold, context->excess_ns / 2))
		return ROLE_BACK_PRESSURE;
	if (after_last_launch &&
	    (context->stall.phase == PHASE_GAP || context->stall.phase == PHASE_CALL))
		return ROLE_HARMLESS;
	return ROLE_STALL;
}

enum account find_account(const struct stall_context *context, enum role role,
			  const struct steady *steady)
{
	const struct candidate *stall = &context->stall;

	if (role == ROLE_WARM_UP)
		return ACCOUNT_WARM_UP;
	if (role == ROLE_WAITED)
		return ACCOUNT_WAITING;
	if (is_behind_copy(stall))
		return ACCOUNT_STALL;
	if ((stall->phase == PHASE_WAIT ||
	     (stall->phase == PHASE_CALL && call_is(&stall->call, LAUNCH_CLASSES))) &&
	    stall->is_usual && is_launch_overhead(context->detector, stall->charged_ns))
		return ACCOUNT_LAUNCH_BOUND;
	return stall->place && place_recurs(stall->place, stall->charged_ns, steady->warm_up.end_ns,
					    steady->steps)
		       ? ACCOUNT_RECURRING
		       : ACCOUNT_STALL;
}
