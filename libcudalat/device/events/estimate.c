#include "estimate.h"

#include <math.h>

#include "base/clock.h"

/* What a GPU leaves between two kernels that are both ready. */
#define TURN_NS 1000
/* Polls place an end no more exactly, and a call that waited is then the better witness. */
#define UNSURE_NS (5 * POLL_NS / 2)
/*
 * A thread that needs longer to wake is taken to sleep, and its next wake may take several times
 * that. Early stamps can put one that spins just past this too.
 */
#define SPINNING_WAKE_NS 10000
#define WAKE_SPREAD 3

static bool stretches(const struct work *work, bool only_guessed)
{
	return work->is_guessed || !only_guessed;
}

/* Returns where the last stretch without a pause begins. */
static size_t lay_out(struct work *works, size_t count, int64_t free_ns, double scale,
		      bool only_guessed)
{
	size_t last_run = 0;

	for (size_t i = 0; i < count; i++) {
		struct work *work = &works[i];
		double factor = stretches(work, only_guessed) ? scale : 1;

		if (work->ready_ns > free_ns + TURN_NS)
			last_run = i;
		work->start_ns = later(work->ready_ns, free_ns + TURN_NS);
		work->end_ns = free_ns =
			work->start_ns + (int64_t)((double)work->usual_ns * factor);
	}
	return last_run;
}

/* The greatest by which the usual times can be multiplied, and the last still end at `end_ns`. */
static double scale_for(const struct work *works, size_t count, int64_t end_ns, bool only_guessed)
{
	double scale = INFINITY, stretching_ns = 0;

	for (size_t i = count; i--; end_ns -= TURN_NS) {
		if (stretches(&works[i], only_guessed))
			stretching_ns += (double)works[i].usual_ns;
		else
			end_ns -= works[i].usual_ns;

		double room_ns = (double)(end_ns - (i ? works[i].ready_ns : works[0].start_ns));

		if (stretching_ns > 0 && room_ns / stretching_ns < scale)
			scale = room_ns / stretching_ns;
	}
	return scale > 0 && scale < INFINITY ? scale : 0;
}

/* Whether a call that returned this long after the expected end says nothing of the work. */
static bool is_slow_wake(const struct work *work, int64_t late_ns)
{
	return work->wake_ns > SPINNING_WAKE_NS &&
	       late_ns < earlier(WAKE_SPREAD * work->wake_ns, SURPRISE_NS);
}

static int64_t bounded_end(const struct work *work, int64_t most_ns)
{
	int64_t end_ns = earlier(later(work->end_ns, work->least_end_ns), most_ns);
	int64_t awaited_ns = earlier(work->awaited_until_ns, most_ns);
	bool has_ended = work->most_end_ns && work->most_end_ns - awaited_ns < SURPRISE_NS;
	/* Such a call was held up by something else, as when its thread was preempted. */
	bool outlasted_work = work->awaited_until_ns - most_ns > SURPRISE_NS;

	if (!awaited_ns || work->is_stamped || outlasted_work || awaited_ns - end_ns > UNSURE_NS)
		return end_ns;
	if (!is_slow_wake(work, awaited_ns - end_ns))
		end_ns = later(end_ns, awaited_ns - work->wake_ns);
	return has_ended ? earlier(end_ns, awaited_ns) : end_ns;
}

/* Changes as little as it can: the last stretch without a pause, or work that was never timed. */
static void fit(struct work *works, size_t count, int64_t free_ns, int64_t most_ns)
{
	size_t first = lay_out(works, count, free_ns, 1, false);
	const struct work *last = &works[count - 1];
	int64_t end_ns = bounded_end(last, most_ns), surplus_ns = end_ns - last->end_ns;
	bool only_guessed = false;

	for (size_t i = 0; i < count; i++)
		only_guessed |= works[i].is_guessed && surplus_ns > SURPRISE_NS;
	if (only_guessed)
		first = 0;
	lay_out(works + first, count - first, works[first].start_ns - TURN_NS,
		scale_for(works + first, count - first, end_ns, only_guessed), only_guessed);
	for (size_t i = 0; i < count; i++) {
		works[i].end_ns = later(earlier(works[i].end_ns, end_ns), works[i].action.enter_ns);
		works[i].start_ns = earlier(works[i].start_ns, works[i].end_ns);
	}
}

void estimate(struct work *works, size_t count, int64_t free_ns)
{
	int64_t most_ns = works[count - 1].most_end_ns;

	for (size_t first = 0, i = 0; i < count; i++) {
		if (i < count - 1 && !works[i].least_end_ns && !works[i].awaited_until_ns)
			continue;
		fit(works + first, i + 1 - first, free_ns, most_ns);
		free_ns = works[i].end_ns;
		first = i + 1;
	}
}
