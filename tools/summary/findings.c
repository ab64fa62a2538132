/* Merges the sums into findings by account, cause and place, and gives each its words. */
#include <inttypes.h>
#include <string.h>

#include "model/place.h"
#include "parts.h"
#include "unsampled.h"
#include "util/units.h"

/* An origin that costs less than one part in this many of its finding does not explain the rest. */
#define ORIGIN_PARTS 20

/* The sums of one finding that have one place. */
struct spot {
	const struct sum *worst;
	size_t finding;
	int64_t cost_ns;
	bool is_origin; /* see struct outlier */
};

struct merger {
	struct analysis *analysis;
	const struct summary *summary;
	GArray *findings;
	GHashTable *numbers;   /* from what tells a finding apart to its index, plus 1 */
	GHashTable *listed;    /* from an original outlier to the analysis's copy */
	GHashTable *own_stack; /* from a place to its costliest outlier with a stack of its own */
	GHashTable *homes; /* from a sum that stands for itself to its finding's index, plus 1 */
	GHashTable *spots; /* of the findings that have samples, by their index and a place */
};

const char *keep_text(struct analysis *analysis, char *text)
{
	const char *kept = text ? g_string_chunk_insert_const(analysis->own_texts, text) : NULL;

	g_free(text);
	return kept;
}

void finding_set_place(struct analysis *analysis, const struct summary *summary,
		       struct finding *finding, const struct stack *stack, const char *otherwise)
{
	g_autoptr(GPtrArray) frames =
		place_frames(summary->model->symbols, finding->process, stack);
	char *place = place_text(summary->model->symbols, finding->process, stack);

	finding->place = keep_text(analysis, place ? place : g_strdup(otherwise));
	finding->frame_count = MAX(frames->len, 1);
	finding->frames = g_new(const char *, finding->frame_count);
	finding->frames[0] = finding->place;
	for (size_t i = 0; i < frames->len; i++)
		finding->frames[i] = keep_text(analysis, g_strdup(frames->pdata[i]));
}

/* Only some calls have their stack taken, so the others borrow one from the same place. */
static const struct outlier *stack_owner(const struct merger *merger, const struct sum *sum)
{
	const struct outlier *worst = sum->worst;
	const struct outlier *lender = g_hash_table_lookup(merger->own_stack, sum->place);

	return lender && (!worst->stack || worst->stack_of_first_launch) ? lender : worst;
}

/* A sample that has only a system call says less of the place than the launch after it does. */
static bool has_thread_place(const struct sum *sum)
{
	return sum->thread_place || (sum->os_call && !sum->samples);
}

static const struct stack *stack_of(const struct merger *merger, const struct sum *sum)
{
	const struct outlier *worst = sum->worst;

	if (sum->of_many_places)
		return NULL;
	if (worst->culprit_stack)
		return worst->culprit_stack;
	if (has_thread_place(sum))
		return sum->thread_place;
	return stack_owner(merger, sum)->stack;
}

static char *place_without_stack(const struct sum *sum)
{
	const struct outlier *worst = sum->worst;
	g_autofree char *name = worst->name ? g_strdup(worst->name) : NULL;
	const char *brief = name;

	if (sum->of_many_places)
		return g_strdup("many other places");
	if (sum->os_call)
		return g_strdup_printf("%s()", sum->os_call);
	if (!name)
		return g_strdup(worst->api);
	if (g_str_has_prefix(name, "void "))
		brief += strlen("void ");
	if (strpbrk(brief, "<(") > brief && !strstr(brief, "::("))
		*strpbrk(brief, "<(") = '\0';
	return g_strdup_printf("the launch of %s", brief);
}

/* What strikes from outside hits the thread at a different line each time. */
static bool depends_on_place(const struct outlier *outlier)
{
	if (outlier->by_subject)
		return false;
	if (outlier->culprit_stack)
		return true;
	if (outlier->culprit_process || cause_has(outlier->cause, TRAIT_SPANS_PLACES))
		return false;
	return cause_has(outlier->cause, TRAIT_PROGRAMS_OWN | TRAIT_REMAINDER | TRAIT_LOADS_CODE) ||
	       (outlier->phase == PHASE_CALL && cause_has(outlier->cause, TRAIT_HELD_BY_OTHERS));
}

