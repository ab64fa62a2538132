#include "screen.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define NCURSES_NOMACROS
#include <curses.h>

#include "util/units.h"

#define ESCAPE 27
#define ESCAPE_DELAY_MS 50
#define LEAST_WIDTH 40
#define PAN_COLUMNS 20
/* The title, two headings, a blank line and the keys. */
#define FIXED_LINES 5

struct screen_view {
	SCREEN *terminal;
	struct board *board;
	int first_row, rows_shown;
	int first_column;
	bool is_cut; /* some line of the lists goes on past the right edge */
	/* It stays chosen as newer ones come. NULL stands for the latest. */
	struct live_event *chosen;
	bool is_open;
	int first_detail;
};

struct screen_view *screen_open(struct board *board, struct error *error)
{
	struct screen_view *view;
	SCREEN *terminal;

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO)) {
		fail(error, "top needs a terminal; `cudalat watch` prints lines");
		return NULL;
	}
	terminal = newterm(NULL, stdout, stdin);
	if (!terminal) {
		fail(error, "the terminal type '%s' is unknown here; try TERM=xterm",
		     g_getenv("TERM") ?: "");
		return NULL;
	}
	/* curses misses a resize between its look at the size and its taking over of the signal. */
	raise(SIGWINCH);
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	set_escdelay(ESCAPE_DELAY_MS);
	view = g_new(struct screen_view, 1);
	*view = (struct screen_view){ .terminal = terminal, .board = board };
	return view;
}

void screen_close(struct screen_view *view)
{
	endwin();
	delscreen(view->terminal);
	g_clear_pointer(&view->chosen, event_unref);
	g_free(view);
}

/* Outside a UTF-8 locale, curses spells bytes out. Inserted, they cannot wrap. */
static void put_line(int line, attr_t look, const char *text)
{
	g_autofree char *part = cut_columns(text, 0, COLS);

	if (line >= LINES)
		return;
	mvinsstr(line, 0, part);
	if (look != A_NORMAL)
		mvchgat(line, 0, -1, look, 0, NULL);
}

/* The first `fixed` columns stay, while Left and Right move the rest. */
static void put_panned(struct screen_view *view, int line, attr_t look, const char *text, int fixed)
{
	g_autofree char *head = cut_columns(text, 0, fixed);
	g_autofree char *rest = cut_columns(text, fixed + view->first_column, SIZE_MAX);
	g_autofree char *panned = g_strconcat(head, rest, NULL);
	g_autofree char *beyond = cut_columns(panned, COLS, SIZE_MAX);

	view->is_cut |= *beyond != '\0';
	put_line(line, look, panned);
}

/* Returns the next free line. */
static int draw_rows(struct screen_view *view, int line)
{
	g_autoptr(GPtrArray) rows = board_rows(view->board);
	int count = (int)rows->len;

	view->rows_shown = MIN(count, MAX((LINES - FIXED_LINES) * 2 / 3, 1));
	view->first_row = CLAMP(view->first_row, 0, count - view->rows_shown);
	put_panned(view, line++, A_REVERSE, BOARD_HEADINGS, BOARD_NAME_COLUMNS);
	for (int i = 0; i < view->rows_shown; i++)
		put_panned(view, line++, A_NORMAL, rows->pdata[view->first_row + i],
			   BOARD_NAME_COLUMNS);
	if (view->rows_shown < count) {
		g_autofree char *more = g_strdup_printf(
			"rows %d to %d of %d; PgUp and PgDn show others", view->first_row + 1,
			view->first_row + view->rows_shown, count);

		put_line(line, A_DIM, more);
	}
	return line + 1;
}

/* One that has left the list counts as the oldest. */
static int chosen_index(const struct screen_view *view)
{
	GQueue *events = &view->board->events;
	int index = view->chosen ? g_queue_index(events, view->chosen) : 0;

	return index < 0 ? (int)events->length - 1 : index;
}

