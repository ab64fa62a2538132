/*
 * The least that a CUPTI tracer can do: take a callback for each launch, copy and set, and count
 * the device records. The driver loads it through CUDA_INJECTION64_PATH. It shares no code with
 * cudalat, so it serves both as an independent count and as the benchmark's measure of CUPTI's own
 * cost.
 */
#include <cupti.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BUFFER_BYTES (4u << 20)
#define CHECK(call) check(call, #call)

int InitializeInjection(void);

static atomic_ulong kernels, copies, sets, graphs, dropped;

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

static void CUPTIAPI give_buffer(uint8_t **buffer, size_t *size, size_t *max_records)
{
	*buffer = malloc(BUFFER_BYTES);
	*size = BUFFER_BYTES;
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
	free(buffer);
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

int InitializeInjection(void)
{
	static const CUpti_ActivityKind kinds[] = {
		CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
		CUPTI_ACTIVITY_KIND_MEMCPY,
		CUPTI_ACTIVITY_KIND_MEMSET,
		CUPTI_ACTIVITY_KIND_OVERHEAD,
		CUPTI_ACTIVITY_KIND_GRAPH_TRACE,
	};
	CUpti_SubscriberHandle subscriber;

	CHECK(cuptiSubscribe(&subscriber, on_call, NULL));
	for (uint32_t id = 1; id < CUPTI_DRIVER_TRACE_CBID_SIZE; id++) {
		const char *name = NULL;

		cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name);
		if (name && starts_work(name))
			CHECK(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id));
	}
	CHECK(cuptiActivityRegisterCallbacks(give_buffer, count_records));
	for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++)
		CHECK(cuptiActivityEnable(kinds[i]));
	atexit(print_counts);
	return 1;
}
