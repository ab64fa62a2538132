#include "settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "guest.h"

struct settings settings;
const char *const mode_names[] = { "off", "calls", "light", "full", NULL };

static char complaints[7][200];
static int complaint_count;

static const char *variable(const char *name)
{
	const char *value = secure_getenv(name);

	return value && *value ? value : NULL;
}

static void reject(const char *name, const char *expected, const char *instead)
{
	snprintf(complaints[complaint_count++], sizeof(*complaints), "%s=%.40s is not %s; using %s",
		 name, variable(name), expected, instead);
}

/* `choices` ends with NULL. */
static int choose(const char *name, const char *const choices[], int usual, const char *expected)
{
	const char *value = variable(name);

	if (!value)
		return usual;
	for (int i = 0; choices[i]; i++)
		if (!strcmp(value, choices[i]))
			return i;
	reject(name, expected, choices[usual]);
	return usual;
}

static uint64_t read_size(const char *name, uint64_t usual, const char *usual_text)
{
	uint64_t size = variable(name) ? parse_size(variable(name)) : usual;

	if (size >= SMALLEST_SIZE || !variable(name))
		return size;
	reject(name, "a size of at least 4M, such as 256M, or unlimited", size ? "4M" : usual_text);
	return size ? SMALLEST_SIZE : usual;
}

static void read_output(const char *name)
{
	const char *given = variable(name);

	if (given && strlen(given) >= PATH_MAX / 2)
		reject(name, "a path under 2,048 bytes", "the current folder");
	else if (given)
		snprintf(settings.output, sizeof(settings.output), "%s", given);
}

void settings_read(void)
{
	static const char *const sinks[] = { "auto", "file", "lttng", NULL };
	static const char *const graphs[] = { "auto", "whole", "nodes", NULL };
	static const char *const clocks[] = { "realtime", "monotonic", NULL };
	static const char *const samplings[] = { "on", "no-signal", "off", NULL };
	const char *cupti = variable("CUDALAT_CUPTI");

	settings.mode = choose("CUDALAT_MODE", mode_names, MODE_FULL, "full, light, calls or off");
	settings.sink = choose("CUDALAT_SINK", sinks, SINK_AUTO, "auto, file or lttng");
	settings.graphs = choose("CUDALAT_GRAPHS", graphs, GRAPHS_AUTO, "auto, whole or nodes");
	settings.sampling =
		choose("CUDALAT_SAMPLING", samplings, SAMPLING_ON, "on, no-signal or off");
	settings.monotonic_clock = choose("CUDALAT_CLOCK", clocks, 0, "realtime or monotonic");
	settings.max_size = read_size("CUDALAT_MAX_SIZE", DEFAULT_SIZE, "1G");
	settings.max_folder_size = read_size("CUDALAT_MAX_FOLDER_SIZE", 0, "the default");
	settings.other_tool = variable("CUDA_INJECTION64_PATH");
	snprintf(settings.cupti, sizeof(settings.cupti), "%s", cupti ? cupti : "");
	read_output("CUDALAT_OUTPUT");
}

void settings_complain(void)
{
	for (int i = 0; i < complaint_count; i++)
		say("%s", complaints[i]);
}
