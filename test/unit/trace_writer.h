/* Writes events as one process's folder of chunks, for tests and benchmarks. Aborts on failure. */
#ifndef TEST_TRACE_WRITER_H
#define TEST_TRACE_WRITER_H

#include <cudalat/events.h>

struct trace_writer;

/* Makes `folder` and its parents. The metadata is enough for cudalat, but not for CTF viewers. */
struct trace_writer *trace_writer_new(const char *folder);
/* A NULL string is written as an empty one. */
void trace_writer_add(struct trace_writer *writer, const struct cudalat_event *event);
/* A packet also ends by itself when it is full. */
void trace_writer_end_packet(struct trace_writer *writer);
/* What follows goes into this chunk; the first is 0. */
void trace_writer_start_chunk(struct trace_writer *writer, uint32_t number);
void trace_writer_close(struct trace_writer *writer);

/* TRACE_WRITE(writer, CALL, call, .enter_ns = 1, .exit_ns = 2) */
#define TRACE_WRITE(writer, NAME, name, ...)                                            \
	trace_writer_add(writer, &(struct cudalat_event){ .type = CUDALAT_EVENT_##NAME, \
							  .name = { __VA_ARGS__ } })

#endif
