/*
 * Starts a CUPTI client of its own in mid-run, twice, with work in flight and other threads in
 * their calls. Prints what the client saw, which must not depend on whether cudalat is there.
 * PROFILER_CUPTI names the library. The scenario is the client's interface and form of records.
 */
#include <cupti.h>
#include <dlfcn.h>

#include "scenario.h"

#define ROUNDS 100
#define NODES 3
#define BLOCKS 7
#define BYTES 4096
#define BUFFER_BYTES (1 << 20)
#define USER_DEFINED_RECORDS 11

/* By name, since the headers of 13.0 lack the second interface. */
#define CUPTI(name, ...) call_cupti("cupti" #name, __VA_ARGS__)
#define MUST(name, ...) must(CUPTI(name, __VA_ARGS__), #name)

template <typename... Arguments> static int call_cupti(const char *name, Arguments... arguments)
{
	static void *library = dlopen(getenv("PROFILER_CUPTI"), RTLD_NOW);

	return ((int (*)(Arguments...))dlsym(library, name))(arguments...);
}

static void must(int result, const char *name)
{
	if (!result)
		return;
	fprintf(stderr, "cupti%s gave error %d\n", name, result);
	exit(1);
}

__global__ void probe(void)
{
}

static const int kinds[] = { CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
			     CUPTI_ACTIVITY_KIND_MEMSET };
static CUpti_SubscriberHandle subscriber;
static bool is_second, defines;
static uint64_t began_ns;
static struct seen {
	unsigned kernels, nodes, copies, sets, strange;
} seen;

static cudaStream_t stream, long_stream, flood_stream;
static cudaGraphExec_t graph;
static char *memory, *pinned;
static volatile bool floods;

static bool is_timed(uint64_t start, uint64_t end)
{
	return start > began_ns && end >= start && end < (uint64_t)now_ns(CLOCK_REALTIME) + MS;
}

/* The other threads' work comes in any amount, so it only has to make sense. */
static void count_kernel(const char *name, int blocks, bool is_node, uint64_t start, uint64_t end)
{
	if (!strstr(name, "probe"))
		seen.strange += blocks != 1 || (!strstr(name, "work") && !strstr(name, "hog"));
	else if (blocks != BLOCKS || !is_timed(start, end))
		seen.strange++;
	else
		(is_node ? seen.nodes : seen.kernels)++;
}

/* As `kernel_fields` lays it out. */
struct defined_kernel {
	uint32_t kind;
	int32_t blocks;
	uint64_t start, end;
	const char *name;
	uint32_t graph;
};
static int kernel_fields[] = { 0, 13, 7, 8, 24, 33 };

static void count_record(const CUpti_Activity *record)
{
	const auto *defined = (const defined_kernel *)record;
	const auto *kernel = (const CUpti_ActivityKernel9 *)record;
	const auto *copy = (const CUpti_ActivityMemcpy5 *)record;
	const auto *set = (const CUpti_ActivityMemset4 *)record;

	if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && defines)
		count_kernel(defined->name, defined->blocks, defined->graph, defined->start,
			     defined->end);
	else if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
		count_kernel(kernel->name, kernel->gridX, kernel->graphId, kernel->start,
			     kernel->end);
	else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY && !defines)
		seen.copies += copy->bytes == BYTES && is_timed(copy->start, copy->end);
	else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET && !defines)
		seen.sets += set->bytes == BYTES && is_timed(set->start, set->end);
	else
		seen.strange++;
}

static void request(uint8_t **buffer, size_t *bytes, size_t *max_records)
{
	*buffer = (uint8_t *)malloc(BUFFER_BYTES);
	*bytes = BUFFER_BYTES;
	*max_records = 0;
}

static void complete(uint8_t *buffer, size_t, size_t used)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	CUpti_Activity *record = NULL;

	pthread_mutex_lock(&lock);
	while (!(is_second ? CUPTI(ActivityGetNextRecord_v2, subscriber, buffer, used, &record)
			   : CUPTI(ActivityGetNextRecord, buffer, used, &record)))
		count_record(record);
	pthread_mutex_unlock(&lock);
	free(buffer);
}

static void complete_on_first(CUcontext, uint32_t, uint8_t *buffer, size_t bytes, size_t used)
{
	complete(buffer, bytes, used);
}

