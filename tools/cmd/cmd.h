/* What the verbs share: their description and their options. */
#ifndef CMD_CMD_H
#define CMD_CMD_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "util/complain.h"

struct verb {
	const char *name;
	const char *operands;
	const char *summary;
	/* Ends with G_OPTION_ENTRY_NULL. */
	const GOptionEntry *options;
	/* The operands are a command, whose options are its own. */
	bool takes_command;
	/* Called with the options stored; `operands` ends with NULL. Returns the exit status. */
	int (*run)(char **operands, size_t count);
};

/*
 * Values are stored as typed, in a `char *`, for the option_*() functions below to check.
 *
 * `help` is the option's only description, with its default: --help wraps it, completion reads
 * that, and `make manual` copies it into the man page and docs/reference.md.
 */
#define VALUE_OPTION(name, letter, text, placeholder, help)                     \
	{                                                                       \
		name, letter, 0, G_OPTION_ARG_FILENAME, text, help, placeholder \
	}
#define FLAG_OPTION(name, flag, help)                           \
	{                                                       \
		name, 0, 0, G_OPTION_ARG_NONE, flag, help, NULL \
	}

#define MAX_SIZE_HELP "The disk bound for each process: at least 4M, or unlimited; by default 1G"

extern const struct verb run_verb, report_verb, explain_verb, export_verb, diff_verb;
extern const struct verb watch_verb, top_verb, attach_verb, doctor_verb;

/* Each complains of a bad `text`. If it is NULL, the option was not given and the result stays. */
bool option_duration(const char *option, const char *text, int64_t *ns);
bool option_count(const char *option, const char *text, uint64_t *count);
bool option_max_size(const char *text, uint64_t *bytes);
/* `choices` is such as "full|calls|off". `index` may be NULL. */
bool option_choice(const char *option, const char *text, const char *choices, unsigned int *index);

/* The absolute path of a new dated trace folder in the current one; it is not made. g_free() it. */
char *new_trace_path(void);

/* Prints the usual text report on standard output, or complains. Returns the exit status. */
int report_traces(char *const paths[], size_t count);

#endif
