#include "leak.h"

#include <stdatomic.h>

#include <cudalat/events.h>

#include "guest.h"
#include "library.h"
#include "settings.h"
#include "state.h"

#define BYTES_PER_LAUNCH 32
#define NOTABLE_BYTES (16U << 20)
/* Threads share a counter only once in this many launches. */
#define BATCH 256

static _Atomic uint64_t leaked_bytes;

static THREAD_LOCAL struct {
	bool leaks;
	unsigned launches;
} self;

static bool version_leaks(void)
{
	return cupti.version >= CUPTI_13_0 && cupti.version < CUPTI_13_4;
}

void leak_note_call(unsigned call_class)
{
	if (call_class == CUDALAT_CLASS_GRAPH_BUILD ||
	    (call_class == CUDALAT_CLASS_GRAPH_LAUNCH && client.had_whole_graphs))
		self.leaks = version_leaks();
	else if (self.leaks && call_class == CUDALAT_CLASS_LAUNCH && ++self.launches % BATCH == 0)
		leaked_bytes += (uint64_t)BATCH * BYTES_PER_LAUNCH;
}

bool leak_is_bounded(void)
{
	return version_leaks() && settings.max_leak != SIZE_UNLIMITED;
}

bool leak_is_too_large(void)
{
	return leaked_bytes > settings.max_leak;
}

void leak_complain(void)
{
	static bool said;

	if (said || leaked_bytes < NOTABLE_BYTES)
		return;
	said = true;
	say("this CUPTI leaks memory beside CUDA graphs, %d bytes a launch and %u MB so far; for a "
	    "long run use CUPTI 13.4 or later, CUDALAT_MODE=calls or CUDALAT_MAX_CUPTI_LEAK",
	    BYTES_PER_LAUNCH, (unsigned)(leaked_bytes >> 20));
}

void leak_forget(void)
{
	leaked_bytes = 0;
}
