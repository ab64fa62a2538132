/* Serves /metrics on a thread of its own, so that no client holds up the analysis. */
#ifndef LIVE_SERVER_H
#define LIVE_SERVER_H

#include "metrics.h"
#include "util/error.h"

/* `place` is ADDRESS:PORT, or a PORT alone for loopback. `metrics` must outlive it. May be NULL. */
struct server *server_start(const char *place, struct metrics *metrics, struct error *error);
void server_stop(struct server *server);

/* With the port that it got, if 0 was asked for. */
const char *server_url(const struct server *server);

#endif
