#include "terminal.h"

#include <math.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "util/safe.h"

#define FILE_WIDTH 100
#define LEAST_WIDTH 20
#define MOST_WIDTH 140
/* In less room than this, text goes under its label, and a table's rows become sentences. */
#define LEAST_TEXT_WIDTH 28
#define LEAST_NAME_WIDTH 16
#define GUTTER 2
#define BAR_WIDTH 24
#define MAX_COLUMNS 32
#define ELLIPSIS "..."
#define ELLIPSIS_WIDTH (sizeof(ELLIPSIS) - 1)

static size_t width_for(FILE *file)
{
	const char *columns = g_getenv("COLUMNS");
	struct winsize size;
	guint64 width;

	if (!columns || !g_ascii_string_to_unsigned(columns, 10, 1, G_MAXUINT, &width, NULL))
		width = !ioctl(fileno(file), TIOCGWINSZ, &size) && size.ws_col ? size.ws_col
									       : FILE_WIDTH;
	return CLAMP(width, LEAST_WIDTH, MOST_WIDTH);
}

struct terminal terminal_for(FILE *file)
{
	const char *no_colour = g_getenv("NO_COLOR");

	return (struct terminal){
		.file = file,
		.width = width_for(file),
		.colour = isatty(fileno(file)) && !(no_colour && *no_colour) &&
			  g_strcmp0(g_getenv("TERM"), "dumb") != 0,
	};
}

const char *terminal_block(double height)
{
	static const char *const blocks[2][8] = {
		{ ".", ".", ":", ":", "|", "|", "#", "#" },
		{ "\u2581", "\u2582", "\u2583", "\u2584", "\u2585", "\u2586", "\u2587", "\u2588" },
	};

	return height < 0 ? " " : blocks[g_get_charset(NULL) ? 1 : 0][lround(7 * height)];
}

static size_t width_at(const char *text)
{
	gunichar character = g_utf8_get_char(text);

	return g_unichar_iszerowidth(character) ? 0 : g_unichar_iswide(character) ? 2 : 1;
}

static size_t width_of(const char *text)
{
	size_t width = 0;

	for (; *text; text = g_utf8_next_char(text))
		width += width_at(text);
	return width;
}

/* The end of as much of the text as fits. */
static const char *fitting(const char *text, size_t width)
{
	for (; *text && width_at(text) <= width; text = g_utf8_next_char(text))
		width -= width_at(text);
	return text;
}

char *cut_columns(const char *text, size_t first, size_t count)
{
	const char *start = fitting(text, first);
	g_autofree char *before = g_strndup(text, start - text);
	bool halves_one = *start && count && width_of(before) < first;

	if (halves_one)
		start = g_utf8_next_char(start);
	return g_strdup_printf("%s%.*s", halves_one ? " " : "",
			       (int)(fitting(start, count - halves_one) - start), start);
}

/* Cuts the middle out: kernels' names differ at either end. */
static char *cut_to(const char *text, size_t width)
{
	size_t full = width_of(text), kept = width - MIN(width, ELLIPSIS_WIDTH);
	const char *tail;

	if (full <= width)
		return g_strdup(text);
	tail = fitting(text, full - (kept - kept / 3));
	if (width_of(tail) > kept - kept / 3)
		tail = g_utf8_next_char(tail);
	return g_strdup_printf("%.*s" ELLIPSIS "%s", (int)(fitting(text, kept / 3) - text), text,
			       tail);
}

static void append(const struct terminal *terminal, GString *line, enum tone tone, const char *text,
		   size_t bytes)
{
	static const char *const codes[] = {
		[TONE_QUIET] = "2", [TONE_STRONG] = "1", [TONE_GOOD] = "32", [TONE_WARNING] = "33"
	};

	if (terminal->colour && codes[tone] && bytes)
		g_string_append_printf(line, "\033[%sm%.*s\033[0m", codes[tone], (int)bytes, text);
	else
		g_string_append_len(line, text, (gssize)bytes);
}

static void pad(GString *line, size_t width)
{
	g_string_append_printf(line, "%*s", (int)width, "");
}

