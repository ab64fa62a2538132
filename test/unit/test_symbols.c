/* Demangling, and this program's own return addresses as function, file and line. */
#include <link.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>
#include <glib.h>

#include "read/symbols.h"

static char build_id[128];
static uintptr_t bias;

static void names_are_demangled_in_full_and_in_short(void **state)
{
	static const char *const cases[][3] = {
		{ "_Z4tickv", "tick()", "tick" },
		{ "_ZN2at6native3addIfEEvPT_", "void at::native::add<float>(float*)",
		  "at::native::add" },
		{ "_ZNK3Foo3barEi", "Foo::bar(int) const", "Foo::bar" },
		{ "_ZN12_GLOBAL__N_14stepEv", "(anonymous namespace)::step()", "step" },
		{ "_ZN3FooclEi", "Foo::operator()(int)", "Foo::operator()" },
		{ "_ZN3FoolsEi", "Foo::operator<<(int)", "Foo::operator<<" },
		{ "void a::b<c<1, (d)2> >(int, e::f)", "void a::b<c<1, (d)2> >(int, e::f)",
		  "a::b" },
		{ "ampere_sgemm_128x64_nn", "ampere_sgemm_128x64_nn", "ampere_sgemm_128x64_nn" },
		{ "Memcpy HtoD", "Memcpy HtoD", "Memcpy HtoD" },
		{ "i", "i", "i" },
		{ "_Z999broken", "_Z999broken", "_Z999broken" },
		{ "", "", "" },
	};

	(void)state;
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *full = demangle(cases[i][0]), *brief = demangle_short(cases[i][0]);

		assert_string_equal(full, cases[i][1]);
		assert_string_equal(brief, cases[i][2]);
	}
}

static void name_that_would_swell_without_end_stays_mangled(void **state)
{
	g_autoptr(GString) name = g_string_new("_Z1f1AIiE");
	g_autofree char *full = NULL;

	(void)state;
	/* Each parameter is A<the one before, the one before>. */
	for (const char *last = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *last; last++)
		g_string_append_printf(name, "S_IS%c_S%c_E", *last, *last);
	full = demangle(name->str);
	assert_string_equal(full, name->str);
}

static int find_build_id(struct dl_phdr_info *program, size_t size, void *unused)
{
	(void)size, (void)unused;
	bias = program->dlpi_addr;
	for (int i = 0; i < program->dlpi_phnum; i++) {
		const char *at = (const char *)(bias + program->dlpi_phdr[i].p_vaddr);
		const char *end = at + program->dlpi_phdr[i].p_memsz;

		while (program->dlpi_phdr[i].p_type == PT_NOTE && at < end) {
			const ElfW(Nhdr) *note = (const void *)at;
			const char *bytes = at + sizeof(*note) + (note->n_namesz + 3) / 4 * 4;

			for (size_t k = 0; note->n_type == NT_GNU_BUILD_ID && k < note->n_descsz;
			     k++)
				sprintf(build_id + 2 * k, "%02x", (unsigned char)bytes[k]);
			at = bytes + (note->n_descsz + 3) / 4 * 4;
		}
	}
	return 1;
}

static __attribute__((noinline)) uint64_t return_address(void)
{
	return (uintptr_t)__builtin_return_address(0) - bias;
}

static void address_gives_function_file_and_line(void **state)
{
	struct symbols *symbols = symbols_new();
	const uint64_t address = return_address(), line = __LINE__;
	struct symbol symbol = symbols_resolve(symbols, NULL, "/proc/self/exe", build_id, address);
	g_autofree char *text = g_strdup_printf("%s() test_symbols.c:%d", __func__, (int)line);

	(void)state;
	assert_string_equal(symbol.text, text);
	assert_string_equal(symbol.function, __func__);
	assert_int_equal(symbol.line, line);
	symbols_free(symbols);
}

static inline __attribute__((always_inline)) uint64_t from_a_header(void);

static inline __attribute__((always_inline)) uint64_t helper(int *line)
{
	*line = __LINE__ + 1;
	return from_a_header();
}

static void inlined_code_is_shown_at_the_users_line(void **state)
{
	struct symbols *symbols = symbols_new();
	int line;
	uint64_t address = helper(&line);
	g_autofree char *text = g_strdup_printf("helper() test_symbols.c:%d", line);

	(void)state;
	assert_string_equal(
		symbols_resolve(symbols, NULL, "/proc/self/exe", build_id, address).text, text);
	symbols_free(symbols);
}

static void only_a_file_with_the_build_id_is_believed(void **state)
{
	const char *const cases[][2] = {
		{ "/proc/self/exe", "00112233" },
		{ "/proc/self/exe", "" },
		{ "/proc/self/exe", "../../x" },
		{ "/gone/exe", build_id },
	};
	struct symbols *symbols = symbols_new();

	(void)state;
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		uint64_t address = return_address();
		g_autofree char *text = g_strdup_printf("exe+0x%jx", (uintmax_t)address);

		assert_string_equal(
			symbols_resolve(symbols, NULL, cases[i][0], cases[i][1], address).text,
			text);
	}
	symbols_free(symbols);
}

static void trace_may_keep_a_module_that_is_gone(void **state)
{
	g_autofree char *trace = g_dir_make_tmp("cudalat-test-XXXXXX", NULL);
	g_autofree char *modules = g_build_filename(trace, "modules", NULL);
	g_autofree char *copy = g_build_filename(modules, build_id, NULL);
	struct symbols *symbols = symbols_new();
	struct symbol symbol;

	(void)state;
	assert_false(g_mkdir_with_parents(modules, 0700) || symlink("/proc/self/exe", copy));
	symbol = symbols_resolve(symbols, trace, "/gone/app", build_id, return_address());
	assert_false(unlink(copy) || rmdir(modules) || rmdir(trace));
	assert_string_equal(symbol.function, __func__);
	symbols_free(symbols);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_are_demangled_in_full_and_in_short),
		cmocka_unit_test(name_that_would_swell_without_end_stays_mangled),
		cmocka_unit_test(address_gives_function_file_and_line),
		cmocka_unit_test(inlined_code_is_shown_at_the_users_line),
		cmocka_unit_test(only_a_file_with_the_build_id_is_believed),
		cmocka_unit_test(trace_may_keep_a_module_that_is_gone),
	};

	dl_iterate_phdr(find_build_id, NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}

#line 1 "/usr/include/made_up.h"
static inline uint64_t from_a_header(void)
{
	return return_address();
}
