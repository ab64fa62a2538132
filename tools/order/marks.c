#include "marks.h"

#include <inttypes.h>
#include <string.h>

#include "order.h"
#include "util/safe.h"

#define MAX_WAITING 65536
#define MAX_OPEN 256
#define MAX_STEP_NAMES 256
#define MAX_TEXT_BYTES 120
#define MAX_LABEL_BYTES 240

struct mark {
	int64_t at_ns;
	uint64_t id;
	int32_t tid;
	uint8_t kind;
	char *text;
	struct progress progress; /* once it is open */
	bool has_passed_hole;
};

static void free_step(void *pointer)
{
	histogram_clear(&((struct step_summary *)pointer)->duration);
	g_free(pointer);
}

GHashTable *steps_new(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_step);
}

static void clear_mark(void *mark)
{
	g_free(((struct mark *)mark)->text);
}

void marks_init(struct marks *marks, const struct order *order)
{
	marks->waiting = RING_OF(struct mark);
	marks->open = g_array_new(FALSE, FALSE, sizeof(struct mark));
	marks->order = order;
	marks->series = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
					      (GDestroyNotify)step_series_free);
	g_array_set_clear_func(marks->open, clear_mark);
}

void marks_clear(struct marks *marks)
{
	for (uint64_t i = marks->waiting.head; i < marks->waiting.tail; i++)
		clear_mark(ring_at(&marks->waiting, i));
	ring_clear(&marks->waiting);
	g_array_unref(marks->open);
	g_hash_table_destroy(marks->series);
	coverage_clear(&marks->idle);
}

/* Libraries put ranges around their own calls, which say nothing of the program's loop. */
static bool is_librarys(const char *text)
{
	static const char *const prefixes[] = {
		"cub::",   "thrust::", "cuda::", "aten::", "prims::", "autograd::", "c10d::",
		"torch::", "nccl",     "cudnn",	 "cublas", "Xla",     "Thunk:"
	};

	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
		if (g_str_has_prefix(text, prefixes[i]))
			return true;
	return false;
}

/* NULL if the job has too many names. */
static struct step_summary *summary_named(struct marks *marks, const char *name)
{
	GHashTable *steps = marks->order->job->steps;
	struct step_summary *step = g_hash_table_lookup(steps, name);

	if (!step && g_hash_table_size(steps) < MAX_STEP_NAMES) {
		step = g_new0(struct step_summary, 1);
		step->name = g_strdup(name);
		g_hash_table_insert(steps, (gpointer)step->name, step);
	}
	marks->too_many_names |= !step;
	return step;
}

static struct step_series *series_named(struct marks *marks, const char *name, bool is_range)
{
	struct step_series *series = g_hash_table_lookup(marks->series, name);

	if (!series) {
		series = step_series_new(name, marks->order);
		series->is_range = is_range;
		g_hash_table_insert(marks->series, series->name, series);
	}
	return series;
}

/* "step 17" and "ProfilerStep#18" are of the series "step" and "ProfilerStep". */
static void count_step(struct marks *marks, const struct mark *open, int64_t end_ns)
{
	const struct order *order = marks->order;
	bool is_range = open->kind != CUDALAT_MARK_STEP;
	char name[MAX_TEXT_BYTES + 1];
	size_t size = g_strlcpy(name, open->text, sizeof(name));

	if ((is_range && is_librarys(name)) || order_lacks(order, open->at_ns, end_ns))
		return;
	while (size > 1 && strchr("0123456789 #_:=-", name[size - 1]))
		name[--size] = '\0';

	struct step_summary *summary = summary_named(marks, name);

	if (!summary)
		return;

	struct step_series *series = series_named(marks, name, is_range);
	const char *digits = strpbrk(open->text + size, "0123456789");
	uint64_t number = digits ? g_ascii_strtoull(digits, NULL, 10) : series->marked;

	series->marked++;
	series->is_numbered = !is_range || digits;
	if (order_covers(order, open->at_ns) && order_covers(order, end_ns)) {
		histogram_add(&summary->duration, end_ns - open->at_ns);
		step_series_add(series, is_range ? number : open->id,
				&(struct step_boundary){ open->at_ns, open->progress },
				&(struct step_boundary){ end_ns, order->progress });
	}
	if (!is_range && (!marks->main_series || series->marked > marks->main_series->marked))
		marks->main_series = series;
	marks->step += series == marks->main_series;
}

