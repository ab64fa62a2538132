/* The tool's end of the control channel to one process. */
#ifndef ATTACH_CONNECTION_H
#define ATTACH_CONNECTION_H

#include "libcudalat/common/protocol.h"
#include "target.h"

/* Descriptors that never block, or -1. */
struct connection {
	int request, reply;
	int lock;
};

/* Puts `library` into the target first, unless it has it already. Close it even after a failure. */
bool connection_open(struct connection *connection, const struct target *target,
		     const char *library, struct error *error);
void connection_close(struct connection *connection);

/* SIGPIPE must be ignored. */
bool connection_send(const struct connection *connection, struct control_header header,
		     const void *data);

bool connection_has_unread(const struct connection *connection);

/* False if the library has neither answered nor read everything after CONTROL_PATIENCE_MS. */
bool connection_await_reading(const struct connection *connection);

/* Asks the library to stop. It then sends the rest and closes the reply pipe. */
void connection_hang_up(struct connection *connection);

#endif
