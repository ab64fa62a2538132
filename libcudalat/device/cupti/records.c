#include "records.h"

#include <string.h>

#include "client.h"
#include "common/cupti_kinds.h"
#include "evidence/text.h"
#include "fields.h"
#include "hook/query.h"
#include "interface.h"
#include "record/record.h"
#include "versions.h"

#define RING_BYTES (4U << 20)
/* A flush can bring more than the ring holds. It is worth a short wait, for each buffer. */
#define PATIENCE_NS (200 * MILLISECOND)

/* Makes CUPTI's threads and the driver's one writer. No CUPTI call is made under it that locks. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ring *_Atomic ring;
static int64_t arrival_ns, patient_until_ns;
static _Atomic uint64_t unfinished;

bool records_prepare(void)
{
	if (!ring)
		ring = ring_new(RING_BYTES);
	return ring;
}

struct ring *records_ring(void)
{
	return ring;
}

void records_follow_clock(clock_function *clock)
{
	pthread_mutex_lock(&lock);
	clock_follow(clock);
	pthread_mutex_unlock(&lock);
}

uint64_t records_unfinished(void)
{
	return unfinished;
}

static void *reserve(uint32_t bytes, enum cudalat_loss_kind loss)
{
	void *record;

	while (!(record = ring_reserve(ring, bytes)) && now_ns() < patient_until_ns && recording())
		sleep_for(MILLISECOND);
	if (!record)
		ring->lost[loss]++;
	return record;
}

static void add_operation(const struct cudalat_operation *operation)
{
	uint32_t bytes = raw_bytes(sizeof(struct raw_operation));
	struct raw_operation *record = reserve(bytes, CUDALAT_LOSS_OPERATIONS);

	if (!record)
		return;
	record->only_if_paired = !cupti_gives_device_times();
	record->arrival_ns = arrival_ns;
	record->operation = *operation;
	ring_commit(ring, &record->header, RAW_OPERATION, bytes);
}

static void add_span(struct cudalat_span span)
{
	uint32_t bytes = raw_bytes(offsetof(struct raw_event, payload) + sizeof(span));
	struct raw_event *record;

	if (!span.start_ns || span.end_ns < span.start_ns ||
	    !(record = reserve(bytes, CUDALAT_LOSS_EVIDENCE)))
		return;
	record->type = CUDALAT_EVENT_SPAN;
	memcpy(record->payload, &span, sizeof(span));
	ring_commit(ring, &record->header, RAW_EVENT, bytes);
}

/* The members that all records of work have, by the same names in different places. */
#define OPERATION_OF(record)                                                                    \
	{                                                                                       \
		.start_ns = clock_convert((record)->start),                                     \
		.end_ns = clock_convert((record)->end), .correlation = (record)->correlationId, \
		.device_stream = (record)->streamId, .device = (record)->deviceId,              \
		.channel = CUDALAT_NO_CHANNEL,                                                  \
	}
#define NOTE_NODE_AND_CHANNEL(operation, record)                                          \
	do {                                                                              \
		(operation).flags = (record)->graphId ? CUDALAT_OPERATION_GRAPH_NODE : 0; \
		(operation).channel = (record)->channelID;                                \
	} while (0)

static struct cudalat_operation from_kernel(const CUpti_ActivityKernel9 *record)
{
	struct cudalat_operation operation = OPERATION_OF(record);

	NOTE_NODE_AND_CHANNEL(operation, record);
	operation.kind = CUDALAT_OPERATION_KERNEL;
	operation.kernel = kernel_name_keep(record->name);
	operation.size = (uint64_t)record->gridX * record->gridY * record->gridZ;
	operation.capacity = occupancy(query_limits(record->deviceId),
				       record->blockX * record->blockY * record->blockZ,
				       record->registersPerThread,
				       record->staticSharedMemory + record->dynamicSharedMemory);
	return operation;
}

