#include "words.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#include "util/safe.h"

#define NS_PER_S 1000000000
#define SHORT_NAME_BYTES 40
#define LIST_NAME_BYTES 28

struct phrase counted(uint64_t count, const char *noun)
{
	const char *plural = g_str_has_suffix(noun, "s") ? "es" : "s";
	struct phrase phrase;

	snprintf(phrase.text, sizeof(phrase.text), "%s %s%s", format_count(count).text, noun,
		 count == 1 ? "" : plural);
	return phrase;
}

struct phrase how_often(const struct finding *finding)
{
	struct phrase phrase;

	if (finding->kind != ACCOUNT_RECURRING || !finding->of_steps)
		return counted(finding->count, finding->kind == ACCOUNT_STALL ? "stall" : "gap");
	snprintf(phrase.text, sizeof(phrase.text), "%s of %s", format_count(finding->steps).text,
		 counted(finding->of_steps, "step").text);
	return phrase;
}

const char *evidence_label(enum cause cause, enum confidence confidence)
{
	return cause == CAUSE_UNEXPLAINED ? "known" : confidence_name(confidence);
}

static struct phrase local_time(int64_t wall_ns, bool in_full)
{
	time_t seconds = wall_ns / NS_PER_S;
	int us = (int)(wall_ns % NS_PER_S / 1000);
	struct phrase phrase = { "-" };
	char clock[32];
	struct tm parts;

	if (wall_ns <= 0 || !localtime_r(&seconds, &parts))
		return phrase;
	strftime(clock, sizeof(clock), in_full ? "%F %T" : "%T", &parts);
	if (in_full)
		snprintf(phrase.text, sizeof(phrase.text), "%s.%06d %s", clock, us, parts.tm_zone);
	else
		snprintf(phrase.text, sizeof(phrase.text), "%s.%03d", clock, us / 1000);
	return phrase;
}

struct phrase time_of_day(int64_t wall_ns)
{
	return local_time(wall_ns, false);
}

struct phrase date_and_time(int64_t wall_ns)
{
	return local_time(wall_ns, true);
}

int64_t wall_time(const struct process *process, int64_t ns)
{
	int64_t wall_ns;

	if (ns == UNKNOWN_NS || process->wall_offset_ns == UNKNOWN_NS ||
	    __builtin_add_overflow(ns, process->wall_offset_ns, &wall_ns))
		return UNKNOWN_NS;
	return wall_ns;
}

struct phrase process_label(const struct process *process)
{
	struct phrase phrase;

	/* In containers, every process may be pid 1. */
	if (process->rank >= 0)
		snprintf(phrase.text, sizeof(phrase.text), "rank %d", process->rank);
	else if (*process->container)
		snprintf(phrase.text, sizeof(phrase.text), "pid %d in %.12s", process->pid,
			 process->container);
	else
		snprintf(phrase.text, sizeof(phrase.text), "pid %d", process->pid);
	return phrase;
}

char *process_description(const struct process *process)
{
	GString *text = g_string_new(process->program);

	if (process->rank >= 0)
		append_item(text, "rank %d", process->rank);
	append_item(text, "pid %d", process->pid);
	if (*process->container)
		g_string_append_printf(text, " in container %.12s", process->container);
	if (process->host_pid > 0 && process->host_pid != process->pid)
		g_string_append_printf(text, " (host pid %d)", process->host_pid);
	if (*process->host)
		g_string_append_printf(text, " on %s", process->host);
	return g_string_free(text, FALSE);
}

char *short_name(const char *name)
{
	GString *whole = g_string_new(NULL), *bare = g_string_new(NULL);
	const char *start = g_str_has_prefix(name, "void ") ? name + strlen("void ") : name;
	bool fits;
	int depth = 0;

	for (const char *at = start; *at; at++) {
		/* Parameters follow a name directly, unlike "(anonymous namespace)". */
		if (*at == '(' && depth == 0 && at > start && at[-1] != ' ' && at[-1] != ':')
			break;
		g_string_append_c(whole, *at);
		if (*at == '<')
			depth++;
		else if (*at == '>' && depth > 0)
			depth--;
		else if (depth == 0)
			g_string_append_c(bare, *at);
	}
	fits = whole->len <= SHORT_NAME_BYTES || depth > 0 || bare->len == 0;
	g_string_free(fits ? bare : whole, TRUE);
	return g_string_free(fits ? whole : bare, FALSE);
}

char *list_name(const char *name)
{
	g_autofree char *shortened = short_name(name);
	const char *start = shortened, *scope;

	while (strlen(start) > LIST_NAME_BYTES && (scope = strstr(start, "::")) &&
	       scope < start + strcspn(start, "<"))
		start = scope + strlen("::");
	return g_strdup(start);
}

/* Template arguments that lie more than `kept` deep read "...". */
static char *fold_templates(const char *text, int kept)
{
	GString *folded = g_string_new(NULL);
	int depth = 0;

	for (const char *at = text; *at; at++) {
		/* Arguments follow a name directly, unlike Python's "<module>". */
		bool opens = *at == '<' && at > text && (g_ascii_isalnum(at[-1]) || at[-1] == '_');

		depth -= *at == '>' && depth > 0;
		if (depth <= kept)
			g_string_append_c(folded, *at);
		if (opens && depth++ == kept)
			g_string_append(folded, "...");
	}
	return g_string_free(folded, FALSE);
}

char *abridge(const char *text, size_t most)
{
	g_autofree char *whole = safe_text(text);
	g_autofree char *folded = g_strdup(whole);
	const char *head_end, *tail;
	long length = g_utf8_strlen(folded, -1), room = (long)most - 3;

	for (int kept = 2; kept >= 0 && length > (long)most; kept--) {
		g_free(folded);
		folded = fold_templates(whole, kept);
		length = g_utf8_strlen(folded, -1);
	}
	if (length <= (long)most)
		return g_steal_pointer(&folded);
	head_end = g_utf8_offset_to_pointer(folded, room / 2);
	tail = g_utf8_offset_to_pointer(folded, length - (room - room / 2));
	return g_strdup_printf("%.*s...%s", (int)(head_end - folded), folded, tail);
}

char *subject_name(const struct outlier *outlier)
{
	g_autofree char *name =
		list_name(outlier->name && *outlier->name ? outlier->name : outlier->api);

	return abridge(name, NAME_CHARACTERS);
}

void append_item(GString *list, const char *format, ...)
{
	g_autofree char *item = FORMATTED(format);

	g_string_append_printf(list, "%s%s", list->len ? ", " : "", item);
}

void append_abridged(GString *text, const char *before, const char *words, size_t most)
{
	g_autofree char *part = words && *words ? abridge(words, most) : NULL;

	if (part)
		g_string_append_printf(text, "%s%s", before, part);
}
