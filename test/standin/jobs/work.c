/* Scenarios of ordinary work. */
#include "job.h"

static void tick_in_own_stream(long count)
{
	launch_ticks(new_stream(CU_STREAM_NON_BLOCKING), count);
}

/* LAUNCHES [THREADS]: so many launches on each thread, or without end if negative. */
SCENARIO(ticks)
{
	start_cuda();
	if (numbers[1])
		start_threads(numbers[1], tick_in_own_stream, numbers[0]);
	else
		tick_in_own_stream(numbers[0]);
	join_threads();
}

/* BEFORE AFTER DELAY_NS [CALL_NS [OVERHEAD_KIND]]: one launch of `late()` among ticks. */
SCENARIO(late)
{
	CUfunction late;
	CUstream stream;

	start_cuda();
	stream = new_stream(CU_STREAM_NON_BLOCKING);
	late = kernel_named("_Z4latev");
	LAUNCH(late, stream, 0);
	launch_ticks(stream, numbers[0]);
	LAUNCH(late, stream, .delay_ns = numbers[2], .call_ns = numbers[3], .overhead = numbers[4]);
	CHECK(cuStreamSynchronize(stream));
	launch_ticks(stream, numbers[1]);
}

/* BEFORE AFTER: prints "ready" between two runs of ticks, and waits for a line. */
SCENARIO(pause)
{
	start_cuda();
	launch_ticks(NULL, numbers[0]);
	await_test("ready");
	launch_ticks(NULL, numbers[1]);
}

/* COUNT: launches that are each waited for, in turn by their stream and by their context. */
SCENARIO(steps)
{
	start_cuda();
	for (long i = 0; i < numbers[0]; i++) {
		LAUNCH(tick, NULL, .run_ns = 3 * US);
		CHECK(i % 2 ? cuStreamSynchronize(NULL) : cuCtxSynchronize());
		standin_sleep(200 * US);
	}
}
