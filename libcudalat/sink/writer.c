#include "writer.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/bell.h"
#include "base/guest.h"
#include "common/encode.h"
#include "common/retention/retention.h"
#include "folder_bound.h"
#include "metadata.h"
#include "output_folder.h"
#include "record/record.h"

#define PACKETS 16
#define STALL_NS (500 * MILLISECOND)

struct output {
	const struct store *_Atomic store; /* NULL if the slot is empty */
	_Atomic bool leaving, abandoned;
	_Atomic uint64_t chunk_bytes;

	/* The writer's own, once `store` is set. */
	bool begun;
	bool in_chunk; /* all of the current chunk so far has been written */
	uint32_t next_chunk, next_index;
	struct missing missing;
	int64_t complete_ns; /* the watermark of what has been stored */
	int error;
};

static struct output outputs[STORE_SLOTS];

/* A queue: the drain thread fills packet `submitted`, and the writer empties packet `written`. */
static struct packet *packets;
static _Atomic uint64_t submitted, written;
static struct bell work_bell, room_bell, left_bell;

static pthread_t thread;
static char folder[NAME_MAX + 1];
static _Atomic bool stopping, chunk_wanted;
static _Atomic int own_error;

static void seal(struct packet *packet, const struct output *output)
{
	struct cudalat_packet_header *header = &packet->header;

	header->magic = CUDALAT_PACKET_MAGIC;
	header->format = CUDALAT_FORMAT_VERSION;
	header->chunk = output->next_chunk - 1;
	header->index = output->next_index;
	header->content_bits = header->packet_bits = packet->bytes * 8;
	header->checksum = cudalat_packet_checksum(packet->data, packet->bytes);
}

/*
 * It goes right after the process's description, which opens every chunk: a reader must know of the
 * hole before it meets the tallies and calls that follow. Returns its size.
 */
static uint32_t insert_loss(struct packet *packet, const struct output *output)
{
	char reason[128], *place = packet->data + packet->first_event_end;
	struct cudalat_loss loss = {
		.start_ns = output->complete_ns ? output->complete_ns : output->missing.since_ns,
		.end_ns = packet->header.begin_ns,
		.count = output->missing.events,
		.kind = CUDALAT_LOSS_OUTPUT,
		.reason = output->error ? strerror_r(output->error, reason, sizeof(reason))
					: "the disk was too slow",
	};
	uint32_t bytes = encode_bound(CUDALAT_EVENT_LOSS, &loss);
	/* The event before it has this timestamp too, so the times of later ones do not shift. */
	int64_t clock_ns = packet->header.begin_ns;

	memmove(place + bytes, place, packet->bytes - packet->first_event_end);
	packet->bytes += encode_event(place, bytes, &clock_ns, clock_ns, CUDALAT_EVENT_LOSS, &loss);
	return bytes;
}

/* The loss is one store's alone, and the other gets the same packet. */
static void remove_loss(struct packet *packet, uint32_t bytes)
{
	char *place = packet->data + packet->first_event_end;

	packet->bytes -= bytes;
	memmove(place, place + bytes, packet->bytes - packet->first_event_end);
}

/* A chunk that was begun under a higher bound may be too large for the new one. */
static void follow_bound(struct output *output)
{
	uint64_t bytes = retention_chunk_bytes(output->store->max_bytes());

	if (atomic_exchange(&output->chunk_bytes, bytes) > bytes)
		chunk_wanted = true;
}

static int store_packet(struct output *output, struct packet *packet)
{
	const struct store *store = output->store;
	uint32_t loss_bytes = 0;
	int error = output->begun ? 0 : store->begin(folder, metadata_text());

	if (error)
		return error;
	output->begun = true;
	if (packet->opens_chunk) {
		output->next_chunk++;
		output->next_index = 0;
	}
	if (output->missing.events)
		loss_bytes = insert_loss(packet, output);
	if (packet->is_last && store->make_room)
		store->make_room();
	seal(packet, output);
	error = store->append(packet->header.chunk, packet->data, packet->bytes);
	if (!error) {
		if (store->max_bytes)
			follow_bound(output);
		output->next_index++;
		output->missing.events = 0;
		output->complete_ns = packet->complete_ns;
	} else if (packet->opens_chunk) {
		output->next_chunk--;
	}
	/* Somebody has cleared away the folder. */
	if (error == ENOENT)
		output->begun = false;
	if (loss_bytes)
		remove_loss(packet, loss_bytes);
	return output->error = error;
}

