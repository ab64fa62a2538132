#include "gpu_clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/notes.h"
#include "hook/query.h"
#include "record/record.h"

#define MAX_CLOCKS 64
/* Two crystals stay within one part in this many of each other. */
#define DRIFT_PARTS 10000
/* The host sees an event done this long after the GPU has read its clock, at most. */
#define VISIBLE_NS 5000
#define ERROR_POWERS 40

/* Events can be compared only within a context. */
static struct gpu_clock {
	struct stamp *last; /* NULL if the clock is not in use */
	int64_t last_ns;    /* on the GPU's clock, counted from the first stamp */
	int64_t least_offset_ns, most_offset_ns;
} clocks[MAX_CLOCKS];

/* Counts the stamps whose error was under each power of two, in microseconds. */
static uint64_t errors[ERROR_POWERS], error_count;

static struct gpu_clock *clock_of(uintptr_t context)
{
	struct gpu_clock *unused = NULL;

	for (struct gpu_clock *clock = clocks; clock < clocks + MAX_CLOCKS; clock++) {
		if (clock->last && clock->last->is_lost) {
			stamp_free(clock->last);
			*clock = (struct gpu_clock){ 0 };
		}
		if (clock->last && clock->last->context == context)
			return clock;
		if (!clock->last && !unused)
			unused = clock;
	}
	return unused;
}

static void narrow(struct gpu_clock *clock, int64_t elapsed_ns, int64_t least_ns, int64_t most_ns)
{
	int64_t drift_ns = llabs(elapsed_ns) / DRIFT_PARTS + 1;
	/* Bounds that do not meet mean that a clock has jumped, as when a machine is resumed. */
	bool holds = clock->last && clock->least_offset_ns - drift_ns <= most_ns &&
		     clock->most_offset_ns + drift_ns >= least_ns;

	clock->least_offset_ns =
		holds ? later(clock->least_offset_ns - drift_ns, least_ns) : least_ns;
	clock->most_offset_ns =
		holds ? earlier(clock->most_offset_ns + drift_ns, most_ns) : most_ns;
}

static void count_error(int64_t ns)
{
	unsigned power = 0;

	while (power < ERROR_POWERS - 1 && ns >= 1000LL << power)
		power++;
	errors[power]++;
	error_count++;
}

enum reading gpu_clock_read(struct stamp *stamp, int64_t done_ns, int64_t *at_ns)
{
	struct gpu_clock *clock = stamp->is_lost ? NULL : clock_of(stamp->context);
	int64_t asked_ns = now_ns();
	float milliseconds = 0;
	CUresult result = CUDA_ERROR_INVALID_HANDLE;

	if (clock && clock->last)
		result = driver.cuEventElapsedTime(&milliseconds, clock->last->event, stamp->event);
	else if (clock)
		result = driver.cuEventQuery(stamp->event);
	if (result == CUDA_ERROR_NOT_READY) {
		stamp->not_before_ns = later(stamp->not_before_ns, asked_ns - VISIBLE_NS);
		return READING_PENDING;
	}
	if (result) {
		stamp_free(stamp);
		return READING_LOST;
	}

	/* From the last stamp, since a float holds only short times exactly. */
	int64_t elapsed_ns = (int64_t)((double)milliseconds * MILLISECOND);

	clock->last_ns += elapsed_ns;
	narrow(clock, elapsed_ns, stamp->not_before_ns - clock->last_ns,
	       (done_ns ? done_ns : now_ns()) - clock->last_ns);
	stamp_free(clock->last);
	clock->last = stamp;
	count_error(clock->most_offset_ns - clock->least_offset_ns);
	*at_ns = clock->last_ns + clock->least_offset_ns;
	return READING_DONE;
}

static long long error_us(uint64_t stamps)
{
	unsigned power = 0;

	for (uint64_t sum = errors[0]; sum < stamps; sum += errors[power])
		power++;
	return 1LL << power;
}

void gpu_clocks_record_error(void)
{
	static char recorded[80];
	char text[sizeof(recorded)];

	if (!error_count)
		return;
	snprintf(text, sizeof(text), "%lld us, 9 times in 10; at most %lld us",
		 error_us(error_count - error_count / 10), error_us(error_count));
	if (strcmp(text, recorded) != 0)
		record_setting(NOTE_EVENT_ERROR, text);
	memcpy(recorded, text, sizeof(text));
}
