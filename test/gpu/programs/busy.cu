/* Jobs that stall once and then always have work in flight, whose records CUPTI may withhold. */
#include "scenario.h"
#include "stall.h"

#define RUN_NS (7000 * MS)
#define STALL_NS (50 * MS)
#define STEP_LAUNCHES 10

static cudaStream_t stream;

/* Awaits each step's kernels, and begins the next at once. */
static void long_steps(void)
{
	for (int64_t end = now_ns() + RUN_NS; now_ns() < end;) {
		for (int i = 0; i < STEP_LAUNCHES; i++)
			work<<<1, 32, 0, stream>>>(40 * MS);
		CHECK(cudaStreamSynchronize(stream));
	}
}

/* Awaits each kernel only after it has launched the next. */
static void one_ahead(void)
{
	cudaEvent_t done[2];

	for (int i = 0; i < 2; i++)
		CHECK(cudaEventCreateWithFlags(&done[i], cudaEventDisableTiming));
	for (int64_t i = 0, end = now_ns() + RUN_NS; now_ns() < end; i++) {
		work<<<1, 32, 0, stream>>>(MS);
		CHECK(cudaEventRecord(done[i % 2], stream));
		CHECK(cudaEventSynchronize(done[(i + 1) % 2]));
	}
	CHECK(cudaStreamSynchronize(stream));
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "long-steps", long_steps },
		{ "one-ahead", one_ahead },
		{},
	};
	const struct scenario *scenario = choose_scenario(scenarios, argc, argv);
	cudaStream_t other = new_stream();

	stream = new_stream();
	for (int i = 0; i < 100; i++)
		step(stream);
	stall_behind_hog(stream, other, STALL_NS);
	printf("running at_ns=%ld\n", now_ns());
	fflush(stdout);
	scenario->run();
}