static bool closes(const struct mark *mark, const struct mark *open)
{
	switch (open->kind) {
	case CUDALAT_MARK_PUSH:
		return mark->kind == CUDALAT_MARK_POP && mark->tid == open->tid &&
		       mark->id == open->id;
	case CUDALAT_MARK_START:
		return mark->kind == CUDALAT_MARK_END && mark->id == open->id;
	default:
		return mark->kind == CUDALAT_MARK_STEP &&
		       (open->has_passed_hole || !strcmp(mark->text, open->text));
	}
}

static bool is_outermost(const GArray *all, size_t index)
{
	const struct mark *open = &g_array_index(all, struct mark, 0);

	for (size_t i = 0; open[index].kind == CUDALAT_MARK_PUSH && i < index; i++)
		if (open[i].kind == CUDALAT_MARK_PUSH && open[i].tid == open[index].tid)
			return false;
	return true;
}

static void restart_series(G_GNUC_UNUSED void *name, void *series, G_GNUC_UNUSED void *unused)
{
	step_series_restart(series);
}

static void apply_state(struct marks *marks, const struct mark *mark)
{
	if (mark->kind == CUDALAT_MARK_STEADY && !marks->steady_ns) {
		marks->steady_ns = mark->at_ns;
		g_hash_table_foreach(marks->series, restart_series, NULL);
	} else if (mark->kind == CUDALAT_MARK_IDLE_BEGIN && !marks->idle_since_ns) {
		marks->idle_since_ns = mark->at_ns;
	} else if (mark->kind == CUDALAT_MARK_IDLE_END && marks->idle_since_ns) {
		coverage_add(&marks->idle, marks->idle_since_ns, mark->at_ns);
		marks->idle_since_ns = 0;
	}
}

/*
 * Whatever is open when a hole between excerpts begins may have ended in it. But thinning keeps a
 * hole's last mark of a step, so the latest step holds until such a mark comes, of any series.
 */
static void enter_hole(struct marks *marks)
{
	bool has_step = false;

	for (size_t i = marks->open->len; i--;) {
		struct mark *open = &g_array_index(marks->open, struct mark, i);

		if (open->kind == CUDALAT_MARK_STEP && !has_step)
			open->has_passed_hole = has_step = true;
		else
			g_array_remove_index(marks->open, i);
	}
	marks->idle_since_ns = 0;
}

static void pass_holes(struct marks *marks, int64_t ns)
{
	const struct model *model = marks->order->model;
	struct interval since = { MAX(marks->passed_ns, model->thinned.during.start),
				  MIN(ns, model->thinned.during.end) };

	marks->passed_ns = MAX(marks->passed_ns, ns);
	if (length(since) <= 0)
		return;
	if (!marks->is_in_hole && coverage_within(&model->trust.records_lost, since))
		enter_hole(marks);
	marks->is_in_hole = ns == since.end && coverage_within(&model->trust.records_lost,
							       (struct interval){ ns - 1, ns });
}

