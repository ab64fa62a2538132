#include "markup.h"

#include <string.h>

#include "util/safe.h"

/* With bounded rows, this bounds the page. */
#define MAX_CHARACTERS 500

static char *escape(const char *text)
{
	g_autofree char *safe = safe_text(text);
	const char *end =
		g_utf8_offset_to_pointer(safe, MIN(g_utf8_strlen(safe, -1), MAX_CHARACTERS));
	g_autofree char *escaped = g_markup_escape_text(safe, end - safe);

	return g_strconcat(escaped, *end ? "..." : "", NULL);
}

void element(GString *page, const char *tag, const char *format, ...)
{
	g_autofree char *text = FORMATTED(format);
	g_autofree char *escaped = escape(text);

	markup(page, "<%s>%s</%.*s>", tag, escaped, (int)strcspn(tag, " "), tag);
}

void tipped_paragraph(GString *page, const char *text)
{
	g_autofree char *escaped = escape(text);

	markup(page, "<p title='%s'>%s</p>", escaped, escaped);
}

static void markup_cell(GString *page, const struct table *table, size_t row, size_t column)
{
	static const char *const tones[] = {
		[TONE_PLAIN] = "",     [TONE_QUIET] = " quiet",	    [TONE_STRONG] = " strong",
		[TONE_GOOD] = " good", [TONE_WARNING] = " warning",
	};
	const struct cell *cell = table_cell(table, row, column);
	const char *kind = column + 1 < table->columns ? "word" : "rest";
	g_autofree char *tag =
		g_strdup_printf("%s class='%s%s'", table->headed && row == 0 ? "th" : "td",
				table->numeric >> column & 1 ? "number" : kind, tones[cell->tone]);

	if (cell->bar > 0)
		markup(page,
		       "<td class=picture><div class='bar hue%d' style='width:%.1f%%'></div></td>",
		       cell->hue, 100 * cell->bar);
	else
		element(page, tag, "%s", cell->text);
}

void markup_rows(GString *page, const struct table *table, draw_cell *draw, const void *context)
{
	if (table_is_empty(table))
		return;
	markup(page, "<div class=scroll><table class=%s>", table->headed ? "figures" : "facts");
	for (size_t row = 0; row < table_rows(table); row++) {
		markup(page, "<tr>");
		for (size_t column = 0; column < table->columns - (draw != NULL); column++)
			markup_cell(page, table, row, column);
		if (draw) {
			markup(page, "<td class=picture>");
			draw(page, row, context);
			markup(page, "</td>");
		}
		markup(page, "</tr>\n");
	}
	markup(page, "</table></div>\n");
}

void markup_table(GString *page, struct table *table, draw_cell *draw, const void *context)
{
	markup_rows(page, table, draw, context);
	table_free(table);
}
