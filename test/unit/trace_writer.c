#include "trace_writer.h"

#include <stdio.h>

#include <glib.h>

#include "common/encode.h"

/* A packet ends past this, as the library's do. */
#define FULL_PACKET_BYTES (256u << 10)

struct trace_writer {
	char *folder;
	FILE *file;
	struct cudalat_packet_header header;
	int64_t clock_ns;
	GByteArray *packet;
};

static void must(gboolean held, const char *folder)
{
	if (!held)
		g_error("cannot write a trace in %s", folder);
}

struct trace_writer *trace_writer_new(const char *folder)
{
	struct trace_writer *writer = g_new0(struct trace_writer, 1);
	g_autofree char *path = g_build_filename(folder, "metadata", NULL);
	g_autofree char *text = g_strdup_printf(
		"/* CTF 1.8 */\nenv {\n\ttracer_name = \"cudalat\";\n\tcudalat_format = %d;\n};\n",
		CUDALAT_FORMAT_VERSION);

	must(!g_mkdir_with_parents(folder, 0700), folder);
	must(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL),
	     folder);
	writer->folder = g_strdup(folder);
	writer->packet = g_byte_array_set_size(g_byte_array_new(), sizeof(writer->header));
	writer->header.magic = CUDALAT_PACKET_MAGIC;
	writer->header.format = CUDALAT_FORMAT_VERSION;
	return writer;
}

void trace_writer_end_packet(struct trace_writer *writer)
{
	struct cudalat_packet_header *header = &writer->header;
	GByteArray *packet = writer->packet;

	if (packet->len == sizeof(*header))
		return;
	if (!writer->file) {
		g_autofree char *path =
			g_strdup_printf("%s/" CUDALAT_CHUNK_NAME, writer->folder, header->chunk);

		writer->file = fopen(path, "w");
		must(writer->file != NULL, writer->folder);
	}
	header->content_bits = header->packet_bits = packet->len * 8;
	memcpy(packet->data, header, sizeof(*header));
	header->checksum = cudalat_packet_checksum(packet->data, packet->len);
	memcpy(packet->data, header, sizeof(*header));
	must(fwrite(packet->data, packet->len, 1, writer->file) && !fflush(writer->file),
	     writer->folder);
	g_byte_array_set_size(packet, sizeof(*header));
	header->index++;
}

void trace_writer_add(struct trace_writer *writer, const struct cudalat_event *event)
{
	size_t bound = encode_bound(event->type, &event->process), at;

	if (writer->packet->len > FULL_PACKET_BYTES)
		trace_writer_end_packet(writer);
	if (event->type == CUDALAT_EVENT_CALL)
		writer->header.end_ns = MAX(writer->header.end_ns, event->call.exit_ns);
	if (event->type == CUDALAT_EVENT_PROCESS)
		writer->header.end_ns = MAX(writer->header.end_ns, event->process.began_ns);
	if (event->type == CUDALAT_EVENT_CLOCK)
		writer->header.end_ns = MAX(writer->header.end_ns, event->clock.at_ns);
	at = writer->packet->len;
	if (at == sizeof(writer->header))
		writer->header.begin_ns = writer->clock_ns = writer->header.end_ns;
	g_byte_array_set_size(writer->packet, at + bound);
	at += encode_event((char *)writer->packet->data + at, bound, &writer->clock_ns,
			   writer->header.end_ns, event->type, &event->process);
	g_byte_array_set_size(writer->packet, at);
}

void trace_writer_start_chunk(struct trace_writer *writer, uint32_t number)
{
	trace_writer_end_packet(writer);
	must(!writer->file || !fclose(writer->file), writer->folder);
	writer->file = NULL;
	writer->header.chunk = number;
	writer->header.index = 0;
}

void trace_writer_close(struct trace_writer *writer)
{
	trace_writer_start_chunk(writer, 0);
	g_byte_array_unref(writer->packet);
	g_free(writer->folder);
	g_free(writer);
}
