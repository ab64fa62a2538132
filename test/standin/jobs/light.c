/* Scenarios for mode light, whose events and polls must tell the truth and go unnoticed. */
#include "job.h"

/* STEPS: each queues 6 ms of two kernels. Half-way, the host sleeps for 300 ms behind 40 ms more.
 */
SCENARIO(runs_dry)
{
	CUfunction small, large;
	CUstream stream;

	start_cuda();
	stream = new_stream(CU_STREAM_NON_BLOCKING);
	small = kernel_named("small");
	large = kernel_named("large");
	for (long step = 0; step < numbers[0]; step++) {
		for (int i = 0; i < 10; i++) {
			LAUNCH(small, stream, .run_ns = 100 * US);
			LAUNCH(large, stream, .run_ns = 500 * US);
		}
		if (step == numbers[0] / 2) {
			LAUNCH(small, stream, .run_ns = 40 * MS);
			standin_sleep(300 * MS);
			LAUNCH(small, stream, .run_ns = 100 * US);
		}
		CHECK(cuStreamSynchronize(stream));
	}
}

/* LAUNCHES: of 10 us and of 30 us in turn, one each 100 us, and never waited for. */
SCENARIO(slow_host)
{
	CUfunction functions[2];

	start_cuda();
	functions[0] = kernel_named("small");
	functions[1] = kernel_named("large");
	for (long i = 0; i < numbers[0]; i++) {
		int64_t due_ns = standin_now() + 100 * US;

		LAUNCH(functions[i % 2], NULL, .run_ns = (i % 2 ? 30 : 10) * US);
		while (standin_now() < due_ns)
			;
	}
	CHECK(cuCtxSynchronize());
}

/* REPLAYS: of a graph of 2 ms. Every other one is waited for. */
SCENARIO(timed_graphs)
{
	CUgraphExec executable;
	CUstream stream;
	CUgraph graph;

	start_cuda();
	stream = new_stream(CU_STREAM_NON_BLOCKING);
	CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
	for (int i = 0; i < 4; i++)
		LAUNCH(tick, stream, .run_ns = 500 * US);
	CHECK(cuStreamEndCapture(stream, &graph));
	CHECK(cuGraphInstantiate(&executable, graph, 0));
	for (long i = 0; i < numbers[0]; i++) {
		CHECK(cuGraphLaunch(executable, stream));
		if (i % 2)
			CHECK(cuStreamSynchronize(stream));
	}
}

/*
 * BEFORE AFTER AHEAD, in us: each launch of a 2 ms graph sleeps for one to two times BEFORE, hands
 * it over, and then sleeps for as many times AFTER. A kernel that runs for AHEAD comes first.
 */
SCENARIO(slow_graph_launches)
{
	CUgraphExec executable = NULL;
	CUstream stream;
	CUgraph graph;

	start_cuda();
	stream = new_stream(CU_STREAM_NON_BLOCKING);
	for (long i = 0; i < 60; i++) {
		int64_t scale = US + i % 10 * US / 10;

		CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
		LAUNCH(tick, stream, .run_ns = 2 * MS, .call_ns = numbers[0] * scale,
		       .linger_ns = numbers[1] * scale);
		CHECK(cuStreamEndCapture(stream, &graph));
		CHECK(executable ? cuGraphExecUpdate(executable, graph, NULL)
				 : cuGraphInstantiate(&executable, graph, 0));
		CHECK(cuGraphDestroy(graph));
		if (numbers[2])
			LAUNCH(tick, stream, .run_ns = numbers[2] * US);
		CHECK(cuGraphLaunch(executable, stream));
		CHECK(cuStreamSynchronize(stream));
	}
}

static void launch_overlapping(CUfunction function, CUstream stream)
{
	CUlaunchAttribute overlap = { .id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
				      .value.programmaticStreamSerializationAllowed = 1 };
	CUlaunchConfig config = { 1, 1, 1, 1, 1, 1, 0, stream, &overlap, 1 };

	CHECK(cuLaunchKernelEx(&config, function,
			       (void *[]){ &(struct standin_kernel){ .run_ns = 50 * US } }, NULL));
}

