/*
 * Is the GPU really idle for tens of microseconds after each read-back of a flag, or is that the
 * profiler? Nothing stalls here. The kernels time the idle themselves, so a run without cudalat and
 * a run with it show how much of the report's `gap` and `wake` is the tracing.
 */
#include "example.h"

#define ITERATIONS 3000

struct solver {
	int64_t last_end_ns, idle_ns;
	int iterations, converged;
};

__global__ void iterate(struct solver *solver)
{
	if (solver->iterations++)
		solver->idle_ns += gpu_now_ns() - solver->last_end_ns;
	spin(50 * US);
	solver->converged = solver->iterations > ITERATIONS;
	solver->last_end_ns = gpu_now_ns();
}

int main(void)
{
	struct solver *solver, *seen;
	int64_t start_ns = 0;

	CHECK(cudaMalloc(&solver, sizeof(*solver)));
	CHECK(cudaMemset(solver, 0, sizeof(*solver)));
	CHECK(cudaMallocHost(&seen, sizeof(*seen)));
	do {
		iterate<<<1, 1>>>(solver);
		CHECK(cudaMemcpy(seen, solver, sizeof(*seen), cudaMemcpyDeviceToHost));
		start_ns = start_ns ? start_ns : now_ns();
	} while (!seen->converged);
	printf("loop start_ns=%ld end_ns=%ld\n", start_ns, now_ns());
	printf("idle between_kernels_ns=%ld\n", seen->idle_ns / ITERATIONS);
}