static void draw_events(struct screen_view *view, int line)
{
	struct board *board = view->board;
	g_autofree char *heading = g_strdup_printf("LATEST HANGS, AND STALLS OF %s OR MORE",
						   format_duration(board->least_ns).text);
	int chosen = chosen_index(view), index = MAX(chosen - (LINES - line - 3), 0);

	put_line(line++, A_REVERSE, heading);
	for (const GList *link = g_queue_peek_nth_link(&board->events, index);
	     link && line < LINES - 1; link = link->next, index++) {
		g_autofree char *text = event_line(board->symbols, link->data);
		g_autofree char *marked = g_strconcat(index == chosen ? "> " : "  ", text, NULL);

		put_panned(view, line++, index == chosen ? A_BOLD : A_NORMAL, marked, strlen("> "));
	}
}

static void draw_details(struct screen_view *view)
{
	g_autofree char *text = NULL;
	g_auto(GStrv) all = NULL;
	size_t bytes;
	struct terminal page = { .file = open_memstream(&text, &bytes),
				 .width = MAX(COLS, LEAST_WIDTH) };
	int room = LINES - 2, count;

	event_details(view->board->symbols, &page, view->chosen);
	fclose(page.file);
	all = g_strsplit(g_strstrip(text), "\n", -1);
	count = (int)g_strv_length(all);
	view->first_detail = CLAMP(view->first_detail, 0, MAX(count - room, 0));
	for (int i = 0; i < MIN(room, count); i++)
		put_line(1 + i, A_NORMAL, all[view->first_detail + i]);
}

void screen_draw(struct screen_view *view, bool has_caught_up)
{
	const char *warning = view->board->warning;
	g_autofree char *summary = board_summary(view->board);
	g_autofree char *title =
		g_strconcat("cudalat top: ", summary, has_caught_up ? "" : "; catching up",
			    warning ? "; left out " : NULL, warning, NULL);

	erase();
	view->is_cut = false;
	put_line(0, A_BOLD, title);
	if (view->is_open)
		draw_details(view);
	else
		draw_events(view, draw_rows(view, 1));
	move(LINES - 1, 0);
	clrtoeol();
	put_line(LINES - 1, A_DIM,
		 view->is_open ? "q: quit   Esc: back   Up, Down: scroll"
			       : "q: quit   Enter: open   Up, Down: choose   Left, Right: pan   "
				 "Esc: the latest");
	refresh();
}

static void choose(struct screen_view *view, int index)
{
	GQueue *events = &view->board->events;
	struct live_event *event =
		g_queue_peek_nth(events, CLAMP(index, 0, (int)events->length - 1));

	g_clear_pointer(&view->chosen, event_unref);
	view->chosen = event ? event_ref(event) : NULL;
}

static void go_by_line(struct screen_view *view, int way)
{
	if (view->is_open)
		view->first_detail += way;
	else
		choose(view, chosen_index(view) + way);
}

static void go_by_page(struct screen_view *view, int way)
{
	if (view->is_open)
		view->first_detail += way * (LINES - 2);
	else
		view->first_row += way * view->rows_shown;
}

static void take_key(struct screen_view *view, int key)
{
	if (key == KEY_UP || key == 'k' || key == KEY_DOWN || key == 'j') {
		go_by_line(view, key == KEY_UP || key == 'k' ? -1 : 1);
	} else if (key == KEY_PPAGE || key == KEY_NPAGE) {
		go_by_page(view, key == KEY_PPAGE ? -1 : 1);
	} else if (key == KEY_LEFT || key == 'h') {
		view->first_column = MAX(view->first_column - PAN_COLUMNS, 0);
	} else if (key == KEY_RIGHT || key == 'l') {
		view->first_column += view->is_cut ? PAN_COLUMNS : 0;
	} else if (view->is_open && (key == ESCAPE || key == '\n' || key == KEY_ENTER)) {
		view->is_open = false;
	} else if (key == ESCAPE) {
		g_clear_pointer(&view->chosen, event_unref);
	} else if (key == '\n' || key == KEY_ENTER) {
		choose(view, chosen_index(view));
		view->is_open = view->chosen;
		view->first_detail = 0;
	}
}

bool screen_take_keys(struct screen_view *view)
{
	for (int key; (key = getch()) != ERR;) {
		if (key == 'q')
			return false;
		take_key(view, key);
	}
	return true;
}
