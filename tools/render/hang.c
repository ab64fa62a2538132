#include "hang.h"

#include "json_parts.h"
#include "words.h"

#define NAME_LENGTH 60
#define PLACE_LENGTH 100
#define ABSENT_LISTED 4

char *silent_thread_text(const struct silent_thread *thread, size_t place_characters)
{
	GString *text = g_string_new(NULL);

	g_string_printf(text, "thread %d", thread->tid);
	if (thread->name) {
		append_abridged(text, " (", thread->name, NAME_LENGTH);
		g_string_append_c(text, ')');
	}
	if (thread->api)
		append_abridged(text, " is in ", thread->api, NAME_LENGTH);
	else
		append_abridged(text, " ", thread->doing, place_characters);
	append_abridged(text, " at ", thread->place, place_characters);
	append_abridged(text,
			thread->is_deadlock	  ? ", in a deadlock with "
			: thread->holder_is_guess ? ", perhaps for "
						  : ", held up by ",
			thread->holder, 2 * place_characters);
	return g_string_free(text, FALSE);
}

static void say_absent(GString *text, const struct missed_collective *missed)
{
	g_autofree char *name = missed->name ? list_name(missed->name) : NULL;

	for (size_t i = 0; i < MIN(missed->absent_count, ABSENT_LISTED); i++)
		g_string_append_printf(text, "%s%s", i ? ", " : "",
				       process_label(missed->absent[i]).text);
	if (missed->absent_count > ABSENT_LISTED)
		g_string_append_printf(text, " and %zu more", missed->absent_count - ABSENT_LISTED);
	g_string_append(text, " did not reach the collective");
	if (name) {
		append_abridged(text, " (", name, NAME_LENGTH);
		g_string_append_c(text, ')');
	}
	g_string_append_printf(text, " in which %s wait%s; ",
			       counted(missed->waiting, "other rank").text,
			       missed->waiting == 1 ? "s" : "");
}

void say_hang(GString *text, const struct analysis *analysis)
{
	const struct silence *silence = &analysis->silence;
	const struct missed_collective *missed = &analysis->missed_collective;

	g_string_append(text, "The job hangs, or died in a stall: ");
	if (missed->absent_count)
		say_absent(text, missed);
	g_string_append_printf(
		text, "%s was %s for at least %s",
		analysis->process_count > 1 ? process_label(silence->process).text : "it",
		silence->in_call ? "stuck" : "silent", format_duration(silence->ns).text);
	if (silence->thread_count) {
		g_autofree char *thread = silent_thread_text(silence->threads, PLACE_LENGTH);

		append_abridged(text, ", in ", silence->step, NAME_LENGTH);
		g_string_append_printf(text, "; %s", thread);
	} else {
		append_abridged(text, silence->in_call ? " in " : " after ", silence->api,
				NAME_LENGTH);
		append_abridged(text, ", in ", silence->step, NAME_LENGTH);
		append_abridged(text, "; its last launch was at ", silence->place, PLACE_LENGTH);
	}
	if (missed->waiting > 1 && !missed->absent_count)
		g_string_append_printf(text, "; %zu ranks wait in a collective", missed->waiting);
}

void say_start(GString *text, const struct analysis *analysis)
{
	const struct silence *silence = analysis->starting;
	g_autofree char *thread = silent_thread_text(silence->threads, PLACE_LENGTH);

	g_string_append_printf(
		text, "No loop has begun, and %s has launched nothing for at least %s; %s",
		analysis->process_count > 1 ? process_label(silence->process).text : "the job",
		format_duration(silence->ns).text, thread);
}

/* Returns how many threads it has from `first` on. */
static size_t add_threads(struct table *facts, const struct silence *silence, size_t first,
			  size_t most)
{
	for (size_t i = first; i < silence->thread_count && table_rows(facts) < most; i++) {
		const struct silent_thread *thread = &silence->threads[i];
		g_autofree char *text = silent_thread_text(thread, NAME_CHARACTERS);

		add_fact(facts, TONE_PLAIN, i > first ? "" : process_label(silence->process).text,
			 "for %s, %s", format_duration(thread->ns).text, text);
	}
	return silence->thread_count - MIN(first, silence->thread_count);
}

struct table *hang_facts(const struct analysis *analysis, size_t most)
{
	const struct silence *first = &analysis->silence;
	struct table *facts = facts_new();
	/* The verdict has the first thread. */
	size_t count = first->process ? add_threads(facts, first, 1, most) : 0;

	for (size_t i = 0; first->process && i < analysis->process_count; i++)
		if (analysis->silences[i].is_hang && i != first->process->index)
			count += add_threads(facts, &analysis->silences[i], 0, most);
	if (count > most)
		add_fact(facts, TONE_QUIET, "", "and %s, which --json lists",
			 counted(count - most, "more thread").text);
	return facts;
}

void json_silent_threads(yajl_gen json, const struct silence *silence)
{
	json_array(json, "threads");
	for (size_t i = 0; i < silence->thread_count; i++) {
		const struct silent_thread *thread = &silence->threads[i];

		json_object(json, NULL);
		json_index(json, "tid", thread->tid);
		json_text(json, "name", thread->name);
		json_ns(json, "silent_ns", thread->ns);
		json_text(json, "api", thread->api);
		json_text(json, "state", thread->doing);
		json_text(json, "place", thread->place);
		json_text(json, "holder", thread->holder);
		json_bool(json, "holder_is_guess", thread->holder_is_guess);
		json_bool(json, "deadlock", thread->is_deadlock);
		json_count(json, "samples", thread->samples);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_silence(yajl_gen json, const struct silence *silence)
{
	json_object(json, NULL);
	json_owner(json, silence->process);
	json_ns(json, "silent_ns", silence->ns);
	json_text(json, "api", silence->api);
	json_bool(json, "in_call", silence->in_call);
	json_bool(json, "in_collective", silence->in_collective);
	json_text(json, "step", silence->step);
	json_text(json, "last_launch", silence->place);
	json_silent_threads(json, silence);
	json_end_object(json);
}

void json_hang(yajl_gen json, const struct analysis *analysis)
{
	const struct missed_collective *missed = &analysis->missed_collective;

	if (!analysis->silence.process) {
		json_null(json, "hang");
		return;
	}
	json_object(json, "hang");
	json_array(json, "silent");
	for (size_t i = 0; i < analysis->process_count; i++)
		if (analysis->silences[i].is_hang)
			write_silence(json, &analysis->silences[i]);
	json_end_array(json);
	json_text(json, "collective", missed->name);
	json_array(json, "absent");
	for (size_t i = 0; i < missed->absent_count; i++) {
		json_object(json, NULL);
		json_owner(json, missed->absent[i]);
		json_text(json, "confidence", confidence_name(missed->confidence));
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}
