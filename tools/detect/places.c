#include "places.h"

#define MAX_PLACES 8192
#define MAX_FIRST 256
#define SMALLEST_SIZE_BITS 14

/* Gaps recur if they are in one step in this many, and in this many steps. */
#define RECURRING_PARTS 10
#define MIN_RECURRING_STEPS 3

/* Of each size, the first so many are all judged. Later at least one in MAX_REPEATS is. */
#define JUDGED_GAPS 32
#define MAX_REPEATS 256
/* So few of these fit into a run that all are judged. */
#define ALWAYS_JUDGED_NS (8 * MS)
/* Most longer gaps have samples. */
#define SURELY_SAMPLED_NS (2 * MS)

#define SHORTEST_PAUSE_NS MS
#define MIN_PAUSES 8

/* Periods are compared singly, and in runs of this many. */
#define BEATS 8
#define KEPT_WAKES (2 * BEATS + 1)
#define OVERSLEEP_NS (150 * US)

/* A step in which the sizes from `low` to `high` were first reached. */
struct first_step {
	int64_t call_ns;
	uint8_t low, high;
};

struct rhythm {
	uint64_t count;
	int64_t wakes[KEPT_WAKES];
	int64_t last_gap_ns;
	uint64_t round_runs;
	struct histogram periods, jitter, drift, gap_jitter;
};

static void free_place(void *pointer)
{
	struct place *place = pointer;

	if (place->first)
		g_array_unref(place->first);
	if (place->rhythm) {
		histogram_clear(&place->rhythm->periods);
		histogram_clear(&place->rhythm->jitter);
		histogram_clear(&place->rhythm->drift);
		histogram_clear(&place->rhythm->gap_jitter);
	}
	histogram_clear(&place->pauses);
	g_free(place->rhythm);
	g_free(place);
}

void places_init(struct places *places)
{
	id_table_init(&places->by_id, sizeof(struct place), MAX_PLACES, free_place);
}

void places_clear(struct places *places)
{
	id_table_clear(&places->by_id);
	g_clear_pointer(&places->others, free_place);
}

struct place *places_get(struct places *places, uint64_t id)
{
	struct place *place = id_table_get(&places->by_id, id);

	if (!place && !places->others)
		places->others = g_new0(struct place, 1);
	if (!place)
		place = places->others;
	if (!place->first) {
		place->first = g_array_new(FALSE, FALSE, sizeof(struct first_step));
		place->number =
			g_hash_table_size(places->by_id.records) + (place == places->others);
	}
	return place;
}

static int size_of(int64_t ns)
{
	return MIN((int)g_bit_storage((gulong)ns >> SMALLEST_SIZE_BITS) - 1, GAP_SIZES - 1);
}

static void count_step(struct place *place, struct gap gap)
{
	int high = size_of(gap.ns), low = high + 1;

	for (; low && (gap.weight || !place->sizes[low - 1].steps ||
		       place->sizes[low - 1].last_step != gap.step);
	     low--) {
		if (!place->sizes[low - 1].steps)
			place->sizes[low - 1].first_step = gap.step;
		place->sizes[low - 1].steps += MAX(gap.weight, 1);
		place->sizes[low - 1].last_step = gap.step;
	}
	if (low <= high && place->first->len < MAX_FIRST)
		g_array_append_vals(place->first, &(struct first_step){ gap.call_ns, low, high },
				    1);
}

static bool is_judged(const struct gap_size *size, int64_t ns)
{
	if (!size->repeats || size->count <= JUDGED_GAPS || ns >= ALWAYS_JUDGED_NS)
		return true;
	return size->repeats->count >= MIN(size->count / JUDGED_GAPS, MAX_REPEATS);
}

struct repeats *place_count(struct place *place, struct gap gap, bool is_outlier)
{
	struct gap_size *size = &place->sizes[size_of(gap.ns)];
	struct repeats *repeats = size->repeats;

	size->count++;
	count_step(place, gap);
	/* Neither an outlier nor one instant speaks for a run of gaps; see summary/unsampled.h. */
	if (is_outlier || (gap.has_early_sample && gap.ns < SURELY_SAMPLED_NS))
		return g_new0(struct repeats, 1);
	if (gap.weight || is_judged(size, gap.ns)) {
		if (repeats)
			repeats->link = NULL;
		size->repeats = g_new(struct repeats, 1);
		*size->repeats = (struct repeats){ .link = &size->repeats };
		return size->repeats;
	}
	repeats->count++;
	step_set_unite(&repeats->steps, step_set_of(gap.step));
	repeats->longest_ns = MAX(repeats->longest_ns, gap.ns);
	accumulate(&repeats->ns, gap.ns);
	return NULL;
}

bool place_count_usual(struct place *place, struct gap gap, int64_t usual_ns)
{
	const struct gap_size *size = &place->sizes[size_of(usual_ns)];
	struct repeats *repeats = size->repeats;

	if (!repeats || !recurs(size->steps, gap.step - size->first_step + 1))
		return false;
	step_set_unite(&repeats->steps, step_set_of(gap.step));
	repeats->longest_ns = MAX(repeats->longest_ns, usual_ns);
	accumulate(&repeats->ns, (int64_t)MIN((double)usual_ns * (double)MAX(gap.weight, 1),
					      (double)END_OF_TIME));
	return true;
}

