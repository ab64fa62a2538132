#include "loop.h"

#define MAX_ACTIONS 4096
/* An action that occurs less often is in no loop. */
#define MIN_REPEATS 3
/* A loop is steady once it has made so many steps in a row with no novelty. */
#define QUIET_STEPS 3
/* A synchronize says more about where steps end than a kernel does. */
#define WAIT_WEIGHT 3

static void free_action(void *pointer)
{
	struct action *action = pointer;

	g_free(action->name);
	stack_unref(action->stack);
	stack_unref(action->site);
	g_free(action);
}

void loop_init(struct loop_finder *finder, const struct idle *idle)
{
	finder->order = idle->order;
	finder->idle = idle;
	id_table_init(&finder->actions, sizeof(struct action), MAX_ACTIONS, free_action);
}

void loop_clear(struct loop_finder *finder)
{
	id_table_clear(&finder->actions);
	step_series_free(finder->steps);
}

static int compare_counts(const void *a, const void *b)
{
	const struct action *left = *(struct action *const *)a, *right = *(struct action *const *)b;

	return left->count != right->count ? COMPARE(left->count, right->count)
					   : COMPARE(left->first, right->first);
}

/* An action that went on for longer counts for more, so a loop that loads weights gives way. */
static uint64_t weight_of(const struct action *action)
{
	return (action->last - action->first) * (action->waits ? WAIT_WEIGHT : 1);
}

/* Leaves only the weightiest run of actions whose counts are within a tenth of each other. */
static void keep_loop(GPtrArray *actions)
{
	struct action **all = (struct action **)actions->pdata;
	size_t best_first = 0, best_after = 0;
	uint64_t weight = 0, best = 0;

	g_ptr_array_sort(actions, compare_counts);
	for (size_t first = 0, after = 0; first < actions->len; first++) {
		uint64_t count = all[first]->count;

		for (; after < actions->len && all[after]->count <= count + count / 10 + 1; after++)
			weight += weight_of(all[after]);
		if (count >= MIN_REPEATS && weight > best) {
			best = weight;
			best_first = first;
			best_after = after;
		}
		weight -= weight_of(all[first]);
	}
	g_ptr_array_set_size(actions, (int)best_after);
	if (best_first)
		g_ptr_array_remove_range(actions, 0, best_first);
}

/* Some of what start-up did has the loop's count by chance, and would give no more steps. */
static void drop_bygone(GPtrArray *actions)
{
	const struct action *longest = actions->pdata[0];

	for (size_t i = 1; i < actions->len; i++) {
		const struct action *action = actions->pdata[i];

		if (action->last - action->first > longest->last - longest->first)
			longest = action;
	}
	for (size_t i = actions->len; i--;)
		if (((const struct action *)actions->pdata[i])->last <
		    longest->first + (longest->last - longest->first) / 2)
			g_ptr_array_remove_index(actions, i);
}

/* A job that loads code in most of its steps has left its warm-up all the same. */
static struct warm_up warm_up_of(const struct action *action)
{
	const struct settling *code = &action->settling[NOVELTY_OF_CODE];
	const struct settling *order = &action->settling[NOVELTY_OF_ORDER];

	if (code->most_quiet == QUIET_STEPS && code->count - QUIET_STEPS <= action->count / 2)
		return code->warm_up;
	return order->warm_up;
}

static int compare_warm_ups(const void *a, const void *b)
{
	return COMPARE(warm_up_of(*(struct action *const *)a).end_ns,
		       warm_up_of(*(struct action *const *)b).end_ns);
}

static bool is_near(uint64_t count, uint64_t other)
{
	return count <= other + 1 && other <= count + 1;
}

/*
 * Steps end at a synchronize if they have one, and otherwise begin with their first launch. One
 * that also occurs outside the loop would leave the set sooner or later.
 */
static const struct action *pick_anchor(const GPtrArray *actions, const struct action *current)
{
	const struct action *middle = actions->pdata[actions->len / 2], *best = NULL;

	for (size_t i = 0; i < actions->len; i++) {
		const struct action *action = actions->pdata[i];

		if (action == current && current->count > ACTION_HISTORY)
			return current;
		if (!action->waits && !is_near(action->count, middle->count))
			continue;
		if (!best ||
		    (action->waits != best->waits ? action->waits : action->first < best->first))
			best = action;
	}
	return best;
}

struct loop_choice loop_choose(const struct loop_finder *finder)
{
	g_autoptr(GPtrArray) actions = id_table_records(&finder->actions);
	struct loop_choice choice = { .warm_up = finder->novelties[NOVELTY_OF_CODE].warm_up };

