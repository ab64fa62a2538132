/* Activity records, in the layouts of the real headers. */
#include <string.h>
#include <unistd.h>

#include "parts.h"

#define CHANNELS 8

static size_t usual_bytes(CUpti_ActivityKind kind)
{
	switch (kind) {
	case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
		return STANDIN_CUDA == 12 ? sizeof(CUpti_ActivityKernel9)
					  : sizeof(CUpti_ActivityKernel10);
	case CUPTI_ACTIVITY_KIND_MEMCPY:
		return sizeof(CUpti_ActivityMemcpy6);
	case CUPTI_ACTIVITY_KIND_MEMCPY2:
		return sizeof(CUpti_ActivityMemcpyPtoP4);
	case CUPTI_ACTIVITY_KIND_MEMSET:
		return sizeof(CUpti_ActivityMemset4);
	case CUPTI_ACTIVITY_KIND_GRAPH_TRACE:
		return sizeof(CUpti_ActivityGraphTrace2);
	case CUPTI_ACTIVITY_KIND_OVERHEAD:
		return sizeof(CUpti_ActivityOverhead3);
	default:
		return 0;
	}
}

#define WHEN                                                              \
	.kind = from->kind, .start = from->start_ns, .end = from->end_ns, \
	.correlationId = from->correlation
#define WHERE                                                                           \
	.deviceId = from->device, .contextId = from->context, .streamId = from->stream, \
	.graphId = from->graph
#define WORK WHEN, WHERE, .channelID = from->stream % CHANNELS
#define COPY                                                             \
	WORK, .copyKind = from->copy_kind, .srcKind = from->source_kind, \
	      .dstKind = from->target_kind, .bytes = from->bytes
#define WRITE(type, ...) memcpy(record, &(type){ __VA_ARGS__ }, usual_bytes(from->kind))

static void write_usual(void *record, const struct activity *from)
{
	switch (from->kind) {
	case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
		WRITE(CUpti_ActivityKernel10, WORK, .name = from->name, .registersPerThread = 16,
		      .gridX = from->grid[0], .gridY = from->grid[1], .gridZ = from->grid[2],
		      .blockX = from->block[0], .blockY = from->block[1], .blockZ = from->block[2],
		      .dynamicSharedMemory = from->shared_bytes);
		break;
	/* NOLINTNEXTLINE(bugprone-branch-clone): they differ in the type. */
	case CUPTI_ACTIVITY_KIND_MEMCPY:
		WRITE(CUpti_ActivityMemcpy6, COPY);
		break;
	case CUPTI_ACTIVITY_KIND_MEMCPY2:
		WRITE(CUpti_ActivityMemcpyPtoP4, COPY);
		break;
	case CUPTI_ACTIVITY_KIND_MEMSET:
		WRITE(CUpti_ActivityMemset4, WORK, .bytes = from->bytes,
		      .memoryKind = from->target_kind);
		break;
	case CUPTI_ACTIVITY_KIND_GRAPH_TRACE:
		WRITE(CUpti_ActivityGraphTrace2, WHEN, WHERE);
		break;
	default:
		WRITE(CUpti_ActivityOverhead3, WHEN, .overheadKind = from->overhead,
		      .objectKind = CUPTI_ACTIVITY_OBJECT_THREAD,
		      .objectId.pt = { getpid(), from->thread });
	}
}

static size_t record_bytes(CUpti_ActivityKind kind)
{
	return activity_defines_records() ? fields_record_bytes(kind) : usual_bytes(kind);
}

size_t record_write(void *record, const struct activity *from)
{
	CUpti_ActivityKernel10 largest;

	if (activity_defines_records()) {
		write_usual(&largest, from);
		fields_write(record, (const CUpti_Activity *)&largest);
	} else {
		write_usual(record, from);
	}
	return record_bytes(from->kind);
}

CUptiResult record_next(uint8_t *buffer, size_t valid_bytes, CUpti_Activity **record)
{
	uint8_t *next = *record ? (uint8_t *)*record + record_bytes((*record)->kind) : buffer;

	if (!valid_bytes || next >= buffer + valid_bytes)
		return CUPTI_ERROR_MAX_LIMIT_REACHED;
	*record = (CUpti_Activity *)next;
	return record_bytes((*record)->kind) ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_KIND;
}
