/* Nsight Systems' SQLite exports. Tables and columns come and go with versions and options. */
#include <inttypes.h>
#include <string.h>

#include <sqlite3.h>

#include "import.h"
#include "libcudalat/common/cupti_kinds.h"

#define MAX_PROCESSES 4096
#define MAX_VALUE_BYTES (4 << 20)
#define ID_BITS 24
#define ID_MASK ((1 << ID_BITS) - 1)

enum nvtx_type {
	NVTX_MARK = 34,
	NVTX_PUSH_POP = 59,
	NVTX_START_END = 60
};

struct nsys {
	const char *path;
	sqlite3 *database;
	GTree *processes;      /* imports, by global id */
	GHashTable *strings;   /* by id */
	GHashTable *overheads; /* the names of their types */
	GHashTable *gpus;      /* struct import_device, by Nsight's id */
	GHashTable *records;   /* struct import_sync of each event record, by process and sync id */
	GHashTable *contexts;  /* their devices, by process and id */
	GHashTable *threads;   /* the global ids of those that called CUDA */
	GStringChunk *texts;
	int64_t wall_offset_ns;
	const char *host, *damage;
	uint64_t ranges;
	bool crowded;
};

static int64_t number(sqlite3_stmt *row, int column)
{
	return sqlite3_column_int64(row, column);
}

static bool is_null(sqlite3_stmt *row, int column)
{
	return sqlite3_column_type(row, column) == SQLITE_NULL;
}

static const char *text(struct nsys *nsys, sqlite3_stmt *row, int column)
{
	const char *value = (const char *)sqlite3_column_text(row, column);

	return g_string_chunk_insert(nsys->texts, value ? value : "");
}

static const char *look_up(GHashTable *table, sqlite3_stmt *row, int column)
{
	const char *found = g_hash_table_lookup(table, GSIZE_TO_POINTER(number(row, column)));

	return found && !is_null(row, column) ? found : "";
}

static uint8_t ordinal(sqlite3_stmt *row, int column)
{
	return CLAMP(number(row, column), 0, CUDALAT_NO_DEVICE - 1);
}

/* A global id holds the machine, the process and, in its low bits, the thread. */
static void *process_key(sqlite3_stmt *row, int column)
{
	return GSIZE_TO_POINTER((uint64_t)number(row, column) >> ID_BITS);
}

static struct import *known_process(struct nsys *nsys, sqlite3_stmt *row)
{
	return g_tree_lookup(nsys->processes, process_key(row, 0));
}

static struct import *process(struct nsys *nsys, sqlite3_stmt *row)
{
	struct import *import = known_process(nsys, row);

	nsys->crowded |= !import && g_tree_nnodes(nsys->processes) == MAX_PROCESSES;
	if (!import && !nsys->crowded) {
		import = import_new(nsys->path, "nsys");
		import->pid = (int32_t)(GPOINTER_TO_SIZE(process_key(row, 0)) & ID_MASK);
		g_tree_insert(nsys->processes, process_key(row, 0), import);
	}
	return import;
}

/* For the tables that give a plain process id, in an export of one machine. */
static struct import *process_by_pid(struct nsys *nsys, int64_t pid)
{
	for (GTreeNode *node = g_tree_node_first(nsys->processes); node;
	     node = g_tree_node_next(node))
		if (((struct import *)g_tree_node_value(node))->pid == pid)
			return g_tree_node_value(node);
	return NULL;
}

static int32_t tid(sqlite3_stmt *row)
{
	return (int32_t)(number(row, 0) & ID_MASK);
}

static void read_string(struct nsys *nsys, sqlite3_stmt *row)
{
	g_hash_table_insert(nsys->strings, GSIZE_TO_POINTER(number(row, 0)),
			    (char *)text(nsys, row, 1));
}

static void read_overhead_type(struct nsys *nsys, sqlite3_stmt *row)
{
	g_hash_table_insert(nsys->overheads, GSIZE_TO_POINTER(number(row, 0)),
			    (char *)text(nsys, row, 1));
}

