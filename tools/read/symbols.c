#include "symbols.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <elfutils/libdwfl.h>
#include <glib.h>

struct module {
	Dwfl *session;
	Dwfl_Module *found; /* NULL if no file has the build id */
};

struct symbols {
	GHashTable *modules; /* by build id and path */
	GStringChunk *strings;
};

static void module_free(void *data)
{
	struct module *module = data;

	dwfl_end(module->session);
	g_free(module);
}

struct symbols *symbols_new(void)
{
	struct symbols *symbols = g_new(struct symbols, 1);

	/* libdw would otherwise send the trace's build ids to these servers. */
	g_unsetenv("DEBUGINFOD_URLS");
	symbols->modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, module_free);
	symbols->strings = g_string_chunk_new(4096);
	return symbols;
}

void symbols_free(struct symbols *symbols)
{
	if (!symbols)
		return;
	g_hash_table_destroy(symbols->modules);
	g_string_chunk_free(symbols->strings);
	g_free(symbols);
}

static bool has_build_id(Dwfl_Module *module, const char *build_id)
{
	g_autoptr(GString) own = g_string_new(NULL);
	const unsigned char *bytes;
	GElf_Addr address;
	int count = dwfl_module_build_id(module, &bytes, &address);

	for (int i = 0; i < count; i++)
		g_string_append_printf(own, "%02x", bytes[i]);
	return !g_ascii_strcasecmp(own->str, build_id);
}

static bool try_file(struct module *module, const char *path, const char *build_id)
{
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = dwfl_standard_find_debuginfo };
	int fd = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	Dwfl *session;
	Dwfl_Module *found;

	if (fd < 0)
		return false;
	session = dwfl_begin(&callbacks);
	/* With a load bias of 0, addresses are the file's own. */
	found = dwfl_report_elf(session, path, path, fd, 0, true);
	dwfl_report_end(session, NULL, NULL);
	if (!found)
		close(fd);
	if (!found || !has_build_id(found, build_id)) {
		dwfl_end(session);
		return false;
	}
	*module = (struct module){ session, found };
	return true;
}

static void find_file(struct module *module, const char *trace, const char *path,
		      const char *build_id)
{
	g_autoptr(GPtrArray) places = g_ptr_array_new_with_free_func(g_free);
	size_t length = strlen(build_id);

	if (length < 4 || strspn(build_id, "0123456789abcdefABCDEF") != length)
		return;
	g_ptr_array_add(places, g_strdup(path));
	if (trace) {
		g_ptr_array_add(places, g_build_filename(trace, "modules", build_id, NULL));
		g_ptr_array_add(places, g_build_filename(trace, "..", "modules", build_id, NULL));
	}
	g_ptr_array_add(places, g_strdup_printf("/usr/lib/debug/.build-id/%.2s/%s.debug", build_id,
						build_id + 2));
	for (unsigned i = 0; i < places->len; i++)
		if (try_file(module, places->pdata[i], build_id))
			return;
}

static Dwfl_Module *find_module(struct symbols *symbols, const char *trace, const char *path,
				const char *build_id)
{
	g_autofree char *key = g_strconcat(build_id, " ", path, NULL);
	struct module *module = g_hash_table_lookup(symbols->modules, key);

	if (!module) {
		module = g_new0(struct module, 1);
		find_file(module, trace, path, build_id);
		g_hash_table_insert(symbols->modules, g_steal_pointer(&key), module);
	}
	return module->found;
}

/* By compilation unit, since clang writes no .debug_aranges for libdw's own search. */
static Dwarf_Line *find_line(Dwfl_Module *module, Dwarf_Addr address)
{
	Dwarf_Addr bias;
	Dwarf_Die *unit = dwfl_module_addrdie(module, address, &bias);

	if (unit && dwarf_haspc(unit, address - bias) > 0)
		return dwarf_getsrc_die(unit, address - bias);
	for (unit = NULL; (unit = dwfl_module_nextcu(module, unit, &bias));)
		if (dwarf_haspc(unit, address - bias) > 0)
			return dwarf_getsrc_die(unit, address - bias);
	return NULL;
}

static const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

struct symbol symbols_resolve(struct symbols *symbols, const char *trace, const char *path,
			      const char *build_id, uint64_t address)
{
	Dwfl_Module *module = find_module(symbols, trace, path, build_id);
	g_autoptr(GString) text = g_string_new(NULL);
	struct symbol symbol = { 0 };

	if (module) {
		/* The return address may belong to the next line, or the next function. */
		const char *name = dwfl_module_addrname(module, address - 1);
		Dwarf_Line *line = find_line(module, address - 1);

		if (name) {
			g_autofree char *function = demangle_short(name);

			symbol.function = g_string_chunk_insert_const(symbols->strings, function);
			g_string_printf(text, "%s() ", function);
		}
		if (line && !dwarf_lineno(line, &symbol.line))
			symbol.file = dwarf_linesrc(line, NULL, NULL);
	}
	if (symbol.file)
		g_string_append_printf(text, "%s:%d", base_name(symbol.file), symbol.line);
	else
		g_string_append_printf(text, "%s+0x%" PRIx64, base_name(path), address);
	symbol.text = g_string_chunk_insert_const(symbols->strings, text->str);
	return symbol;
}
