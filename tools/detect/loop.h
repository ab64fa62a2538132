/*
 * Finds a process's loop in the order of its launches and synchronizes, and the end of its warm-up.
 *
 * What a step does once, such as its loss kernel and its synchronize, occurs equally often. So the
 * largest set of actions with one count stands for the loop, and one of them is the anchor that
 * divides the steps. Warm-up ends with the last novelty before those actions repeat undisturbed.
 */
#ifndef DETECT_LOOP_H
#define DETECT_LOOP_H

#include "idle.h"

#define ACTION_HISTORY 16

/* A moment at which warm-up may have ended. */
struct warm_up {
	int64_t end_ns;
	struct short_gaps short_gaps; /* until then */
};

enum novelty {
	NOVELTY_OF_ORDER, /* a new kernel, or a young one after another action than before */
	NOVELTY_OF_CODE,  /* those, or the first launch of a new build of a known kernel */
	NOVELTY_COUNT
};

/* A kind of launch or of synchronize. */
struct action {
	uint64_t count;
	uint64_t first, last;	    /* its places among all actions */
	uint64_t bit, predecessors; /* its own, and those of the actions that it has followed */
	int64_t short_gaps_ns;	    /* that it ended */
	bool waits, is_settled;
	bool is_routine; /* it is settled, and its history is full */
	/* A framework's own threads have no Python frames, and their native ones say little. */
	enum place_worth {
		PLACE_NONE,
		PLACE_NATIVE,
		PLACE_PYTHON
	} place_worth;
	struct settling {
		uint64_t quiet, most_quiet; /* steps in a row without a novelty */
		uint64_t count;		    /* the action's, when it had `most_quiet` */
		struct warm_up warm_up;	    /* the last novelty before those */
	} settling[NOVELTY_COUNT];
	char *name;
	const struct stack *stack; /* of its first launch, or NULL */
	/* Copies have none there. This is what its latest slow launches had in common, or NULL. */
	const struct stack *site;
	uint64_t site_since, site_until; /* its counts at the first and the last of those */
	struct step_boundary history[ACTION_HISTORY];
};

struct loop_choice {
	const struct action *anchor; /* NULL if nothing repeats */
	struct warm_up warm_up;
};

struct loop_finder {
	struct order *order;
	const struct idle *idle;
	struct id_table actions;
	struct action others; /* past the table's limit */
	bool is_full;
	uint64_t count, next_choice, last_bit;
	struct last_novelty {
		uint64_t place;
		struct warm_up warm_up;
	} novelties[NOVELTY_COUNT];
	uint64_t novel_launches; /* the process's, as of the last novelty */
	bool has_steady_mark;
	struct warm_up marked;

	const struct action *last_placed; /* the latest with the best kind of stack, or NULL */
	enum place_worth last_place_worth;

	struct loop_choice choice; /* made anew from time to time */
	struct step_series *steps; /* between the anchor's occurrences, or NULL */
	struct step_boundary boundary;
	uint64_t step; /* goes up with each step, whatever the anchor */
};

void loop_init(struct loop_finder *finder, const struct idle *idle);
void loop_clear(struct loop_finder *finder);

/* The same for launches of one kernel or one kind of copy, and for other calls of one function. */
static inline uint64_t action_id(const struct launch *launch)
{
	const struct call *call = launch->call;

	if (call->kernel)
		return (uintptr_t)call->kernel->name;
	if (call_is(call, CLASS_BIT(GRAPH_LAUNCH)))
		return (uintptr_t)call->api;
	return launch->work ? launch->kind + launch->work->kind : launch->kind;
}

struct action *loop_begin_any(struct loop_finder *finder, const struct launch *launch);
void loop_finish_any(struct loop_finder *finder, struct action *action,
		     const struct launch *launch);

/*
 * Both take each launch and sync, before order_finish(): the first before its phases are
 * measured, and the second after, with the short gaps that it ended. Most need only be counted.
 */
static inline struct action *loop_begin(struct loop_finder *finder, const struct launch *launch)
{
	struct action *action = id_table_find(&finder->actions, action_id(launch));

	if (!action || !action->is_routine || action == finder->choice.anchor ||
	    !finder->choice.anchor || (finder->order->marks.steady_ns && !finder->has_steady_mark))
		return loop_begin_any(finder, launch);
	finder->count++;
	return action;
}

static inline void loop_finish(struct loop_finder *finder, struct action *action,
			       const struct launch *launch, int64_t short_gaps_ns)
{
	action->short_gaps_ns = MIN(action->short_gaps_ns + short_gaps_ns, END_OF_TIME);
	if (action->place_worth >= finder->last_place_worth)
		finder->last_placed = action;
	if (!action->is_routine || launch->first_launch || finder->count >= finder->next_choice) {
		loop_finish_any(finder, action, launch);
		return;
	}
	finder->last_bit = action->bit;
	action->count++;
	action->last = finder->count;
}

/* Between those two, for a launch that is slow or late, and so may have a stack of its own. */
void loop_note_slow(struct loop_finder *finder, struct action *action, const struct call *call);

/* Where most of its launches come from, as far as that is known; or NULL. */
const struct stack *action_stack(const struct action *action);

/* In place of those two for a launch in an excerpt, which shows no order but may be a novelty. */
void loop_pass_excerpt(struct loop_finder *finder, const struct launch *launch);

/* Of the step under way, from 0. `current` is the action between the two calls above, or NULL. */
static inline int64_t loop_step_number(const struct action *anchor, const struct action *current)
{
	return (int64_t)anchor->count - (!anchor->waits && current != anchor);
}

/* By all that has been seen so far. */
struct loop_choice loop_choose(const struct loop_finder *finder);
/* Whether an anchor, which may be NULL, divides the run otherwise than the finder's steps do. */
bool loop_needs_replay(const struct loop_finder *finder, const struct action *anchor);
/* The steps by such an anchor. Release them with step_series_free(). */
struct step_series *loop_replay(const struct loop_finder *finder, const struct action *anchor);

#endif
