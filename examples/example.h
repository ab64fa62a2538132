/* What the examples share: a kernel that takes a given time, and one step of a healthy loop. */
#ifndef EXAMPLES_EXAMPLE_H
#define EXAMPLES_EXAMPLE_H

#include <pthread.h>
#include <sched.h>
#include <string.h>

#include "plan.h"

#define CHECK(call) check(call, #call)

static inline void check(cudaError_t error, const char *call)
{
	if (error == cudaSuccess)
		return;
	fprintf(stderr, "%s: %s\n", call, cudaGetErrorString(error));
	exit(1);
}

static inline __device__ int64_t gpu_now_ns(void)
{
	int64_t now;

	asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
	return now;
}

static inline __device__ void spin(int64_t ns)
{
	for (int64_t end = gpu_now_ns() + ns; gpu_now_ns() < end;)
		;
}

/* The same kernel under two names, so that a report tells the victim from the culprit. */
__global__ void work(int64_t ns)
{
	spin(ns);
}

__global__ void hog(int64_t ns)
{
	spin(ns);
}

/* Also loads both kernels, so that their first launch in the loop is no stall of its own. */
static inline cudaStream_t new_stream(void)
{
	cudaStream_t stream;

	CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
	work<<<1, 32, 0, stream>>>(0);
	hog<<<1, 32, 0, stream>>>(0);
	CHECK(cudaGetLastError());
	CHECK(cudaStreamSynchronize(stream));
	return stream;
}

static inline void step(cudaStream_t stream, int64_t ns = 10 * US)
{
	work<<<1, 32, 0, stream>>>(ns);
	CHECK(cudaStreamSynchronize(stream));
}

#define HOG_THREADS 512

/* How many blocks of hog() leave no room on the GPU for anything else. */
static inline int blocks_to_fill_gpu(void)
{
	int device, multiprocessors, blocks;

	CHECK(cudaGetDevice(&device));
	CHECK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device));
	CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, hog, HOG_THREADS, 0));
	return multiprocessors * blocks;
}

static inline void sleep_for(int64_t ns)
{
	struct timespec length = { ns / (1000 * MS), ns % (1000 * MS) };

	nanosleep(&length, NULL);
}

/* Uses this much CPU time, however long that takes. */
static inline void compute_for(int64_t ns)
{
	for (int64_t end = now_ns(CLOCK_THREAD_CPUTIME_ID) + ns;
	     now_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (volatile int i = 0; i < 10000; i = i + 1)
			;
}

/* A thread that runs `job(ns)`. */
struct background {
	void (*job)(int64_t ns);
	int64_t ns;
	pthread_t thread;
	bool running;
};

static inline void *run_background(void *argument)
{
	struct background *background = (struct background *)argument;

	background->job(background->ns);
	return NULL;
}

static inline void start(struct background *background, void (*job)(int64_t), int64_t ns)
{
	background->job = job;
	background->ns = ns;
	background->running =
		!pthread_create(&background->thread, NULL, run_background, background);
}

static inline bool is_running(struct background *background)
{
	if (background->running && !pthread_tryjoin_np(background->thread, NULL))
		background->running = false;
	return background->running;
}

/* Threads started from now on share that CPU. */
static inline void stay_on_this_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

#endif
