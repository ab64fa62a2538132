/* What the doctor found about each subject. */
#ifndef DOCTOR_CHECK_H
#define DOCTOR_CHECK_H

#include <glib.h>

enum verdict {
	VERDICT_OK,
	VERDICT_NOTE,	 /* tracing works, but something optional does not, or the job may suffer */
	VERDICT_PROBLEM, /* tracing does not work as it should */
	VERDICT_UNKNOWN,
};

struct check {
	const char *subject;
	enum verdict verdict;
	char *finding;
	char *remedy; /* or NULL */
};

/* An array of struct check. */
GArray *checks_new(void);

void add_check(GArray *checks, const char *subject, enum verdict verdict, const char *format, ...)
	G_GNUC_PRINTF(4, 5);
/* To the check just added. */
void add_remedy(GArray *checks, const char *format, ...) G_GNUC_PRINTF(2, 3);

#endif
