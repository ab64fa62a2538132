/* The awkward moments of a process's life. */
#include <signal.h>
#include <sys/wait.h>

#include <thread>
#include <vector>

#include "scenario.h"

#define EXIT_STATUS 7
#define THREADS 4

static cudaStream_t stream;
static volatile bool stopping;

__global__ void fault(void)
{
	__trap();
}

__global__ void mix(unsigned *word, unsigned salt)
{
	*word = *word * 1664525u + salt;
}

static void take_steps(int count)
{
	for (int i = 0; i < count; i++)
		step(stream);
}

static void announce(const char *tag)
{
	printf("%s at_ns=%ld\n", tag, now_ns());
	fflush(stdout);
}

static void leave(void)
{
	announce("leaving");
	exit(EXIT_STATUS);
}

/* Errors are expected once another thread has begun to exit. */
static void keep_launching(int64_t)
{
	for (cudaStream_t own = new_stream(); !stopping; cudaStreamSynchronize(own))
		work<<<1, 32, 0, own>>>(100 * US);
}

static void exit_while_launching(void)
{
	static struct background threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		start(&threads[i], keep_launching, 0);
	sleep_for(100 * MS);
	leave();
}

static void exit_during_long_kernel(void)
{
	hog<<<1, 32, 0, stream>>>(4000 * MS);
	sleep_for(10 * MS);
	leave();
}

static void exit_after_fault(void)
{
	fault<<<1, 1, 0, stream>>>();
	printf("result error=%s\n", cudaGetErrorName(cudaStreamSynchronize(stream)));
	leave();
}

static void exit_after_reset(void)
{
	CHECK(cudaDeviceReset());
	stream = new_stream();
	take_steps(100);
	CHECK(cudaDeviceReset());
	leave();
}

static void close_all_and_exit(void)
{
	closefrom(0);
	_exit(0);
}

static void exec_true(void)
{
	execlp("true", "true", NULL);
}

static void run_exit_handlers(void)
{
	exit(0);
}

static void fork_and_wait(void (*child)(void))
{
	pid_t pid = fork();
	int status = -1;

	if (pid == 0) {
		alarm(3);
		child();
		_exit(1);
	}
	waitpid(pid, &status, 0);
	if (status) {
		fprintf(stderr, "a child ended with wait status %#x\n", status);
		_exit(1);
	}
}

static void forks(void)
{
	struct background threads[THREADS];

	/* CUDA's own exit handlers are safe in a child only if no thread was inside CUDA. */
	for (int i = 0; i < 50; i++) {
		take_steps(10);
		fork_and_wait(run_exit_handlers);
	}
	for (int i = 0; i < THREADS; i++)
		start(&threads[i], keep_launching, 0);
	for (int i = 0; i < 100; i++)
		fork_and_wait(i % 2 ? exec_true : close_all_and_exit);
	stopping = true;
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i].thread, NULL);
}

static cudaGraph_t capture_five(unsigned *word, unsigned salt)
{
	cudaGraph_t graph;

	CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
	CHECK(cudaMemsetAsync(word + 1, 0, sizeof(*word), stream));
	for (unsigned i = 0; i < 3; i++)
		mix<<<1, 1, 0, stream>>>(word, salt + i);
	CHECK(cudaMemcpyAsync(word + 1, word, sizeof(*word), cudaMemcpyDeviceToDevice, stream));
	CHECK(cudaStreamEndCapture(stream, &graph));
	return graph;
}

static void graphs(void)
{
	cudaGraphExecUpdateResultInfo outcome;
	cudaGraphExec_t executable;
	unsigned *word, checksum;

	CHECK(cudaMalloc(&word, 2 * sizeof(*word)));
	CHECK(cudaMemsetAsync(word, 0, sizeof(*word), stream));
	for (unsigned round = 0; round < 50; round++) {
		cudaGraph_t first = capture_five(word, round), second = capture_five(word, ~round);

		CHECK(cudaGraphInstantiate(&executable, first));
		for (int i = 0; i < 10; i++) {
			if (i == 5)
				CHECK(cudaGraphExecUpdate(executable, second, &outcome));
			CHECK(cudaGraphLaunch(executable, stream));
		}
		/* While they may still be running. */
		CHECK(cudaGraphExecDestroy(executable));
		CHECK(cudaGraphDestroy(first));
		CHECK(cudaGraphDestroy(second));
	}
	CHECK(cudaStreamSynchronize(stream));
	CHECK(cudaMemcpy(&checksum, word + 1, sizeof(checksum), cudaMemcpyDeviceToHost));
	printf("result checksum=%u\n", checksum);
}

