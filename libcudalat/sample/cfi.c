/* The formats are those of DWARF 5, section 6.4, and of the Linux Standard Base, chapter 10. */
#include "cfi.h"

#include <string.h>

#include "evidence/peek.h"

#ifdef __x86_64__
#define FP_REGISTER 6
#define SP_REGISTER 7
#else
#define FP_REGISTER 29
#define SP_REGISTER 31
#endif

#define MAX_ENTRY_BYTES (1U << 20)
#define MAX_REMEMBERED 8

enum encoding {
	PE_ABSPTR = 0x00,
	PE_UDATA4 = 0x03,
	PE_UDATA8 = 0x04,
	PE_SDATA4 = 0x0b,
	PE_SDATA8 = 0x0c,
	PE_FORM_BITS = 0x0f,
	PE_PCREL = 0x10,
	PE_DATAREL = 0x30,
	PE_BASE_BITS = 0x70,
};

enum instruction {
	CFA_NOP,
	CFA_SET_LOC,
	CFA_ADVANCE_LOC1,
	CFA_ADVANCE_LOC2,
	CFA_ADVANCE_LOC4,
	CFA_OFFSET_EXTENDED,
	CFA_RESTORE_EXTENDED,
	CFA_UNDEFINED,
	CFA_SAME_VALUE,
	CFA_REGISTER,
	CFA_REMEMBER_STATE,
	CFA_RESTORE_STATE,
	CFA_DEF_CFA,
	CFA_DEF_CFA_REGISTER,
	CFA_DEF_CFA_OFFSET,
	CFA_DEF_CFA_EXPRESSION,
	CFA_EXPRESSION,
	CFA_OFFSET_EXTENDED_SF,
	CFA_DEF_CFA_SF,
	CFA_DEF_CFA_OFFSET_SF,
	CFA_NEGATE_RA_STATE = 0x2d,
	CFA_GNU_ARGS_SIZE = 0x2e,
	/* These have an operand in their low six bits. */
	CFA_ADVANCE_LOC = 0x40,
	CFA_OFFSET = 0x80,
	CFA_RESTORE = 0xc0,
};

#define OP_DEREF 0x06
#define OP_BREG0 0x70

/* Once something cannot be read or understood, it has failed for good and yields zeros. */
struct cursor {
	uintptr_t at, end;
	bool failed;
};

struct program {
	uint64_t code_unit, return_register;
	int64_t data_unit;
	uint8_t encoding;
	bool has_augmentation;
	uintptr_t location; /* from which `rule` holds */
	struct frame_rule rule, initial, remembered[MAX_REMEMBERED];
	int depth;
};

static uint64_t fixed(struct cursor *cursor, size_t size)
{
	uint64_t value = 0;

	cursor->failed = cursor->failed || cursor->at + size > cursor->end ||
			 !peek(&value, cursor->at, size);
	cursor->at += size;
	return cursor->failed ? 0 : value;
}

static uint64_t leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0, byte;
	int shift = 0;

	do {
		byte = fixed(cursor, 1);
		value |= (byte & 0x7f) << shift;
		shift += 7;
	} while (byte & 0x80 && shift < 63);
	return is_signed && byte & 0x40 ? value | ~0ULL << shift : value;
}

static uint64_t number(struct cursor *cursor)
{
	return leb128(cursor, false);
}

static uint64_t signed_number(struct cursor *cursor)
{
	return leb128(cursor, true);
}

static uintptr_t pointer(struct cursor *cursor, uint8_t encoding)
{
	uintptr_t base = (encoding & PE_BASE_BITS) == PE_PCREL ? cursor->at : 0;

	switch (encoding & PE_FORM_BITS) {
	case PE_UDATA4:
		return base + fixed(cursor, 4);
	case PE_SDATA4:
		return base + (int32_t)fixed(cursor, 4);
	case PE_ABSPTR:
	case PE_UDATA8:
	case PE_SDATA8:
		return base + fixed(cursor, 8);
	default:
		cursor->failed = true;
		return 0;
	}
}