void repeats_free(struct repeats *repeats)
{
	if (repeats && repeats->link)
		*repeats->link = NULL;
	g_free(repeats);
}

/* How much the last two runs of so many periods differ. */
static int64_t change_over(const struct rhythm *rhythm, uint64_t periods)
{
	int64_t now = rhythm->wakes[rhythm->count % KEPT_WAKES];
	int64_t middle = rhythm->wakes[(rhythm->count - periods) % KEPT_WAKES];
	int64_t first = rhythm->wakes[(rhythm->count - 2 * periods) % KEPT_WAKES];

	return ABS((now - middle) - (middle - first));
}

/* Programs choose round periods and rates. One that sleeps for what remains oversleeps a little. */
static bool is_round(int64_t period_ns)
{
	static const int frame_rates[] = { 12, 15, 24, 30, 48, 60, 72, 75, 90, 120, 144, 240 };
	int64_t slack_ns = MIN(period_ns / 1000, 10 * US), ns = period_ns + slack_ns;
	int64_t late_ns = MIN(period_ns / 16, OVERSLEEP_NS);

	for (size_t i = 0; i < G_N_ELEMENTS(frame_rates); i++)
		if (ns >= SECOND / frame_rates[i] && ns - SECOND / frame_rates[i] <= late_ns)
			return true;
	if (period_ns < 2 * MS && ns % (100 * US) <= 2 * slack_ns)
		return true;
	return ns >= MS && ns % MS <= late_ns;
}

void place_note_wake(struct place *place, int64_t gap_ns, int64_t end_ns)
{
	if (!place->rhythm)
		place->rhythm = g_new0(struct rhythm, 1);

	struct rhythm *rhythm = place->rhythm;
	int64_t last_ns = rhythm->wakes[rhythm->count % KEPT_WAKES];
	int64_t gap_change_ns = ABS(gap_ns - rhythm->last_gap_ns);

	rhythm->last_gap_ns = gap_ns;
	rhythm->wakes[++rhythm->count % KEPT_WAKES] = end_ns;
	if (rhythm->count < KEPT_WAKES)
		return;
	rhythm->round_runs += is_round((end_ns - rhythm->wakes[(rhythm->count + 1) % KEPT_WAKES]) /
				       (KEPT_WAKES - 1));
	histogram_add(&rhythm->gap_jitter, gap_change_ns);
	histogram_add(&rhythm->periods, end_ns - last_ns);
	histogram_add(&rhythm->jitter, change_over(rhythm, 1));
	histogram_add(&rhythm->drift, change_over(rhythm, BEATS));
}

void place_note_pause(struct place *place, int64_t ns, uint64_t weight, uint64_t visits)
{
	if (ns < SHORTEST_PAUSE_NS)
		return;
	histogram_add_many(&place->pauses, ns, weight);
	place->visits = MAX(place->visits, visits);
}

bool recurs(uint64_t with_gap, uint64_t steps)
{
	return steps > 1 && with_gap >= MIN(MIN_RECURRING_STEPS, steps) &&
	       with_gap * RECURRING_PARTS >= steps;
}

bool place_recurs(const struct place *place, int64_t ns, int64_t warm_up_end_ns, uint64_t steps)
{
	int size = size_of(ns / 2);
	uint64_t with_gap = place->sizes[size].steps;

	for (size_t i = 0; i < place->first->len; i++) {
		const struct first_step *first = &g_array_index(place->first, struct first_step, i);

		if (first->call_ns > warm_up_end_ns)
			break;
		with_gap -= first->low <= size && size <= first->high;
	}
	return recurs(with_gap, steps);
}

bool place_keeps_time(const struct place *place)
{
	int64_t jitter_ns = histogram_quantile(&place->rhythm->jitter, 0.5);

	return histogram_quantile(&place->rhythm->drift, 0.5) - jitter_ns / 2 < jitter_ns;
}

/*
 * A loop that always waits as long is regular too. But under a timer either the wait makes up for
 * the work, so that periods vary less than gaps, or errors do not add up, so that runs of eight
 * periods vary no more than single ones.
 */
int64_t place_period(const struct place *place)
{
	const struct rhythm *rhythm = place->rhythm;

	if (!rhythm || rhythm->periods.count < BEATS ||
	    rhythm->round_runs * 2 <= rhythm->periods.count)
		return 0;

	int64_t period_ns = histogram_quantile(&rhythm->periods, 0.5);
	int64_t jitter_ns = histogram_quantile(&rhythm->jitter, 0.5);
	bool makes_up = jitter_ns < histogram_quantile(&rhythm->gap_jitter, 0.5) / 3 * 2;

	return jitter_ns < period_ns / 20 && (makes_up || place_keeps_time(place)) ? period_ns : 0;
}

bool place_pauses_vary(const struct place *place)
{
	const struct histogram *pauses = &place->pauses;
	int64_t median_ns = histogram_quantile(pauses, 0.5);

	return pauses->count >= MIN_PAUSES && histogram_quantile(pauses, 0.1) <= median_ns / 2 &&
	       histogram_quantile(pauses, 0.9) / 2 >= median_ns;
}

/* Requests come at random, and each brings work for several steps. A slow loader does neither. */
bool place_awaits_requests(const struct place *place, uint64_t steps)
{
	return place->pauses.count * 4 <= MAX(steps, place->visits) && place_pauses_vary(place);
}
