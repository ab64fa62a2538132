#include "metrics.h"

#include "exposition.h"
#include "libcudalat/common/clock.h"

/* Counters outlast their processes by this much, and go on if the job is started again. */
#define KEPT_NS (3600 * SECOND)
#define OVERFLOW_LABELS "program=\"(other)\",rank=\"\",gpu=\"\",container=\"\""

/* A GPU of a process, or with ALL_GPUS the process itself. */
struct part {
	int ordinal;
	char *labels;
	struct label_set *set;
	struct contribution contribution;
};

struct tracked {
	GArray *parts; /* the process's own comes first */
	enum process_state state;
	int64_t silent_ns;
};

struct metrics {
	GMutex lock;
	GPtrArray *sets;
	GHashTable *processes; /* from a number to its struct tracked */
	_Atomic int64_t caught_up_ns;
};

static void leave_set(void *pointer)
{
	struct part *part = pointer;

	if (part->set) {
		part->set->users--;
		part->set->left_ns = now_ns();
	}
	part->set = NULL;
	g_clear_pointer(&part->labels, g_free);
}

static void free_tracked(void *pointer)
{
	g_array_unref(((struct tracked *)pointer)->parts);
	g_free(pointer);
}

static void free_set(void *pointer)
{
	g_free(((struct label_set *)pointer)->labels);
	g_free(pointer);
}

struct metrics *metrics_new(void)
{
	struct metrics *metrics = g_new0(struct metrics, 1);

	g_mutex_init(&metrics->lock);
	metrics->sets = g_ptr_array_new_with_free_func(free_set);
	metrics->processes = g_hash_table_new_full(NULL, NULL, NULL, free_tracked);
	return metrics;
}

void metrics_free(struct metrics *metrics)
{
	g_hash_table_unref(metrics->processes);
	g_ptr_array_unref(metrics->sets);
	g_mutex_clear(&metrics->lock);
	g_free(metrics);
}

static struct label_set *find_set(const struct metrics *metrics, const char *labels)
{
	for (size_t i = 0; i < metrics->sets->len; i++)
		if (g_str_equal(((struct label_set *)metrics->sets->pdata[i])->labels, labels))
			return metrics->sets->pdata[i];
	return NULL;
}

/* Of those that were left before `ns`. False if there is none. */
static bool drop_oldest_set(struct metrics *metrics, int64_t ns)
{
	struct label_set *oldest = NULL;

	for (size_t i = 0; i < metrics->sets->len; i++) {
		struct label_set *set = metrics->sets->pdata[i];

		if (!set->users && set->left_ns < (oldest ? oldest->left_ns : ns))
			oldest = set;
	}
	return oldest && g_ptr_array_remove(metrics->sets, oldest);
}

static struct label_set *join_set(struct metrics *metrics, const char *labels)
{
	struct label_set *set = find_set(metrics, labels);

	while (!set && metrics->sets->len >= METRICS_MAX_LABEL_SETS) {
		if (drop_oldest_set(metrics, END_OF_TIME))
			continue;
		labels = OVERFLOW_LABELS;
		set = find_set(metrics, labels);
		break;
	}
	if (!set) {
		set = g_new0(struct label_set, 1);
		set->labels = g_strdup(labels);
		g_ptr_array_add(metrics->sets, set);
	}
	set->users++;
	return set;
}

/* Takes `labels`. They change when a rank becomes known, or a second GPU comes into use. */
static struct part *part_for(struct metrics *metrics, GArray *parts, int ordinal, char *labels)
{
	struct part *part;
	size_t at = 0;

	while (at < parts->len && g_array_index(parts, struct part, at).ordinal != ordinal)
		at++;
	g_array_set_size(parts, MAX(parts->len, at + 1));
	part = &g_array_index(parts, struct part, at);
	part->ordinal = ordinal;
	if (g_strcmp0(part->labels, labels) == 0) {
		g_free(labels);
		return part;
	}
	leave_set(part);
	part->labels = labels;
	part->set = join_set(metrics, labels);
	return part;
}

static void count_process(struct metrics *metrics, GArray *parts, const struct live_update *update)
{
	const GArray *all = update->status->gpus;
	const struct gpu_status *gpus = (const struct gpu_status *)all->data;
	struct figures figures = figures_of_process(update->process, update->status);
	struct part *part =
		part_for(metrics, parts, ALL_GPUS,
			 labels_of(update->process, all->len == 1 ? gpus->ordinal : -1));

	part->set->has_processes = true;
	counters_raise(&part->set->counters, &part->contribution, &figures, update->is_last);
	for (size_t i = 0; i < all->len; i++) {
		figures = figures_of_gpu(&gpus[i]);
		part = part_for(metrics, parts, gpus[i].ordinal,
				labels_of(update->process, gpus[i].ordinal));
		part->set->has_gpus = true;
		counters_raise(&part->set->counters, &part->contribution, &figures,
			       update->is_last);
	}
}

void metrics_update(struct metrics *metrics, const struct live_update *update)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&metrics->lock);
	void *key = GSIZE_TO_POINTER(update->number);
	struct tracked *tracked = g_hash_table_lookup(metrics->processes, key);

	if (!update->status->gpus->len)
		return;
	if (!tracked) {
		tracked = g_new(struct tracked, 1);
		tracked->parts = g_array_new(FALSE, TRUE, sizeof(struct part));
		g_array_set_clear_func(tracked->parts, leave_set);
		g_hash_table_insert(metrics->processes, key, tracked);
	}
	tracked->state = update->state;
	tracked->silent_ns = update->silent_ns;
	count_process(metrics, tracked->parts, update);
	if (update->is_last)
		g_hash_table_remove(metrics->processes, key);
}

void metrics_note_caught_up(struct metrics *metrics)
{
	metrics->caught_up_ns = now_ns();
}

bool metrics_are_ready(const struct metrics *metrics)
{
	return metrics->caught_up_ns;
}

static void add_gauges(G_GNUC_UNUSED void *key, void *pointer, G_GNUC_UNUSED void *unused)
{
	const struct tracked *tracked = pointer;
	struct gauges *gauges = &g_array_index(tracked->parts, struct part, 0).set->gauges;

	gauges->processes += tracked->state != STATE_ENDED;
	gauges->hung += tracked->state == STATE_HUNG;
	gauges->silent_ns = MAX(gauges->silent_ns, tracked->silent_ns);
}

char *metrics_page(struct metrics *metrics)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&metrics->lock);
	int64_t caught_up_ns = metrics->caught_up_ns;

	while (drop_oldest_set(metrics, now_ns() - KEPT_NS))
		continue;
	for (size_t i = 0; i < metrics->sets->len; i++)
		((struct label_set *)metrics->sets->pdata[i])->gauges = (struct gauges){ 0 };
	g_hash_table_foreach(metrics->processes, add_gauges, NULL);
	return exposition_of(metrics->sets, now_ns() - caught_up_ns);
}
