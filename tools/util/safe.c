#include "safe.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

static bool is_visible(gunichar character)
{
	GUnicodeType type = g_unichar_type(character);

	return g_unichar_isprint(character) && type != G_UNICODE_LINE_SEPARATOR &&
	       type != G_UNICODE_PARAGRAPH_SEPARATOR;
}

char *safe_text(const char *text)
{
	GString *safe = g_string_sized_new(strlen(text));

	while (*text) {
		unsigned char byte = (unsigned char)*text;
		gunichar character;

		if (g_ascii_isprint(byte)) {
			g_string_append_c(safe, *text++);
			continue;
		}
		character = g_utf8_get_char_validated(text, -1);
		if (byte < 0x80 || !g_unichar_validate(character)) {
			g_string_append_printf(safe, "\\x%02x", byte);
			text++;
			continue;
		}
		if (is_visible(character))
			g_string_append_unichar(safe, character);
		else
			g_string_append_printf(safe, character > 0xffff ? "\\U%08x" : "\\u%04x",
					       character);
		text = g_utf8_next_char(text);
	}
	return g_string_free(safe, FALSE);
}

char *end_at_character(char *text)
{
	char *end = text + strlen(text), *last = g_utf8_find_prev_char(text, end);

	if (last && last + g_utf8_skip[(unsigned char)*last] > end)
		*last = '\0';
	return text;
}

int whole_characters(const char *text, int most)
{
	int bytes = text ? (int)strnlen(text, (size_t)most) : 0;

	while (bytes > 0 && (text[bytes] & 0xc0) == 0x80)
		bytes--;
	return bytes;
}
