/* A packet on its way from the drain thread to the stores. */
#ifndef SINK_PACKET_H
#define SINK_PACKET_H

#include <stdbool.h>

#include <cudalat/packet.h>

#define PACKET_BYTES (256U << 10)
/* Left free for the writer to add a `loss` event. */
#define PACKET_SPARE_BYTES 256

/* Events that never reached a store. */
struct missing {
	uint64_t events;
	int64_t since_ns;
};

struct packet {
	bool opens_chunk, is_last;
	uint32_t events;
	int64_t complete_ns; /* the latest watermark */
	struct missing before;
	uint32_t bytes;
	uint32_t first_event_end;
	union {
		struct cudalat_packet_header header;
		char data[PACKET_BYTES];
	};
};

static inline void missing_add(struct missing *missing, uint64_t events, int64_t since_ns)
{
	if (!missing->events)
		missing->since_ns = since_ns;
	missing->events += events;
}

#endif
