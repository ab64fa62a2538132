/* Another CUPTI client. $PROFILER_HABITS says what it does; with LINKED it links CUPTI. */
#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

#include <cupti.h>

#include "../jobs/check.h"

#define BUFFER_BYTES 8192
#define SLACK_NS 50000000

#ifdef LINKED
#define CUPTI(name) cupti##name
#else
#define CUPTI(name)                                                                         \
	((__typeof__(&cupti##name))dlsym(dlopen(getenv("PROFILER_CUPTI"), RTLD_NOW), "cupt" \
										     "i" #name))
#endif

STANDIN_EXPORT void profiler_start(void);
STANDIN_EXPORT void profiler_stop(void);
STANDIN_EXPORT int InitializeInjection(void);

static CUpti_SubscriberHandle subscriber;
static _Atomic long kernels, callbacks, buffers;
static uint64_t began;

/* With the habit "defines". */
static int kernel_fields[] = { KERNEL_FIELD_KIND, KERNEL_FIELD_START, KERNEL_FIELD_END };
struct defined_kernel {
	CUpti_ActivityKind kind;
	uint64_t start, end;
};

static bool has_habit(const char *habit)
{
	const char *habits = getenv("PROFILER_HABITS");

	return habits && strstr(habits, habit);
}

/* Like a processor's cycle counter: another origin and another rate. */
static uint64_t read_cycles(void)
{
	return standin_now() * 3 + 123456789;
}

static uint64_t read_own_clock(void)
{
	uint64_t time;

	if (has_habit("clock"))
		return read_cycles();
	if (has_habit("second"))
		return standin_clock(CLOCK_REALTIME);
	/* As XLA does, before anything else. */
	CHECK(CUPTI(GetTimestamp)(&time));
	return time;
}

static void on_callback(void *user_data, CUpti_CallbackDomain domain, CUpti_CallbackId id,
			const void *data)
{
	EXPECT(user_data == &callbacks && domain == CUPTI_CB_DOMAIN_DRIVER_API);
	EXPECT(id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
	callbacks += ((const CUpti_CallbackData *)data)->callbackSite == CUPTI_API_ENTER;
}

static void request(uint8_t **buffer, size_t *bytes, size_t *max_records)
{
	*buffer = standin_new(BUFFER_BYTES);
	*bytes = BUFFER_BYTES;
	*max_records = 0;
	buffers++;
}

/* Counts the kernels whose times are on the clock that it expects. */
static void complete(CUcontext context, uint32_t stream, uint8_t *buffer, size_t bytes,
		     size_t valid)
{
	static __typeof__(&cuptiActivityGetNextRecord) next;
	static __typeof__(&cuptiActivityGetNextRecord_v2) next_v2;
	CUpti_Activity *record = NULL;

	EXPECT(!context && !stream && bytes == BUFFER_BYTES);
	next = next ? next : CUPTI(ActivityGetNextRecord);
	next_v2 = next_v2 || !has_habit("second") ? next_v2 : CUPTI(ActivityGetNextRecord_v2);
	while (!(next_v2 ? next_v2(subscriber, buffer, valid, &record)
			 : next(buffer, valid, &record))) {
		const CUpti_ActivityKernel9 *usual = (const void *)record;
		struct defined_kernel kernel =
			has_habit("defines")
				? *(const struct defined_kernel *)record
				: (struct defined_kernel){ usual->kind, usual->start, usual->end };

		EXPECT(kernel.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
		kernels +=
			kernel.start > began - SLACK_NS && kernel.end < read_own_clock() + SLACK_NS;
	}
	free(buffer);
	buffers--;
}

static void request_v2(uint8_t **buffer, size_t *bytes, size_t *max_records,
		       CUpti_BufferCallbackRequestInfo *info)
{
	EXPECT(info && info->structSize);
	request(buffer, bytes, max_records);
}

static void complete_v2(uint8_t *buffer, size_t bytes, size_t valid,
			CUpti_BufferCallbackCompleteInfo *info)
{
	EXPECT(info && !!info->numRecordLayouts == has_habit("defines"));
	complete(NULL, 0, buffer, bytes, valid);
}

static void start_on_second_interface(void)
{
	CUpti_TimestampCallbackFunc clock = read_cycles;
	CUpti_ActivityConfig config = {
		.structSize = sizeof(config),
		.fieldSelection = { sizeof(config.fieldSelection),
				    sizeof(kernel_fields) / sizeof(*kernel_fields), kernel_fields },
	};

	if (has_habit("defines"))
		CHECK(CUPTI(ActivitySetAttribute_v2)(subscriber,
						     CUPTI_ACTIVITY_ATTR_USER_DEFINED_RECORDS,
						     &(size_t){ 1 }, &(uint8_t){ 1 }));
	if (has_habit("clock"))
		CHECK(CUPTI(ActivitySetAttribute_v2)(subscriber,
						     CUPTI_ACTIVITY_ATTR_TIMESTAMP_CALLBACK,
						     &(size_t){ sizeof(clock) }, &clock));
	CHECK(CUPTI(ActivityRegisterCallbacks_v2)(subscriber, request_v2, complete_v2));
	CHECK(CUPTI(ActivityEnable_v2)(subscriber, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
				       has_habit("defines") ? &config : NULL));
}

static void start_on_first_interface(void)
{
	if (has_habit("clock"))
		CHECK(CUPTI(ActivityRegisterTimestampCallback)(read_cycles));
	if (has_habit("per-thread"))
		CHECK(CUPTI(ActivitySetAttribute)(CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER,
						  &(size_t){ 1 }, &(uint8_t){ 1 }));
	CHECK(CUPTI(ActivityRegisterCallbacks)(request, complete));
	CHECK(CUPTI(ActivityEnable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
}

void profiler_start(void)
{
	kernels = callbacks = 0;
	began = read_own_clock();
	if (has_habit("thread-ids"))
		CHECK(CUPTI(SetThreadIdType)(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM));
	if (has_habit("subscribes") && !subscriber) {
		if (has_habit("v2"))
			CHECK(CUPTI(Subscribe_v2)(&subscriber, on_callback, &callbacks, NULL));
		else
			CHECK(CUPTI(Subscribe)(&subscriber, on_callback, &callbacks));
	}
	if (has_habit("clears-domain"))
		CHECK(CUPTI(EnableDomain)(0, subscriber, CUPTI_CB_DOMAIN_DRIVER_API));
	if (subscriber)
		CHECK(CUPTI(EnableCallback)(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
					    CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel));
	if (has_habit("second"))
		start_on_second_interface();
	else
		start_on_first_interface();
}

void profiler_stop(void)
{
	if (subscriber)
		CHECK(CUPTI(EnableAllDomains)(0, subscriber));
	if (has_habit("second"))
		CHECK(CUPTI(ActivityDisable_v2)(subscriber, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
						NULL));
	else if (!has_habit("keeps-kernels"))
		CHECK(CUPTI(ActivityDisable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
	CHECK(CUPTI(ActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
	if (has_habit("leaves")) {
		CHECK(CUPTI(Unsubscribe)(subscriber));
		subscriber = NULL;
	}
	if (has_habit("finalizes")) {
		CHECK(CUPTI(Finalize)());
		subscriber = NULL;
	}
	EXPECT(!buffers);
	printf("%ld kernels, %ld callbacks\n", kernels, callbacks);
}

/* How the driver starts Nsight Systems. */
int InitializeInjection(void)
{
	profiler_start();
	atexit(profiler_stop);
	return 1;
}
