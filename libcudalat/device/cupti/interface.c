#include "interface.h"

#include <stdatomic.h>

#include "base/loader.h"
#include "fields.h"
#include "newer.h"
#include "versions.h"

typedef CUpti_SubscriberHandle handle;

/* 13.2 has only some. It lets the first interface stand in for the rest. */
static struct {
	CUptiResult (*Subscribe)(handle *, CUpti_CallbackFunc, void *, void *parameters);
	CUptiResult (*GetTimestamp)(handle, uint64_t *);
	CUptiResult (*ActivityRegisterCallbacks)(handle, buffer_request_function *,
						 buffer_complete_function *);
	CUptiResult (*ActivityEnable)(handle, unsigned, void *configuration);
	CUptiResult (*ActivityDisable)(handle, unsigned, void *configuration);
	CUptiResult (*ActivitySetAttribute)(handle, unsigned, size_t *, void *);
	CUptiResult (*ActivityGetNextRecord)(handle, uint8_t *, size_t, CUpti_Activity **);
	CUptiResult (*ActivityGetNumDroppedRecords)(handle, CUcontext, uint32_t, size_t *);
} second;

static _Atomic handle subscriber;
static _Atomic bool is_second, defines_records;
static buffer_request_function *_Atomic request_buffer;
static buffer_complete_function *_Atomic complete_buffer;

#define USES_SECOND(name) (is_second && second.name)
#define RESOLVE(name) (second.name = loader_symbol(cupti.handle, "cupti" #name "_v2"))

void interface_prepare(void)
{
	if (second.Subscribe || !cupti_has_second_interface())
		return;
	RESOLVE(Subscribe);
	RESOLVE(GetTimestamp);
	RESOLVE(ActivityRegisterCallbacks);
	RESOLVE(ActivityEnable);
	RESOLVE(ActivityDisable);
	RESOLVE(ActivitySetAttribute);
	RESOLVE(ActivityGetNextRecord);
	RESOLVE(ActivityGetNumDroppedRecords);
}

CUptiResult interface_subscribe(CUpti_CallbackFunc callback, bool needs_first)
{
	handle own = NULL;
	CUptiResult result;

	is_second = second.Subscribe && !needs_first;
	defines_records = false;
	result = USES_SECOND(Subscribe) ? second.Subscribe(&own, callback, NULL, NULL)
					: cupti.Subscribe(&own, callback, NULL);
	subscriber = own;
	return result;
}

void interface_unsubscribe(void)
{
	cupti.Unsubscribe(subscriber);
}

CUpti_SubscriberHandle interface_subscriber(void)
{
	return subscriber;
}

bool interface_is_second(void)
{
	return is_second;
}

static void request_on_first(uint8_t **buffer, size_t *bytes, size_t *max_records)
{
	request_buffer(buffer, bytes, max_records, NULL);
}

/* CUPTI has given neither context nor stream since version 6. */
static void complete_on_first(CUcontext context, uint32_t stream, uint8_t *buffer, size_t bytes,
			      size_t used)
{
	(void)context;
	(void)stream;
	complete_buffer(buffer, bytes, used, NULL);
}

CUptiResult interface_register_buffers(buffer_request_function *request,
				       buffer_complete_function *complete)
{
	request_buffer = request;
	complete_buffer = complete;
	return USES_SECOND(ActivityRegisterCallbacks)
		       ? second.ActivityRegisterCallbacks(subscriber, request, complete)
		       : cupti.ActivityRegisterCallbacks(request_on_first, complete_on_first);
}

CUptiResult interface_define_records(bool define)
{
	CUptiResult result = interface_set_flag(CUPTI_ACTIVITY_ATTR_USER_DEFINED_RECORDS, define);

	if (!result)
		defines_records = define;
	return result;
}

bool interface_defines_records(void)
{
	return defines_records;
}

CUptiResult interface_enable(unsigned kind)
{
	int ids[MAX_FIELDS];
	struct activity_config config = {
		.size = sizeof(config),
		.fields = { sizeof(config.fields), fields_select(kind, ids), ids },
	};

	return USES_SECOND(ActivityEnable)
		       ? second.ActivityEnable(subscriber, kind, defines_records ? &config : NULL)
		       : cupti.ActivityEnable(kind);
}

CUptiResult interface_disable(unsigned kind)
{
	if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && !cupti_can_disable_kernels())
		return CUPTI_ERROR_NOT_SUPPORTED;
	return USES_SECOND(ActivityDisable) ? second.ActivityDisable(subscriber, kind, NULL)
					    : cupti.ActivityDisable(kind);
}

static CUptiResult set_attribute(unsigned attribute, size_t bytes, void *value)
{
	return USES_SECOND(ActivitySetAttribute)
		       ? second.ActivitySetAttribute(subscriber, attribute, &bytes, value)
		       : cupti.ActivitySetAttribute(attribute, &bytes, value);
}

CUptiResult interface_set_flag(unsigned attribute, uint8_t value)
{
	return set_attribute(attribute, sizeof(value), &value);
}

CUptiResult interface_set_clock(clock_function *clock)
{
	if (!is_second)
		return cupti.ActivityRegisterTimestampCallback(clock);
	if (cupti.version < CUPTI_13_4)
		return CUPTI_ERROR_NOT_SUPPORTED;
	return set_attribute(CUPTI_ACTIVITY_ATTR_TIMESTAMP_CALLBACK, sizeof(clock), &clock);
}

CUptiResult interface_next_record(uint8_t *buffer, size_t used, CUpti_Activity **record)
{
	return USES_SECOND(ActivityGetNextRecord)
		       ? second.ActivityGetNextRecord(subscriber, buffer, used, record)
		       : cupti.ActivityGetNextRecord(buffer, used, record);
}

size_t interface_take_dropped(void)
{
	size_t dropped = 0;

	if (USES_SECOND(ActivityGetNumDroppedRecords))
		second.ActivityGetNumDroppedRecords(subscriber, NULL, 0, &dropped);
	else
		cupti.ActivityGetNumDroppedRecords(NULL, 0, &dropped);
	return dropped;
}

/* It is the wall clock, but for CUPTI 13 under WSL. */
clock_function *interface_default_clock(void)
{
	uint64_t before = clock_raw(), time = 0;

	if (USES_SECOND(GetTimestamp))
		second.GetTimestamp(subscriber, &time);
	else
		cupti.GetTimestamp(&time);
	return time >= before && time <= clock_raw() ? clock_raw : clock_realtime;
}