static void define_records(uint8_t value)
{
	size_t bytes = sizeof(value);

	MUST(ActivitySetAttribute_v2, subscriber, USER_DEFINED_RECORDS, &bytes, &value);
}

static void start_profiler(void)
{
	struct {
		size_t size = 40, selection_size = 24, count = sizeof(kernel_fields) / sizeof(int);
		int *ids = kernel_fields;
		void *options = NULL;
	} config;

	seen = {};
	began_ns = now_ns(CLOCK_REALTIME);
	if (!is_second) {
		MUST(ActivityRegisterCallbacks, request, complete_on_first);
		for (int kind : kinds)
			MUST(ActivityEnable, kind);
		return;
	}
	MUST(Subscribe_v2, &subscriber, nullptr, nullptr, nullptr);
	if (defines)
		define_records(true);
	MUST(ActivityRegisterCallbacks_v2, subscriber, request, complete);
	for (int kind : kinds)
		if (!defines || kind == kinds[0])
			MUST(ActivityEnable_v2, subscriber, kind, defines ? &config : NULL);
}

static void stop_profiler(void)
{
	for (int kind : kinds)
		if (!is_second)
			MUST(ActivityDisable, kind);
		else if (!defines || kind == kinds[0])
			MUST(ActivityDisable_v2, subscriber, kind, nullptr);
	MUST(ActivityFlushAll, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
	if (defines)
		define_records(false);
	if (is_second)
		MUST(Unsubscribe, subscriber);
	printf("profiled kernels=%u nodes=%u copies=%u sets=%u strange=%u\n", seen.kernels,
	       seen.nodes, seen.copies, seen.sets, seen.strange);
}

static void rounds(void)
{
	for (int i = 0; i < ROUNDS; i++) {
		probe<<<BLOCKS, 32, 0, stream>>>();
		CHECK(cudaMemcpyAsync(memory, pinned, BYTES, cudaMemcpyHostToDevice, stream));
		CHECK(cudaMemsetAsync(memory, i, BYTES, stream));
		CHECK(cudaGraphLaunch(graph, stream));
	}
	CHECK(cudaStreamSynchronize(stream));
}

static void unprofiled(void)
{
	sleep_for(100 * MS);

	int64_t start_ns = now_ns();

	rounds();
	printf("unprofiled launches=%d start_ns=%ld end_ns=%ld\n", 4 * ROUNDS, start_ns, now_ns());
	sleep_for(100 * MS);
}

static void flood(int64_t)
{
	for (int i = 1; floods; i++) {
		work<<<1, 32, 0, flood_stream>>>(0);
		if (i % 200 == 0)
			CHECK(cudaStreamSynchronize(flood_stream));
	}
}

/* A copy to pageable memory keeps its call open until the kernel has ended. */
static void block_in_a_copy(int64_t ns)
{
	char byte;

	hog<<<1, 32, 0, long_stream>>>(ns);
	CHECK(cudaMemcpyAsync(&byte, memory, 1, cudaMemcpyDeviceToHost, long_stream));
}

static void profile(void)
{
	struct background flooder, blocked;

	floods = true;
	start(&flooder, flood, 0);
	start(&blocked, block_in_a_copy, 300 * MS);
	sleep_for(20 * MS);
	start_profiler();
	sleep_for(20 * MS);
	floods = false;
	pthread_join(flooder.thread, NULL);
	pthread_join(blocked.thread, NULL);
	rounds();
	CHECK(cudaDeviceSynchronize());
	stop_profiler();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "first", [] {} },
		{ "second", [] { is_second = true; } },
		{ "defines", [] { is_second = defines = true; } },
		{},
	};
	cudaGraph_t captured;

	choose_scenario(scenarios, argc, argv)->run();
	stream = new_stream();
	long_stream = new_stream();
	flood_stream = new_stream();
	CHECK(cudaMalloc(&memory, BYTES));
	CHECK(cudaMallocHost(&pinned, BYTES));
	CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
	for (int i = 0; i < NODES; i++)
		probe<<<BLOCKS, 32, 0, stream>>>();
	CHECK(cudaStreamEndCapture(stream, &captured));
	CHECK(cudaGraphInstantiate(&graph, captured));
	unprofiled();
	for (int i = 0; i < 2; i++) {
		profile();
		unprofiled();
	}
}