static void read_start(struct nsys *nsys, sqlite3_stmt *row)
{
	nsys->wall_offset_ns = CLAMP(number(row, 0), 0, 2 * IMPORT_MAX_NS);
}

static void read_environment(struct nsys *nsys, sqlite3_stmt *row)
{
	if (!strcmp(text(nsys, row, 0), "Hostname"))
		nsys->host = text(nsys, row, 1);
}

static void read_call(struct nsys *nsys, sqlite3_stmt *row)
{
	struct import *import = process(nsys, row);
	struct import_call call = { .enter_ns = number(row, 1),
				    .exit_ns = number(row, 2),
				    .correlation = number(row, 3),
				    .tid = tid(row),
				    .result = number(row, 5) };

	if (!import)
		return;
	if (!import_times_usable(call.enter_ns, call.exit_ns)) {
		import->unreadable++;
		return;
	}
	call.api = import_api(import, look_up(nsys->strings, row, 4));
	g_array_append_val(import->calls, call);
	g_hash_table_add(nsys->threads, GSIZE_TO_POINTER(number(row, 0)));
}

#define OPERATION_COLUMNS \
	"globalPid start end correlationId deviceId streamId graphNodeId contextId"
enum {
	OWN = 8
}; /* the first column after those */

static void *context_key(sqlite3_stmt *row, int column)
{
	return GSIZE_TO_POINTER(((uint64_t)number(row, 0) & ~(uint64_t)ID_MASK) |
				(number(row, column) & ID_MASK));
}

static void add_operation(struct nsys *nsys, sqlite3_stmt *row, struct import_operation operation)
{
	struct import *import = process(nsys, row);

	if (import_times_usable(number(row, 1), number(row, 2))) {
		operation.start_ns = number(row, 1);
		operation.end_ns = number(row, 2);
	}
	operation.correlation = number(row, 3);
	operation.device = ordinal(row, 4);
	operation.device_stream = number(row, 5);
	operation.flags = number(row, 6) ? CUDALAT_OPERATION_GRAPH_NODE : 0;
	g_hash_table_insert(nsys->contexts, context_key(row, 7),
			    GUINT_TO_POINTER(operation.device));
	if (import)
		g_array_append_val(import->operations, operation);
}

static uint64_t volume(sqlite3_stmt *row, int column)
{
	return (uint64_t)number(row, column) * number(row, column + 1) * number(row, column + 2);
}

static void read_kernel(struct nsys *nsys, sqlite3_stmt *row)
{
	struct import *import = process(nsys, row);
	struct import_operation kernel = {
		.kind = CUDALAT_OPERATION_KERNEL,
		.size = volume(row, OWN + 1),
		.threads = volume(row, OWN + 4),
		.registers = number(row, OWN + 7),
		.shared_bytes = (uint32_t)number(row, OWN + 8) + (uint32_t)number(row, OWN + 9),
	};

	if (import)
		kernel.kernel = import_kernel(import, look_up(nsys->strings, row, OWN));
	add_operation(nsys, row, kernel);
}

static uint8_t translate(const uint8_t *table, size_t size, sqlite3_stmt *row, int column,
			 uint8_t otherwise)
{
	uint64_t index = number(row, column);

	return index < size && !is_null(row, column) ? table[index] : otherwise;
}

/* ENUM_CUDA_MEM_KIND lacks CUPTI's first kind, unknown. */
static uint8_t memory(sqlite3_stmt *row, int column)
{
	return memory_of(is_null(row, column) ? 0 : (uint64_t)number(row, column) + 1);
}

static void read_copy(struct nsys *nsys, sqlite3_stmt *row)
{
	uint64_t kind = number(row, OWN + 1);

	/* The later kinds are migrations of managed memory, which are work of no stream. */
	if (kind <= LAST_CUPTI_COPY_KIND)
		add_operation(nsys, row,
			      (struct import_operation){ .kind = direction_of(kind),
							 .size = number(row, OWN),
							 .source_memory = memory(row, OWN + 2),
							 .target_memory = memory(row, OWN + 3) });
}