static void apply_next(struct marks *marks)
{
	struct mark *mark = ring_at(&marks->waiting, marks->waiting.head++);

	pass_holes(marks, mark->at_ns);
	/* The step that an excerpt lies in is marked before it. Another mark may lack its end. */
	if (marks->is_in_hole && mark->at_ns < marks->order->model->thinned.during.end &&
	    mark->kind != CUDALAT_MARK_STEP && mark->kind != CUDALAT_MARK_STEADY) {
		clear_mark(mark);
		return;
	}
	if (mark->kind > CUDALAT_MARK_STEP) {
		apply_state(marks, mark);
		return;
	}
	for (size_t i = marks->open->len; i--;) {
		const struct mark *open = &g_array_index(marks->open, struct mark, i);

		if (!closes(mark, open))
			continue;
		if (is_outermost(marks->open, i) && mark->at_ns >= open->at_ns)
			count_step(marks, open, mark->at_ns);
		g_array_remove_index(marks->open, i);
		break;
	}
	if (!mark->text)
		return;
	if (marks->open->len == MAX_OPEN) {
		g_array_remove_index(marks->open, 0);
		marks->too_many_open = true;
	}
	mark->progress = marks->order->progress;
	g_array_append_vals(marks->open, mark, 1);
}

bool marks_note(struct marks *marks, const struct cudalat_mark *event)
{
	if (!is_time(event->at_ns) || event->kind > CUDALAT_MARK_IDLE_END)
		return false;
	if (event->kind == CUDALAT_MARK_INSTANT)
		return true;
	if (ring_count(&marks->waiting) == MAX_WAITING)
		apply_next(marks);

	bool opens = event->kind == CUDALAT_MARK_PUSH || event->kind == CUDALAT_MARK_START ||
		     event->kind == CUDALAT_MARK_STEP;

	*(struct mark *)ring_insert(&marks->waiting, event->at_ns) = (struct mark){
		event->at_ns,
		event->id,
		event->tid,
		event->kind,
		opens ? end_at_character(g_strndup(event->text ? event->text : "", MAX_TEXT_BYTES))
		      : NULL,
		.progress = { 0 },
	};
	return true;
}

void marks_advance(struct marks *marks, int64_t ns)
{
	struct ring *waiting = &marks->waiting;

	while (ring_count(waiting) && ((struct mark *)ring_at(waiting, waiting->head))->at_ns <= ns)
		apply_next(marks);
	pass_holes(marks, ns);
}

bool marks_end_idle(const struct marks *marks)
{
	for (uint64_t i = marks->waiting.tail; i > marks->waiting.head; i--) {
		const struct mark *mark = ring_at(&marks->waiting, i - 1);

		if (mark->kind == CUDALAT_MARK_IDLE_BEGIN || mark->kind == CUDALAT_MARK_IDLE_END)
			return mark->kind == CUDALAT_MARK_IDLE_BEGIN;
	}
	return marks->idle_since_ns;
}

struct pieces marks_idle_within(const struct marks *marks, struct interval interval)
{
	const struct coverage *idle = &marks->idle;
	struct pieces pieces = { 0 };
	size_t first = idle->count;

	while (first && idle->items[first - 1].end > interval.start)
		first--;
	for (size_t i = first; i < idle->count; i++)
		pieces_add(&pieces, MAX(idle->items[i].start, interval.start),
			   MIN(idle->items[i].end, interval.end));
	if (marks->idle_since_ns)
		pieces_add(&pieces, MAX(marks->idle_since_ns, interval.start), interval.end);
	return pieces;
}

/* Steps hold for the whole process, and come first. */
char *marks_label(const struct marks *marks, int32_t tid)
{
	if (!marks->open->len)
		return NULL;

	GString *label = g_string_new(NULL);

	for (int steps = 1; steps >= 0; steps--) {
		for (size_t i = 0; i < marks->open->len && label->len < MAX_LABEL_BYTES; i++) {
			const struct mark *open = &g_array_index(marks->open, struct mark, i);
			bool is_step = open->kind == CUDALAT_MARK_STEP;

			if (is_step != steps || (!is_step && open->tid != tid))
				continue;
			g_string_append_printf(label, "%s%s", label->len ? " > " : "", open->text);
			if (is_step)
				g_string_append_printf(label, " %" PRIu64, open->id);
		}
	}
	return g_string_free(label, !label->len);
}
