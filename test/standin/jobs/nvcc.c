/* A launch through the two host functions that nvcc makes for each kernel. */
#include "job.h"

/* The empty statement keeps a call from becoming a jump, which would leave no frame. */
#define KEEP_FRAME() __asm__ volatile("")

static void stub(long call_ns) __asm__("__device_stub__Z4workl");

__attribute__((noinline)) static void stub(long call_ns)
{
	LAUNCH(tick, NULL, .call_ns = call_ns);
	KEEP_FRAME();
}

__attribute__((noinline)) static void work(long call_ns)
{
	stub(call_ns);
	KEEP_FRAME();
}

/* CALL_NS: one slow launch after some ticks. */
SCENARIO(nvcc)
{
	start_cuda();
	launch_ticks(NULL, 2000);
	work(numbers[0]);
	KEEP_FRAME();
}
