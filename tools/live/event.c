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

void event_set_hang(struct live_event *event, const struct finding *silence, int64_t silent_ns)
{
	static const struct finding mute = {
		.cause = CAUSE_UNEXPLAINED,
		.evidence = "its trace has stopped growing: it is stopped or frozen, cannot write, "
			    "or was killed where this watcher cannot see it",
	};

	if (!silence)
		silence = &mute;
	event->hang = (struct hang){ .silent_ns = silent_ns,
				     .cause = silence->cause,
				     .culprit = g_strdup(silence->culprit),
				     .place = g_strdup(silence->place),
				     .step = g_strdup(silence->worst_step),
				     .advice = g_strdup(silence->advice),
				     .evidence = g_strdup(silence->evidence) };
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
	g_free(event->hang.culprit);
	g_free(event->hang.place);
	g_free(event->hang.step);
	g_free(event->hang.advice);
	g_free(event->hang.evidence);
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
