#include "queue.h"

#include <stdalign.h>
#include <stdatomic.h>

#include "base/guest.h"

static struct slot {
	_Atomic uint64_t filled; /* one more than the position that it holds */
	struct action action;
} * slots;

static alignas(64) _Atomic uint64_t head;
/* Writers look at the reader's line only when they come near what they last saw of it. */
static _Atomic uint64_t room_until;
static alignas(64) _Atomic uint64_t tail;

bool queue_prepare(void)
{
	if (!slots)
		slots = guest_map(QUEUE_SLOTS * sizeof(*slots), true);
	return slots;
}

struct action *queue_reserve(uint64_t *reserved)
{
	uint64_t position = head;

	do {
		if (USUALLY(position < room_until))
			continue;

		uint64_t limit = tail + QUEUE_SLOTS;

		room_until = limit;
		if (position >= limit)
			return NULL;
	} while (!atomic_compare_exchange_weak(&head, &position, position + 1));
	*reserved = position;
	return &slots[position % QUEUE_SLOTS].action;
}

void queue_commit(uint64_t position)
{
	const char *ahead = (const char *)&slots[(position + 2) % QUEUE_SLOTS];

	/* The release pairs with the acquire in queue_take(). */
	atomic_store_explicit(&slots[position % QUEUE_SLOTS].filled, position + 1,
			      memory_order_release);
	__builtin_prefetch(ahead, 1);
	__builtin_prefetch(ahead + sizeof(*slots) / 2, 1);
}

bool queue_is_half_full(void)
{
	uint64_t taken = tail;

	return head - taken >= QUEUE_SLOTS / 2;
}

bool queue_take(struct action *action, uint64_t *taken)
{
	uint64_t position = tail;
	const struct slot *slot = &slots[position % QUEUE_SLOTS];

	if (atomic_load_explicit(&slot->filled, memory_order_acquire) != position + 1)
		return false;
	*action = slot->action;
	*taken = position;
	atomic_store_explicit(&tail, position + 1, memory_order_release);
	return true;
}
