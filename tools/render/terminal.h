/* Lays out headings and tables as text that fits the terminal, or else 100 columns. */
#ifndef RENDER_TERMINAL_H
#define RENDER_TERMINAL_H

#include <stdio.h>

#include "table.h"

/* Where lines are not scarce, about so much of one text is shown. */
#define MAX_TEXT_COLUMNS 500

struct terminal {
	FILE *file; /* NULL only counts the lines */
	bool colour;
	size_t width;
	size_t max_lines; /* for one wrapped text; 0 for no limit */
	size_t lines;	  /* so far */
};

struct terminal terminal_for(FILE *file);

void print_blank_line(struct terminal *terminal);
/* A paragraph, which is made safe. */
void print_text(struct terminal *terminal, size_t indent, enum tone tone, const char *text);
/* The same for an array of texts. Lines end between them where they can. */
void print_items(struct terminal *terminal, size_t indent, const char *separator,
		 const GPtrArray *items);
/* Begins a section. `title` is the tool's own; the rest is made safe. */
void print_heading(struct terminal *terminal, const char *title, const char *format, ...)
	G_GNUC_PRINTF(3, 4);
/* Prints the table, if it has rows, and frees it. */
void print_table(struct terminal *terminal, struct table *table);
/* The same, after a blank line. */
void print_table_apart(struct terminal *terminal, struct table *table);

/* The part of a safe text that shows in these columns. For g_free(). */
char *cut_columns(const char *text, size_t first, size_t count);

/* One character of a height from 0 to 1, or a space if negative. Blocks need a UTF-8 locale. */
const char *terminal_block(double height);

#endif
