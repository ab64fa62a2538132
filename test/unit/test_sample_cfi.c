/* The reader of .eh_frame, on libc's tables: as they are, and as they change under it. */
#include <link.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "evidence/peek.h"
#include "sample/cfi.h"

#define MAX_SHIFT 20000

static uintptr_t code, code_end, frame_index, tables_end;
/* After so many reads, other bytes lie there. */
static long reads_left;
static size_t shift;

bool peek(void *to, uintptr_t from, size_t size)
{
	if (reads_left-- <= 0)
		from += shift;
	if (from < frame_index || from > tables_end - size)
		return false;
	memcpy(to, (const void *)from, size);
	return true;
}

void peek_text(char *to, uintptr_t from, size_t size)
{
	if (!peek(to, from, size - 1))
		*to = '\0';
	to[size - 1] = '\0';
}

static int find_libc(struct dl_phdr_info *object, size_t size, void *unused)
{
	(void)size;
	(void)unused;
	if (!strstr(object->dlpi_name, "/libc.so"))
		return 0;
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		uintptr_t start = object->dlpi_addr + segment->p_vaddr;

		if (segment->p_type == PT_GNU_EH_FRAME)
			frame_index = start;
		if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W))
			tables_end = start + segment->p_memsz;
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
			code = start;
			code_end = start + segment->p_memsz;
		}
	}
	return 1;
}

static uintptr_t any_code(void)
{
	return code + random() % (code_end - code);
}

static void every_function_begins_with_its_callers_stack(void **state)
{
	int found = 0, usual = 0;
	struct frame_rule rule;

	(void)state;
	for (int i = 0; i < 2000; i++) {
		uintptr_t address = any_code();

		if (!cfi_find_rule(frame_index, address, &rule))
			continue;
		found++;
		assert_true(rule.function <= address);
		assert_true(cfi_find_rule(frame_index, rule.function, &rule));
		usual += rule.cfa.base == BASE_SP && rule.cfa.offset <= 8;
	}
	/* The rest are padding between functions, and the cold parts of some. */
	assert_true(found > 1800 && usual > 1700);
}

static void tables_that_change_do_no_harm(void **state)
{
	struct frame_rule rule;
	int refused = 0;

	(void)state;
	for (int i = 0; i < 200000; i++) {
		reads_left = 15 + random() % 40;
		shift = 1 + random() % MAX_SHIFT;
		refused += !cfi_find_rule(frame_index, any_code(), &rule);
	}
	assert_true(refused > 50000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_function_begins_with_its_callers_stack),
		cmocka_unit_test(tables_that_change_do_no_harm),
	};

	dl_iterate_phdr(find_libc, NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
