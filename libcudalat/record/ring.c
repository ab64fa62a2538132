#include "ring.h"

#include <errno.h>
#include <sys/mman.h>

#include "record.h"

/* For 16 launching threads, and the one that started them. */
#define LARGE_RINGS 17
/* 32,768 calls: a tenth of a second of the fastest launching. */
#define LARGE_BYTES (2U << 20)
#define SMALL_BYTES (128U << 10)

struct bell drain_bell;
_Atomic uint64_t lost_without_ring[CUDALAT_LOSS_OUTPUT];

/* Filled from the front and never emptied. */
static struct ring *_Atomic rings[MAX_RINGS];
static _Atomic unsigned large_rings;
static pthread_key_t thread_end;

struct ring *ring_new(uint32_t capacity)
{
	struct ring *ring = guest_map(sizeof(*ring) + capacity, true);

	if (ring)
		ring->capacity = capacity;
	return ring;
}

struct ring *ring_at(unsigned index)
{
	return index < MAX_RINGS ? rings[index] : NULL;
}

static struct ring *add_ring(uint32_t capacity, enum ring_state state)
{
	struct ring *ring = rings[MAX_RINGS - 1] ? NULL : ring_new(capacity);

	if (!ring)
		return NULL;
	ring->state = state;
	for (unsigned i = 0; i < MAX_RINGS; i++) {
		struct ring *none = NULL;

		if (atomic_compare_exchange_strong(&rings[i], &none, ring))
			return ring;
	}
	munmap(ring, sizeof(*ring) + capacity);
	return NULL;
}

static struct ring *add_large_ring(enum ring_state state)
{
	/* A spare that is still being made is counted already, but no thread can take it yet. */
	unsigned limit = LARGE_RINGS + (state == RING_TAKEN), count = large_rings;

	while (count < limit)
		if (atomic_compare_exchange_weak(&large_rings, &count, count + 1))
			return add_ring(LARGE_BYTES, state);
	return NULL;
}

static struct ring *take_free_ring(uint32_t capacity)
{
	struct ring *ring;

	for (unsigned i = 0; (ring = ring_at(i)); i++) {
		int state = RING_FREE;

		if (ring->capacity != capacity ||
		    !atomic_compare_exchange_strong(&ring->state, &state, RING_TAKEN))
			continue;
		if (ring->head - ring->tail <= capacity / 2)
			return ring;
		ring->state = RING_FREE;
	}
	return NULL;
}

static void free_ring(void *argument)
{
	struct ring *ring = argument;

	this_thread.ring = NULL;
	ring->open_ns = 0;
	ring->has_launched = false;
	ring->state = RING_FREE;
}

static void watch_thread_ends(void)
{
	pthread_key_create(&thread_end, free_ring);
}

/* It is at most half full, so there is room. */
static void sign(struct ring *ring)
{
	struct raw_thread *record = ring_reserve(ring, sizeof(*record));

	ring->stack_pointer = 0;
	ring->tid = record->tid = thread_id();
	ring_commit(ring, &record->header, RAW_THREAD, sizeof(*record));
}

COLD struct ring *ring_take(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct ring *ring = NULL;
	int saved_errno = errno;

	if (!this_thread.ours && !(ring = take_free_ring(LARGE_BYTES)))
		ring = add_large_ring(RING_TAKEN);
	if (!ring && !(ring = take_free_ring(SMALL_BYTES)))
		ring = add_ring(SMALL_BYTES, RING_TAKEN);
	if (ring) {
		sign(ring);
		pthread_once(&once, watch_thread_ends);
		pthread_setspecific(thread_end, ring);
	}
	errno = saved_errno;
	return this_thread.ring = ring;
}

/* Lets the writer go on for a sixteenth of the ring at most, so that it soon looks again. */
COLD bool ring_make_room(struct ring *ring, uint32_t bytes)
{
	uint64_t head = ring->head, used = head - ring->tail;
	uint32_t to_end = ring->capacity - (head & (ring->capacity - 1));
	uint32_t skip = bytes > to_end ? to_end : 0, step = ring->capacity / 16;

	if (used > ring->capacity / 4)
		bell_ring(&drain_bell);
	if (used + skip + bytes > ring->capacity)
		return false;
	if (skip) {
		ring_commit(ring, (void *)(ring->data + ring->capacity - to_end), RAW_SKIP, skip);
		to_end = ring->capacity;
	}
	if (step > to_end)
		step = to_end;
	if (step > ring->capacity - used - skip)
		step = ring->capacity - used - skip;
	ring->room_until = head + skip + step;
	return true;
}

void rings_keep_spare(void)
{
	bool spare = false;
	struct ring *ring;

	for (unsigned i = 0; (ring = ring_at(i)); i++)
		spare |= ring->state == RING_FREE && ring->capacity == LARGE_BYTES;
	if (!spare)
		add_large_ring(RING_FREE);
}
