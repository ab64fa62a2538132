#include "short_gaps.h"

#include "base/clock.h"
#include "evidence/evidence.h"
#include "evidence/peek.h"

/* Younger gaps are too many to read. One that ends before WORTHWHILE_NS is seldom an outlier. */
#define YOUNGEST_NS 30000
#define WORTHWHILE_NS 80000
#define SEEK_NS (100 * MILLISECOND)
/* What makes a signal safe can change, so it is asked again this often. */
#define REQUEST_NS (4 * MILLISECOND)
/* The other captures are for stalls. */
#define MOST_SEEKS 2

/* So much at once, and then one for each `every_ns`. */
struct allowance {
	int64_t burst, every_ns;
	int64_t paid_ns; /* when all that was spent will have been earned */
};

/*
 * A long run has gaps enough for a few samples a second. A short one has not, so at first it gets
 * more, and extra looks while its threads have such gaps. The pace keeps some for after warm-up.
 */
#define FIRST_SAMPLES 3000
#define FIRST_EXTRA_LOOKS 50000
#define EARNING_NS (40 * MILLISECOND)
#define PACE_BURST 100
#define PACE_NS (4 * MILLISECOND)
#define EXTRA_LOOK_NS 150000
#define RECENT_NS (500 * MILLISECOND)
/* A new stack counts as one more sample for each so many bytes of trace. */
#define SAMPLE_BYTES 1000

static struct allowance samples, pace, extra_looks;
static unsigned seeking;
/* Of the threads looked at since the last short_gaps_next_look(). */
static int64_t last_gap_ns;

void short_gaps_start(int haste)
{
	samples = (struct allowance){ FIRST_SAMPLES, EARNING_NS / haste, 0 };
	pace = (struct allowance){ PACE_BURST, PACE_NS / haste, 0 };
	extra_looks = (struct allowance){ FIRST_EXTRA_LOOKS, EARNING_NS, 0 };
}

static int64_t left_of(const struct allowance *allowance, int64_t now)
{
	return allowance->burst - later(allowance->paid_ns - now, 0) / allowance->every_ns;
}

static void spend(struct allowance *allowance, int64_t count, int64_t now)
{
	allowance->paid_ns = later(allowance->paid_ns, now) + count * allowance->every_ns;
}

static bool can_sample(int64_t now)
{
	return left_of(&samples, now) > 0 && left_of(&pace, now) > 0 && seeking < MOST_SEEKS;
}

static void charge(int64_t count, int64_t now)
{
	spend(&samples, count, now);
	spend(&pace, count, now);
}

static bool is_in_short_gap(struct position position, int64_t at_ns, int64_t least_ns)
{
	return position.since_ns && !position.is_in_call && at_ns - position.since_ns >= least_ns &&
	       at_ns - position.since_ns < LONG_GAP_NS;
}

static struct cudalat_sample sample_at(struct position position, int64_t at_ns)
{
	return (struct cudalat_sample){ .since_ns = position.since_ns,
					.start_ns = position.since_ns,
					.at_ns = at_ns,
					.victim = position.tid,
					.flags = CUDALAT_SAMPLE_EARLY };
}

static void record(const struct probe *probe, const struct cudalat_sample *sample)
{
	charge((int64_t)(probe_record(probe, sample) / SAMPLE_BYTES), sample->at_ns);
}

static void request(struct short_gaps *gaps, int64_t now)
{
	gaps->capture = capture_request(gaps->victim.tid);
	gaps->requested_ns = now;
	seeking += gaps->capture != NULL;
}

/*
 * Native code that runs gives its stack only at a tick, and by then its gap has ended. So ticks are
 * taken until one falls in a like gap, which is sampled in its place. The thread gets no other such
 * sample meanwhile, or its sleeps would count for more than they take.
 */
