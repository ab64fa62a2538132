#include "fields.h"

#include <string.h>

/* `id` is from the kind's CUpti_Activity*FieldIds. The rest places it in the usual struct. */
struct field {
	int id;
	uint16_t offset, size;
};

/* clang-format off */
#define FIELD(id, member) \
	{ id, offsetof(union usual_record, member), sizeof(((union usual_record *)0)->member) }

/* CUPTI wants the kind first. The rest are ordered by size, so that a record needs no padding. */
static const struct field kernel[] = {
	FIELD(0, kernel.kind), FIELD(10, kernel.deviceId),
	FIELD(7, kernel.start), FIELD(8, kernel.end),
	FIELD(12, kernel.streamId), FIELD(22, kernel.correlationId), FIELD(24, kernel.name),
	FIELD(13, kernel.gridX), FIELD(14, kernel.gridY), FIELD(15, kernel.gridZ),
	FIELD(16, kernel.blockX), FIELD(17, kernel.blockY), FIELD(18, kernel.blockZ),
	FIELD(19, kernel.staticSharedMemory), FIELD(20, kernel.dynamicSharedMemory),
	FIELD(33, kernel.graphId), FIELD(35, kernel.channelID),
	FIELD(4, kernel.registersPerThread),
};
static const struct field copy[] = {
	FIELD(0, copy.kind), FIELD(8, copy.deviceId),
	FIELD(5, copy.bytes), FIELD(6, copy.start), FIELD(7, copy.end),
	FIELD(11, copy.correlationId),
	FIELD(10, copy.streamId), FIELD(13, copy.graphId), FIELD(14, copy.channelID),
	FIELD(1, copy.copyKind), FIELD(2, copy.srcKind), FIELD(3, copy.dstKind),
};
static const struct field peer_copy[] = {
	FIELD(0, peer_copy.kind), FIELD(8, peer_copy.deviceId),
	FIELD(5, peer_copy.bytes), FIELD(6, peer_copy.start), FIELD(7, peer_copy.end),
	FIELD(15, peer_copy.correlationId),
	FIELD(10, peer_copy.streamId), FIELD(17, peer_copy.graphId), FIELD(18, peer_copy.channelID),
	FIELD(1, peer_copy.copyKind), FIELD(2, peer_copy.srcKind), FIELD(3, peer_copy.dstKind),
};
static const struct field set[] = {
	FIELD(0, set.kind), FIELD(5, set.deviceId),
	FIELD(2, set.bytes), FIELD(3, set.start), FIELD(4, set.end), FIELD(8, set.correlationId),
	FIELD(7, set.streamId), FIELD(12, set.graphId), FIELD(13, set.channelID),
	FIELD(10, set.memoryKind),
};
static const struct field graph[] = {
	FIELD(0, graph.kind), FIELD(4, graph.deviceId),
	FIELD(1, graph.correlationId), FIELD(2, graph.start), FIELD(3, graph.end),
	FIELD(7, graph.streamId),
};
static const struct field overhead[] = {
	FIELD(0, overhead.kind), FIELD(1, overhead.overheadKind),
	FIELD(4, overhead.start), FIELD(5, overhead.end), FIELD(6, overhead.correlationId),
};

#define SELECTION(fields) { fields, sizeof(fields) / sizeof(*(fields)) }
/* clang-format on */

static const struct selection {
	const struct field *fields;
	size_t count;
} selections[CUPTI_ACTIVITY_KIND_COUNT] = {
	[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL] = SELECTION(kernel),
	[CUPTI_ACTIVITY_KIND_MEMCPY] = SELECTION(copy),
	[CUPTI_ACTIVITY_KIND_MEMCPY2] = SELECTION(peer_copy),
	[CUPTI_ACTIVITY_KIND_MEMSET] = SELECTION(set),
	[CUPTI_ACTIVITY_KIND_GRAPH_TRACE] = SELECTION(graph),
	[CUPTI_ACTIVITY_KIND_OVERHEAD] = SELECTION(overhead),
};

_Static_assert(sizeof(kernel) / sizeof(*kernel) <= MAX_FIELDS, "the longest selection must fit");

static struct selection selection_of(unsigned kind)
{
	return kind < CUPTI_ACTIVITY_KIND_COUNT ? selections[kind] : (struct selection){ 0 };
}

size_t fields_select(unsigned kind, int ids[MAX_FIELDS])
{
	struct selection selection = selection_of(kind);

	for (size_t i = 0; i < selection.count; i++)
		ids[i] = selection.fields[i].id;
	return selection.count;
}

/* Entries may grow in later versions, so each gives their size. They usually keep our order. */
static const struct layout_entry *find_entry(const struct record_layout *layout, int id,
					     size_t likely)
{
	for (size_t i = 0; i < layout->count; i++) {
		size_t at = likely + i < layout->count ? likely + i : likely + i - layout->count;
		const struct layout_entry *entry =
			(const void *)((const char *)layout->entries + at * layout->entries->size);

		if (entry->id == id)
			return entry;
	}
	return NULL;
}

bool fields_expand(const CUpti_Activity *record, const struct completion_info *info,
		   union usual_record *usual)
{
	struct selection selection = selection_of(record->kind);
	const struct record_layout *layout =
		record->kind < info->layout_count ? info->layouts[record->kind] : NULL;

	if (!layout || !selection.count || layout->count < selection.count)
		return false;
	memset(usual, 0, sizeof(*usual));
	for (size_t i = 0; i < selection.count; i++) {
		const struct field *field = &selection.fields[i];
		const struct layout_entry *entry = find_entry(layout, field->id, i);

		if (!entry)
			return false;
		/* Some ids are wider here. Their low half comes first, and is what callbacks give.
		 */
		memcpy((char *)usual + field->offset, (const char *)record + entry->offset,
		       entry->bytes < field->size ? entry->bytes : field->size);
	}
	return true;
}
