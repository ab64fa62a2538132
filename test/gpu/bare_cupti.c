/*
 * The least that a CUPTI tracer can do: take a callback for each launch, copy and set, and count
 * the device records. The driver loads it through CUDA_INJECTION64_PATH. It shares no code with
 * cudalat, so it serves both as an independent count and as the benchmark's measure of CUPTI's own
 * cost. Words in BARE_CUPTI change one thing each, to show what that thing costs.
 */
#include <cupti.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SPARES 8
#define CHECK(call) check(call, #call)

int InitializeInjection(void);

static atomic_ulong kernels, copies, sets, graphs, dropped;
static size_t buffer_bytes = 4u << 20;
/* Zeroed and paged in, so that no launch has to do either. */
static uint8_t *_Atomic spares[SPARES];

static int asked(const char *word)
{
	const char *words = getenv("BARE_CUPTI");

	return words && strstr(words, word);
}

static void check(CUptiResult result, const char *call)
{
	if (result == CUPTI_SUCCESS)
		return;
	fprintf(stderr, "bare CUPTI: %s gave error %d\n", call, result);
	_Exit(1);
}

static void CUPTIAPI on_call(void *user, CUpti_CallbackDomain domain, CUpti_CallbackId id,
			     const void *data)
{
	(void)user, (void)domain, (void)id, (void)data;
}

static uint64_t CUPTIAPI monotonic_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

static void keep_buffer(uint8_t *buffer)
{
	explicit_bzero(buffer, buffer_bytes);
	for (int i = 0; buffer && i < SPARES; i++)
		buffer = atomic_exchange(&spares[i], buffer);
	free(buffer);
}

static void CUPTIAPI give_buffer(uint8_t **buffer, size_t *size, size_t *max_records)
{
	*buffer = NULL;
	for (int i = 0; !*buffer && i < SPARES; i++)
		*buffer = atomic_exchange(&spares[i], NULL);
	if (!*buffer)
		*buffer = calloc(1, buffer_bytes);
	*size = buffer_bytes;
	*max_records = 0;
}

static void CUPTIAPI count_records(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
				   size_t used)
{
	CUpti_Activity *record = NULL;
	size_t lost = 0;

	(void)size;
	while (cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS) {
		if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
			kernels++;
		else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
			copies++;
		else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET)
			sets++;
		else if (record->kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE)
			graphs++;
	}
	cuptiActivityGetNumDroppedRecords(context, stream, &lost);
	dropped += lost;
	keep_buffer(buffer);
}

static void print_counts(void)
{
	cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
	printf("counts kernels=%lu copies=%lu sets=%lu graphs=%lu dropped=%lu\n", kernels, copies,
	       sets, graphs, dropped);
	fflush(stdout);
}

static int starts_work(const char *name)
{
	return strstr(name, "cuLaunch") || strstr(name, "cuGraphLaunch") ||
	       strstr(name, "cuMemcpy") || strstr(name, "cuMemset");
}

static void enable_callbacks(void)
{
	CUpti_SubscriberHandle subscriber;

	CHECK(cuptiSubscribe(&subscriber, on_call, NULL));
	for (uint32_t id = 1; id < CUPTI_DRIVER_TRACE_CBID_SIZE; id++) {
		const char *name = NULL;

		cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name);
		if (name && starts_work(name))
			CHECK(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id));
	}
}

static void set_flag(CUpti_ActivityAttribute attribute, uint8_t value)
{
	CHECK(cuptiActivitySetAttribute(attribute, &(size_t){ sizeof(value) }, &value));
}

static void enable_records(void)
{
	static const CUpti_ActivityKind kinds[] = {
		CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
		CUPTI_ACTIVITY_KIND_MEMCPY,
		CUPTI_ACTIVITY_KIND_MEMSET,
		CUPTI_ACTIVITY_KIND_OVERHEAD,
		CUPTI_ACTIVITY_KIND_GRAPH_TRACE,
	};
	size_t count = asked("only-kernels") ? 1 : sizeof(kinds) / sizeof(*kinds);

	if (asked("small-buffers"))
		buffer_bytes = 1u << 20; /* as cudalat gives a job with few threads */
	if (asked("shared-buffers"))
		set_flag(CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER, 0);
	if (asked("pinned"))
		set_flag(CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED, 1);
	if (asked("own-clock"))
		CHECK(cuptiActivityRegisterTimestampCallback(monotonic_ns));
	if (asked("periodic"))
		CHECK(cuptiActivityFlushPeriod(50));
	for (int i = 0; i < SPARES; i++)
		keep_buffer(malloc(buffer_bytes));
	set_flag(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, 1);
	CHECK(cuptiActivityRegisterCallbacks(give_buffer, count_records));
	for (size_t i = 0; i < count; i++)
		CHECK(cuptiActivityEnable(kinds[i]));
	atexit(print_counts);
}

int InitializeInjection(void)
{
	if (!asked("no-callbacks"))
		enable_callbacks();
	if (!asked("no-records"))
		enable_records();
	return 1;
}
