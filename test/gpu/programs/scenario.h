/* For programs that do one of several things, named by their first argument. */
#ifndef GPU_SCENARIO_H
#define GPU_SCENARIO_H

#include "example.h"

struct scenario {
	const char *name;
	void (*run)(void);
};

/* `scenarios` ends with an empty one. */
static inline const struct scenario *choose_scenario(const struct scenario *scenarios, int argc,
						     char **argv)
{
	for (const struct scenario *scenario = scenarios; argc == 2 && scenario->name; scenario++)
		if (!strcmp(argv[1], scenario->name))
			return scenario;
	fprintf(stderr, "%s takes one of:\n", argv[0]);
	for (; scenarios->name; scenarios++)
		fprintf(stderr, "  %s\n", scenarios->name);
	exit(2);
}

#endif
