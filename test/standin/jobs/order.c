/* Scenarios of streams, graphs, devices and a guest's manners. */
#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "job.h"

#define LONG_NS (200 * MS)

static void sleep_long(void *unused)
{
	(void)unused;
	standin_sleep(LONG_NS);
}

/* DELAY_NS: each kernel is named for what it should wait behind, and then is delayed. */
SCENARIO(order)
{
	CUstream streams[5];
	CUevent event;

	start_cuda();
	event = new_event();
	for (int i = 0; i < 5; i++)
		streams[i] = new_stream(i ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT);
#define DELAYED(name, stream) LAUNCH(kernel_named(name), stream, .delay_ns = numbers[0])
	LAUNCH(tick, streams[1], .run_ns = LONG_NS);
	CHECK(cuEventRecord(event, streams[1]));
	DELAYED("stream", streams[1]);
	CHECK(cuStreamWaitEvent(streams[2], event, 0));
	DELAYED("event", streams[2]);
	CHECK(cuLaunchHostFunc(streams[3], sleep_long, NULL));
	DELAYED("host_function", streams[3]);
	LAUNCH(tick, NULL, .run_ns = LONG_NS);
	DELAYED("nothing", streams[4]);
	DELAYED("legacy", streams[0]);
	CHECK(cuCtxSynchronize());

	LAUNCH(tick, CU_STREAM_PER_THREAD, .run_ns = LONG_NS);
	DELAYED("per_thread", CU_STREAM_LEGACY);
	CHECK(cuCtxSynchronize());
}

/* A kernel that starts before its call returns. */
SCENARIO(early)
{
	start_cuda();
	LAUNCH(tick, NULL, .linger_ns = 5 * MS);
	CHECK(cuCtxSynchronize());
}

/* Three nodes, of which an event pulls one in from another stream. */
static CUgraph capture(CUstream origin, CUstream other, uint64_t *sum)
{
	CUevent event = new_event();
	CUgraph graph;

	CHECK(cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_GLOBAL));
	LAUNCH(tick, origin, .sum = sum);
	CHECK(cuEventRecord(event, origin));
	CHECK(cuStreamWaitEvent(other, event, 0));
	LAUNCH(tick, other, .sum = sum);
	CHECK(cuEventRecord(event, other));
	CHECK(cuStreamWaitEvent(origin, event, 0));
	LAUNCH(tick, origin, .sum = sum);
	CHECK(cuStreamEndCapture(origin, &graph));
	return graph;
}

/* REPLAYS: of a graph, before and again after its update. Then one plain launch. */
SCENARIO(graphs)
{
	CUgraphExecUpdateResultInfo result;
	uint64_t sums[2] = { 0 };
	CUgraphExec executable;
	CUstream origin, other;

	start_cuda();
	origin = new_stream(CU_STREAM_NON_BLOCKING);
	other = new_stream(CU_STREAM_NON_BLOCKING);
	for (int version = 0; version < 2; version++) {
		CUgraph graph = capture(origin, other, &sums[version]);

		if (version)
			CHECK(cuGraphExecUpdate(executable, graph, &result));
		else
			CHECK(cuGraphInstantiate(&executable, graph, 0));
		CHECK(cuGraphDestroy(graph));
		for (long i = 0; i < numbers[0]; i++) {
			CHECK(cuGraphLaunch(executable, origin));
			CHECK(cuStreamSynchronize(origin));
		}
	}
	CHECK(cuGraphExecDestroy(executable));
	launch_ticks(other, 1);
	printf("%lu %lu\n", sums[0], sums[1]);
}

/* Ticks in the legacy streams of three contexts: 10 and 20 on device 0, and 30 on device 1. */
SCENARIO(contexts)
{
	CUcontext second;

	start_cuda();
	LAUNCH(kernel_named("long"), NULL, .run_ns = LONG_NS);
	CHECK(cuCtxCreate(&second, NULL, CU_CTX_SCHED_BLOCKING_SYNC, 0));
	LAUNCH(kernel_named("apart"), NULL, .delay_ns = 300 * MS);
	launch_ticks(NULL, 20);
	CHECK(cuCtxPopCurrent(NULL));
	launch_ticks(NULL, 10);
	use_device(1);
	launch_ticks(NULL, 30);
}

