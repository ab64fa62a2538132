/* What the library finds in its LTTng-UST provider. */
#ifndef PROVIDER_PROVIDER_H
#define PROVIDER_PROVIDER_H

#include <stdbool.h>

#include <cudalat/events.h>

#define PROVIDER_FILE "libcudalat-lttng.so"
/* Where a session daemon listens: root's, and a user's under LTTNG_HOME or else HOME. */
#define LTTNG_ROOT_SOCKET "/var/run/lttng/lttng-ust-sock-8"
#define LTTNG_USER_SOCKET "/.lttng/lttng-ust-sock-8"

struct provider {
	/* A bit for each type of event that some session wants. */
	uint32_t (*listeners)(void);
	void (*put)(int32_t pid, uint32_t instance, enum cudalat_event_type type,
		    const void *fields);
	void (*fence)(bool (*intact)(void)); /* see fence.h */
};

_Static_assert(CUDALAT_EVENT_COUNT <= 32, "listeners() has a bit for each");

#endif
