/* Finds the verb, stores its options and runs it. */
#include <locale.h>
#include <stdio.h>
#include <string.h>

#include "cmd/cmd.h"
#include "cmd/out_of_memory.h"
#include "cmd/output.h"
#include "render/terminal.h"
#include "spawn/job.h"

static const struct verb *const verbs[] = {
	&run_verb,   &report_verb, &explain_verb, &export_verb, &diff_verb,
	&watch_verb, &top_verb,	   &attach_verb,  &doctor_verb,
};

static void print_help(void)
{
	puts("Usage: cudalat VERB [OPTION...] [OPERAND...]\n\n"
	     "Tells where a CUDA job's GPU time went, what was late, and why.\n");
	for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++)
		printf("  %-8s %-28s %s\n", verbs[i]->name, verbs[i]->operands, verbs[i]->summary);
	puts("\nStart with `cudalat run -- ./app`. `cudalat VERB --help` lists a verb's options.\n"
	     "`cudalat --library` prints the path for LD_PRELOAD, and `cudalat --version` the "
	     "version.");
}

/* GLib's own help does not wrap its lines. */
static int print_verb_help(const struct verb *verb)
{
	struct terminal terminal = terminal_for(stdout);
	struct table *options = facts_new();

	printf("Usage: cudalat %s [OPTION...] %s\n\n%s.\n\n", verb->name, verb->operands,
	       verb->summary);
	for (const GOptionEntry *option = verb->options; option->long_name; option++) {
		g_autoptr(GString) label = g_string_new(NULL);

		if (option->short_name)
			g_string_append_printf(label, "-%c, ", option->short_name);
		g_string_append_printf(label, "--%s", option->long_name);
		if (option->arg_description)
			g_string_append_printf(label, "=%s", option->arg_description);
		add_fact(options, TONE_PLAIN, label->str, "%s", option->description);
	}
	add_fact(options, TONE_PLAIN, "-h, --help", "Print this help");
	print_table(&terminal, options);
	return finish_standard_output();
}

static int run_with_options(const struct verb *verb, int argc, char **argv)
{
	g_autofree char *program = g_strconcat("cudalat ", verb->name, NULL);
	g_autoptr(GOptionContext) context = g_option_context_new(NULL);
	g_autoptr(GError) error = NULL;
	gboolean help = FALSE;
	const GOptionEntry help_options[] = {
		{ "help", 'h', 0, G_OPTION_ARG_NONE, &help, NULL, NULL },
		G_OPTION_ENTRY_NULL,
	};
	int first = 1;

	g_set_prgname(program);
	g_option_context_set_help_enabled(context, FALSE);
	g_option_context_add_main_entries(context, help_options, NULL);
	g_option_context_add_main_entries(context, verb->options, NULL);
	g_option_context_set_strict_posix(context, verb->takes_command);
	if (!g_option_context_parse(context, &argc, &argv, &error))
		return complain("%s; see `%s --help`", error->message, program);
	if (help)
		return print_verb_help(verb);
	/* GLib leaves "--" in when an operand after it looks like an option. */
	if (argc > 1 && strcmp(argv[1], "--") == 0)
		first++;
	argv[argc] = NULL;
	if (!verb->takes_command && g_strv_contains((const char *const *)argv + first, ""))
		return complain("an operand is empty; is a shell variable not set?");
	return verb->run(argv + first, (size_t)(argc - first));
}

static int print_library(void)
{
	struct error error;
	g_autofree char *library = library_path(&error);

	if (!library)
		return complain("%s", error.text);
	if (strpbrk(library, " :"))
		complain("warning: LD_PRELOAD cannot hold a space or a colon; preload through a "
			 "link to the library's folder");
	puts(library);
	return finish_standard_output();
}

static const struct verb *find_verb(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++)
		if (strcmp(name, verbs[i]->name) == 0)
			return verbs[i];
	return NULL;
}

int main(int argc, char **argv)
{
	const struct verb *verb;

	/* The character set only: numbers and messages read the same everywhere. */
	setlocale(LC_CTYPE, "");
	catch_out_of_memory();
	if (argc < 2)
		return complain("no verb given; start with `cudalat run -- ./app`, or see "
				"`cudalat --help`");
	verb = find_verb(argv[1]);
	if (verb)
		return run_with_options(verb, argc - 1, argv + 1);
	if (strcmp(argv[1], "--version") == 0)
		puts("cudalat " CUDALAT_VERSION);
	else if (strcmp(argv[1], "--library") == 0)
		return print_library();
	else if (g_strv_contains((const char *const[]){ "--help", "-h", "help", NULL }, argv[1]))
		print_help();
	else
		return complain("'%s' is not a verb; see `cudalat --help`", argv[1]);
	return finish_standard_output();
}
