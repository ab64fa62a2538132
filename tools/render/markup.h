/* Builds HTML and SVG. Text from a trace may enter only through element() and markup_table(). */
#ifndef RENDER_MARKUP_H
#define RENDER_MARKUP_H

#include "table.h"

/* For the tool's own tags, words and numbers. */
#define markup g_string_append_printf

/* `tag` may carry attributes, as "p class=quiet". The text is made safe, cut and escaped. */
void element(GString *page, const char *tag, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Fills the last cell of a row, which is counted from 0 with the headings. */
typedef void draw_cell(GString *page, size_t row, const void *context);

/* Writes the table, if it has rows, and frees it. `draw` may be NULL. */
void markup_table(GString *page, struct table *table, draw_cell *draw, const void *context);

#endif
