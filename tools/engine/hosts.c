#include "hosts.h"

#include "model/record.h"

/* Processes of a crowded host are put together up to this many. */
#define USUAL_PART 8
/* The library describes a GPU before its first launch, or with its first device record. */
#define MOST_EVENTS_BEFORE_WORK 65536

static size_t index_at(const GArray *indexes, size_t at)
{
	return g_array_index(indexes, size_t, at);
}

static GArray *add_part(GPtrArray *parts)
{
	g_ptr_array_add(parts, g_array_new(FALSE, FALSE, sizeof(size_t)));
	return parts->pdata[parts->len - 1];
}

static GPtrArray *parts_new(void)
{
	return g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
}

static char *host_of(struct source *source, size_t index)
{
	const struct cudalat_event *event = source->next(source);
	char *key = event && event->type == CUDALAT_EVENT_PROCESS
			    ? host_key(event->process.boot_id ?: "", event->process.host, index)
			    : host_key(NULL, NULL, index);

	source->rewind(source);
	return key;
}

/* Of a set of processes that share GPUs: the first. */
static size_t leader_of(size_t *leaders, size_t at)
{
	while (leaders[at] != at)
		at = leaders[at] = leaders[leaders[at]];
	return at;
}

/* Joins the process with the earlier users of its GPUs. Returns its offset to the wall clock. */
static int64_t join_by_gpu(struct source *source, size_t at, size_t *leaders, GHashTable *users)
{
	const struct cudalat_event *event;
	int64_t offset_ns = 0;

	leaders[at] = at;
	for (size_t i = 0; i < MOST_EVENTS_BEFORE_WORK && (event = source->next(source)) &&
			   event->type != CUDALAT_EVENT_OPERATION;
	     i++) {
		void *user;

		if (event->type == CUDALAT_EVENT_CLOCK && !offset_ns)
			offset_ns =
				clamp_time(event->clock.wall_ns) - clamp_time(event->clock.at_ns);
		if (event->type != CUDALAT_EVENT_DEVICE || !event->device.uuid ||
		    !*event->device.uuid)
			continue;
		if (g_hash_table_lookup_extended(users, event->device.uuid, NULL, &user)) {
			size_t ours = leader_of(leaders, at);
			size_t theirs = leader_of(leaders, GPOINTER_TO_SIZE(user));

			leaders[MAX(ours, theirs)] = MIN(ours, theirs);
		} else {
			g_hash_table_insert(users, g_strdup(event->device.uuid),
					    GSIZE_TO_POINTER(at));
		}
	}
	source->rewind(source);
	return offset_ns;
}

/* Parts meet on the wall clock, so a host on which that was set meanwhile stays whole. */
static void divide_host(GPtrArray *parts, const struct sources *sources, GArray *host)
{
	g_autoptr(GHashTable) users = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autofree size_t *leaders = g_new(size_t, host->len);
	g_autofree size_t *sizes = g_new0(size_t, host->len);
	g_autofree GArray **part_of = g_new(GArray *, host->len);
	struct interval offsets = { END_OF_TIME, -END_OF_TIME };
	size_t taken = USUAL_PART;

	for (size_t i = 0; i < host->len; i++) {
		int64_t ns = join_by_gpu(sources->items[index_at(host, i)], i, leaders, users);

		offsets = (struct interval){ MIN(offsets.start, ns), MAX(offsets.end, ns) };
	}
	if (length(offsets) > CLOCK_SLACK_NS) {
		g_ptr_array_add(parts, g_array_ref(host));
		return;
	}
	for (size_t i = 0; i < host->len; i++)
		sizes[leader_of(leaders, i)]++;
	for (size_t i = 0; i < host->len; i++) {
		if (sizes[i] && taken + sizes[i] > USUAL_PART) {
			add_part(parts);
			taken = 0;
		}
		taken += sizes[i];
		part_of[i] =
			sizes[i] ? parts->pdata[parts->len - 1] : part_of[leader_of(leaders, i)];
		g_array_append_val(part_of[i], g_array_index(host, size_t, i));
	}
}

static int compare_parts(const void *a, const void *b)
{
	return COMPARE(index_at(*(GArray *const *)a, 0), index_at(*(GArray *const *)b, 0));
}

GPtrArray *hosts_divide(const struct sources *sources)
{
	g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GPtrArray) hosts = parts_new();
	GPtrArray *parts = parts_new();

	for (size_t i = 0; i < sources->count; i++) {
		char *key = host_of(sources->items[i], i);
		GArray *host = g_hash_table_lookup(by_key, key) ?: add_part(hosts);

		g_hash_table_insert(by_key, key, g_array_append_val(host, i));
	}
	for (size_t i = 0; i < hosts->len; i++) {
		GArray *host = hosts->pdata[i];

		if (host->len > CROWDED_HOST)
			divide_host(parts, sources, host);
		else
			g_ptr_array_add(parts, g_array_ref(host));
	}
	g_ptr_array_sort(parts, compare_parts);
	return parts;
}
