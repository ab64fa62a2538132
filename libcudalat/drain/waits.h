/* What an event or a blocking copy shows to have ended, so that no one takes it for a hang. */
#ifndef DRAIN_WAITS_H
#define DRAIN_WAITS_H

#include "streams.h"

void waits_forget(void);

/* Takes every call, and moves on the `finished_ns` of the stream that it awaited. */
void waits_follow(const struct raw_call *call, struct stream *stream);

#endif
