/* Lays out headings and tables as text of at most 100 columns. */
#ifndef RENDER_TERMINAL_H
#define RENDER_TERMINAL_H

#include <stdio.h>

#include "table.h"

struct terminal {
	FILE *file;
	bool colour;
	size_t max_lines; /* for one wrapped text; 0 for no limit */
	bool begun;
};

struct terminal terminal_for(FILE *file);

/* Begins a section. `title` is the tool's own; the rest is made safe. */
void print_heading(struct terminal *terminal, const char *title, const char *format, ...)
	G_GNUC_PRINTF(3, 4);
/* Prints the table, if it has rows, and frees it. */
void print_table(struct terminal *terminal, struct table *table);
/* The same, after a blank line. */
void print_table_apart(struct terminal *terminal, struct table *table);

/* One character of a height from 0 to 1, or a space if negative. Blocks need a UTF-8 locale. */
const char *terminal_block(double height);

#endif
