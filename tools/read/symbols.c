#include "symbols.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <glib.h>

#include "formats.h"

/* The addresses of a function, or of a part of a compilation unit. */
struct range {
	uint64_t start, end;
	void *owner;	/* the function's name, or the unit */
	int preference; /* among aliases */
};

/* libdw's own searches go through every symbol, and PyTorch's libraries have half a million. */
struct module {
	Dwfl *session;
	Dwfl_Module *found;	   /* NULL if no file has the build id */
	GArray *functions, *units; /* of ranges, by start */
	Dwarf_Addr unit_bias;
};

/* An address that has been looked up. It is its own key. */
struct resolved {
	const char *path, *build_id;
	uint64_t address;
	struct symbol symbol;
};

struct symbols {
	GMutex lock;
	GHashTable *modules; /* by build id and path */
	GHashTable *resolved;
	GStringChunk *strings;
};

static void module_free(void *data)
{
	struct module *module = data;

	g_array_unref(module->functions);
	g_array_unref(module->units);
	dwfl_end(module->session);
	g_free(module);
}

/* Modules seldom share an address, and hashing their long names would be most of a lookup. */
static guint hash_resolved(const void *pointer)
{
	return (guint)((const struct resolved *)pointer)->address;
}

static gboolean same_resolved(const void *a, const void *b)
{
	const struct resolved *left = a, *right = b;

	return left->address == right->address && !strcmp(left->build_id, right->build_id) &&
	       !strcmp(left->path, right->path);
}

struct symbols *symbols_new(void)
{
	struct symbols *symbols = g_atomic_rc_box_new(struct symbols);

	/* libdw would otherwise send the trace's build ids to these servers. */
	g_unsetenv("DEBUGINFOD_URLS");
	g_mutex_init(&symbols->lock);
	symbols->modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, module_free);
	symbols->resolved = g_hash_table_new_full(hash_resolved, same_resolved, g_free, NULL);
	symbols->strings = g_string_chunk_new(4096);
	return symbols;
}

struct symbols *symbols_ref(struct symbols *symbols)
{
	return g_atomic_rc_box_acquire(symbols);
}

static void clear_symbols(void *pointer)
{
	struct symbols *symbols = pointer;

	g_hash_table_destroy(symbols->resolved);
	g_hash_table_destroy(symbols->modules);
	g_string_chunk_free(symbols->strings);
	g_mutex_clear(&symbols->lock);
}

void symbols_free(struct symbols *symbols)
{
	if (symbols)
		g_atomic_rc_box_release_full(symbols, clear_symbols);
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
	module->session = session;
	module->found = found;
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

static int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(a->preference, b->preference);
}

static void index_functions(struct module *module)
{
	for (int i = dwfl_module_getsymtab(module->found) - 1; i > 0; i--) {
		GElf_Addr start;
		GElf_Word section;
		GElf_Sym symbol;
		const char *name = dwfl_module_getsym_info(module->found, i, &symbol, &start,
							   &section, NULL, NULL);
		struct range range;

		if (!name || !*name || !symbol.st_size || section == SHN_UNDEF ||
		    GELF_ST_TYPE(symbol.st_info) == STT_OBJECT ||
		    GELF_ST_TYPE(symbol.st_info) == STT_TLS)
			continue;
		range = (struct range){ start, start + symbol.st_size, (char *)name,
					(GELF_ST_BIND(symbol.st_info) != STB_LOCAL) +
						(GELF_ST_BIND(symbol.st_info) == STB_GLOBAL) };
		g_array_append_val(module->functions, range);
	}
	g_array_sort(module->functions, compare_ranges);
}

/* From the units themselves, since clang writes no .debug_aranges. */
static void index_units(struct module *module)
{
	for (Dwarf_Die *unit = NULL;
	     (unit = dwfl_module_nextcu(module->found, unit, &module->unit_bias));) {
		struct range range = { .owner = unit };
		Dwarf_Addr base;

		for (ptrdiff_t at = 0;
		     (at = dwarf_ranges(unit, at, &base, &range.start, &range.end)) > 0;)
			if (range.start < range.end)
				g_array_append_val(module->units, range);
	}
	g_array_sort(module->units, compare_ranges);
}

