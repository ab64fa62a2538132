/* Why something failed, as one line that names the object and the cause. Only cmd/ prints it. */
#ifndef UTIL_ERROR_H
#define UTIL_ERROR_H

#include <stdbool.h>

struct error {
	char text[1024];
};

/* Returns false, so that a function can end with `return fail(error, ...)`. */
bool fail(struct error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
