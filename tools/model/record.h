/* Calls and operations, checked and with their ids resolved. */
#ifndef MODEL_RECORD_H
#define MODEL_RECORD_H

#include "catalog.h"

/* The host's and the GPU's clocks may disagree by this much. */
#define CLOCK_SLACK_NS (5 * US)

struct call {
	int64_t enter_ns, exit_ns;
	uint64_t correlation, value;
	struct api *api;       /* NULL stands for no call */
	struct kernel *kernel; /* or NULL */
	int32_t tid;
	uint32_t stream;
	uint16_t result;
	uint32_t flags;
};

/* An operation. */
struct work {
	int64_t start_ns, end_ns;
	struct name *name; /* NULL stands for no work */
	uint64_t size;
	uint32_t kernel, stream; /* the stream by the number that users see */
	uint16_t capacity, channel;
	uint8_t device, kind;
	uint16_t flags : 14; /* room for six more, in a struct that stays at 48 bytes */
	bool pageable : 1, memory_known : 1;
};

/* Mode light cannot tell a late start from a long run, so as a rule neither is judged. */
static inline bool work_is_estimated(const struct work *work)
{
	return work->flags & CUDALAT_OPERATION_ESTIMATED;
}

/* An event lay right before it, and another, or its call's return, right after. */
static inline bool work_is_stamped(const struct work *work)
{
	return work->flags & CUDALAT_OPERATION_STAMPED;
}

/* The green context that it ran in, or 0 for the whole GPU. */
static inline unsigned int work_partition(const struct work *work)
{
	return work->flags >> CUDALAT_PARTITION_SHIFT & CUDALAT_MAX_PARTITION;
}

#define CLASS_BIT(name) (1u << CUDALAT_CLASS_##name)
/* They put work on the GPU. */
#define LAUNCH_CLASSES \
	(CLASS_BIT(LAUNCH) | CLASS_BIT(GRAPH_LAUNCH) | CLASS_BIT(COPY) | CLASS_BIT(SET))
#define SYNC_CLASSES (CLASS_BIT(EVENT_SYNC) | CLASS_BIT(STREAM_SYNC) | CLASS_BIT(CONTEXT_SYNC))
#define LOAD_CLASSES (CLASS_BIT(MODULE_LOAD) | CLASS_BIT(FUNCTION_LOAD))
/* The driver may wait for all work on the GPU before it releases memory or code. */
#define RELEASE_CLASSES (CLASS_BIT(FREE) | CLASS_BIT(UNPIN) | CLASS_BIT(MODULE_UNLOAD))
/* They manage resources: slow by nature, and under the driver's locks. */
#define HEAVY_CLASSES                                                                          \
	(LOAD_CLASSES | RELEASE_CLASSES | CLASS_BIT(ALLOC) | CLASS_BIT(PIN) | CLASS_BIT(MAP) | \
	 CLASS_BIT(CONTEXT) | CLASS_BIT(STREAM_CREATE) | CLASS_BIT(STREAM_DESTROY) |           \
	 CLASS_BIT(GRAPH_BUILD) | CLASS_BIT(QUERY))

G_STATIC_ASSERT(CUDALAT_CLASS_COUNT <= 32);

static inline bool api_is(const struct api *api, uint32_t classes)
{
	return classes & 1u << api->call_class;
}

static inline bool call_is(const struct call *call, uint32_t classes)
{
	return api_is(call->api, classes);
}

/* A synchronize or a blocking copy, which waits for the GPU on purpose. */
static inline bool call_waits(const struct call *call)
{
	return call_is(call, SYNC_CLASSES) || call->flags & CUDALAT_CALL_BLOCKING;
}

static inline bool call_took_effect(const struct call *call)
{
	return !call->result && !(call->flags & CUDALAT_CALL_CAPTURED);
}

static inline bool work_is_timed(const struct work *work)
{
	return !(work->flags & CUDALAT_OPERATION_BAD_TIME);
}

static inline bool work_is_on_gpu(const struct work *work)
{
	return work->kind != CUDALAT_OPERATION_HOST_FUNCTION;
}

static inline bool work_is_copy(const struct work *work)
{
	return work->kind >= CUDALAT_OPERATION_COPY_HTOD;
}

/* These keep what a record points to from being evicted. Both accept NULL. */
static inline void mark_name(struct name *name)
{
	if (name)
		name->in_use = true;
}

static inline void mark_kernel(struct kernel *kernel)
{
	if (kernel)
		kernel->in_use = true;
}

#endif
