/* The activity functions of both interfaces. */
#include "parts.h"

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
					   CUpti_BuffersCallbackCompleteFunc complete)
{
	BEGIN_ON(1);
	activity_register(request, complete, 1);
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
	BEGIN_ON(1);
	return activity_defines_records() ? CUPTI_ERROR_NOT_COMPATIBLE
					  : activity_enable(kind, true);
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
	BEGIN_ON(1);
	return activity_enable(kind, false);
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attribute, size_t *bytes, void *value)
{
	BEGIN_ON(1);
	return bytes && value ? activity_set_attribute(attribute, value)
			      : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type)
{
	(void)type;
	BEGIN_ON(1);
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t valid_bytes, CUpti_Activity **record)
{
	return is_refused(1) ? CUPTI_ERROR_NOT_COMPATIBLE
			     : record_next(buffer, valid_bytes, record);
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *count)
{
	if (is_refused(1))
		return CUPTI_ERROR_NOT_COMPATIBLE;
	*count = context || stream ? 0 : activity_take_dropped();
	return CUPTI_SUCCESS;
}

#if STANDIN_CUDA >= 13
#define BEGIN_FOR(subscriber)                                 \
	do {                                                  \
		if (!(subscriber))                            \
			return CUPTI_ERROR_INVALID_PARAMETER; \
		BEGIN_ON(2);                                  \
	} while (0)

CUptiResult cuptiActivityRegisterCallbacks_v2(CUpti_SubscriberHandle subscriber,
					      CUpti_BuffersCallbackRequestFunc_v2 request,
					      CUpti_BuffersCallbackCompleteFunc_v2 complete)
{
	BEGIN_FOR(subscriber);
	activity_register(request, complete, 2);
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable_v2(CUpti_SubscriberHandle subscriber, CUpti_ActivityKind kind,
				   CUpti_ActivityConfig *configuration)
{
	BEGIN_FOR(subscriber);
	if (activity_defines_records() && kind < CUPTI_ACTIVITY_KIND_COUNT &&
	    fields_select(kind, configuration))
		return CUPTI_ERROR_INVALID_PARAMETER;
	return activity_enable(kind, true);
}

CUptiResult cuptiActivityDisable_v2(CUpti_SubscriberHandle subscriber, CUpti_ActivityKind kind,
				    CUpti_ActivityConfig *configuration)
{
	(void)configuration;
	BEGIN_FOR(subscriber);
	return activity_enable(kind, false);
}

CUptiResult cuptiActivitySetAttribute_v2(CUpti_SubscriberHandle subscriber,
					 CUpti_ActivityAttribute attribute, size_t *bytes,
					 void *value)
{
	BEGIN_FOR(subscriber);
	return bytes && value ? activity_set_attribute(attribute, value)
			      : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiActivityGetNextRecord_v2(CUpti_SubscriberHandle subscriber, uint8_t *buffer,
					  size_t valid_bytes, CUpti_Activity **record)
{
	return !subscriber || is_refused(2) ? CUPTI_ERROR_NOT_COMPATIBLE
					    : record_next(buffer, valid_bytes, record);
}

CUptiResult cuptiActivityGetNumDroppedRecords_v2(CUpti_SubscriberHandle subscriber,
						 CUcontext context, uint32_t stream, size_t *count)
{
	if (!subscriber || is_refused(2))
		return CUPTI_ERROR_NOT_COMPATIBLE;
	*count = context || stream ? 0 : activity_take_dropped();
	return CUPTI_SUCCESS;
}
#endif
