/*
 * A kernel takes a table by value, and every byte of it travels with the launch. On Hopper that
 * costs too little to be a stall; --threshold 5us shows it. The stall's length is not used.
 */
#include "example.h"

struct table {
	int64_t entries[4000];
};

__global__ void look_up(const __grid_constant__ struct table table)
{
	spin(table.entries[threadIdx.x]);
}

int main(int argc, char **argv)
{
	struct plan plan = { "large-params", 10 * US, 10 * US };
	static struct table table;

	read_plan(&plan, argc, argv);
	cudaStream_t stream = new_stream();
	look_up<<<1, 32, 0, stream>>>(table);

	while (next_step(&plan)) {
		if (plan.stall_ns)
			look_up<<<1, 32, 0, stream>>>(table);
		step(stream);
	}
}