/* STEPS: each a chain of kernels that may overlap. `middle` also ends every other chain. */
SCENARIO(overlapping)
{
	CUfunction middle, last;
	CUstream stream;

	start_cuda();
	stream = new_stream(CU_STREAM_NON_BLOCKING);
	middle = kernel_named("middle");
	last = kernel_named("last");
	for (long step = 0; step < numbers[0]; step++) {
		LAUNCH(tick, stream, .run_ns = 50 * US);
		launch_overlapping(middle, stream);
		if (step % 2)
			launch_overlapping(last, stream);
		CHECK(cuStreamSynchronize(stream));
		standin_sleep(300 * US);
	}
}

/* Each stream still has work, and so is being polled, when it captures and when it is destroyed. */
static void capture_and_destroy(long rounds)
{
	for (long i = 0; i < rounds; i++) {
		CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
		CUgraph graph;

		LAUNCH(tick, stream, .run_ns = 20 * MS);
		standin_sleep(i % 4 * 400 * US);
		if (i % 2) {
			CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
			LAUNCH(tick, stream, 0);
			standin_sleep(2 * MS);
			LAUNCH(tick, stream, 0);
			CHECK(cuStreamEndCapture(stream, &graph));
		}
		CHECK(cuStreamDestroy(stream));
	}
}

/* ROUNDS: on each of three threads, three times over, with a reset of the context between. */
SCENARIO(handles_go)
{
	start_cuda();
	for (int i = 0; i < 3; i++) {
		start_threads(3, capture_and_destroy, numbers[0]);
		join_threads();
		for (int j = 0; j < 20; j++) {
			LAUNCH(tick, NULL, .run_ns = MS);
			standin_sleep(300 * US);
		}
		CHECK(cuDevicePrimaryCtxReset(0));
		standin_sleep(3 * MS);
	}
	launch_ticks(NULL, 10);
}

/* Work outlives its stream, whose handle the next one gets. Then 50 ms of work on another GPU. */
SCENARIO(handles_mislead)
{
	CUstream stream;

	start_cuda();
	stream = new_stream(CU_STREAM_NON_BLOCKING);
	LAUNCH(kernel_named("orphan"), stream, .run_ns = STANDIN_NEVER);
	CHECK(cuStreamDestroy(stream));
	stream = new_stream(CU_STREAM_NON_BLOCKING);
	launch_ticks(stream, 10);

	use_device(1);
	stream = new_stream(CU_STREAM_NON_BLOCKING);
	use_device(0);
	LAUNCH(kernel_named("elsewhere"), stream, .run_ns = 50 * MS);
	CHECK(cuStreamSynchronize(stream));
}

/* PER_THREAD: a kernel that is known to be short never ends. Prints "ready", and waits for a line.
 */
SCENARIO(never_ends)
{
	CUstream stream;

	start_cuda();
	stream = numbers[0] ? CU_STREAM_PER_THREAD : new_stream(CU_STREAM_NON_BLOCKING);
	launch_ticks(stream, 100);
	LAUNCH(tick, stream, .run_ns = STANDIN_NEVER);
	await_test("ready");
}

/* STEPS: each copies 10 MB into pageable memory, behind a kernel of 1 ms. */
SCENARIO(pageable_snapshots)
{
	const size_t bytes = 10000000;
	void *snapshot = malloc(bytes);
	CUdeviceptr state;
	CUstream stream;

	start_cuda();
	stream = new_stream(CU_STREAM_NON_BLOCKING);
	CHECK(cuMemAlloc(&state, bytes));
	for (long step = 0; step < numbers[0]; step++) {
		LAUNCH(tick, stream, .run_ns = MS);
		CHECK(cuMemcpyDtoHAsync(snapshot, state, bytes, stream));
	}
	free(snapshot);
}

/* LAUNCHES: as slow_host, but of one kernel, whose larger grid takes longer. */
SCENARIO(two_grids)
{
	start_cuda();
	for (long i = 0; i < numbers[0]; i++) {
		struct standin_kernel kernel = { .run_ns = (i % 2 ? 60 : 10) * US };
		int64_t due_ns = standin_now() + 100 * US;

		CHECK(cuLaunchKernel(tick, 1 + i % 2, 1, 1, 1, 1, 1, 0, NULL, (void *[]){ &kernel },
				     NULL));
		while (standin_now() < due_ns)
			;
	}
	CHECK(cuCtxSynchronize());
}

static void release_after(long ns)
{
	standin_await_held_call();
	standin_sleep(ns);
	standin_release_call();
}

