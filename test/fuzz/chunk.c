/* Fuzzes the reader of cudalat's own files, and the analysis behind it. */
#include <cudalat/packet.h>
#include <glib.h>

#include "harness.h"

/* Mends each packet's length and checksum, so that changes reach the events. */
static void mend(uint8_t *data, size_t size)
{
	struct cudalat_packet_header header;

	for (size_t at = 0, bytes; at + sizeof(header) <= size; at += bytes) {
		memcpy(&header, data + at, sizeof(header));
		/* No checksum at all stands for a wrong one. */
		if (header.magic != CUDALAT_PACKET_MAGIC || !header.checksum)
			return;
		bytes = CLAMP(header.packet_bits / 8, sizeof(header), size - at);
		header.content_bits = header.packet_bits = bytes * 8;
		memcpy(data + at, &header, sizeof(header));
		header.checksum = cudalat_packet_checksum(data + at, bytes);
		memcpy(data + at, &header, sizeof(header));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree uint8_t *copy = g_memdup2(data, size);

	mend(copy, size);
	harness_write("chunk-00000000", size ? copy : data, size);
	harness_analyze("");
	return 0;
}