/* After a failure the rest of the chunk is skipped: it may need definitions that were lost. */
static void write_packet(struct output *output, struct packet *packet)
{
	int error = 0;

	if (!output->in_chunk && !packet->opens_chunk && !output->missing.events)
		return;
	missing_add(&output->missing, packet->before.events, packet->before.since_ns);
	if (output->in_chunk || packet->opens_chunk)
		output->in_chunk = !(error = store_packet(output, packet));
	if (output->in_chunk)
		return;
	missing_add(&output->missing, packet->events, packet->header.begin_ns);
	chunk_wanted = true;
	if (error && output == &outputs[STORE_OWN])
		own_error = error;
}

static void end_outputs(bool all)
{
	for (struct output *output = outputs; output < outputs + STORE_SLOTS; output++) {
		const struct store *store = output->store;

		if (!store || !(all || output->leaving))
			continue;
		if (store->end)
			store->end();
		output->store = NULL;
		bell_ring(&left_bell);
	}
}

static void *run_writer(void *unused)
{
	(void)unused;
	guest_own_descriptors();
	for (bool last = false; !last; bell_wait(&work_bell, last ? 0 : 10 * SECOND)) {
		last = stopping;
		while (written < submitted) {
			for (int slot = 0; slot < STORE_SLOTS; slot++)
				if (outputs[slot].store && !outputs[slot].abandoned)
					write_packet(&outputs[slot], &packets[written % PACKETS]);
			written++;
			bell_ring(&room_bell);
		}
		end_outputs(last);
	}
	return NULL;
}

bool writer_start(const char *folder_name)
{
	snprintf(folder, sizeof(folder), "%s", folder_name);
	stopping = false;
	if (!packets)
		packets = guest_map(PACKETS * sizeof(*packets), false);
	return packets && guest_thread_start(&thread, "cudalat-write", run_writer, NULL);
}

bool writer_stop(int64_t ns)
{
	stopping = true;
	bell_ring(&work_bell);
	return guest_thread_join(thread, ns);
}

bool writer_add(enum store_slot slot, const struct store *store, uint64_t max_bytes)
{
	struct output *output = &outputs[slot];

	if (output->store)
		return false;
	output->begun = output->in_chunk = false;
	output->leaving = output->abandoned = false;
	output->next_chunk = output->missing.events = output->error = 0;
	output->complete_ns = 0;
	output->chunk_bytes = retention_chunk_bytes(max_bytes);
	output->store = store;
	chunk_wanted = true;
	return true;
}

bool writer_remove(enum store_slot slot, int64_t ns)
{
	struct output *output = &outputs[slot];

	output->leaving = true;
	bell_ring(&work_bell);
	for (int64_t deadline = now_ns() + ns; output->store && ns > 0; ns = deadline - now_ns())
		bell_wait(&left_bell, ns);
	output->abandoned = true;
	return !output->store;
}

bool writer_has_room(void)
{
	return (outputs[STORE_OWN].store || outputs[STORE_ATTACHED].store) &&
	       submitted - written < PACKETS;
}

bool writer_is_idle(void)
{
	return submitted == written;
}

bool writer_wants_chunk(void)
{
	return chunk_wanted;
}

uint64_t writer_begin_chunk(void)
{
	uint64_t bytes = UINT64_MAX;

	chunk_wanted = false;
	for (int slot = 0; slot < STORE_SLOTS; slot++)
		if (outputs[slot].store && outputs[slot].chunk_bytes < bytes)
			bytes = outputs[slot].chunk_bytes;
	return bytes;
}

static bool wait_for_backlog(uint64_t most, int64_t ns)
{
	for (int64_t deadline = now_ns() + ns; submitted - written > most;
	     ns = deadline - now_ns()) {
		if (ns <= 0)
			return false;
		bell_wait(&room_bell, ns);
	}
	return true;
}

struct packet *writer_take(void)
{
	return wait_for_backlog(PACKETS - 1, STALL_NS) ? &packets[submitted % PACKETS] : NULL;
}

void writer_submit(void)
{
	submitted++;
	bell_ring(&work_bell);
}

void writer_wait_idle(int64_t ns)
{
	wait_for_backlog(0, ns);
}

void writer_complain(void)
{
	static _Atomic bool said;
	char reason[128];

	output_folder_announce();
	folder_bound_announce();
	if (own_error && !atomic_exchange(&said, true))
		say("cannot write the trace in %s: %s", output_folder(),
		    strerror_r(own_error, reason, sizeof(reason)));
}
