/* Divides a job into parts that can be analysed apart. As a rule, a part is a host. */
#ifndef ENGINE_HOSTS_H
#define ENGINE_HOSTS_H

#include <glib.h>

#include "read/source.h"

/* A host with more processes than this is divided too, but never those that share a GPU. */
#define CROWDED_HOST 16

/*
 * For each part, a GArray of the size_t indexes of its sources; both rise. It looks at the
 * beginning of each source, and rewinds it. Release the result with g_ptr_array_unref().
 */
GPtrArray *hosts_divide(const struct sources *sources);

#endif
