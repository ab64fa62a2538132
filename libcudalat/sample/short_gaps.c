#include "short_gaps.h"

#include "base/clock.h"
#include "evidence/evidence.h"
#include "evidence/peek.h"

#define SEEK_NS (100 * MILLISECOND)

/* So much at once, and then one for each `every_ns`. */
struct allowance {
	int64_t burst, every_ns;
	int64_t paid_ns; /* when all that was spent will have been earned */
};

/*
 * A long run has gaps enough for a few samples a second. A short one has not, so at first it gets
 * more, and extra looks while its threads have such gaps.
 */
static struct allowance samples = { 2000, 40 * MILLISECOND, 0 };
static struct allowance extra_looks = { 50000, 40 * MILLISECOND, 0 };
#define EXTRA_LOOK_NS 150000
#define RECENT_NS (500 * MILLISECOND)

/* Of the threads looked at since the last short_gaps_next_look(). */
static int64_t last_gap_ns;

static int64_t left_of(const struct allowance *allowance, int64_t now)
{
	return allowance->burst - later(allowance->paid_ns - now, 0) / allowance->every_ns;
}

static void spend(struct allowance *allowance, int64_t now)
{
	allowance->paid_ns = later(allowance->paid_ns, now) + allowance->every_ns;
}

static bool is_in_short_gap(struct position position, int64_t at_ns)
{
	return position.since_ns && !position.is_in_call && at_ns - position.since_ns >= SLOW_NS &&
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

/*
 * Native code that runs gives its stack only at a tick, and by then its gap has ended. So ticks are
 * taken until one falls in a like gap, which is sampled in its place. The thread gets no other such
 * sample meanwhile, or its sleeps would count for more than they take.
 */
static void seek(struct short_gaps *gaps, int64_t now)
{
	int64_t captured_ns = capture_time(gaps->capture);
	struct position position;
	bool is_found;

	if (!captured_ns) {
		if (now >= gaps->seek_until_ns)
			short_gaps_stop(gaps);
		return;
	}
	position = capture_position(gaps->capture);
	is_found = is_in_short_gap(position, captured_ns);
	if (is_found) {
		struct cudalat_sample sample = sample_at(position, captured_ns);

		peek_forget();
		capture_unwind(gaps->capture, &gaps->victim.native);
		probe_record(&gaps->victim, &sample);
	}
	short_gaps_stop(gaps);
	if (is_found || now >= gaps->seek_until_ns)
		return;
	spend(&samples, now);
	gaps->capture = capture_request(gaps->victim.tid);
}

/* False unless it still has what the victim waits for, once it has been read. */
static bool read_holder(struct short_gaps *gaps, struct raw_stacks *stacks)
{
	struct wait wait = gaps->victim.wait;

	if (!wait.owner || !probe_read(&gaps->holder, wait.owner, wait_owner_role(&wait), stacks))
		return false;
	peek_forget();
	wait_renew_owner(gaps->victim.tid, &wait);
	return wait.owner == gaps->holder.tid;
}

static void take(struct short_gaps *gaps, const struct ring *ring, struct position position,
		 int64_t now)
{
	struct cudalat_sample sample = sample_at(position, now);
	struct raw_stacks victims, holders;
	bool has_holder;

	if (!probe_read(&gaps->victim, position.tid, CUDALAT_ROLE_STALLED, &victims) ||
	    !position_is_same(position_of(ring), position))
		return;
	has_holder = read_holder(gaps, &holders) && position_is_same(position_of(ring), position);
	if (python_is_collecting())
		sample.flags |= CUDALAT_SAMPLE_COLLECTING;
	probe_describe(&gaps->victim, &victims);
	spend(&samples, now);
	if (gaps->victim.state == CUDALAT_THREAD_RUNNING && !gaps->victim.python_depth) {
		gaps->capture = capture_request(position.tid);
		gaps->seek_until_ns = now + SEEK_NS;
	}
	if (gaps->capture)
		return;
	probe_record(&gaps->victim, &sample);
	if (has_holder) {
		probe_describe(&gaps->holder, &holders);
		probe_record(&gaps->holder, &sample);
	}
}

void short_gaps_look(struct short_gaps *gaps, const struct ring *ring)
{
	struct position position = position_of(ring);
	int64_t now = now_ns();

	last_gap_ns = later(last_gap_ns, ring->short_gap_ns);
	if (gaps->capture) {
		seek(gaps, now);
	} else if (is_in_short_gap(position, now) && left_of(&samples, now) > 0) {
		/* One that was read but never described must not pass for an earlier sample. */
		gaps->victim.tid = gaps->holder.tid = 0;
		take(gaps, ring, position, now);
	}
}

int64_t short_gaps_next_look(void)
{
	int64_t now = now_ns(), gap_ns = last_gap_ns;

	last_gap_ns = 0;
	if (now - gap_ns > RECENT_NS || left_of(&samples, now) < samples.burst / 2 ||
	    left_of(&extra_looks, now) <= 0)
		return INT64_MAX;
	spend(&extra_looks, now);
	return now + EXTRA_LOOK_NS;
}

void short_gaps_stop(struct short_gaps *gaps)
{
	capture_end(gaps->capture);
	gaps->capture = NULL;
}
