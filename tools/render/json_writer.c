#include "json_writer.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

#include "model/process.h"
#include "util/safe.h"

static void write_out(void *file, const char *text, size_t length)
{
	fwrite_unlocked(text, 1, length, file);
}

static void write_string(yajl_gen json, const char *text)
{
	if (text)
		yajl_gen_string(json, (const unsigned char *)text, strlen(text));
}

yajl_gen json_begin(FILE *file, bool indented)
{
	yajl_gen json = yajl_gen_alloc(NULL);

	yajl_gen_config(json, yajl_gen_print_callback, write_out, file);
	yajl_gen_config(json, yajl_gen_beautify, (int)indented);
	yajl_gen_config(json, yajl_gen_indent_string, "  ");
	yajl_gen_map_open(json);
	return json;
}

void json_finish(yajl_gen json)
{
	yajl_gen_map_close(json);
	yajl_gen_free(json);
}

void json_object(yajl_gen json, const char *key)
{
	write_string(json, key);
	yajl_gen_map_open(json);
}

void json_end_object(yajl_gen json)
{
	yajl_gen_map_close(json);
}

void json_array(yajl_gen json, const char *key)
{
	write_string(json, key);
	yajl_gen_array_open(json);
}

void json_end_array(yajl_gen json)
{
	yajl_gen_array_close(json);
}

void json_null(yajl_gen json, const char *key)
{
	write_string(json, key);
	yajl_gen_null(json);
}

void json_bool(yajl_gen json, const char *key, bool value)
{
	write_string(json, key);
	yajl_gen_bool(json, value);
}

void json_text(yajl_gen json, const char *key, const char *text)
{
	g_autofree char *safe = text && *text ? safe_text(text) : NULL;

	write_string(json, key);
	if (safe)
		write_string(json, safe);
	else
		yajl_gen_null(json);
}

void json_number(yajl_gen json, const char *key, const char *digits)
{
	write_string(json, key);
	yajl_gen_number(json, digits, strlen(digits));
}

void json_count(yajl_gen json, const char *key, uint64_t count)
{
	char digits[24];

	snprintf(digits, sizeof(digits), "%" PRIu64, count);
	json_number(json, key, digits);
}

void json_share(yajl_gen json, const char *key, double share)
{
	char digits[G_ASCII_DTOSTR_BUF_SIZE];

	if (share >= 0)
		json_number(json, key, g_ascii_formatd(digits, sizeof(digits), "%.6f", share));
	else
		json_null(json, key);
}

void json_id(yajl_gen json, const char *key, uint64_t id)
{
	if (id)
		json_count(json, key, id);
	else
		json_null(json, key);
}

void json_index(yajl_gen json, const char *key, int64_t index)
{
	json_ns(json, key, index < 0 ? UNKNOWN_NS : index);
}

void json_ns(yajl_gen json, const char *key, int64_t ns)
{
	write_string(json, key);
	if (ns == UNKNOWN_NS)
		yajl_gen_null(json);
	else
		yajl_gen_integer(json, ns);
}