/* COUNT: kernels named k0, k1 and so on, each in a module and a stream that are soon gone. */
SCENARIO(handles)
{
	start_cuda();
	for (long i = 0; i < numbers[0]; i++) {
		CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
		CUfunction function;
		CUmodule module;
		char name[32];

		snprintf(name, sizeof(name), "k%ld", i);
		CHECK(cuModuleLoadData(&module, ""));
		CHECK(cuModuleGetFunction(&function, module, name));
		LAUNCH(function, stream, 0);
		CHECK(cuStreamSynchronize(stream));
		CHECK(cuStreamDestroy(stream));
		CHECK(cuModuleUnload(module));
	}
}

/* errno and a pending dlerror() last through first, slow and failing calls. */
SCENARIO(manners)
{
	const char *error;

	EXPECT(cuCtxSynchronize() == CUDA_ERROR_NOT_INITIALIZED);
	EXPECT(!dlopen("the job's own mistake", RTLD_NOW));
	errno = EDOM;
	start_cuda();
	EXPECT(errno == EDOM);
	LAUNCH(tick, NULL, .call_ns = 2 * MS);
	launch_ticks(NULL, 5000);
	EXPECT(cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL) ==
	       CUDA_ERROR_INVALID_HANDLE);
	EXPECT(cuLaunchKernelEx(NULL, tick, NULL, NULL) == CUDA_ERROR_INVALID_VALUE);
	EXPECT(cuStreamCreate(NULL, 0) == CUDA_ERROR_INVALID_VALUE);
	EXPECT(cuLaunchHostFunc(NULL, NULL, NULL) == CUDA_ERROR_INVALID_VALUE);
	EXPECT(errno == EDOM);
	error = dlerror();
	EXPECT(error && strstr(error, "the job's own mistake"));
}

static void launch_named(const char *name, long count, CUgraphExec graph)
{
	CUfunction function = kernel_named(name);

	for (long i = 0; i < count; i++)
		LAUNCH(function, NULL, .run_ns = US);
	if (graph)
		CHECK(cuGraphLaunch(graph, NULL));
	CHECK(cuCtxSynchronize());
}

/*
 * COUNT [FIRST]: launches `outside` around two windows of $PROFILER, and `inside` within them.
 * With FIRST, it starts before CUDA does.
 */
SCENARIO(profiled)
{
	void *profiler = dlopen(getenv("PROFILER"), RTLD_NOW | RTLD_LOCAL);
	void (*start)(void) = dlsym(profiler, "profiler_start");
	void (*stop)(void) = dlsym(profiler, "profiler_stop");
	CUgraphExec graph = NULL;

	EXPECT(profiler && start && stop);
	if (numbers[1])
		start();
	start_cuda();
	for (int window = 0; window < 2; window++) {
		if (window || !numbers[1]) {
			launch_named("outside", numbers[0], NULL);
			start();
		}
		launch_named("inside", numbers[0], NULL);
		CHECK(cuGraphInstantiate(&graph, capture(new_stream(0), new_stream(0), NULL), 0));
		stop();
	}
	launch_named("outside", numbers[0], graph);
}

static _Atomic bool floods = true;

static void flood(long unused)
{
	CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);

	(void)unused;
	while (floods)
		launch_ticks(stream, 1);
}

/* THREADS: starts $PROFILER while they launch, and stops it when they have ended. */
SCENARIO(profiled_in_a_flood)
{
	void *profiler = dlopen(getenv("PROFILER"), RTLD_NOW | RTLD_LOCAL);
	void (*start)(void) = dlsym(profiler, "profiler_start");
	void (*stop)(void) = dlsym(profiler, "profiler_stop");

	EXPECT(profiler && start && stop);
	start_cuda();
	start_threads(numbers[0], flood, 0);
	launch_named("outside", 10, NULL);
	start();
	floods = false;
	join_threads();
	launch_named("inside", 10, NULL);
	stop();
}
