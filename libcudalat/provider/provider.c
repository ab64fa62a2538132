#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "tracepoints.h"

#include "fence.h"
#include "guest.h"
#include "provider.h"

#define ADD_IF_ENABLED(NAME, name) \
	wanted |= (uint32_t) !!lttng_ust_tracepoint_enabled(cudalat, name) << CUDALAT_EVENT_##NAME;

static uint32_t listeners(void)
{
	uint32_t wanted = 0;

	CUDALAT_EVENTS(ADD_IF_ENABLED)
	return wanted;
}

#define PUT_CASE(NAME, name)                                                \
	case CUDALAT_EVENT_##NAME:                                          \
		lttng_ust_tracepoint(cudalat, name, pid, instance, fields); \
		break;

static void put(int32_t pid, uint32_t instance, enum cudalat_event_type type, const void *fields)
{
	switch (type) {
		CUDALAT_EVENTS(PUT_CASE)
	default:
		break;
	}
}

EXPORTED const struct provider cudalat_provider = { listeners, put, fence_descriptors };