static void seek(struct short_gaps *gaps, int64_t now)
{
	int64_t captured_ns = capture_time(gaps->capture);
	bool is_found = captured_ns && is_in_short_gap(capture_position(gaps->capture), captured_ns,
						       WORTHWHILE_NS);

	if (!captured_ns && now - gaps->requested_ns < REQUEST_NS)
		return;
	if (is_found) {
		struct cudalat_sample sample =
			sample_at(capture_position(gaps->capture), captured_ns);

		peek_forget();
		capture_unwind(gaps->capture, &gaps->victim.native);
		record(&gaps->victim, &sample);
	} else if (captured_ns) {
		charge(1, now);
	}
	short_gaps_stop(gaps);
	if (!is_found && now < gaps->seek_until_ns)
		request(gaps, now);
	gaps->seeks += !gaps->capture;
	gaps->finds += is_found;
}

/* Not every seek finds a gap. To keep the draw fair, as large a share of the sleeps is left out. */
static bool keeps_sleep(struct short_gaps *gaps)
{
	gaps->credit += gaps->finds + 1;
	if (gaps->credit <= gaps->seeks)
		return false;
	gaps->credit -= gaps->seeks + 1;
	return true;
}

/* False unless it still has what the victim waits for, once it has been read. */
static bool read_holder(struct short_gaps *gaps, struct raw_stacks *stacks)
{
	const struct wait *wait = &gaps->victim.wait;

	if (!wait->owner || !probe_read(&gaps->holder, wait->owner, wait_owner_role(wait), stacks))
		return false;
	peek_forget();
	return wait_keeps_owner(gaps->victim.tid, wait);
}

/* Also shows that what was read before belongs to this gap. It waits for some microseconds. */
static bool lasts(const struct ring *ring, struct position position)
{
	bool is_old;

	do {
		is_old = now_ns() - position.since_ns >= WORTHWHILE_NS;
		if (!position_is_same(position_of(ring), position))
			return false;
	} while (!is_old);
	return true;
}

static void take(struct short_gaps *gaps, const struct ring *ring, struct position position,
		 int64_t now)
{
	struct cudalat_sample sample = sample_at(position, now);
	struct raw_stacks victims, holders;
	bool has_holder;

	if (!probe_read(&gaps->victim, position.tid, CUDALAT_ROLE_STALLED, &victims) ||
	    !lasts(ring, position))
		return;
	has_holder = read_holder(gaps, &holders) && position_is_same(position_of(ring), position);
	if (python_is_collecting())
		sample.flags |= CUDALAT_SAMPLE_COLLECTING;
	probe_describe(&gaps->victim, &victims);
	charge(1, now);
	if (!gaps->victim.python_depth && gaps->victim.state == CUDALAT_THREAD_RUNNING) {
		gaps->seek_until_ns = now + SEEK_NS;
		request(gaps, now);
		/* If it can get no signal, the sample still says that it ran. */
		if (gaps->capture)
			return;
	} else if (!gaps->victim.python_depth &&
		   (!gaps->victim.native.depth || !keeps_sleep(gaps))) {
		return;
	}
	record(&gaps->victim, &sample);
	if (has_holder) {
		probe_describe(&gaps->holder, &holders);
		record(&gaps->holder, &sample);
	}
}

void short_gaps_look(struct short_gaps *gaps, const struct ring *ring)
{
	struct position position = position_of(ring);
	int64_t now = now_ns();

	last_gap_ns = later(last_gap_ns, ring->short_gap_ns);
	if (gaps->capture) {
		seek(gaps, now);
	} else if (is_in_short_gap(position, now, YOUNGEST_NS) && can_sample(now)) {
		/* One that was read but never described must not pass for an earlier sample. */
		gaps->victim.tid = gaps->holder.tid = 0;
		take(gaps, ring, position, now);
	}
}

int64_t short_gaps_next_look(void)
{
	int64_t now = now_ns(), gap_ns = last_gap_ns;

	last_gap_ns = 0;
	if (now - gap_ns > RECENT_NS || !can_sample(now) || left_of(&extra_looks, now) <= 0)
		return INT64_MAX;
	spend(&extra_looks, 1, now);
	return now + EXTRA_LOOK_NS;
}

void short_gaps_stop(struct short_gaps *gaps)
{
	seeking -= gaps->capture != NULL;
	capture_end(gaps->capture);
	gaps->capture = NULL;
}
