/* Programs that queue, overlap, wait or idle on purpose. None of them loses time. */
#include "scenario.h"

#define STREAMS 4

static cudaStream_t streams[STREAMS];
static cudaEvent_t events[STREAMS];
static cudaGraphExec_t graph;
static char *host, *device;

/* Long enough for the launch queue to fill. */
static void deep_pipeline(void)
{
	for (int i = 0; i < 1500; i++)
		work<<<8, 128, 0, streams[0]>>>(100 * US);
}

static void overlapping_streams(void)
{
	for (int round = 0; round < 200; round++) {
		for (int i = 0; i < STREAMS - 1; i++)
			work<<<8, 128, 0, streams[i]>>>((500 + 100 * i) * US);
		CHECK(cudaMemcpyAsync(device, host, 4 << 20, cudaMemcpyHostToDevice,
				      streams[STREAMS - 1]));
		CHECK(cudaDeviceSynchronize());
	}
}

static void event_chain(void)
{
	for (int round = 0; round < 20; round++) {
		for (int i = 0; i < 10 * STREAMS; i++) {
			cudaStream_t stream = streams[i % STREAMS];

			if (i)
				CHECK(cudaStreamWaitEvent(stream, events[(i - 1) % STREAMS]));
			work<<<8, 128, 0, stream>>>(200 * US);
			CHECK(cudaEventRecord(events[i % STREAMS], stream));
		}
		CHECK(cudaEventSynchronize(events[STREAMS - 1]));
	}
}

static void graph_replay(void)
{
	for (int i = 1; i <= 200; i++) {
		CHECK(cudaGraphLaunch(graph, streams[0]));
		if (i % 10 == 0)
			CHECK(cudaStreamSynchronize(streams[0]));
	}
}

/* Requests arrive at random, as they do from many clients. */
static void idle_server(void)
{
	for (int request = 0; request < 12; request++) {
		for (int i = 0; i < 8; i++)
			work<<<8, 128, 0, streams[0]>>>(100 * US);
		CHECK(cudaStreamSynchronize(streams[0]));
		sleep_for(-30 * MS * log(1 - drand48()) + MS);
	}
}

static void set_up(void)
{
	cudaGraph_t captured;

	for (int i = 0; i < STREAMS; i++) {
		streams[i] = new_stream();
		CHECK(cudaEventCreateWithFlags(&events[i], cudaEventDisableTiming));
	}
	CHECK(cudaMallocHost(&host, 4 << 20));
	CHECK(cudaMalloc(&device, 4 << 20));
	CHECK(cudaMemcpyAsync(device, host, 4 << 20, cudaMemcpyHostToDevice, streams[STREAMS - 1]));
	CHECK(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
	for (int i = 0; i < 20; i++)
		work<<<8, 128, 0, streams[0]>>>(40 * US);
	CHECK(cudaStreamEndCapture(streams[0], &captured));
	CHECK(cudaGraphInstantiate(&graph, captured));
	CHECK(cudaGraphLaunch(graph, streams[0]));
	CHECK(cudaDeviceSynchronize());
	srand48(1);
}

int main(int argc, char **argv)
{
	static const struct scenario programs[] = {
		{ "deep-pipeline", deep_pipeline }, { "overlapping-streams", overlapping_streams },
		{ "event-chain", event_chain },	    { "graph-replay", graph_replay },
		{ "idle-server", idle_server },	    {},
	};
	const struct scenario *program = choose_scenario(programs, argc, argv);

	set_up();
	int64_t start_ns = now_ns();

	for (int i = 0; i < 4; i++)
		program->run();
	CHECK(cudaDeviceSynchronize());
	printf("loop start_ns=%ld end_ns=%ld\n", start_ns, now_ns());
}
