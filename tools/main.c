/* Finds the verb, stores its options and runs it. */
#include <locale.h>
#include <stdio.h>
#include <string.h>

#include "cmd/cmd.h"
#include "cmd/output.h"

static const struct verb *const verbs[] = {
	&run_verb,  &report_verb, &explain_verb, &export_verb,
	&diff_verb, &attach_verb, &doctor_verb,
};

static void print_help(void)
{
	puts("Usage: cudalat VERB [OPTION...] [OPERAND...]\n\n"
	     "Tells which launch of a CUDA job was late, by how much, and why.\n");
	for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++)
		printf("  %-8s %-28s %s\n", verbs[i]->name, verbs[i]->operands, verbs[i]->summary);
	puts("\nStart with `cudalat run -- ./app`. `cudalat VERB --help` lists a verb's options.");
}

static int run_with_options(const struct verb *verb, int argc, char **argv)
{
	g_autofree char *program = g_strconcat("cudalat ", verb->name, NULL);
	g_autoptr(GOptionContext) context = g_option_context_new(verb->operands);
	g_autoptr(GError) error = NULL;
	int first = 1;

	g_set_prgname(program);
	g_option_context_set_summary(context, verb->summary);
	g_option_context_add_main_entries(context, verb->options, NULL);
	g_option_context_set_strict_posix(context, verb->takes_command);
	if (!g_option_context_parse(context, &argc, &argv, &error))
		return complain("%s; see `%s --help`", error->message, program);
	/* GLib leaves "--" in when an operand after it looks like an option. */
	if (argc > 1 && strcmp(argv[1], "--") == 0)
		first++;
	argv[argc] = NULL;
	return verb->run(argv + first, (size_t)(argc - first));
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
	if (argc < 2)
		return complain("no verb given; start with `cudalat run -- ./app`, or see "
				"`cudalat --help`");
	verb = find_verb(argv[1]);
	if (verb)
		return run_with_options(verb, argc - 1, argv + 1);
	if (strcmp(argv[1], "--version") == 0)
		puts("cudalat " CUDALAT_VERSION);
	else if (g_strv_contains((const char *const[]){ "--help", "-h", "help", NULL }, argv[1]))
		print_help();
	else
		return complain("'%s' is not a verb; see `cudalat --help`", argv[1]);
	return finish_standard_output();
}
