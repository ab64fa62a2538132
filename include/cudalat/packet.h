/*
 * How events lie in a trace file: little-endian CTF 1.8, with nothing aligned or padded.
 *
 * TRACE/PROCESS/chunk-NNNNNNNN is a series of packets. A packet is its header and then events; an
 * event is its header, its numbers and then its strings, each ended by a NUL. The header gives
 * both sizes, so a reader can skip events and fields that it does not know.
 */
#ifndef CUDALAT_PACKET_H
#define CUDALAT_PACKET_H

#include <stddef.h>
#include <string.h>

#include "events.h"

#define CUDALAT_PACKET_MAGIC 0xc1fc1fc1u
#define CUDALAT_PACKET_MAX_BYTES (1u << 20)
#define CUDALAT_TEXT_MAX_BYTES 8192u /* with its NUL; longer text is cut */
#define CUDALAT_MAX_TEXTS 7	     /* in one event */
#define CUDALAT_CHUNK_PREFIX "chunk-"
#define CUDALAT_CHUNK_NAME CUDALAT_CHUNK_PREFIX "%08u"
/* Laid out like a chunk, it stands in for the deleted ones from this number on. */
#define CUDALAT_EXCERPTS_PREFIX "excerpts-"
#define CUDALAT_EXCERPTS_NAME CUDALAT_EXCERPTS_PREFIX "%08u"
#define CUDALAT_OVERWRITTEN_REASON "older events gave way to stay under CUDALAT_MAX_SIZE"

struct __attribute__((packed)) cudalat_packet_header {
	uint32_t magic;
	uint32_t checksum; /* of all that follows it in the packet */
	uint32_t format;
	uint32_t chunk;
	uint32_t index; /* within the chunk, from 0 */
	uint32_t content_bits;
	uint32_t packet_bits; /* the same: packets have no padding */
	int64_t begin_ns;
	int64_t end_ns;
};

/* Lower ids are the event types, in their full form. These are the forms of <cudalat/compact.h>. */
#define CUDALAT_FIRST_STAMPED_ID 192
#define CUDALAT_FIRST_UNSTAMPED_ID 224

struct __attribute__((packed)) cudalat_event_header {
	uint8_t number_bytes;
	uint8_t id;
	uint32_t stamp;	     /* the low bits of a rising time; absent from the unstamped forms */
	uint16_t text_bytes; /* absent from all compact forms */
};

static inline size_t cudalat_header_bytes(unsigned id)
{
	if (id >= CUDALAT_FIRST_UNSTAMPED_ID)
		return offsetof(struct cudalat_event_header, stamp);
	if (id >= CUDALAT_FIRST_STAMPED_ID)
		return offsetof(struct cudalat_event_header, text_bytes);
	return sizeof(struct cudalat_event_header);
}

static inline size_t cudalat_event_bytes(const struct cudalat_event_header *header)
{
	return cudalat_header_bytes(header->id) + header->number_bytes +
	       (header->id < CUDALAT_FIRST_STAMPED_ID ? header->text_bytes : 0);
}

/* CTF's rule for a short timestamp: the first time from `clock_ns` on that ends in these bits. */
static inline int64_t cudalat_advance_clock(int64_t clock_ns, uint32_t stamp)
{
	return (int64_t)((uint64_t)clock_ns + (uint32_t)(stamp - (uint32_t)clock_ns));
}

struct cudalat_layout {
	uint8_t number_bytes;
	uint8_t texts;
};

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): each expands to one term of a sum. */
#define CUDALAT_ADD_SIZE(type, name) +sizeof(type)
#define CUDALAT_ADD_ONE(name) +1
/* NOLINTEND(bugprone-macro-parentheses) */
#define CUDALAT_SKIP(...)
#define CUDALAT_LAYOUT(NAME, name) \
	{ 0 CUDALAT_FIELDS_##name(CUDALAT_ADD_SIZE, CUDALAT_SKIP), \
	  0 CUDALAT_FIELDS_##name(CUDALAT_SKIP, CUDALAT_ADD_ONE) },
static const struct cudalat_layout cudalat_layouts[] = { CUDALAT_EVENTS(CUDALAT_LAYOUT) };

#define CUDALAT_CHECK_LAYOUT(NAME, name) \
	_Static_assert(0 CUDALAT_FIELDS_##name(CUDALAT_ADD_SIZE, CUDALAT_SKIP) <= UINT8_MAX && \
		       0 CUDALAT_FIELDS_##name(CUDALAT_SKIP, CUDALAT_ADD_ONE) <= CUDALAT_MAX_TEXTS, \
		       "the sizes of " #name " must fit an event's header");
CUDALAT_EVENTS(CUDALAT_CHECK_LAYOUT)
/* clang-format on */

static inline uint64_t cudalat_checksum_step(uint64_t sum, uint64_t value)
{
	sum = (sum ^ value) * 0x9e3779b97f4a7c15u;
	return sum ^ (sum >> 29);
}

/* Detects accidental damage. Not zlib's CRC, since the library links only libc. Four lanes for
 * speed. */
static inline uint32_t cudalat_packet_checksum(const void *packet, size_t bytes)
{
	const unsigned char *data = packet;
	uint64_t lanes[4] = { 1, 2, 3, 4 }, sum = bytes;
	size_t at = offsetof(struct cudalat_packet_header, format);

	for (; at + sizeof(lanes) <= bytes; at += sizeof(lanes)) {
		uint64_t words[4];

		memcpy(words, data + at, sizeof(words));
#pragma GCC unroll 4
		for (int i = 0; i < 4; i++)
			lanes[i] = cudalat_checksum_step(lanes[i], words[i]);
	}
	for (int i = 0; i < 4; i++)
		sum = cudalat_checksum_step(sum, lanes[i]);
	for (; at < bytes; at++)
		sum = cudalat_checksum_step(sum, data[at]);
	return (uint32_t)(sum ^ (sum >> 32));
}

#endif
