/* A row for each GPU operation. */
#include <glib.h>
#include <string.h>

#include "export.h"
#include "util/safe.h"

#define HEADER                                                                                  \
	"pid,tid,correlation,api,name,device,stream,enter_ns,exit_ns,start_ns,end_ns,queue_ns," \
	"delay_ns,wait_ns,size,process,rank,estimated\n"

struct csv {
	FILE *file;
	bool begun;
	GHashTable *cells; /* from the analysis's lasting strings, by address */
	GString *row;
};

static char *text_cell(const char *text)
{
	g_autofree char *safe = safe_text(text);
	GString *cell = g_string_new(safe);
	char first = safe[strspn(safe, " ")];

	/* A spreadsheet would take it for a formula. */
	if (first && strchr("=+-@", first))
		g_string_prepend_c(cell, '\'');
	/* Where the decimal mark is a comma, spreadsheets split at semicolons. */
	if (strpbrk(safe, ",;\"")) {
		g_string_replace(cell, "\"", "\"\"", 0);
		g_string_prepend_c(cell, '"');
		g_string_append_c(cell, '"');
	}
	return g_string_free(cell, FALSE);
}

static void put_text(struct csv *csv, const char *text)
{
	char *cell = text ? g_hash_table_lookup(csv->cells, text) : NULL;

	if (text && !cell) {
		cell = text_cell(text);
		g_hash_table_insert(csv->cells, (void *)text, cell);
	}
	g_string_append(csv->row, cell ? cell : "");
	g_string_append_c(csv->row, ',');
}

/* With printf(), formatting would take several times as long as reading and analysis. */
static void put_count(struct csv *csv, uint64_t count)
{
	char digits[24], *end = digits + sizeof(digits), *first = end;

	*--first = ',';
	do {
		*--first = (char)('0' + count % 10);
		count /= 10;
	} while (count);
	g_string_append_len(csv->row, first, end - first);
}

static void put_number(struct csv *csv, int64_t number)
{
	if (number == UNKNOWN_NS) {
		g_string_append_c(csv->row, ',');
		return;
	}
	if (number < 0)
		g_string_append_c(csv->row, '-');
	put_count(csv, (uint64_t)ABS(number));
}

static void put_header(struct csv *csv)
{
	if (!csv->begun)
		fputs(HEADER, csv->file);
	csv->begun = true;
}

static void put_operation(const struct operation_row *row, void *context)
{
	const struct call_row *call = row->call;
	struct csv *csv = context;

	if (row->kind == CUDALAT_OPERATION_HOST_FUNCTION)
		return;
	put_header(csv);
	g_string_truncate(csv->row, 0);
	put_number(csv, row->process->pid);
	put_number(csv, call ? call->tid : UNKNOWN_NS);
	put_count(csv, row->correlation);
	put_text(csv, call ? call->api : NULL);
	put_text(csv, row->name);
	put_number(csv, row->device < 0 ? UNKNOWN_NS : row->device);
	put_count(csv, row->stream);
	put_number(csv, call ? call->enter_ns : UNKNOWN_NS);
	put_number(csv, call ? call->exit_ns : UNKNOWN_NS);
	put_number(csv, row->start_ns);
	put_number(csv, row->end_ns);
	put_number(csv, row->queue_ns);
	put_number(csv, row->delay_ns);
	put_number(csv, row->wait_ns);
	put_count(csv, row->size);
	put_count(csv, row->process->index);
	put_number(csv, row->process->rank < 0 ? UNKNOWN_NS : row->process->rank);
	put_number(csv, row->is_estimated);
	csv->row->str[csv->row->len - 1] = '\n';
	fwrite(csv->row->str, 1, csv->row->len, csv->file);
}

static void begin(FILE *file, struct analysis_options *options)
{
	struct csv *csv = g_new0(struct csv, 1);

	csv->file = file;
	csv->cells = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	csv->row = g_string_new(NULL);
	options->on_operation = put_operation;
	options->context = csv;
}

static void finish(void *context, const struct analysis *analysis)
{
	struct csv *csv = context;

	if (analysis)
		put_header(csv);
	g_hash_table_unref(csv->cells);
	g_string_free(csv->row, TRUE);
	g_free(csv);
}

const struct exporter csv_exporter = { begin, finish };
