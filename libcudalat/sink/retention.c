#include "retention.h"

#include "settings.h"

/* Half of the chunks can be kept for their stalls. The other half are the newest. */
#define CHUNKS 48
#define WORST_OF_EACH_KIND 8
#define UNLIMITED_CHUNK_BYTES (64U << 20)
/* For the metadata, the reserve and the rounding of files to blocks. */
#define OVERHEAD_BYTES (384U << 10)
/* What came just before a stall tells what is usual there. */
#define LEAD_IN_NS 1000000

uint64_t retention_begin(struct retention *retention, uint64_t max_bytes)
{
	retention->max_bytes = max_bytes;
	retention->bytes = OVERHEAD_BYTES;
	retention->count = 0;
	return max_bytes == SIZE_UNLIMITED ? UNLIMITED_CHUNK_BYTES : max_bytes / CHUNKS;
}

static bool is_among_worst(const struct retention *retention, unsigned index)
{
	for (int kind = 0; kind < STALL_KINDS; kind++) {
		int64_t score = retention->chunks[index].scores[kind];
		unsigned worse = 0;

		for (unsigned other = 0; other < retention->count; other++)
			worse += retention->chunks[other].scores[kind] > score - (other < index);
		if (score && worse < WORST_OF_EACH_KIND)
			return true;
	}
	return false;
}

bool retention_evict(struct retention *retention, const struct packet *packet, uint32_t *number)
{
	unsigned victim = 0;

	/* The newest stays: it may be the one that is being written. */
	if (retention->count < 2 || (retention->bytes + packet->bytes <= retention->max_bytes &&
				     retention->count + packet->opens_chunk <= MAX_CHUNKS))
		return false;
	while (victim < retention->count - 1 && is_among_worst(retention, victim))
		victim++;
	if (victim == retention->count - 1)
		victim = 0;

	struct kept_chunk *chunk = &retention->chunks[victim];

	*number = chunk->number;
	retention->bytes -= chunk->bytes;
	memmove(chunk, chunk + 1, (--retention->count - victim) * sizeof(*chunk));
	return true;
}

/* The two chunks where a stall's context begins, and the one that has its device record. */
static void score(struct retention *retention, enum stall_kind kind, struct stall stall)
{
	unsigned first = retention->count - 1;

	while (first && retention->chunks[first - 1].end_ns >= stall.since_ns - LEAD_IN_NS)
		first--;
	for (unsigned i = first; i < retention->count; i++)
		if ((i <= first + 1 || i == retention->count - 1) &&
		    stall.length_ns > retention->chunks[i].scores[kind])
			retention->chunks[i].scores[kind] = stall.length_ns;
}

void retention_add(struct retention *retention, const struct packet *packet)
{
	if (retention->max_bytes == SIZE_UNLIMITED)
		return;
	if (packet->opens_chunk)
		retention->chunks[retention->count++] =
			(struct kept_chunk){ .number = packet->header.chunk };

	struct kept_chunk *newest = &retention->chunks[retention->count - 1];

	newest->bytes += packet->bytes;
	newest->end_ns = packet->header.end_ns;
	retention->bytes += packet->bytes;
	for (int kind = 0; kind < STALL_KINDS; kind++)
		score(retention, kind, packet->worst[kind]);
}
