/* One attached process's folder in the trace. Nothing that the process sends chooses a path. */
#ifndef ATTACH_FOLDER_H
#define ATTACH_FOLDER_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "util/error.h"

struct folder {
	char *path;
	int descriptor;
	uint64_t bytes;	    /* on disk now */
	uint64_t max_bytes; /* 0 for no bound */
};

/* Makes a new folder under `trace`, and `trace` too. Close it even after a failure. */
bool folder_make(struct folder *folder, const char *trace, pid_t pid, uint64_t max_bytes,
		 struct error *error);
void folder_close(struct folder *folder);

/* Adds all of `data` to the file, or nothing. */
bool folder_append(struct folder *folder, const char *name, const void *data, size_t bytes,
		   struct error *error);
void folder_remove(struct folder *folder, const char *name);

/* Removes the folder with its files. */
void folder_discard(struct folder *folder);

#endif
