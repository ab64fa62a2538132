/* What every call passes through: initialisation, the tool's callbacks and the count. */
#include <dlfcn.h>
#include <limits.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "driver.h"

#define MAX_ENTRIES 352
#define OPERATIONS MAX_ENTRIES
#define SHARDS 32
#define HOLD_PAUSE_NS 100000

extern const struct entry __start_entries[], __stop_entries[];

DRIVER_LOCAL struct call *current_call;
const struct tool *_Atomic attached_tool;
_Atomic bool had_tool;

static _Atomic enum {
	FRESH,
	READY,
	FORKED
} state;
static _Atomic uint32_t next_correlation;

/* Spread out, so that threads in a benchmark share no cache line. */
static _Atomic uint64_t counts[SHARDS][MAX_ENTRIES + 16];
static DRIVER_LOCAL _Atomic uint64_t *own_counts;

static void count(size_t index)
{
	static _Atomic unsigned int threads;

	if (!own_counts)
		own_counts = counts[threads++ % SHARDS];
	atomic_fetch_add_explicit(&own_counts[index], 1, memory_order_relaxed);
}

void count_operation(void)
{
	count(OPERATIONS);
}

static void print_count(FILE *file, const char *name, size_t index)
{
	unsigned long total = 0;

	for (int shard = 0; shard < SHARDS; shard++)
		total += counts[shard][index];
	if (total)
		fprintf(file, "%s %lu\n", name, total);
}

__attribute__((destructor)) static void write_counts(void)
{
	const char *folder = getenv("STANDIN_COUNTS");
	char path[PATH_MAX];
	FILE *file;

	if (!folder || state != READY)
		return;
	snprintf(path, sizeof(path), "%s/%d", folder, getpid());
	file = fopen(path, "w");
	if (!file)
		return;
	print_count(file, "operations", OPERATIONS);
	for (const struct entry *entry = __start_entries; entry < __stop_entries; entry++)
		print_count(file, entry->name, entry - __start_entries);
	fclose(file);
}

void standin_attach_tool(const struct tool *tool)
{
	int64_t end_ns = all_work_ends_ns();

	if (end_ns >= STANDIN_NEVER)
		standin_crash("starting or ending CUPTI would wait for endless work");
	if (is_locked())
		standin_crash("CUPTI was started in a locked process, which now stays locked");
	standin_sleep(end_ns - standin_now());
	had_tool = true;
	attached_tool = tool;
}

void tell_launch(enum standin_launch what)
{
	if (current_call->tool)
		current_call->tool->launching(what);
}

const char *standin_entry_name(CUpti_CallbackId id)
{
	for (const struct entry *entry = __start_entries; entry < __stop_entries; entry++)
		if (entry->id == id)
			return entry->name;
	return NULL;
}

void notify_resource(CUpti_CallbackId id, CUcontext context, CUstream stream)
{
	const struct tool *tool = attached_tool;
	CUpti_ResourceData data = { .context = context, .resourceHandle.stream = stream };

	if (tool)
		tool->callback(CUPTI_CB_DOMAIN_RESOURCE, id, &data);
}

void report_overhead(CUpti_ActivityOverheadKind kind, int64_t start_ns)
{
	if (current_call->tool)
		current_call->tool->activity(&(struct activity){
			.kind = CUPTI_ACTIVITY_KIND_OVERHEAD,
			.start_ns = start_ns,
			.end_ns = standin_now(),
			.correlation = current_call->data.correlationId,
			.overhead = kind,
			.thread = (uint32_t)pthread_self(),
		});
}

static void tell_tool(struct call *call, CUpti_ApiCallbackSite site)
{
	call->data.callbackSite = site;
	call->data.context = current_context();
	call->data.contextUid = call->data.context ? call->data.context->id : 0;
	call->tool->callback(CUPTI_CB_DOMAIN_DRIVER_API, call->entry->id, &call->data);
}

static bool needs_initialising(CUpti_CallbackId id)
{
	return id != CUPTI_DRIVER_TRACE_CBID_cuInit &&
	       id != CUPTI_DRIVER_TRACE_CBID_cuDriverGetVersion &&
	       id != CUPTI_DRIVER_TRACE_CBID_cuGetProcAddress &&
	       id != CUPTI_DRIVER_TRACE_CBID_cuGetProcAddress_v2;
}

/* As if its thread were preempted between getting a correlation id and the tool's callback. */
static void hold_first_launch(void)
{
	static atomic_flag held;

	if (!atomic_flag_test_and_set(&held))
		standin_sleep(standin_setting("STANDIN_HOLD_FIRST_LAUNCH_NS", 0));
}

