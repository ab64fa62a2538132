#include "live.h"

#include <malloc.h>
#include <sys/stat.h>

#include "cohort.h"
#include "pace.h"

#define REFRESH_NS (300 * MS)
/* A process that lives writes twice a second. */
#define OVER_SECONDS 10

struct live {
	struct live_options options;
	struct sources found; /* until a cohort takes them */
	struct pace refreshes;
	struct error last_warning;
	GPtrArray *cohorts;
	struct cohort *newest; /* NULL once it has ended */
	size_t process_count;
};

static void warn(const struct live *live, const char *text)
{
	const struct observer *observer = &live->options.observer;

	if (observer->on_warning)
		observer->on_warning(text, observer->context);
}

struct live *live_open(char *const paths[], size_t count, const struct live_options *options,
		       struct error *error)
{
	struct live *live = g_new0(struct live, 1);

	if (!sources_follow(&live->found, paths, count, error)) {
		g_free(live);
		return NULL;
	}
	live->options = *options;
	live->cohorts = g_ptr_array_new_with_free_func((GDestroyNotify)cohort_free);
	for (char **why = live->found.left_out; *why; why++) {
		g_strlcpy(live->last_warning.text, *why, sizeof(live->last_warning.text));
		warn(live, *why);
	}
	return live;
}

void live_close(struct live *live)
{
	g_ptr_array_unref(live->cohorts);
	sources_close(&live->found);
	g_free(live);
}

struct newcomer {
	struct source *source;
	time_t first_write, last_write;
};

static struct newcomer newcomer_of(struct source *source)
{
	struct newcomer newcomer = { .source = source };
	g_autoptr(GDir) listing = g_dir_open(source->path, 0, NULL);

	for (const char *name; listing && (name = g_dir_read_name(listing));) {
		g_autofree char *path = g_build_filename(source->path, name, NULL);
		struct stat status;

		if (stat(path, &status))
			continue;
		newcomer.first_write =
			MIN(newcomer.first_write ?: status.st_mtime, status.st_mtime);
		newcomer.last_write = MAX(newcomer.last_write, status.st_mtime);
	}
	return newcomer;
}

static int compare_newcomers(const void *a, const void *b)
{
	return COMPARE(((const struct newcomer *)a)->first_write,
		       ((const struct newcomer *)b)->first_write);
}

/* How many of those from `first` on were over when `next` began. */
static size_t count_over(const struct newcomer *first, const struct newcomer *next)
{
	size_t count = 0;

	for (; first < next; first++)
		count += first->last_write + OVER_SECONDS < next->first_write;
	return count;
}

/* Their files' times divide a folder's past into the cohorts that following it would have made. */
static void form_cohorts(struct live *live)
{
	g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct newcomer));
	const struct newcomer *first;

	for (size_t i = 0; i < live->found.count; i++) {
		struct newcomer newcomer = newcomer_of(live->found.items[i]);

		g_array_append_val(all, newcomer);
	}
	live->found.count = 0;
	g_array_sort(all, compare_newcomers);
	first = (struct newcomer *)all->data;
	for (size_t i = 0; i < all->len; i++) {
		const struct newcomer *next = &g_array_index(all, struct newcomer, i);

		if (!live->newest || !cohort_has_room(live->newest, count_over(first, next))) {
			live->newest = cohort_new(&live->options, live->process_count);
			g_ptr_array_add(live->cohorts, live->newest);
			first = next;
		}
		cohort_add(live->newest, next->source);
		live->process_count++;
	}
}

static void take_new_processes(struct live *live)
{
	struct error error;

	/* A folder that cannot be read fails each time. */
	if (!sources_refresh(&live->found, &error) &&
	    !g_str_equal(error.text, live->last_warning.text)) {
		live->last_warning = error;
		warn(live, error.text);
	}
	form_cohorts(live);
}

bool live_poll(struct live *live)
{
	bool has_caught_up = true;

	if (pace_begin(&live->refreshes)) {
		take_new_processes(live);
		pace_end(&live->refreshes, REFRESH_NS);
	}
	for (size_t i = 0; i < live->cohorts->len; i++) {
		struct cohort *cohort = live->cohorts->pdata[i];
		enum step step = cohort_poll(cohort);

		has_caught_up &= step != STEP_MORE;
		/* A folder's long past is read one cohort at a time. */
		if (cohort_is_in_the_past(cohort))
			break;
		if (step != STEP_ENDED)
			continue;
		if (cohort == live->newest)
			live->newest = NULL;
		g_ptr_array_remove_index(live->cohorts, i--);
		malloc_trim(0);
	}
	return has_caught_up;
}

void live_flush(struct live *live)
{
	for (size_t i = 0; i < live->cohorts->len; i++)
		cohort_flush(live->cohorts->pdata[i]);
}
