#include "leak.h"

#include <stdatomic.h>

#include <cudalat/events.h>

#include "client.h"
#include "guest.h"
#include "library.h"
#include "settings.h"

#define BYTES_PER_LAUNCH 32
/* Threads share a counter only once in this many launches. */
#define BATCH 256

static _Atomic uint64_t leaked_bytes;

static THREAD_LOCAL struct {
	bool leaks;
	unsigned launches;
} self;

void leak_note_call(unsigned call_class)
{
	/* A thread that launches a graph may have made it before CUPTI started. */
	if (call_class == CUDALAT_CLASS_GRAPH_BUILD || call_class == CUDALAT_CLASS_GRAPH_LAUNCH)
		self.leaks = cupti.version >= CUPTI_13_0 && cupti.version < CUPTI_13_4;
	else if (self.leaks && call_class == CUDALAT_CLASS_LAUNCH && cupti_gives_device_times() &&
		 ++self.launches % BATCH == 0)
		leaked_bytes += (uint64_t)BATCH * BYTES_PER_LAUNCH;
}

bool leak_is_too_large(void)
{
	return leaked_bytes > settings.max_leak;
}
