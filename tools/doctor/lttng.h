/* Whether the library could send events to LTTng. No daemon is contacted. */
#ifndef DOCTOR_LTTNG_H
#define DOCTOR_LTTNG_H

#include "check.h"
#include "lab.h"

void check_lttng(GArray *checks, const struct lab *lab);

#endif