	keep_loop(actions);
	if (actions->len) {
		drop_bygone(actions);
		choice.anchor = pick_anchor(actions, finder->choice.anchor);
		g_ptr_array_sort(actions, compare_warm_ups);
		choice.warm_up = warm_up_of(actions->pdata[actions->len / 2]);
	}
	if (finder->has_steady_mark)
		choice.warm_up = finder->marked;
	return choice;
}

static void add_step(const struct loop_finder *finder, struct step_series *steps, uint64_t number,
		     const struct step_boundary *start, const struct step_boundary *end)
{
	if (order_covers(finder->order, start->ns) && order_covers(finder->order, end->ns))
		step_series_add(steps, number, start, end);
}

/* Counted from 0. A synchronize first occurs at the end of a step, and a launch at its start. */
static uint64_t step_after(const struct action *anchor, uint64_t occurrence)
{
	return occurrence + anchor->waits;
}

bool loop_needs_replay(const struct loop_finder *finder, const struct action *anchor)
{
	const struct action *old = finder->choice.anchor;

	if (!anchor || anchor == old)
		return false;
	return !old || anchor->count <= ACTION_HISTORY || anchor->count > old->count * 3 / 2 ||
	       old->count > anchor->count * 3 / 2;
}

struct step_series *loop_replay(const struct loop_finder *finder, const struct action *anchor)
{
	struct step_series *steps = step_series_new("step", finder->order);
	const struct step_boundary *history = anchor->history;
	uint64_t known = MIN(anchor->count, ACTION_HISTORY);
	struct interval window = finder->order->window;
	struct interval rest = { history[known - 1].ns, finder->order->progress.end_ns };
	struct interval seen = { MAX(rest.start, window.start), MIN(rest.end, window.end) };

	for (uint64_t i = 0; i + 1 < known; i++)
		add_step(finder, steps, step_after(anchor, i), &history[i], &history[i + 1]);
	if (length(seen) > 0) {
		double share = (double)length(seen) / (double)length(rest);

		step_series_skip(steps, (uint64_t)((double)(anchor->count - known) * share), seen);
	}
	return steps;
}

static void choose_again(struct loop_finder *finder)
{
	struct loop_choice choice = loop_choose(finder);
	const struct action *anchor = choice.anchor;

	if (anchor && anchor != finder->choice.anchor) {
		if (loop_needs_replay(finder, anchor)) {
			step_series_free(finder->steps);
			finder->steps = loop_replay(finder, anchor);
		}
		finder->boundary = anchor->count <= ACTION_HISTORY
					   ? anchor->history[anchor->count - 1]
					   : (struct step_boundary){ .ns = UNKNOWN_NS };
	}
	finder->choice = choice;
	finder->next_choice = finder->count + finder->count / 4 + 1;
}

static gboolean is_in_no_loop(G_GNUC_UNUSED void *id, void *action, G_GNUC_UNUSED void *unused)
{
	return ((struct action *)action)->count < MIN_REPEATS;
}

static struct action *make_room(struct loop_finder *finder, uint64_t id)
{
	finder->last_placed = NULL;
	if (!finder->is_full)
		finder->is_full =
			id_table_remove_if(&finder->actions, is_in_no_loop, NULL) < MAX_ACTIONS / 8;

	struct action *action = id_table_get(&finder->actions, id);

	return action ? action : &finder->others;
}

static void describe(struct loop_finder *finder, struct action *action, const struct launch *launch)
{
	const struct call *call = launch->call;
	struct name *name = call->kernel   ? call->kernel->name
			    : launch->work ? launch->work->name
					   : NULL;

	action->first = finder->count;
	action->bit = (uint64_t)1 << g_hash_table_size(finder->actions.records) % 64;
	action->waits = call_waits(call);
	if (action == &finder->others)
		return;
	action->name = g_strdup(name ? name_brief(name) : call->api->name);
	if (call->kernel)
		action->stack = stack_ref(
			catalog_stack(&finder->order->model->catalog, call->kernel->stack));
	if (action->stack)
		action->place_worth = action->stack->python_count ? PLACE_PYTHON : PLACE_NATIVE;
	finder->last_place_worth = MAX(finder->last_place_worth, action->place_worth);
}

