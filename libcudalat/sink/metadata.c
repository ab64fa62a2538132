#include "metadata.h"

#include <stdio.h>

#include <cudalat/events.h>

#define TEXT_OF(value) #value
#define EXPANDED_TEXT_OF(value) TEXT_OF(value)

/* clang-format off */
#define INTEGERS(bits) \
	"typealias integer { size = " #bits "; align = 8; signed = false; } := uint" #bits "_t;\n" \
	"typealias integer { size = " #bits "; align = 8; signed = true; } := int" #bits "_t;\n"
#define TIME(bits) \
	"typealias integer { size = " #bits "; align = 8; map = clock.monotonic.value; }" \
	" := time" #bits "_t;\n"

static const char preamble[] =
	"/* CTF 1.8 */\n"
	INTEGERS(8) INTEGERS(16) INTEGERS(32) INTEGERS(64)
	"trace {\n"
	"\tmajor = 1;\n\tminor = 8;\n\tbyte_order = le;\n"
	"\tpacket.header := struct { uint32_t magic; };\n"
	"};\n"
	"env {\n"
	"\ttracer_name = \"cudalat\";\n"
	"\tcudalat_format = " EXPANDED_TEXT_OF(CUDALAT_FORMAT_VERSION) ";\n"
	"};\n"
	/* Without it, babeltrace2 refuses to merge the processes of one trace. */
	"clock { name = monotonic; freq = 1000000000; absolute = true; };\n"
	TIME(32) TIME(64)
	"stream {\n"
	"\tpacket.context := struct {\n"
	"\t\tuint32_t checksum;\n\t\tuint32_t format;\n\t\tuint32_t chunk;\n\t\tuint32_t index;\n"
	"\t\tuint32_t content_size;\n\t\tuint32_t packet_size;\n"
	"\t\ttime64_t timestamp_begin;\n\t\ttime64_t timestamp_end;\n"
	"\t};\n"
	"\tevent.header := struct { uint8_t id; time32_t timestamp; };\n"
	"};\n";

/* Readers drop the underscore, which lets a field be called like a keyword, such as `stream`. */
#define NUMBER(type, name) "\t\t" #type " _" #name ";\n"
#define TEXT(name) "\t\tstring _" #name ";\n"
#define DESCRIBE(NAME, name) { #name, CUDALAT_FIELDS_##name(NUMBER, TEXT) },

static const struct {
	const char *name, *fields;
} events[] = { CUDALAT_EVENTS(DESCRIBE) };

#define EVENT_FORMAT \
	"event {\n\tname = \"cudalat:%s\";\n\tid = %d;\n\tfields := struct {\n%s\t};\n};\n"
#define ADD_SIZE(NAME, name) \
	+ sizeof(EVENT_FORMAT #name CUDALAT_FIELDS_##name(NUMBER, TEXT)) /* NOLINT: one term */
/* clang-format on */

const char *metadata_text(void)
{
	static char text[sizeof(preamble) CUDALAT_EVENTS(ADD_SIZE)];
	int length = sprintf(text, "%s", preamble);

	for (int id = 0; id < CUDALAT_EVENT_COUNT; id++)
		length += sprintf(text + length, EVENT_FORMAT, events[id].name, id,
				  events[id].fields);
	return text;
}
