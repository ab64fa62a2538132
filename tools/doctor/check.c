#include "check.h"

#include "util/safe.h"

static void clear_check(void *item)
{
	struct check *check = item;

	g_free(check->finding);
	g_free(check->remedy);
}

GArray *checks_new(void)
{
	GArray *checks = g_array_new(FALSE, FALSE, sizeof(struct check));

	g_array_set_clear_func(checks, clear_check);
	return checks;
}

void add_check(GArray *checks, const char *subject, enum verdict verdict, const char *format, ...)
{
	struct check check = { .subject = subject,
			       .verdict = verdict,
			       .finding = FORMATTED(format) };

	g_array_append_val(checks, check);
}

void add_remedy(GArray *checks, const char *format, ...)
{
	g_array_index(checks, struct check, checks->len - 1).remedy = FORMATTED(format);
}
