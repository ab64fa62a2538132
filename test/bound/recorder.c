#include "recorder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <glib.h>

#include "libcudalat/common/payload.h"
#include "libcudalat/common/retention/retention.h"
#include "libcudalat/drain/translate.h"
#include "libcudalat/evidence/text.h"
#include "libcudalat/sink/chunks.h"
#include "test/unit/trace_writer.h"

#define WALL_OFFSET_NS 1700000000000000000
#define CONTEXT 1
#define STACK_DEPTH 6
#define LINES 256
/* The size of a chunk is guessed from its number of events. */
#define EVENT_BYTES 30

static struct translator *translator;
static struct backlog backlog;
static struct trace_writer *writer;
static struct retention retention;
static int whole_folder, bounded_folder;
static uint32_t chunks;
static uint64_t chunk_events;
static GArray *operations;

void chunks_put(enum cudalat_event_type type, const void *fields)
{
	struct cudalat_event event = { .type = type };

	memcpy(&event.process, fields,
	       cudalat_layouts[type].number_bytes + cudalat_layouts[type].texts * sizeof(char *));
	if (type == CUDALAT_EVENT_CLOCK)
		event.clock = (struct cudalat_clock){ BEGAN_NS, BEGAN_NS + WALL_OFFSET_NS };
	trace_writer_add(writer, &event);
	chunk_events++;
}

bool chunks_want_new(void)
{
	return !chunks || chunk_events * EVENT_BYTES >= retention_chunk_bytes(retention.max_bytes);
}

static void share(const char *name)
{
	if (linkat(whole_folder, name, bounded_folder, name, 0))
		g_error("cannot link %s", name);
}

static void end_chunk(void)
{
	struct stat status;

	trace_writer_start_chunk(writer, chunks);
	if (!chunks || fstatat(whole_folder, chunk_name(chunks - 1).text, &status, 0))
		return;
	retention_make_room(&retention, bounded_folder, chunks - 1, status.st_size);
	share(chunk_name(chunks - 1).text);
	retention_add(&retention, chunks - 1, status.st_size);
}

bool chunks_begin_new(void)
{
	end_chunk();
	chunk_events = 0;
	return chunks++;
}

void evidence_define_stack(uint32_t stack, uint32_t epoch, emit_function *put, void *argument)
{
	static uint32_t epochs[LINES];

	for (uint16_t depth = 0; epochs[stack] != epoch && depth < STACK_DEPTH; depth++)
		put(argument, CUDALAT_EVENT_PYTHON_FRAME,
		    &(struct cudalat_python_frame){ stack, depth, depth ? depth : stack,
						    CUDALAT_FRAME_PYTHON, "step", "train.py" });
	epochs[stack] = epoch;
}

static void take(const void *record)
{
	translate(translator, record, THREAD, INT64_MAX);
}

void recorder_event(const struct cudalat_event *event)
{
	size_t bytes = payload_bytes(event->type, &event->process);
	struct raw_event *raw = g_malloc(sizeof(*raw) + bytes);

	*raw = (struct raw_event){ .header.type = RAW_EVENT, .type = event->type };
	payload_encode(raw->payload, bytes, event->type, &event->process);
	take(raw);
	g_free(raw);
}

void recorder_kernel(uint32_t line, const char *name)
{
	struct raw_kernel *raw = g_malloc(sizeof(*raw) + strlen(name) + 1);

	*raw = (struct raw_kernel){ .header.type = RAW_KERNEL, .stack = line, .handle = line };
	g_stpcpy(raw->name, name);
	take(raw);
	g_free(raw);
}

void recorder_call(struct raw_call call)
{
	call.header.type = RAW_CALL;
	call.context = CONTEXT;
	take(&call);
}

void recorder_operation(struct cudalat_operation operation)
{
	g_array_append_val(operations, operation);
}

static void flush(struct cudalat_progress progress)
{
	for (guint i = 0; i < operations->len; i++)
		take(&(struct raw_operation){
			.header.type = RAW_OPERATION,
			.arrival_ns = progress.at_ns,
			.operation = g_array_index(operations, struct cudalat_operation, i) });
	g_array_set_size(operations, 0);
	pairing_progress(&translator->pairing, &progress);
	emit(&translator->emitter, CUDALAT_EVENT_PROGRESS, &progress);
}

void recorder_flush(int64_t ns)
{
	flush((struct cudalat_progress){ .at_ns = ns });
}

void recorder_start(const char *whole, const char *bounded, uint64_t max_bytes)
{
	const struct cudalat_process process = { .format = CUDALAT_FORMAT_VERSION,
						 .process_id = THREAD,
						 .rank = -1,
						 .born_ns = BEGAN_NS,
						 .began_ns = BEGAN_NS,
						 .mode = "full",
						 .program = "train",
						 .host = "generated",
						 .boot_id = "generated",
						 .container = "",
						 .version = "" };

	writer = trace_writer_new(whole);
	g_mkdir_with_parents(bounded, 0700);
	whole_folder = open(whole, O_DIRECTORY);
	bounded_folder = open(bounded, O_DIRECTORY);
	share("metadata");
	retention.max_bytes = max_bytes;
	operations = g_array_new(FALSE, FALSE, sizeof(struct cudalat_operation));
	translator = translator_new(&process, 0, &backlog, NULL);
	for (int capability = 0; capability <= CUDALAT_CAPABILITY_TRACER; capability++)
		RECORD(SIGHT, sight, BEGAN_NS, capability, true, "");
	RECORD(DEVICE, device, .multiprocessors = 132, .uuid = "GPU-generated", .name = "GPU");
	take(&(struct raw_context){ .header.type = RAW_CONTEXT, .handle = CONTEXT });
}

void recorder_stop(int64_t ns)
{
	flush((struct cudalat_progress){ .at_ns = ns, .last = true });
	end_chunk();
	trace_writer_close(writer);
	translator_free(translator);
}
