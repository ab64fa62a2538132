/* Reads a workload's name from one pipe, runs it briefly, and writes microseconds to another. */
#include <algorithm>
#include <signal.h>
#include <vector>

#include "example.h"
#include "other_threads.h"

/* Few enough never to fill the launch queue. */
#define BATCH 400
#define THREADS 16
#define TAIL_BATCHES 50

static cudaStream_t stream;
static pthread_barrier_t barrier;

__global__ void empty(void)
{
}

static void launch_batch(cudaStream_t into, int launches)
{
	for (int i = 0; i < launches; i++)
		empty<<<1, 1, 0, into>>>();
}

static double us_since(int64_t start_ns, int count)
{
	return (now_ns() - start_ns) / 1e3 / count;
}

static double launch(void)
{
	int64_t start_ns = now_ns();

	launch_batch(stream, BATCH);
	return us_since(start_ns, BATCH);
}

static double launch_and_synchronize(void)
{
	int64_t start_ns = now_ns();

	for (int i = 0; i < 150; i++) {
		launch_batch(stream, 1);
		CHECK(cudaStreamSynchronize(stream));
	}
	return us_since(start_ns, 150);
}

static double graph_of_100(void)
{
	static cudaGraphExec_t executable;
	cudaGraph_t graph;

	if (!executable) {
		CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
		launch_batch(stream, 100);
		CHECK(cudaStreamEndCapture(stream, &graph));
		CHECK(cudaGraphInstantiate(&executable, graph));
	}
	int64_t start_ns = now_ns();

	for (int i = 0; i < 15; i++)
		CHECK(cudaGraphLaunch(executable, stream));
	CHECK(cudaStreamSynchronize(stream));
	return us_since(start_ns, 15);
}

static FILE *open_to_append(const char *path)
{
	FILE *file = fopen(path, "a");

	if (!file) {
		perror(path);
		exit(1);
	}
	return file;
}

/*
 * The p99.99 of 20,000 launches. Over a longer stretch, one bad moment of the machine decides it.
 * The file "calls" gets their times, "beside" the thread that worked during each batch, and
 * "turns" when all this began and ended.
 */
static double tail(void)
{
	static float call_us[TAIL_BATCHES * BATCH];
	const char *beside[TAIL_BATCHES];
	auto others = find_other_threads();

	/* cudalat takes evidence at the first call after such a pause. */
	launch_batch(stream, 1);
	CHECK(cudaStreamSynchronize(stream));
	int64_t began_ns = now_ns();

	for (int batch = 0; batch < TAIL_BATCHES; batch++) {
		int64_t at_ns[BATCH + 1] = { now_ns() };

		for (int i = 0; i < BATCH; i++) {
			launch_batch(stream, 1);
			at_ns[i + 1] = now_ns();
		}
		for (int i = 0; i < BATCH; i++)
			call_us[batch * BATCH + i] = (at_ns[i + 1] - at_ns[i]) / 1e3;
		beside[batch] = busiest_of(others);
		CHECK(cudaStreamSynchronize(stream));
	}
	FILE *calls = open_to_append("calls"), *names = open_to_append("beside");
	FILE *turns = open_to_append("turns");

	fprintf(turns, "%ld %ld\n", began_ns, now_ns());
	fwrite(call_us, sizeof(call_us), 1, calls);
	for (const char *name : beside)
		fprintf(names, "%s\n", name);
	fclose(calls);
	fclose(names);
	fclose(turns);

	float *rank = call_us + std::size(call_us) / 10000;

	std::nth_element(call_us, rank, std::end(call_us), std::greater());
	return *rank;
}

static uintptr_t samples[4096];
static volatile size_t sample_count;
static volatile bool is_sampling;

static void take_sample(int, siginfo_t *, void *context)
{
	const mcontext_t &machine = ((ucontext_t *)context)->uc_mcontext;

	if (!is_sampling || sample_count == sizeof(samples) / sizeof(*samples))
		return;
#if defined(__x86_64__)
	samples[sample_count] = machine.gregs[REG_RIP];
#else
	samples[sample_count] = machine.pc;
#endif
	sample_count = sample_count + 1;
}

/* Launches as launch() does, and adds where this thread was every 97 us to the file "samples". */
static double profile(void)
{
	const struct itimerspec period = { { 0, 97 * US }, { 0, 97 * US } };
	struct sigaction action = {};
	struct sigevent event = {};
	timer_t timer;
	double us = 0;

	action.sa_sigaction = take_sample;
	action.sa_flags = SA_SIGINFO | SA_RESTART;
	event.sigev_notify = SIGEV_THREAD_ID;
	event.sigev_signo = SIGPROF;
	event._sigev_un._tid = gettid();
	FILE *file = open_to_append("samples");

	if (sigaction(SIGPROF, &action, NULL) || timer_create(CLOCK_MONOTONIC, &event, &timer) ||
	    timer_settime(timer, 0, &period, NULL)) {
		perror("cannot take samples");
		exit(1);
	}
	sample_count = 0;
	for (int i = 0; i < 20; i++) {
		is_sampling = true;
		us += launch() / 20;
		is_sampling = false;
		CHECK(cudaStreamSynchronize(stream));
	}
	timer_delete(timer);
	fwrite(samples, sizeof(*samples), sample_count, file);
	fclose(file);
	return us;
}

static void launch_on_cue(int64_t)
{
	for (cudaStream_t own = new_stream();; CHECK(cudaStreamSynchronize(own))) {
		pthread_barrier_wait(&barrier);
		launch_batch(own, BATCH / 4);
		pthread_barrier_wait(&barrier);
	}
}

/* Wall time over the launches of all threads together. */
static double many_threads(void)
{
	static struct background threads[THREADS];

	if (!threads[0].running) {
		pthread_barrier_init(&barrier, NULL, THREADS + 1);
		for (int i = 0; i < THREADS; i++)
			start(&threads[i], launch_on_cue, 0);
	}
	int64_t start_ns = now_ns();

	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	return us_since(start_ns, THREADS * BATCH / 4);
}

static double run(const char *name)
{
	static const struct {
		const char *name;
		double (*run)(void);
	} workloads[] = {
		{ "launch", launch }, { "sync", launch_and_synchronize }, { "graph", graph_of_100 },
		{ "tail", tail },     { "threads", many_threads },	  { "profile", profile },
	};

	for (const auto &workload : workloads)
		if (!strcmp(name, workload.name))
			return workload.run();
	fprintf(stderr, "no workload is called %s\n", name);
	exit(2);
}

int main(int argc, char **argv)
{
	FILE *commands = argc == 3 ? fopen(argv[1], "r") : NULL;
	FILE *replies = commands ? fopen(argv[2], "w") : NULL;
	char name[32];

	if (!replies) {
		fprintf(stderr, "usage: %s COMMAND_PIPE REPLY_PIPE\n", argv[0]);
		return 2;
	}
	stream = new_stream();
	fprintf(replies, "%d\n", getpid());
	fflush(replies);
	while (fscanf(commands, "%31s", name) == 1) {
		/* Another process has just had the GPU and this CPU's caches. */
		launch_batch(stream, 100);
		CHECK(cudaStreamSynchronize(stream));
		double us = run(name);

		CHECK(cudaGetLastError());
		CHECK(cudaDeviceSynchronize());
		fprintf(replies, "%f\n", us);
		fflush(replies);
	}
}
