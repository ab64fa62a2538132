/* A running process, as /proc shows it. Everything that it says or holds is untrusted. */
#ifndef ATTACH_TARGET_H
#define ATTACH_TARGET_H

#include <glib.h>
#include <stdint.h>
#include <sys/types.h>

#include "util/error.h"

struct mapping {
	uint64_t start, end, offset;
	bool executable;
	char *path;
	const char *name; /* the last part of the path */
};

struct target {
	pid_t pid;
	int folder; /* /proc/PID, which stays with this process even if its pid is reused */
	GArray *mappings;
};

/* A thread's id gives its process. Errors here and in attach/ as a whole leave out the pid. */
struct target *target_open(pid_t pid, struct error *error);
void target_close(struct target *target);

/* A file under /proc/PID, or NULL with errno set. g_free() it. */
char *target_read(const struct target *target, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* The value of a line of /proc/PID/status, or "". g_free() it. */
char *target_status(const struct target *target, const char *key);

/* The entries of a folder that are numbers, as ints: processes, threads or descriptors. */
GArray *numbers_in(int parent, const char *path);

/* The first mapping of a file whose name matches the glob, or NULL. */
const struct mapping *target_library(const struct target *target, const char *glob);
const struct mapping *target_mapping_at(const struct target *target, uint64_t address);
bool target_uses_cuda(const struct target *target);

/* Opens `path` for reading only if it is a regular file inside `root`, links and all; else -1. */
int open_in_root(int root, const char *path);

/* Opens anew what an O_PATH descriptor stands for, once it is known to be harmless. */
int reopen(int path_only, int flags);

#endif
