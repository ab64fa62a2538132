#include "complain.h"

#include <stdio.h>

#include "safe.h"

int complain(const char *format, ...)
{
	g_autofree char *message = FORMATTED(format);
	g_autofree char *safe = safe_text(message);

	fprintf(stderr, "cudalat: %s\n", safe);
	return STATUS_TROUBLE;
}