static void read_set(struct nsys *nsys, sqlite3_stmt *row)
{
	add_operation(nsys, row,
		      (struct import_operation){ .kind = CUDALAT_OPERATION_SET,
						 .size = number(row, OWN),
						 .target_memory = memory(row, OWN + 1) });
}

static void read_graph(struct nsys *nsys, sqlite3_stmt *row)
{
	add_operation(nsys, row, (struct import_operation){ .kind = CUDALAT_OPERATION_GRAPH });
}

#define SYNC_COLUMNS "globalPid correlationId deviceId streamId eventId eventSyncId contextId"

static char *record_key(sqlite3_stmt *row)
{
	return g_strdup_printf("%p %" PRId64 " %" PRId64, process_key(row, 0), number(row, 4),
			       number(row, 5));
}

static void read_event_record(struct nsys *nsys, sqlite3_stmt *row)
{
	struct import_sync record = { .record = number(row, 1), .event_stream = number(row, 3) };

	if (number(row, 5))
		g_hash_table_insert(nsys->records, record_key(row),
				    g_memdup2(&record, sizeof(record)));
}

static void read_sync(struct nsys *nsys, sqlite3_stmt *row)
{
	struct import *import = known_process(nsys, row);
	g_autofree char *key = record_key(row);
	const struct import_sync *record = g_hash_table_lookup(nsys->records, key);
	struct import_sync sync = {
		.correlation = number(row, 1),
		.record = record ? record->record : 0,
		.stream = is_null(row, 3) ? IMPORT_NO_STREAM : number(row, 3),
		.event = number(row, 4),
		.event_stream = record ? record->event_stream : IMPORT_NO_STREAM,
		.device = ordinal(row, 2),
	};
	void *device;

	/* This table's own deviceId can be 0 for every device. */
	if (g_hash_table_lookup_extended(nsys->contexts, context_key(row, 6), NULL, &device))
		sync.device = GPOINTER_TO_UINT(device);
	if (import)
		g_array_append_val(import->syncs, sync);
}

static void add_overhead(struct nsys *nsys, sqlite3_stmt *row, const char *name, bool profilers_own)
{
	struct import *import = known_process(nsys, row);
	struct cudalat_span span = { number(row, 1), number(row, 2), number(row, 3),
				     .tid = tid(row) };

	if (import && import_times_usable(span.start_ns, span.end_ns))
		import_overhead(import, span, name, profilers_own);
}

static void read_cupti_overhead(struct nsys *nsys, sqlite3_stmt *row)
{
	add_overhead(nsys, row, look_up(nsys->overheads, row, 4), false);
}

static void read_profiler_overhead(struct nsys *nsys, sqlite3_stmt *row)
{
	add_overhead(nsys, row, look_up(nsys->strings, row, 4), true);
}

/* The process of the row's thread, if that thread called CUDA. */
static struct import *caller(struct nsys *nsys, sqlite3_stmt *row)
{
	return g_hash_table_contains(nsys->threads, GSIZE_TO_POINTER(number(row, 0)))
		       ? known_process(nsys, row)
		       : NULL;
}

static void read_os_call(struct nsys *nsys, sqlite3_stmt *row)
{
	struct import *import = caller(nsys, row);

	if (import && import_times_usable(number(row, 1), number(row, 2)))
		import_slice(import, number(row, 1), number(row, 2), tid(row), SLICE_OS_CALL,
			     look_up(nsys->strings, row, 3));
}

static void read_switch(struct nsys *nsys, sqlite3_stmt *row)
{
	/* By ENUM_SAMPLING_THREAD_STATE: unknown, running, interruptible and uninterruptible. */
	static const uint8_t states[] = { THREAD_OFF_CPU, THREAD_PREEMPTED, THREAD_ASLEEP,
					  THREAD_ASLEEP };
	struct import *import = caller(nsys, row);
	struct import_switch change = {
		.at_ns = number(row, 1),
		.tid = tid(row),
		.cpu = is_null(row, 2) ? -1 : CLAMP(number(row, 2), -1, INT16_MAX),
		.state = number(row, 3) ? THREAD_RUNNING
					: translate(states, sizeof(states), row, 4, THREAD_OFF_CPU),
	};

	if (import && import_times_usable(change.at_ns, change.at_ns))
		g_array_append_val(import->switches, change);
}