void loop_note_slow(struct loop_finder *finder, struct action *action, const struct call *call)
{
	if (call->kernel || action->waits || action == &finder->others)
		return;

	const struct stack *site = model_site(finder->order->model, call->tid, call->enter_ns);

	if (!site)
		return;
	if (site != action->site) {
		stack_unref(action->site);
		action->site = stack_ref(site);
		action->site_since = action->count;
	}
	action->site_until = action->count;
}

/* All copies of one kind are one action, so a site that came only briefly may be start-up's. */
const struct stack *action_stack(const struct action *action)
{
	return action->site_until - action->site_since > action->count / 2 ? action->site
									   : action->stack;
}

static void settle(const struct loop_finder *finder, struct action *action)
{
	action->is_settled = true;
	for (int i = 0; i < NOVELTY_COUNT; i++) {
		struct settling *settling = &action->settling[i];

		if (settling->most_quiet == QUIET_STEPS)
			continue;
		settling->quiet =
			finder->novelties[i].place <= action->last ? settling->quiet + 1 : 0;
		/* Until a step is quiet, the first one alone is taken for warm-up. */
		if (settling->quiet > settling->most_quiet || action->count == 1) {
			settling->most_quiet = settling->quiet;
			settling->count = action->count;
			settling->warm_up = finder->novelties[i].warm_up;
		}
		action->is_settled &= settling->most_quiet == QUIET_STEPS;
	}
}

/* On the GPU's clock where it can be, since the host may run several steps ahead. */
static struct step_boundary boundary_at(const struct order *order, const struct launch *launch)
{
	int64_t ns = order->progress.end_ns;

	if (call_waits(launch->call))
		ns = launch->call->exit_ns;
	else if (!launch->timed || !ns)
		ns = launch->call->enter_ns;
	return (struct step_boundary){ ns, order->progress };
}

struct action *loop_begin_any(struct loop_finder *finder, const struct launch *launch)
{
	const struct order *order = finder->order;
	struct action *action = id_table_get(&finder->actions, action_id(launch));

	if (!action)
		action = make_room(finder, action_id(launch));
	if (order->marks.steady_ns && !finder->has_steady_mark) {
		finder->has_steady_mark = true;
		finder->choice.warm_up = finder->marked =
			(struct warm_up){ order->marks.steady_ns, finder->idle->short_gaps };
		if (finder->steps)
			step_series_restart(finder->steps);
	}
	finder->count++;
	if (!action->count)
		describe(finder, action, launch);
	if (action->count < ACTION_HISTORY)
		action->history[action->count] = boundary_at(order, launch);
	if (action == finder->choice.anchor) {
		struct step_boundary boundary = boundary_at(order, launch);

		add_step(finder, finder->steps, step_after(action, action->count - 1),
			 &finder->boundary, &boundary);
		finder->boundary = boundary;
	}
	finder->step += action == finder->choice.anchor || !finder->choice.anchor;
	return action;
}

static void note_novelty(struct loop_finder *finder, const struct launch *launch, bool is_new)
{
	const struct order *order = finder->order;
	uint64_t launches = order->progress.launches + order->passed.launches;
	const struct last_novelty novelty = { finder->count,
					      { launch->call->exit_ns, finder->idle->short_gaps } };

	/*
	 * A thinned stretch shows no steps. But a step has at most as many launches as came before
	 * the last novelty, so after QUIET_STEPS times that many more, warm-up has ended for good.
	 */
	if (order->passed.launches && launches / (QUIET_STEPS + 1) > finder->novel_launches)
		return;
	finder->novel_launches = launches;
	finder->novelties[NOVELTY_OF_CODE] = novelty;
	if (is_new)
		finder->novelties[NOVELTY_OF_ORDER] = novelty;
}

void loop_pass_excerpt(struct loop_finder *finder, const struct launch *launch)
{
	if (launch->first_launch)
		note_novelty(finder, launch, true);
	finder->last_bit = UINT64_MAX;
}

void loop_finish_any(struct loop_finder *finder, struct action *action, const struct launch *launch)
{
	if (launch->launches) {
		bool is_new = action->count < ACTION_HISTORY &&
			      !(action->predecessors & finder->last_bit);

		if (is_new || launch->first_launch)
			note_novelty(finder, launch, is_new);
		action->predecessors |= finder->last_bit;
	}
	finder->last_bit = action->bit;
	if (action->count && !action->is_settled)
		settle(finder, action);
	action->count++;
	action->last = finder->count;
	action->is_routine = action->is_settled && action->count >= ACTION_HISTORY;
	if (finder->count >= finder->next_choice)
		choose_again(finder);
}
