#include "activity.h"

#include "buffers.h"
#include "client.h"
#include "drain/drain.h"
#include "graphs.h"
#include "record/record.h"
#include "records.h"
#include "share.h"
#include "state.h"
#include "versions.h"

static const CUpti_ActivityKind needed_kinds[] = {
	CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
	CUPTI_ACTIVITY_KIND_MEMCPY,
	CUPTI_ACTIVITY_KIND_MEMSET,
};

static _Atomic bool has_peers;
static bool is_on, was_disabled;

static void request_buffer(uint8_t **buffer, size_t *bytes, size_t *max_records, void *info)
{
	int64_t start_ns = now_ns();

	if (client.phase == CLIENT_ASIDE && share_request_buffer(buffer, bytes, max_records, info))
		return;
	*buffer = buffer_take(!cupti_can_be_refused_buffers(), bytes);
	*max_records = 0;
	if (now_ns() - start_ns > NOTABLE_NS)
		record_span(CUDALAT_SPAN_TRACER, start_ns, 0);
}

static void count_dropped(void)
{
	records_ring()->lost[CUDALAT_LOSS_OPERATIONS] += interface_take_dropped();
}

static void complete_buffer(uint8_t *buffer, size_t bytes, size_t used, void *info)
{
	if (!buffer_is_ours(buffer)) {
		share_complete_buffer(buffer, bytes, used, info);
		return;
	}
	if (recording()) {
		records_read(buffer, used, interface_defines_records() ? info : NULL);
		count_dropped();
	}
	buffer_return(buffer, used);
}

CUptiResult activity_register(void)
{
	return interface_register_buffers(request_buffer, complete_buffer);
}

static const char *enable_overhead(void)
{
	if (interface_enable(CUPTI_ACTIVITY_KIND_OVERHEAD))
		return "CUPTI refused its overhead records";
	return cupti_reports_driver_overhead() ? NULL : "this needs CUPTI 12.4 or later";
}

CUptiResult activity_enable(void)
{
	CUptiResult result = CUPTI_SUCCESS;

	is_on = true;
	interface_set_flag(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, true);
	for (size_t i = 0; !result && i < sizeof(needed_kinds) / sizeof(*needed_kinds); i++)
		result = interface_enable(needed_kinds[i]);
	if (result)
		return result;
	if (has_peers)
		interface_enable(CUPTI_ACTIVITY_KIND_MEMCPY2);
	graphs_enable_records();
	record_setting("CUPTI records", interface_defines_records() ? "user-defined" : "usual");
	record_capability(CUDALAT_CAPABILITY_DRIVER_OVERHEAD, enable_overhead());
	/* Measured on 13.3. Every detach and every other profiler would have to switch them off. */
	record_capability(CUDALAT_CAPABILITY_GPU_SWITCHES,
			  "CUPTI can hang when these records are switched off");
	record_capability(CUDALAT_CAPABILITY_DEVICE_TIMES, NULL);
	return CUPTI_SUCCESS;
}

void activity_disable(void)
{
	was_disabled = true;
	if (!is_on)
		return;
	is_on = false;
	for (size_t i = 0; i < sizeof(needed_kinds) / sizeof(*needed_kinds); i++)
		interface_disable(needed_kinds[i]);
	interface_disable(CUPTI_ACTIVITY_KIND_MEMCPY2);
	interface_disable(CUPTI_ACTIVITY_KIND_OVERHEAD);
	graphs_disable_records();
}

bool activity_is_on(void)
{
	return is_on;
}

bool activity_was_disabled(void)
{
	return was_disabled;
}

void activity_flush(uint32_t flag)
{
	int64_t start_ns = now_ns();

	cupti.ActivityFlushAll(flag);
	drain_backlog(client.drain)->flush_start_ns = start_ns;
	drain_backlog(client.drain)->flush_end_ns = now_ns();
	count_dropped();
	record_span(CUDALAT_SPAN_TRACER_FLUSH, start_ns, 0);
}

void activity_note_finalized(void)
{
	is_on = false;
}

void cupti_flush(void)
{
	if (!cupti_gives_device_times() || !guest_lock(&client.lock, CLIENT_LOCK_PATIENCE_NS))
		return;
	if (cupti_gives_device_times())
		activity_flush(0);
	pthread_mutex_unlock(&client.lock);
}

/* Their records cost every graph launch 3 to 11 us, so a job with one GPU goes without. */
void cupti_expect_peer_copies(void)
{
	if (has_peers || !guest_lock(&client.lock, CLIENT_LOCK_PATIENCE_NS))
		return;
	has_peers = true;
	if (cupti_gives_device_times())
		interface_enable(CUPTI_ACTIVITY_KIND_MEMCPY2);
	pthread_mutex_unlock(&client.lock);
}
