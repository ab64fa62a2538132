#include "text.h"

#include <string.h>

#include <cudalat/packet.h>

#include "intern.h"
#include "omission.h"

INTERN_TABLE_FOR(texts, 1U << 15, 2 << 20);
INTERN_TABLE_FOR(kernel_names, MAX_KERNELS, 5 << 20);

static uint32_t keep(const struct intern_table *table, const char *text, size_t most_bytes,
		     struct omission *full)
{
	const struct interned *entry = intern(table, text, strnlen(text, most_bytes - 1));

	if (!entry)
		omission_note(full);
	return entry ? entry->id : 0;
}

uint32_t text_keep(const char *text)
{
	static struct omission full = OMISSION(
		"Python's names",
		"the job has more functions and files than cudalat keeps; new ones are blank");

	return keep(&texts, text, TEXT_BYTES, &full);
}

const char *text_of(uint32_t id)
{
	const struct interned *entry = intern_by_id(&texts, id);

	return entry ? entry->bytes : "";
}

uint32_t kernel_name_keep(const char *name)
{
	static struct omission full =
		OMISSION("kernel names", "the job has more than cudalat keeps; new ones are blank");

	return name && *name ? keep(&kernel_names, name, CUDALAT_TEXT_MAX_BYTES, &full) : 0;
}

const char *kernel_name_of(uint32_t id)
{
	return intern_by_id(&kernel_names, id)->bytes;
}

/* libc converts only by the job's locale, or through iconv, which allocates and loads modules. */
static char *put_utf8(char *out, uint32_t point)
{
	static const uint8_t lead[] = { 0, 0xc0, 0xe0, 0xf0 };
	int trailing;

	if (point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
		point = 0xfffd;
	trailing = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
	*out++ = (char)(lead[trailing] | point >> 6 * trailing);
	while (trailing--)
		*out++ = (char)(0x80 | (point >> 6 * trailing & 0x3f));
	return out;
}

const char *text_encode(char text[TEXT_BYTES], const void *points, size_t count, size_t width)
{
	char *out = text;

	for (size_t i = 0; i < count && out + 4 < text + TEXT_BYTES; i++)
		out = put_utf8(out, width == 1	 ? ((const uint8_t *)points)[i]
				    : width == 2 ? ((const uint16_t *)points)[i]
						 : ((const uint32_t *)points)[i]);
	*out = '\0';
	return text;
}
