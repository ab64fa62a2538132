/*
 * One process of another profiler's trace. Its records come in any order, so they are gathered
 * here in compact form, then linked and replayed as the library would have written them.
 */
#ifndef READ_IMPORT_H
#define READ_IMPORT_H

#include "libcudalat/common/occupancy.h"
#include "read/formats.h"
#include "util/interval.h"

/* So that sums and differences of times fit. */
#define IMPORT_MAX_NS (INT64_MAX / 4)
#define IMPORT_NO_STREAM UINT32_MAX
/* Shorter calls and pauses get no evidence. */
#define IMPORT_SLOW_NS (50 * US)
#define IMPORT_SHORTEST_SLICE_NS (10 * US)

/* Appends an event to the array `queue` of `owner`. */
#define QUEUE(owner, NAME, name, ...) \
	g_array_append_vals(          \
		(owner)->queue,       \
		&(struct cudalat_event){ .type = CUDALAT_EVENT_##NAME, .name = __VA_ARGS__ }, 1)

struct import_call {
	int64_t enter_ns, exit_ns;
	uint64_t correlation;
	int32_t tid;
	uint16_t api, result;
	/* Set by linking. `value` is the event, or else 1 + the index of the first operation. */
	uint32_t value;
	uint32_t stream : 24, flags : 8;
};

struct import_operation {
	int64_t start_ns, end_ns;
	uint64_t correlation, size;
	uint32_t kernel, device_stream;
	uint32_t collective; /* 1 + its index, or 0 */
	uint32_t shared_bytes;
	uint16_t threads, registers; /* of a block; of a thread */
	uint8_t device, kind, flags;
	uint8_t source_memory : 4, target_memory : 4;
};

/* What a synchronize, an event wait or an event record applied to. Streams are CUPTI's numbers. */
struct import_sync {
	uint64_t correlation;
	uint64_t record; /* the correlation of the call that recorded `event`, or 0 */
	uint32_t stream, event, event_stream;
	uint8_t device;
};

struct import_mark {
	int64_t at_ns;
	uint64_t id;
	const char *text;
	int32_t tid;
	uint8_t kind;
	int64_t length_ns; /* of the range that it begins or ends */
};

enum slice_kind {
	SLICE_PYTHON = CUDALAT_FRAME_PYTHON,
	SLICE_OPERATOR = CUDALAT_FRAME_OPERATOR,
	SLICE_RANGE = CUDALAT_FRAME_RANGE,
	/* These are no frames of a stack. */
	SLICE_CUDA_CALL,
	SLICE_OS_CALL,
};

/* What slices of one name have in common. Texts may be empty. */
struct import_frame {
	const char *function, *file, *os_call;
	uint32_t line;
	uint8_t kind, os_wait;
};

/* A thread was in something for this time. */
struct import_slice {
	int64_t start_ns, end_ns;
	int32_t tid;
	uint32_t frame; /* 1 + its index */
};

enum thread_state {
	THREAD_RUNNING,
	THREAD_PREEMPTED,
	THREAD_ASLEEP,
	THREAD_OFF_CPU, /* one of those two */
};

/* The scheduler gave a thread a CPU, or took it. */
struct import_switch {
	int64_t at_ns;
	int32_t tid;
	int16_t cpu;
	uint8_t state; /* from then on */
};

/* An operation whose call is not in the trace, and when that call was made at the latest. */
struct import_orphan {
	int64_t due_ns;
	uint32_t operation;
};

/* The limits are those of one multiprocessor, and 0 where unknown. */
struct import_device {
	const char *name, *uuid;
	struct gpu_limits limits;
};

struct import {
	const char *path, *mode, *program, *host, *boot_id;
	int32_t pid, rank;
	int64_t wall_offset_ns;
	GArray *calls, *operations, *syncs, *marks, *slices, *frames, *switches;
	GArray *spans, *collectives; /* of struct cudalat_span and struct cudalat_collective */
	GArray *apis, *kernels;	     /* of their events' structs; an id is 1 + the index */
	GArray *devices;	     /* by ordinal */
	GHashTable *stream_kinds;    /* by CUPTI's number, where the trace says */

	struct import_mark after_steps; /* ends the last step, if it has a `text` */
	int64_t shortest_slice_ns;	/* that is kept; it grows with their number */
	bool lacks_frames;		/* there were too many names */
	uint64_t unreadable;		/* records without usable times */
	const char *damage;		/* why the file's end was not reached, or NULL */
	bool corrupt;			/* and what came before is in doubt too */

	/* Set by linking. */
	GArray *streams, *orphans;
	int64_t first_ns, last_ns, damage_ns;
	bool ordering;

	GStringChunk *strings;
	GHashTable *api_ids, *kernel_ids, *frame_ids;
};

struct import *import_new(const char *path, const char *mode);
void import_free(struct import *import);

/* A lasting copy, cut to the length that events allow. */
const char *import_text(struct import *import, const char *text);
uint16_t import_api(struct import *import, const char *name);
uint32_t import_kernel(struct import *import, const char *name);
struct import_device *import_device(struct import *import, uint8_t ordinal);
void import_slice(struct import *import, int64_t start_ns, int64_t end_ns, int32_t tid,
		  enum slice_kind kind, const char *name);
/* An operator, or a range that nests with others of its thread and domain. Each may be a step. */
void import_operator(struct import *import, int64_t start_ns, int64_t end_ns, int32_t tid,
		     const char *name);
void import_range(struct import *import, int64_t start_ns, int64_t end_ns, int32_t tid,
		  uint64_t domain, const char *text);
/*
 * An overhead record, by the name that the profiler gives it. CUPTI's are partly the driver's work;
 * a name that says neither counts only with `profilers_own`.
 */
void import_overhead(struct import *import, struct cudalat_span span, const char *name,
		     bool profilers_own);
bool import_times_usable(int64_t start_ns, int64_t end_ns);

/* Pairs the records and puts them in order. */
void import_link(struct import *import);
/* Links the import and takes it over. */
struct source *import_replay(struct import *import);

int switches_by_time(const void *left, const void *right);
/* Completes `time`, which has its interval and thread. False if the switches do not tell. */
bool import_thread_time(const struct import *import, struct cudalat_thread_time *time);

/* `name` has no version suffix. */
enum cudalat_class class_of_call(const char *name);

static inline struct cudalat_api *api_of(const struct import *import,
					 const struct import_call *call)
{
	return &g_array_index(import->apis, struct cudalat_api, call->api - 1);
}

static inline bool starts_work(uint8_t call_class)
{
	return call_class == CUDALAT_CLASS_LAUNCH || call_class == CUDALAT_CLASS_GRAPH_LAUNCH ||
	       call_class == CUDALAT_CLASS_COPY || call_class == CUDALAT_CLASS_SET;
}

#endif
