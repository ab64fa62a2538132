/*
 * What the library and `cudalat attach` say to each other.
 *
 * The library keeps two pipes on a thread named CONTROL_THREAD, marked by their modes, and the tool
 * opens them through /proc/PID/task/TID/fd. Unlike a socket, that crosses every kind of namespace,
 * leaves no file, and has the kernel admit only the job's user and root.
 *
 * The tool sends any FILEs and then START. The library answers REFUSED, or else streams the trace.
 * Recording ends when the request pipe closes, so also when the tool dies.
 */
#ifndef COMMON_PROTOCOL_H
#define COMMON_PROTOCOL_H

#include <stdint.h>

#define CONTROL_VERSION 2
#define CONTROL_THREAD "cudalat-control"
#define CONTROL_REQUEST_MODE 01200
#define CONTROL_REPLY_MODE 01400
#define CONTROL_LIBRARY "libcudalat.so"
#define CONTROL_ENTRY "cudalat_injected"
/* Either side gives up on one that makes no progress for this long. */
#define CONTROL_PATIENCE_MS 5000
#define CONTROL_FILE_MAX_BYTES (64u << 20)

enum control_kind {
	CONTROL_START,	 /* `number` is CONTROL_VERSION; a struct control_start follows */
	CONTROL_REFUSED, /* text follows; these two keep their meaning in every version */
	CONTROL_FILE,	 /* `number` is an enum control_file; its content follows */
	CONTROL_STARTED,
	CONTROL_METADATA, /* the CTF metadata follows */
	CONTROL_PACKET,	  /* a packet of chunk `number` follows */
	CONTROL_NOTICE,	  /* a line for the user follows, on what was left out or left on */
};

/* Libraries that the tool brings along, for a job that has none of its own. */
enum control_file {
	CONTROL_CUPTI,
	CONTROL_UNWIND,
	CONTROL_FILE_COUNT
};

struct control_header {
	uint32_t kind;
	uint32_t number;
	uint32_t bytes;
};

struct control_start {
	uint64_t max_bytes; /* 0 for no bound. The tool keeps to it; it sets the size of chunks. */
	int32_t host_process_id;
	uint16_t calls_only;
	uint16_t cupti_is_chosen; /* by the user: it comes before any that the job could find */
	char container[71];
	uint8_t force; /* the user vouches that the job has no endless GPU work */
};

#endif
