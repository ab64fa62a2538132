#include "profile.h"

#include <string.h>

#include "stretches.h"

#define MAX_ROWS 128

static int compare_places(const void *a, const void *b)
{
	return memcmp(a, b, offsetof(struct profile_row, samples));
}

static int compare_lengths(const void *a, const void *b)
{
	return COMPARE(((const struct profile_row *)b)->ns, ((const struct profile_row *)a)->ns);
}

static void add_to_rows(GArray *rows, const struct stretch *stretch)
{
	struct profile_row row;
	size_t at = 0;

	memset(&row, 0, sizeof(row));
	row.python = stretch->python;
	row.native = stretch->native;
	row.use = stretch->use;
	row.os_call = stretch->os_call;
	row.holder = stretch->sample->owner;
	while (at < rows->len && compare_places(&row, &g_array_index(rows, struct profile_row, at)))
		at++;
	if (at == rows->len)
		g_array_append_val(rows, row);
	g_array_index(rows, struct profile_row, at).samples++;
	g_array_index(rows, struct profile_row, at).ns += stretch->ns;
}

const struct profile *profile_new(const GArray *stretches)
{
	g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct profile_row));
	uint32_t early_samples = 0;
	int64_t ns = 0;

	for (size_t i = 0; i < stretches->len; i++) {
		const struct stretch *stretch = &g_array_index(stretches, struct stretch, i);

		add_to_rows(rows, stretch);
		ns += stretch->ns;
		early_samples += !!(stretch->sample->flags & CUDALAT_SAMPLE_EARLY);
	}
	g_array_sort(rows, compare_lengths);

	size_t count = MIN(rows->len, MAX_ROWS);
	struct profile *profile = g_rc_box_alloc(sizeof(*profile) + count * sizeof(*profile->rows));

	*profile = (struct profile){ stretches->len, ns, early_samples, count };
	for (size_t i = 0; i < count; i++) {
		profile->rows[i] = g_array_index(rows, struct profile_row, i);
		stack_ref(profile->rows[i].python);
		stack_ref(profile->rows[i].native);
	}
	return profile;
}

const struct profile *profile_ref(const struct profile *profile)
{
	return profile ? g_rc_box_acquire((void *)profile) : NULL;
}

static void release_stacks(void *pointer)
{
	const struct profile *profile = pointer;

	for (size_t i = 0; i < profile->count; i++) {
		stack_unref(profile->rows[i].python);
		stack_unref(profile->rows[i].native);
	}
}

void profile_unref(const struct profile *profile)
{
	if (profile)
		g_rc_box_release_full((void *)profile, release_stacks);
}
