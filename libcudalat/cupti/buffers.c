#include "buffers.h"

#include <stdatomic.h>
#include <string.h>

#include "guest.h"

/* Address space only: the lowest free buffer is always taken, so few are ever touched. */
#define BUFFERS 2048
#define USUAL_BUFFERS 512
#define SPARES 8

enum buffer_state {
	BUFFER_COLD,
	BUFFER_READY,
	BUFFER_TAKEN
};

static uint8_t *_Atomic region;
static _Atomic unsigned char states[BUFFERS];

bool buffers_prepare(void)
{
	if (!region)
		region = guest_map((size_t)BUFFERS * BUFFER_BYTES, false);
	if (region)
		buffers_warm();
	return region;
}

static uint8_t *claim(enum buffer_state wanted, size_t limit)
{
	for (size_t i = 0; i < limit; i++) {
		unsigned char state = wanted;

		if (states[i] == wanted &&
		    atomic_compare_exchange_strong(&states[i], &state, BUFFER_TAKEN))
			return region + i * BUFFER_BYTES;
	}
	return NULL;
}

uint8_t *buffer_take(bool must)
{
	size_t limit = must ? BUFFERS : USUAL_BUFFERS;
	uint8_t *buffer = claim(BUFFER_READY, limit);

	return buffer ? buffer : claim(BUFFER_COLD, limit);
}

void buffer_return(uint8_t *buffer, size_t used)
{
	/* CUPTI may have written a mark behind the last record. */
	memset(buffer, 0, used + 4096 < BUFFER_BYTES ? used + 4096 : BUFFER_BYTES);
	states[(buffer - region) / BUFFER_BYTES] = BUFFER_READY;
}

bool buffer_is_ours(const uint8_t *buffer)
{
	return region && (uintptr_t)buffer - (uintptr_t)region < (size_t)BUFFERS * BUFFER_BYTES;
}

void buffers_warm(void)
{
	unsigned ready = 0;
	uint8_t *buffer;

	for (size_t i = 0; i < USUAL_BUFFERS && ready < SPARES; i++)
		ready += states[i] == BUFFER_READY;
	for (; ready < SPARES && (buffer = claim(BUFFER_COLD, USUAL_BUFFERS)); ready++)
		buffer_return(buffer, BUFFER_BYTES);
}
