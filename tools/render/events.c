#include "events.h"

#include "explanation.h"
#include "hang.h"
#include "json_writer.h"
#include "model/place.h"
#include "util/safe.h"
#include "words.h"

#define CULPRIT_CHARACTERS 60
#define PLACE_CHARACTERS 100

static void say_stall(GString *line, struct symbols *symbols, const struct outlier *stall)
{
	g_autofree char *name = subject_name(stall);
	g_autofree char *place =
		stall->culprit_stack
			? place_text(symbols, culprit_process(stall), stall->culprit_stack)
			: place_text(symbols, stall->process, stall->stack);

	g_string_append_printf(line, "%s  %s", format_duration(stall->lost_ns).text,
			       cause_name(stall->cause));
	append_abridged(line, ": ", stall->culprit, CULPRIT_CHARACTERS);
	append_abridged(line, ", at ", place ? place : name, PLACE_CHARACTERS);
	append_abridged(line, ", in ", stall->step, CULPRIT_CHARACTERS);
}

static const char *collective_text(const struct hang *hang)
{
	if (hang->missed_collective)
		return "it did not reach the collective in which other ranks wait";
	return hang->silence.in_collective ? "it waits in a collective" : NULL;
}

static void say_silence(GString *line, const struct hang *hang)
{
	const struct silence *silence = &hang->silence;

	g_string_append_printf(line, "silent for %s", format_duration(silence->ns).text);
	append_abridged(line, ", in ", silence->step, CULPRIT_CHARACTERS);
	append_abridged(line, "; ", collective_text(hang), PLACE_CHARACTERS);
	if (silence->thread_count) {
		g_autofree char *thread = silent_thread_text(silence->threads, PLACE_CHARACTERS);

		g_string_append_printf(line, "; %s", thread);
		return;
	}
	append_abridged(line, "; in ", hang->culprit, CULPRIT_CHARACTERS);
	append_abridged(line, "; at ", hang->place, PLACE_CHARACTERS);
	g_string_append_printf(line, "; %s", hang->evidence);
}

char *event_line(struct symbols *symbols, const struct live_event *event)
{
	g_autoptr(GString) line = g_string_new(NULL);
	g_autofree char *description = NULL;

	g_string_printf(line, "%s  %-7s  %s  ", time_of_day(event->wall_ns).text,
			event_name(event->kind), process_label(&event->process).text);
	switch (event->kind) {
	case EVENT_STARTED:
		description = process_description(&event->process);
		g_string_append(line, description);
		break;
	case EVENT_STALL:
		say_stall(line, symbols, &event->stall);
		break;
	case EVENT_HANG:
		say_silence(line, &event->hang);
		break;
	case EVENT_RESUMED:
		g_string_append(line, "no longer hangs");
		break;
	case EVENT_ENDED:
		g_string_append(line, counted(event->process.totals.operations, "operation").text);
		if (!event->process.clean_end && !event->process.imported)
			g_string_append(line, "; it was killed, or its trace breaks off");
		break;
	}
	return safe_text(line->str);
}

static void write_hang(yajl_gen json, const struct hang *hang)
{
	json_ns(json, "silent_ns", hang->silence.ns);
	json_text(json, "cause", cause_name(hang->cause));
	json_text(json, "culprit", hang->culprit);
	json_text(json, "place", hang->place);
	json_text(json, "step", hang->silence.step);
	json_text(json, "evidence", hang->evidence);
	json_text(json, "advice", hang->advice);
	json_bool(json, "in_collective", hang->silence.in_collective);
	json_bool(json, "missed_collective", hang->missed_collective);
	json_silent_threads(json, &hang->silence);
}

void event_json(struct symbols *symbols, FILE *file, const struct live_event *event)
{
	const struct process *process = &event->process;
	const struct report report = { .symbols = symbols };
	yajl_gen json = json_begin(file, false);

	json_text(json, "event", event_name(event->kind));
	json_text(json, "program", process->program);
	json_text(json, "host", process->host);
	json_text(json, "container", process->container);
	json_text(json, "path", process->path);
	if (event->kind == EVENT_STALL) {
		json_outlier(json, &report, &event->stall);
	} else {
		json_count(json, "process", process->index);
		json_index(json, "pid", process->pid);
		json_index(json, "rank", process->rank);
		json_ns(json, "time_ns", event->wall_ns);
	}
	if (event->kind == EVENT_HANG)
		write_hang(json, &event->hang);
	if (event->kind == EVENT_ENDED)
		json_bool(json, "clean_end", process->clean_end);
	json_finish(json);
	fputc('\n', file);
}

static void print_hang(struct terminal *terminal, const struct live_event *event)
{
	const struct hang *hang = &event->hang;
	g_autofree char *description = process_description(&event->process);
	struct table *facts = facts_new();

	print_heading(terminal, "Hang", "silent for at least %s, since %s",
		      format_duration(hang->silence.ns).text, date_and_time(event->wall_ns).text);
	add_fact(facts, TONE_PLAIN, "cause", "%s: %s", cause_name(hang->cause), hang->evidence);
	if (hang->culprit)
		add_abridged(facts, "culprit", hang->culprit);
	if (hang->place)
		add_abridged(facts, "at", hang->place);
	if (hang->silence.step)
		add_abridged(facts, "in", hang->silence.step);
	if (collective_text(hang))
		add_fact(facts, TONE_PLAIN, "ranks", "%s", collective_text(hang));
	for (size_t i = 0; i < hang->silence.thread_count; i++) {
		g_autofree char *thread =
			silent_thread_text(&hang->silence.threads[i], NAME_CHARACTERS);

		add_fact(facts, TONE_PLAIN, i ? "" : "threads", "%s", thread);
	}
	if (hang->advice)
		add_fact(facts, TONE_PLAIN, "try", "%s", hang->advice);
	add_abridged(facts, "process", description);
	print_table(terminal, facts);
}

void event_details(struct symbols *symbols, struct terminal *terminal,
		   const struct live_event *event)
{
	const struct outlier *stall = &event->stall;
	const struct report report = { .symbols = symbols };
	g_autofree char *headline = NULL;

	if (event->kind == EVENT_HANG) {
		print_hang(terminal, event);
		return;
	}
	headline = outlier_headline(stall);
	print_heading(terminal, "Stall", "%s", headline);
	print_table(terminal, cause_facts(&report, stall));
	print_table_apart(terminal, part_table(stall));
	print_table_apart(terminal, suspect_table(stall));
	print_table_apart(terminal, place_facts(stall));
	print_table_apart(terminal, stack_facts(&report, stall));
}