static char *evidence_of_waiting(const struct sum *sum)
{
	switch (sum->waiting) {
	case WAITING_MARKED:
		return g_strdup("the program marked this time as idle");
	case WAITING_FOR_TIMER:
		return g_strdup_printf("the loop goes on at a fixed period of %s",
				       format_duration(place_period(sum->place)).text);
	case WAITING_FOR_REQUESTS:
		return g_strdup("the pauses here vary widely and precede few of the steps, as when "
				"a thread waits for requests");
	case WAITING_AT_QUEUE:
		return g_strdup(
			"the thread waits at a queue for times that vary widely, and no other "
			"thread was seen to work on what comes next");
	case WAITING_AS_A_WHOLE:
		return g_strdup("the thread waits at a queue, another on a socket, and none works");
	default:
		return g_strdup(sum->worst->evidence);
	}
}

static void describe_worst(struct merger *merger, struct finding *finding, const struct sum *sum)
{
	struct analysis *analysis = merger->analysis;
	const struct outlier *worst = sum->worst;
	const struct process_summary *process =
		merger->summary->processes->pdata[worst->process->index];
	char *step = g_strdup(worst->step);

	if (!step && sum->anchor && sum->anchor == process->anchor &&
	    sum->kind != ACCOUNT_WARM_UP && analysis->loop.inferred)
		step = g_strdup_printf("step %" PRId64,
				       (int64_t)step_series_number(process->inferred_steps,
								   sum->worst_step, worst->end_ns));
	finding->worst = g_hash_table_lookup(merger->listed, worst);
	finding->worst_ns = sum->worst_ns;
	finding->worst_step = keep_text(analysis, step);
	finding->process = analysis->processes[worst->process->index];
}

static void describe_cause(struct merger *merger, struct finding *finding, const struct sum *sum)
{
	struct analysis *analysis = merger->analysis;
	const struct outlier *worst = sum->worst;
	g_autofree char *otherwise = place_without_stack(sum);
	bool is_measured = sum->waiting == WAITING_MARKED || sum->waiting == WAITING_FOR_INPUT;

	finding->confidence = worst->confidence;
	finding->culprit = keep_text(analysis, g_strdup(worst->culprit));
	finding->evidence = keep_text(analysis, evidence_of_waiting(sum));
	/* What is unexplained has no advice but to look at its outlier. */
	if (!sum->waiting && (finding->worst || worst->cause != CAUSE_UNEXPLAINED))
		finding->advice = worst->advice;
	if (sum->waiting)
		finding->confidence = is_measured ? CONFIDENCE_MEASURED : CONFIDENCE_INFERRED;
	/* Nobody holds up a thread that has nothing to do. */
	if (sum->waiting && worst->profile && sum->waiting != WAITING_FOR_INPUT)
		finding->culprit = NULL;
	g_free(finding->frames);
	finding_set_place(analysis, merger->summary, finding, stack_of(merger, sum), otherwise);
}

static void add_to_spot(struct merger *merger, size_t finding, const char *place,
			const struct sum *sum)
{
	char *key = g_strdup_printf("%zu %s", finding, place);
	struct spot *spot = g_hash_table_lookup(merger->spots, key);

	if (spot) {
		g_free(key);
	} else {
		spot = g_memdup2(&(struct spot){ .worst = sum, .finding = finding }, sizeof(*spot));
		g_hash_table_insert(merger->spots, key, spot);
	}
	accumulate(&spot->cost_ns, sum->cost_ns);
	spot->is_origin |= sum->worst->is_origin;
	/* Its own stack also gave it its framework's advice. */
	if (sum->worst->is_origin && !spot->worst->worst->is_origin)
		spot->worst = sum;
}

