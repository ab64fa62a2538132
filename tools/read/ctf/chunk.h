/* One chunk file of cudalat's own format, as the events of its intact packets. */
#ifndef READ_CTF_CHUNK_H
#define READ_CTF_CHUNK_H

#include <stdbool.h>

#include "decode.h"
#include "read/formats.h"

struct chunk {
	int fd;
	char *path; /* instead of `fd`, near the limit on open files: each read opens it anew */
	uint32_t number;
	uint64_t size;
	struct damage *damage;
	bool is_excerpts;
	bool saves_memory; /* one of many open chunks, so it keeps no whole packet in memory */
	bool may_grow; /* what follows the last intact packet may be half written: wait for it */

	/* A part of the file. */
	unsigned char *window;
	uint64_t window_at;
	size_t window_bytes, window_capacity;

	/* The packet being read; its next event lies `at`. */
	struct cudalat_packet_header packet;
	uint64_t at, packet_end;
	struct decoder decoder;
	bool begun;
	bool unchecked; /* it is cut off, so its checksum cannot be tested */
	uint64_t failed_checksum_bytes;

	struct cudalat_event event;
};

/* Sets errno on failure. The file may then be deleted without harm to the reader. */
bool chunk_open(struct chunk *chunk, const char *folder, uint32_t number, struct damage *damage);
/* The same for the excerpts that stand in for the chunks from `number` on. */
bool chunk_open_excerpts(struct chunk *chunk, const char *folder, uint32_t number,
			 struct damage *damage);
/* NULL at the end of the file. */
const struct cudalat_event *chunk_next(struct chunk *chunk);
/* After chunk_next() gave NULL: looks at the file again. Returns whether its size has changed. */
bool chunk_reload(struct chunk *chunk);
void chunk_close(struct chunk *chunk);

#endif
