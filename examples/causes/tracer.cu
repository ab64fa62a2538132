/*
 * cudalat itself is the cause, and must say so. It calls getrusage() now and then on the launching
 * thread; this program's own definition makes that call slow, as a sandbox might. Untraced, nothing
 * calls it and nothing stalls.
 */
#include <sys/resource.h>
#include <sys/syscall.h>

#include "example.h"

static thread_local int64_t next_delay_ns;

extern "C" int getrusage(int who, struct rusage *usage) noexcept
{
	if (next_delay_ns)
		sleep_for(next_delay_ns);
	next_delay_ns = 0;
	return syscall(SYS_getrusage, who, usage);
}

int main(int argc, char **argv)
{
	struct plan plan = { "tracer", 1 * MS, 5 * MS };

	read_plan(&plan, argc, argv);
	cudaStream_t stream = new_stream();

	while (next_step(&plan)) {
		int64_t give_up_ns = now_ns() + 500 * MS;

		next_delay_ns = plan.stall_ns;
		do
			step(stream);
		while (next_delay_ns && now_ns() < give_up_ns);
		step(stream);
	}
}
