/*
 * Copies a chunk from standard input to standard output, without what identifies the machine that
 * recorded it: its name, its boot id, its GPUs' UUIDs and the folders of its paths. An event's
 * numbers stay as they are.
 */
#include <ctype.h>
#include <cudalat/packet.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define IS_FIELD(NAME, name, field) \
	(type == CUDALAT_EVENT_##NAME && offset == offsetof(struct cudalat_##name, field))

static void require(int condition)
{
	if (condition)
		return;
	fputs("scrub: this is not an intact chunk\n", stderr);
	exit(1);
}

/* Never longer than `text`. `offset` is that of the field in its event's struct. */
static char *scrub_text(char *out, const char *text, unsigned int type, size_t offset)
{
	bool is_id = IS_FIELD(DEVICE, device, uuid) || IS_FIELD(PROCESS, process, boot_id);
	char *word = out;

	if (IS_FIELD(PROCESS, process, host))
		text = strlen(text) < strlen("host") ? "" : "host";
	for (const char *at = text; *at; at++) {
		if (*at == '/' && (out == word || *word == '/'))
			out = word;
		*out++ = *at;
		if (*at == ' ' || *at == '(')
			word = out;
		if (is_id && isxdigit((unsigned char)*at))
			out[-1] = '0';
	}
	*out++ = '\0';
	return out;
}

static char *scrub_event(char *out, const char **in, const char *end, uint32_t stamp)
{
	unsigned int type = (unsigned char)**in;

	require(type < CUDALAT_EVENT_COUNT);
	struct cudalat_layout layout = cudalat_layouts[type];
	size_t bytes = sizeof(struct cudalat_event_header) + layout.number_bytes;

	require(bytes <= (size_t)(end - *in));
	memcpy(out, *in, bytes);
	/* Only CTF viewers read the stamps, which compress badly. */
	memcpy(out + offsetof(struct cudalat_event_header, stamp), &stamp, sizeof(stamp));
	out += bytes;
	*in += bytes;
	for (size_t i = 0; i < layout.texts; i++) {
		require(memchr(*in, '\0', end - *in) != NULL);
		out = scrub_text(out, *in, type, layout.number_bytes + i * sizeof(char *));
		*in += strlen(*in) + 1;
	}
	return out;
}

int main(void)
{
	static char events[CUDALAT_PACKET_MAX_BYTES];
	static struct __attribute__((packed)) {
		struct cudalat_packet_header header;
		char events[CUDALAT_PACKET_MAX_BYTES];
	} packet;

	while (fread(&packet.header, sizeof(packet.header), 1, stdin)) {
		size_t bytes = packet.header.content_bits / 8 - sizeof(packet.header);
		char *out = packet.events;

		require(bytes <= sizeof(events) && fread(events, 1, bytes, stdin) == bytes);
		for (const char *in = events; in < events + bytes;)
			out = scrub_event(out, &in, events + bytes,
					  (uint32_t)packet.header.begin_ns);
		bytes = out - (char *)&packet;
		packet.header.content_bits = packet.header.packet_bits = bytes * 8;
		packet.header.checksum = cudalat_packet_checksum(&packet, bytes);
		fwrite(&packet, bytes, 1, stdout);
	}
	return fflush(stdout) || ferror(stdout);
}
