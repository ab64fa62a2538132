/*
 * How events lie in a trace file: little-endian CTF 1.8, with nothing aligned or padded.
 *
 * TRACE/PROCESS/chunk-NNNNNNNN is a series of packets. A packet is its header and then events; an
 * event is its header, its numbers and then its strings, each ended by a NUL.
 */
#ifndef CUDALAT_PACKET_H
#define CUDALAT_PACKET_H

#include <stddef.h>
#include <string.h>

#include "events.h"

#define CUDALAT_PACKET_MAGIC 0xc1fc1fc1u
#define CUDALAT_PACKET_MAX_BYTES (1u << 20)
#define CUDALAT_TEXT_MAX_BYTES 8192u /* with its NUL; longer text is cut */
#define CUDALAT_CHUNK_PREFIX "chunk-"
#define CUDALAT_CHUNK_NAME CUDALAT_CHUNK_PREFIX "%08u"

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

struct __attribute__((packed)) cudalat_event_header {
	uint8_t type;
	uint32_t stamp; /* the low bits of a time that never runs backwards, for CTF viewers */
};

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
/* clang-format on */

static inline uint64_t cudalat_checksum_step(uint64_t sum, uint64_t value)
{
	sum = (sum ^ value) * 0x9e3779b97f4a7c15u;
	return sum ^ (sum >> 29);
}

/* Finds accidental damage. The library links only libc; four lanes keep up with memory. */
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
