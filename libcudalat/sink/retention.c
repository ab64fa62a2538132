#include "retention.h"

#include "settings.h"

/* About half of the chunks can be kept for their stalls. The rest are the newest. */
#define CHUNKS 48
#define WORST_OF_EACH_KIND 8
#define CHUNKS_AFTER_STALL 5
#define UNLIMITED_CHUNK_BYTES (64U << 20)
/* For the metadata, the reserve and the rounding of files to blocks. */
#define OVERHEAD_BYTES (384U << 10)
/* What lies just around a stall tells what is usual there. */
#define MARGIN_NS 1000000

uint64_t retention_begin(struct retention *retention, uint64_t max_bytes)
{
	retention->max_bytes = max_bytes;
	retention->bytes = OVERHEAD_BYTES;
	retention->count = 0;
	memset(retention->open, 0, sizeof(retention->open));
	return max_bytes == SIZE_UNLIMITED ? UNLIMITED_CHUNK_BYTES : max_bytes / CHUNKS;
}

static bool is_among_worst(const struct retention *retention, unsigned index)
{
	for (int kind = 0; kind < STALL_KINDS; kind++) {
		int64_t score = retention->chunks[index].scores[kind];
		unsigned worse = 0;

		for (unsigned other = 0; other < retention->count; other++)
			worse += retention->chunks[other].scores[kind] > score;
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

/* The two chunks where a stall's context begins. */
static void score(struct retention *retention, enum stall_kind kind, struct stall stall)
{
	unsigned first = retention->count - 1;

	while (first && retention->chunks[first - 1].end_ns >= stall.since_ns - MARGIN_NS)
		first--;
	for (unsigned i = first; i < retention->count && i <= first + 1; i++)
		if (stall.length_ns > retention->chunks[i].scores[kind])
			retention->chunks[i].scores[kind] = stall.length_ns;
}

/* And the chunks after it, until the watermark says that all its neighbours have their records. */
static void score_aftermath(struct retention *retention, enum stall_kind kind,
			    const struct packet *packet)
{
	struct stall *open = &retention->open[kind];
	int64_t *newest = &retention->chunks[retention->count - 1].scores[kind];

	if (packet->opens_chunk && open->length_ns && !retention->chunks_left[kind]--)
		open->length_ns = 0;
	if (packet->worst[kind].length_ns > open->length_ns) {
		*open = packet->worst[kind];
		retention->chunks_left[kind] = CHUNKS_AFTER_STALL;
	}
	if (open->length_ns > *newest)
		*newest = open->length_ns;
	if (packet->complete_ns > open->until_ns + MARGIN_NS)
		open->length_ns = 0;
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
	for (int kind = 0; kind < STALL_KINDS; kind++) {
		score(retention, kind, packet->worst[kind]);
		score_aftermath(retention, kind, packet);
	}
}