/* All ranks make the same steps, but each counts them in its own way. */
static void add_steps(struct finding *finding, const struct process *process, struct step_set steps)
{
	if (process->index == finding->process->index) {
		step_set_unite(&finding->own_steps, steps);
		steps = finding->own_steps;
	}
	finding->steps = MAX(finding->steps, steps.count);
}

static struct finding *finding_at(const struct merger *merger, size_t number)
{
	return &g_array_index(merger->findings, struct finding, number - 1);
}

/* Portions that follow each other add up exactly. */
static int64_t portion_of(int64_t amount, int64_t from, int64_t to, int64_t whole)
{
	return scale_by(amount, to, whole) - scale_by(amount, from, whole);
}

/* Adds those of the sum's `whole` equal parts that lie between `from` and `to`. */
static void add_portion(struct finding *finding, const struct sum *sum, int64_t from, int64_t to,
			int64_t whole)
{
	finding->count += portion_of((int64_t)sum->count, from, to, whole);
	accumulate(&finding->cost_ns, portion_of(sum->cost_ns, from, to, whole));
	accumulate(&finding->idle_ns, portion_of(sum->idle_ns, from, to, whole));
	for (size_t i = 0; sum->shares && i < sum->shares->len; i++) {
		struct gpu_share share = g_array_index(sum->shares, struct gpu_share, i);

		share.ns = portion_of(share.ns, from, to, whole);
		shares_add(&finding->shares, share);
	}
	add_steps(finding, sum->worst->process, sum->steps);
}

/* The sums come with the worst instance first, which so describes its finding. */
static void merge(struct merger *merger, const struct sum *sum)
{
	const struct outlier *worst = sum->worst;
	g_autofree char *place =
		place_text(merger->summary->model->symbols, worst->process, stack_of(merger, sum))
			?: place_without_stack(sum);
	const char *subject = depends_on_place(worst) ? place : worst->subject;
	/* However samples show it, waiting at one place is one finding. */
	char *key = g_strdup_printf(
		"%c %d %d %s", '0' + sum->kind, sum->samples ? !!sum->waiting : sum->waiting,
		worst->cause,
		subject && !cause_has(worst->cause, TRAIT_SPANS_PLACES) ? subject : "");
	size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(merger->numbers, key));

	if (!number) {
		struct finding first = { .kind = sum->kind,
					 .cause = worst->cause,
					 .by_thread_place = true };

		first.key = keep_text(merger->analysis, g_strdup(key + 1));
		describe_worst(merger, &first, sum);
		describe_cause(merger, &first, sum);
		number = g_array_append_val(merger->findings, first)->len;
	}
	g_hash_table_insert(merger->numbers, key, GSIZE_TO_POINTER(number));
	g_hash_table_insert(merger->homes, (void *)sum, GSIZE_TO_POINTER(number));
	if (sum->samples || stack_owner(merger, sum)->is_origin)
		add_to_spot(merger, number - 1, place, sum);

	struct finding *finding = finding_at(merger, number);

	finding->samples += sum->samples;
	finding->by_thread_place &= has_thread_place(sum);
	estimates_merge(&finding->estimates, sum->estimates);
	add_portion(finding, sum, 0, 1, 1);
}

/* The finding that gets most also gets what cannot be divided: the worst instance, and the error.
 */
static void divide(struct merger *merger, const struct sum *sum, const GArray *likes)
{
	g_autoptr(GHashTable) votes = g_hash_table_new(NULL, NULL);
	int64_t whole = 0, given = 0;
	gsize most = 0;
	struct finding *first = NULL;

	for (size_t i = 0; i < likes->len; i++)
		whole += g_array_index(likes, struct like, i).samples;
	for (size_t i = 0; i < likes->len; i++) {
		const struct like *like = &g_array_index(likes, struct like, i);
		void *number = g_hash_table_lookup(merger->homes, like->sum);
		struct finding *finding = finding_at(merger, GPOINTER_TO_SIZE(number));
		gsize samples =
			GPOINTER_TO_SIZE(g_hash_table_lookup(votes, number)) + (gsize)like->samples;

		g_hash_table_insert(votes, number, GSIZE_TO_POINTER(samples));
		add_portion(finding, sum, given, given + like->samples, whole);
		given += like->samples;
		if (samples > most) {
			most = samples;
			first = finding;
		}
	}
	if (!first)
		return;
	first->samples += sum->samples;
	estimates_merge(&first->estimates, sum->estimates);
	if (sum->worst_ns > first->worst_ns)
		describe_worst(merger, first, sum);
}

