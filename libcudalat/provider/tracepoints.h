/* A tracepoint for each event of the table. LTTng-UST includes this file many times. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER cudalat
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "provider/tracepoints.h"

#if !defined(PROVIDER_TRACEPOINTS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define PROVIDER_TRACEPOINTS_H

#include <lttng/tracepoint.h>

#include <cudalat/events.h>

/* clang-format off */
#define TRACEPOINT_NUMBER(type, name) lttng_ust_field_integer(type, name, fields->name)
#define TRACEPOINT_TEXT(name) lttng_ust_field_string(name, fields->name ? fields->name : "")

/* LTTng's own contexts would give the drain thread's ids, and a parent's after a fork. */
#define TRACEPOINT_OF(NAME, name) \
	LTTNG_UST_TRACEPOINT_EVENT(cudalat, name, \
		LTTNG_UST_TP_ARGS(int32_t, pid, uint32_t, instance, \
				  const struct cudalat_##name *, fields), \
		LTTNG_UST_TP_FIELDS( \
			lttng_ust_field_integer(int32_t, pid, pid) \
			lttng_ust_field_integer(uint32_t, instance, instance) \
			CUDALAT_FIELDS_##name(TRACEPOINT_NUMBER, TRACEPOINT_TEXT)))

CUDALAT_EVENTS(TRACEPOINT_OF)
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
