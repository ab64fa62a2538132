#include "python_lines.h"

/* From 3.11 on, bits 3 to 6 of an entry's first byte give its form. */
enum {
	ONE_LINE_0 = 10,
	ONE_LINE_2 = 12,
	NO_COLUMNS,
	LONG_FORM,
	NO_LOCATION
};

#define NO_LINE_3_10 (-128)
#define END (-1)

struct cursor {
	read_function *read;
	uintptr_t next, end;
	size_t at, held;
	uint8_t bytes[128];
};

static bool refill(struct cursor *cursor)
{
	size_t left = cursor->end - cursor->next;
	size_t part = left < sizeof(cursor->bytes) ? left : sizeof(cursor->bytes);

	if (!part || !cursor->read(cursor->bytes, cursor->next, part))
		return false;
	cursor->next += part;
	cursor->held = part;
	cursor->at = 0;
	return true;
}

static inline int next_byte(struct cursor *cursor)
{
	return cursor->at < cursor->held || refill(cursor) ? cursor->bytes[cursor->at++] : END;
}

/* Pairs: the bytes up to the next line's first instruction, and the change of line there. */
static long line_in_3_9(struct cursor *cursor, long line, long offset)
{
	for (int length; (length = next_byte(cursor)) != END && (offset -= length) >= 0;)
		line += (int8_t)next_byte(cursor);
	return line;
}

/* Pairs: a range's bytes, and its change of line. */
static long line_in_3_10(struct cursor *cursor, long line, long offset)
{
	for (int length; (length = next_byte(cursor)) != END;) {
		int change = next_byte(cursor);

		change -= change > INT8_MAX ? 256 : 0;
		line += change == NO_LINE_3_10 ? 0 : change;
		offset -= length;
		if (offset < 0)
			return change == NO_LINE_3_10 ? 0 : line;
	}
	return 0;
}

/* Six bits a byte, lowest first, with the sign in the lowest of all. */
static long signed_number(struct cursor *cursor)
{
	long value = 0;
	int byte = 64;

	for (int shift = 0; byte & 64 && shift < 32 && (byte = next_byte(cursor)) != END;
	     shift += 6)
		value |= (long)(byte & 63) << shift;
	return value & 1 ? -(value >> 1) : value >> 1;
}

/* Only an entry's first byte has its top bit set. */
static long line_in_3_11(struct cursor *cursor, long line, long offset)
{
	for (int byte; (byte = next_byte(cursor)) != END;) {
		int form = byte >> 3 & 15;

		if (!(byte & 128))
			continue;
		if (form == NO_COLUMNS || form == LONG_FORM)
			line += signed_number(cursor);
		else if (form >= ONE_LINE_0 && form <= ONE_LINE_2)
			line += form - ONE_LINE_0;
		offset -= 2L * ((byte & 7) + 1);
		if (offset < 0)
			return form == NO_LOCATION ? 0 : line;
	}
	return 0;
}

int python_line_at(const struct line_table *table, long offset)
{
	struct cursor cursor = { .read = table->read, .next = table->start, .end = table->end };
	long line = table->first_line;

	/* A frame that has yet to begin is at its first line. */
	if (offset >= 0)
		line = table->minor == 9    ? line_in_3_9(&cursor, line, offset)
		       : table->minor == 10 ? line_in_3_10(&cursor, line, offset)
					    : line_in_3_11(&cursor, line, offset);
	return line > 0 && line <= INT32_MAX ? (int)line : 0;
}
