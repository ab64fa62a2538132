/* Text from a trace or a job, made harmless. All output passes through here. */
#ifndef UTIL_SAFE_H
#define UTIL_SAFE_H

#include <glib.h>

/* In a function like printf(): its arguments as text, not yet safe. Free it with g_free(). */
#define FORMATTED(format)                                           \
	({                                                          \
		va_list values;                                     \
		va_start(values, format);                           \
		char *formatted = g_strdup_vprintf(format, values); \
		va_end(values);                                     \
		formatted;                                          \
	})

/*
 * Valid UTF-8 on one line. Stray bytes, controls and invisible formatting characters are spelt out,
 * as \x1b or \u202e. Free it with g_free().
 */
char *safe_text(const char *text);

/* For text that was cut at a number of bytes: ends it before a character that the cut split. */
char *end_at_character(char *text);
/* How many bytes to keep so as to have at most `most`, and split no character. 0 for NULL. */
int whole_characters(const char *text, int most);

#endif