/*
 * PyTorch's emit_nvtx() makes a range of each operator and record_function, as in
 * "aten::mm, seq = 5, op_id = 9, sizes = [[8, 8]]". Those numbers count no steps.
 */
static void add_range(struct import *import, sqlite3_stmt *row, const char *text)
{
	const char *sequence = strstr(text, ", seq = ");
	const char *suffix = sequence ?: strstr(text, ", op_id = ") ?: strstr(text, ", sizes = ");
	g_autofree char *name = suffix ? g_strndup(text, suffix - text) : NULL;

	if (name && (sequence || strstr(name, "::")))
		import_operator(import, number(row, 1), number(row, 2), tid(row), name);
	else
		import_range(import, number(row, 1), number(row, 2), tid(row), number(row, 6),
			     name ?: text);
}

static void read_nvtx(struct nsys *nsys, sqlite3_stmt *row)
{
	struct import *import = known_process(nsys, row);
	int64_t type = number(row, 3), start_ns = number(row, 1);
	int64_t end_ns = type == NVTX_MARK ? start_ns : number(row, 2);
	const char *name =
		(const char *)sqlite3_column_text(row, 4) ?: look_up(nsys->strings, row, 5);
	struct import_mark mark = { .at_ns = start_ns,
				    .tid = tid(row),
				    .kind = CUDALAT_MARK_INSTANT };

	if (!import || !import_times_usable(start_ns, end_ns))
		return;
	if (type == NVTX_PUSH_POP)
		add_range(import, row, name);
	if (type != NVTX_MARK && type != NVTX_START_END)
		return;
	mark.text = import_text(import, name);
	if (type == NVTX_START_END) {
		import_slice(import, start_ns, end_ns, mark.tid, SLICE_RANGE, name);
		mark.id = ++nsys->ranges;
		mark.kind = CUDALAT_MARK_START;
		g_array_append_val(import->marks, mark);
		mark.at_ns = end_ns;
		mark.kind = CUDALAT_MARK_END;
	}
	g_array_append_val(import->marks, mark);
}

static void read_program(struct nsys *nsys, sqlite3_stmt *row)
{
	struct import *import = known_process(nsys, row);

	if (import)
		import->program = import_text(import, text(nsys, row, 1));
}

static void read_stream(struct nsys *nsys, sqlite3_stmt *row)
{
	/* By ENUM_CUPTI_STREAM_TYPE. */
	static const uint8_t kinds[] = { CUDALAT_STREAM_UNKNOWN, CUDALAT_STREAM_BLOCKING,
					 CUDALAT_STREAM_NON_BLOCKING, CUDALAT_STREAM_LEGACY };
	struct import *import = process_by_pid(nsys, number(row, 0));

	if (import)
		g_hash_table_insert(import->stream_kinds, GUINT_TO_POINTER(number(row, 1)),
				    GUINT_TO_POINTER(translate(kinds, sizeof(kinds), row, 2, 0)));
}

static void read_gpu(struct nsys *nsys, sqlite3_stmt *row)
{
	struct import_device gpu = { .name = text(nsys, row, 1),
				     .uuid = text(nsys, row, 2),
				     .limits.multiprocessors = number(row, 3),
				     .limits.threads = (uint32_t)number(row, 4) * 32,
				     .limits.registers = number(row, 5),
				     .limits.shared_bytes = number(row, 6),
				     .limits.blocks = number(row, 7) };

	g_hash_table_insert(nsys->gpus, GSIZE_TO_POINTER(number(row, 0)),
			    g_memdup2(&gpu, sizeof(gpu)));
}

static void read_visible_gpu(struct nsys *nsys, sqlite3_stmt *row)
{
	struct import *import = process_by_pid(nsys, number(row, 0));
	const struct import_device *gpu =
		g_hash_table_lookup(nsys->gpus, GSIZE_TO_POINTER(number(row, 1)));
	struct import_device *device;

	if (!import || !gpu)
		return;
	device = import_device(import, ordinal(row, 2));
	*device = *gpu;
	device->name = import_text(import, gpu->name);
	device->uuid = import_text(import, gpu->uuid);
}

