#include "table.h"

#include "model/process.h"
#include "util/safe.h"
#include "words.h"

static void clear_cell(void *item)
{
	struct cell *cell = item;

	g_free(cell->text);
	if (cell->details)
		table_free(cell->details);
}

struct table *table_bare(size_t columns)
{
	struct table *table = g_new0(struct table, 1);

	table->columns = columns;
	table->cells = g_array_new(FALSE, FALSE, sizeof(struct cell));
	g_array_set_clear_func(table->cells, clear_cell);
	return table;
}

struct table *table_new(const char *headings)
{
	g_auto(GStrv) names = g_strsplit(headings, "|", -1);
	struct table *table = table_bare(g_strv_length(names));

	table->headed = true;
	for (size_t i = 0; names[i]; i++) {
		bool numeric = names[i][0] == '>';

		table->numeric |= (uint32_t)numeric << i;
		add_cell(table, TONE_QUIET, "%s", names[i] + numeric);
	}
	return table;
}

struct table *facts_new(void)
{
	struct table *facts = table_bare(2);

	facts->prose = true;
	return facts;
}

void table_free(struct table *table)
{
	g_array_unref(table->cells);
	g_free(table);
}

void add_cell(struct table *table, enum tone tone, const char *format, ...)
{
	g_autofree char *text = FORMATTED(format);
	struct cell cell = { .text = safe_text(text), .tone = tone };

	g_array_append_val(table->cells, cell);
}

void add_text(struct table *table, const char *text)
{
	add_cell(table, TONE_PLAIN, "%s", text);
}

void add_owned(struct table *table, char *text)
{
	add_text(table, text);
	g_free(text);
}

void add_duration(struct table *table, int64_t ns)
{
	add_text(table, ns == UNKNOWN_NS ? "-" : format_duration(ns).text);
}

void add_count(struct table *table, uint64_t count)
{
	add_text(table, format_count(count).text);
}

static struct cell *last_cell(struct table *table)
{
	return &g_array_index(table->cells, struct cell, table->cells->len - 1);
}

void add_bar(struct table *table, int64_t part, int64_t whole, int hue)
{
	add_text(table, "");
	last_cell(table)->bar = MIN((double)part / (double)MAX(whole, 1), 1);
	last_cell(table)->hue = hue;
}

void add_fact(struct table *facts, enum tone tone, const char *label, const char *format, ...)
{
	g_autofree char *text = FORMATTED(format);

	add_cell(facts, tone == TONE_WARNING ? tone : TONE_QUIET, "%s", label);
	add_cell(facts, tone, "%s", text);
}

void add_abridged(struct table *facts, const char *label, const char *text)
{
	add_cell(facts, TONE_QUIET, "%s", label);
	add_owned(facts, abridge(text, NAME_CHARACTERS));
}

void add_details(struct table *table, struct table *details)
{
	last_cell(table)->details = details;
}

size_t table_rows(const struct table *table)
{
	return table->cells->len / table->columns;
}

bool table_is_empty(const struct table *table)
{
	return table_rows(table) == (size_t)table->headed;
}

const struct cell *table_cell(const struct table *table, size_t row, size_t column)
{
	return &g_array_index(table->cells, struct cell, row * table->columns + column);
}