static const char *_Atomic name_to_hold;
static _Atomic int calls_to_pass;

void standin_hold_call(const char *name, int passing)
{
	calls_to_pass = passing;
	name_to_hold = name;
}

void standin_await_held_call(void)
{
	while (calls_to_pass >= 0)
		standin_sleep(HOLD_PAUSE_NS);
}

void standin_release_call(void)
{
	name_to_hold = NULL;
}

static void hold_if_asked(const struct entry *entry)
{
	const char *name = name_to_hold;

	if (name && !strcmp(name, entry->name) && !calls_to_pass--)
		while (name_to_hold)
			standin_sleep(HOLD_PAUSE_NS);
}

CUresult call_enter(struct call *call, const struct entry *entry, const void *parameters)
{
	hold_if_asked(entry);
	if (is_locked() && entry->id != CUPTI_DRIVER_TRACE_CBID_cuCheckpointProcessUnlock)
		await_unlock();
	call->entry = entry;
	call->tool = attached_tool;
	call->outer = current_call;
	current_call = call;
	count(entry - __start_entries);
	if (call->tool) {
		call->tool_data = 0;
		call->data = (CUpti_CallbackData){ .functionName = entry->name,
						   .functionParams = parameters,
						   .correlationData = &call->tool_data,
						   .correlationId = next_correlation++ };
		if (!strncmp(entry->name, "cuLaunch", strlen("cuLaunch"))) {
			call->data.symbolName = launched_name(entry->id, parameters);
			hold_first_launch();
		}
		tell_tool(call, CUPTI_API_ENTER);
	}
	return state != READY && needs_initialising(entry->id) ? CUDA_ERROR_NOT_INITIALIZED
							       : CUDA_SUCCESS;
}

CUresult call_exit(struct call *call, CUresult result)
{
	if (call->tool) {
		call->data.functionReturnValue = &result;
		tell_tool(call, CUPTI_API_EXIT);
	}
	current_call = call->outer;
	return result;
}

static void refuse_in_child(void)
{
	state = FORKED;
	attached_tool = NULL;
}

static void initialise_once(void)
{
	const char *injection = getenv("CUDA_INJECTION64_PATH");
	void *library = injection ? dlopen(injection, RTLD_NOW) : NULL;
	int (*inject)(void) = library ? dlsym(library, "InitializeInjection") : NULL;

	if (__stop_entries - __start_entries > MAX_ENTRIES)
		standin_crash("too many entry points");
	next_correlation = standin_setting("STANDIN_FIRST_CORRELATION", 1);
	pthread_atfork(NULL, NULL, refuse_in_child);
	if (inject)
		inject();
	state = READY;
	notify_resource(CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, NULL, NULL);
}

static CUresult initialise(unsigned int flags)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (flags)
		return BAD_VALUE;
	if (!standin_setting("STANDIN_DEVICES", 1))
		return CUDA_ERROR_NO_DEVICE;
	pthread_once(&once, initialise_once);
	return state == READY ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

static CUresult look_up(const char *name, void **function, int version, cuuint64_t flags,
			CUdriverProcAddressQueryResult *status)
{
	bool per_thread = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, known = false;
	const struct entry *best = NULL;

	if (!name || !function)
		return BAD_VALUE;
	for (const struct entry *entry = __start_entries; entry < __stop_entries; entry++) {
		size_t length = strcspn(entry->name, "_");

		if (length != strlen(name) || strncmp(entry->name, name, length) != 0)
			continue;
		known = true;
		if (entry->since > version || (entry->per_thread && !per_thread))
			continue;
		if (!best || entry->since + entry->per_thread > best->since + best->per_thread)
			best = entry;
	}
	*function = best ? best->function : NULL;
	if (status)
		*status = best	  ? CU_GET_PROC_ADDRESS_SUCCESS
			  : known ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT
				  : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
	/* Only the first version fails for a name that it lacks. */
	return best || current_call->entry->since >= 12000 ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

ENTRY(cuInit, 2000, initialise(Flags), Flags)
ENTRY(cuDriverGetVersion, 2020, ANSWER(driverVersion, 13000), driverVersion)
ENTRY(cuGetProcAddress, 11030, look_up(symbol, pfn, cudaVersion, flags, NULL), symbol, pfn,
      cudaVersion, flags)
ENTRY(cuGetProcAddress_v2, 12000, look_up(symbol, pfn, cudaVersion, flags, symbolStatus), symbol,
      pfn, cudaVersion, flags, symbolStatus)
