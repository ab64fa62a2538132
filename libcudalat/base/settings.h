/* The CUDALAT_* variables, read once when the library is loaded. */
#ifndef BASE_SETTINGS_H
#define BASE_SETTINGS_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/size.h"

enum mode {
	MODE_OFF,
	MODE_CALLS,
	MODE_LIGHT,
	MODE_FULL,
};

enum sink {
	SINK_AUTO,
	SINK_FILE,
	SINK_LTTNG,
};

enum graphs {
	GRAPHS_AUTO,
	GRAPHS_WHOLE,
	GRAPHS_NODES,
};

enum sampling {
	SAMPLING_ON,
	SAMPLING_NO_SIGNAL,
	SAMPLING_OFF,
};

struct settings {
	enum mode mode;
	enum sink sink;
	uint64_t max_size;
	uint64_t max_folder_size; /* 0 unless it is set */
	enum graphs graphs;
	enum sampling sampling;
	bool monotonic_clock;
	bool other_tool;       /* one that the driver itself will inject, such as Nsight */
	char output[PATH_MAX]; /* as given; see output_folder.h */
	char cupti[PATH_MAX];
};

extern struct settings settings;
extern const char *const mode_names[];

void settings_read(void);

/* Names each bad value. This waits for CUDA to start, as other processes must stay silent. */
void settings_complain(void);

#endif
