/* A deep stack lacks its outer frames, so frames are matched by what they are and not by depth. */
#include "vote.h"

#include "place.h"

/* The time under one function or line. Texts are kept once, so their addresses are compared. */
struct tally {
	const void *function, *file;
	uint64_t line; /* plus 1; 0 for the whole function */
	int64_t ns;
	size_t last_voter; /* a recursion counts once */
};

struct ballot {
	struct model *model;
	const GArray *stretches;
	bool python;
	GHashTable *tallies;
};

static guint hash_tally(const void *pointer)
{
	const struct tally *tally = pointer;

	return (g_direct_hash(tally->function) * 31 + g_direct_hash(tally->file)) * 31 +
	       tally->line;
}

static gboolean same_tally(const void *a, const void *b)
{
	const struct tally *left = a, *right = b;

	return left->function == right->function && left->file == right->file &&
	       left->line == right->line;
}

static const struct stretch *voter_at(const struct ballot *ballot, size_t index)
{
	return &g_array_index(ballot->stretches, struct stretch, index);
}

static size_t frames_of(const struct ballot *ballot, size_t voter, const struct frame **frames)
{
	const struct stretch *stretch = voter_at(ballot, voter);
	const struct stack *stack = ballot->python ? stretch->python : stretch->native;

	*frames = !stack ? NULL : ballot->python ? stack->python : stack->native;
	return !stack ? 0 : ballot->python ? stack->python_count : stack->native_count;
}

/* Under Python only the library matters, which spares reading the symbols of large ones. */
static struct tally *tally_of(const struct ballot *ballot, size_t voter, const struct frame *frame,
			      bool by_line)
{
	struct tally key = { frame->function, frame->file, .line = frame->line };

	if (frame->module)
		key = (struct tally){ .file = frame->module, .line = frame->address };
	if (frame->module && !voter_at(ballot, voter)->python) {
		struct symbol symbol =
			frame_symbol(ballot->model->job->symbols, &ballot->model->process, frame);

		key.function = symbol.function;
		key.line = symbol.file ? (uint64_t)symbol.line : key.line;
	}
	key.line = by_line ? key.line + 1 : 0;

	struct tally *tally = g_hash_table_lookup(ballot->tallies, &key);

	if (!tally)
		g_hash_table_add(ballot->tallies, tally = g_memdup2(&key, sizeof(key)));
	return tally;
}

/* Returns the time of all that have frames. */
static int64_t count_votes(const struct ballot *ballot)
{
	int64_t all_ns = 0;

	for (size_t voter = 0; voter < ballot->stretches->len; voter++) {
		const struct frame *frames;
		size_t count = frames_of(ballot, voter, &frames);

		for (size_t i = 0; i < 2 * count; i++) {
			struct tally *tally = tally_of(ballot, voter, &frames[i / 2], i % 2);

			if (tally->last_voter != voter + 1)
				accumulate(&tally->ns, voter_at(ballot, voter)->ns);
			tally->last_voter = voter + 1;
		}
		accumulate(&all_ns, count ? voter_at(ballot, voter)->ns : 0);
	}
	return all_ns;
}

/* How well a voter's lines stand for all. `first` is its innermost frame with `least_ns`. */
static double score_of(const struct ballot *ballot, size_t voter, int64_t least_ns, size_t *first)
{
	const struct frame *frames;
	double score = 0;

	for (size_t i = frames_of(ballot, voter, &frames); i--;) {
		if (tally_of(ballot, voter, &frames[i], false)->ns < least_ns)
			continue;
		score += (double)tally_of(ballot, voter, &frames[i], true)->ns;
		*first = i;
	}
	return score;
}

/* Returns how many frames win, and a copy of them. */
static size_t winning_frames(const struct ballot *ballot, int64_t least_ns, struct frame **winners)
{
	const struct frame *frames = NULL;
	size_t count = 0;
	double best = 0;

	for (size_t voter = 0; voter < ballot->stretches->len; voter++) {
		size_t first = 0;
		double score = score_of(ballot, voter, least_ns, &first);

		if (score > best) {
			best = score;
			count = frames_of(ballot, voter, &frames) - first;
			frames += first;
		}
	}
	*winners = g_memdup2(frames, count * sizeof(*frames));
	return count;
}

/* Whether all have the same frames, and enough time for those to win. */
static bool is_unanimous(const struct ballot *ballot, int64_t whole_ns)
{
	const struct frame *first = NULL, *frames;
	int64_t ns = 0;

	for (size_t voter = 0; voter < ballot->stretches->len; voter++) {
		frames_of(ballot, voter, &frames);
		if (voter && frames != first)
			return false;
		first = frames;
		accumulate(&ns, voter_at(ballot, voter)->ns);
	}
	return ns > whole_ns / 2;
}

static size_t vote(struct ballot ballot, int64_t whole_ns, struct frame **winners)
{
	if (is_unanimous(&ballot, whole_ns)) {
		const struct frame *frames;
		size_t count = frames_of(&ballot, 0, &frames);

		*winners = g_memdup2(frames, count * sizeof(*frames));
		return count;
	}

	g_autoptr(GHashTable) tallies = g_hash_table_new_full(hash_tally, same_tally, g_free, NULL);

	ballot.tallies = tallies;

	int64_t all_ns = count_votes(&ballot);
	size_t count = winning_frames(&ballot, (whole_ns ?: all_ns) / 2 + 1, winners);

	return count || whole_ns ? count : winning_frames(&ballot, 0, winners);
}

const struct stack *vote_on_stack(struct model *model, const GArray *stretches, int64_t whole_ns)
{
	struct stack stack = { 0 };

	stack.python_count =
		vote((struct ballot){ model, stretches, .python = true }, whole_ns, &stack.python);
	stack.native_count =
		vote((struct ballot){ model, stretches, .python = false }, whole_ns, &stack.native);
	return stack.python_count || stack.native_count ? g_memdup2(&stack, sizeof(stack)) : NULL;
}
