/* Reads back the files that are being thinned. They may hold anything, and damage ends a file. */
#ifndef COMMON_RETENTION_SCAN_H
#define COMMON_RETENTION_SCAN_H

#include <stdbool.h>

#include <cudalat/packet.h>

/* The chunks from `first` to before `after`. Excerpts stand in from `thinned` to `recent`. */
struct chunk_range {
	uint32_t first, thinned, recent, after;
};

struct file_name {
	char text[24];
};

struct file_name chunk_name(uint32_t number);
struct file_name excerpts_name(uint32_t number);

struct scan {
	int folder;
	struct chunk_range range;

	/* Of the event that is being visited. */
	uint32_t file; /* its chunk's number */
	int64_t clock_ns;
	size_t bytes;
	struct cudalat_event event;

	char packet[CUDALAT_PACKET_MAX_BYTES];
};

/* Passes `visit` each event whose type is in `wanted`, in order. */
void scan_events(struct scan *scan, cudalat_event_set wanted, void (*visit)(void *context),
		 void *context);

#endif
