/* What the events of a PyTorch profiler trace mean. */
#include <stdio.h>
#include <string.h>

#include "pytorch.h"

static uint64_t correlation_of(const struct fields *event)
{
	return field_number(event, FIELD_CORRELATION, INT64_MAX, 0);
}

static uint8_t device_of(const struct fields *event)
{
	return field_number(event, FIELD_DEVICE, CUDALAT_NO_DEVICE - 1, 0);
}

/* Thread ids are sometimes pthread_self() cut to 32 bits, and so negative. */
static int32_t tid_of(const struct fields *event)
{
	return field_present(event, FIELD_TID) ? (int32_t)event->numbers[FIELD_TID] : 0;
}

static bool read_times(const struct fields *event, int64_t *start_ns, int64_t *end_ns)
{
	*start_ns = event->numbers[FIELD_START];
	return field_present(event, FIELD_START) && field_present(event, FIELD_DURATION) &&
	       !__builtin_add_overflow(*start_ns, event->numbers[FIELD_DURATION], end_ns) &&
	       import_times_usable(*start_ns, *end_ns);
}

static void add_call(struct pytorch_trace *trace, const struct fields *event)
{
	struct import *import = trace->import;
	struct import_call call = { .correlation = correlation_of(event), .tid = tid_of(event) };
	int32_t pid = (int32_t)field_number(event, FIELD_PID, INT32_MAX, 0);
	const char *name = field_text(event, FIELD_NAME);
	char numbered[48];

	if (!read_times(event, &call.enter_ns, &call.exit_ns)) {
		import->unreadable++;
		return;
	}
	/* A call that is newer than the profiler's table of names. */
	if (!strcmp(name, "INVALID")) {
		snprintf(numbered, sizeof(numbered), "unnamed call %u",
			 (unsigned)field_number(event, FIELD_CALLBACK, UINT32_MAX, 0));
		name = numbered;
	}
	trace->hip |= !strncmp(name, "hip", 3);
	trace->merged |= import->calls->len && pid != import->pid;
	import->pid = pid;
	call.api = import_api(import, name);
	g_array_append_val(import->calls, call);
}

/* A record with impossible times stays, with zeros, to be counted. */
static struct import_operation read_operation(const struct fields *event, uint8_t kind)
{
	struct import_operation operation = {
		.correlation = correlation_of(event),
		.size = field_number(event, FIELD_BYTES, INT64_MAX, 0),
		.device_stream =
			field_number(event, FIELD_STREAM, UINT32_MAX - 1, (uint32_t)tid_of(event)),
		.device = device_of(event),
		.kind = kind,
	};

	if (!read_times(event, &operation.start_ns, &operation.end_ns))
		operation.start_ns = operation.end_ns = 0;
	return operation;
}

/* Sends and receives have sequence numbers of their own, which differ from rank to rank. */
static uint32_t add_collective(struct import *import, const struct fields *event)
{
	const char *name = field_text(event, FIELD_COLLECTIVE);
	struct cudalat_collective collective;

	if (!*name || !field_present(event, FIELD_SEQUENCE) || !field_present(event, FIELD_GROUP) ||
	    strstr(name, "send") || strstr(name, "recv") || strstr(name, "coalesced"))
		return 0;
	collective = (struct cudalat_collective){
		.correlation = correlation_of(event),
		.communicator = (uint64_t)g_str_hash(field_text(event, FIELD_GROUP)) << 32 |
				g_str_hash(field_text(event, FIELD_GROUP_RANKS)),
		.sequence = event->numbers[FIELD_SEQUENCE],
		.ranks = (int32_t)field_number(event, FIELD_GROUP_SIZE, INT32_MAX, 0),
		.name = import_text(import, name),
	};
	return g_array_append_val(import->collectives, collective)->len;
}

static void add_kernel(struct pytorch_trace *trace, const struct fields *event)
{
	struct import_operation kernel = read_operation(event, CUDALAT_OPERATION_KERNEL);

	kernel.kernel = import_kernel(trace->import, field_text(event, FIELD_NAME));
	kernel.size = field_number(event, FIELD_GRID, INT64_MAX, 0);
	kernel.threads = field_number(event, FIELD_BLOCK, UINT16_MAX, 0);
	kernel.registers = field_number(event, FIELD_REGISTERS, UINT16_MAX, 0);
	kernel.shared_bytes = field_number(event, FIELD_SHARED_BYTES, UINT32_MAX, 0);
	kernel.collective = add_collective(trace->import, event);
	g_array_append_val(trace->import->operations, kernel);
}

static uint8_t memory_after(const char *name, const char *lead)
{
	static const char *const kinds[] = {
		[CUDALAT_MEMORY_PAGEABLE] = "Pageable",
		[CUDALAT_MEMORY_PINNED] = "Pinned",
		[CUDALAT_MEMORY_DEVICE] = "Device",
		[CUDALAT_MEMORY_MANAGED] = "Managed",
	};
	const char *at = strstr(name, lead);

	for (size_t kind = CUDALAT_MEMORY_PAGEABLE; at && kind < G_N_ELEMENTS(kinds); kind++)
		if (g_str_has_prefix(at + strlen(lead), kinds[kind]))
			return kind;
	return CUDALAT_MEMORY_UNKNOWN;
}

