/* Chooses the scenario. */
#include <string.h>

#include "job.h"

#define MAX_NUMBERS 8

extern const struct scenario __start_scenarios[], __stop_scenarios[];

void tell_test(const char *word)
{
	puts(word);
	fflush(stdout);
}

void await_test(const char *word)
{
	tell_test(word);
	for (int c = 0; c != '\n' && c != EOF;)
		c = getchar();
}

int main(int argc, char **argv)
{
	long numbers[MAX_NUMBERS] = { 0 };

	EXPECT(argc >= 2 && argc - 2 <= MAX_NUMBERS);
	for (int i = 2; i < argc; i++)
		numbers[i - 2] = strtol(argv[i], NULL, 0);
	for (const struct scenario *scenario = __start_scenarios; scenario < __stop_scenarios;
	     scenario++) {
		if (!strcmp(scenario->name, argv[1])) {
			scenario->run(numbers);
			return 0;
		}
	}
	fprintf(stderr, "no scenario is named %s\n", argv[1]);
	return 2;
}
