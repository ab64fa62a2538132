/* Scenarios of stalls that must be found, and of hangs. */
#include <cupti_activity.h>

#include "job.h"

#define STALL_NS (300 * MS)
#define FULL_GRID 100000

static CUfunction stalled, hog;
static _Atomic bool is_over;

static void sleep_on_host(CUstream stream)
{
	standin_sleep(STALL_NS);
	LAUNCH(stalled, stream, 0);
}

static void fill_queue(CUstream stream)
{
	LAUNCH(stalled, stream, .call_ns = STALL_NS,
	       .overhead = CUPTI_ACTIVITY_OVERHEAD_COMMAND_BUFFER_FULL);
}

/* The stand-in has room for any amount of work, so the wait for it is given outright. */
static void wait_for_room(CUstream stream)
{
	void *parameters[] = { &(struct standin_kernel){ .run_ns = STALL_NS } };

	CHECK(cuLaunchKernel(hog, FULL_GRID, 1, 1, 1024, 1, 1, 0,
			     new_stream(CU_STREAM_NON_BLOCKING), parameters, NULL));
	LAUNCH(stalled, stream, .delay_ns = STALL_NS);
}

static void tick_beside(long pause_ns)
{
	CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);

	while (!is_over) {
		launch_ticks(stream, 100);
		standin_sleep(pause_ns);
	}
}

/* BETWEEN AFTER [PAUSE_NS]: a gap, a slow call and a delay; perhaps beside a second thread. */
SCENARIO(early_stalls)
{
	void (*const stalls[])(CUstream) = { sleep_on_host, fill_queue, wait_for_room };
	CUstream stream;

	start_cuda();
	stream = new_stream(CU_STREAM_NON_BLOCKING);
	LAUNCH(stalled = kernel_named("stalled"), stream, 0);
	LAUNCH(hog = kernel_named("hog"), stream, 0);
	for (size_t i = 0; i < STANDIN_LENGTH(stalls); i++) {
		launch_bursts(stream, numbers[0]);
		stalls[i](stream);
		CHECK(cuStreamSynchronize(stream));
		if (!i && numbers[2])
			start_threads(1, tick_beside, numbers[2]);
	}
	launch_bursts(stream, numbers[1]);
	is_over = true;
	join_threads();
}

static void launch_new_kernel(long unused)
{
	(void)unused;
	LAUNCH(kernel_named("new"), new_stream(CU_STREAM_NON_BLOCKING), 0);
}

/* Ticks overtake a first launch, if the driver is slow to describe its kernel. */
SCENARIO(overtaken)
{
	start_cuda();
	launch_ticks(NULL, 1);
	standin_sleep(400 * MS);
	start_threads(1, launch_new_kernel, 0);
	standin_sleep(30 * MS);
	launch_ticks(NULL, 10);
	join_threads();
	standin_sleep(400 * MS);
}

static void hang_in_launch(long unused)
{
	(void)unused;
	LAUNCH(tick, new_stream(CU_STREAM_NON_BLOCKING), .call_ns = STANDIN_NEVER);
}

/* A launch that never returns, one that never starts, and a wait for that. */
SCENARIO(hang)
{
	start_cuda();
	launch_ticks(NULL, 100);
	start_threads(1, hang_in_launch, 0);
	LAUNCH(kernel_named("never_starts"), NULL, .delay_ns = STANDIN_NEVER);
	tell_test("ready");
	cuCtxSynchronize();
}

/* The records of a stall lie in one buffer with a kernel that runs for six seconds. */
SCENARIO(held_back)
{
	start_cuda();
	CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);

	launch_ticks(stream, 100);
	LAUNCH(tick, stream, .delay_ns = 50 * MS);
	launch_ticks(stream, 100);
	LAUNCH(kernel_named("marathon"), stream, .run_ns = 6000 * MS);
	CHECK(cuStreamSynchronize(stream));
	await_test("ready");
}

/* STEPS STEP_NS PAUSE_NS: awaits ten kernels in each step. One of the second step is late. */
SCENARIO(long_steps)
{
	start_cuda();
	for (long step = 0; step < numbers[0]; step++) {
		for (int i = 0; i < 10; i++)
			LAUNCH(tick, NULL, .run_ns = numbers[1] / 10,
			       .delay_ns = step == 1 && i == 5 ? 50 * MS : 0);
		CHECK(cuCtxSynchronize());
		if (numbers[2])
			standin_sleep(numbers[2]);
	}
}

/* Launches without end, and never waits for any of it. */
SCENARIO(heedless)
{
	start_cuda();
	for (;; standin_sleep(5 * MS))
		for (int i = 0; i < 100; i++)
			LAUNCH(tick, NULL, 0);
}

/* HOW: awaits each kernel by an event (0), by asking about one (1), or by copying a result (2). */
SCENARIO(awaits)
{
	CUdeviceptr result;
	long copy;

	start_cuda();
	CUevent event = new_event();

	CHECK(cuMemAlloc(&result, sizeof(copy)));
	for (;; standin_sleep(5 * MS)) {
		LAUNCH(tick, NULL, 0);
		if (numbers[0] == 2) {
			CHECK(cuMemcpyDtoH(&copy, result, sizeof(copy)));
			continue;
		}
		CHECK(cuEventRecord(event, NULL));
		if (numbers[0] == 0)
			CHECK(cuEventSynchronize(event));
		while (numbers[0] == 1 && cuEventQuery(event) == CUDA_ERROR_NOT_READY)
			standin_sleep(100 * US);
	}
}
