#include "stamps.h"

#include <errno.h>

#include "access.h"
#include "base/quick_clock.h"
#include "hook/query.h"
#include "record/record.h"

#define MAX_DEVICES 64
/* Two for each graph launch that a stream's queue can hold. */
#define STAMPS_OF_A_DEVICE 2048

enum {
	FREE,
	TAKEN, /* one thread is using its event */
	RECORDED,
};

static struct pool {
	_Atomic unsigned used; /* later ones have never had an event */
	struct stamp stamps[STAMPS_OF_A_DEVICE];
} * pools;

static _Atomic unsigned suspensions;

bool stamps_prepare(void)
{
	if (!pools)
		pools = guest_map(MAX_DEVICES * sizeof(*pools), false);
	/* An event from before may have outlived its context unseen, and is left to the driver. */
	for (unsigned device = 0; pools && device < MAX_DEVICES; device++)
		for (unsigned i = 0; i < pools[device].used; i++)
			pools[device].stamps[i].is_lost = true;
	return pools && driver.cuEventCreate && driver.cuEventRecord && driver.cuEventQuery &&
	       driver.cuEventElapsedTime && driver.cuEventDestroy_v2 && driver.cuStreamQuery;
}

static bool change(struct stamp *stamp, int from, int to)
{
	return stamp->state == from && atomic_compare_exchange_strong(&stamp->state, &from, to);
}

/* The first that is free, so that a job has no more events than it needs. */
static struct stamp *take(struct pool *pool, uintptr_t context)
{
	for (unsigned i = 0, used = pool->used; i < STAMPS_OF_A_DEVICE; i++) {
		struct stamp *stamp = &pool->stamps[i];

		while (used <= i && !atomic_compare_exchange_weak(&pool->used, &used, i + 1))
			;
		if (!change(stamp, FREE, TAKEN))
			continue;
		if (atomic_exchange(&stamp->is_lost, false))
			stamp->event = NULL;
		if (!stamp->event || stamp->context == context)
			return stamp;
		stamp->state = FREE;
	}
	return NULL;
}

COLD static bool create(struct stamp *stamp)
{
	int64_t start_ns = now_ns();
	CUevent event;

	if (driver.cuEventCreate(&event, CU_EVENT_DEFAULT))
		return false;
	stamp->event = event;
	if (now_ns() - start_ns >= NOTABLE_NS)
		record_span(CUDALAT_SPAN_TRACER, start_ns, 0);
	return true;
}

static bool record(struct stamp *stamp, uintptr_t stream)
{
	CUresult result;

	/* Only now, so that whoever suspends either is seen here or finds the stamp taken. */
	if (suspensions)
		return false;
	if (!stamp->event && !create(stamp))
		return false;
	stamp->not_before_ns = quick_now_ns();
	result = driver.cuEventRecord(stamp->event, (CUstream)stream);
	stamp->recorded_ns = quick_now_ns();
	return !result;
}

struct stamp *stamp_record(uintptr_t context, unsigned device, uintptr_t stream)
{
	int saved_errno = errno;
	struct stamp *stamp = device < MAX_DEVICES && query_runs_at_once(stream)
				      ? take(&pools[device], context)
				      : NULL;
	bool is_recorded = false;

	if (stamp) {
		stamp->context = context;
		is_recorded = record(stamp, stream);
		stamp->state = is_recorded ? RECORDED : FREE;
	}
	errno = saved_errno;
	return is_recorded ? stamp : NULL;
}

void stamp_free(struct stamp *stamp)
{
	if (stamp)
		stamp->state = FREE;
}

/* An event that another thread is using just now is left to the driver. */
static void destroy(struct stamp *stamp)
{
	bool was_free = change(stamp, FREE, TAKEN);
	CUevent event = stamp->event;

	if (!atomic_exchange(&stamp->is_lost, true) && event &&
	    (was_free || stamp->state == RECORDED))
		driver.cuEventDestroy_v2(event);
	if (was_free)
		stamp->state = FREE;
}

void stamps_suspend(unsigned device)
{
	int saved_errno = errno;

	suspensions++;
	for (unsigned owner = 0; owner < MAX_DEVICES; owner++)
		for (unsigned i = 0; i < pools[owner].used; i++)
			if (device == ANY_DEVICE || device == owner)
				destroy(&pools[owner].stamps[i]);
	errno = saved_errno;
}

void stamps_resume(void)
{
	suspensions--;
}