/* A capture spreads to another GPU's stream, which is just being asked about its work. */
SCENARIO(capture_spreads)
{
	CUevent forked, joined;
	CUstream origin, other;
	CUgraph graph;

	start_cuda();
	origin = new_stream(CU_STREAM_NON_BLOCKING);
	forked = new_event();
	use_device(1);
	other = new_stream(CU_STREAM_NON_BLOCKING);
	joined = new_event();
	standin_hold_call("cuStreamQuery", 0);
	LAUNCH(tick, other, .run_ns = MS);
	standin_await_held_call();

	use_device(0);
	CHECK(cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_GLOBAL));
	CHECK(cuEventRecord(forked, origin));
	start_threads(1, release_after, 50 * MS);
	CHECK(cuStreamWaitEvent(other, forked, 0));
	join_threads();
	standin_sleep(20 * MS);
	CHECK(cuEventRecord(joined, other));
	CHECK(cuStreamWaitEvent(origin, joined, 0));
	CHECK(cuStreamEndCapture(origin, &graph));
}

/* A kernel and a graph, in a green context's stream. */
SCENARIO(green_work)
{
	CUgreenCtx green;
	CUstream stream;

	start_cuda();
	CHECK(cuGreenCtxCreate(&green, NULL, 0, CU_GREEN_CTX_DEFAULT_STREAM));
	CHECK(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
	CHECK(cuGraphLaunch(graph_of_ticks(stream, 0), stream));
	LAUNCH(tick, stream, .run_ns = 20 * MS);
	CHECK(cuStreamSynchronize(stream));
}

static void release_at_exit(void)
{
	standin_release_call();
	standin_sleep(50 * MS);
}

/* LAUNCHES: so many follow a question about endless work that outlasts the recording. */
SCENARIO(question_outlasts_recording)
{
	CHECK(atexit(release_at_exit));
	start_cuda();
	standin_hold_call("cuStreamQuery", 0);
	LAUNCH(tick, NULL, .run_ns = STANDIN_NEVER);
	standin_await_held_call();
	for (long i = 0; i < numbers[0]; i++)
		LAUNCH(tick, NULL, 0);
}

/* The driver takes 50 ms over the event that follows a graph. */
SCENARIO(slow_event)
{
	CUgraphExec executable;
	CUstream stream;

	start_cuda();
	stream = new_stream(CU_STREAM_NON_BLOCKING);
	executable = graph_of_ticks(stream, 0);
	standin_hold_call("cuEventRecord", 1);
	start_threads(1, release_after, 50 * MS);
	CHECK(cuGraphLaunch(executable, stream));
	CHECK(cuStreamSynchronize(stream));
	join_threads();
}

/* QUERY COPY: a kernel of 30 ms is quick for once. The job sees that long before cudalat does. */
SCENARIO(late_answer)
{
	CUfunction varying;
	CUdeviceptr word;
	CUstream stream = NULL;

	start_cuda();
	varying = kernel_named("varying");
	CHECK(cuMemAlloc(&word, sizeof(int)));
	for (int i = 0; i < 10; i++) {
		LAUNCH(varying, stream, .run_ns = 30 * MS);
		/* From then on, no event follows it. */
		if (i == 9)
			launch_overlapping(tick, stream);
		CHECK(cuStreamSynchronize(stream));
	}
	standin_sleep(100 * MS);
	standin_hold_call("cuStreamQuery", 0);
	LAUNCH(varying, stream, .run_ns = 10 * US);
	standin_await_held_call();
	launch_overlapping(tick, stream);
	if (numbers[1])
		CHECK(cuMemcpyDtoH(&(int){ 0 }, word, sizeof(int)));
	if (numbers[0])
		while (cuStreamQuery(stream))
			;
	else
		CHECK(cuStreamSynchronize(stream));
	release_after(50 * MS);
}

/* STREAMS: so many idle ones are queried while another works. */
SCENARIO(queries_idle_streams)
{
	CUstream busy;

	start_cuda();
	busy = new_stream(CU_STREAM_NON_BLOCKING);
	LAUNCH(tick, busy, .run_ns = 100 * MS);
	for (long i = 0; i < numbers[0]; i++)
		CHECK(cuStreamQuery(new_stream(CU_STREAM_NON_BLOCKING)));
	CHECK(cuStreamSynchronize(busy));
}
