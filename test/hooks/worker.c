/*
 * Launches empty kernels on the stand-in driver. Each line of input names a turn, and is answered
 * with one line of nanoseconds.
 */
#include <cuda.h>
#include <semaphore.h>
#include <string.h>

#include "../standin/jobs/check.h"

#define THREADS 16
#define BURST 2000
/* The first launch after a sleep ends a gap, and the library takes its evidence. */
#define WARM_UP 20
#define PACED_LAUNCHES 10000
/* What a launch takes on a GPU, so that work which is due by the clock is as frequent as there. */
#define PACE_NS 4000
#define HISTOGRAM_NS 1000000

struct launcher {
	sem_t go, done;
	CUstream stream;
	double ns;
};

static CUcontext context;
static CUfunction kernel;
static struct launcher launchers[THREADS];
static uint32_t histogram[HISTOGRAM_NS];
static uint64_t paced_launches;

static void launch(CUstream stream)
{
	CHECK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
}

/* Callgrind counts by this name. */
static __attribute__((noinline, used)) void launch_burst(CUstream stream)
{
	for (int i = 0; i < BURST; i++)
		launch(stream);
}

/* In CPU time, since there may be fewer cores than threads. */
static void time_burst(struct launcher *launcher)
{
	int64_t start_ns;

	for (int i = 0; i < WARM_UP; i++)
		launch(launcher->stream);
	start_ns = standin_clock(CLOCK_THREAD_CPUTIME_ID);
	launch_burst(launcher->stream);
	launcher->ns = (double)(standin_clock(CLOCK_THREAD_CPUTIME_ID) - start_ns) / BURST;
}

static void *serve_bursts(void *argument)
{
	struct launcher *launcher = argument;

	CHECK(cuCtxSetCurrent(context));
	while (sem_wait(&launcher->go) == 0) {
		time_burst(launcher);
		sem_post(&launcher->done);
	}
	return NULL;
}

static double time_threads(int threads)
{
	double total_ns = 0;

	for (int i = 1; i < threads; i++)
		sem_post(&launchers[i].go);
	time_burst(&launchers[0]);
	for (int i = 1; i < threads; i++)
		sem_wait(&launchers[i].done);
	for (int i = 0; i < threads; i++)
		total_ns += launchers[i].ns;
	return total_ns / threads;
}

static double time_clock(void)
{
	int64_t start_ns = standin_clock(CLOCK_THREAD_CPUTIME_ID);

	for (int i = 0; i < BURST; i++)
		standin_now();
	return (double)(standin_clock(CLOCK_THREAD_CPUTIME_ID) - start_ns) / BURST;
}

static void time_each_launch(void)
{
	for (int i = -WARM_UP; i < PACED_LAUNCHES; i++) {
		int64_t start_ns = standin_now(), ns;

		launch(launchers[0].stream);
		ns = standin_now() - start_ns;
		histogram[ns < HISTOGRAM_NS ? ns : HISTOGRAM_NS - 1] += i >= 0;
		while (standin_now() < start_ns + PACE_NS)
			;
	}
	paced_launches += PACED_LAUNCHES;
}

static double percentile(double percent)
{
	uint64_t seen = 0;
	int ns = 0;

	while ((double)(seen += histogram[ns]) < (double)paced_launches * percent / 100)
		ns++;
	return ns;
}

static double take_turn(const char *name)
{
	if (!strcmp(name, "clock"))
		return time_clock();
	if (!strcmp(name, "launch"))
		return time_threads(1);
	if (!strcmp(name, "threads"))
		return time_threads(THREADS);
	if (!strcmp(name, "each")) {
		time_each_launch();
		return percentile(50);
	}
	EXPECT(name[0] == 'p');
	return percentile(strtod(name + 1, NULL));
}

int main(void)
{
	CUmodule module;
	char name[32];

	CHECK(cuInit(0));
	CHECK(cuDevicePrimaryCtxRetain(&context, 0));
	CHECK(cuCtxSetCurrent(context));
	CHECK(cuModuleLoadData(&module, ""));
	CHECK(cuModuleGetFunction(&kernel, module, "empty"));
	for (int i = 0; i < THREADS; i++) {
		sem_init(&launchers[i].go, 0, 0);
		sem_init(&launchers[i].done, 0, 0);
		CHECK(cuStreamCreate(&launchers[i].stream, CU_STREAM_NON_BLOCKING));
		if (i)
			standin_start_thread(serve_bursts, &launchers[i]);
	}
	while (scanf("%31s", name) == 1) {
		printf("%.2f\n", take_turn(name));
		fflush(stdout);
	}
}