#define DEFINE_FROM_COPY(name, type)                                       \
	static struct cudalat_operation name(const type *record)           \
	{                                                                  \
		struct cudalat_operation operation = OPERATION_OF(record); \
		NOTE_NODE_AND_CHANNEL(operation, record);                  \
		operation.kind = direction_of(record->copyKind);           \
		operation.size = record->bytes;                            \
		operation.source_memory = memory_of(record->srcKind);      \
		operation.target_memory = memory_of(record->dstKind);      \
		return operation;                                          \
	}
DEFINE_FROM_COPY(from_copy, CUpti_ActivityMemcpy5)
DEFINE_FROM_COPY(from_peer_copy, CUpti_ActivityMemcpyPtoP4)

static struct cudalat_operation from_set(const CUpti_ActivityMemset4 *record)
{
	struct cudalat_operation operation = OPERATION_OF(record);

	NOTE_NODE_AND_CHANNEL(operation, record);
	operation.kind = CUDALAT_OPERATION_SET;
	operation.size = record->bytes;
	operation.target_memory = memory_of(record->memoryKind);
	return operation;
}

static struct cudalat_operation from_graph(const CUpti_ActivityGraphTrace2 *record)
{
	struct cudalat_operation operation = OPERATION_OF(record);

	operation.kind = CUDALAT_OPERATION_GRAPH;
	return operation;
}

static enum cudalat_span_kind span_of(CUpti_ActivityOverheadKind kind)
{
	switch (kind) {
	case CUPTI_ACTIVITY_OVERHEAD_DRIVER_COMPILER:
		return CUDALAT_SPAN_COMPILE;
	case CUPTI_ACTIVITY_OVERHEAD_RUNTIME_TRIGGERED_MODULE_LOADING:
		return CUDALAT_SPAN_MODULE_LOAD;
	case CUPTI_ACTIVITY_OVERHEAD_LAZY_FUNCTION_LOADING:
		return CUDALAT_SPAN_FUNCTION_LOAD;
	case CUPTI_ACTIVITY_OVERHEAD_COMMAND_BUFFER_FULL:
		return CUDALAT_SPAN_QUEUE_FULL;
	default:
		return CUDALAT_SPAN_CUPTI;
	}
}

static void read_overhead(const CUpti_ActivityOverhead3 *record)
{
	add_span((struct cudalat_span){
		.start_ns = clock_convert(record->start),
		.end_ns = clock_convert(record->end),
		/* Older records end before it. */
		.correlation = cupti.version >= CUPTI_12_5 ? record->correlationId : 0,
		.detail = record->overheadKind,
		.kind = span_of(record->overheadKind),
	});
}

/* A member that is read here needs its field in fields.c. */
static void read_record(const CUpti_Activity *record)
{
	struct cudalat_operation operation;

	switch (record->kind) {
	case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
		operation = from_kernel((const void *)record);
		break;
	case CUPTI_ACTIVITY_KIND_MEMCPY:
		operation = from_copy((const void *)record);
		break;
	case CUPTI_ACTIVITY_KIND_MEMCPY2:
		operation = from_peer_copy((const void *)record);
		break;
	case CUPTI_ACTIVITY_KIND_MEMSET:
		operation = from_set((const void *)record);
		break;
	case CUPTI_ACTIVITY_KIND_GRAPH_TRACE:
		operation = from_graph((const void *)record);
		break;
	case CUPTI_ACTIVITY_KIND_OVERHEAD:
		read_overhead((const void *)record);
		return;
	default:
		return;
	}
	unfinished += !operation.end_ns;
	add_operation(&operation);
}

void records_read(uint8_t *buffer, size_t bytes, const struct completion_info *info)
{
	CUpti_Activity *record = NULL;
	union usual_record usual;

	pthread_mutex_lock(&lock);
	arrival_ns = now_ns();
	patient_until_ns = arrival_ns + PATIENCE_NS;
	clock_compare();
	while (bytes && interface_next_record(buffer, bytes, &record) == CUPTI_SUCCESS) {
		if (!info)
			read_record(record);
		else if (fields_expand(record, info, &usual))
			read_record(&usual.any);
		else
			ring->lost[CUDALAT_LOSS_OPERATIONS]++;
	}
	pthread_mutex_unlock(&lock);
}
