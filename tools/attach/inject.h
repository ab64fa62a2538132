/* Puts the library into a process that was started without it. */
#ifndef ATTACH_INJECT_H
#define ATTACH_INJECT_H

#include "target.h"

/*
 * Has a new thread of the target load `library` and call its CONTROL_ENTRY, and returns without
 * waiting for that. The result is a descriptor for injection_failure(), or -1.
 */
int inject(const struct target *target, const char *library, struct error *error);

/* What the target's loader said if it has failed, or else NULL. g_free() it. */
char *injection_failure(int injection);

#endif