/* In the order of reading: names first, then the tables that tell which processes use CUDA. */
static const struct table {
	const char *name, *columns;
	void (*read)(struct nsys *nsys, sqlite3_stmt *row);
} tables[] = {
	{ "StringIds", "id value", read_string },
	{ "ENUM_CUPTI_OVERHEAD_TYPE", "id label", read_overhead_type },
	{ "TARGET_INFO_SESSION_START_TIME", "utcEpochNs", read_start },
	{ "TARGET_INFO_SYSTEM_ENV", "name value", read_environment },
	{ "CUPTI_ACTIVITY_KIND_RUNTIME", "globalTid start end correlationId nameId returnValue",
	  read_call },
	{ "CUPTI_ACTIVITY_KIND_KERNEL",
	  OPERATION_COLUMNS " demangledName gridX gridY gridZ blockX blockY blockZ "
			    "registersPerThread staticSharedMemory dynamicSharedMemory",
	  read_kernel },
	{ "CUPTI_ACTIVITY_KIND_MEMCPY", OPERATION_COLUMNS " bytes copyKind srcKind dstKind",
	  read_copy },
	{ "CUPTI_ACTIVITY_KIND_MEMSET", OPERATION_COLUMNS " bytes memKind", read_set },
	{ "CUPTI_ACTIVITY_KIND_GRAPH_TRACE", OPERATION_COLUMNS, read_graph },
	{ "CUPTI_ACTIVITY_KIND_CUDA_EVENT", SYNC_COLUMNS, read_event_record },
	{ "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", SYNC_COLUMNS, read_sync },
	{ "CUPTI_ACTIVITY_KIND_OVERHEAD", "globalTid start end correlationId overheadType",
	  read_cupti_overhead },
	{ "PROFILER_OVERHEAD", "globalTid start end correlationId nameId", read_profiler_overhead },
	{ "OSRT_API", "globalTid start end nameId", read_os_call },
	{ "SCHED_EVENTS", "globalTid start cpu isSchedIn threadState", read_switch },
	{ "NVTX_EVENTS", "globalTid start end eventType text textId domainId", read_nvtx },
	{ "PROCESSES", "globalPid name", read_program },
	{ "TARGET_INFO_CUDA_STREAM", "processId streamId flag", read_stream },
	{ "TARGET_INFO_GPU",
	  "id name uuid smCount maxWarpsPerSm maxRegistersPerSm maxShmemPerSm maxBlocksPerSm",
	  read_gpu },
	{ "TARGET_INFO_CUDA_DEVICE", "pid gpuId cudaId", read_visible_gpu },
};

/* With no column, whether the table exists. A view does not count: it could run for ever. */
static bool has_column(struct nsys *nsys, const char *table, const char *column)
{
	return !sqlite3_table_column_metadata(nsys->database, NULL, table, column, NULL, NULL, NULL,
					      NULL, NULL);
}

/* A column that this version lacks reads as NULL. */
static void read_table(struct nsys *nsys, const struct table *table)
{
	g_auto(GStrv) columns = g_strsplit(table->columns, " ", 0);
	g_autoptr(GString) query = g_string_new("SELECT ");
	sqlite3_stmt *row = NULL;
	int status;

	if (!has_column(nsys, table->name, NULL))
		return;
	for (char **column = columns; *column; column++) {
		if (has_column(nsys, table->name, *column))
			g_string_append_printf(query, "[%s]", *column);
		else
			g_string_append(query, "NULL");
		g_string_append(query, column[1] ? ", " : " FROM ");
	}
	g_string_append(query, table->name);
	status = sqlite3_prepare_v2(nsys->database, query->str, -1, &row, NULL);
	while (row && (status = sqlite3_step(row)) == SQLITE_ROW)
		table->read(nsys, row);
	if (status != SQLITE_DONE && !nsys->damage) {
		g_string_printf(query, "table %s is cut off or damaged: %s", table->name,
				sqlite3_errstr(status));
		nsys->damage = g_string_chunk_insert(nsys->texts, query->str);
	}
	sqlite3_finalize(row);
}