static void merge_all(struct merger *merger, const GList *sums)
{
	g_autoptr(GHashTable) sampled = sampled_by_place(sums);
	g_autoptr(GPtrArray) all_likes = g_ptr_array_new();
	size_t index = 0;

	for (const GList *link = sums; link; link = link->next) {
		GArray *likes = sampled_like(sampled, link->data);

		g_ptr_array_add(all_likes, likes);
		if (!likes)
			merge(merger, link->data);
	}
	/* Only now do all the findings exist among which the rest are divided. */
	for (const GList *link = sums; link; link = link->next) {
		g_autoptr(GArray) likes = all_likes->pdata[index++];

		if (likes)
			divide(merger, link->data, likes);
	}
}

/*
 * The longest instances of what recurs are rare, but they are the same fault if they have its cause
 * and do not dwarf it. A cause that merely remains does not show that.
 */
bool finding_is_part_of(const struct finding *stall, const struct finding *recurring)
{
	return !cause_has(stall->cause, TRAIT_REMAINDER) &&
	       recurring->cost_ns >= stall->cost_ns / 2;
}

void finding_absorb(struct finding *kept, struct finding *gone)
{
	kept->count += gone->count;
	kept->samples += gone->samples;
	kept->steps = MAX(kept->steps, gone->steps);
	if (kept->process && gone->process)
		add_steps(kept, gone->process, gone->own_steps);
	accumulate(&kept->cost_ns, gone->cost_ns);
	accumulate(&kept->idle_ns, gone->idle_ns);
	errors_add(&kept->error_ns, gone->error_ns);
	estimates_merge(&kept->estimates, gone->estimates);
	g_clear_pointer(&gone->estimates, g_array_unref);
	shares_merge(&kept->shares, gone->shares);
	g_clear_pointer(&gone->shares, g_array_unref);
	g_clear_pointer(&gone->frames, g_free);
}

/* Returns the one that stays, which has the worse instance. */
static struct finding *join(struct finding *a, struct finding *b)
{
	struct finding *kept = a->worst_ns > b->worst_ns ? a : b;

	finding_absorb(kept, kept == a ? b : a);
	return kept;
}

static void join_recurring(void *key, void *number, void *pointer)
{
	struct merger *merger = pointer;
	struct finding *all = (struct finding *)merger->findings->data;
	struct finding *stall = &all[GPOINTER_TO_SIZE(number) - 1];

	if (*(char *)key != '0' + ACCOUNT_STALL)
		return;

	g_autofree char *other = g_strdup_printf("%c%s", '0' + ACCOUNT_RECURRING, (char *)key + 1);
	size_t found = GPOINTER_TO_SIZE(g_hash_table_lookup(merger->numbers, other));

	if (!found || !finding_is_part_of(stall, &all[found - 1]))
		return;
	join(stall, &all[found - 1])->kind = ACCOUNT_RECURRING;
}

static int compare_sums(const void *a, const void *b)
{
	const struct sum *left = a, *right = b;

	if (left->worst_ns != right->worst_ns)
		return COMPARE(right->worst_ns, left->worst_ns);
	if (left->worst->process != right->worst->process)
		return COMPARE(left->worst->process->index, right->worst->process->index);
	if (left->worst->end_ns != right->worst->end_ns)
		return COMPARE(left->worst->end_ns, right->worst->end_ns);
	if (left->worst->enter_ns != right->worst->enter_ns)
		return COMPARE(left->worst->enter_ns, right->worst->enter_ns);
	return COMPARE(left->kind * PHASE_COUNT + left->worst->phase,
		       right->kind * PHASE_COUNT + right->worst->phase);
}

