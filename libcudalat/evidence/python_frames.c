/*
 * Reads a thread's Python frames, with or without the GIL. No reference is taken and nothing is
 * allocated.
 *
 * Only a thread itself changes its frames, and they keep their code objects and those their names
 * alive. So it can read its own directly. Another's may change or be freed at any time: they are
 * peeked at, each object's type is checked, and what does not hold still is left out.
 */
#include <string.h>

#include "peek.h"
#include "python.h"
#include "python_layout.h"
#include "python_lines.h"
#include "stack.h"
#include "text.h"

/* Owners from this one on are the interpreter and the C stack. */
#define FIRST_INTERNAL_OWNER 3
/* From 3.14 on, a frame's pointer to its code has a tag in these bits. */
#define TAG_BITS 3
#define MAX_TABLE_BYTES (4U << 20)
#define MAX_TRIES 3
/* A deeper stack's outer end is not sought. */
#define MAX_WALKED_LINKS 1024

struct gate python_gate;

struct reader {
	const struct python_layout *layout;
	read_function *read;
};

static uintptr_t word_at(struct reader reader, uintptr_t object, long offset)
{
	uintptr_t word;

	return object && reader.read(&word, object + offset, sizeof(word)) ? word : 0;
}

static int int_at(struct reader reader, uintptr_t object, long offset)
{
	int value;

	return reader.read(&value, object + offset, sizeof(value)) ? value : 0;
}

static bool has_type(struct reader reader, uintptr_t object, uintptr_t type)
{
	return word_at(reader, object, reader.layout->at.type) == type;
}

/* False if it is no string. */
static bool keep_string(struct reader reader, uintptr_t string, uint32_t *id)
{
	const struct python_layout *layout = reader.layout;
	uint32_t points[TEXT_BYTES];
	char text[TEXT_BYTES];

	if (!has_type(reader, string, layout->string_type))
		return false;

	unsigned state = (unsigned)int_at(reader, string, layout->at.state) >> layout->kind_shift;
	size_t width = state & 7, length = word_at(reader, string, layout->at.size);
	bool compact = state >> 3 & 1, ascii = state >> 4 & 1;

	*id = 0;
	if (!compact)
		return true;
	if (length > TEXT_BYTES)
		length = TEXT_BYTES;
	if ((width != 1 && width != 2 && width != 4) ||
	    !reader.read(points, string + (ascii ? layout->at.ascii : layout->unicode),
			 length * width))
		return false;
	if (ascii && length < TEXT_BYTES) {
		memcpy(text, points, length);
		text[length] = '\0';
	} else {
		text_encode(text, points, length, width);
	}
	*id = text_keep(text);
	return true;
}

static long bytecode_offset(struct reader reader, uintptr_t frame, uintptr_t code)
{
	const struct python_offsets *at = &reader.layout->at;
	uintptr_t bytecode = code + at->bytecode;

	/* f_lasti counts bytes in 3.9, and instructions in 3.10. */
	if (at->bytecode == NO_FIELD)
		return int_at(reader, frame, at->position) * (reader.layout->minor == 9 ? 1L : 2L);
	/* The array of copies begins with its size. */
	if (at->copy_index != NO_FIELD)
		bytecode = word_at(reader, word_at(reader, code, at->copies),
				   8 + 8L * int_at(reader, frame, at->copy_index));
	return (long)(word_at(reader, frame, at->position) - bytecode);
}

/* A peek at each code object takes too long here, and is made when it is described. */
static bool may_be_code(struct reader reader, uintptr_t code)
{
	return reader.read == peek ? code != 0 : has_type(reader, code, reader.layout->code_type);
}

/* Innermost first. Returns how many, or -1 if the chain leads to something that is no frame. */
static int read_links_from(struct reader reader, uintptr_t frame, struct python_link *links,
			   int most)
{
	const struct python_offsets *at = &reader.layout->at;
	int count = 0;

	for (; frame && count < most; frame = word_at(reader, frame, at->previous)) {
		uintptr_t code = word_at(reader, frame, at->code) & ~(uintptr_t)TAG_BITS;
		uint8_t owner = 0;

		if (at->owner != NO_FIELD && !reader.read(&owner, frame + at->owner, sizeof(owner)))
			return -1;
		if (owner >= FIRST_INTERNAL_OWNER)
			links[count++] = (struct python_link){ frame, 0, 0 };
		else if (may_be_code(reader, code))
			links[count++] =
				(struct python_link){ frame, code,
						      bytecode_offset(reader, frame, code) };
		else
			return -1;
	}
	return count;
}

static int read_links(struct reader reader, uintptr_t thread, struct python_link links[MAX_LINKS])
{
	const struct python_offsets *at = &reader.layout->at;
	uintptr_t frame = word_at(reader, thread, at->thread_frame);

	if (at->cframe_frame != NO_FIELD)
		frame = word_at(reader, frame, at->cframe_frame);
	return read_links_from(reader, frame, links, MAX_LINKS);
}

