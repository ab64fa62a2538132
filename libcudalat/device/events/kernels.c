#include "kernels.h"

#include <stdatomic.h>

#include "base/clock.h"

#define KERNEL_BITS 13
#define FOLLOWERS_NEEDED 3
#define EARLY_TIMINGS 3
/* The mean is of about this many runs, and one far longer than it counts only in part. */
#define REMEMBERED_RUNS 16
#define LONGEST_FACTOR 4
#define LONGEST_SLACK_NS 50000

/* A kernel takes the place of another with its hash, and is learnt anew. */
static struct kernel {
	_Atomic uintptr_t handle;
	_Atomic int8_t followers; /* -1 once one may have overlapped it */
	_Atomic uint8_t early_timings;
	uint8_t runs;
	float usual_ns;
} kernels[1 << KERNEL_BITS];

static struct kernel *place_of(uintptr_t handle)
{
	return &kernels[handle * 0x9e3779b97f4a7c15u >> (64 - KERNEL_BITS)];
}

bool kernel_can_be_stamped(uintptr_t handle)
{
	const struct kernel *kernel = place_of(handle);

	return kernel->handle == handle && kernel->followers >= FOLLOWERS_NEEDED;
}

bool kernel_claim_early_timing(uintptr_t handle)
{
	struct kernel *kernel = place_of(handle);

	return kernel->early_timings < EARLY_TIMINGS && kernel->early_timings++ < EARLY_TIMINGS;
}

static struct kernel *take(uintptr_t handle)
{
	struct kernel *kernel = place_of(handle);

	if (kernel->handle != handle) {
		/* The one that gives way may come back, so its warning stays. */
		kernel->followers = kernel->followers < 0 ? -1 : 0;
		kernel->early_timings = kernel->runs = 0;
		kernel->usual_ns = 0;
		kernel->handle = handle;
	}
	return kernel;
}

/* It writes only what changes, since the job's threads read these lines. */
void kernel_note_follower(uintptr_t handle, bool may_overlap)
{
	struct kernel *kernel = take(handle);

	if (kernel->followers >= 0 && may_overlap)
		kernel->followers = -1;
	else if (kernel->followers >= 0 && kernel->followers < FOLLOWERS_NEEDED)
		kernel->followers++;
}

void kernel_note_run(uintptr_t handle, int64_t ns)
{
	struct kernel *kernel = take(handle);

	if (kernel->runs)
		ns = earlier(ns, (int64_t)kernel->usual_ns * LONGEST_FACTOR + LONGEST_SLACK_NS);
	kernel->runs += kernel->runs < REMEMBERED_RUNS;
	kernel->usual_ns += ((float)later(ns, 1) - kernel->usual_ns) / (float)kernel->runs;
}

int64_t kernel_usual_ns(uintptr_t handle)
{
	const struct kernel *kernel = place_of(handle);

	return kernel->handle == handle ? (int64_t)kernel->usual_ns : 0;
}