static void end_line(struct terminal *terminal, GString *line)
{
	if (terminal->file)
		fprintf(terminal->file, "%s\n", g_strchomp(line->str));
	g_string_truncate(line, 0);
	terminal->lines++;
}

void print_blank_line(struct terminal *terminal)
{
	if (terminal->file)
		fputc('\n', terminal->file);
	terminal->lines++;
}

/* Where to end a line of `room` columns, which cannot hold all of the text. */
static const char *line_end(const char *text, size_t room)
{
	const char *end = fitting(text, room);
	const char *space = memrchr(text, ' ', (size_t)(end - text) + 1);

	if (space && space > text) {
		const char *earlier = memrchr(text, ' ', (size_t)(space - text));
		bool is_unit = strspn(space + 1, "numsih") == strcspn(space + 1, " ,;:.)");

		/* Not between a number and its unit. */
		return earlier && is_unit && g_ascii_isdigit(space[-1]) ? earlier : space;
	}
	/* One word is too long: a path breaks after a slash, and a name between its parts. */
	for (const char *marks = "/,<:_-"; *marks; marks++) {
		const char *mark = memrchr(text, *marks, (size_t)(end - text));

		if (mark && mark > text)
			return mark + 1;
	}
	return end;
}

/* Ends a line that is `used` wide so far with the text, and goes on at `indent` as needed. */
static void wrap(struct terminal *terminal, GString *line, size_t used, size_t indent,
		 enum tone tone, const char *text)
{
	for (size_t lines = 1; *fitting(text, terminal->width - used); lines++) {
		size_t room = terminal->width - used;
		const char *end;

		if (lines == terminal->max_lines) {
			end = line_end(text, room - ELLIPSIS_WIDTH);
			append(terminal, line, tone, text, (size_t)(end - text));
			text = ELLIPSIS;
			break;
		}
		end = line_end(text, room);
		append(terminal, line, tone, text, (size_t)(end - text));
		text = end + strspn(end, " ");
		if (!*text)
			break;
		end_line(terminal, line);
		pad(line, used = indent);
	}
	append(terminal, line, tone, text, strlen(text));
	end_line(terminal, line);
}

void print_text(struct terminal *terminal, size_t indent, enum tone tone, const char *text)
{
	g_autoptr(GString) line = g_string_new(NULL);
	g_autofree char *safe = safe_text(text);

	pad(line, indent);
	wrap(terminal, line, indent, indent, tone, safe);
}

void print_items(struct terminal *terminal, size_t indent, const char *separator,
		 const GPtrArray *items)
{
	g_autoptr(GString) line = g_string_new(NULL);

	for (size_t i = 0; i < items->len; i++) {
		g_autofree char *item = safe_text(items->pdata[i]);

		if (line->len && indent + width_of(line->str) + width_of(item) >= terminal->width) {
			print_text(terminal, indent, TONE_PLAIN, g_strchomp(line->str));
			g_string_truncate(line, 0);
		}
		g_string_append_printf(line, "%s%s", item, i + 1 < items->len ? separator : "");
	}
	if (line->len)
		print_text(terminal, indent, TONE_PLAIN, line->str);
}

void print_heading(struct terminal *terminal, const char *title, const char *format, ...)
{
	g_autoptr(GString) line = g_string_new(NULL);
	g_autofree char *text = FORMATTED(format);
	g_autofree char *safe = safe_text(text);
	size_t used = strlen(title) + GUTTER;
	bool cramped = used + LEAST_TEXT_WIDTH > terminal->width;

	if (terminal->lines)
		print_blank_line(terminal);
	append(terminal, line, TONE_STRONG, title, strlen(title));
	if (*safe && used + LEAST_WIDTH / 2 > terminal->width) {
		end_line(terminal, line);
		used = GUTTER;
	}
	pad(line, GUTTER);
	wrap(terminal, line, MIN(used, terminal->width), cramped ? GUTTER : used, TONE_PLAIN, safe);
}

