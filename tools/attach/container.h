/* Containers, as the cgroups of their processes show them. No engine is asked. */
#ifndef ATTACH_CONTAINER_H
#define ATTACH_CONTAINER_H

#include <glib.h>

#include "util/error.h"

/*
 * The id of the innermost container in the text of /proc/PID/cgroup that starts with `prefix`, or
 * NULL. g_free() it.
 */
char *container_in_cgroups(const char *cgroups, const char *prefix);

/* The pids in the container that `id` names, whole or by a prefix; NULL on failure. */
GArray *container_processes(const char *id, struct error *error);

#endif
