#include "scan.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include <cudalat/compact.h>

#include "../payload.h"

struct file_name chunk_name(uint32_t number)
{
	struct file_name name;

	snprintf(name.text, sizeof(name.text), CUDALAT_CHUNK_NAME, number);
	return name;
}

struct file_name excerpts_name(uint32_t number)
{
	struct file_name name;

	snprintf(name.text, sizeof(name.text), CUDALAT_EXCERPTS_NAME, number);
	return name;
}

/* The packet is followed by room, so that a number can be loaded whole and then narrowed. */
static inline uint64_t take_number(const char **at, int bits, int is_signed)
{
	uint64_t value;

	memcpy(&value, *at, sizeof(value));
	*at += bits / 8;
	return cudalat_narrow(value, bits, is_signed);
}

/* clang-format off */
#define TAKE_DIFFERENCE(sign, bits, name, member, base) \
	event->member = (__typeof__(event->member))((uint64_t)(base) + \
						    take_number(&at, bits, CUDALAT_IS_SIGNED_##sign));
#define TAKE_NUMBER(sign, bits, member) TAKE_DIFFERENCE(sign, bits, member, member, 0)
#define TAKE_STAMP(member) event->member = clock_ns;
#define TAKE_FORM(form_id, form, NAME, name) \
	if (header->id == (form_id)) { \
		struct cudalat_##name *event = &scan->event.name; \
\
		if (!(wanted & CUDALAT_EVENT_BIT(CUDALAT_EVENT_##NAME))) \
			return false; \
		scan->event.type = CUDALAT_EVENT_##NAME; \
		*event = (struct cudalat_##name){ 0 }; \
		CUDALAT_COMPACT_##form(TAKE_NUMBER, TAKE_DIFFERENCE, TAKE_STAMP) \
		return true; \
	}
/* clang-format on */

/* Only what this version wrote can be thinned, so an event of another layout is left out. */
static bool decode(struct scan *scan, const struct cudalat_event_header *header,
		   cudalat_event_set wanted)
{
	const char *at = (const char *)header + cudalat_header_bytes(header->id);
	const int64_t clock_ns = scan->clock_ns;
	unsigned texts = 0;

	CUDALAT_COMPACT_FORMS(TAKE_FORM)
	if (header->id >= CUDALAT_EVENT_COUNT || !(wanted & CUDALAT_EVENT_BIT(header->id)) ||
	    header->number_bytes != cudalat_layouts[header->id].number_bytes)
		return false;
	for (size_t i = 0; i < header->text_bytes; i++)
		texts += !at[header->number_bytes + i];
	if (texts != cudalat_layouts[header->id].texts)
		return false;
	payload_decode(&scan->event, header->id, at);
	return true;
}

/* Returns its size, or 0. */
static size_t read_packet(struct scan *scan, int file, off_t at)
{
	const struct cudalat_packet_header *header = (const void *)scan->packet;
	size_t bytes;

	if (pread(file, scan->packet, sizeof(*header), at) != sizeof(*header))
		return 0;
	bytes = header->packet_bits / 8;
	if (header->magic != CUDALAT_PACKET_MAGIC || bytes < sizeof(*header) ||
	    bytes > sizeof(scan->packet) - UINT8_MAX ||
	    pread(file, scan->packet, bytes, at) != (ssize_t)bytes ||
	    cudalat_packet_checksum(header, bytes) != header->checksum)
		return 0;
	scan->clock_ns = header->begin_ns;
	return bytes;
}

static void scan_file(struct scan *scan, struct file_name name, cudalat_event_set wanted,
		      void (*visit)(void *context), void *context)
{
	int file = openat(scan->folder, name.text, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	size_t end;

	if (file < 0)
		return;
	for (off_t offset = 0; (end = read_packet(scan, file, offset)); offset += (off_t)end) {
		for (size_t at = sizeof(struct cudalat_packet_header); at < end;
		     at += scan->bytes) {
			const struct cudalat_event_header *header =
				(const void *)(scan->packet + at);

			scan->bytes = cudalat_event_bytes(header);
			if (at + scan->bytes > end)
				break;
			if (header->id < CUDALAT_FIRST_UNSTAMPED_ID)
				scan->clock_ns =
					cudalat_advance_clock(scan->clock_ns, header->stamp);
			if (decode(scan, header, wanted))
				visit(context);
		}
	}
	close(file);
}

void scan_events(struct scan *scan, cudalat_event_set wanted, void (*visit)(void *context),
		 void *context)
{
	const struct chunk_range *range = &scan->range;

	for (scan->file = range->first; scan->file < range->after;) {
		bool is_gone = scan->file == range->thinned && range->thinned < range->recent;

		scan_file(scan, is_gone ? excerpts_name(scan->file) : chunk_name(scan->file),
			  wanted, visit, context);
		scan->file = is_gone ? range->recent : scan->file + 1;
	}
}
