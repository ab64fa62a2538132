/* Takes the library's notes on what a trace lacks out of a process's settings. */
#include "libcudalat/common/notes.h"

#include <string.h>

#include "parts.h"

static const char *after(const char *text, const char *prefix)
{
	return g_str_has_prefix(text, prefix) ? text + strlen(prefix) : NULL;
}

/* A pid means one process only within a host and a container. */
static bool share_pids(const struct process *a, const struct process *b)
{
	return !strcmp(a->host, b->host) && !strcmp(a->container, b->container);
}

/* An attach may have recorded it after all. */
static bool is_traced(const struct analysis *analysis, const struct untraced *child)
{
	for (size_t i = 0; i < analysis->process_count; i++)
		if (analysis->processes[i]->pid == child->pid &&
		    share_pids(analysis->processes[i], child->seen_by))
			return true;
	return false;
}

static void add_untraced(struct analysis *analysis, size_t seen_by, const char *pid,
			 const char *value)
{
	const char *gpu = after(value, NOTE_USED_GPU), *driver = after(value, NOTE_LOADED_DRIVER);
	int64_t number = g_ascii_strtoll(pid, NULL, 10);
	struct untraced child = { (int32_t)number, gpu != NULL, NULL,
				  analysis->processes[seen_by] };

	if ((!gpu && !driver) || number <= 0 || number > INT32_MAX || is_traced(analysis, &child))
		return;
	/* Each of its ancestors may have seen it. */
	for (size_t i = 0; i < analysis->untraced_count; i++) {
		struct untraced *known = &analysis->untraced[i];

		if (known->pid == child.pid && share_pids(known->seen_by, child.seen_by)) {
			known->used_gpu |= child.used_gpu;
			return;
		}
	}
	if (analysis->untraced_count == ANALYSIS_MAX_UNTRACED)
		return;
	child.program = g_string_chunk_insert(analysis->own_texts, gpu ? gpu : driver);
	analysis->untraced =
		g_renew(struct untraced, analysis->untraced, analysis->untraced_count + 1);
	analysis->untraced[analysis->untraced_count++] = child;
}

void analysis_add_untraced(struct analysis *analysis, size_t seen_by, const char *pid,
			   const char *value)
{
	add_untraced(analysis, seen_by, pid, value);
	g_array_unref(analysis->warnings);
	analysis->warnings = warnings_find(analysis);
}

static void add_omission(struct process *process, const char *what, const char *reason)
{
	process->omissions =
		g_renew(struct omission, process->omissions, process->omission_count + 1);
	process->omissions[process->omission_count++] = (struct omission){ what, reason };
}

/* Each process of a folder has its count. */
static void note_removed(struct analysis *analysis, const char *value)
{
	char *rest;
	uint64_t count = g_ascii_strtoull(value, &rest, 10);

	if (count <= analysis->removed)
		return;
	analysis->removed = count;
	analysis->removed_bytes = g_ascii_strtoull(rest, NULL, 10);
}

void notes_summarize(struct analysis *analysis, struct process *process, const struct order *order)
{
	const struct catalog *catalog = &order->model->catalog;

	process->settings = g_new(struct setting, catalog->settings->len);
	for (size_t i = 0; i < catalog->settings->len; i++) {
		const struct setting *setting =
			&g_array_index(catalog->settings, struct setting, i);
		const char *what = after(setting->name, NOTE_INCOMPLETE);
		const char *pid = after(setting->name, NOTE_UNTRACED);

		if (what)
			add_omission(process, what, setting->value);
		else if (!g_strcmp0(setting->name, NOTE_REMOVED))
			note_removed(analysis, setting->value);
		else if (pid)
			add_untraced(analysis, process->index, pid, setting->value);
		else
			process->settings[process->setting_count++] = *setting;
	}
	if (catalog->missed_evicted)
		add_omission(process, "kernel names",
			     "there were so many that idle ones were forgotten, and some of those "
			     "ran again");
	if (order->marks.too_many_names)
		add_omission(process, "steps",
			     "more than 256 different names; later ones have no distribution");
	if (order->marks.too_many_open)
		add_omission(process, "ranges",
			     "more than 256 were open at once; the oldest were forgotten");
}