/* The index is a sorted table of functions' starts and their entries. Returns the entry, or 0. */
static uintptr_t find_entry(uintptr_t index, uintptr_t address)
{
	struct cursor cursor = { index, UINTPTR_MAX, false };
	uint8_t version = fixed(&cursor, 1), frames_encoding = fixed(&cursor, 1);
	uint8_t count_encoding = fixed(&cursor, 1), table_encoding = fixed(&cursor, 1);
	uintptr_t low = 0, high, found = 0;
	int32_t row[2];

	pointer(&cursor, frames_encoding);
	high = (uint32_t)pointer(&cursor, count_encoding);
	if (cursor.failed || version != 1 || table_encoding != (PE_DATAREL | PE_SDATA4))
		return 0;
	while (low < high) {
		uintptr_t middle = low + (high - low) / 2;

		if (!peek(row, cursor.at + middle * sizeof(row), sizeof(row)))
			return 0;
		if (index + row[0] <= address) {
			found = index + row[1];
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return found;
}

/* Each entry begins with its length. */
static struct cursor open_entry(uintptr_t address)
{
	struct cursor cursor = { address, UINTPTR_MAX, false };
	uint32_t length = fixed(&cursor, 4);

	cursor.end = cursor.at + length;
	cursor.failed |= length > MAX_ENTRY_BYTES;
	return cursor;
}

/* Leaves the cursor at the instructions that its functions have in common. */
static void read_common_entry(struct cursor *cursor, struct program *program)
{
	char augmentation[8];
	uintptr_t end;

	cursor->failed |= fixed(cursor, 4) != 0;
	fixed(cursor, 1); /* the version; register numbers below 128 read alike in all */
	peek_text(augmentation, cursor->at, sizeof(augmentation));
	cursor->at += strlen(augmentation) + 1;
	program->code_unit = number(cursor);
	program->data_unit = (int32_t)signed_number(cursor);
	program->return_register = fixed(cursor, 1);
	program->has_augmentation = *augmentation == 'z';
	if (!program->has_augmentation) {
		cursor->failed |= *augmentation != '\0';
		return;
	}
	end = number(cursor);
	end += cursor->at;
	for (const char *letter = augmentation + 1; *letter; letter++) {
		if (*letter == 'R')
			program->encoding = fixed(cursor, 1);
		else if (*letter == 'L')
			fixed(cursor, 1);
		else if (*letter == 'P')
			pointer(cursor, fixed(cursor, 1));
		else if (*letter == 'S')
			program->rule.is_signal_frame = true;
	}
	cursor->at = end;
}

static uint8_t base_of(uint64_t register_number)
{
	return register_number == SP_REGISTER	? BASE_SP
	       : register_number == FP_REGISTER ? BASE_FP
						: BASE_UNKNOWN;
}

/* Only a register plus an offset, perhaps loaded from: signal frames and realigned stacks. */
static struct location expression(struct cursor *cursor, bool *is_loaded)
{
	uintptr_t length = (uint32_t)number(cursor);
	struct cursor inner = { cursor->at, cursor->at + length, false };
	struct location location;

	location.base = base_of(fixed(&inner, 1) - OP_BREG0);
	location.offset = (int32_t)signed_number(&inner);
	*is_loaded = inner.at < inner.end;
	if ((*is_loaded && fixed(&inner, 1) != OP_DEREF) || inner.failed || inner.at != inner.end)
		location.base = BASE_UNKNOWN;
	cursor->at += length;
	return location;
}

static void place(struct program *program, uint64_t register_number, struct location location)
{
	if (register_number == FP_REGISTER)
		program->rule.fp = location;
	else if (register_number == program->return_register)
		program->rule.return_address = location;
}

static void save(struct program *program, uint64_t register_number, uint64_t units)
{
	int32_t offset = (int16_t)(units * program->data_unit);

	place(program, register_number, (struct location){ offset, BASE_CFA });
	if (-offset > program->rule.saved_bytes)
		program->rule.saved_bytes = -offset;
}

static void restore(struct program *program, uint64_t register_number)
{
	place(program, register_number,
	      register_number == FP_REGISTER ? program->initial.fp
					     : program->initial.return_address);
}

static void change_register(struct program *program, struct cursor *cursor, uint8_t instruction)
{
	uint64_t register_number = number(cursor);
	struct location location = { 0, BASE_UNKNOWN };
	bool is_loaded = false;

	switch (instruction) {
	case CFA_OFFSET_EXTENDED:
	case CFA_OFFSET_EXTENDED_SF:
		save(program, register_number, leb128(cursor, instruction != CFA_OFFSET_EXTENDED));
		return;
	case CFA_RESTORE_EXTENDED:
		restore(program, register_number);
		return;
	case CFA_UNDEFINED:
		location.base = BASE_NONE;
		break;
	case CFA_SAME_VALUE:
		location.base = BASE_SAME;
		break;
	case CFA_REGISTER:
		number(cursor);
		break;
	default:
		location = expression(cursor, &is_loaded);
	}
	place(program, register_number, is_loaded ? (struct location){ 0 } : location);
}

static void change_cfa(struct program *program, struct cursor *cursor, uint8_t instruction)
{
	struct frame_rule *rule = &program->rule;

	if (instruction == CFA_DEF_CFA_EXPRESSION) {
		rule->cfa = expression(cursor, &rule->cfa_is_stored);
		return;
	}
	rule->cfa_is_stored = false;
	if (instruction != CFA_DEF_CFA_OFFSET && instruction != CFA_DEF_CFA_OFFSET_SF)
		rule->cfa.base = base_of(number(cursor));
	if (instruction == CFA_DEF_CFA || instruction == CFA_DEF_CFA_OFFSET)
		rule->cfa.offset = (int32_t)number(cursor);
	else if (instruction != CFA_DEF_CFA_REGISTER)
		rule->cfa.offset = (int32_t)(signed_number(cursor) * program->data_unit);
}

static void execute(struct program *program, struct cursor *cursor)
{
	uint8_t byte = fixed(cursor, 1), operand = byte & 0x3f;

	switch (byte & 0xc0 ?: byte) {
	case CFA_ADVANCE_LOC:
		program->location += operand * program->code_unit;
		break;
	case CFA_ADVANCE_LOC1:
	case CFA_ADVANCE_LOC2:
	case CFA_ADVANCE_LOC4:
		program->location +=
			fixed(cursor, 1U << (byte - CFA_ADVANCE_LOC1)) * program->code_unit;
		break;
	case CFA_SET_LOC:
		program->location = pointer(cursor, program->encoding);
		break;
	case CFA_OFFSET:
		save(program, operand, number(cursor));
		break;
	case CFA_RESTORE:
		restore(program, operand);
		break;
	case CFA_OFFSET_EXTENDED ... CFA_REGISTER:
	case CFA_EXPRESSION:
	case CFA_OFFSET_EXTENDED_SF:
		change_register(program, cursor, byte);
		break;
	case CFA_DEF_CFA ... CFA_DEF_CFA_EXPRESSION:
	case CFA_DEF_CFA_SF:
	case CFA_DEF_CFA_OFFSET_SF:
		change_cfa(program, cursor, byte);
		break;
	case CFA_REMEMBER_STATE:
		cursor->failed |= program->depth == MAX_REMEMBERED;
		if (!cursor->failed)
			program->remembered[program->depth++] = program->rule;
		break;
	case CFA_RESTORE_STATE:
		cursor->failed |= !program->depth;
		if (!cursor->failed)
			program->rule = program->remembered[--program->depth];
		break;
	case CFA_GNU_ARGS_SIZE:
		number(cursor);
		break;
	case CFA_NOP:
	case CFA_NEGATE_RA_STATE:
		break;
	default:
		cursor->failed = true;
	}
}

static bool run(struct program *program, struct cursor *cursor, uintptr_t address)
{
	while (!cursor->failed && cursor->at < cursor->end && program->location <= address)
		execute(program, cursor);
	return !cursor->failed;
}

bool cfi_find_rule(uintptr_t index, uintptr_t address, struct frame_rule *rule)
{
	struct program program = { .rule = { .fp.base = BASE_SAME,
					     .return_address.base = BASE_SAME } };
	struct cursor own = open_entry(find_entry(index, address)), common;
	uintptr_t from = own.at, length;

	common = open_entry(from - fixed(&own, 4));
	if (own.failed)
		return false;
	read_common_entry(&common, &program);
	program.location = program.rule.function = pointer(&own, program.encoding);
	length = pointer(&own, program.encoding & PE_FORM_BITS);
	if (program.has_augmentation) {
		uintptr_t skipped = (uint32_t)number(&own);

		own.at += skipped;
	}
	if (address - program.location >= length || !run(&program, &common, address))
		return false;
	program.initial = program.rule;
	if (!run(&program, &own, address))
		return false;
	*rule = program.rule;
	return true;
}
