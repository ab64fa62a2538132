/* One attached process's folder in the trace. Nothing that the process sends chooses a path. */
#ifndef ATTACH_FOLDER_H
#define ATTACH_FOLDER_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "libcudalat/common/retention/retention.h"
#include "util/error.h"

struct folder {
	char *path;
	int descriptor;
	struct retention retention;
	uint64_t other_bytes; /* in files that are no chunks */
};

/* Makes a new folder under `trace`, and `trace` too. Close it even after a failure. */
bool folder_make(struct folder *folder, const char *trace, pid_t pid, uint64_t max_bytes,
		 struct error *error);
void folder_close(struct folder *folder);

/* Adds all of `data` to the file, or nothing. */
bool folder_append(struct folder *folder, const char *name, const void *data, size_t bytes,
		   struct error *error);
/* The same for a chunk, for which older ones give way. */
bool folder_add_packet(struct folder *folder, uint32_t chunk, const void *data, size_t bytes,
		       struct error *error);

/* Removes the folder with its files. */
void folder_discard(struct folder *folder);

#endif
