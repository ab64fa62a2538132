/* The program generates a kernel in mid-run, and the driver must compile its PTX first. */
#include <string>

#include "example.h"

/* The longer the kernel, the longer it compiles; how long exactly depends on the machine. */
static cudaKernel_t generate_kernel(int64_t ns)
{
	std::string ptx = ".version 7.0\n.target sm_75\n.address_size 64\n"
			  ".visible .entry generated(.param .u64 data) {\n"
			  ".reg .u64 address;\n.reg .f32 x;\n"
			  "ld.param.u64 address, [data];\nld.f32 x, [address];\n";
	cudaLibrary_t library;
	cudaKernel_t kernel;

	for (int64_t i = 0; i < ns / (30 * US); i++)
		ptx += "fma.rn.f32 x, x, x, x;\n";
	ptx += "st.f32 [address], x;\nret;\n}\n";
	CHECK(cudaLibraryLoadData(&library, ptx.c_str(), NULL, NULL, 0, NULL, NULL, 0));
	CHECK(cudaLibraryGetKernel(&kernel, library, "generated"));
	return kernel;
}

int main(int argc, char **argv)
{
	struct plan plan = { "jit", 5 * MS, 30 * MS };
	float *data;
	void *arguments[] = { &data };

	read_plan(&plan, argc, argv);
	setenv("CUDA_CACHE_DISABLE", "1", 1); /* or only the first run would compile */
	cudaStream_t stream = new_stream();
	CHECK(cudaMalloc(&data, sizeof(*data)));
	/* Once before the loop, so that loading the compiler itself is part of start-up. */
	CHECK(cudaLaunchKernel((void *)generate_kernel(0), 1, 1, arguments, 0, stream));

	while (next_step(&plan)) {
		if (plan.stall_ns)
			CHECK(cudaLaunchKernel((void *)generate_kernel(plan.stall_ns), 1, 1,
					       arguments, 0, stream));
		step(stream);
	}
}