static bool open_database(struct nsys *nsys)
{
	g_autofree char *absolute = g_canonicalize_filename(nsys->path, NULL);
	g_autofree char *escaped = g_uri_escape_string(absolute, "/", FALSE);
	/* Immutable: no locks and no files beside it, so a read-only folder will do. */
	g_autofree char *uri = g_strconcat("file:", escaped, "?immutable=1", NULL);

	if (sqlite3_open_v2(uri, &nsys->database, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, NULL))
		return false;
	sqlite3_limit(nsys->database, SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES);
	/* The first lets SQLite read a file that is shorter than its header says. */
	return !sqlite3_exec(nsys->database,
			     "PRAGMA writable_schema = ON; PRAGMA trusted_schema = OFF;"
			     "SELECT name FROM sqlite_master LIMIT 1",
			     NULL, NULL, NULL);
}

static enum open_result read_export(struct nsys *nsys, struct error *error)
{
	const char *path = nsys->path;

	if (!open_database(nsys))
		return fail_with(OPEN_FAILED, error, "%s: %s", path,
				 sqlite3_errmsg(nsys->database));
	if (has_column(nsys, "StringTable", "_id_"))
		return fail_with(OPEN_FAILED, error,
				 "%s: written by nvprof, whose files cudalat does not read; "
				 "profile with `nsys profile -t cuda,nvtx,osrt` or `cudalat run`",
				 path);
	if (!has_column(nsys, "StringIds", "value"))
		return fail_with(OPEN_NOT_A_TRACE, error,
				 "%s: an SQLite database, but no Nsight Systems export", path);
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		read_table(nsys, &tables[i]);
	if (nsys->crowded)
		return fail_with(OPEN_FAILED, error,
				 "%s: holds more than the limit of %d processes", path,
				 MAX_PROCESSES);
	if (g_tree_nnodes(nsys->processes))
		return OPEN_OK;
	if (nsys->damage)
		return fail_with(OPEN_FAILED, error, "%s: %s", path, nsys->damage);
	return fail_with(OPEN_NO_CUDA, error,
			 "%s: holds no CUDA activity; profile with `nsys profile -t cuda`", path);
}

static struct source *replay(struct nsys *nsys, struct import *import)
{
	/* The processes of one export share a clock. */
	g_autofree char *clock = g_strdup_printf("nsys %" PRId64, nsys->wall_offset_ns);

	import->boot_id = import_text(import, clock);
	import->host = import_text(import, nsys->host);
	import->wall_offset_ns = nsys->wall_offset_ns;
	import->corrupt = nsys->damage != NULL;
	if (nsys->damage)
		import->damage = import_text(import, nsys->damage);
	return import_replay(import);
}

static int compare_keys(const void *a, const void *b)
{
	return COMPARE(GPOINTER_TO_SIZE(a), GPOINTER_TO_SIZE(b));
}

enum open_result nsys_open(GPtrArray *sources, const char *path, struct error *error)
{
	g_autoptr(GTree) processes = g_tree_new(compare_keys);
	g_autoptr(GHashTable) strings = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) overheads = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) gpus = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GHashTable) records =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	g_autoptr(GHashTable) contexts = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) threads = g_hash_table_new(NULL, NULL);
	g_autoptr(GStringChunk) texts = g_string_chunk_new(16384);
	struct nsys nsys = { .path = path,
			     .processes = processes,
			     .strings = strings,
			     .overheads = overheads,
			     .gpus = gpus,
			     .records = records,
			     .contexts = contexts,
			     .threads = threads,
			     .texts = texts,
			     .host = "" };
	enum open_result result = read_export(&nsys, error);

	sqlite3_close(nsys.database);
	for (GTreeNode *node = g_tree_node_first(processes); node; node = g_tree_node_next(node)) {
		if (result == OPEN_OK)
			g_ptr_array_add(sources, replay(&nsys, g_tree_node_value(node)));
		else
			import_free(g_tree_node_value(node));
	}
	return result;
}
