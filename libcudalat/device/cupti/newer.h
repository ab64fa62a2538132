/* What we use of CUPTI's newer headers, so that those of 13.0 are enough to build with. */
#ifndef DEVICE_CUPTI_NEWER_H
#define DEVICE_CUPTI_NEWER_H

#include <cupti.h>

#define CUPTI_ACTIVITY_ATTR_USER_DEFINED_RECORDS 11
#define CUPTI_ACTIVITY_ATTR_TIMESTAMP_CALLBACK 22

/* CUpti_ActivityConfig, with its CUpti_ActivityFieldSelection. */
struct activity_config {
	size_t size;
	struct {
		size_t size, count;
		int *ids;
	} fields;
	void *options;
};

/* CUpti_ActivityFieldLayoutEntry. */
struct layout_entry {
	size_t size;
	int id;
	size_t offset, bytes, alignment;
};

/* CUpti_ActivityRecordLayout. */
struct record_layout {
	size_t size;
	const struct layout_entry *entries;
	size_t count, record_bytes;
};

/* CUpti_BufferCallbackCompleteInfo. The layouts are by kind, and may be NULL. */
struct completion_info {
	size_t size;
	uint64_t thread;
	const struct record_layout *const *layouts;
	size_t layout_count;
};

#define CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCaptureToCig 783
#define CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCaptureToCig_ptsz 814
#define CUPTI_DRIVER_TRACE_CBID_cuStreamEndCaptureToCig 815
#define CUPTI_DRIVER_TRACE_CBID_cuStreamEndCaptureToCig_ptsz 816
#define CUPTI_DRIVER_TRACE_CBID_cuLaunchHostFunc_v2 831
#define CUPTI_DRIVER_TRACE_CBID_cuLaunchHostFunc_v2_ptsz 832
#define CUPTI_DRIVER_TRACE_CBID_cuMemcpyWithAttributesAsync 837
#define CUPTI_DRIVER_TRACE_CBID_cuMemcpyWithAttributesAsync_ptsz 838
#define CUPTI_DRIVER_TRACE_CBID_cuMemcpy3DWithAttributesAsync 839
#define CUPTI_DRIVER_TRACE_CBID_cuMemcpy3DWithAttributesAsync_ptsz 840
#define CUPTI_DRIVER_TRACE_CBID_cuStreamBeginRecaptureToGraph 846
#define CUPTI_DRIVER_TRACE_CBID_cuStreamBeginRecaptureToGraph_ptsz 847

/* No id reaches this. The calls past it have none yet. */
#define CALLBACK_IDS 1024
#define CUPTI_DRIVER_TRACE_CBID_cuFabricCpyBatchAsync CALLBACK_IDS
#define CUPTI_DRIVER_TRACE_CBID_cuFabricCpyBatchAsync_ptsz (CALLBACK_IDS + 1)

#endif