static int compare_spots(const void *a, const void *b)
{
	const struct spot *left = a, *right = b;

	if (left->is_origin != right->is_origin)
		return COMPARE(right->is_origin, left->is_origin);
	return COMPARE(right->cost_ns, left->cost_ns) ?: compare_sums(left->worst, right->worst);
}

/* A finding is shown at its origin, or if it has samples at the line that cost most. */
static void move_to_costliest_spots(struct merger *merger)
{
	g_autoptr(GList) spots = g_list_sort(g_hash_table_get_values(merger->spots), compare_spots);
	bool *moved = g_new0(bool, merger->findings->len);

	for (const GList *link = spots; link; link = link->next) {
		const struct spot *spot = link->data;
		struct finding *finding =
			&g_array_index(merger->findings, struct finding, spot->finding);

		if (spot->is_origin && spot->cost_ns < finding->cost_ns / ORIGIN_PARTS)
			continue;
		if (!moved[spot->finding])
			describe_cause(merger, finding, spot->worst);
		moved[spot->finding] = true;
	}
	g_free(moved);
}

/* Gaps before a launch may recur, and yet seldom be in this place. */
static void demote_if_rare(struct finding *finding, uint64_t steps)
{
	if (finding->kind == ACCOUNT_RECURRING && finding->by_thread_place &&
	    !recurs(finding->steps, steps))
		finding->kind = ACCOUNT_STALL;
}

/* Findings that were kept apart may have come to read the same, and are then one. */
static void join_twins(struct merger *merger)
{
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (size_t number = 1; number <= merger->findings->len; number++) {
		struct finding *finding = finding_at(merger, number);

		demote_if_rare(finding, merger->analysis->loop.steady_steps);
		if (!finding->frames || !finding->by_thread_place ||
		    (finding->kind != ACCOUNT_STALL && finding->kind != ACCOUNT_RECURRING))
			continue;

		char *words = g_strdup_printf("%d %d %s\n%s", finding->kind, finding->cause,
					      finding->place, finding->culprit ?: "");
		struct finding *twin = g_hash_table_lookup(seen, words);

		g_hash_table_insert(seen, words, twin ? join(finding, twin) : finding);
	}
}

static bool has_own_stack(const struct sum *sum)
{
	return sum->place && sum->worst->stack && !sum->worst->stack_of_first_launch &&
	       !sum->worst->stack_of_earlier_call && !sum_is_placed(sum);
}

GArray *findings_merge(struct analysis *analysis, const struct summary *summary,
		       const struct accounts *accounts)
{
	g_autoptr(GList) sums = g_list_sort(g_hash_table_get_values(accounts->sums), compare_sums);
	g_autoptr(GHashTable) numbers =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) own_stack = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) homes = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) spots =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	struct merger merger = {
		analysis, summary, g_array_new(FALSE, TRUE, sizeof(struct finding)),
		numbers,  listed,  own_stack,
		homes,	  spots
	};

	for (size_t i = 0; i < analysis->outlier_count; i++)
		g_hash_table_insert(listed, analysis->originals->pdata[i], analysis->outliers[i]);
	for (const GList *link = g_list_last(sums); link; link = link->prev) {
		const struct sum *sum = link->data;

		if (has_own_stack(sum))
			g_hash_table_insert(own_stack, (void *)sum->place, sum->worst);
	}
	merge_all(&merger, sums);
	move_to_costliest_spots(&merger);
	g_hash_table_foreach(numbers, join_recurring, &merger);
	join_twins(&merger);
	for (size_t i = merger.findings->len; i--;)
		if (!g_array_index(merger.findings, struct finding, i).frames)
			g_array_remove_index(merger.findings, i);
	return merger.findings;
}
