#include "live.h"

#include <malloc.h>

#include "cohort.h"
#include "pace.h"

#define REFRESH_NS (300 * MS)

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

static void take_new_processes(struct live *live)
{
	struct error error;

	/* A folder that cannot be read fails each time. */
	if (!sources_refresh(&live->found, &error) &&
	    !g_str_equal(error.text, live->last_warning.text)) {
		live->last_warning = error;
		warn(live, error.text);
	}
	for (size_t i = 0; i < live->found.count; i++) {
		if (!live->newest || !cohort_has_room(live->newest)) {
			live->newest = cohort_new(&live->options, live->process_count);
			g_ptr_array_add(live->cohorts, live->newest);
		}
		cohort_add(live->newest, live->found.items[i]);
		live->process_count++;
	}
	live->found.count = 0;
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
		if (!cohort_has_caught_up(cohort))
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
