/* Where the doctor's experiments run: a scratch folder, and an environment for each mode. */
#ifndef DOCTOR_LAB_H
#define DOCTOR_LAB_H

#include <stdint.h>

#include "util/error.h"

enum tracing {
	UNTRACED,
	TRACED_OFF,
	TRACED_CALLS,
	TRACED_LIGHT,
	TRACED_FULL,
	TRACING_COUNT
};

/* As CUDALAT_MODE takes them. */
extern const char *const tracing_names[TRACING_COUNT];

struct lab {
	char *scratch;
	char *trace;	  /* where a traced process records */
	char *companions; /* the folder of the probe and of the LTTng provider */
	char **environments[TRACING_COUNT];
	int64_t timeout_ns; /* for each probe */
};

/* While it is open, a fatal signal only interrupts the work; closing tidies up and then dies. */
bool lab_open(struct lab *lab, int64_t timeout_ns, struct error *error);
void lab_close(struct lab *lab);
bool lab_is_interrupted(void);

void lab_remove_trace(const struct lab *lab);

#endif