/* Replays a graph, with `launches` plain launches after each, until SIGTERM. */
static void replay_until_told(int launches)
{
	unsigned *word, checksum, expected = 0;
	cudaGraphExec_t executable;

	signal(SIGTERM, [](int) { stopping = true; });
	CHECK(cudaMalloc(&word, 2 * sizeof(*word)));
	CHECK(cudaMemsetAsync(word, 0, sizeof(*word), stream));
	CHECK(cudaGraphInstantiate(&executable, capture_five(word, 0)));
	announce("running");
	for (long round = 1; !stopping; round++) {
		CHECK(cudaGraphLaunch(executable, stream));
		for (int i = 0; i < launches; i++)
			mix<<<1, 1, 0, stream>>>(word, 3 + i);
		for (int i = 0; i < 3 + launches; i++)
			expected = expected * 1664525u + i;
		CHECK(cudaStreamSynchronize(stream));
		/* An attach needs a thread that sleeps. */
		if (round % 256 == 0)
			sleep_for(MS);
	}
	CHECK(cudaMemcpy(&checksum, word, sizeof(checksum), cudaMemcpyDeviceToHost));
	printf("result intact=%d\n", checksum == expected);
}

/* Each thread has a graph of its own, and pauses for up to 20 ms between its replays. */
static void replay_on_threads(int count)
{
	std::vector<std::thread> threads;
	unsigned *word;

	signal(SIGTERM, [](int) { stopping = true; });
	for (int i = 0; i < count; i++) {
		cudaGraphExec_t executable;

		CHECK(cudaMalloc(&word, 2 * sizeof(*word)));
		CHECK(cudaGraphInstantiate(&executable, capture_five(word, 0), 0));
		threads.emplace_back([=] {
			for (cudaStream_t own = new_stream(); !stopping;
			     sleep_for(rand() % (20 * MS))) {
				CHECK(cudaGraphLaunch(executable, own));
				CHECK(cudaStreamSynchronize(own));
			}
		});
	}
	announce("running");
	for (std::thread &thread : threads)
		thread.join();
	printf("result intact=%d\n", !cudaDeviceSynchronize());
}

static void hang(void)
{
	hog<<<1, 32, 0, stream>>>(6000 * MS);
	announce("hanging");
	CHECK(cudaStreamSynchronize(stream));
}

static void await_kill(void)
{
	announce("running");
	for (int steps = 1; steps <= 10000; steps++) {
		step(stream, 500 * US);
		printf("done steps=%d at_ns=%ld\n", steps, now_ns());
		fflush(stdout);
	}
}

static volatile int flooders_left;

static void flood_own_stream(int64_t launches)
{
	cudaStream_t own = new_stream();

	for (int64_t i = 0; i < launches; i++)
		work<<<1, 32, 0, own>>>(0);
	CHECK(cudaStreamSynchronize(own));
	__atomic_sub_fetch(&flooders_left, 1, __ATOMIC_SEQ_CST);
}

/* Each thread has a buffer of CUPTI's to itself, and this one fills its own long after the rest. */
static void flood(int count)
{
	static struct background threads[16];

	flooders_left = count;
	for (int i = 0; i < count; i++)
		start(&threads[i], flood_own_stream, 1600000 / count);
	for (; flooders_left; sleep_for(5 * MS))
		work<<<1, 32, 0, stream>>>(0);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i].thread, NULL);
	CHECK(cudaDeviceSynchronize());
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "launching", exit_while_launching },
		{ "long-kernel", exit_during_long_kernel },
		{ "fault", exit_after_fault },
		{ "reset", exit_after_reset },
		{ "forks", forks },
		{ "graphs", graphs },
		{ "replay", [] { replay_until_told(0); } },
		{ "replay-and-launch", [] { replay_until_told(100); } },
		{ "replay-on-4", [] { replay_on_threads(4); } },
		{ "hang", hang },
		{ "await-kill", await_kill },
		{ "flood-of-4", [] { flood(4); } },
		{ "flood-of-16", [] { flood(16); } },
		{},
	};
	const struct scenario *scenario = choose_scenario(scenarios, argc, argv);

	stream = new_stream();
	take_steps(100);
	scenario->run();
}
