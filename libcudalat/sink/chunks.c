#include "chunks.h"

#include "base/bell.h"
#include "common/encode.h"
#include "record/record.h"
#include "writer.h"

/* A packet spans at most this, since its 32-bit timestamps wrap after 4.29 s. */
#define STAMP_NS (4 * SECOND)

static struct {
	struct packet *packet; /* being filled, or NULL */
	int64_t stamp_ns, opened_ns, complete_ns;
	int64_t clock_ns; /* the last timestamp in the packet */
	uint64_t chunk_bytes, chunk_limit;
	bool any_chunk, opens_chunk, ending;
	bool has_hole;	/* events were dropped, so nothing more goes into this chunk */
	bool is_wanted; /* there has been a store to write to */
	struct missing missing;
} chunks;

void chunks_forget(void)
{
	chunks = (__typeof__(chunks)){ .stamp_ns = now_ns(), .has_hole = true };
}

static void submit(void)
{
	if (!chunks.packet)
		return;
	chunks.packet->header.end_ns = chunks.stamp_ns;
	chunks.packet->complete_ns = chunks.complete_ns;
	chunks.packet->is_last = chunks.ending;
	writer_submit();
	chunks.packet = NULL;
}

void chunks_submit(bool at_once)
{
	/* While the writer is behind, packets fill up, so that its queue holds all it can. */
	if (at_once || writer_is_idle())
		submit();
}

void chunks_advance(int64_t ns)
{
	if (ns <= chunks.stamp_ns)
		return;
	if (ns - chunks.opened_ns > STAMP_NS)
		submit();
	chunks.stamp_ns = ns;
}

static bool open_packet(void)
{
	struct packet *packet = chunks.has_hole ? NULL : writer_take();

	chunks.has_hole = !packet;
	if (!packet)
		return false;
	memset(packet, 0, offsetof(struct packet, data));
	packet->opens_chunk = chunks.opens_chunk;
	packet->before = chunks.missing;
	packet->bytes = sizeof(packet->header);
	packet->header.begin_ns = chunks.opened_ns = chunks.clock_ns = chunks.stamp_ns;
	chunks.missing.events = 0;
	chunks.opens_chunk = false;
	chunks.packet = packet;
	return true;
}

void chunks_put(enum cudalat_event_type type, const void *fields)
{
	if (!chunks.is_wanted)
		return;

	size_t bound = encode_bound(type, fields);

	if (chunks.packet && chunks.packet->bytes + bound > PACKET_BYTES - PACKET_SPARE_BYTES)
		submit();
	if (!chunks.packet && !open_packet()) {
		missing_add(&chunks.missing, 1, chunks.stamp_ns);
		return;
	}

	struct packet *packet = chunks.packet;
	size_t bytes = encode_event(packet->data + packet->bytes, bound, &chunks.clock_ns,
				    chunks.stamp_ns, type, fields);

	packet->bytes += bytes;
	if (!packet->events++)
		packet->first_event_end = packet->bytes;
	chunks.chunk_bytes += bytes;
	if (type == CUDALAT_EVENT_PROGRESS)
		chunks.complete_ns = ((const struct cudalat_progress *)fields)->complete_ns;
}

bool chunks_want_new(void)
{
	if (chunks.has_hole)
		return writer_has_room();
	/* A failing store is tried again once for each packet, not for each event. */
	return chunks.chunk_bytes >= chunks.chunk_limit || (!chunks.packet && writer_wants_chunk());
}

bool chunks_begin_new(void)
{
	bool follows = chunks.any_chunk;

	submit();
	chunks.chunk_limit = writer_begin_chunk();
	chunks.chunk_bytes = 0;
	chunks.any_chunk = chunks.opens_chunk = chunks.is_wanted = true;
	chunks.has_hole = false;
	return follows;
}

void chunks_prepare_end(void)
{
	submit();
	writer_wait_idle(200 * MILLISECOND);
	chunks.ending = true;
}