/* Gives each column what it needs, then takes from the widest name. False if they cannot fit. */
static bool measure(const struct table *table, size_t room, size_t widths[])
{
	size_t total = GUTTER * (table->columns - 1), last = table->columns - 1;

	for (size_t column = 0; column < table->columns; column++) {
		for (size_t row = 0; row < table_rows(table); row++)
			widths[column] =
				MAX(widths[column], width_of(table_cell(table, row, column)->text));
		if (table->prose && column == last)
			widths[column] = MIN(widths[column], LEAST_TEXT_WIDTH);
		total += widths[column];
	}
	for (; total > room && !table->prose; total--) {
		size_t widest = 0;

		for (size_t column = 1; column < table->columns; column++)
			if (widths[column] > widths[widest])
				widest = column;
		if (widths[widest] <= LEAST_NAME_WIDTH)
			break;
		widths[widest]--;
	}
	return total <= room;
}

/* In place of the empty last cell, in the room that is left. */
static void append_bar(GString *line, size_t room, double length)
{
	g_string_truncate(line, line->len - GUTTER);
	for (long i = lround(length * (double)MIN(BAR_WIDTH, room)); i > 0; i--)
		g_string_append(line, terminal_block(0.85));
}

static void print_aligned(struct terminal *terminal, const struct table *table, size_t row,
			  size_t indent, const size_t widths[])
{
	const struct cell *end = table_cell(table, row, table->columns - 1);
	g_autoptr(GString) line = g_string_new(NULL);
	size_t at = indent;

	pad(line, indent);
	for (size_t column = 0; column < table->columns - table->prose; column++) {
		const struct cell *cell = table_cell(table, row, column);
		g_autofree char *text = cut_to(cell->text, widths[column]);
		size_t room = widths[column] - MIN(widths[column], width_of(text));
		bool right = table->numeric >> column & 1;

		pad(line, right ? room : 0);
		append(terminal, line, cell->tone, text, strlen(text));
		pad(line, (right ? 0 : room) + GUTTER);
		at += widths[column] + GUTTER;
	}
	if (end->bar > 0)
		append_bar(line, terminal->width - (at - GUTTER), end->bar);
	if (table->prose)
		wrap(terminal, line, at, at, end->tone, end->text);
	else
		end_line(terminal, line);
}

/* A row as running text, in which each number follows its heading. */
static void print_unaligned(struct terminal *terminal, const struct table *table, size_t row,
			    size_t indent)
{
	g_autoptr(GString) line = g_string_new(NULL);
	g_autoptr(GString) text = g_string_new(NULL);

	for (size_t column = 0; column < table->columns; column++) {
		const char *words = table_cell(table, row, column)->text;

		if (*words && table->headed && table->numeric >> column & 1)
			g_string_append_printf(text, "%s ", table_cell(table, 0, column)->text);
		if (*words)
			g_string_append_printf(text, "%s  ", words);
	}
	pad(line, indent);
	wrap(terminal, line, indent, indent + GUTTER,
	     table_cell(table, row, table->columns - 1)->tone, g_strchomp(text->str));
}

static void print_rows(struct terminal *terminal, const struct table *table, size_t indent)
{
	size_t widths[MAX_COLUMNS] = { 0 };
	bool aligned = measure(table, terminal->width - indent, widths);
	size_t inner = indent + widths[0] + GUTTER;

	if (!aligned || inner + 2 * (size_t)LEAST_TEXT_WIDTH > terminal->width)
		inner = indent + GUTTER;
	for (size_t row = aligned ? 0 : table->headed; row < table_rows(table); row++) {
		const struct table *details = table_cell(table, row, table->columns - 1)->details;

		if (aligned)
			print_aligned(terminal, table, row, indent, widths);
		else
			print_unaligned(terminal, table, row, indent);
		if (details)
			print_rows(terminal, details, inner);
	}
}

void print_table(struct terminal *terminal, struct table *table)
{
	if (!table_is_empty(table))
		print_rows(terminal, table, GUTTER);
	table_free(table);
}

void print_table_apart(struct terminal *terminal, struct table *table)
{
	if (!table_is_empty(table))
		print_blank_line(terminal);
	print_table(terminal, table);
}
