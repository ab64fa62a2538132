/* User-defined records: the fields that a client has selected, laid out in its order. */
#include <string.h>

#include "parts.h"

#define MAX_SELECTED 64

/* Where the field is in the usual record, and how wide the real headers say it is when selected. */
struct field {
	CUpti_ActivityKind kind;
	int id;
	size_t offset, usual_bytes, bytes;
};

#define FIELD(kind, type, id, member, bytes)                            \
	{                                                               \
		CUPTI_ACTIVITY_KIND_##kind, id, offsetof(type, member), \
			sizeof(((type *)0)->member), bytes              \
	}
#define KERNEL(id, ...) \
	FIELD(CONCURRENT_KERNEL, CUpti_ActivityKernel10, KERNEL_FIELD_##id, __VA_ARGS__)
#define COPY(id, ...)                                                         \
	FIELD(MEMCPY, CUpti_ActivityMemcpy6, MEMCPY_FIELD_##id, __VA_ARGS__), \
		FIELD(MEMCPY2, CUpti_ActivityMemcpyPtoP4, MEMCPY2_FIELD_##id, __VA_ARGS__)
#define SET(id, ...) FIELD(MEMSET, CUpti_ActivityMemset4, MEMSET_FIELD_##id, __VA_ARGS__)
#define GRAPH(id, ...) \
	FIELD(GRAPH_TRACE, CUpti_ActivityGraphTrace2, GRAPH_TRACE_FIELD_##id, __VA_ARGS__)
#define OVERHEAD(id, ...) FIELD(OVERHEAD, CUpti_ActivityOverhead3, OVERHEAD_FIELD_##id, __VA_ARGS__)

/* clang-format off */
#define WHEN(OF) \
	OF(KIND, kind, 4), OF(START, start, 8), OF(END, end, 8), OF(CORRELATION_ID, correlationId, 8)
#define WHERE(OF, stream_bytes) \
	OF(DEVICE_ID, deviceId, 4), OF(STREAM_ID, streamId, stream_bytes), OF(GRAPH_ID, graphId, 4)

static const struct field fields[] = {
	WHEN(KERNEL), WHERE(KERNEL, 8), KERNEL(CHANNEL_ID, channelID, 4), KERNEL(NAME, name, 8),
	KERNEL(GRID_X, gridX, 4), KERNEL(GRID_Y, gridY, 4), KERNEL(GRID_Z, gridZ, 4),
	KERNEL(BLOCK_X, blockX, 4), KERNEL(BLOCK_Y, blockY, 4), KERNEL(BLOCK_Z, blockZ, 4),
	KERNEL(STATIC_SHARED_MEMORY, staticSharedMemory, 4),
	KERNEL(DYNAMIC_SHARED_MEMORY, dynamicSharedMemory, 4),
	KERNEL(REGISTERS_PER_THREAD, registersPerThread, 2),

	WHEN(COPY), WHERE(COPY, 4), COPY(CHANNEL_ID, channelID, 4), COPY(BYTES, bytes, 8),
	COPY(COPY_KIND, copyKind, 1), COPY(SRC_KIND, srcKind, 1), COPY(DST_KIND, dstKind, 1),

	WHEN(SET), WHERE(SET, 4), SET(CHANNEL_ID, channelID, 4), SET(BYTES, bytes, 8),
	SET(MEMORY_KIND, memoryKind, 2),

	WHEN(GRAPH), WHERE(GRAPH, 4),
	WHEN(OVERHEAD), OVERHEAD(OVERHEAD_KIND, overheadKind, 4),
};
/* clang-format on */

static struct selection {
	CUpti_ActivityRecordLayout layout;
	CUpti_ActivityFieldLayoutEntry entries[MAX_SELECTED];
	const struct field *fields[MAX_SELECTED];
} selections[CUPTI_ACTIVITY_KIND_COUNT];

static CUpti_ActivityRecordLayout *layouts[CUPTI_ACTIVITY_KIND_COUNT];

static const struct field *find_field(CUpti_ActivityKind kind, int id)
{
	for (size_t i = 0; i < sizeof(fields) / sizeof(*fields); i++)
		if (fields[i].kind == kind && fields[i].id == id)
			return &fields[i];
	standin_crash("the stand-in lacks a field that was selected");
}

static size_t round_up(size_t bytes, size_t alignment)
{
	return (bytes + alignment - 1) / alignment * alignment;
}

CUptiResult fields_select(CUpti_ActivityKind kind, const CUpti_ActivityConfig *config)
{
	const CUpti_ActivityFieldSelection *asked = config ? &config->fieldSelection : NULL;
	struct selection *selection = &selections[kind];
	size_t bytes = 0;

	if (!asked || config->structSize != sizeof(*config) ||
	    asked->structSize != sizeof(*asked) || !asked->numFields ||
	    asked->numFields > MAX_SELECTED || asked->pFieldIds[0])
		return CUPTI_ERROR_INVALID_PARAMETER;
	for (size_t i = 0; i < asked->numFields; i++) {
		const struct field *field = find_field(kind, asked->pFieldIds[i]);

		bytes = round_up(bytes, field->bytes);
		selection->fields[i] = field;
		selection->entries[i] =
			(CUpti_ActivityFieldLayoutEntry){ sizeof(*selection->entries), field->id,
							  bytes, field->bytes, field->bytes };
		bytes += field->bytes;
	}
	selection->layout =
		(CUpti_ActivityRecordLayout){ sizeof(selection->layout), selection->entries,
					      asked->numFields, round_up(bytes, sizeof(uint64_t)) };
	layouts[kind] = &selection->layout;
	return CUPTI_SUCCESS;
}

size_t fields_record_bytes(CUpti_ActivityKind kind)
{
	return kind < CUPTI_ACTIVITY_KIND_COUNT && layouts[kind] ? layouts[kind]->recordSize : 0;
}

void fields_write(uint8_t *record, const CUpti_Activity *usual)
{
	const struct selection *selection = &selections[usual->kind];

	memset(record, 0, selection->layout.recordSize);
	for (size_t i = 0; i < selection->layout.numFields; i++)
		memcpy(record + selection->entries[i].offset,
		       (const uint8_t *)usual + selection->fields[i]->offset,
		       selection->fields[i]->usual_bytes);
}

CUpti_BufferCallbackCompleteInfo fields_describe(void)
{
	CUpti_BufferCallbackCompleteInfo info = { .structSize = sizeof(info) };

	if (activity_defines_records()) {
		info.ppRecordLayouts = layouts;
		info.numRecordLayouts = CUPTI_ACTIVITY_KIND_COUNT;
	}
	return info;
}
