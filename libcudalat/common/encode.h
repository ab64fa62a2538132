/* Writes events as they lie in a packet. Inline, because it runs twice for each launch. */
#ifndef COMMON_ENCODE_H
#define COMMON_ENCODE_H

#include <cudalat/compact.h>

#include "payload.h"

/* The most that encode_event() writes: the size of the full form. */
static inline size_t encode_bound(enum cudalat_event_type type, const void *fields)
{
	return sizeof(struct cudalat_event_header) + payload_bytes(type, fields);
}

/* Returns nonzero if `value` does not fit. */
static inline uint64_t encode_number(char **at, uint64_t value, int bits, int is_signed)
{
	memcpy(*at, &value, bits / 8);
	*at += bits / 8;
	return value ^ cudalat_narrow(value, bits, is_signed);
}

/*
 * A function for each compact form, which returns the bytes written, or 0 if the form would lose
 * anything. `rest` is what the form leaves out, and must be all zeros.
 */
/* clang-format off */
#define ENCODE_DIFFERENCE(sign, bits, name, member, base) \
	lost |= encode_number(&at, (uint64_t)event->member - (uint64_t)(base), bits, \
			      CUDALAT_IS_SIGNED_##sign); \
	rest.member = 0;
#define ENCODE_NUMBER(sign, bits, member) ENCODE_DIFFERENCE(sign, bits, member, member, 0)
#define ENCODE_STAMP(member) lost |= event->member != clock_ns; rest.member = 0;
#define ENCODE_REST(type, member) lost |= (uint64_t)rest.member;
#define ENCODE_REST_TEXT(member) lost |= rest.member && *rest.member;
#define ENCODE_FORM(id, form, NAME, name) \
	static inline size_t encode_##form(char *place, int64_t clock_ns, \
					   const struct cudalat_##name *event) \
	{ \
		struct cudalat_##name rest = *event; \
		char *numbers = place + cudalat_header_bytes(id), *at = numbers; \
		uint64_t lost = 0; \
\
		CUDALAT_COMPACT_##form(ENCODE_NUMBER, ENCODE_DIFFERENCE, ENCODE_STAMP) \
		CUDALAT_FIELDS_##name(ENCODE_REST, ENCODE_REST_TEXT) \
		memcpy(place, &(struct cudalat_event_header){ at - numbers, id, clock_ns, 0 }, \
		       numbers - place); \
		return lost ? 0 : at - place; \
	}
CUDALAT_COMPACT_FORMS(ENCODE_FORM)

#define ENCODE_IF_IT_FITS(id, form, NAME, name) \
	if (type == CUDALAT_EVENT_##NAME) { \
		int64_t now_ns = (id) < CUDALAT_FIRST_UNSTAMPED_ID ? stamped_ns : *clock_ns; \
		size_t bytes = encode_##form(place, now_ns, fields); \
\
		if (bytes) { \
			*clock_ns = now_ns; \
			return bytes; \
		} \
	}
/* clang-format on */

/*
 * Writes the event in its shortest exact form, and returns its size. `bound` is from
 * encode_bound().
 * `*clock_ns` starts as the packet's `begin_ns`, and is kept as a reader will compute it.
 */
static inline size_t encode_event(char *place, size_t bound, int64_t *clock_ns, int64_t stamp_ns,
				  enum cudalat_event_type type, const void *fields)
{
	const int64_t stamped_ns = cudalat_advance_clock(*clock_ns, (uint32_t)stamp_ns);
	struct cudalat_event_header header = { cudalat_layouts[type].number_bytes, type,
					       (uint32_t)stamp_ns, 0 };

	CUDALAT_COMPACT_FORMS(ENCODE_IF_IT_FITS)
	header.text_bytes = bound - sizeof(header) - header.number_bytes;
	memcpy(place, &header, sizeof(header));
	payload_encode(place + sizeof(header), bound - sizeof(header), type, fields);
	*clock_ns = stamped_ns;
	return bound;
}

#endif