/* False for a frame that is at no line, or whose code has been freed. */
static bool describe(struct reader reader, const struct python_link *link, struct python_frame *out)
{
	const struct python_layout *layout = reader.layout;
	uintptr_t lines = word_at(reader, link->code, layout->at.lines);
	size_t size = word_at(reader, lines, layout->at.size);

	if (!has_type(reader, lines, layout->bytes_type) || size > MAX_TABLE_BYTES ||
	    link->offset < -2)
		return false;
	out->line = python_line_at(
		&(struct line_table){ reader.read, lines + layout->at.bytes,
				      lines + layout->at.bytes + size, layout->minor,
				      int_at(reader, link->code, layout->at.first_line) },
		link->offset);
	return out->line &&
	       keep_string(reader, word_at(reader, link->code, layout->at.function),
			   &out->function) &&
	       keep_string(reader, word_at(reader, link->code, layout->at.file), &out->file);
}

static uint32_t describe_all(struct reader reader, const struct python_link *links, int count,
			     struct python_frame *frames, uint32_t most)
{
	uint32_t depth = 0;

	for (int i = 0; i < count && depth < most; i++) {
		if (!links[i].code)
			continue;
		if (!has_type(reader, links[i].code, reader.layout->code_type))
			return 0;
		depth += describe(reader, &links[i], &frames[depth]);
	}
	return depth;
}

uint32_t python_frames(struct python_frame *frames, uint32_t most)
{
	struct reader reader = { python_layout, read_directly };
	struct python_link links[MAX_LINKS];
	uint32_t depth = 0;

	if (!reader.layout || !gate_enter(&python_gate))
		return 0;
	if (reader.layout->is_initialized())
		depth = describe_all(reader, links,
				     read_links(reader, reader.layout->this_thread(), links),
				     frames, most);
	gate_leave(&python_gate);
	return depth;
}

/* Whether both begin with one frame, whose callers have not moved. Each may be cut off. */
static bool are_alike(const struct python_link *a, int a_count, const struct python_link *b,
		      int b_count)
{
	for (int i = 0; i < a_count && i < b_count; i++)
		if (a[i].frame != b[i].frame || a[i].code != b[i].code ||
		    (i && a[i].offset != b[i].offset))
			return false;
	return true;
}

/* The first of `a` from which on the two agree, or -1. */
static int first_steady_link(const struct python_link *a, int a_count, const struct python_link *b,
			     int b_count)
{
	for (int i = 0; i < a_count; i++)
		for (int j = 0; j < b_count; j++)
			if (are_alike(a + i, a_count - i, b + j, b_count - j))
				return i;
	return -1;
}

/* The outermost links, innermost first. Returns how many, or 0 if the end was not found. */
static int read_outer_links(struct reader reader, uintptr_t frame, struct python_link *links)
{
	uintptr_t last[OUTER_LINKS];
	int walked = 0;

	for (; frame && walked < MAX_WALKED_LINKS; walked++) {
		last[walked % OUTER_LINKS] = frame;
		frame = word_at(reader, frame, reader.layout->at.previous);
	}
	if (frame || walked < OUTER_LINKS)
		return 0;
	return read_links_from(reader, last[walked % OUTER_LINKS], links, OUTER_LINKS);
}

static int count_with_code(const struct python_links *links)
{
	int count = 0;

	for (int i = 0; i < links->count; i++)
		count += links->inner[i].code != 0;
	return count;
}

bool python_peek_links(uintptr_t thread, bool is_running, struct python_links *links)
{
	struct reader reader = { python_layout, peek };
	struct python_link again[MAX_LINKS];

	links->count = links->outer_count = 0;
	for (int try = 0; thread && try < MAX_TRIES; try++) {
		int count = read_links(reader, thread, links->inner), first = 0;

		if (!count)
			break;
		if (is_running) {
			peek_forget();
			first = first_steady_link(links->inner, count, again,
						  read_links(reader, thread, again));
		}
		if (count < 0 || first < 0)
			continue;
		links->count = count - first;
		memmove(links->inner, links->inner + first, links->count * sizeof(*again));
		break;
	}
	if (count_with_code(links) >= PYTHON_DEPTH)
		links->outer_count = read_outer_links(reader, links->inner->frame, links->outer);
	return count_with_code(links);
}

/* The job's own code is often outermost, as under an import. "..." marks what is left out. */
uint32_t python_describe_links(const struct python_links *links, struct python_frame *frames,
			       uint32_t most)
{
	struct reader reader = { python_layout, peek };
	uint32_t depth = describe_all(reader, links->inner, links->count, frames, most), kept;

	if (most <= 2 * OUTER_LINKS || depth < most || links->outer_count <= 0)
		return depth;
	kept = most - OUTER_LINKS - 1;
	frames[kept++] = (struct python_frame){ .function = text_keep("...") };
	return kept +
	       describe_all(reader, links->outer, links->outer_count, frames + kept, OUTER_LINKS);
}
