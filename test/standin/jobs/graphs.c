/* Scenarios with graphs, and with other things that only some versions of CUPTI trace safely. */
#include <dlfcn.h>

#include "job.h"

static void replay(CUstream captured, CUstream stream, long rounds)
{
	CUdeviceptr memory;
	CUgraphExec graph;

	CHECK(cuMemAlloc(&memory, 8));
	graph = graph_of_ticks(captured, memory);
	for (long round = 0; round < rounds; round++) {
		CHECK(cuGraphExecKernelNodeSetParams(graph, NULL, NULL));
		CHECK(cuGraphLaunch(graph, stream));
		launch_ticks(stream, 10);
	}
	EXPECT(cuGraphLaunch(NULL, stream) == CUDA_ERROR_INVALID_HANDLE);
}

static void replay_in_own_stream(long rounds)
{
	CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);

	replay(stream, stream, rounds);
}

/* THREADS ROUNDS: each builds a graph of four nodes, and in each round launches it and ten kernels.
 */
SCENARIO(replays)
{
	start_cuda();
	start_threads(numbers[0] - 1, replay_in_own_stream, numbers[1]);
	replay_in_own_stream(numbers[1]);
	join_threads();
	await_test("ready");
}

/* ROUNDS: the same in the thread's own default stream. */
SCENARIO(replays_per_thread)
{
	start_cuda();
	replay(new_stream(CU_STREAM_NON_BLOCKING), CU_STREAM_PER_THREAD, numbers[0]);
}

static CUgraphExec early_graph;

static void *build_beside_the_start(void *unused)
{
	CUmodule module;
	CUfunction kernel;
	CUstream stream;
	CUgraph graph;

	standin_sleep(100 * MS);
	use_device(0);
	CHECK(cuModuleLoadData(&module, ""));
	CHECK(cuModuleGetFunction(&kernel, module, "early"));
	stream = new_stream(CU_STREAM_NON_BLOCKING);
	CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
	LAUNCH(kernel, stream, .run_ns = US);
	CHECK(cuStreamEndCapture(stream, &graph));
	CHECK(cuGraphInstantiateWithFlags(&early_graph, graph, 0));
	return unused;
}

/* One thread builds a graph while another is still starting CUDA, and with it CUPTI. */
SCENARIO(graph_beside_slow_start)
{
	pthread_t thread;

	pthread_create(&thread, NULL, build_beside_the_start, NULL);
	start_cuda();
	pthread_join(thread, NULL);
	CHECK(cuGraphLaunch(early_graph, NULL));
	CHECK(cuCtxSynchronize());
}

/* Instantiates with an upload into its per-thread stream. */
SCENARIO(uploads_per_thread)
{
	CUDA_GRAPH_INSTANTIATE_PARAMS parameters = { .flags = CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD,
						     .hUploadStream = CU_STREAM_PER_THREAD };
	CUgraphExec executable;
	CUgraph graph;

	start_cuda();
	CHECK(cuStreamBeginCapture(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
	LAUNCH(tick, CU_STREAM_PER_THREAD, .run_ns = US);
	CHECK(cuStreamEndCapture(CU_STREAM_PER_THREAD, &graph));
	CHECK(cuGraphInstantiateWithParams(&executable, graph, &parameters));
	EXPECT(parameters.flags == CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD);
	CHECK(cuGraphLaunch(executable, CU_STREAM_PER_THREAD));
	CHECK(cuStreamSynchronize(CU_STREAM_PER_THREAD));
}

/* Launches one graph before, within and after a window of $PROFILER. */
SCENARIO(profiled_graph)
{
	void *profiler = dlopen(getenv("PROFILER"), RTLD_NOW | RTLD_LOCAL);
	const char *steps[] = { "profiler_start", "profiler_stop", NULL };
	CUgraphExec graph;

	start_cuda();
	graph = graph_of_ticks(new_stream(CU_STREAM_NON_BLOCKING), 0);
	for (size_t i = 0; i < STANDIN_LENGTH(steps); i++) {
		CHECK(cuGraphLaunch(graph, NULL));
		launch_ticks(NULL, 10);
		if (steps[i])
			((void (*)(void))dlsym(profiler, steps[i]))();
	}
}

SCENARIO(cooperative)
{
	start_cuda();
	CHECK(cuLaunchCooperativeKernel(tick, 1, 1, 1, 1, 1, 1, 0, NULL, NULL));
	launch_ticks(NULL, 10);
}

static CUstream new_green_stream(CUgreenCtx *green)
{
	CUstream stream;

	if (!*green)
		CHECK(cuGreenCtxCreate(green, NULL, 0, CU_GREEN_CTX_DEFAULT_STREAM));
	CHECK(cuGreenCtxStreamCreate(&stream, *green, CU_STREAM_NON_BLOCKING, 0));
	return stream;
}

/* SAME: a tick is late behind `hog`, which fills a green context, the same or another. */
SCENARIO(green)
{
	CUgreenCtx first = NULL, second = NULL;
	void *list[] = { &(struct standin_kernel){ .run_ns = US } };
	CUstream hogged, stream;
	CUfunction hog;

	start_cuda();
	hog = kernel_named("hog");
	hogged = new_green_stream(&first);
	stream = new_green_stream(numbers[0] ? &first : &second);
	for (int late = 0; late < 2; late++) {
		*(struct standin_kernel *)list[0] =
			(struct standin_kernel){ .run_ns = late * 50 * MS };
		CHECK(cuLaunchKernel(hog, 32, 1, 1, 1024, 1, 1, 0, hogged, list, NULL));
		LAUNCH(tick, stream, .delay_ns = late * 49 * MS);
		CHECK(cuCtxSynchronize());
		launch_ticks(stream, 2000);
	}
}

/* A tick waits 300 ms for another GPU's kernel, through an event for each whole context. */
SCENARIO(context_wait)
{
	CUcontext waiting, busy;
	CUstream stream;
	CUevent event;

	start_cuda();
	event = new_event();
	stream = new_stream(CU_STREAM_NON_BLOCKING);
	launch_ticks(stream, 2000);
	CHECK(cuCtxGetCurrent(&waiting));
	use_device(1);
	CHECK(cuCtxGetCurrent(&busy));
	LAUNCH(tick, NULL, .run_ns = 300 * MS);
	CHECK(cuCtxRecordEvent(busy, event));
	CHECK(cuCtxSetCurrent(waiting));
	CHECK(cuCtxWaitEvent(waiting, event));
	launch_ticks(stream, 2000);
}
