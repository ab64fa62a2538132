#include "board.h"

#include "util/safe.h"
#include "words.h"

#define MAX_EVENTS 500
#define MAX_ENDED 16
#define PROGRAM_CHARACTERS 30

static const char *const state_names[] = { "running", "waiting", "hung", "ended" };
static const enum process_state state_order[] = { STATE_HUNG, STATE_RUNNING, STATE_WAITING,
						  STATE_ENDED };

struct listed {
	enum process_state state;
	GPtrArray *rows;
};

static void free_listed(void *pointer)
{
	g_ptr_array_unref(((struct listed *)pointer)->rows);
	g_free(pointer);
}

static int compare_numbers(const void *a, const void *b, G_GNUC_UNUSED void *unused)
{
	return COMPARE(GPOINTER_TO_SIZE(a), GPOINTER_TO_SIZE(b));
}

void board_init(struct board *board, int64_t least_ns)
{
	*board = (struct board){
		.least_ns = least_ns,
		.processes = g_tree_new_full(compare_numbers, NULL, NULL, free_listed),
	};
}

void board_clear(struct board *board)
{
	symbols_free(board->symbols);
	g_tree_unref(board->processes);
	g_queue_clear(&board->ended);
	g_queue_clear_full(&board->events, (GDestroyNotify)event_unref);
	g_free(board->warning);
}

static void take_event(struct live_event *event, struct symbols *symbols, void *pointer)
{
	struct board *board = pointer;

	symbols_free(board->symbols);
	board->symbols = symbols_ref(symbols);
	if (event->kind == EVENT_HANG ||
	    (event->kind == EVENT_STALL && event->stall.lost_ns >= board->least_ns))
		g_queue_push_head(&board->events, event_ref(event));
	if (board->events.length > MAX_EVENTS)
		event_unref(g_queue_pop_tail(&board->events));
}

static void append_ledger(GString *row, const struct ledger *ledger)
{
	static const int widths[ACCOUNT_COUNT] = { 4, 5, 5, 6, 4, 4, 4 };

	for (int account = 0; account < ACCOUNT_COUNT; account++) {
		double share =
			100.0 * (double)ledger->ns[account] / (double)MAX(ledger->span_ns, 1);

		if (ledger->ns[account] <= 0)
			g_string_append_printf(row, " %*s", widths[account], "-");
		else if (share < 1)
			g_string_append_printf(row, " %*s", widths[account], "<1%");
		else
			g_string_append_printf(row, " %*.0f%%", widths[account] - 1, share);
	}
}

static void append_quantile(GString *row, const struct histogram *histogram, double share)
{
	g_string_append_printf(row, " %8s",
			       histogram->count
				       ? format_duration(histogram_quantile(histogram, share)).text
				       : "-");
}

/* The cause of most idle time in stalls and recurring gaps. */
static void append_main_cause(GString *row, const struct gpu_status *gpu)
{
	int64_t most_ns = 0;
	const char *name = NULL;

	for (int cause = 0; cause < CAUSE_COUNT; cause++) {
		int64_t ns = gpu->cause_ns[ACCOUNT_STALL][cause] +
			     gpu->cause_ns[ACCOUNT_RECURRING][cause];

		if (ns > most_ns) {
			most_ns = ns;
			name = cause_name(cause);
		}
	}
	if (name)
		g_string_append_printf(row, ", %s", name);
}

static char *make_row(const struct live_update *update, const struct gpu_status *gpu)
{
	g_autoptr(GString) row = g_string_new(NULL);
	g_autofree char *program = abridge(update->process->program, PROGRAM_CHARACTERS);

	g_string_printf(row, "%-11s %3s %-7s", process_label(update->process).text,
			gpu->ordinal < 0 ? "-" : format_count(gpu->ordinal).text,
			state_names[update->state]);
	append_ledger(row, &gpu->ledger);
	append_quantile(row, &update->status->steps, 0.5);
	append_quantile(row, &update->status->queues, 0.99);
	g_string_append_printf(row, "  %s", program);
	append_main_cause(row, gpu);
	return safe_text(row->str);
}

static void take_update(const struct live_update *update, void *pointer)
{
	static const struct gpu_status unused = { .ordinal = -1 };
	struct board *board = pointer;
	const GArray *gpus = update->status->gpus;
	void *key = GSIZE_TO_POINTER(update->number);
	struct listed *listed = g_new(struct listed, 1);

	*listed = (struct listed){ update->state, g_ptr_array_new_with_free_func(g_free) };
	for (size_t i = 0; i < gpus->len; i++)
		g_ptr_array_add(listed->rows,
				make_row(update, &g_array_index(gpus, struct gpu_status, i)));
	if (!gpus->len)
		g_ptr_array_add(listed->rows, make_row(update, &unused));
	g_tree_insert(board->processes, key, listed);
	if (update->is_last)
		g_queue_push_head(&board->ended, key);
	if (board->ended.length > MAX_ENDED)
		g_tree_remove(board->processes, g_queue_pop_tail(&board->ended));
}

static void take_warning(const char *text, void *pointer)
{
	struct board *board = pointer;

	g_free(board->warning);
	board->warning = safe_text(text);
}

struct observer board_observer(struct board *board)
{
	return (struct observer){ take_event, take_update, take_warning, board };
}

static gboolean add_to_list(G_GNUC_UNUSED void *key, void *listed, void *all)
{
	g_ptr_array_add(all, listed);
	return FALSE;
}

static GPtrArray *list_processes(const struct board *board)
{
	GPtrArray *all = g_ptr_array_new();

	g_tree_foreach(board->processes, add_to_list, all);
	return all;
}

char *board_summary(const struct board *board)
{
	g_autoptr(GPtrArray) all = list_processes(board);
	GString *text = g_string_new(all->len ? "" : "no process yet");
	size_t counts[G_N_ELEMENTS(state_names)] = { 0 };

	for (size_t i = 0; i < all->len; i++)
		counts[((struct listed *)all->pdata[i])->state]++;
	for (size_t state = 0; state < G_N_ELEMENTS(counts); state++)
		if (counts[state])
			append_item(text, "%zu %s", counts[state], state_names[state]);
	return g_string_free(text, FALSE);
}

GPtrArray *board_rows(const struct board *board)
{
	g_autoptr(GPtrArray) all = list_processes(board);
	GPtrArray *rows = g_ptr_array_new();

	for (size_t place = 0; place < G_N_ELEMENTS(state_order); place++) {
		for (size_t i = 0; i < all->len; i++) {
			const struct listed *listed = all->pdata[i];

			if (listed->state == state_order[place])
				g_ptr_array_extend(rows, listed->rows, NULL, NULL);
		}
	}
	return rows;
}
