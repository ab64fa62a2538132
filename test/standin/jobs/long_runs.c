/* Scenarios that outlast a bound on the trace's size. Each waits for the test before it begins. */
#include <cupti_activity.h>
#include <unistd.h>

#include <cudalat/mark.h>

#include "job.h"

#define LAYERS 200
#define FULL_GRID 100000

/* Unlike LAUNCH(), this gives each launch a place of its own. */
#define LAUNCH_HERE(function, ...)                                  \
	CHECK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, \
			     (void *[]){ &(struct standin_kernel){ __VA_ARGS__ } }, NULL))

#define SLEEP_HERE(ns)                        \
	for (long us = (ns) / US; us; us = 0) \
	usleep(us)

static CUfunction load, collate, embed, attend, hog, reduce;
static CUstream stream, other_stream;

static void prepare(long seed)
{
	start_cuda();
	stream = new_stream(CU_STREAM_NON_BLOCKING);
	other_stream = new_stream(CU_STREAM_NON_BLOCKING);
	load = kernel_named("load");
	collate = kernel_named("collate");
	embed = kernel_named("embed");
	attend = kernel_named("attend");
	hog = kernel_named("hog");
	reduce = kernel_named("reduce");
	srand48(seed);
	await_test("ready");
}

static void run_layers(long count)
{
	while (count--)
		LAUNCH(tick, stream, .run_ns = US);
}

/* With this chance about `ns`, and now and then forty times as long; otherwise 0. */
static long perhaps(double chance, long ns)
{
	if (drand48() >= chance)
		return 0;
	return (long)((0.5 + drand48()) * (double)ns * (drand48() < 0.01 ? 40 : 1));
}

static void wait_for_room(long ns)
{
	void *parameters[] = { &(struct standin_kernel){ .run_ns = ns } };

	CHECK(cuLaunchKernel(hog, FULL_GRID, 1, 1, 1024, 1, 1, 0, other_stream, parameters, NULL));
	LAUNCH_HERE(attend, .run_ns = US, .delay_ns = ns);
}

/* On one line, so that the gap has the same place whether or not a sample fell in it. */
#define SLEEP_AND_LAUNCH(ns, kernel, its_ns)             \
	do {                                             \
		SLEEP_HERE(ns);                          \
		LAUNCH_HERE(kernel, .run_ns = (its_ns)); \
	} while (0)

/* `time` runs from 0 to 1. Each kind of stall has its own part of the run. */
static void run_mixed_step(double time)
{
	long call_ns = perhaps(time > 0.4 && time < 0.6 ? 0.25 : 0, 1500 * US);

	run_layers(1);
	SLEEP_AND_LAUNCH(perhaps(time < 0.3 ? 0.3 : 0, 800 * US), load, US);
	run_layers(LAYERS / 2);
	CHECK(cuStreamSynchronize(stream));
	run_layers(1);
	SLEEP_AND_LAUNCH(perhaps(0.1 * time, 1500 * US), collate, 20 * US);
	LAUNCH_HERE(embed, .run_ns = US, .call_ns = call_ns,
		    .overhead = call_ns ? CUPTI_ACTIVITY_OVERHEAD_COMMAND_BUFFER_FULL : 0);
	CHECK(cuStreamSynchronize(stream));
	wait_for_room(perhaps(time > 0.6 && time < 0.8 ? 0.25 : 0, 1500 * US));
	run_layers(LAYERS / 2);
	LAUNCH_HERE(reduce, .run_ns = 10 * US + perhaps(time > 0.2 ? 0.03 : 0, 3 * MS));
	CHECK(cuCtxSynchronize());
}

/* SEED STEPS [MARKS]: five kinds of stall that come and go. */
SCENARIO(changing_mix)
{
	prepare(numbers[0]);
	for (long step = 0; step < numbers[1]; step++) {
		if (numbers[2])
			cudalat_step("step", step);
		run_mixed_step((double)step / (double)numbers[1]);
	}
}

/* REQUESTS WAIT_NS STALL_NS [MARKS]: one early request stalls, for less than nearly every wait. */
SCENARIO(idle_server)
{
	prepare(1);
	for (long request = 0; request < numbers[0]; request++) {
		if (numbers[3])
			cudalat_idle_begin();
		standin_sleep(
			(long)((0.2 + 6 * drand48() * drand48() * drand48()) * (double)numbers[1]));
		if (numbers[3])
			cudalat_idle_end();
		LAUNCH_HERE(load, .run_ns = US);
		for (int token = 0; token < 8; token++) {
			run_layers(LAYERS / 4);
			CHECK(cuStreamSynchronize(stream));
			standin_sleep(request == numbers[0] / 4 && token == 4 ? numbers[2] : 0);
			LAUNCH_HERE(reduce, .run_ns = US);
		}
		CHECK(cuStreamSynchronize(stream));
	}
}
