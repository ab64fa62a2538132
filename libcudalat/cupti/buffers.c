#include "buffers.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#include "guest.h"

#define BUFFERS 2048
#define USUAL_BUFFERS 512
#define SPARES 8

enum buffer_state {
	BUFFER_UNMAPPED,
	BUFFER_READY,
	BUFFER_TAKEN
};

/* Each is mapped when first needed: in a job that locks its memory, even a reserve would count. */
static uint8_t *_Atomic buffers[BUFFERS];
static _Atomic unsigned char states[BUFFERS];

/* Always the lowest, so that few are ever used. Returns `limit` if there is none. */
static size_t claim(enum buffer_state wanted, size_t limit)
{
	for (size_t i = 0; i < limit; i++) {
		unsigned char state = wanted;

		if (states[i] == wanted &&
		    atomic_compare_exchange_strong(&states[i], &state, BUFFER_TAKEN))
			return i;
	}
	return limit;
}

static uint8_t *map_new(size_t limit, enum buffer_state state)
{
	size_t i = claim(BUFFER_UNMAPPED, limit);
	uint8_t *buffer;

	if (i == limit)
		return NULL;
	buffers[i] = buffer = guest_map(BUFFER_BYTES, state == BUFFER_READY);
	if (buffer)
		madvise(buffer, BUFFER_BYTES, MADV_DONTDUMP);
	states[i] = buffer ? state : BUFFER_UNMAPPED;
	return buffer;
}

static size_t index_of(const uint8_t *buffer)
{
	size_t i = 0;

	while (i < BUFFERS && buffers[i] != buffer)
		i++;
	return i;
}

bool buffers_prepare(void)
{
	buffers_warm();
	return buffers[0];
}

uint8_t *buffer_take(bool must)
{
	size_t limit = must ? BUFFERS : USUAL_BUFFERS, i = claim(BUFFER_READY, limit);

	return i < limit ? buffers[i] : map_new(limit, BUFFER_TAKEN);
}

void buffer_return(uint8_t *buffer, size_t used)
{
	/* CUPTI may have written a mark behind the last record. */
	memset(buffer, 0, used + 4096 < BUFFER_BYTES ? used + 4096 : BUFFER_BYTES);
	states[index_of(buffer)] = BUFFER_READY;
}

bool buffer_is_ours(const uint8_t *buffer)
{
	return buffer && index_of(buffer) < BUFFERS;
}

void buffers_warm(void)
{
	unsigned ready = 0;

	for (size_t i = 0; i < USUAL_BUFFERS && ready < SPARES; i++)
		ready += states[i] == BUFFER_READY;
	while (ready < SPARES && map_new(USUAL_BUFFERS, BUFFER_READY))
		ready++;
}
