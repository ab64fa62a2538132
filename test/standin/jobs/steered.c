/* A steady loop that a test disturbs when it likes. */
#include <poll.h>
#include <unistd.h>

#include <cudalat/mark.h>

#include "job.h"

#define STEP_LAUNCHES 4

/* False at the end of input. */
static bool obey(char order, CUstream stream)
{
	char ignored;

	if (order == 'd') {
		LAUNCH(tick, stream, .delay_ns = 300 * MS);
		CHECK(cuStreamSynchronize(stream));
	}
	if (order == 's')
		standin_sleep(300 * MS);
	if (order == 'i')
		cudalat_idle_begin();
	if ((order == 'h' || order == 'i') && read(STDIN_FILENO, &ignored, 1) != 1)
		return false;
	if (order == 'i')
		cudalat_idle_end();
	return true;
}

/*
 * PAUSE_NS: the pause in each step. Each letter of input is an order: `d` delays a kernel and `s`
 * sleeps, for 300 ms; `h` hangs and `i` idles, until the next letter. The end of input ends it.
 */
SCENARIO(steered)
{
	struct pollfd input = { STDIN_FILENO, POLLIN, 0 };
	char order;

	start_cuda();

	CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);

	for (uint64_t step = 0;; step++) {
		cudalat_step("step", step);
		for (int i = 0; i < STEP_LAUNCHES; i++)
			LAUNCH(tick, stream, .run_ns = MS);
		CHECK(cuStreamSynchronize(stream));
		standin_sleep(numbers[0]);
		if (step == 50)
			tell_test("ready");
		if (step > 50 && poll(&input, 1, 0) > 0 &&
		    (read(STDIN_FILENO, &order, 1) != 1 || !obey(order, stream)))
			return;
	}
}

/* SECONDS: computes for so long after its first launch, as an import does. */
SCENARIO(slow_start)
{
	start_cuda();
	launch_ticks(NULL, 1);
	for (int64_t end_ns = standin_now() + numbers[0] * 1000 * MS; standin_now() < end_ns;)
		;
	launch_ticks(NULL, 10);
}

/* RATE SECONDS: launches so many kernels a second, in steps of 10 ms. */
SCENARIO(paced)
{
	start_cuda();

	int64_t start_ns = standin_clock(CLOCK_MONOTONIC);

	for (long step = 1; step <= numbers[1] * 100; step++) {
		launch_ticks(NULL, numbers[0] / 100);

		int64_t left_ns = start_ns + step * 10 * MS - standin_clock(CLOCK_MONOTONIC);

		if (left_ns > 0)
			standin_sleep(left_ns);
	}
}