/* Named like "Memcpy HtoD (Pageable -> Device)". */
static void add_copy(struct pytorch_trace *trace, const struct fields *event)
{
	static const char *const directions[] = {
		[CUDALAT_OPERATION_COPY_HTOD] = "HtoD", [CUDALAT_OPERATION_COPY_DTOH] = "DtoH",
		[CUDALAT_OPERATION_COPY_DTOD] = "DtoD", [CUDALAT_OPERATION_COPY_HTOH] = "HtoH",
		[CUDALAT_OPERATION_COPY_PTOP] = "PtoP",
	};
	struct import_operation copy = read_operation(event, CUDALAT_OPERATION_COPY_HTOD);
	const char *name = field_text(event, FIELD_NAME);

	while (copy.kind < CUDALAT_OPERATION_COPY_OTHER && !strstr(name, directions[copy.kind]))
		copy.kind++;
	/* A copy between peers names its device only as its place in the viewer. */
	if (!field_present(event, FIELD_DEVICE))
		copy.device = field_number(event, FIELD_PID, CUDALAT_NO_DEVICE - 1, 0);
	copy.source_memory = memory_after(name, "(");
	copy.target_memory = memory_after(name, "-> ");
	g_array_append_val(trace->import->operations, copy);
}

static void add_set(struct pytorch_trace *trace, const struct fields *event)
{
	struct import_operation set = read_operation(event, CUDALAT_OPERATION_SET);

	set.target_memory = memory_after(field_text(event, FIELD_NAME), "(");
	g_array_append_val(trace->import->operations, set);
}

static void add_sync(struct pytorch_trace *trace, const struct fields *event)
{
	struct import_sync sync = {
		.correlation = correlation_of(event),
		.record = field_number(event, FIELD_EVENT_RECORD, INT64_MAX, 0),
		.stream = field_number(event, FIELD_STREAM, UINT32_MAX, IMPORT_NO_STREAM),
		.event = field_number(event, FIELD_EVENT, UINT32_MAX, 0),
		.event_stream =
			field_number(event, FIELD_EVENT_STREAM, UINT32_MAX, IMPORT_NO_STREAM),
		.device = device_of(event),
	};

	g_array_append_val(trace->import->syncs, sync);
}

static void add_overhead(struct pytorch_trace *trace, const struct fields *event)
{
	int64_t start_ns, end_ns;

	if (read_times(event, &start_ns, &end_ns))
		import_overhead(trace->import,
				(struct cudalat_span){ start_ns, end_ns,
						       .correlation = correlation_of(event) },
				field_text(event, FIELD_NAME), false);
}

static void add_annotation(struct pytorch_trace *trace, const struct fields *event)
{
	int64_t start_ns, end_ns;

	if (read_times(event, &start_ns, &end_ns))
		import_range(trace->import, start_ns, end_ns, tid_of(event), 0,
			     field_text(event, FIELD_NAME));
}

static void add_operator(struct pytorch_trace *trace, const struct fields *event)
{
	int64_t start_ns, end_ns;

	if (read_times(event, &start_ns, &end_ns))
		import_operator(trace->import, start_ns, end_ns, tid_of(event),
				field_text(event, FIELD_NAME));
}

static void add_python(struct pytorch_trace *trace, const struct fields *event)
{
	int64_t start_ns, end_ns;

	if (read_times(event, &start_ns, &end_ns))
		import_slice(trace->import, start_ns, end_ns, tid_of(event), SLICE_PYTHON,
			     field_text(event, FIELD_NAME));
}

typedef void handler(struct pytorch_trace *trace, const struct fields *event);

static handler *handler_of(const char *category)
{
	/* The capitalised categories are those of PyTorch 1. */
	static const struct {
		const char *category;
		handler *add;
	} handlers[] = {
		{ "cpu_op", add_operator },   { "python_function", add_python },
		{ "cuda_runtime", add_call }, { "kernel", add_kernel },
		{ "cuda_driver", add_call },  { "gpu_memcpy", add_copy },
		{ "gpu_memset", add_set },    { "cuda_sync", add_sync },
		{ "overhead", add_overhead }, { "user_annotation", add_annotation },
		{ "Runtime", add_call },      { "Kernel", add_kernel },
		{ "Memcpy", add_copy },	      { "Memset", add_set },
		{ "Operator", add_operator },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(handlers); i++)
		if (!strcmp(category, handlers[i].category))
			return handlers[i].add;
	return NULL;
}

enum interest pytorch_interest(const struct fields *event)
{
	char phase = *field_text(event, FIELD_PHASE);
	handler *add;

	if (phase != 'X' || !field_present(event, FIELD_CATEGORY))
		return !phase || phase == 'X' || phase == 'M' ? INTEREST_ALL : INTEREST_NONE;
	add = handler_of(field_text(event, FIELD_CATEGORY));
	if (add == add_operator || add == add_python)
		return INTEREST_SLICE;
	return add ? INTEREST_ALL : INTEREST_NONE;
}

void pytorch_add_event(struct pytorch_trace *trace, const struct fields *event)
{
	char phase = *field_text(event, FIELD_PHASE);
	handler *add = phase == 'X' ? handler_of(field_text(event, FIELD_CATEGORY)) : NULL;

	if (add)
		add(trace, event);
	/* Every process and device of the viewer gets the program's name. */
	if (phase == 'M' && !*trace->import->program &&
	    !strcmp(field_text(event, FIELD_NAME), "process_name"))
		trace->import->program =
			import_text(trace->import, field_text(event, FIELD_INNER_NAME));
}

void pytorch_add_device(struct pytorch_trace *trace, const struct fields *device)
{
	*import_device(trace->import, device_of(device)) = (struct import_device){
		.name = import_text(trace->import, field_text(device, FIELD_NAME)),
		.limits.multiprocessors =
			field_number(device, FIELD_MULTIPROCESSORS, UINT16_MAX, 0),
		.limits.threads = field_number(device, FIELD_THREADS, UINT32_MAX, 0),
		.limits.registers = field_number(device, FIELD_REGISTERS, UINT32_MAX, 0),
		.limits.shared_bytes = field_number(device, FIELD_SHARED_BYTES, UINT32_MAX, 0),
	};
}