static void *owner_of(const GArray *ranges, uint64_t address)
{
	const struct range *range = (const struct range *)ranges->data;
	unsigned low = 0, high = ranges->len;

	while (low < high) {
		unsigned middle = low + (high - low) / 2;

		if (range[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && address < range[low - 1].end ? range[low - 1].owner : NULL;
}

static struct module *find_module(struct symbols *symbols, const char *trace, const char *path,
				  const char *build_id)
{
	g_autofree char *key = g_strconcat(build_id, " ", path, NULL);
	struct module *module = g_hash_table_lookup(symbols->modules, key);

	if (module)
		return module;
	module = g_new0(struct module, 1);
	module->functions = g_array_new(FALSE, FALSE, sizeof(struct range));
	module->units = g_array_new(FALSE, FALSE, sizeof(struct range));
	g_hash_table_insert(symbols->modules, g_steal_pointer(&key), module);
	find_file(module, trace, path, build_id);
	if (module->found) {
		index_functions(module);
		index_units(module);
	}
	return module;
}

static bool is_system_header(const char *file)
{
	return g_str_has_prefix(file, "/usr/include/") || g_str_has_prefix(file, "/usr/lib") ||
	       g_str_has_prefix(file, "/usr/local/cuda") || strstr(file, "/include/c++/");
}

static uint64_t number_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number = 0;

	dwarf_formudata(dwarf_attr(die, name, &attribute), &number);
	return number;
}

/* Or a destructor: a member function that has its class's name. */
static bool is_constructor(Dwarf_Die function)
{
	const char *name = dwarf_diename(&function), *owner = NULL;
	Dwarf_Attribute attribute;
	Dwarf_Die *scopes = NULL;

	if (!name || !dwarf_hasattr_integrate(&function, DW_AT_object_pointer))
		return false;
	dwarf_formref_die(dwarf_attr(&function, DW_AT_abstract_origin, &attribute), &function);
	dwarf_formref_die(dwarf_attr(&function, DW_AT_specification, &attribute), &function);
	if (dwarf_getscopes_die(&function, &scopes) > 1)
		owner = dwarf_diename(&scopes[1]);
	free(scopes);

	size_t size = strcspn(name, "<");

	return *name == '~' ||
	       (owner && strcspn(owner, "<") == size && !strncmp(name, owner, size));
}

static bool is_function(Dwarf_Die *scope)
{
	return dwarf_tag(scope) == DW_TAG_subprogram ||
	       dwarf_tag(scope) == DW_TAG_inlined_subroutine;
}

/* A line of the user's, and the function that has it. */
struct source_line {
	const char *inlined; /* NULL for the outermost function */
	const char *file;
	int line;
	bool in_constructor;
};

/*
 * One address stands for several calls where code is inlined. Moves `lines[0]` out to the first
 * that the user wrote. If that is in an inlined constructor, `lines[1]` becomes the next.
 */
static void leave_inlined_code(Dwarf_Die *unit, Dwarf_Addr address, struct source_line lines[2])
{
	Dwarf_Die *innermost = NULL, *scopes = NULL;
	Dwarf_Files *files;
	struct source_line *at = lines;
	int count = 0, launch_levels = 0;

	if (dwarf_getscopes(unit, address, &innermost) > 0 &&
	    !dwarf_getsrcfiles(unit, &files, NULL))
		count = dwarf_getscopes_die(innermost, &scopes);
	for (int i = 0; i < count; i++) {
		if (!is_function(&scopes[i]))
			continue;

		const char *name = dwarf_diename(&scopes[i]);
		const char *caller =
			dwarf_filesrc(files, number_of(&scopes[i], DW_AT_call_file), NULL, NULL);

		at->in_constructor = !is_system_header(at->file) && is_constructor(scopes[i]);
		if (dwarf_tag(&scopes[i]) == DW_TAG_subprogram)
			break;
		/* nvcc wraps each kernel in a stub, and that in a function of its name. */
		launch_levels = name && strstr(name, "__device_stub_") ? 2 : launch_levels - 1;
		at->inlined = launch_levels <= 0 && !is_system_header(at->file) ? name : NULL;
		if (!caller || (at->inlined && (at != lines || !at->in_constructor)))
			break;
		at += at->inlined != NULL;
		at->file = caller;
		at->line = (int)number_of(&scopes[i], DW_AT_call_line);
	}
	free(scopes);
	free(innermost);
}

/* `function` may be NULL. */
static const char *keep_frame(struct symbols *symbols, const char *function, const char *where)
{
	g_autofree char *text = function ? g_strdup_printf("%s() %s", function, where) : NULL;

	return g_string_chunk_insert_const(symbols->strings, text ?: where);
}

static const char *keep_line(struct symbols *symbols, const char *function,
			     const struct source_line *line)
{
	g_autofree char *where = g_strdup_printf("%s:%d", basename(line->file), line->line);

	return keep_frame(symbols, line->inlined ?: function, where);
}

static struct symbol describe(struct symbols *symbols, const struct module *module,
			      const char *path, uint64_t address)
{
	/* The return address may belong to the next line, or the next function. */
	const char *name = owner_of(module->functions, address - 1);
	Dwarf_Die *unit = owner_of(module->units, address - 1 - module->unit_bias);
	Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, address - 1 - module->unit_bias) : NULL;
	struct source_line lines[2] = { 0 };
	struct symbol symbol = { 0 };

	if (name) {
		g_autofree char *unversioned = g_strndup(name, strcspn(name, "@"));
		g_autofree char *function = demangle_short(unversioned);

		symbol.function = g_string_chunk_insert_const(symbols->strings, function);
	}
	if (line && !dwarf_lineno(line, &lines[0].line))
		lines[0].file = dwarf_linesrc(line, NULL, NULL);
	if (!lines[0].file) {
		g_autofree char *where = g_strdup_printf("%s+0x%" PRIx64, basename(path), address);

		symbol.text = keep_frame(symbols, symbol.function, where);
		return symbol;
	}
	leave_inlined_code(unit, address - 1 - module->unit_bias, lines);
	symbol.file = lines[0].file;
	symbol.line = lines[0].line;
	symbol.text = keep_line(symbols, symbol.function, &lines[0]);
	symbol.is_constructor = lines[0].in_constructor;
	symbol.caller = lines[1].file ? keep_line(symbols, symbol.function, &lines[1]) : NULL;
	return symbol;
}

struct symbol symbols_resolve(struct symbols *symbols, const char *trace, const char *path,
			      const char *build_id, uint64_t address)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&symbols->lock);
	struct resolved key = { path, build_id, .address = address };
	struct resolved *resolved = g_hash_table_lookup(symbols->resolved, &key);

	if (resolved)
		return resolved->symbol;
	key.symbol = describe(symbols, find_module(symbols, trace, path, build_id), path, address);
	key.path = g_string_chunk_insert_const(symbols->strings, path);
	key.build_id = g_string_chunk_insert_const(symbols->strings, build_id);
	g_hash_table_add(symbols->resolved, g_memdup2(&key, sizeof(key)));
	return key.symbol;
}
