#include "event.h"

static struct process without_lists(const struct process *original)
{
	struct process process = *original;

	process.blind_spot_count = process.unfinished_count = process.omission_count = 0;
	process.device_count = process.setting_count = 0;
	return process;
}

struct live_event *event_new(enum event_kind kind, const struct process *process, size_t number,
			     GHashTable *texts, int64_t ns)
{
	struct live_event *event = g_rc_box_new0(struct live_event);
	bool has_time = process->wall_offset_ns != UNKNOWN_NS && is_time(ns);

	event->kind = kind;
	event->process = without_lists(process);
	event->process.index = number;
	event->wall_ns = has_time ? ns + process->wall_offset_ns : UNKNOWN_NS;
	event->texts = g_hash_table_ref(texts);
	return event;
}

void event_set_stall(struct live_event *event, struct outlier *outlier)
{
	event->original = outlier_ref(outlier);
	event->stall = *outlier;
	event->stall.process = &event->process;
	if (outlier->culprit_process) {
		event->culprit_process = without_lists(outlier->culprit_process);
		event->stall.culprit_process = &event->culprit_process;
	}
}

static const char *keep(struct live_event *event, const char *text)
{
	return text ? g_string_chunk_insert(event->own_texts, text) : NULL;
}

static void keep_threads(struct live_event *event, const struct silence *silence)
{
	size_t count = silence->thread_count;
	struct silent_thread *threads = g_memdup2(silence->threads, count * sizeof(*threads));

	for (size_t i = 0; i < count; i++) {
		threads[i].doing = keep(event, threads[i].doing);
		threads[i].place = keep(event, threads[i].place);
		threads[i].holder = keep(event, threads[i].holder);
	}
	event->hang.silence.threads = threads;
	event->hang.silence.thread_count = count;
}

/* A watcher may follow several jobs, and only the collectives' numbers tell whose peer it is. */
static bool is_absent(const struct missed_collective *missed, const struct process *process)
{
	for (size_t i = 0; i < missed->absent_count; i++)
		if (missed->absent[i] == process)
			return missed->confidence == CONFIDENCE_MEASURED;
	return false;
}

void event_set_hang(struct live_event *event, const struct analysis *analysis,
		    const struct finding *finding, int64_t silent_ns)
{
	struct hang *hang = &event->hang;

	*hang = (struct hang){
		.silence.ns = silent_ns,
		.cause = CAUSE_UNEXPLAINED,
		.evidence = "its trace has stopped growing: it is stopped or frozen, cannot write, "
			    "or was killed where this watcher cannot see it",
	};
	if (!finding)
		return;

	const struct silence *silence = &analysis->silences[finding->process->index];

	event->own_texts = g_string_chunk_new(256);
	keep_threads(event, silence);
	hang->silence.step = keep(event, silence->step);
	hang->silence.in_collective = silence->in_collective;
	hang->missed_collective = is_absent(&analysis->missed_collective, finding->process);
	hang->cause = finding->cause;
	hang->culprit = keep(event, finding->culprit);
	hang->place = keep(event, finding->place);
	hang->advice = keep(event, finding->advice);
	hang->evidence = keep(event, finding->evidence);
}

struct live_event *event_ref(struct live_event *event)
{
	return g_rc_box_acquire(event);
}

static void clear_event(void *pointer)
{
	struct live_event *event = pointer;

	g_clear_pointer(&event->original, outlier_unref);
	g_hash_table_unref(event->texts);
	g_clear_pointer(&event->own_texts, g_string_chunk_free);
	g_free(event->hang.silence.threads);
}

void event_unref(struct live_event *event)
{
	g_rc_box_release_full(event, clear_event);
}

const char *event_name(enum event_kind kind)
{
	static const char *const names[] = { "started", "stall", "hang", "resumed", "ended" };

	return names[kind];
}
