#ifndef SINK_METADATA_H
#define SINK_METADATA_H

/* The CTF description of <cudalat/packet.h> and <cudalat/events.h>. For the writer thread. */
const char *metadata_text(void);

#endif
