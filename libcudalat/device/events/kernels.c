#include "kernels.h"

#include <stdatomic.h>

#include "base/bell.h"
#include "base/clock.h"

#define KERNEL_BITS 13
#define SHAPE_BITS 15
#define FOLLOWERS_NEEDED 3
#define EARLY_TIMINGS 3
/* A shape that lacks timings is looked for over this long. */
#define WANTED_NS SECOND

/* The latest three, newest first. One that is 0 was not timed. */
struct runs {
	float ns[3];
};

/* Each takes the place of another with its hash, and is learnt anew. */
static struct kernel {
	_Atomic uintptr_t handle;
	_Atomic int8_t followers; /* -1 once one may have overlapped it */
	struct runs runs;
} kernels[1 << KERNEL_BITS];

static struct shape {
	_Atomic uint64_t key;
	_Atomic uint8_t early_timings;
	struct runs runs;
} shapes[1 << SHAPE_BITS];

static _Atomic int64_t wanted_until_ns;

static unsigned hash(uint64_t key, unsigned bits)
{
	return key * 0x9e3779b97f4a7c15u >> (64 - bits);
}

static struct kernel *kernel_at(uintptr_t handle)
{
	return &kernels[hash(handle, KERNEL_BITS)];
}

static struct shape *shape_at(uint64_t key)
{
	return &shapes[hash(key, SHAPE_BITS)];
}

bool kernels_want_timing(int64_t now)
{
	return now < wanted_until_ns;
}

bool kernel_can_be_stamped(uintptr_t handle)
{
	const struct kernel *kernel = kernel_at(handle);

	return kernel->handle == handle && kernel->followers >= FOLLOWERS_NEEDED;
}

bool shape_claim_early_timing(uint64_t key)
{
	struct shape *shape = shape_at(key);

	return shape->key == key && shape->early_timings < EARLY_TIMINGS &&
	       shape->early_timings++ < EARLY_TIMINGS;
}

static struct kernel *take_kernel(uintptr_t handle)
{
	struct kernel *kernel = kernel_at(handle);

	if (kernel->handle != handle) {
		/* The one that gives way may come back, so its warning stays. */
		kernel->followers = kernel->followers < 0 ? -1 : 0;
		kernel->runs = (struct runs){ 0 };
		kernel->handle = handle;
	}
	return kernel;
}

/* These two write only what changes, since the job's threads read those lines. */
void kernel_note_launch(uintptr_t handle, uint64_t key, int64_t at_ns)
{
	struct shape *shape = shape_at(key);

	if (shape->key != key) {
		shape->early_timings = 0;
		shape->runs = (struct runs){ 0 };
		shape->key = key;
	} else if (shape->early_timings < EARLY_TIMINGS && !shape->runs.ns[2] &&
		   at_ns + WANTED_NS / 2 > wanted_until_ns && kernel_can_be_stamped(handle)) {
		wanted_until_ns = at_ns + WANTED_NS;
	}
}

void kernel_note_follower(uintptr_t handle, bool may_overlap)
{
	struct kernel *kernel = take_kernel(handle);

	if (kernel->followers >= 0 && may_overlap)
		kernel->followers = -1;
	else if (kernel->followers >= 0 && kernel->followers < FOLLOWERS_NEEDED)
		kernel->followers++;
}

static void add_run(struct runs *runs, int64_t ns)
{
	*runs = (struct runs){ { (float)later(ns, 1), runs->ns[0], runs->ns[1] } };
}

void kernel_note_run(uintptr_t handle, uint64_t key, int64_t ns)
{
	add_run(&take_kernel(handle)->runs, ns);
	if (shape_at(key)->key == key)
		add_run(&shape_at(key)->runs, ns);
}

/* The median, or the shorter of two: a timing that is disturbed comes out too long. */
static int64_t usual_of(const struct runs *runs)
{
	int64_t a = (int64_t)runs->ns[0], b = (int64_t)runs->ns[1], c = (int64_t)runs->ns[2];

	return b ? later(earlier(a, b), earlier(later(a, b), c)) : a;
}

int64_t kernel_usual_ns(uintptr_t handle, uint64_t key)
{
	const struct shape *shape = shape_at(key);
	const struct kernel *kernel = kernel_at(handle);

	if (shape->key == key && shape->runs.ns[0])
		return usual_of(&shape->runs);
	return kernel->handle == handle ? usual_of(&kernel->runs) : 0;
}
